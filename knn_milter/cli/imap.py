"""The `imap` command."""

import argparse

from knn_milter.cli.output import complain
from knn_milter.config import Config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--move", action="store_true", help="also move unread spam from the inbox to Junk")
    parser.add_argument("-q", "--quiet", action="store_true", help="print nothing on success")


def run(args: argparse.Namespace, config: Config) -> int:
    from knn_milter.cluster import open_store
    from knn_milter.imap.visit import visit

    with open_store(config) as store:
        outcome = visit(config, store, args.move)
    for warning in outcome.warnings:
        complain(warning)
    if not args.quiet:
        filed = f", {outcome.filed} moved to Junk" if args.move else ""
        print(f"{outcome.added} added, {outcome.flipped} flipped, {outcome.moves_noticed} moves noticed{filed}")
    return 0
