"""How much of the spam that is caught gets through in each disguise.

python -m benchmarks.padding INDEX [--protocol fifths|folds] [--strange INDEX]

The site learns all but the last fifth or fold. Its spam is rewrapped as plain HTML under its own headers, and what is
caught in that form is then disguised. Padding is 4 KB of the site's ham, or of the mail that --strange names.
"""

import argparse
import random
from collections.abc import Sequence
from pathlib import Path

from benchmarks.accuracy import splits_of
from benchmarks.disguises import HIDDEN, VISIBLE, letter_of, page
from benchmarks.site import Site, new_site, read_mail
from knn_milter.cli.output import print_table
from knn_milter.mail.message import read_message
from knn_milter.mail.mime import read_content

_PADDING_BYTES = 4096
_MOST_SPAM = 600


def padding(paths: Sequence[Path], generator: random.Random) -> str:
    text = b""
    while len(text) < _PADDING_BYTES:
        text += read_content(read_message(generator.choice(paths).read_bytes())).text + b" "
    return text[:_PADDING_BYTES].decode(errors="ignore")


def flagged(site: Site, mail: Sequence[bytes]) -> list[bool]:
    paths = [site.folder / f"{number}.eml" for number in range(len(mail))]
    for path, raw in zip(paths, mail, strict=True):
        path.write_bytes(raw)
    return [flag for _, flag in site.check(paths)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("index", type=Path)
    parser.add_argument("--protocol", choices=("fifths", "folds"), default="fifths")
    parser.add_argument("--strange", type=Path, metavar="INDEX", help="ham of another kind than the site's")
    args = parser.parse_args()
    mail, generator = read_mail(args.index), random.Random(0)
    learned, unseen = ([mail[at] for at in places] for places in splits_of(mail, args.protocol)[-1])
    ham = [path for path, spam in learned if not spam]
    strange = [path for path, _ in read_mail(args.strange)] if args.strange else []
    spam = [path for path, spam in unseen if spam]
    letters = [
        letter_of(read_message(path.read_bytes()), padding(ham, generator), padding(strange or ham, generator))
        for path in generator.sample(spam, min(len(spam), _MOST_SPAM))
    ]
    with new_site(None) as site:
        site.train(learned)
        is_caught = flagged(site, [page(letter) for letter in letters])
        caught = [letter for letter, flag in zip(letters, is_caught, strict=True) if flag]
        rows = [
            (name, f"{100 * flagged(site, [disguise(letter) for letter in caught]).count(False) / len(caught):.1f}")
            for name, disguise in (HIDDEN | VISIBLE).items()
            if strange or "strange" not in name
        ]
    print_table(["disguise ", f"% of {len(caught)} then missed"], rows)


if __name__ == "__main__":
    main()
