"""The label audit: examples that their neighbours contradict."""

from typing import Any

import numpy as np

from knn_milter.config import Config
from knn_milter.knn import Index
from knn_milter.nightly.engine import LOCAL
from knn_milter.nightly.extraction import extract, joined
from knn_milter.nightly.fit import fit
from knn_milter.nightly.placing import place_all
from knn_milter.report.evaluation import Corpus
from knn_milter.report.figures import described

_AGAINST = 0.8  # of the neighbours


def audit(config: Config, corpus: Corpus) -> list[dict[str, Any]]:
    """The most doubtful first. All examples vote here, not only the references, and the axes must agree."""
    examples = corpus.distinct(range(len(corpus.examples)))
    candidate = fit(config, examples, corpus.fetch)
    generation, points, k = candidate.generation, candidate.points, config.model.neighbours
    index = Index(points.vectors, config.engine.backend, config.engine.devices)
    positions = {example.id: at for at, example in enumerate(corpus.examples)}

    # An example that the fit set aside is no point of its own, so it is placed here.
    row_of = {example.id: row for row, example in enumerate(candidate.fitted)}
    judged = [example for example in examples if example.id in row_of]
    rows = [row_of[example.id] for example in judged]
    vectors, margins = points.vectors[rows], candidate.margins[rows]
    if candidate.set_aside:
        data = joined(extract(candidate.set_aside, corpus.fetch, generation.recipe(config), LOCAL))
        their_vectors, their_margins = place_all(generation, data)
        vectors, margins = np.concatenate([vectors, their_vectors]), np.concatenate([margins, their_margins])
        judged, rows = judged + candidate.set_aside, rows + [-1] * len(candidate.set_aside)

    rightness = np.where([example.spam for example in judged], margins, -margins)
    suspects = np.argsort(rightness)[: np.count_nonzero(rightness < 0)]
    doubtful = []
    for suspect, neighbours in zip(suspects, index.search(vectors[suspects], k + 1)[1], strict=True):
        example = judged[suspect]
        against = float(np.mean(points.spam[neighbours[neighbours != rows[suspect]][:k]] != example.spam))
        if against >= _AGAINST:
            doubtful.append(described(corpus, positions[example.id]) | {"against": against})
    return doubtful


def taught_by(user: str, corpus: Corpus) -> list[dict[str, Any]]:
    """The newest first."""
    times = {
        at: claim.at for at, example in enumerate(corpus.examples) for claim in example.claims if claim.user == user
    }
    return [described(corpus, at) for at in sorted(times, key=lambda at: -times[at])]
