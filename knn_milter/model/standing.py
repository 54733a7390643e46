"""How far a user's word is believed.

A user reports the model's mistakes, so disagreeing with it is no fault. But mistakes lie between the classes: a claim
that calls plain ham spam, or plain spam ham, is a strike. Strikes that outrun a user's plausible claims set that user
aside, and their reports then act for no one else.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from knn_milter.model.example import ADMINISTRATOR, Claim, Example
from knn_milter.model.reporters import MOST_STRIKES, STRIKE
from knn_milter.native.arrays import Flags, Floats, Reals

PLAUSIBLE = -1  # a claim on mail between the classes works half a strike off
OBVIOUS = 0  # a claim that the model takes for granted, so that no one can earn credit with those

_PLAIN_HAM_SHARE, _PLAIN_SPAM_SHARE = 0.9, 0.75
_HIGHEST_PLAIN_HAM = -0.3
_CLEAR_OF_THRESHOLD = 0.15
_MOST_SPAM_A_DAY, _MOST_HAM_A_DAY = 120, 15  # of the filter's mistakes, for one person to meet
_DAY = 86_400


class Plain(NamedTuple):
    """The margins beyond which the site's mail is well established."""

    ham: float
    spam: float
    threshold: float  # which lies between them

    def strike(self, margin: float, spam: bool) -> int:
        if self.ham < margin < self.spam:
            return PLAUSIBLE
        return OBVIOUS if (margin >= self.spam) == spam else STRIKE


def plain_margins(ham: Floats, spam: Floats, threshold: float) -> Plain:
    """From held-out margins."""
    return Plain(
        min(float(np.quantile(ham, _PLAIN_HAM_SHARE)), _HIGHEST_PLAIN_HAM),
        max(float(np.quantile(spam, 1 - _PLAIN_SPAM_SHARE)), threshold + _CLEAR_OF_THRESHOLD),
        threshold,
    )


def strike(example: Example, claim: Claim, margin: float, plain: Plain | None) -> int:
    """`margin` is from a model that had not learned the claim. Without `plain`, nothing is established."""
    if claim.user == ADMINISTRATOR:
        return OBVIOUS
    if example.is_overruled(claim):
        return STRIKE
    is_confirmed = claim.spam == example.spam and not example.rests_on_few
    if is_confirmed or plain is None or (claim.is_report and (margin >= plain.threshold) == claim.spam):
        return OBVIOUS
    return plain.strike(margin, claim.spam)


def tally(strikes: Iterable[int]) -> int:
    """Of one user's claims, oldest first. It never falls below 0, so a good past excuses no bad day."""
    total = 0
    for points in strikes:
        total = max(total + points, 0)
    return total


def is_set_aside(strikes: Iterable[int]) -> bool:
    return tally(strikes) >= MOST_STRIKES


def in_flood(times: Reals, spam: Flags) -> Flags:
    """Which of one user's claims against the model came with too many others to be its mistakes."""
    flood = np.zeros(len(times), np.bool_)
    for members, most in ((spam, _MOST_SPAM_A_DAY), (~spam, _MOST_HAM_A_DAY)):
        theirs, ordered = times[members], np.sort(times[members])
        that_day = np.searchsorted(ordered, theirs + _DAY / 2) - np.searchsorted(ordered, theirs - _DAY / 2)
        flood[members] = that_day > most
    return flood
