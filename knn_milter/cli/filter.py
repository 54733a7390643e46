"""The `filter` command. It runs in the child of `unharmed.pass_on`, so any fault here leaves the mail as it came."""

import argparse
import sys

from knn_milter.cli.verdicts import Arrival, add_envelope
from knn_milter.config import Config
from knn_milter.errors import UserError
from knn_milter.mail.message import read_message
from knn_milter.mail.sources import Mail
from knn_milter.store import Store


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_envelope(parser)
    parser.epilog = "On any error, the message is passed on unchanged and the exit status is 0."


def run(args: argparse.Namespace, config: Config) -> int:
    # After the arguments are parsed, so that --help is quick.
    from knn_milter.front.rewriting import Head, Marks
    from knn_milter.service.scan import Scanner

    arrival, raw = Arrival(args, config), sys.stdin.buffer.read()
    if not raw:
        raise UserError("standard input is empty")
    message = read_message(raw, config.subject_tags)
    (results,) = arrival.set_signals([Mail("-", message, is_named=True, raw=raw)])
    with Store(config.state_dir, readonly=True) as store:
        scanner = Scanner.of_store(config, store)
    head, ruling = Head(raw), scanner.scan(message, arrival.envelope).ruling
    sys.stdout.buffer.write(head.rewritten(Marks(ruling, message.lacked, results), config))
    sys.stdout.buffer.write(memoryview(raw)[head.end :])
    return 0
