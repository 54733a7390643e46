"""The labelled mail that `evaluate`, `audit` and `report` work on."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from knn_milter.config import Config
from knn_milter.mail.message import Message
from knn_milter.mail.mime import read_content
from knn_milter.model.example import ADMINISTRATOR, Claim, Example
from knn_milter.nightly.encoding import MemoryShelf
from knn_milter.nightly.extraction import Fetch
from knn_milter.store import Store, message_in, pack


class Corpus(NamedTuple):
    """In order of arrival. One message may be in it twice."""

    examples: list[Example]
    sources: list[str]
    fetch: Fetch
    shelf: MemoryShelf

    def message(self, position: int) -> Message:
        return message_in(*self.fetch([self.examples[position].id]))

    def subject(self, position: int) -> str:
        return read_content(self.message(position)).subject.decode(errors="replace")

    def distinct(self, positions: Iterable[int]) -> list[Example]:
        return list({self.examples[at].id: self.examples[at] for at in positions}.values())

    def newest(self, most: int) -> Corpus:
        """A scarce class still gets a tenth of the places."""
        spam = [at for at, example in enumerate(self.examples) if example.spam]
        ham = [at for at, example in enumerate(self.examples) if not example.spam]
        reserved = {*spam[-(most // 10) :], *ham[-(most // 10) :]}
        others = [at for at in range(len(self.examples)) if at not in reserved]
        kept = sorted([*reserved, *others[len(reserved) - most :]])
        return self._replace(examples=[self.examples[at] for at in kept], sources=[self.sources[at] for at in kept])


def stored(store: Store) -> Corpus:
    examples = sorted(store.snapshot()[1], key=lambda example: example.arrival)
    return Corpus(examples, [example.id for example in examples], store.copies, MemoryShelf(store))


def in_memory(mail: Iterable[tuple[str, Message, bool]]) -> Corpus:
    """A corpus of (source, message, is spam), as if it had been imported."""
    examples: list[Example] = []
    sources = []
    copies: dict[str, bytes] = {}
    for source, message, spam in mail:
        claim = Claim(ADMINISTRATOR, spam, at=0, is_report=False)
        examples.append(Example(message.id, len(examples), message.arrival(), (claim,)))
        sources.append(source)
        copies.setdefault(message.id, pack(message))
    return Corpus(examples, sources, lambda ids: [copies[name] for name in ids], MemoryShelf())


def suffice(config: Config, examples: Sequence[Example]) -> bool:
    spam = sum(example.spam for example in examples)
    return not config.model.shortfall(spam, len(examples) - spam)
