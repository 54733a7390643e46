import argparse
import os
import re
from collections import defaultdict

from knn_milter.cli.claims import add_user, who
from knn_milter.cli.inputs import SOURCE_HELP, Reader
from knn_milter.cli.moments import moment
from knn_milter.cli.output import FAILED, complain, complain_of_refusal, print_table
from knn_milter.cluster import open_store
from knn_milter.config import Config
from knn_milter.errors import UserError
from knn_milter.mail import sources
from knn_milter.model.example import Example, label_of
from knn_milter.service.forget import Selection, affected, forget
from knn_milter.text import when


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("what", nargs="*", metavar="SOURCE|ID", help=f"an example's id, {SOURCE_HELP}")
    add_user(parser, "only what this user taught; alone, all of it")
    parser.add_argument("--since", type=moment, metavar="DATE", help="only reports, made since this local time")
    parser.add_argument("--dry-run", action="store_true", help="list what would go, and change nothing")


def run(args: argparse.Namespace, config: Config) -> int:
    if not (args.what or args.user or args.since is not None):
        raise UserError("nothing to forget: give a SOURCE, an ID, --user or --since")
    selection, reader = Selection(args.user, args.since), Reader(config)
    ids = [word for word in args.what if re.fullmatch("[0-9a-fA-F]{32}", word) and not os.path.exists(word)]
    items = [(item, None) for item in sources.find([word for word in args.what if word not in ids])]
    read = [mail.message.id for mail, _ in reader.read(items)]
    with open_store(config, readonly=args.dry_run) as store:
        unknown = [name for name, copy in zip(ids, store.copies(ids), strict=True) if not copy]
        examples = affected(store, ids + read if args.what else None, selection)
        if args.dry_run:
            print(f"{len(examples)} would be forgotten")
            _list(examples, selection)
        else:
            examples, refusal = forget(config, store, [example.id for example in examples], selection)
            print("{} forgotten: {} spam, {} ham".format(len(examples), *store.counts()))
            complain_of_refusal(refusal)
    if len(examples) > 1:
        _sum_up(examples, selection)
    for name in unknown:
        complain(f"no example has the id {name}")
    return FAILED if unknown else reader.status


def _fate(example: Example, selection: Selection) -> str:
    left = selection.left_of(example)
    if not left:
        return "removed"
    return f"{'stays' if left[-1].spam == example.spam else 'back to'} {label_of(left[-1].spam)}"


def _list(examples: list[Example], selection: Selection) -> None:
    rows = [
        (example.id, label_of(claim.spam), who(claim.user), when(claim.at), _fate(example, selection))
        for example in examples
        for claim in filter(selection.takes, example.claims)
    ]
    if rows:
        print_table(["example ", "label ", "by ", "on ", "fate "], rows)


def _sum_up(examples: list[Example], selection: Selection) -> None:
    times = defaultdict(list)
    for example in examples:
        for claim in filter(selection.takes, example.claims):
            kind = f"{label_of(claim.spam)} {'reports' if claim.is_report else 'imports'}"
            times[who(claim.user), kind, _fate(example, selection)].append(claim.at)
    rows = [(len(at), kind, user, when(min(at)), when(max(at)), fate) for (user, kind, fate), at in times.items()]
    print()
    print_table(["count", "of ", "by ", "from ", "to ", "fate "], sorted(rows, reverse=True))
