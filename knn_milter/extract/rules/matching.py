"""Which rules a message fires."""

import functools
import operator
from collections.abc import Iterable, Sequence

from knn_milter.errors import UserError
from knn_milter.extract.rules.expression import evaluate
from knn_milter.extract.rules.rule import NO_RULES_FIRED, Rule, unlearned, with_operands
from knn_milter.extract.rules.search import searches
from knn_milter.extract.rules.sections import lay_out, named_headers
from knn_milter.mail.content import Content

_REMEMBERED = 4096  # combinations of hits; most mail repeats an earlier one


class LiveRules:
    """Those that are not retired."""

    def __init__(self, rules: Sequence[Rule], retired: frozenset[str]) -> None:
        self.rules = [rule for rule in rules if rule.pinned or rule.name not in retired]
        self._order = {rule.name: place for place, rule in enumerate(self.rules)}
        self._spam = frozenset(rule.name for rule in self.rules if not rule.ham) - unlearned(rules)

    def among(self, fired: Iterable[str]) -> tuple[str, ...]:
        """The names that a message shows, in the order in which they were loaded."""
        names = set(fired) - {NO_RULES_FIRED}
        if names.isdisjoint(self._spam):
            names.add(NO_RULES_FIRED)
        return tuple(sorted(names & self._order.keys(), key=self._order.__getitem__))


class RuleSet:
    """Rules ready to run, for one thread at a time. A retired rule runs only as an operand, and never shows."""

    def __init__(self, rules: Sequence[Rule], retired: frozenset[str] = frozenset()) -> None:
        self._live = LiveRules(rules, retired)
        running = with_operands(self._live.rules, rules)
        self._signals = [(rule.name, rule.signal) for rule in running if rule.signal]
        self._facts = [(rule.name, rule.fact) for rule in running if rule.fact]
        self._fact_mask = functools.reduce(operator.or_, (fact for _, fact in self._facts), 0)
        self._metas = [(rule.name, rule.meta) for rule in running if rule.meta is not None]
        # Sets of meta rules, a bit for each. One needs working out only if an operand fires, or if it needs none.
        self._unprompted = sum(1 << place for place, (_, meta) in enumerate(self._metas) if evaluate(meta, ()))
        self._prompted_by = dict.fromkeys((rule.name for rule in running), 0)
        for place, rule in enumerate(rule for rule in running if rule.meta is not None):
            for operand in rule.operands:
                self._prompted_by[operand] |= 1 << place
        scanned = [rule for rule in running if rule.patterns]
        self._scanned = [rule.name for rule in scanned]
        patterns = [(number, pattern) for number, rule in enumerate(scanned) for pattern in rule.patterns]
        self._headers = named_headers(pattern for _, pattern in patterns)
        try:
            self._search = searches([patterns])[0]
        except ValueError as error:
            raise UserError(f"rules: the patterns do not compile together: {error}; simplify or disable some") from None
        self._conclusions: dict[tuple[int, int, frozenset[str]], tuple[str, ...]] = {}

    def match(self, content: Content, signals: frozenset[str] = frozenset()) -> tuple[str, ...]:
        """The names of the rules that fire, in the order in which they were loaded."""
        key = self._search.hits(lay_out(content, self._headers)), int(content.facts) & self._fact_mask, signals
        names = self._conclusions.get(key)
        if names is None:
            if len(self._conclusions) >= _REMEMBERED:
                self._conclusions.clear()
            names = self._conclusions[key] = self._conclude(*key)
        return names

    def _conclude(self, hits: int, facts: int, signals: frozenset[str]) -> tuple[str, ...]:
        fired = {name for name, fact in self._facts if facts & fact}
        fired |= {name for name, signal in self._signals if signal in signals}
        while hits:
            number = hits.bit_length() - 1
            fired.add(self._scanned[number])
            hits ^= 1 << number
        pending = functools.reduce(operator.or_, map(self._prompted_by.__getitem__, fired), self._unprompted)
        while pending:
            first = pending & -pending  # operands come before the rules that name them
            name, expression = self._metas[first.bit_length() - 1]
            if evaluate(expression, fired):
                fired.add(name)
                pending |= self._prompted_by[name]
            pending ^= first
        return self._live.among(fired)
