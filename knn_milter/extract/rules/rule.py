"""A rule, as loaded and checked."""

from collections.abc import Iterable
from dataclasses import dataclass
from graphlib import TopologicalSorter

from knn_milter.extract.rules.expression import Expression

GTUBE = "GTUBE"
NO_RULES_FIRED = "X_NO_RULES_FIRED"


@dataclass(frozen=True)
class Rule:
    """It fires if any of its patterns matches, its fact was found, or its expression is true."""

    name: str
    description: str = ""
    ham: bool = False
    pinned: bool = False
    patterns: tuple[str, ...] = ()  # as Hyperscan takes them, each confined to its section
    fact: int = 0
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
