"""Fit the weights, and give each example axes from a model that did not see it.

One model is fitted without each fold, and one with all. They share a table with a lane for each, so that all eight
cost hardly more than one.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from knn_milter.extract.tokens import BITS, TEXT_GRAMS, Ids
from knn_milter.model.axes import AXES, SOFTNESS
from knn_milter.model.lanes import LANES, add_up, move, new_table
from knn_milter.model.weights import ROWS, SQUARE, WEIGHT, squared_value
from knn_milter.native.arrays import Flags, Floats, Integers
from knn_milter.native.jit import kernel

FOLDS = LANES - 1
_MASK = np.uint32((1 << BITS) - 1)


class Fitted(NamedTuple):
    table: Floats
    axes: Floats  # held out, for each example
    familiar: Floats  # held out too
    lanes: Floats  # the last family's table: feature, WEIGHT or SQUARE, fold


@kernel(fastmath=True, nogil=True)
def _count(ids: Ids, spans: Integers, folds: Integers, trust: Floats, lanes: Floats, pruned: Flags) -> None:
    sizes = np.zeros(LANES)
    for example in np.flatnonzero(trust):
        sizes[folds[example]] += 1
        for feature in ids[spans[example, 0] : spans[example, 1]]:
            lanes[feature & _MASK, SQUARE, folds[example]] += 1
    others = sizes.sum() - sizes
    for row in range(len(lanes)):
        total = lanes[row, SQUARE].sum()
        if total:
            for lane in range(LANES):
                lanes[row, SQUARE, lane] = squared_value(
                    others[lane], (total - lanes[row, SQUARE, lane]) * (not pruned[row])
                )


@kernel(fastmath=True, nogil=True)
def _descend(
    ids: Ids,
    spans: Integers,
    spam: Flags,
    folds: Integers,
    softness: Floats,
    orders: Integers,
    lanes: Floats,
    axis: Floats,
) -> None:
    scales, alphas = np.empty((len(spam), LANES), np.float32), np.zeros((len(spam), LANES), np.float32)
    sums, settled = np.empty(LANES, np.float32), np.zeros(len(spam), np.bool_)
    for example in range(len(spam)):
        add_up(lanes, ids[spans[example, 0] : spans[example, 1]], SQUARE, sums)
        for lane in range(LANES):
            scales[example, lane] = 1 / np.sqrt(sums[lane]) if sums[lane] > 0 else 0
    for turn, order in enumerate(orders):
        for example in order:
            if softness[example] > 1e6 or (settled[example] and 1 < turn < len(orders) - 1):
                continue
            features, sign = ids[spans[example, 0] : spans[example, 1]], 1 if spam[example] else -1
            add_up(lanes, features, WEIGHT, sums)
            moved = False
            for lane in range(LANES):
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
            if moved:
                move(lanes, features, sums)
    for example in range(len(spam)):
        add_up(lanes, ids[spans[example, 0] : spans[example, 1]], WEIGHT, sums)
        axis[example] = sums[folds[example]] * scales[example, folds[example]]


@kernel(nogil=True)
def _familiarity(ids: Ids, spans: Integers, folds: Integers, lanes: Floats, out: Floats) -> None:
    for example in range(len(out)):
        known = 1
        for feature in ids[spans[example, 0] : spans[example, 1]]:
            known += lanes[feature & _MASK, SQUARE, folds[example]] > 0
        out[example] = known / (spans[example, 1] - spans[example, 0] + 1)


def trust_for(share: float) -> float:
    """The trust at which an example moves the weights by about this share of a full step."""
    softness = float(SOFTNESS[TEXT_GRAMS])
    return share * softness / (1 + softness - share)


def share_for(trust: float) -> float:
    """The reverse of `trust_for`."""
    softness = float(SOFTNESS[TEXT_GRAMS])
    return trust * (1 + softness) / (trust + softness)


def train(
    ids: Ids,
    bounds: Integers,
    spam: Flags,
    folds: Integers,
    trust: Floats,
    pruned: Flags,
    orders: Integers,
    threads: int,
) -> Fitted:
    """`trust` weighs each example, 0 to leave it out. Each row of `orders` is one pass over the examples."""
    table = np.zeros((ROWS, 2), np.float32)
    axes, familiar = np.empty((len(AXES), len(spam)), np.float32), np.empty(len(spam), np.float32)

    def fit_family(family: int) -> Floats:
        rows, spans = slice(family << BITS, family + 1 << BITS), bounds[:, family : family + 2].copy()
        lanes = new_table()
        _count(ids, spans, folds, trust, lanes, pruned[rows])
        _descend(ids, spans, spam, folds, SOFTNESS[family] / (trust + 1e-9), orders, lanes, axes[family])
        if family == TEXT_GRAMS:
            _familiarity(ids, spans, folds, lanes, familiar)
        table[rows] = lanes[:, :, FOLDS]
        return lanes

    with ThreadPoolExecutor(threads) as pool:
        *_, lanes = pool.map(fit_family, range(len(AXES)))
    return Fitted(table, axes.T.copy(), familiar, lanes)
