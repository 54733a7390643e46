"""The vectors of many examples: those that are stored, and a bounded number of new ones."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

import numpy as np

from knn_milter.extract.encoder import meaning_of
from knn_milter.extract.encoder_files import EncoderFiles
from knn_milter.mail.mime import read_content
from knn_milter.native.arrays import Vectors
from knn_milter.nightly.engines.choice import Engine
from knn_milter.nightly.extraction import Fetch
from knn_milter.parallel import batches
from knn_milter.progress import progress
from knn_milter.store import message_in

_BATCH = 50


class Shelf(Protocol):
    """Where vectors are kept. A store is one."""

    def vectors(self, tag: str, ids: Iterable[str]) -> dict[str, bytes]: ...

    def keep_vectors(self, tag: str, vectors: Mapping[str, bytes]) -> None: ...


class MemoryShelf:
    """For one encoder. It also reads from `behind`, and never writes there."""

    def __init__(self, behind: Shelf | None = None) -> None:
        self._behind = behind
        self._kept: dict[str, bytes] = {}

    def vectors(self, tag: str, ids: Iterable[str]) -> dict[str, bytes]:
        ids = list(ids)
        found = self._behind.vectors(tag, ids) if self._behind else {}
        return found | {name: self._kept[name] for name in ids if name in self._kept}

    def keep_vectors(self, tag: str, vectors: Mapping[str, bytes]) -> None:
        self._kept.update(vectors)


def encode_batch(encoder: EncoderFiles, copies: Sequence[bytes | None]) -> list[bytes]:
    return [meaning_of(encoder, read_content(message_in(copy))).tobytes() for copy in copies]


def vectors_of(
    ids: Sequence[str], most_new: int, encoder: EncoderFiles, shelf: Shelf, fetch: Fetch, engine: Engine
) -> dict[str, Vectors]:
    """Of those that have none yet, the first `most_new` are encoded."""
    found = shelf.vectors(encoder.tag, ids)
    groups = list(batches([name for name in dict.fromkeys(ids) if name not in found][:most_new], _BATCH))
    with progress("encoding", sum(map(len, groups))) as advance:
        results = engine.extract(encode_batch, encoder, (fetch(list(group)) for group in groups))
        new: dict[str, bytes] = {}
        for group, vectors in zip(groups, results, strict=True):
            new.update(zip(group, vectors, strict=True))
            advance(len(group))
    if new:
        shelf.keep_vectors(encoder.tag, new)
    return {name: np.frombuffer(vector, np.int8) for name, vector in (found | new).items()}
