"""Theta, from the margins that the site's own mail got from models that had not seen it."""

from statistics import NormalDist

import numpy as np

from knn_milter.native.arrays import Floats

_LOWEST = -0.35
_TAIL = 0.02  # of the ham, to which a normal tail is fitted
_LITTLE_HAM, _MUCH_HAM = 500, 1500
_ALIKE, _VARIED = 0.4, 0.65  # how far the highest hundredth of a site's ham lies above its median
# The gap from typical ham to typical spam, in standard deviations of unfamiliar ham, at each of those kinds of site.
_SPREAD_IF_ALIKE, _SPREAD_IF_VARIED = 5.8, 4.3
_CLEAR_OF_NEWEST = 0.2


def choose_threshold(ham: Floats, spam: Floats, rate: float, newest_ham: Floats | None = None) -> float:
    """The margin that about `rate` of future ham exceeds, erring high where there is little ham to tell.

    Past ham gives one bound. It says nothing of tomorrow's new senders, who land between the classes, so the gap
    between those gives another. That one is lower at a site whose ham is plentiful and all alike, as far as its
    `newest_ham`, scored by a model with none of that, bears this out.
    """
    ham = np.sort(_without_mislabelled(ham, spam))[::-1]
    deviations, typical = -NormalDist().inv_cdf(rate), float(np.median(ham))
    gap, plenty = float(np.median(spam)) - typical, float(np.interp(len(ham), (_LITTLE_HAM, _MUCH_HAM), (0, 1)))
    # A tail drawn from little ham is wild, so it is held to a band: it may give up some spam, but not most.
    least, most = np.quantile(spam, [min((20 / len(ham)) ** 1.5, 0.4), min(4 / np.sqrt(len(ham)), 0.6)])
    past = min(max(_tail_at(ham, deviations), least - gap / 20 - gap * plenty), max(most, ham[0]))
    future = typical + gap * deviations / _SPREAD_IF_VARIED
    if newest_ham is not None:
        alike = plenty * np.interp(np.quantile(ham, 0.99) - typical, (_ALIKE, _VARIED), (1, 0))
        newest = float(np.quantile(newest_ham, 0.99))
        lowest = max(typical + gap * deviations / _SPREAD_IF_ALIKE, newest + _CLEAR_OF_NEWEST)
        future -= alike * max(future - lowest, 0)
    return float(max(past, future, _LOWEST))


def _tail_at(highest_first: Floats, deviations: float) -> float:
    count, normal = len(highest_first), NormalDist()
    size = max(int(count * _TAIL), min(count // 2, 30), 2)
    slope, intercept = np.polyfit(
        [-normal.inv_cdf((rank + 0.5) / count) for rank in range(size)], highest_first[:size], 1
    )
    return float(intercept + slope * deviations)


def _without_mislabelled(ham: Floats, spam: Floats) -> Floats:
    """Spam filed as ham scores as spam does. Its share shows among the high margins, so the rest can be taken out."""
    high = max(float(np.quantile(spam, 0.3)), 0.3)
    strays, sure = int((ham > high).sum()), int((spam > high).sum())
    if not strays or strays > len(ham) // 2:
        return ham
    kept, doubtful = np.sort(ham[ham <= high]), spam[spam <= high]
    expected = int((strays - 1) * len(doubtful) / max(sure, 1))
    for margin in np.quantile(doubtful, (np.arange(expected) + 0.5) / expected) if 0 < expected < len(kept) / 2 else ():
        kept = np.delete(kept, np.abs(kept - margin).argmin())
    return kept
