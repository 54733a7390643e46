"""All that differs between our classifier and that of Smithrud, McElroy and Andonie."""

import math
from collections.abc import Mapping
from typing import Protocol

import numpy as np

from knn_milter.knn.vote import plain_vote, vote_with_prior
from knn_milter.mail.content import Content
from knn_milter.model import stretches
from knn_milter.model.scale import to_margin
from knn_milter.model.threshold import choose_threshold
from knn_milter.native.arrays import Floats, Integers, Vectors


class Classifier(Protocol):
    name: str  # as the setting has it
    default_k: int
    keeps_every_example: bool  # as a reference: none is doubted, and none condensed away
    adds_evidence: bool  # the rules' starting scores, and the neighbours by meaning

    def vectors(self, learned: Vectors, attributes: Floats, ranges: Floats) -> Vectors:
        """What neighbours are sought by, given the messages' places in the learned space and their attributes."""

    def vote(self, prior: float, distances: Integers, rows: Integers, labels: Vectors) -> float:
        """A margin."""

    def worst_stretch(
        self, table: Floats, content: Content, axes: Mapping[str, float], prior: float, threshold: float,
        enough: float,
    ) -> float:  # fmt: skip
        """A margin that counts if it is `enough` for spam, together with the rules' points."""

    def threshold(self, ham: Floats, spam: Floats, newest_ham: Floats, false_positive_rate: float) -> float:
        """Theta as a margin, given held-out margins, and the newest ham's by a model with none of it."""

    def least_familiar(self, familiar: Floats) -> float:
        """The share of known text below which a message is unfamiliar, given the examples' shares."""


class Learned:
    name = "learned"
    default_k = 15
    keeps_every_example = False
    adds_evidence = True
    _REACH, _STRENGTH = 12000.0, 0.3

    def vectors(self, learned: Vectors, attributes: Floats, ranges: Floats) -> Vectors:
        return learned

    def vote(self, prior: float, distances: Integers, rows: Integers, labels: Vectors) -> float:
        return vote_with_prior(distances, rows, labels, prior, self._REACH, self._STRENGTH)

    def worst_stretch(
        self, table: Floats, content: Content, axes: Mapping[str, float], prior: float, threshold: float,
        enough: float,
    ) -> float:  # fmt: skip
        return stretches.worst_margin(table, content, axes, prior, threshold, enough)

    def threshold(self, ham: Floats, spam: Floats, newest_ham: Floats, false_positive_rate: float) -> float:
        return choose_threshold(ham, spam, false_positive_rate, newest_ham)

    def least_familiar(self, familiar: Floats) -> float:
        return min(float(np.quantile(familiar, 0.01)), 0.5)


class Paper:
    name = "paper"
    default_k = 3
    keeps_every_example = True
    adds_evidence = False
    _THETA = 0.7

    def vectors(self, learned: Vectors, attributes: Floats, ranges: Floats) -> Vectors:
        """Each attribute from its least value to its greatest, over the whole range of a byte."""
        least, greatest = ranges
        span = greatest - least
        shares = np.divide(attributes - least, span, out=np.zeros_like(attributes), where=span > 0)
        scaled: Vectors = np.rint(shares.clip(0, 1) * 254 - 127).astype(np.int8)
        return scaled

    def vote(self, prior: float, distances: Integers, rows: Integers, labels: Vectors) -> float:
        return to_margin(plain_vote(distances, rows, labels))

    def worst_stretch(
        self, table: Floats, content: Content, axes: Mapping[str, float], prior: float, threshold: float,
        enough: float,
    ) -> float:  # fmt: skip
        return -math.inf

    def threshold(self, ham: Floats, spam: Floats, newest_ham: Floats, false_positive_rate: float) -> float:
        return to_margin(self._THETA)

    def least_familiar(self, familiar: Floats) -> float:
        return 0.0


CLASSIFIERS: dict[str, Classifier] = {"learned": Learned(), "paper": Paper()}
