"""Everything that the model is told about a message."""

import functools
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from knn_milter.extract import attributes, tokens
from knn_milter.extract.attributes import binned, count_keywords, fill
from knn_milter.extract.rules import Rule, RuleSet
from knn_milter.extract.rules.matching import LiveRules
from knn_milter.extract.rules.rule import unlearned
from knn_milter.extract.tokens import FAMILIES, RULES, Ids, distinct, hash_features, text_words
from knn_milter.mail.content import Content
from knn_milter.mail.message import Message
from knn_milter.mail.mime import read_content
from knn_milter.mail.usual import FLOOD, usual_fields
from knn_milter.native.arrays import Floats, Integers
from knn_milter.native.bytewise import Bytes
from knn_milter.native.jit import helper, kernel

_RESERVED = attributes.COUNT * attributes.BINS
_MOST_RULES = 2000  # that count for one message


@dataclass(slots=True)
class Features:
    message: Message
    content: Content
    rules: tuple[str, ...]
    scored: tuple[Rule, ...]  # those of them that have points
    attributes: Floats
    ids: Ids
    bounds: Integers  # family f is ids[bounds[f] : bounds[f + 1]]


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
def _rule_features(names: Sequence[str], left_out: frozenset[str]) -> Ids:
    return np.array([rule_feature(name) for name in names[:_MOST_RULES] if name not in left_out], np.uint32)


@helper
def _add_rules(rules: Ids, values: Floats, seen: Bytes, out: Ids, work: Ids, bounds: Integers) -> int:
    """The last family: the rules and the attributes. Returns the number of all features."""
    for at, rule in enumerate(rules):
        work[at] = rule
    bounds[FAMILIES] = distinct(work[: binned(values, work, len(rules))], seen, out, bounds[RULES])
    return int(bounds[FAMILIES])


@kernel(_nrt=False)
def _adapt(
    text: bytes, rules: Ids, keywords: Bytes, seen: Bytes, out: Ids, work: Ids, values: Floats, bounds: Integers
) -> int:
    count_keywords(work[: text_words(text, work, 0)], keywords, values)
    return _add_rules(rules, values, seen, out, work, bounds)


@kernel(_nrt=False)
def _extract(
    head: bytes, subject: bytes, text: bytes, links: bytes, attachments: bytes, markup: bytes, facts: int,
    headers: tuple[bytes, ...], rules: Ids, keywords: Bytes, seen: Bytes, out: Ids, work: Ids, values: Floats,
    bounds: Integers,
) -> int:  # fmt: skip
    fill(headers, subject, text, attachments, markup, facts, seen, work, values)
    first, last = hash_features(head, subject, text, links, attachments, markup, seen, work, out, bounds)
    count_keywords(work[first:last], keywords, values)
    return _add_rules(rules, values, seen, out, work, bounds)


class Extracting(Protocol):
    def extract(self, messages: Sequence[Message]) -> Iterator[Features]: ...


class _Workspace:
    def __init__(self, recipe: Recipe) -> None:
        self._no_features = unlearned(recipe.rules)
        self._scored = {rule.name: rule for rule in recipe.rules if rule.start or rule.score}
        self._keywords = attributes.keyword_table(recipe.keywords)
        self._seen = np.zeros((1 << tokens.BITS) // 8, np.uint8)
        self._out, self._work = np.empty((2, tokens.MOST), np.uint32)
        self._values, self._bounds = np.empty(attributes.COUNT, np.float32), np.empty(FAMILIES + 1, np.int64)

    def _features(self, message: Message, content: Content, rules: tuple[str, ...], size: int) -> Features:
        scored = tuple([self._scored[name] for name in rules if name in self._scored])
        return Features(message, content, rules, scored, self._values, self._out[:size], self._bounds)


class Extractor(_Workspace):
    """For one thread at a time."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe)
        self.rules, self._authserv_ids = recipe.rules, recipe.authserv_ids
        self._rules = RuleSet(recipe.rules, recipe.retired)

    def extract(self, messages: Sequence[Message]) -> Iterator[Features]:
        """The arrays of each are overwritten by the next, so that they stay in the cache. Copy those that you keep."""
        contents = [read_content(message, self._authserv_ids) for message in messages]
        fired = [
            self._rules.match(content, message.signals.found)
            for message, content in zip(messages, contents, strict=True)
        ]
        for message, content, rules in zip(messages, contents, fired, strict=True):
            head, subject, text, links, attachments, markup, facts = content[:7]
            if head.count(b"\n") > FLOOD:
                head = b"".join([field + b"\n" for field in usual_fields(head)])
            size = _extract(
                head.replace(b'"', b""),  # Sendmail quotes some display names after the milter has run
                subject, text, links, attachments, markup, facts, message.values(attributes.HEADERS),
                _rule_features(rules, self._no_features), self._keywords, self._seen, self._out, self._work,
                self._values, self._bounds,
            )  # fmt: skip
            yield self._features(message, content, rules, size)


class Adapter(_Workspace):
    """Gives what its recipe's `Extractor` would, from features that were taken with the same rules and none retired."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe)
        self._shown = functools.cache(LiveRules(recipe.rules, recipe.retired).among)

    def adapted(self, features: Features) -> Features:
        """Its arrays are overwritten by the next."""
        rules, content = self._shown(features.rules), features.content
        self._values[:], self._bounds[:] = features.attributes, features.bounds
        self._out[: len(features.ids)] = features.ids
        size = _adapt(
            content.text, _rule_features(rules, self._no_features), self._keywords, self._seen, self._out, self._work,
            self._values, self._bounds,
        )  # fmt: skip
        return self._features(features.message, content, rules, size)
