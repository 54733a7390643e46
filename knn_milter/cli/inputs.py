"""The mail that a command is given."""

import argparse
import contextlib
from collections.abc import Iterable, Iterator, Sized
from typing import TYPE_CHECKING

from knn_milter.cli.output import FAILED, complain
from knn_milter.cluster import open_store
from knn_milter.config import Config
from knn_milter.errors import UserError
from knn_milter.mail import sources
from knn_milter.progress import progress

if TYPE_CHECKING:
    from knn_milter.service.corpus import Corpus


SOURCE_HELP = "a message file, an mbox, a Maildir, a folder of messages, or - for standard input"


def add_index(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--index", metavar="FILE", help="lines of `spam PATH` or `ham PATH`, relative to FILE")


class Reader:
    """Names each source that cannot be read, goes on, and remembers to fail at the end."""

    def __init__(self, config: Config, attached: bool = False) -> None:
        self._config, self._tags, self._attached = config, config.subject_tags, attached
        self.status = 0

    def read[T](self, items: Iterable[tuple[sources.Item, T]]) -> Iterator[tuple[sources.Mail, T]]:
        with progress("reading", len(items) if isinstance(items, Sized) else None) as advance:
            for item, label in items:
                try:
                    for mail in sources.read(item, self._tags, self._attached):
                        yield mail, label
                except UserError as error:
                    complain(error)
                    self.status = FAILED
                advance(1)

    @contextlib.contextmanager
    def corpus(self, index: str | None) -> Iterator[Corpus]:
        """The mail of the index, or else the stored examples."""
        from knn_milter.service.corpus import in_memory, stored

        if index:
            yield in_memory((mail.source, mail.message, spam) for mail, spam in self.read(sources.read_index(index)))
        else:
            with open_store(self._config, readonly=True) as store:
                yield stored(store)
