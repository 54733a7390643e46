"""Theta, from the margins that the site's own mail got from models that had not seen it."""

from statistics import NormalDist

import numpy as np

from knn_milter.native.arrays import Floats

_LOWEST = 0.0
_SPREAD = 4.3  # the gap from typical ham to typical spam, in standard deviations of unfamiliar ham
_TAIL = 0.02  # of the ham, to which a normal tail is fitted


def choose_threshold(ham: Floats, spam: Floats, rate: float, newest_ham: Floats | None = None) -> float:
    """The margin that about `rate` of future ham exceeds, erring high where there is little ham to tell.

    Past ham gives one bound. It says nothing of tomorrow's new senders, who land between the classes, so the gap
    between those gives another.
    """
    ham = np.sort(_without_mislabelled(ham, spam))[::-1]
    size = max(int(len(ham) * _TAIL), min(len(ham) // 2, 30), 2)
    normal = NormalDist()
    quantiles = [-normal.inv_cdf((rank + 0.5) / len(ham)) for rank in range(size)]
    slope, intercept = np.polyfit(quantiles, ham[:size], 1)
    deviations = -normal.inv_cdf(rate)
    # A tail drawn from little ham is wild, so it is held to a band: it may give up some spam, but not most.
    least, most = np.quantile(spam, [min((20 / len(ham)) ** 1.5, 0.4), min(4 / np.sqrt(len(ham)), 0.6)])
    gap = np.median(spam) - np.median(ham)
    past = min(max(intercept + slope * deviations, least - gap / 20), max(most, ham[0]))
    future = np.median(ham) + gap * deviations / _SPREAD
    return float(max(past, future, _LOWEST))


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
