"""The neighbours' vote. A label is 1 for spam, -1 for ham, and 0 for a reference that no longer counts."""

import numpy as np
from numpy.typing import NDArray

from knn_milter.knn.jit import kernel

Integers = NDArray[np.int64]
Labels = NDArray[np.int8]


@kernel
def plain_vote(distances: Integers, rows: Integers, labels: Labels, query: int) -> float:
    """Spam's share of the neighbours, each weighted by the inverse of its distance."""
    spam = total = 0.0
    for at in range(rows.shape[1]):
        label, weight = labels[rows[query, at]], 1 / (np.sqrt(distances[query, at]) + 1e-3)
        spam, total = spam + weight * (label > 0), total + weight * (label != 0)
    return spam / total if total else 0.5


@kernel
def vote_with_prior(
    distances: Integers, rows: Integers, labels: Labels, query: int, prior: float, reach: float, strength: float
) -> float:
    """The prior margin, pulled towards the labels of the neighbours.

    A neighbour at three quarters of the squared distance `reach` weighs as much as the prior. Weights fall steeply,
    because unrelated neighbours only add noise. The pull is at most `strength` of the way to their labels.
    """
    pull, total = 0.0, 1.0
    for at in range(rows.shape[1]):
        label = labels[rows[query, at]]
        if label:
            weight = (reach / (distances[query, at] + reach / 4)) ** 8
            pull, total = pull + weight * (label - min(max(prior, -1.0), 1.0)), total + weight
    return prior + strength * pull / total
