"""The mail that a command is given."""

import argparse
from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

from knn_milter import sources
from knn_milter.cli.output import FAILED, complain
from knn_milter.config import Config
from knn_milter.errors import UserError
from knn_milter.progress import progress

T = TypeVar("T")

SOURCE_HELP = "a message file, an mbox, a Maildir, a folder of messages, or - for standard input"


def add_index(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--index", metavar="FILE", help="lines of `spam PATH` or `ham PATH`, relative to FILE")


class Reader:
    """Names each source that cannot be read, goes on, and remembers to fail at the end."""

    def __init__(self, config: Config, attached: bool = False) -> None:
        self._tags, self._attached = config.subject_tags, attached
        self.status = 0

    def read(self, items: Iterable[tuple[sources.Item, T]]) -> Iterator[tuple[sources.Mail, T]]:
        with progress("reading", len(items) if isinstance(items, Sized) else None) as advance:
            for item, label in items:
                try:
                    for mail in sources.read(item, self._tags, self._attached):
                        yield mail, label
                except UserError as error:
                    complain(error)
                    self.status = FAILED
                advance(1)
