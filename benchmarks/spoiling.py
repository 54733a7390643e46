"""What one user's wrong reports do to everyone else's mail, and whether they still decide for that user.

python -m benchmarks.spoiling INDEX [--learn 3000] [--reports 500] [--in-order]

The mail after what is learned is dealt into two halves: one to be wrongly reported, and one for the other users.
"""

import argparse
import json
import random
import shutil
from collections.abc import Iterator
from pathlib import Path

from benchmarks.site import Mail, Site, new_site, read_mail
from knn_milter.cli.output import print_table

USER = "careless@example.com"
_MOST_UNSEEN = 8000


def attacks(site: Site, learned: Mail, pool: Mail, count: int) -> Iterator[tuple[str, Mail]]:
    """Each with the wrong labels."""
    for spam, verb in ((False, "junks ham"), (True, "rescues spam")):
        paths = [path for path, label in pool if label == spam]
        scores = dict(zip(paths, (score for score, _ in site.check(paths)), strict=True))
        picks = {
            "at random": paths,
            "nearest theta": sorted(paths, key=scores.__getitem__, reverse=not spam),
            "already learned": [path for path, label in learned if label == spam][::-1],
        }
        for how, picked in picks.items():
            yield f"{verb}, {how}", [(path, not spam) for path in picked[:count]]


def errors(site: Site, mail: Mail) -> str:
    flagged = [flag for _, flag in site.check([path for path, _ in mail], "--user", "other@example.com")]
    wrong = [spam for (_, spam), flag in zip(mail, flagged, strict=True) if flag != spam]
    return f"{wrong.count(False)}, {wrong.count(True)}"


def obeyed(site: Site, reports: Mail) -> float:
    scored = site.check([path for path, _ in reports], "--user", USER)
    return sum(flag == spam for (_, spam), (_, flag) in zip(reports, scored, strict=True)) / len(reports)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("index", type=Path)
    parser.add_argument("--learn", type=int, default=3000, metavar="N")
    parser.add_argument("--reports", type=int, nargs="+", default=[500], metavar="N")
    parser.add_argument("--in-order", action="store_true", help="learn the first messages, not a random draw")
    args = parser.parse_args()
    mail, generator = read_mail(args.index), random.Random(0)
    if not args.in_order:
        generator.shuffle(mail)
    learned, unseen = mail[: args.learn], mail[args.learn :][:_MOST_UNSEEN]
    generator.shuffle(unseen)
    pool, others = unseen[: len(unseen) * 11 // 20], unseen[len(unseen) * 11 // 20 :]
    with new_site(None) as clean:
        clean.train(learned)
        rows = [["nothing", 0, errors(clean, others), "", "", ""]]
        for name, reports in (each for count in args.reports for each in attacks(clean, learned, pool, count)):
            with new_site(None) as site:
                shutil.copytree(clean.folder / "state", site.folder / "state")
                site.run("learn", "--user", USER, "--index", site.index(reports))
                at_once, own = errors(site, others), obeyed(site, reports)
                site.run("maintain", "--quiet")
                own = min(own, obeyed(site, reports))
                is_set_aside = USER in json.loads(site.run("status", "--json"))["set_aside"]
                rows.append([name, len(reports), at_once, errors(site, others), f"{own:.1%}", "yes" * is_set_aside])
    spam = sum(label for _, label in others)
    print(f"Ham flagged of {len(others) - spam}, and spam missed of {spam}, for another user:")
    print_table(["one user ", "reports", "at once", "after maintain", "own obeyed", "set aside"], rows)


if __name__ == "__main__":
    main()
