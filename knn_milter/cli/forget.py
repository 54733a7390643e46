import argparse
import os
import re
from datetime import datetime

from knn_milter import sources
from knn_milter.cli.inputs import SOURCE_HELP, Reader
from knn_milter.cli.output import FAILED, complain
from knn_milter.config import Config
from knn_milter.errors import UserError
from knn_milter.example import Claim
from knn_milter.learning import forget
from knn_milter.store import Store


def _moment(text: str) -> float:
    try:
        return datetime.fromisoformat(text).timestamp()
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a date such as 2027-01-31 or 2027-01-31T14:30") from None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("what", nargs="*", metavar="SOURCE|ID", help=f"an example's id, {SOURCE_HELP}")
    parser.add_argument("--user", metavar="ADDRESS", help="only this user's reports; alone, all of them")
    parser.add_argument("--since", type=_moment, metavar="DATE", help="only what was learned since this local time")


def run(args: argparse.Namespace, config: Config) -> int:
    if not (args.what or args.user or args.since is not None):
        raise UserError("nothing to forget: give a SOURCE, an ID, --user or --since")

    def drops(claim: Claim) -> bool:
        return (args.user is None or claim.user == args.user.lower()) and claim.at >= (args.since or 0)

    ids = [word for word in args.what if re.fullmatch("[0-9a-fA-F]{32}", word) and not os.path.exists(word)]
    reader = Reader(config)
    items = [(item, None) for item in sources.find([word for word in args.what if word not in ids])]
    read = [mail.message.id for mail, _ in reader.read(items)]
    with Store(config.state_dir) as store:
        unknown = [name for name, copy in zip(ids, store.copies(ids), strict=True) if not copy]
        chosen = ids + read
        if not args.what:
            chosen = [example.id for example in store.snapshot()[1] if any(map(drops, example.claims))]
        changed = forget(config, store, chosen, drops)
        print("{} forgotten: {} spam, {} ham".format(len(changed), *store.counts()))
    for name in unknown:
        complain(f"no example has the id {name}")
    return FAILED if unknown else reader.status
