"""How mail is read: against the standard library, and under hostile shapes.

python -m benchmarks.reading compare [--show KIND] INDEX_OR_FOLDER...
python -m benchmarks.reading hostile [--megabytes 100]
"""

import argparse
import email
import email.policy
import re
import time
import tracemalloc
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from email.message import Message
from html.parser import HTMLParser
from pathlib import Path

from knn_milter.mail.content import Content, Fact
from knn_milter.mail.fold import folded
from knn_milter.mail.head import VALUE_BYTES
from knn_milter.mail.message import Collector, read_message
from knn_milter.mail.mime import read_content
from tests.extract.shapes import NAMES, NEEDLE, shape

_REPORTS = ("report", "digest", "external-body")
CHUNK = 65_535  # as a mail server sends it


class _Page(HTMLParser):
    def __init__(self, source: str) -> None:
        super().__init__()
        self.text: list[str] = []
        self._skipped = ""
        self.feed(source)
        self.close()

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._skipped = tag if tag in ("style", "script", "title") else self._skipped

    def handle_endtag(self, tag: str) -> None:
        self._skipped = "" if tag == self._skipped else self._skipped

    def handle_data(self, data: str) -> None:
        self.text += [] if self._skipped else [data]


def _shown(part: Message) -> Iterator[Message]:
    """The text parts that a mail client shows."""
    if part.is_multipart():
        inner = part.get_payload()
        if part.get_content_subtype() == "alternative" and any(p.get_content_subtype() == "html" for p in part.walk()):
            inner = [each for each in inner if each.is_multipart() or each.get_content_subtype() == "html"]
        for each in inner:
            if each.is_multipart() or each.get_content_disposition() != "attachment":
                yield from _shown(each)
    elif part.get_content_maintype() == "text":
        yield part


def _letters(text: str) -> str:
    """Folded as ours is, and without spaces, which the standard library does not put between blocks of HTML."""
    return "".join(folded(text.encode(errors="replace"), False)[0].decode().split())


def _skeleton(text: str) -> str:
    return re.sub(r"[^!-&(->@-~]", "", text)


def _within(short: str, long: str) -> bool:
    rest = iter(long)
    return all(letter in rest for letter in short)


def _charset_differs(ours: str, theirs: str) -> bool:
    unread = any(letter == "\ufffd" or unicodedata.category(letter) in ("Cc", "Cs") for letter in theirs)
    return _skeleton(ours) == _skeleton(theirs) or (
        unread and _within(*sorted(map(_skeleton, (ours, theirs)), key=len))
    )


def subject_difference(content: Content, message: Message, raw: bytes) -> tuple[str, str, str]:
    ours, theirs = _letters(content.subject.decode()), _letters(str(message["subject"] or ""))
    kinds = {
        "same": ours == theirs,
        "spam tag removed": theirs.endswith(ours) and "SPAM" in theirs,
        "charset": _charset_differs(ours, theirs),
        "beyond the limits": len(content.subject) >= VALUE_BYTES - 4,
        "bare CR in the head": re.search(rb"\r(?!\n)", raw.partition(b"\n\n")[0]),
    }
    return next((kind for kind, holds in kinds.items() if holds), "other"), ours, theirs


def text_difference(content: Content, message: Message, raw: bytes) -> tuple[str, str, str]:
    parts = list(_shown(message))
    texts = [(part.get_content_subtype(), part.get_content()) for part in parts]
    ours = _letters(content.text.decode())
    theirs = _letters(" ".join("".join(_Page(text).text) if kind == "html" else text for kind, text in texts))
    pages = " ".join(text for kind, text in texts if kind == "html")
    kinds = {
        "same": lambda: ours == theirs,
        "beyond the limits": lambda: content.facts & Fact.CLIPPED,
        "escaped From": lambda: re.sub(">+From", "From", ours) == re.sub(">+From", "From", theirs),
        "charset": lambda: _charset_differs(ours, theirs),
        "damaged MIME": lambda: content.facts & Fact.DAMAGED or any(part.defects for part in message.walk()),
        "report or digest": lambda: any(part.get_content_subtype() in _REPORTS for part in message.walk()),
        "attached document": lambda: any(part.document and not part.is_text for part in read_message(raw).parts),
        "hidden HTML": lambda: content.hidden and _within(_skeleton(ours), _skeleton(theirs)),
        "another alternative": lambda: (content.alternatives and not pages) or (pages and not theirs),
        "broken HTML": lambda: pages,
    }
    return next((kind for kind, holds in kinds.items() if holds()), "other"), ours, theirs


def _files(source: Path) -> list[Path]:
    if source.is_dir():
        return sorted(source.rglob("*.eml"))
    return [source.parent / line.split(None, 1)[1] for line in source.read_text().splitlines()]


def _microseconds(function: Callable, items: list) -> float:
    def once() -> float:
        start = time.thread_time()
        for item in items:
            function(item)
        return time.thread_time() - start

    return min(once() for _ in range(5)) / len(items) * 1e6


def compare(sources: list[Path], show: str) -> None:
    for source in sources:
        paths, counts = _files(source), Counter[str]()
        for path in paths:
            raw = path.read_bytes()
            content, message = (
                read_content(read_message(raw)),
                email.message_from_bytes(raw, policy=email.policy.default),
            )
            for name, difference in (("subject", subject_difference), ("text", text_difference)):
                try:
                    kind, ours, theirs = difference(content, message, raw)
                except (LookupError, ValueError, AssertionError) as error:
                    kind, ours, theirs = "the library raises", "", repr(error)
                counts[f"{name}: {kind}"] += 1
                if show and re.search(show, f"{name}: {kind}"):
                    at = next(
                        (at for at, pair in enumerate(zip(ours, theirs + "\0", strict=False)) if len(set(pair)) > 1),
                        len(ours),
                    )
                    near = slice(max(at - 20, 0), at + 50)
                    print(f"{name}: {kind}: {path}\n  ours   {ours[near]!r}\n  theirs {theirs[near]!r}")
        sample = [path.read_bytes() for path in paths[:: 1 + len(paths) // 2000]]
        first, second = (
            _microseconds(read_message, sample),
            _microseconds(read_content, list(map(read_message, sample))),
        )
        print(f"{source}: {len(paths)} messages; read_message {first:.0f} µs, read_content {second:.0f} µs")
        for kind, count in sorted(counts.items()):
            print(f"  {count:6} {kind}")


def _read(raw: bytes) -> tuple[float, float, bool]:
    """CPU seconds in all and after the last byte, and whether the text was found."""
    start, collector = time.thread_time(), Collector()
    for at in range(0, len(raw), CHUNK):
        last = time.thread_time()
        collector.feed(raw[at : at + CHUNK])
    text = read_content(collector.finish()).text
    return time.thread_time() - start, time.thread_time() - last, NEEDLE in text


def hostile(size: int) -> None:
    _read(shape(NAMES[0], 1000))
    print(f"{'shape':26} {'s at 1/10':>9} {'s':>6} {'s after the last chunk':>22} {'peak MB':>8}  text")
    for name in NAMES:
        tenth, raw = _read(shape(name, size // 10))[0], shape(name, size)
        whole, after, found = _read(raw)
        tracemalloc.start()
        _read(raw)
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        print(
            f"{name:26} {tenth:9.2f} {whole:6.2f} {after:22.2f} {peak:8.1f}  {'read' if found else 'LOST'}", flush=True
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    modes = parser.add_subparsers(dest="mode", required=True)
    comparing = modes.add_parser("compare")
    comparing.add_argument("sources", nargs="+", type=Path, help="index files, or folders of .eml files")
    comparing.add_argument("--show", default="", help="print the differences whose kind matches this pattern")
    modes.add_parser("hostile").add_argument("--megabytes", type=int, default=100)
    args = parser.parse_args()
    if args.mode == "compare":
        compare(args.sources, args.show)
    else:
        hostile(args.megabytes * 1_000_000)


if __name__ == "__main__":
    main()
