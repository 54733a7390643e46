"""The label audit: examples that their neighbours contradict."""

from typing import Any

import numpy as np

from knn_milter.config import Config
from knn_milter.knn import Index
from knn_milter.nightly.fit import fit
from knn_milter.report.evaluation import Corpus
from knn_milter.report.figures import described

_AGAINST = 0.8  # of the neighbours


def audit(config: Config, corpus: Corpus) -> list[dict[str, Any]]:
    """The most doubtful first. All examples vote here, not only the references, and the axes must agree."""
    candidate = fit(config, corpus.distinct(range(len(corpus.examples))), corpus.fetch)
    points, k = candidate.points, config.model.neighbours
    rightness = np.where(points.spam[: len(candidate.fitted)], candidate.margins, -candidate.margins)
    suspects = np.argsort(rightness)[: np.count_nonzero(rightness < 0)]
    _, rows = Index(points.vectors, config.engine.backend, config.engine.devices).search(
        points.vectors[suspects], k + 1
    )
    positions = {example.id: at for at, example in enumerate(corpus.examples)}
    doubtful = []
    for suspect, neighbours in zip(suspects, rows, strict=True):
        against = float(np.mean(points.spam[neighbours[neighbours != suspect][:k]] != points.spam[suspect]))
        if against >= _AGAINST:
            doubtful.append(described(corpus, positions[candidate.fitted[suspect].id]) | {"against": against})
    return doubtful
