"""A candidate goes live unless it is worse beyond noise, on recent mail that neither model was fitted on."""

from typing import Any

import numpy as np

from knn_milter.config import Config
from knn_milter.model.generation import Generation
from knn_milter.nightly.engine import Engine
from knn_milter.nightly.extraction import Fetch, extract, joined
from knn_milter.nightly.fit import TESTED, Candidate
from knn_milter.nightly.placing import margins_by, place_all
from knn_milter.report.metrics import misranked, resampled

_LEAST = 10  # of each class, to compare anything
_SLACK = 1.25, 1e-4  # a factor and a term by which two sound fits of the same mail can differ


def compare(
    config: Config, candidate: Candidate, present: Generation, fitted_at: int, fetch: Fetch, engine: Engine
) -> dict[str, Any]:
    """`present` was fitted as of the change `fitted_at`. For mail up to then, it holds its held-out margins."""
    if present.paper != candidate.generation.paper:
        return {"passed": True, "why": "the classifier was changed"}
    recorded = dict(zip(present.tested.astype(str).tolist(), present.tested_margins.tolist(), strict=True))
    examples = candidate.fitted
    old = [row for row, each in enumerate(examples) if each.change <= fitted_at and each.id in recorded]
    new = [row for row, each in enumerate(examples) if each.change > fitted_at][-TESTED:]
    spam = candidate.points.spam[old + new]
    if min(spam.sum(), (~spam).sum()) < _LEAST:
        return {"passed": True, "why": "too little mail to compare"}

    theirs = np.array([recorded[examples[row].id] for row in old], np.float32)
    if new:
        data = joined(extract([examples[row] for row in new], fetch, present.recipe(config), engine))
        theirs = np.append(theirs, margins_by(config, present.references, present.labels, *place_all(present, data)))
    ours = candidate.margins[old + new]
    worse = np.mean(resampled(ours, spam) > resampled(theirs, spam) * _SLACK[0] + _SLACK[1]) > 0.975
    return {
        "passed": not worse,
        "why": "it is worse than the model in force" if worse else "it is no worse than the model in force",
        "messages": len(spam),
        "misranked": misranked(ours, spam),
        "misranked_before": misranked(theirs, spam),
    }
