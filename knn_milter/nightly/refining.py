"""The rules' starting scores, refined by the site's examples.

A logistic regression explains what the words' held-out scores got wrong by the rules that fired. Each rule is pulled
towards its starting score, so one that has never fired keeps it, and none changes its sign.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from knn_milter.extract.rules import Rule
from knn_milter.extract.rules.rule import resting_on_signals
from knn_milter.model.generation import Generation
from knn_milter.model.points import ALMOST_ENOUGH, LEAST_SHARE, points_of
from knn_milter.model.scale import at_least, to_score, with_points
from knn_milter.native.arrays import Flags, Floats, Integers, Reals
from knn_milter.verdict import REQUIRED

_SOFTNESS = 1.0  # points, for each step of the odds
_FALSE_POSITIVE_COST = 10.0  # in missed spam
_SPREAD = 0.4  # of what is believed of a rule's points before any example
_MOST_SHARE, _REFUTED_SHARE = 1.25, 0.05
_TELLING = 2  # times as often on spam as on ham
_HALF_KNOWN = 100  # spam examples, at which the words have taken over half of what they can from a rule
_ORDINARY_HITS, _ORDINARY_SHARE = 3, 0.002  # of the ham: a rule that fires on this much decides nothing by itself
_FIRST_ROUNDS, _ROUNDS = 40, 12
_LONGEST_STEP = 0.5


class Sample(NamedTuple):
    """A row for each example."""

    margins: Floats  # held out
    hits: Flags  # a column for each rule
    spam: Flags
    pull: Floats  # 1 for the site's word, and less for one user's
    is_typical: Flags


def rule_shares(rules: Sequence[Rule], sample: Sample, threshold: float) -> dict[str, float]:
    """For each rule with a starting score, the share of it that counts."""
    on_signals = resting_on_signals(rules)
    of_content = LEAST_SHARE + (1 - LEAST_SHARE) * _HALF_KNOWN / (_HALF_KNOWN + int(sample.spam.sum()))
    fit = _Regression(sample, threshold)
    shares: dict[str, float] = {}
    terms: dict[Rule, _Term] = {}
    for column, rule in enumerate(rules):
        if not rule.start or rule.score is not None:
            continue
        rows = np.flatnonzero(sample.hits[:, column])
        if rule.start >= REQUIRED and (rule.name in on_signals or not _is_ordinary(rows, sample)):
            shares[rule.name] = 1.0
            fit.leave_out(rows)
        else:
            most = rule.start * _MOST_SHARE
            if rule.start > 0 and rule.name not in on_signals and _is_misleading(rows, sample):
                most = min(most, rule.start * _REFUTED_SHARE)
            low, high = sorted((0.0, min(most, ALMOST_ENOUGH)))
            expected = min(rule.start * (1.0 if rule.name in on_signals else of_content), high)
            terms[rule] = fit.add(_Term(rows, expected, _SPREAD, low, high))
    # Only reported mail has signals, and that is mostly the filter's mistakes. This term takes the blame for that.
    has_signals = sample.hits[:, [rule.name in on_signals for rule in rules]].any(1)
    of_mistakes = fit.add(_Term(np.flatnonzero(has_signals), 0.0, spread=10.0, low=-20.0, high=20.0))
    fit.solve([of_mistakes], _FIRST_ROUNDS)
    fit.solve([*terms.values(), of_mistakes], _ROUNDS)
    return shares | {rule.name: round(term.points / rule.start, 3) for rule, term in terms.items()}


def _is_ordinary(rows: Integers, sample: Sample) -> bool:
    ham = ~sample.spam & sample.is_typical
    return bool(ham[rows].sum() >= max(_ORDINARY_HITS, _ORDINARY_SHARE * ham.sum()))


def _is_misleading(rows: Integers, sample: Sample) -> bool:
    """Ham that the words save does not move the regression, so this is asked apart."""
    on_spam, on_ham = (members[rows].sum() / members.sum() for members in (sample.spam, ~sample.spam))
    return _is_ordinary(rows, sample) and bool(on_spam < _TELLING * on_ham)


class _Term:
    def __init__(self, rows: Integers, expected: float, spread: float, low: float, high: float) -> None:
        self.rows, self.expected, self.spread, self.low, self.high = rows, expected, spread, low, high
        self.points = expected


class _Regression:
    """Newton steps, a term at a time."""

    def __init__(self, sample: Sample, threshold: float) -> None:
        self._leads: Reals = np.array([to_score(margin, threshold) - REQUIRED for margin in sample.margins.tolist()])
        self._spam, self._weights = sample.spam, sample.pull * np.where(sample.spam, 1.0, _FALSE_POSITIVE_COST)

    def leave_out(self, rows: Integers) -> None:
        self._weights[rows] = 0

    def add(self, term: _Term) -> _Term:
        self._leads[term.rows] += term.points
        return term

    def solve(self, terms: Sequence[_Term], rounds: int) -> None:
        for _ in range(rounds):
            for term in terms:
                self._improve(term)

    def _improve(self, term: _Term) -> None:
        chances, weights = 0.5 + np.tanh(self._leads[term.rows] / _SOFTNESS / 2) / 2, self._weights[term.rows]
        slope = weights @ (chances - self._spam[term.rows]) / _SOFTNESS + (term.points - term.expected) / term.spread**2
        curvature = weights @ (chances * (1 - chances)) / _SOFTNESS**2 + 1 / term.spread**2
        step = np.clip(-slope / curvature, -_LONGEST_STEP, _LONGEST_STEP)
        points = float(np.clip(term.points + step, term.low, term.high))
        self._leads[term.rows] += points - term.points
        term.points = points


def margins_with_points(generation: Generation, rules: Sequence[Rule], margins: Floats, hits: Flags) -> Floats:
    """As the decision has them, but for the administrator's scores."""
    scored = np.array([bool(rule.start) and rule.name not in generation.retired for rule in rules], np.bool_)
    threshold, margins = generation.threshold, margins.copy()
    for row in np.flatnonzero(hits[:, scored].any(1)):
        points = points_of(tuple(rules[at] for at in np.flatnonzero(hits[row] & scored).tolist()), generation)
        margin = with_points(float(margins[row]), sum(points.refined.values()), threshold)
        margins[row] = at_least(margin, threshold) if points.is_decisive else margin
    return margins
