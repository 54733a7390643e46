"""What the rules that fired add to a score."""

from collections.abc import Mapping
from typing import NamedTuple

from knn_milter.extract.rules import Rule
from knn_milter.model.generation import Generation
from knn_milter.verdict import REQUIRED

# Once a site is trained, its words already tell part of what a rule on the content does.
LEAST_SHARE = 0.2


class RulePoints(NamedTuple):
    """By the rule's name."""

    refined: Mapping[str, float] = {}  # starting scores, as the site's examples have refined them
    fixed: Mapping[str, float] = {}  # the administrator's

    @property
    def is_decisive(self) -> bool:
        """Whether one rule is enough for spam, whatever the words say."""
        return any(points >= REQUIRED for points in self.refined.values())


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
    return RulePoints(
        {rule.name: refined_points(rule, generation) for rule in scored if rule.score is None},
        {rule.name: rule.score for rule in scored if rule.score is not None},
    )
