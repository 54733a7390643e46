"""The measures of the feature-selection patent: information gain, the value metric and entropy elimination."""

from typing import Any

import numpy as np

from knn_milter.config.learning import Prune
from knn_milter.knn.condense import entropy
from knn_milter.native.arrays import Flags, Integers, Reals


def _weighted_entropy(spam: Any, ham: Any) -> Reals:
    """The entropy of a set of messages times its size."""
    return np.asarray((spam + ham) * entropy(spam / np.maximum(spam + ham, 1)))


def information_gain(spam_hits: Any, ham_hits: Any, spam: int, ham: int) -> Reals:
    """In bits, of features that fire on so many of `spam` and of `ham` messages."""
    left = _weighted_entropy(spam_hits, ham_hits) + _weighted_entropy(spam - spam_hits, ham - ham_hits)
    return np.maximum(_weighted_entropy(spam, ham) - left, 0) / (spam + ham)


def gain_of_values(values: Integers, spam: Flags) -> float:
    """The same for an attribute that takes several values."""
    spam_at, ham_at = np.bincount(values, spam), np.bincount(values, ~spam)
    gain = _weighted_entropy(spam_at.sum(), ham_at.sum()) - _weighted_entropy(spam_at, ham_at).sum()
    return max(float(gain) / len(spam), 0.0)


def _normalised(values: Reals) -> Reals:
    span = np.ptp(values) if len(values) else 0
    return (values - values.min()) / span if span else np.zeros_like(values)


def rule_values(gains: Reals, costs: Reals, settings: Prune) -> Reals:
    traded = _normalised(gains) - _normalised(costs)
    return np.where(gains > settings.keep_gain, gains, np.where(gains < settings.drop_gain, -1.0, traded))


def eliminate(margins: Reals, shares: Reals, spam: Flags, tried: list[int], least_fall: float) -> list[int]:
    """Take features out one at a time, and return those without which the held-out entropy falls.

    `shares[f]` is what feature f adds to each example's margin. A fall within two standard errors is noise.
    """
    sign = np.where(spam, 1.0, -1.0)

    def bits(margins: Reals) -> Reals:
        return np.asarray(np.logaddexp(0, -3 * sign * margins) / np.log(2))

    dropped, now = [], bits(margins)
    for feature in tried:
        without = bits(margins - shares[feature])
        falls = now - without
        if falls.mean() - 2 * falls.std() / np.sqrt(len(falls)) > least_fall:
            dropped.append(feature)
            margins, now = margins - shares[feature], without
    return dropped
