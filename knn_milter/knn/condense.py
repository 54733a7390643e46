"""Condensed fuzzy kNN (Wang, Zhai and Qi): keep the examples whose class the kept ones leave in doubt.

Entropy ignores an example's own label, so those that the kept set gets wrong are kept too.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from knn_milter.knn.index import Index
from knn_milter.native.arrays import Flags, Integers, Reals, Vectors
from knn_milter.native.jit import kernel
from knn_milter.parallel import Job, Runner

_BLOCK = 50_000


class Kept(NamedTuple):
    """All that it takes to judge a candidate, on any machine."""

    vectors: Vectors
    memberships: Reals
    k: int
    backend: str = "cpu"
    devices: tuple[int, ...] = ()


class Round(NamedTuple):
    """What each map and the reduce are told."""

    kept: Kept
    alpha: float
    room: int  # for so many more


class Candidates(NamedTuple):
    rows: Integers
    vectors: Vectors
    spam: Flags


class Doubts(NamedTuple):
    rows: Integers
    doubt: Reals


@kernel
def memberships(vectors: Vectors, centres: Reals) -> Reals:
    """Equation 1: each vector's membership in spam, from its distances to the centres of ham and of spam."""
    out = np.empty(len(vectors))
    for row in range(len(vectors)):
        to_ham = to_spam = 1e-12
        for column in range(vectors.shape[1]):
            to_ham += (vectors[row, column] - centres[0, column]) ** 2
            to_spam += (vectors[row, column] - centres[1, column]) ** 2
        out[row] = to_ham / (to_ham + to_spam)
    return out


def neighbourly(theirs: Reals, squared_distances: Integers) -> Reals:
    """Equation 2 with m = 2: the mean of the neighbours' memberships, weighted by 1/d²."""
    weights = 1 / (squared_distances + 1e-9)
    mean: Reals = (weights * theirs).sum(-1) / weights.sum(-1)
    return mean


def entropy(share: Reals) -> Reals:
    """Equation 3, in bits, with 0 log 0 = 0."""
    return -(share * np.log2(np.maximum(share, 1e-300)) + (1 - share) * np.log2(np.maximum(1 - share, 1e-300)))


def judge(kept: Kept, candidates: Vectors) -> Reals:
    """The candidates' memberships in spam."""
    distances, rows = Index(kept.vectors, kept.backend, kept.devices).search(candidates, kept.k)
    return neighbourly(kept.memberships[rows], distances)


def _class_sums(vectors: Vectors, spam: Flags) -> tuple[Reals, Reals]:
    sums = np.stack([vectors[~spam].sum(0, np.float64), vectors[spam].sum(0, np.float64)])
    return sums, np.array([[np.count_nonzero(~spam)], [np.count_nonzero(spam)]], np.float64)


def _doubt(membership: Reals, spam: Flags) -> Reals:
    """The entropy, or above any entropy where the kept set is wrong."""
    is_wrong: Flags = (membership > 0.5) != spam
    return entropy(membership) + is_wrong


def doubtful(this: Round, candidates: Candidates) -> Doubts:
    """The map of algorithm 5: the candidates that are above the threshold."""
    doubt = _doubt(judge(this.kept, candidates.vectors), candidates.spam)
    return Doubts(candidates.rows[doubt > this.alpha], doubt[doubt > this.alpha])


def most_doubtful(this: Round, found: Iterable[Doubts]) -> Integers:
    """The reduce: their rows, as far as there is room. Ties go to the lower row, whichever map finished first."""
    rows, doubt = map(np.concatenate, zip(*found, strict=True))
    taken: Integers = rows[np.lexsort((rows, -doubt))[: this.room]]
    return taken


def in_rounds(
    vectors: Vectors, spam: Flags, seeds: Flags, alphas: Sequence[float], most: int, search: Kept, run: Runner
) -> Flags:
    """Algorithms 4 to 6, a round for each of `alphas`. If `most` binds, a round takes the most doubtful first.

    Only the settings of `search` are used. Each round is one job, which `run` may send anywhere.
    """
    chosen = seeds.copy()
    for done, alpha in enumerate(alphas):
        room = (most - np.count_nonzero(chosen)) // (len(alphas) - done)
        left = np.flatnonzero(~chosen)
        if room <= 0 or not len(left):
            continue
        sums, sizes = _class_sums(vectors[chosen], spam[chosen])
        kept = search._replace(vectors=vectors[chosen], memberships=memberships(vectors[chosen], sums / sizes))
        blocks = (left[at : at + _BLOCK] for at in range(0, len(left), _BLOCK))
        job = Job(doubtful, most_doubtful, Round(kept, alpha, int(room)))
        chosen[run(job, (Candidates(rows, vectors[rows], spam[rows]) for rows in blocks))] = True
    return chosen


def serially(vectors: Vectors, spam: Flags, seeds: Flags, alpha: float, most: int, k: int) -> Flags:
    """Algorithm 3: one pass, last example first, in which each one kept counts for the next."""
    order = np.empty(len(vectors), np.int64)
    size = np.count_nonzero(seeds)
    order[:size] = np.flatnonzero(seeds)
    index, (sums, sizes) = Index(vectors[seeds], "cpu"), _class_sums(vectors[seeds], spam[seeds])
    for candidate in np.flatnonzero(~seeds)[::-1]:
        if size >= most:
            break
        vector = vectors[candidate : candidate + 1]
        distances, rows = index.search(vector, k)
        membership = neighbourly(memberships(vectors[order[rows[0]]], sums / sizes), distances[0])
        if _doubt(membership, spam[candidate]) > alpha:
            index.add(vector)
            order[size], size = candidate, size + 1
            sums[int(spam[candidate])] += vector[0]
            sizes[int(spam[candidate])] += 1
    chosen = np.zeros(len(vectors), np.bool_)
    chosen[order[:size]] = True
    return chosen
