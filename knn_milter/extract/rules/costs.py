"""What each rule costs. One scan serves all patterns and hides their shares, so each is timed alone."""

import time
from collections.abc import Sequence

from knn_milter.extract.rules.rule import Rule, with_operands
from knn_milter.extract.rules.search import Search, searches
from knn_milter.extract.rules.sections import Buffers, lay_out, named_headers
from knn_milter.mail.content import Content

_SAMPLE = 256
_ROUNDS = 7


def rule_costs(rules: Sequence[Rule], contents: Sequence[Content]) -> dict[str, float]:
    """CPU seconds a message. A meta rule costs what its operands do; a fact is found anyway and costs nothing."""
    count = min(len(contents), _SAMPLE)
    headers = named_headers(pattern for rule in rules for pattern in rule.patterns)
    buffers = [lay_out(contents[place * len(contents) // count], headers) for place in range(count)]
    groups = {rule.name: [(0, pattern) for pattern in rule.patterns] for rule in rules if rule.patterns}
    costs = dict.fromkeys((rule.name for rule in rules), 0.0)
    if groups and buffers:
        alone = searches(list(groups.values()))
        # Noise only ever adds, so take the least of several rounds, spread out so that a burst spoils few.
        rounds = [[_seconds(search, buffers) for search in alone] for _ in range(_ROUNDS)]
        overhead = min(_seconds(alone[0], [Buffers(b"", b"")] * count) for _ in range(_ROUNDS))
        for name, times in zip(groups, zip(*rounds, strict=True), strict=True):
            costs[name] = max(min(times) - overhead, 0.0) / count
    return {rule.name: sum(costs[part.name] for part in with_operands([rule], rules)) for rule in rules}


def _seconds(search: Search, messages: list[Buffers]) -> float:
    start = time.thread_time()
    for buffers in messages:
        search.hits(buffers)
    return time.thread_time() - start
