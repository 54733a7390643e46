"""The neighbours' vote. A label is 1 for spam, -1 for ham, and 0 for a reference that no longer counts."""

import numpy as np

from knn_milter.native.arrays import Integers, Vectors
from knn_milter.native.jit import kernel


@kernel
def plain_vote(distances: Integers, rows: Integers, labels: Vectors) -> float:
    """Spam's share of the neighbours, each weighted by the inverse of its distance."""
    spam = total = 0.0
    for at in range(len(rows)):
        label, weight = labels[rows[at]], 1 / (np.sqrt(distances[at]) + 1e-3)
        spam, total = spam + weight * (label > 0), total + weight * (label != 0)
    return spam / total if total else 0.5


@kernel
def vote_with_prior(
    distances: Integers, rows: Integers, labels: Vectors, prior: float, reach: float, strength: float
) -> float:
    """The prior margin, pulled towards the labels of the neighbours.

    A neighbour at three quarters of the squared distance `reach` weighs as much as the prior. Weights fall steeply,
    because unrelated neighbours only add noise. The pull is at most `strength` of the way to their labels.
    """
    pull, total = 0.0, 1.0
    for at in range(len(rows)):
        label = labels[rows[at]]
        if label:
            weight = (reach / (distances[at] + reach / 4)) ** 8
            pull, total = pull + weight * (label - min(max(prior, -1.0), 1.0)), total + weight
    return prior + strength * pull / total
