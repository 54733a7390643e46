"""Margins, votes and scores: three scales for one ranking.

A margin is about -1 for typical ham and 1 for typical spam. The vote is its logistic. The score is on SpamAssassin's
scale, and does not saturate as the vote does.
"""

import math

from knn_milter.verdict import REQUIRED

_STEEPNESS = 6.0
_PLAIN_HAM = -0.3  # scores 0, so that only the scores above it move with theta
_LEAST_SPAN = 0.6  # from a score of 0 to the required one, so that a point is worth as much where theta is low


def to_vote(margin: float) -> float:
    return 0.5 + math.tanh(margin * _STEEPNESS / 2) / 2


def to_margin(vote: float) -> float:
    vote = min(max(vote, 1e-6), 1 - 1e-6)
    return math.log(vote / (1 - vote)) / _STEEPNESS


def to_score(margin: float, threshold: float) -> float:
    zero = min(_PLAIN_HAM, threshold - _LEAST_SPAN)
    if margin >= threshold:
        return REQUIRED + 10 * (margin - threshold)
    if margin <= zero:
        return 10 * (margin - zero)
    return min(REQUIRED * (margin - zero) / (threshold - zero), math.nextafter(REQUIRED, 0))


def with_points(margin: float, points: float, threshold: float) -> float:
    """The margin whose score is so many points higher."""
    if not points:
        return margin
    score, zero = round(to_score(margin, threshold) + points, 9), min(_PLAIN_HAM, threshold - _LEAST_SPAN)
    if score >= REQUIRED:
        return threshold + (score - REQUIRED) / 10
    if score <= 0:
        return zero + score / 10
    return zero + (threshold - zero) * score / REQUIRED


def at_least(margin: float, floor: float) -> float:
    """`margin` if it is well above `floor`; otherwise just above `floor`, keeping the order of margins."""
    knee = 0.05
    return margin if margin >= floor + knee else floor + knee * knee / (2 * knee + floor - margin)


def at_most(margin: float, ceiling: float) -> float:
    return -at_least(-margin, -ceiling)
