"""Fit the weights, and give each example axes from a model that did not see it.

One model is fitted without each fold, and one with all. They share a table with a lane for each, so that all eight
cost hardly more than one: a feature is one cache line.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from knn_milter.extract.features import Bounds
from knn_milter.extract.tokens import BITS, TEXT_GRAMS, Ids
from knn_milter.knn.jit import kernel
from knn_milter.model.weights import AXES, ROWS, SOFTNESS, SQUARE, WEIGHT, Floats, squared_value

FOLDS = 7
_LANES = FOLDS + 1
_MASK = np.uint32((1 << BITS) - 1)

Flags = NDArray[np.bool_]
Numbers = NDArray[np.int64]


class Fitted(NamedTuple):
    table: Floats
    axes: Floats  # held out, for each example
    familiar: Floats  # held out too
    lanes: Floats  # the last family's table: feature, WEIGHT or SQUARE, fold


@kernel(inline="always", fastmath=True)
def _lane_sums(lanes: Floats, column: int, ids: Ids, out: Floats) -> None:
    a = b = c = d = e = f = g = h = np.float32(0)
    for feature in ids:
        row = lanes[feature & _MASK, column]
        a, b, c, d, e, f, g, h = a + row[0], b + row[1], c + row[2], d + row[3], e + row[4], f + row[5], g + row[6], h + row[7]  # noqa: E501  # fmt: skip
    out[0], out[1], out[2], out[3], out[4], out[5], out[6], out[7] = a, b, c, d, e, f, g, h


@kernel(fastmath=True, nogil=True)
def _count(ids: Ids, spans: Bounds, folds: Numbers, trust: Floats, lanes: Floats, pruned: Flags) -> None:
    sizes = np.zeros(_LANES)
    for example in np.flatnonzero(trust):
        sizes[folds[example]] += 1
        for feature in ids[spans[example, 0] : spans[example, 1]]:
            lanes[feature & _MASK, SQUARE, folds[example]] += 1
    others = sizes.sum() - sizes
    for row in range(len(lanes)):
        total = lanes[row, SQUARE].sum()
        if total:
            for lane in range(_LANES):
                lanes[row, SQUARE, lane] = squared_value(
                    others[lane], (total - lanes[row, SQUARE, lane]) * (not pruned[row])
                )


@kernel(fastmath=True, nogil=True)
def _descend(
    ids: Ids, spans: Bounds, spam: Flags, folds: Numbers, softness: Floats, orders: Numbers, lanes: Floats, axis: Floats
) -> None:
    scales, alphas = np.empty((len(spam), _LANES), np.float32), np.zeros((len(spam), _LANES), np.float32)
    sums, settled = np.empty(_LANES, np.float32), np.zeros(len(spam), np.bool_)
    for example in range(len(spam)):
        _lane_sums(lanes, SQUARE, ids[spans[example, 0] : spans[example, 1]], sums)
        for lane in range(_LANES):
            scales[example, lane] = 1 / np.sqrt(sums[lane]) if sums[lane] > 0 else 0
    for turn, order in enumerate(orders):
        for example in order:
            if softness[example] > 1e6 or (settled[example] and 1 < turn < len(orders) - 1):
                continue
            features, sign = ids[spans[example, 0] : spans[example, 1]], 1 if spam[example] else -1
            _lane_sums(lanes, WEIGHT, features, sums)
            moved = False
            for lane in range(_LANES):
                # A step of dual coordinate descent on the squared hinge.
                margin, alpha, soft = (
                    sign * sums[lane] * scales[example, lane],
                    alphas[example, lane],
                    softness[example],
                )
                step = max(-alpha, (1 - margin - soft * alpha) / (1 + soft)) * (lane != folds[example])
                alphas[example, lane] += step
                sums[lane] = sign * step * scales[example, lane]
                moved |= step != 0
            settled[example] = not moved
            for feature in features if moved else features[:0]:
                for lane in range(_LANES):
                    lanes[feature & _MASK, WEIGHT, lane] += sums[lane] * lanes[feature & _MASK, SQUARE, lane]
    for example in range(len(spam)):
        _lane_sums(lanes, WEIGHT, ids[spans[example, 0] : spans[example, 1]], sums)
        axis[example] = sums[folds[example]] * scales[example, folds[example]]


@kernel(nogil=True)
def _familiarity(ids: Ids, spans: Bounds, folds: Numbers, lanes: Floats, out: Floats) -> None:
    for example in range(len(out)):
        known = 1
        for feature in ids[spans[example, 0] : spans[example, 1]]:
            known += lanes[feature & _MASK, SQUARE, folds[example]] > 0
        out[example] = known / (spans[example, 1] - spans[example, 0] + 1)


def train(
    ids: Ids, bounds: Bounds, spam: Flags, folds: Numbers, trust: Floats, pruned: Flags, orders: Numbers, threads: int
) -> Fitted:
    """`trust` weighs each example, 0 to leave it out. Each row of `orders` is one pass over the examples."""
    table = np.zeros((ROWS, 2), np.float32)
    axes, familiar = np.empty((len(AXES), len(spam)), np.float32), np.empty(len(spam), np.float32)

    def fit_family(family: int) -> Floats:
        rows, spans = slice(family << BITS, family + 1 << BITS), bounds[:, family : family + 2].copy()
        lanes = np.zeros((1 << BITS, 2, _LANES), np.float32)
        _count(ids, spans, folds, trust, lanes, pruned[rows])
        _descend(ids, spans, spam, folds, SOFTNESS[family] / (trust + 1e-9), orders, lanes, axes[family])
        if family == TEXT_GRAMS:
            _familiarity(ids, spans, folds, lanes, familiar)
        table[rows] = lanes[:, :, FOLDS]
        return lanes

    with ThreadPoolExecutor(threads) as pool:
        *_, lanes = pool.map(fit_family, range(len(AXES)))
    return Fitted(table, axes.T.copy(), familiar, lanes)
