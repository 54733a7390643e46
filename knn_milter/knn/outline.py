"""Four-bit outlines of the blocks' tails, for an index too large for the cache.

There a lone query waits on memory, and an outline is half the bytes. Rounding to it moves no reference of the block
further than its slack, so a query that is further than its bound plus the slack from every outline can skip the block.

A block's outline holds its tail's groups two to a word, the squared norms of the rounded references, and one cache
line with the slack and the step between levels.
"""

import math

import numpy as np

from knn_milter.knn import simd
from knn_milter.knn.arrays import FAR
from knn_milter.knn.simd import LANES, Lanes
from knn_milter.native.jit import helper, kernel

_STEP_A_DEVIATION = 0.335  # sixteen levels this far apart round a normal variable best


@kernel(inline="always")
def words_a_block(groups: int) -> int:
    return (groups // 2 + 1) * LANES + 16


@kernel(inline="always")
def _lowest_level(step: int) -> int:
    """As stored, that is plus 128. The levels lie evenly round zero."""
    return 128 - 8 * step + step // 2


@kernel
def fill(outlines: np.ndarray, tails: np.ndarray, groups: int) -> None:
    """Outline the first blocks of tails that have so many groups, as many as there is room for."""
    size = words_a_block(groups)
    for block in range(len(outlines) // size):
        tail, outline = tails[block * (groups + 2) * LANES :][: (groups + 2) * LANES], outlines[block * size :][:size]
        exact, packed = tail.view(np.uint8), outline.view(np.uint8)
        squares = 0
        for place in range(4 * groups * LANES):
            squares += (exact[place] - 128) ** 2
        step = min(16, max(1, round(_STEP_A_DEVIATION * math.sqrt(squares / (4 * groups * LANES)))))
        lowest = _lowest_level(step)
        errors, growth = np.zeros(4 * LANES, np.int32), np.zeros(4 * LANES, np.int32)
        for group in range(groups):
            source, target = exact[4 * LANES * group :], packed[4 * LANES * (group // 2) :]
            for place in range(4 * LANES):
                value = np.int32(source[place])
                level = min(15, max(0, int(np.float32(value - lowest + step // 2) / np.float32(step))))
                rounded = lowest + level * step
                target[place] |= level << 4 * (group % 2)
                errors[place] += (rounded - value) ** 2
                growth[place] += (rounded - 128) ** 2 - (value - 128) ** 2
        end, worst = groups // 2 * LANES, 0
        for lane in range(LANES):
            norm, error = tail[groups * LANES + lane], 0
            for place in range(4 * lane, 4 * lane + 4):
                norm, error = norm + growth[place], error + errors[place]
            outline[end + lane], worst = norm, max(worst, error)
        outline[end + LANES], outline[end + LANES + 1] = int(math.sqrt(worst)) + 1, step


@helper
def rules_out(
    outlines: np.ndarray,
    block: int,
    way: int,
    groups: int,
    products: Lanes,
    words: np.ndarray,
    at: int,
    constant: int,
    bound: int,
) -> bool:
    """Whether the whole block is beyond the bound of a query, given its products with the heads and its tail `at`."""
    size = words_a_block(groups)
    start, ahead = block * size, 2 * way * size
    end = start + groups // 2 * LANES
    slack, step = outlines[end + LANES], outlines[end + LANES + 1]
    simd.prefetch(outlines, end + ahead)
    simd.prefetch(outlines, end + ahead + LANES)
    others = simd.zeros()
    for pair in range(groups // 2):
        simd.prefetch(outlines, start + pair * LANES + ahead)
        packed = simd.load(outlines, start + pair * LANES)
        products = simd.dot(products, simd.levels(packed, 0, step, _lowest_level(step)), words, at + 2 * pair)
        others = simd.dot(others, simd.levels(packed, 4, step, _lowest_level(step)), words, at + 2 * pair + 1)
    distances = simd.distances(simd.load(outlines, end), simd.add(products, others), constant)
    return not simd.at_most(distances, min(FAR, int((math.sqrt(bound) + slack) ** 2) + 1))
