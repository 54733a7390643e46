"""The features of many examples at once, as arrays."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from knn_milter.config import Config
from knn_milter.extract import attributes, tokens
from knn_milter.extract.features import Extractor, Features, Recipe
from knn_milter.extract.likeness import LIKENESS, Likenesses, describe
from knn_milter.extract.tokens import Ids
from knn_milter.mail.content import Content
from knn_milter.mail.mime import read_content
from knn_milter.model.example import Example
from knn_milter.native.arrays import Flags, Floats, Integers
from knn_milter.nightly.engines.choice import Engine
from knn_milter.parallel import batches, bounded_batches
from knn_milter.progress import progress
from knn_milter.signals.completing import Completer
from knn_milter.signals.lists import list_key
from knn_milter.store import message_in

Fetch = Callable[[list[str]], list[bytes | None]]  # from ids to compressed copies; None for one forgotten meanwhile

_BATCH = 500


class Extracted(NamedTuple):
    """A row for each example, but for `ids`: family f of example e is `ids[bounds[e, f] : bounds[e, f + 1]]`."""

    ids: Ids
    bounds: Integers
    attributes: Floats
    hits: Flags  # a column for each rule
    likenesses: Likenesses
    lists: Integers  # the mailing list that it came through, or 0

    def only(self, rows: Sequence[int]) -> Extracted:
        at = np.array(rows, np.int64)
        columns = self.bounds[at], self.attributes[at], self.hits[at], self.likenesses[at], self.lists[at]
        return Extracted(self.ids, *columns)


class Method(NamedTuple):
    """All that extraction needs besides the mail."""

    recipe: Recipe
    completer: Completer


_extractor = functools.lru_cache(1)(Extractor)


def features_in(method: Method, copies: Sequence[bytes | None]) -> Iterator[Features]:
    extractor = _extractor(method.recipe)
    for messages in bounded_batches(map(method.completer.complete, map(message_in, copies)), lambda each: each.size):
        yield from extractor.extract(messages)


def extract_batch(method: Method, copies: Sequence[bytes | None]) -> Extracted:
    return as_arrays(method.recipe, features_in(method, copies), len(copies))


def as_arrays(recipe: Recipe, mail: Iterable[Features], count: int) -> Extracted:
    columns = {rule.name: column for column, rule in enumerate(recipe.rules)}
    bounds = np.empty((count, tokens.FAMILIES + 1), np.int64)
    values = np.empty((count, attributes.COUNT), np.float32)
    hits, likenesses = np.zeros((count, len(columns)), np.bool_), np.zeros(count, LIKENESS)
    lists = np.zeros(count, np.int64)
    ids: list[Ids] = []
    for row, features in enumerate(mail):
        ids.append(features.ids.copy())
        bounds[row], values[row], lists[row] = features.bounds, features.attributes, list_key(features.message)
        describe(features.message, features.content, likenesses, row)
        for name in features.rules:
            hits[row, columns[name]] = True
    return Extracted(np.concatenate(ids), _chained(bounds), values, hits, likenesses, lists)


def _chained(bounds: Integers) -> Integers:
    """The bounds once each example's features follow the last one's."""
    sizes = bounds[:, -1] - bounds[:, 0]
    shifts: Integers = np.cumsum(sizes) - sizes - bounds[:, 0]
    return bounds + shifts[:, None]


def extract(
    config: Config, examples: Sequence[Example], fetch: Fetch, recipe: Recipe, engine: Engine
) -> Iterator[Extracted]:
    copies = (fetch([example.id for example in batch]) for batch in batches(examples, _BATCH))
    with progress("extracting", len(examples)) as advance:
        for extracted in engine.extract(extract_batch, Method(recipe, Completer.of(config)), copies):
            advance(len(extracted.bounds))
            yield extracted


def joined(pieces: Iterator[Extracted]) -> Extracted:
    ids, rest = bytearray(), []  # grown in place, since the ids are most of the job's memory
    for piece in pieces:
        ids += piece.ids.data
        rest.append(piece[1:])
    bounds, values, hits, likenesses, lists = map(np.concatenate, zip(*rest, strict=True))
    return Extracted(np.frombuffer(ids, np.uint32), _chained(bounds), values, hits, likenesses, lists)


def sample_contents(examples: Sequence[Example], fetch: Fetch, authserv_ids: Sequence[str], most: int) -> list[Content]:
    """Of at most `most` examples, evenly spread."""
    copies = fetch([example.id for example in examples[:: -(-len(examples) // most)]])
    return [read_content(message_in(copy), authserv_ids) for copy in copies if copy]
