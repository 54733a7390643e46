"""The `dovecot` command."""

import argparse
from pathlib import Path

from knn_milter.cli.output import complain
from knn_milter.config import Config
from knn_milter.dovecot import queue


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    receive = actions.add_parser("receive", help="queue reports, and have them learned; Dovecot runs this")
    receive.add_argument("--learner", required=True, metavar="PROGRAM", help="runs `knn-milter dovecot ARGUMENT...`")
    receive.add_argument("--domain", default="", help="for login names that have none")
    receive.add_argument("--overflow", type=Path, metavar="FOLDER", help="where to queue while the disk is full")
    drain = actions.add_parser("drain", help="learn the queued reports")
    drain.add_argument("--queue", type=Path, action="append", default=[], metavar="FOLDER", help="a further queue")
    drain.add_argument("--linger", action="store_true", help="wait a moment for more")
    drain.add_argument("-q", "--quiet", action="store_true", help="print only errors")


def run(args: argparse.Namespace, config: Config) -> int:
    if args.action == "receive":
        from knn_milter.dovecot.receiving import receive

        writer = queue.Writer(queue.home(config.state_dir), args.overflow)
        command = [args.learner, "drain", "--quiet", "--linger", *(f"--queue={folder}" for folder in writer.folders)]
        receive(writer, command, args.domain, complain)
        return 0

    from knn_milter.cluster import open_store
    from knn_milter.dovecot.draining import Drain

    with open_store(config) as store:
        drain = Drain(config, store, args.queue, complain)
        drain.run(args.linger)
    if not args.quiet:
        print(f"{drain.done} taken from the queue, {drain.failed} set aside")
    return 0
