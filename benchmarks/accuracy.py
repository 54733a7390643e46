"""Accuracy on any index, through the commands that a site runs, beside bogofilter and Rspamd.

python -m benchmarks.accuracy INDEX [--protocol fifths|folds|service]
    [--peers NAME... | --flip 0.02 | --small | --campaign]
"""

import argparse
import contextlib
import email.errors
import hashlib
import random
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.campaign import changed_copy
from benchmarks.site import Mail, Scored, new_site, read_mail
from knn_milter.cli.output import print_table
from knn_milter.service.evaluate import headline
from knn_milter.service.protocols import Reporting, Split, blocks, by_fold, service_steps

_COPIES, _STEPS = 5, 16


def splits_of(mail: Mail, protocol: str) -> list[Split]:
    if protocol == "fifths":
        return blocks(len(mail), 5)
    if protocol == "service":
        return service_steps(len(mail), _STEPS)
    # The SpamAssassin corpus has an MD5 in each file's name.
    names = [path.name for path, _ in mail]
    digests = [
        found[0] if (found := re.search("[0-9a-f]{32}", n)) else hashlib.md5(n.encode()).hexdigest() for n in names
    ]
    return by_fold(np.array([int(digest[:8], 16) % 10 for digest in digests]))


def ours(taught: Mail, splits: list[Split], protocol: str, config: Path | None) -> Scored:
    scored: Scored = []
    with contextlib.ExitStack() as stack:
        known = 0
        for number, (learn, score) in enumerate(splits):
            if protocol == "folds" or not number:
                stack.close()
                site, known = stack.enter_context(new_site(config)), 0
            site.train([taught[at] for at in learn[known:]])
            scored, known = scored + site.check([taught[at][0] for at in score]), len(learn)
    return scored


def in_service(mail: Mail, splits: list[Split], teach_and_score: Callable[[Mail, list[Path]], Scored]) -> Scored:
    """Each filter is taught the first fifth, and then only its own mistakes."""
    scored: Scored = []
    lessons, reporting = [mail[at] for at in splits[0][0]], Reporting()
    for _, step in splits:
        results = teach_and_score(lessons, [mail[at][0] for at in step])
        lessons = [
            mail[at] for at, (_, flag) in zip(step, results, strict=True) if reporting.reports(mail[at][1], flag)
        ]
        scored += results
    return scored


def ours_in_service(mail: Mail, splits: list[Split], config: Path | None, user: str | None) -> Scored:
    with new_site(config) as site:
        site.train([mail[at] for at in splits[0][0]])
        is_first = iter([True])

        def teach_and_score(lessons: Mail, paths: list[Path]) -> Scored:
            if not next(is_first, False):
                site.report(lessons, user)
            return site.check(paths)

        return in_service(mail, splits, teach_and_score)


def peer_in_service(peer: Callable[[Mail, list[Path]], Scored], mail: Mail, splits: list[Split]) -> Scored:
    learned: Mail = []

    def teach_and_score(lessons: Mail, paths: list[Path]) -> Scored:
        learned.extend(lessons)
        return peer(learned, paths)

    return in_service(mail, splits, teach_and_score)


def compare(args: argparse.Namespace, mail: Mail, splits: list[Split]) -> None:
    generator = random.Random(0)
    taught = [(path, spam != (generator.random() < args.flip)) for path, spam in mail]
    if args.protocol == "service":
        results = {"knn-milter": ours_in_service(mail, splits, args.config, args.user)}
    else:
        results = {"knn-milter": ours(taught, splits, args.protocol, args.config)}
    if args.peers:
        from benchmarks import peers

        for name in args.peers:
            peer = getattr(peers, name)
            if args.protocol == "service":
                results[name] = peer_in_service(peer, mail, splits)
                continue
            runs = (peer([taught[at] for at in learn], [mail[at][0] for at in score]) for learn, score in splits)
            results[name] = [each for run in runs for each in run]
    spam, rows = np.array([mail[at][1] for _, score in splits for at in score]), []
    for name, scored in results.items():
        row = headline(np.array([score for score, _ in scored]), np.array([flag for _, flag in scored]), spam)
        rows.append([
            name, f"{row.one_minus_auc:.4f}", f"{row.spam_missed_at_one_in_1000:.1f}",
            f"{row.ham_flagged:.3f} ({row.false_positives})",
            f"{row.spam_missed:.1f} ({row.false_negatives})",
        ])  # fmt: skip
    print_table(["filter ", "1-AUC %", "missed at 0.1% FP", "ham flagged %", "spam missed %"], rows)


def small_sites(config: Path | None, mail: Mail) -> None:
    """Learn a few examples, drawn at random five times, and check 3,000 other messages."""
    generator, rows = random.Random(0), []
    for sizes in ((30, 30), (30, 600), (600, 30), (200, 200)):
        counts: Counter[tuple[bool, bool]] = Counter()
        for _ in range(5):
            shuffled = generator.sample(mail, len(mail))
            spam, ham = ([each for each in shuffled[3000:] if each[1] == label] for label in (True, False))
            with new_site(config) as site:
                site.train(spam[: sizes[0]] + ham[: sizes[1]])
                scored = site.check([path for path, _ in shuffled[:3000]])
            counts.update((label, flagged) for (_, label), (_, flagged) in zip(shuffled, scored, strict=False))
        wrong = (counts[label, not label] / (counts[label, False] + counts[label, True]) for label in (False, True))
        rows.append([*sizes, *(f"{100 * share:.2f}" for share in wrong)])
    print_table(["spam", "ham", "ham flagged %", "spam missed %"], rows)


def campaign(args: argparse.Namespace, mail: Mail, split: Split) -> None:
    """Report missed spam once each, and see what becomes of changed copies and of unseen ham."""
    unseen = [mail[at] for at in split[1]]
    ham = [path for path, spam in unseen if not spam]
    spam = [path for path, spam in (read_mail(args.campaign) if args.campaign.name else unseen) if spam]
    with new_site(args.config) as site:
        site.train([mail[at] for at in split[0]])
        missed = [path for path, (_, flagged) in zip(spam, site.check(spam), strict=True) if not flagged]
        missed, copies = random.Random(0).sample(missed, min(len(missed), args.reports)), []
        for seed, path in enumerate(missed * _COPIES):
            with contextlib.suppress(UnicodeError, email.errors.MessageError):  # the standard library cannot write it
                (site.folder / f"{seed}.eml").write_bytes(changed_copy(path.read_bytes(), seed))
                copies.append(site.folder / f"{seed}.eml")
        rows = []
        for when, commands in (
            ("before the reports", []),
            (
                "after them",
                [("learn", "--spam", path, *(["--user", args.user] if args.user else [])) for path in missed],
            ),
            ("after maintain", [("maintain", "--quiet")]),
        ):
            for command in commands:
                site.run(*command)
            caught, flagged = (sum(flag for _, flag in site.check(paths)) for paths in (copies, ham))
            rows.append([when, f"{100 * caught / len(copies):.1f}", flagged])
    print_table([f"{len(missed)} reports ", f"% of {len(copies)} copies caught", f"of {len(ham)} ham flagged"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("index", type=Path)
    parser.add_argument("--protocol", choices=("fifths", "folds", "service"), default="fifths")
    parser.add_argument("--config", type=Path, help="settings other than state_dir")
    parser.add_argument("--peers", nargs="+", choices=("bogofilter", "rspamd"), help="to run as well")
    parser.add_argument("--flip", type=float, default=0, metavar="SHARE", help="of the labels that are learned")
    parser.add_argument("--campaign", type=Path, nargs="?", const=Path(), metavar="SPAM_INDEX")
    parser.add_argument("--reports", type=int, default=50, metavar="N", help="the most for --campaign")
    parser.add_argument("--user", metavar="ADDRESS", help="who reports (default: the administrator)")
    parser.add_argument("--small", action="store_true", help="small and lopsided sites")
    args = parser.parse_args()
    mail = read_mail(args.index)
    splits = splits_of(mail, args.protocol)
    if args.small:
        small_sites(args.config, mail)
    elif args.campaign is None:
        compare(args, mail, splits)
    else:
        campaign(args, mail, splits[-1])


if __name__ == "__main__":
    main()
