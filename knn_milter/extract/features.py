"""Everything that the model is told about a message."""

import functools
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from knn_milter.extract import attributes, tokens
from knn_milter.extract.attributes import Values, binned, fill
from knn_milter.extract.content import Content
from knn_milter.extract.fold import Bytes
from knn_milter.extract.message import Message
from knn_milter.extract.mime import read_content
from knn_milter.extract.rules import Rule, RuleSet
from knn_milter.extract.tokens import Ids, hash_features
from knn_milter.knn.jit import kernel

Bounds = NDArray[np.int64]

_RESERVED = attributes.COUNT * attributes.BINS
_MOST_RULES = 2000  # that count for one message


class Features(NamedTuple):
    content: Content
    rules: tuple[str, ...]
    attributes: Values
    ids: Ids
    bounds: Bounds  # family f is ids[bounds[f] : bounds[f + 1]]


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


@kernel
def _extract(
    head: Bytes, subject: Bytes, text: Bytes, links: Bytes, attachments: Bytes, markup: Bytes,
    measures: tuple[int, ...], rules: Ids, keywords: Bytes, seen: Bytes, work: Ids, values: Values, bounds: Bounds,
) -> int:  # fmt: skip
    out, scratch, findings = work[0], work[1], work[2]
    fill(measures, subject, text, keywords, scratch, values)
    for at, rule in enumerate(rules):
        findings[at] = rule
    findings = findings[: binned(values, findings, len(rules))]
    hash_features(head, subject, text, links, attachments, markup, findings, seen, scratch, out, bounds)
    return bounds[-1]


class Extractor:
    """For one thread at a time."""

    def __init__(self, recipe: Recipe) -> None:
        self._authserv_ids = recipe.authserv_ids
        self._rules = RuleSet(recipe.rules, recipe.retired)
        self._keywords = attributes.keyword_table(recipe.keywords)
        self._seen = np.zeros(1 << tokens.BITS, np.uint8)
        self._work = np.empty((3, tokens.MOST), np.uint32)
        self._out = self._work[0]

    def extract(self, message: Message) -> Features:
        content = read_content(message, self._authserv_ids)
        rules = self._rules.match(content)
        values, bounds = np.empty(attributes.COUNT, np.float32), np.empty(tokens.FAMILIES + 1, np.int64)
        head = content.head.replace(b'"', b"")  # Sendmail quotes some display names after the milter has run
        size = _extract(
            head, *content[1:6], attributes.header_measures(message, content), _rule_features(rules),
            self._keywords, self._seen, self._work, values, bounds,
        )  # fmt: skip
        return Features(content, rules, values, self._out[:size].copy(), bounds)
