"""A candidate goes live unless it is worse beyond noise, on recent mail that neither model was fitted on."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from knn_milter.config import Config
from knn_milter.model.example import Example
from knn_milter.model.generation import Generation
from knn_milter.model.scale import to_margin
from knn_milter.model.summary import Errors, Gate
from knn_milter.native.arrays import Flags, Floats
from knn_milter.nightly.engines.choice import Engine
from knn_milter.nightly.extraction import Fetch, extract, joined
from knn_milter.nightly.fit import TESTED, Candidate
from knn_milter.nightly.measures import misranked, resampled, resampled_sum
from knn_milter.nightly.placing import margins_by, place_all
from knn_milter.nightly.refining import margins_with_points

_LEAST = 10  # of each class, to compare anything
_SURE = 0.975  # of the bootstrap samples
_RANKING_SLACK = 1.25, 1e-4  # a factor and a term by which two sound fits of the same mail can differ
_ERROR_SLACK = 1.5, 0.02  # the term is a share of the spam
_FALSE_POSITIVE_COST = 10  # in missed spam
_MUCH_FORGOTTEN = 0.01  # of the examples that a model was fitted on


class _Trial(NamedTuple):
    """What the two models said of the same mail."""

    spam: Flags
    ours: Floats
    theirs: Floats

    def only(self, rows: Flags) -> _Trial:
        return _Trial(self.spam[rows], self.ours[rows], self.theirs[rows])

    @property
    def is_enough(self) -> bool:
        return bool(min(self.spam.sum(), (~self.spam).sum()) >= _LEAST)

    def ranks_worse(self) -> bool:
        factor, term = _RANKING_SLACK
        allowed = resampled(self.theirs, self.spam) * factor + term
        return self.is_enough and bool(np.mean(resampled(self.ours, self.spam) > allowed) > _SURE)

    def errs_more(self, our_threshold: float, their_threshold: float) -> bool:
        costs = np.where(self.spam, 1, _FALSE_POSITIVE_COST)
        ours = resampled_sum(costs * ((self.ours >= our_threshold) != self.spam))
        theirs = resampled_sum(costs * ((self.theirs >= their_threshold) != self.spam))
        factor, term = _ERROR_SLACK
        return bool(np.mean(ours > theirs * factor + term * self.spam.sum()) > _SURE)


def compare(
    config: Config, candidate: Candidate, present: Generation, fitted_at: int, stored_ids: Collection[str],
    fetch: Fetch, engine: Engine,
) -> Gate:  # fmt: skip
    """`present` was fitted as of the change `fitted_at`. For mail up to then, it holds its held-out margins."""
    if present.classifier is not candidate.generation.classifier:
        return Gate(True, "the classifier was changed")
    fitted_on = {*present.stored.rows["id"].astype(str).tolist(), *present.tested.astype(str).tolist()}
    if len(fitted_on.difference(stored_ids)) > _MUCH_FORGOTTEN * len(fitted_on):
        return Gate(True, "the model in force rests on examples that are gone")

    recorded = dict(zip(present.tested.astype(str).tolist(), present.tested_margins.tolist(), strict=True))
    examples, typical = candidate.fitted, np.flatnonzero(candidate.typical).tolist()
    old = [row for row in typical if examples[row].id in recorded]
    new = [row for row in typical if examples[row].added > fitted_at and examples[row].id not in fitted_on][-TESTED:]
    theirs = np.array([recorded[examples[row].id] for row in old], np.float32)
    if new:
        theirs = np.append(theirs, _margins_by(present, config, [examples[row] for row in new], fetch, engine))
    trial = _Trial(candidate.points.spam[old + new], candidate.with_rules[old + new], theirs)
    if not trial.is_enough:
        return Gate(True, "too little mail to compare")

    # A model that has learned wrong labels predicts them well, so new imports cannot make up for harm to the rest.
    is_settled = np.array([True] * len(old) + [examples[row].is_reported for row in new])
    # And reports are the mistakes of the model in force, so doing better on those cannot make up for it either.
    is_sample = np.array([not examples[row].is_reported for row in old + new])
    trials = [trial, *(trial.only(rows) for rows in (is_settled, is_sample) if not rows.all())]
    fixed = to_margin(config.model.theta) if config.model.theta else None
    thresholds = [each.threshold if fixed is None else fixed for each in (candidate.generation, present)]
    sample = trial.only(is_sample)
    why = ""
    if any(each.ranks_worse() for each in trials):
        why = "it ranks mail worse than the model in force"
    elif _is_same_target(candidate.generation, present) and (
        trial.errs_more(*thresholds) or (sample.is_enough and sample.errs_more(*thresholds))
    ):
        why = "it makes more errors at theta than the model in force"
    return Gate(
        passed=not why,
        why=why or "it is no worse than the model in force",
        messages=len(trial.spam),
        misranked=misranked(trial.ours, trial.spam),
        misranked_before=misranked(trial.theirs, trial.spam),
        errors=_errors(trial.ours >= thresholds[0], trial.spam),
        errors_before=_errors(trial.theirs >= thresholds[1], trial.spam),
    )


def _margins_by(
    generation: Generation, config: Config, examples: list[Example], fetch: Fetch, engine: Engine
) -> Floats:
    recipe = generation.recipe(config)
    data = joined(extract(config, examples, fetch, recipe, engine))
    margins = margins_by(config, generation.references, generation.labels, *place_all(generation, data))
    return margins_with_points(generation, recipe.rules, margins, data.hits)


def _is_same_target(one: Generation, other: Generation) -> bool:
    """An administrator who asks for fewer false positives has chosen to miss more spam."""
    return one.false_positive_rate == other.false_positive_rate


def _errors(flagged: Flags, spam: Flags) -> Errors:
    return Errors(ham_flagged=int((flagged & ~spam).sum()), spam_missed=int((spam & ~flagged).sum()))
