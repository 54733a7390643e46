"""What the rules that fired add to a score."""

from collections.abc import Mapping
from itertools import starmap
from typing import NamedTuple

from knn_milter.extract.rules import Rule
from knn_milter.model.generation import Generation
from knn_milter.verdict import REQUIRED

# Once a site is trained, its words already tell part of what a rule on the content does.
LEAST_SHARE = 0.2
ALMOST_ENOUGH = REQUIRED - 0.5  # the most for a rule that may not decide by itself
_PLAINLY_ENOUGH = REQUIRED + 1


class RulePoints(NamedTuple):
    """By the rule's name."""

    refined: Mapping[str, float] = {}  # starting scores, as the site's examples have refined them
    fixed: Mapping[str, float] = {}  # the administrator's
    is_decisive: bool = False  # they make spam, whatever the words say


NO_POINTS = RulePoints()


def refined_points(rule: Rule, generation: Generation) -> float:
    if not generation.trained:
        return rule.start
    if not generation.classifier.adds_evidence:
        return 0.0
    return rule.start * generation.rule_shares.get(rule.name, 1.0 if rule.start >= REQUIRED else LEAST_SHARE)


def points_of(scored: tuple[Rule, ...], generation: Generation) -> RulePoints:
    if not scored:
        return NO_POINTS
    refined = [(rule, refined_points(rule, generation)) for rule in scored if rule.score is None]
    return RulePoints(
        {rule.name: points for rule, points in refined},
        {rule.name: rule.score for rule in scored if rule.score is not None},
        any(points >= REQUIRED for _, points in refined) or sum(starmap(_unrefuted, refined)) >= _PLAINLY_ENOUGH,
    )


def _unrefuted(rule: Rule, points: float) -> float:
    """Its starting score, unless the examples have spoken against it: what a new site catches, a trained one should."""
    return min(rule.start, points / LEAST_SHARE, ALMOST_ENOUGH) if points > 0 else points
