"""The visible text of real or random HTML, beside what Chromium shows.

tests/servers/isolated python -m benchmarks.visible [--show] [--random COUNT] [INDEX...]

It runs only where there is no network but loopback. Words are compared as bags: their order does not count.
"""

import argparse
import random
import re
import socket
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from knn_milter.cli.output import print_table
from knn_milter.mail import sources
from knn_milter.mail.decoding import page_charset, to_utf8
from knn_milter.mail.fold import folded
from knn_milter.mail.html import read_page
from knn_milter.mail.message import read_message
from knn_milter.mail.reading import Reading
from knn_milter.mail.transfer import transfer_decoded
from tests.extract.browser import shown_texts
from tests.extract.pages import random_page


def pages_in(index: Path) -> Iterator[tuple[str, str]]:
    """Each HTML part that is shown in its message, and the message's path."""
    for item, _ in sources.read_index(index):
        for part in read_message(Path(item.path).read_bytes()).parts:
            if part.type == b"text/html" and part.is_text:
                data = transfer_decoded(part.body, part.encoding)[0]
                yield str(item.path), to_utf8(data, page_charset(data, part.charset))[0].decode()


def words(text: bytes) -> Counter[str]:
    return Counter(re.findall(r"\w+", folded(text, False)[0].decode()))


def letters(found: Counter[str]) -> Counter[str]:
    return Counter("".join(found.elements()))


def compare(name: str, pages: list[tuple[str, str]], show: bool) -> list[object]:
    total = dropped = extra = same = 0
    for (path, page), shown in zip(pages, shown_texts([page for _, page in pages]), strict=True):
        ours, theirs = words(read_page(page.encode(), Reading())), words(shown.encode(errors="replace"))
        # Letters are counted, because the browser's text has no spaces between blocks.
        missing, surplus = letters(theirs) - letters(ours), letters(ours) - letters(theirs)
        total += letters(theirs).total()
        dropped, extra, same = dropped + missing.total(), extra + surplus.total(), same + (not missing and not surplus)
        if show and (missing or surplus):
            print(f"{path}: {missing.total()} dropped, {surplus.total()} extra")
            print(f"  only Chromium: {list(theirs - ours)[:12]}\n  only ours: {list(ours - theirs)[:12]}")
    return [name, len(pages), same, total, f"{100 * dropped / total:.3f}", f"{100 * extra / total:.3f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("indexes", nargs="*", type=Path)
    parser.add_argument("--random", type=int, default=0, metavar="COUNT", help="also compare this many random pages")
    parser.add_argument("--show", action="store_true", help="print each page that differs")
    args = parser.parse_args()
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("this opens spam in a browser, so run it without a network: tests/servers/isolated python -m ...")
    rows = [compare(index.parent.name, list(pages_in(index)), args.show) for index in args.indexes]
    if args.random:
        pages = [(f"seed {seed}", random_page(random.Random(seed))) for seed in range(args.random)]
        rows.append(compare("random", pages, args.show))
    print_table(["mail ", "pages", "the same", "letters shown", "% dropped", "% extra"], rows)


if __name__ == "__main__":
    main()
