import argparse
from typing import TYPE_CHECKING

from knn_milter.cli.claims import add_user, in_words
from knn_milter.cli.inputs import Reader, add_index
from knn_milter.cli.output import add_json, print_json, print_table
from knn_milter.cluster import open_store
from knn_milter.config import Config
from knn_milter.service.suspects import set_aside
from knn_milter.text import plain

if TYPE_CHECKING:
    from knn_milter.service.audit import Audited


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Without --index, it uses the stored examples. `learn` corrects one, and `forget ID` removes it."
    add_index(parser)
    add_user(parser, "instead, list all that this user taught")
    add_json(parser)


def run(args: argparse.Namespace, config: Config) -> int:
    from knn_milter.service.audit import audit, taught_by

    with open_store(config, readonly=True) as store:
        suspects = set() if args.index else set_aside(config, store)
    reader = Reader(config)
    with reader.corpus(args.index) as corpus:
        rows = taught_by(args.user, corpus, suspects) if args.user else audit(config, corpus, suspects)
    if args.json:
        print_json(rows)
        return reader.status
    if rows:
        print_table(["example ", "label ", "neighbours against", "subject ", "claims "], map(_line, rows))
    else:
        print(f"{plain(args.user)} has taught nothing." if args.user else "No label is contradicted.")
    if suspects:
        print(f"Set aside, so that their reports act for no one else: {plain(', '.join(sorted(suspects)))}.")
    return reader.status


def _line(row: Audited) -> tuple[str, ...]:
    against = "" if row.against is None else f"{row.against:.0%}"
    return row.source, row.label, against, row.subject[:70], in_words(row.claims)
