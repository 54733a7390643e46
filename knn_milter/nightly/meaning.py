"""The meaning axis of a new generation: its references, their weights, its share of the blend, and theta with it."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from knn_milter.config import Config
from knn_milter.extract.encoder import cosines
from knn_milter.knn.condense import Kept, in_rounds
from knn_milter.model.example import Example
from knn_milter.model.generation import EXAMPLE_ID, Generation
from knn_milter.model.meaning import MOST_REPORTS, likeness
from knn_milter.model.rewording import MOST_FALL, MOST_RISE, is_within_reach, shift
from knn_milter.native.arrays import Flags, Floats, Integers, Reals, Vectors
from knn_milter.nightly.calibration import HeldOut, threshold_for
from knn_milter.nightly.engines.choice import Engine
from knn_milter.nightly.measures import misranked
from knn_milter.nightly.placing import labels_of

_MOST_REFERENCES = 1200
_SAMPLE, _HARDEST = 400, 600  # of each class: examples at random, and those that the words do worst on
_SEEDS = 300  # of each class's sample
_FEWEST, _NEWEST_REPORTS = 100, 500  # these are encoded first
_ROUNDS = (0.95, 0.8, 0.65, 0.5)
_K = 15
_RIDGE = 0.2
_SHARES = (0.35, 0.25, 0.15, 0.05, 0.0)
_TOLERANCE = 1.1, 1e-4  # a factor and a term, by which a larger share may rank held-out mail worse than the best


class Pool(NamedTuple):
    """The examples that could be references, by their rows among the fitted ones."""

    sample: Integers
    hardest: Integers


def with_meaning(
    config: Config, generation: Generation, examples: Sequence[Example], held_out: HeldOut, pull: Floats,
    vectors_for: Callable[[list[str]], Mapping[str, Vectors]], engine: Engine,
) -> Generation:  # fmt: skip
    """`pull` weighs each example. `vectors_for` may leave out the last of the ids that it is given."""
    ids = [example.id for example in examples]
    pool = _pool(ids, held_out, pull)
    reports = _latest_reports(generation)
    in_turn = [*pool.sample[: 2 * _SEEDS], *_doubtful(held_out, generation.threshold), *pool.hardest, *pool.sample]
    wanted = [ids[row] for row in in_turn]
    vectors = vectors_for([*wanted[:_FEWEST], *reports[:_NEWEST_REPORTS], *wanted, *reports])
    width = len(vectors[wanted[0]])
    has_vector = np.array([name in vectors for name in ids])
    pool = Pool(*(rows[has_vector[rows]] for rows in pool))

    def stacked(names: Sequence[str]) -> Vectors:
        return np.array([vectors[name] for name in names], np.int8).reshape(len(names), width)

    rows = _references(config, pool, lambda rows: stacked([ids[row] for row in rows]), held_out.spam, engine)
    references = stacked([ids[row] for row in rows])
    ridge = _Ridge(references, held_out.spam[rows], pull[rows])
    votes, forward_votes = np.full((2, len(ids)), np.nan)
    for fold in np.unique(held_out.folds):
        asked = np.flatnonzero((held_out.folds == fold) & has_vector)
        votes[asked] = ridge.votes(stacked([ids[row] for row in asked]), without=held_out.folds[rows] == fold)
    asked = np.flatnonzero(held_out.is_newest_ham & has_vector)
    forward_votes[asked] = ridge.votes(stacked([ids[row] for row in asked]), without=held_out.is_newest_ham[rows])

    share, threshold = _share(held_out, votes, generation.threshold), generation.threshold
    for _ in range(2):  # which mail is within reach depends on theta
        margins = _shifted(held_out.margins, votes, share, threshold)
        forward = _shifted(held_out.forward, forward_votes, share, threshold)
        threshold = threshold_for(generation, held_out._replace(margins=margins, forward=forward))
    reports = [name for name in reversed(reports) if name in vectors]
    return dataclasses.replace(
        generation,
        meaning_share=share,
        meaning_threshold=threshold,
        meanings=references,
        meaning_weights=ridge.weights.astype(np.float32),
        meaning_labels=labels_of(held_out.spam[rows]),
        meaning_names=np.array([ids[row] for row in rows], EXAMPLE_ID),
        report_meanings=stacked(reports),
        report_names=np.array(reports, EXAMPLE_ID),
    )


def _pool(ids: Sequence[str], held_out: HeldOut, pull: Floats) -> Pool:
    """Ids are hashes, so the lowest are a random sample that hardly changes from night to night."""
    by_id, by_rightness = np.argsort(ids), np.argsort(held_out.margins * labels_of(held_out.spam), kind="stable")

    def by_turns(order: Integers, most: int) -> Integers:
        """The first so many of each class, one of each at a time."""
        of_class = [order[(held_out.spam[order] == spam) & (pull[order] > 0)][:most] for spam in (True, False)]
        places = np.concatenate([np.arange(len(rows)) for rows in of_class])
        return np.concatenate(of_class)[np.argsort(places, kind="stable")]

    return Pool(by_turns(by_id, _SAMPLE), by_turns(by_rightness, _HARDEST))


def _latest_reports(generation: Generation) -> list[str]:
    """The newest first."""
    rows = generation.reported.rows
    rows = rows[~rows["is_import"]]
    return list(dict.fromkeys(rows["id"][np.argsort(-rows["at"], kind="stable")].astype(str).tolist()))[:MOST_REPORTS]


def _doubtful(held_out: HeldOut, threshold: float) -> Integers:
    """The ham that theta depends on, the highest first."""
    margins = np.fmax(held_out.margins, held_out.forward)
    rows = np.flatnonzero(~held_out.spam & (margins >= threshold - MOST_RISE) & (margins < threshold + 2 * MOST_FALL))
    return rows[np.argsort(-margins[rows], kind="stable")][:_HARDEST]


def _references(
    config: Config, pool: Pool, vectors_at: Callable[[Integers], Vectors], spam: Flags, engine: Engine
) -> Integers:
    """CFKNN adds to a random sample the examples that this leaves most in doubt."""
    rows = np.union1d(*pool)
    if len(rows) <= _MOST_REFERENCES:
        return rows
    vectors, seeds = vectors_at(rows), np.isin(rows, pool.sample[: 2 * _SEEDS])
    search = Kept(vectors[:0], np.empty(0), _K, config.engine.backend, config.engine.devices)
    chosen: Integers = rows[in_rounds(vectors, spam[rows], seeds, _ROUNDS, _MOST_REFERENCES, search, engine.condense)]
    return chosen


class _Ridge:
    """Kernel ridge regression on labels of 1 and -1, in which each class weighs the same."""

    def __init__(self, references: Vectors, spam: Flags, pull: Floats) -> None:
        self._references = references.astype(np.float32)
        class_shares = np.where(spam, spam.mean(), 1 - spam.mean())
        # A reference moves the vote at its own place by about 1 / (1 + its ridge) of its error.
        ridges = _RIDGE * 2 * class_shares + 1 / pull - 1
        self._inverse = np.linalg.inv(self._likenesses(references) + np.diag(ridges))
        self.weights: Reals = self._inverse @ labels_of(spam)

    def _likenesses(self, queries: Vectors) -> Floats:
        ours, theirs = self._references, queries.astype(np.float32)
        squared = (theirs**2).sum(1)[:, None] + (ours**2).sum(1) - 2 * theirs @ ours.T
        return likeness(cosines(squared, ours.shape[1]))

    def votes(self, queries: Vectors, without: Flags) -> Reals:
        """Exactly as if it had been fitted without those references."""
        block = self._inverse[np.ix_(without, without)]
        weights = self.weights - self._inverse[:, without] @ np.linalg.solve(block, self.weights[without])
        votes: Reals = self._likenesses(queries) @ weights
        return votes


def _shifted(margins: Floats, votes: Reals, share: float, threshold: float) -> Floats:
    shifted = margins.copy()
    for row in np.flatnonzero(~np.isnan(votes)):
        if is_within_reach(margin := float(margins[row]), threshold):
            shifted[row] += shift(margin, float(votes[row]), share)
    return shifted


def _share(held_out: HeldOut, votes: Reals, threshold: float) -> float:
    """The largest that does the site's own mail no harm. Held-out mail is like the rest, which flatters the words."""
    rows = held_out.is_typical
    errors = [
        misranked(_shifted(held_out.margins, votes, each, threshold)[rows], held_out.spam[rows]) for each in _SHARES
    ]
    factor, term = _TOLERANCE
    return next(share for share, error in zip(_SHARES, errors, strict=True) if error <= min(errors) * factor + term)
