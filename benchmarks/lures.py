"""How much of a real stream of spam follows one user's reports of its earlier messages.

python -m benchmarks.lures INDEX SPAM_INDEX HAM_INDEX [--config FILE]

The site learns INDEX. The spam then comes in its order, in steps, and after each the user reports what was missed. No
night falls, and a user's reports move no weights, so nothing but a likeness to a report can catch a message.
"""

import argparse
import re
from pathlib import Path

from benchmarks.site import new_site, read_mail
from knn_milter.cli.output import print_table
from knn_milter.mail.message import read_message
from knn_milter.mail.mime import read_content
from knn_milter.parallel import batches

_USER = ("--user", "reader@example.com")
_STEP = 40


def lure_of(path: Path) -> bytes:
    """The subject, without what a mail merge fills in."""
    subject = read_content(read_message(path.read_bytes())).subject.lower()
    return b" ".join(re.sub(rb"\[[^]]*]|\S*@\S*|[\d!-/:-@]", b" ", subject).split())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("index", "spam_index", "ham_index", "--config"):
        parser.add_argument(name, type=Path)
    args = parser.parse_args()
    spam, ham = ([path for path, _ in read_mail(index)] for index in (args.spam_index, args.ham_index))
    outcomes: dict[str, list[bool]] = {"a reported subject again": [], "another subject": []}
    with new_site(args.config) as site:
        site.train(read_mail(args.index))
        missed = [path for path, (_, flag) in zip(spam, site.check(spam), strict=True) if not flag]
        ham_before, reported = sum(flag for _, flag in site.check(ham)), set()
        for step in batches(missed, _STEP):
            caught = {path: flag for path, (_, flag) in zip(step, site.check(step, *_USER), strict=True)}
            for path in step:
                kind = "a reported subject again" if lure_of(path) in reported else "another subject"
                outcomes[kind].append(caught[path])
            if reports := [path for path in step if not caught[path]]:
                site.run("learn", "--spam", *reports, *_USER)
                reported.update(filter(None, map(lure_of, reports)))
        ham_after = sum(flag for _, flag in site.check(ham, *_USER))
    rows = [(name, len(flags), 0, sum(flags)) for name, flags in outcomes.items()]
    print_table(
        ["mail ", "messages", "flagged without reports", "with them"], [*rows, ("ham", len(ham), ham_before, ham_after)]
    )


if __name__ == "__main__":
    main()
