"""The CUDA kernels.

Vectors are arrays of int32 words, counted in 16-byte pieces. References lie in whole runs, piece by piece, so that a
warp, with a row to each thread, reads 512 adjacent bytes in one instruction. Queries lie likewise in tiles (of one
query, for `measure`). One register thus addresses all of a thread's rows, and another a whole tile.

Only loops of a fixed length use `range`, and they unroll. Elsewhere Numba's `range` would cost a 64-bit division and
a dozen instructions a turn, so the loops are `while`, with 32-bit counters where registers are short.
"""

from typing import Any

from knn_milter.knn.arrays import FAR, NO_KEY, ROW_BITS, ROW_MASK
from knn_milter.knn.devices import LARGEST_K
from knn_milter.knn.gpu import selection
from knn_milter.knn.gpu.selection import LIST, ROWS, THREADS
from knn_milter.knn.gpu.toolkit import cuda, dp4a, entry, inlined, int32, int64, load16, uint32

RUN = ROWS * THREADS  # references that a block takes at a time
TILE = 16  # queries of a batch that share each load of the references
# For each tile size, the blocks that must fit on a multiprocessor together. It caps a thread's registers, and a
# tighter cap would spill them. One query needs many loads in flight; a tile has arithmetic to do meanwhile.
_RESIDENT = {1: 6, TILE: 2}
BLOCKS = 6  # to launch for each multiprocessor: whole waves, whether two, three or six fit at a time


@inlined
def _first_piece(row: int, pieces: int) -> int:
    """Where a reference begins. Its further pieces follow at steps of RUN."""
    return (row & -RUN) * pieces + (row & (RUN - 1))


@inlined
def _dot(first: Any, second: Any, total: int) -> Any:
    total = dp4a(first[1], second[1], dp4a(first[0], second[0], total))
    return dp4a(first[3], second[3], dp4a(first[2], second[2], total))


@entry
def place(rows: Any, count: int, pieces: int, references: Any, first_row: int) -> None:
    """Copy rows into the references, a piece to each thread."""
    piece = cuda.grid(1)
    if piece < count * pieces:
        target = _first_piece(first_row + piece // pieces, pieces) + piece % pieces * RUN
        for word in range(4):
            references[4 * target + word] = rows[4 * piece + word]


@entry
def measure(references: Any, size: int, pieces: int, queries: Any, keys: Any) -> None:
    """The paper's first phase: a thread for each reference writes its key for query `blockIdx.y`."""
    row = int64(cuda.blockIdx.x) * THREADS + cuda.threadIdx.x
    query = int64(cuda.blockIdx.y)
    if row < size:
        squares = products = int32(0)
        piece = 0
        while piece < pieces:
            mine = load16(references, _first_piece(row, pieces) + piece * RUN)
            wanted = load16(queries, query * pieces + piece)
            squares = _dot(wanted, wanted, _dot(mine, mine, squares))
            products = _dot(mine, wanted, products)
            piece += 1
        keys[query * size + row] = (int64(squares) - 2 * int64(products)) << ROW_BITS | row


@entry
def reduce(keys: Any, count: int, span: int, k: int, out: Any) -> None:
    """The paper's second phase: of query `blockIdx.y`'s `count` keys, each block keeps the k smallest of its `span`."""
    lists = cuda.shared.array((1, LIST), int64)
    counts = cuda.shared.array(1, int32)
    bounds = cuda.shared.array(1, int64)
    spare = cuda.shared.array(LARGEST_K, int64)
    distances = cuda.local.array((1, ROWS), int32)
    rows = cuda.local.array(ROWS, int32)
    query, part = int64(cuda.blockIdx.y), int64(cuda.blockIdx.x)
    stop = min(count, (part + 1) * span)
    selection.begin(counts, bounds, 1, 1)
    start = part * span
    while start < stop:
        for row in range(ROWS):
            at = start + row * THREADS + cuda.threadIdx.x
            key = keys[query * count + at] if at < stop else NO_KEY
            distances[0, row] = key >> ROW_BITS
            rows[row] = key & ROW_MASK
        selection.offer(distances, rows, lists, counts, bounds, spare, 1, k)
        start += RUN
    selection.finish(lists, counts, bounds, spare, 1, k, out, (query * cuda.gridDim.x + part) * k, 0)


def _fused_scan(tile: int) -> Any:
    """The tile size is fixed at compile time, so that a thread's sums can stay in registers."""

    def scan(references: Any, size: int, pieces: int, queries: Any, count: int, k: int, out: Any) -> None:
        """Both phases at once: a block takes a tile of queries through every `gridDim.y`-th run of references.

        Only k keys a query and block reach memory. Blocks that read the same run start together and share the cache.
        """
        lists = cuda.shared.array((tile, LIST), int64)
        counts = cuda.shared.array(tile, int32)
        bounds = cuda.shared.array(tile, int64)
        spare = cuda.shared.array(LARGEST_K, int64)
        query_norms = cuda.shared.array(tile, int32)
        sums = cuda.local.array((tile, ROWS), int32)
        norms = cuda.local.array(ROWS, int32)
        rows = cuda.local.array(ROWS, int32)
        first_query, part, parts = int64(cuda.blockIdx.x) * tile, int64(cuda.blockIdx.y), int64(cuda.gridDim.y)

        if cuda.threadIdx.x < tile:
            norm, piece = int32(0), 0
            while piece < pieces:
                wanted = load16(queries, first_query * pieces + piece * tile + cuda.threadIdx.x)
                norm = _dot(wanted, wanted, norm)
                piece += 1
            query_norms[cuda.threadIdx.x] = norm
        selection.begin(counts, bounds, tile, count - first_query)

        start = uint32(part * RUN)
        while start < uint32(size):
            for row in range(ROWS):
                norms[row] = 0
                for query in range(tile):
                    sums[query, row] = 0
            mine = start * pieces + cuda.threadIdx.x
            _multiply(references, mine, queries, first_query * pieces, pieces, tile, norms, sums)
            for row in range(ROWS):
                rows[row] = start + row * THREADS + cuda.threadIdx.x
                for query in range(tile):
                    distance = norms[row] + query_norms[query] - 2 * sums[query, row]
                    sums[query, row] = distance if rows[row] < int32(size) else FAR
            selection.offer(sums, rows, lists, counts, bounds, spare, tile, k)
            start = uint32(start + parts * RUN)
        selection.finish(lists, counts, bounds, spare, tile, k, out, (first_query * parts + part) * k, parts * k)

    return entry(scan, launch_bounds=(THREADS, _RESIDENT[tile]))


@inlined
def _multiply(references: Any, mine: int, queries: Any, at: int, pieces: int, tile: int, norms: Any, sums: Any) -> None:
    """Add up the squared norms of a thread's rows, from piece `mine` on, and their products with the tile at `at`."""
    left = int32(pieces)
    while left > 0:
        # All four loads are in flight before the first is used.
        a, b = load16(references, mine), load16(references, mine + THREADS)
        c, d = load16(references, mine + 2 * THREADS), load16(references, mine + 3 * THREADS)
        norms[0], norms[1] = _dot(a, a, norms[0]), _dot(b, b, norms[1])
        norms[2], norms[3] = _dot(c, c, norms[2]), _dot(d, d, norms[3])
        for query in range(tile):
            wanted = load16(queries, at + query)
            sums[query, 0], sums[query, 1] = _dot(a, wanted, sums[query, 0]), _dot(b, wanted, sums[query, 1])
            sums[query, 2], sums[query, 3] = _dot(c, wanted, sums[query, 2]), _dot(d, wanted, sums[query, 3])
        mine, at, left = mine + RUN, at + tile, int32(left - 1)


SCANS = {tile: _fused_scan(tile) for tile in _RESIDENT}
