"""What each piece of evidence added to a score."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from msgspec import Struct

from knn_milter.extract.rules import Rule
from knn_milter.extract.rules.rule import resting_on_signals
from knn_milter.model.axes import AXES
from knn_milter.model.decision import Step
from knn_milter.model.evidence import Evidence
from knn_milter.model.scale import to_score
from knn_milter.verdict import Verdict

_STEPS = {
    "meaning": "The vote of the examples that mean much the same.",
    "reworded": "It means much the same as a report.",
    "untrained": "There are too few examples for the words to make spam.",
    "rules-alone": "There are too few examples for the words to outweigh the rules.",
    "stretch": "One stretch of its text is spam, and the rest is padding.",
    "unfamiliar": "The examples hold too little of its text to be sure.",
    "decisive-rule": "Its rules are enough for spam, whatever the words say.",
    "near-copy": "It follows a report.",
    "gtube": "It holds the test string.",
}


class Share(Struct, frozen=True):
    name: str
    kind: Literal["base", "axis", "neighbours", "rule", "signal", "step", "list"]
    points: float
    detail: str


def shares_of(steps: Iterable[Step], evidence: Evidence, verdict: Verdict, rules: Sequence[Rule]) -> list[Share]:
    steps = list(steps)
    shares = [*_of_words(steps[0], evidence), *_of_rules(evidence, rules)]
    for before, step in itertools.pairwise(steps):
        if step.cause in _STEPS:
            shares.append(Share(step.cause, "step", _score(step) - _score(before), _STEPS[step.cause]))
    if not math.isclose(verdict.score, _score(steps[-1])):
        shares.append(Share(verdict.reason, "list", verdict.score - _score(steps[-1]), "A list has the last word."))
    return shares


def _score(step: Step) -> float:
    return to_score(step.margin, step.threshold)


def _of_words(vote: Step, evidence: Evidence) -> Iterator[Share]:
    """The scale bends, so the axes share the way from a margin of 0 in proportion."""
    base = to_score(vote.margin - evidence.margin, vote.threshold)
    slope = (_score(vote) - base) / evidence.margin if evidence.margin else 0.0
    yield Share("unknown mail", "base", base, "The score of mail that is like neither class.")
    for axis in AXES:
        margin = evidence.axes[axis.name]
        yield Share(axis.name, "axis", slope * axis.share * margin, f"{margin:+.2f}, from ham at -1 to spam at +1")
    blend = sum(axis.share * evidence.axes[axis.name] for axis in AXES)
    yield Share("nearest examples", "neighbours", slope * (evidence.margin - blend), "Their pull on the axes' blend.")


def _of_rules(evidence: Evidence, rules: Sequence[Rule]) -> Iterator[Share]:
    points, on_signals = {**evidence.points.refined, **evidence.points.fixed}, resting_on_signals(rules)
    fired = [rule for rule in rules if rule.name in evidence.rules]
    for rule in sorted(fired, key=lambda rule: -abs(points.get(rule.name, 0.0))):
        kind: Literal["rule", "signal"] = "signal" if rule.name in on_signals else "rule"
        yield Share(rule.name, kind, points.get(rule.name, 0.0), rule.description)
