"""Everything that the model is told about a message."""

import functools
import operator
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from knn_milter.extract import attributes, tokens
from knn_milter.extract.attributes import binned, count_keywords, fill
from knn_milter.extract.bytewise import Bytes
from knn_milter.extract.content import Content
from knn_milter.extract.message import Message
from knn_milter.extract.mime import read_content
from knn_milter.extract.rules import Rule, RuleSet
from knn_milter.extract.tokens import PAIRS, RULES, Ids, distinct, hash_features, hash_pairs
from knn_milter.knn.arrays import Floats, Integers
from knn_milter.knn.jit import kernel

_RESERVED = attributes.COUNT * attributes.BINS
_MOST_RULES = 2000  # that count for one message
_ABSENT, _measured = dict.fromkeys(attributes.HEADERS, b""), operator.itemgetter(*attributes.HEADERS)


class Features(NamedTuple):
    content: Content
    rules: tuple[str, ...]
    attributes: Floats
    ids: Ids
    bounds: Integers  # up to PAIRS, family f is ids[bounds[f] : bounds[f + 1]]


@dataclass(frozen=True)
class Recipe:
    """All that features depend on besides the message. It can be sent to another process."""

    rules: tuple[Rule, ...]
    authserv_ids: tuple[str, ...] = ()
    keywords: tuple[str, ...] = ()
    retired: frozenset[str] = frozenset()


def rule_feature(name: str) -> int:
    """By name, so that a rule keeps its weight when others are added or removed."""
    return attributes.FIRST_FEATURE + _RESERVED + zlib.crc32(name.encode()) % ((1 << tokens.BITS) - _RESERVED)


@functools.lru_cache(4096)
def _rule_features(names: Sequence[str]) -> Ids:
    return np.array([rule_feature(name) for name in names[:_MOST_RULES]], np.uint32)


@kernel(_nrt=False)
def _extract(
    head: bytes, subject: bytes, text: bytes, links: bytes, attachments: bytes, markup: bytes, facts: int,
    headers: tuple[bytes, ...], rules: Ids, keywords: Bytes, seen: Bytes, work: Ids, values: Floats, bounds: Integers,
) -> int:  # fmt: skip
    out, scratch = work[0], work[1]
    fill(headers, subject, text, attachments, markup, facts, seen, scratch, values)
    first, last = hash_features(head, subject, text, links, attachments, markup, seen, scratch, out, bounds)
    count_keywords(scratch[first:last], keywords, values)
    for at, rule in enumerate(rules):
        scratch[at] = rule
    bounds[PAIRS] = distinct(scratch[: binned(values, scratch, len(rules))], seen, out, bounds[RULES])
    return bounds[PAIRS]


class Extractor:
    """For one thread at a time."""

    def __init__(self, recipe: Recipe) -> None:
        self._authserv_ids = recipe.authserv_ids
        self._rules = RuleSet(recipe.rules, recipe.retired)
        self._keywords = attributes.keyword_table(recipe.keywords)
        self._seen = np.zeros(1 << tokens.BITS, np.uint8)
        self._work = np.empty((2, tokens.MOST), np.uint32)
        self._out = self._work[0]

    def extract(self, messages: Sequence[Message]) -> list[Features]:
        contents = [read_content(message, self._authserv_ids) for message in messages]
        return list(map(self._features, messages, contents, list(map(self._rules.match, contents))))

    def _features(self, message: Message, content: Content, rules: tuple[str, ...]) -> Features:
        values, bounds = np.empty(attributes.COUNT, np.float32), np.empty(PAIRS + 1, np.int64)
        head, subject, text, links, attachments, markup, facts = content
        size = _extract(
            head.replace(b'"', b""),  # Sendmail quotes some display names after the milter has run
            subject, text, links, attachments, markup, facts, _measured(_ABSENT | message.first),
            _rule_features(rules), self._keywords, self._seen, self._work, values, bounds,
        )  # fmt: skip
        return Features(content, rules, values, self._out[:size].copy(), bounds)

    def pairs(self, content: Content) -> Ids:
        """The last family, which only reports need."""
        return self._out[: hash_pairs(content.subject, content.text, content.attachments, self._seen, self._out)].copy()
