"""The learned space: a linear model for each family of features, whose margin is one axis.

A feature is worth more the fewer examples hold it, and each family is scaled to unit length. Features that were never
learned count for nothing, so that padding a message with nonsense does not dilute it.
"""

import numpy as np
from numpy.typing import NDArray

from knn_milter.extract.tokens import BITS, BODY_TOKENS, HEADER_TOKENS, TEXT_GRAMS, Ids
from knn_milter.model.axes import AXES, BLEND, SOFTNESS
from knn_milter.native.arrays import Floats, Integers, Vectors
from knn_milter.native.jit import kernel

Counts = NDArray[np.int32]

ROWS = len(AXES) << BITS
WEIGHT, SQUARE = 0, 1  # columns of the table: weight times value, and value squared
ALL, HAM = 0, 1  # columns of the counts: the examples that hold a feature, and the ham among them
PRUNED = -1  # in the column ALL
WIDTH = 128

_AXES = len(AXES)
_CAUTION = 0.3  # more softness between nights, when nothing checks a step against the other examples
_RUN = 1.0
_AXIS_SCALE = 60.0
_SKETCH_SCALE = 127.0


@kernel(inline="always")
def squared_value(examples: float, count: float) -> float:
    """From the inverse document frequency, damped for the rarest features, which are mostly noise."""
    return np.log((examples + 2) / (count + 1)) ** 3 * count / (count + 12) if count > 0 else 0.0


@kernel(inline="always", fastmath=True)
def _sums(table: Floats, ids: Ids) -> tuple[float, float, int]:
    """The margin, the scale that gives the features unit length, and how many of them are known."""
    total = length = np.float32(0)
    known = 0
    for feature in ids:
        total += table[feature, WEIGHT]
        length += table[feature, SQUARE]
        known += table[feature, SQUARE] > 0
    scale = 1 / np.sqrt(length) if length > 0 else 0.0
    return float(total * scale), scale, known


@kernel(inline="always")
def _rounded(value: float) -> int:
    return int(np.rint(min(max(value, -127.0), 127.0)))


@kernel(fastmath=True)
def place(table: Floats, ids: Ids, bounds: Integers, axes: Floats, vector: Vectors) -> float:
    """Fill `vector`: the blend, the axes, then a signed hash that tells campaigns and senders apart."""
    margin = 0.0
    for axis in range(_AXES):
        margin += BLEND[axis] * axes[axis]
        vector[1 + axis] = _rounded(axes[axis] * _AXIS_SCALE * BLEND[axis] * 2)
    vector[0] = _rounded(margin * _AXIS_SCALE)
    sketch = np.zeros(256, np.float32)
    for feature in ids[bounds[HEADER_TOKENS] : bounds[BODY_TOKENS + 1]]:
        sketch[feature & 255] += np.sqrt(table[feature, SQUARE])
    signed, length = sketch[1 + _AXES : WIDTH], np.float32(1e-6)
    for at in range(len(signed)):
        signed[at] -= sketch[WIDTH + at]
        length += signed[at] * signed[at]
    scale = _SKETCH_SCALE / np.sqrt(length)
    for at in range(len(signed)):
        vector[1 + _AXES + at] = _rounded(signed[at] * scale)
    return margin


@kernel(fastmath=True)
def project(table: Floats, ids: Ids, bounds: Integers, axes: Floats, vector: Vectors) -> tuple[float, float]:
    """Fill `axes` and `vector`. Returns the blended margin, and the share of the text that is familiar."""
    familiar = 1.0
    for axis in range(_AXES):
        family = ids[bounds[axis] : bounds[axis + 1]]
        axes[axis], _, known = _sums(table, family)
        if axis == TEXT_GRAMS:
            familiar = (known + 1) / (len(family) + 1)
    return place(table, ids, bounds, axes, vector), familiar


@kernel(fastmath=True)
def update(
    table: Floats, counts: Counts, ids: Ids, bounds: Integers, examples: int, spam: bool, goal: float, run: float
) -> float:
    """Learn one more example, the last of `examples`, moving each axis that falls short towards the margin `goal`.

    Returns how far the blend moved. `run` is the sum of that since the last example of the other class: steps shrink
    as it grows, since with nothing pushing back they would carry both classes across theta.

    Users report the spam that was missed, not the ham that was delivered. So spam hardly moves the features that ham
    holds too, or a run of reports would drag all similar ham over theta.
    """
    sign, pace, moved = 1.0 if spam else -1.0, np.exp(-run / _RUN), 0.0
    for axis in range(_AXES):
        family = ids[bounds[axis] : bounds[axis + 1]]
        for feature in family:
            count = counts[feature, ALL]
            if count != PRUNED:
                counts[feature, ALL], counts[feature, HAM] = count + 1, counts[feature, HAM] + (not spam)
                if count < 16 or count & 7 == 0:  # a common feature's value hardly moves
                    table[feature, SQUARE] = squared_value(examples, count + 1)
        margin, scale, _ = _sums(table, family)
        if sign * margin >= goal:
            continue
        shares, reach = np.empty(len(family), np.float32), 0.0
        for at, feature in enumerate(family):
            shares[at] = table[feature, SQUARE] / np.sqrt(1 + counts[feature, HAM] * spam)
            reach += shares[at] * scale * scale
        step = pace * (goal - sign * margin) / (reach + SOFTNESS[axis] + _CAUTION)
        move, moved = np.float32(sign * scale * step), moved + BLEND[axis] * step * reach
        for at, feature in enumerate(family):
            table[feature, WEIGHT] += move * shares[at]
    return moved
