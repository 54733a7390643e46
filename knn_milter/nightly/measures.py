"""Measures of a ranking. Higher scores are to mean spam."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from knn_milter.native.arrays import Flags, Reals

_RESAMPLES = 200


def _area(ranks: NDArray[np.intp], spam: Flags, weights: Reals) -> float:
    ham_at, spam_at = np.bincount(ranks, weights * ~spam), np.bincount(ranks, weights * spam)
    pairs = ham_at.sum() * spam_at.sum()
    return float(ham_at @ (np.cumsum(spam_at) - spam_at / 2) / pairs) if pairs else 0.0


def _ranks(scores: Reals) -> NDArray[np.intp]:
    return np.unique(scores, return_inverse=True)[1]


def misranked(scores: Reals, spam: Flags) -> float:
    """1 - AUC: the chance that a ham outscores a spam, ties counting half."""
    return _area(_ranks(scores), spam, np.ones(len(spam)))


def resampled(scores: Reals, spam: Flags) -> Reals:
    """`misranked` on bootstrap samples. They are the same ones for any scores, so that two rankings can be paired."""
    ranks = _ranks(scores)
    return np.array([_area(ranks, spam, weights) for weights in _resamples(len(spam))])


def resampled_sum(values: Reals) -> Reals:
    """On the same bootstrap samples."""
    return np.array([weights @ values for weights in _resamples(len(values))])


def _resamples(size: int) -> Iterator[Reals]:
    random = np.random.default_rng(0)
    for _ in range(_RESAMPLES):
        yield np.bincount(random.integers(size, size=size), minlength=size).astype(np.float64)


def missed_at(scores: Reals, spam: Flags, false_positive_rate: float) -> float:
    """The share of spam missed by the lowest threshold that flags no more than that share of ham."""
    ham = np.sort(scores[~spam])
    return float(np.mean(scores[spam] <= ham[-1 - int(len(ham) * false_positive_rate)]))
