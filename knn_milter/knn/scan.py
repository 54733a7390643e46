"""The CPU search kernel.

Each query starts at its own position among the sorted blocks and works outwards. Two exact tests save work: it
stops where the gap in position alone exceeds its k-th best distance, and it skips a block's tail if the heads of
all 32 references already do. Queries close in position form a batch, so a block is fetched once for all of them.
A large index has a third test, in outline.py.

With u = r + 128 as stored, |r - q|² = |r|² - 2 u·q + Σ q (q + 256): a norm, a product and a constant of the query.
"""

from typing import NamedTuple

import numpy as np

from knn_milter.knn import outline, simd
from knn_milter.knn.arrays import FAR, NO_KEY, ROW_BITS, ROW_MASK
from knn_milter.knn.layout import HEAD_GROUPS, HEAD_SIZE, Layout, locate
from knn_milter.knn.simd import KEY_LANES, LANES, QUERY_WORDS, VNNI, Lanes
from knn_milter.native.jit import helper, kernel

BATCH = 128  # queries that are scanned together; their state fits the first-level cache
# An outline that fails costs about three times what one that works saves. Each sweep starts a query with this much.
_CREDIT, _FAILURE = 32, 3
_ALL_LANES = (1 << LANES) - 1


class _Batch(NamedTuple):
    """The state of the queries that are scanned together."""

    words: np.ndarray  # each query's groups, as `simd.dot` reads them
    best: np.ndarray  # each query's smallest keys so far, sorted
    products: np.ndarray  # each chosen query's products with the current block's heads
    k: int
    bound: np.ndarray  # each query's k-th best distance so far
    position: np.ndarray
    home: np.ndarray  # the block at that position
    head_constant: np.ndarray
    constant: np.ndarray
    credit: np.ndarray  # how well outlines have served each query lately
    active: np.ndarray  # the queries that visit the current block
    chosen: np.ndarray  # those that its heads do not turn away


@kernel(nogil=True)
def search(layout: Layout, queries: np.ndarray, distances: np.ndarray, rows: np.ndarray) -> None:
    """Fill in the results for queries of the stored width, which must come in order of position."""
    k = distances.shape[1]
    most = min(len(queries), BATCH)
    state = np.empty((8, most), np.int64)
    words = np.empty((most, len(layout.columns) // 4 * QUERY_WORDS), np.int32)
    best = np.empty((most, (k + KEY_LANES - 1) // KEY_LANES * KEY_LANES), np.int64)
    products = np.empty((most + 1) * LANES, np.int32)
    products = products[-np.intp(products.ctypes.data) % 64 // 4 :]
    lists = state[0], state[1], state[2], state[3], state[4], state[5], state[6], state[7]
    batch = _Batch(words, best, products, k, *lists)
    for first in range(0, len(queries), BATCH):
        count = min(BATCH, len(queries) - first)
        for query in range(count):
            _prepare(layout, batch, query, queries[first + query])
        _visit_all(layout, batch, count)
        for query in range(count):
            for place in range(k):
                distances[first + query, place] = best[query, place] >> ROW_BITS
                rows[first + query, place] = best[query, place] & ROW_MASK


@helper
def _prepare(layout: Layout, batch: _Batch, query: int, vector: np.ndarray) -> None:
    constant = 0
    for group in range(len(layout.columns) // 4):
        four = vector[layout.columns[4 * group] :]
        a, b, c, d = four[0], four[1], four[2], four[3]
        if VNNI:
            batch.words[query, group] = a & 0xFF | (b & 0xFF) << 8 | (c & 0xFF) << 16 | d << 24
        else:
            batch.words[query, 2 * group] = a & 0xFFFF | c << 16
            batch.words[query, 2 * group + 1] = b & 0xFFFF | d << 16
        constant += a * (a + 256) + b * (b + 256) + c * (c + 256) + d * (d + 256)
        if group == HEAD_GROUPS - 1:
            batch.head_constant[query] = constant
    batch.constant[query] = constant

    batch.position[query] = position = locate(vector, layout.columns, layout.direction)
    home, span = 0, len(layout.edges) - 1
    while span > 1:
        half = span >> 1
        home += half if layout.edges[home + half] <= position else 0
        span -= half
    batch.home[query] = home
    batch.bound[query] = FAR
    for place in range(batch.best.shape[1]):
        batch.best[query, place] = NO_KEY


@kernel(inline="always")
def _visit_all(layout: Layout, batch: _Batch, count: int) -> None:
    """Sweep up and down in widening rounds, so that both near sides tighten the bound before either far side."""
    sorted_blocks = len(layout.edges) - 1
    near, far = 0, 2
    while near < sorted_blocks:
        for way in range(1, -2, -2):
            _sweep(layout, batch, count, way, near, far)
        near, far = far, 4 * far
    for query in range(count):
        batch.active[query] = query
    for block in range(sorted_blocks, (layout.size + LANES - 1) // LANES):
        _visit(layout, batch, count, block, 1)


@kernel(inline="always")
def _sweep(layout: Layout, batch: _Batch, count: int, way: int, near: int, far: int) -> None:
    """Take each query through the blocks from `near` to `far` away from its home, upwards (way 1) or down (-1)."""
    scale = 0
    for weight in layout.direction:
        scale += weight * weight
    start, stop = (near, far) if way > 0 else (-near - 1, -far - 1)
    waiting = 0 if way > 0 else count - 1
    active = block = 0
    while active or 0 <= waiting < count:
        if not active:
            block = batch.home[waiting] + start
        while 0 <= waiting < count and batch.home[waiting] + start == block:
            batch.active[active], batch.credit[waiting] = waiting, _CREDIT
            active += 1
            waiting += way
        staying = 0
        if 0 <= block < len(layout.edges) - 1:
            edge = layout.edges[block + (way < 0)]
            for place in range(active):
                query = np.uintp(batch.active[place])
                gap = max(0, (edge - batch.position[query]) * way)
                batch.active[np.uintp(staying)] = query
                # By Cauchy-Schwarz, gap² is at most |direction|² times the squared distance.
                staying += (gap * gap <= scale * batch.bound[query]) & (batch.home[query] + stop != block)
        active = staying
        if active:
            _visit(layout, batch, active, block, way)
        block += way


@helper
def _visit(layout: Layout, batch: _Batch, active: int, block: int, way: int) -> None:
    """Offer one block's references to the active queries."""
    chosen = _choose(layout, batch, active, block, way)
    ahead = 2 * way
    if chosen == 1 and len(layout.outlines) and block < len(layout.edges) - 1 and batch.credit[batch.chosen[0]] > 0:
        query, groups = np.uintp(batch.chosen[0]), len(layout.columns) >> 2
        products, at = simd.load(batch.products, 0), batch.chosen[0] * groups + HEAD_GROUPS
        words, constant, bound = batch.words, batch.constant[query], batch.bound[query]
        if outline.rules_out(layout.outlines, block, way, groups - HEAD_GROUPS, products, words, at, constant, bound):
            batch.credit[query] += 1
            return
        batch.credit[query] -= _FAILURE
        ahead = 0  # the next tails will probably not be needed
    _finish(layout, batch, chosen, block, ahead)


@kernel(inline="always")
def _choose(layout: Layout, batch: _Batch, active: int, block: int, way: int) -> int:
    """List the active queries that have one of the block's heads within their bound, and return their number."""
    heads, words, head = layout.heads, batch.words, block * HEAD_SIZE
    groups = len(layout.columns) >> 2
    first, second = simd.load(heads, head), simd.load(heads, head + LANES)
    third, fourth = simd.load(heads, head + 2 * LANES), simd.load(heads, head + 3 * LANES)
    norms = simd.load(heads, head + 4 * LANES)
    for part in range(HEAD_GROUPS + 1):
        simd.prefetch(heads, head + 8 * way * HEAD_SIZE + part * LANES)
    chosen = 0
    for place in range(active):
        query = np.uintp(batch.active[place])
        at = np.intp(query) * groups
        products = simd.dot(simd.dot(simd.zeros(), first, words, at), second, words, at + 1)
        products = simd.dot(simd.dot(products, third, words, at + 2), fourth, words, at + 3)
        simd.store(batch.products, chosen * LANES, products)
        batch.chosen[np.uintp(chosen)] = query
        chosen += simd.at_most(simd.distances(norms, products, batch.head_constant[query]), batch.bound[query]) != 0
    return chosen


@kernel(inline="always")
def _finish(layout: Layout, batch: _Batch, chosen: int, block: int, blocks_ahead: int) -> None:
    """Take the chosen queries through the block's tails."""
    tails, words, groups = layout.tails, batch.words, len(layout.columns) >> 2
    tail_size = (groups - HEAD_GROUPS + 2) * LANES
    ahead = blocks_ahead * tail_size
    tail = block * tail_size - HEAD_GROUPS * LANES  # where group 0 would be
    end = tail + groups * LANES
    used = _ALL_LANES >> max(0, (block + 1) * LANES - layout.size)
    # Four queries share each load of the references.
    for place in range(0, chosen - 3, 4):
        at_a, at_b = batch.chosen[place] * groups, batch.chosen[place + 1] * groups
        at_c, at_d = batch.chosen[place + 2] * groups, batch.chosen[place + 3] * groups
        a, b = simd.load(batch.products, place * LANES), simd.load(batch.products, (place + 1) * LANES)
        c, d = simd.load(batch.products, (place + 2) * LANES), simd.load(batch.products, (place + 3) * LANES)
        for group in range(HEAD_GROUPS, groups):
            references = simd.load(tails, tail + group * LANES)
            a, b = simd.dot(a, references, words, at_a + group), simd.dot(b, references, words, at_b + group)
            c, d = simd.dot(c, references, words, at_c + group), simd.dot(d, references, words, at_d + group)
        _offer(tails, end, used, batch, place, a)
        _offer(tails, end, used, batch, place + 1, b)
        _offer(tails, end, used, batch, place + 2, c)
        _offer(tails, end, used, batch, place + 3, d)
    # A lone query waits on latency instead: keep two sums going, and fetch a later block meanwhile.
    for place in range(chosen & ~3, chosen):
        at = batch.chosen[place] * groups
        a, b = simd.load(batch.products, place * LANES), simd.zeros()
        simd.prefetch(tails, end + ahead)
        for group in range(HEAD_GROUPS, groups, 2):
            offset = tail + group * LANES
            simd.prefetch(tails, offset + ahead)
            simd.prefetch(tails, offset + ahead + LANES)
            a = simd.dot(a, simd.load(tails, offset), words, at + group)
            b = simd.dot(b, simd.load(tails, offset + LANES), words, at + group + 1)
        _offer(tails, end, used, batch, place, simd.add(a, b))


@helper
def _offer(tails: np.ndarray, end: int, used: int, batch: _Batch, place: int, products: Lanes) -> None:
    """Finish a chosen query's distances to a block, and keep those within its bound."""
    query = np.uintp(batch.chosen[np.uintp(place)])
    distances = simd.distances(simd.load(tails, end), products, batch.constant[query])
    within = simd.at_most(distances, batch.bound[query]) & used
    if not within:
        return
    simd.store(batch.products, place * LANES, distances)
    length = batch.best.shape[1]
    while within:
        lane = simd.lowest_bit(within)
        within &= within - 1
        key = batch.products[np.uintp(place * LANES + lane)] << ROW_BITS | tails[np.uintp(end + LANES + lane)]
        simd.insert(batch.best, np.intp(query) * length, length, key)
    batch.bound[query] = batch.best[query, batch.k - 1] >> ROW_BITS
