"""A rule, as loaded and checked."""

from collections.abc import Iterable
from dataclasses import dataclass
from graphlib import TopologicalSorter

from knn_milter.extract.rules.expression import Expression

GTUBE = "GTUBE"
NO_RULES_FIRED = "X_NO_RULES_FIRED"


@dataclass(frozen=True)
class Rule:
    """It fires if any of its patterns matches, its fact or its signal was found, or its expression is true."""

    name: str
    description: str = ""
    ham: bool = False
    pinned: bool = False
    start: float = 0.0  # its points until the site's examples refine them
    score: float | None = None  # the administrator's points, which nothing changes
    patterns: tuple[str, ...] = ()  # as Hyperscan takes them, each confined to its section
    fact: int = 0
    signal: str = ""
    meta: Expression | None = None
    operands: tuple[str, ...] = ()  # the rules that `meta` names, less the disabled ones


def with_operands(wanted: Iterable[Rule], rules: Iterable[Rule]) -> list[Rule]:
    """The wanted rules and all that they depend on, operands first. Raises `graphlib.CycleError`."""
    by_name = {rule.name: rule for rule in rules}
    graph: dict[str, tuple[str, ...]] = {}
    pending = [rule.name for rule in wanted]
    for name in pending:
        if name not in graph:
            graph[name] = by_name[name].operands
            pending += graph[name]
    return [by_name[name] for name in TopologicalSorter(graph).static_order()]


def resting_on_signals(rules: Iterable[Rule]) -> frozenset[str]:
    """Through their operands too."""
    rules, names = list(rules), set[str]()
    for rule in with_operands(rules, rules):
        if rule.signal or names.intersection(rule.operands):
            names.add(rule.name)
    return frozenset(names)


def unlearned(rules: Iterable[Rule]) -> frozenset[str]:
    """The rules that are no features, and only give points.

    Imported mail has no signals, so from those a model would learn how an example had come. And an administrator's
    score is all that their rule adds.
    """
    rules = list(rules)
    return resting_on_signals(rules) | {rule.name for rule in rules if rule.score is not None}
