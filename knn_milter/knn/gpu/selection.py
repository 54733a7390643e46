"""How a block of threads keeps the k smallest keys of each of its queries.

Each query has a bound and a short list in shared memory. A thread appends a key only if it is under the bound, which
soon becomes rare. When a list overflows, the block cuts it back to its k smallest, which tightens the bound, and the
threads that found no room try again. Every thread of the block must make every call here.
"""

from typing import Any

from knn_milter.knn.arrays import NO_KEY, ROW_BITS
from knn_milter.knn.devices import LARGEST_K
from knn_milter.knn.gpu.toolkit import SIMULATED, called, cuda, inlined, int32, int64, uint32

THREADS = 16 if SIMULATED else 128  # in every block; the simulator starts a real thread for each
ROWS = 4  # references that a thread holds at a time
LIST = 2 * LARGEST_K


@inlined
def begin(counts: Any, bounds: Any, tile: int, wanted: int) -> None:
    """Start `tile` lists. Those past the `wanted` queries get a bound that no key is under."""
    query = cuda.threadIdx.x
    if query < tile:
        counts[query] = 0
        bounds[query] = NO_KEY if query < wanted else 0
    cuda.syncthreads()


@inlined
def _room(k: int) -> int:
    """How much of a list is used. Cutting takes time in the square of this."""
    return min(LIST, 2 * k + 32)


@inlined
def offer(distances: Any, rows: Any, lists: Any, counts: Any, bounds: Any, spare: Any, tile: int, k: int) -> None:
    """Consider this thread's `distances[query, row]`. FAR stands for no reference."""
    waiting = -1  # a bit for each distance that has yet to be kept or turned away
    while True:
        left = 0
        for query in range(tile):
            bound = bounds[query]
            nearest = min(min(distances[query, 0], distances[query, 1]), min(distances[query, 2], distances[query, 3]))
            if nearest <= int32(bound >> ROW_BITS):
                for row in range(ROWS):
                    bit = int64(1) << (query * ROWS + row)
                    key = int64(distances[query, row]) << ROW_BITS | int64(uint32(rows[row]))
                    if waiting & bit and key < bound:
                        slot = uint32(cuda.atomic.add(counts, query, 1))
                        if slot < uint32(_room(k)):
                            lists[query, slot] = key
                        else:
                            left |= bit
        if not cuda.syncthreads_or(int32(left != 0)):
            return
        _cut(lists, counts, bounds, spare, tile, k, _room(k))
        waiting = left


@inlined
def finish(lists: Any, counts: Any, bounds: Any, spare: Any, tile: int, k: int, out: Any, at: int, step: int) -> None:
    """Write each list's k smallest in order, filled up with NO_KEY, to `out[at + query * step :]`."""
    _cut(lists, counts, bounds, spare, tile, k, 0)
    place = uint32(cuda.threadIdx.x)
    while place < tile * k:
        query, rank = int64(place // uint32(k)), int64(place % uint32(k))
        out[at + query * step + rank] = lists[query, rank] if rank < counts[query] else NO_KEY
        place = uint32(place + THREADS)


@called
def _cut(lists: Any, counts: Any, bounds: Any, spare: Any, tile: int, k: int, least: int) -> None:
    """Sort and cut each list of `least` keys or more."""
    query = uint32(0)
    while query < tile:
        count = uint32(min(counts[query], _room(k)))
        if count >= least:
            _rank(lists, query, count, spare, uint32(k))
            cuda.syncthreads()
            place = uint32(cuda.threadIdx.x)
            while place < min(count, uint32(k)):
                lists[query, place] = spare[place]
                place = uint32(place + THREADS)
            if cuda.threadIdx.x == 0:
                counts[query] = min(count, uint32(k))
                if count >= k:
                    bounds[query] = spare[k - 1]
            cuda.syncthreads()
        query = uint32(query + 1)
    # No thread may append again while another has yet to read a count, or they would disagree on the barriers.
    cuda.syncthreads()


@inlined
def _rank(lists: Any, query: Any, count: Any, spare: Any, k: Any) -> None:
    """Sort a list's k smallest into `spare`. No two keys are equal, so the number of smaller ones is a key's place."""
    slot = uint32(cuda.threadIdx.x)
    while slot < count:
        key = lists[query, slot]
        rank = other = uint32(0)
        while other < count:
            rank = uint32(rank + uint32(lists[query, other] < key))
            other = uint32(other + 1)
        if rank < k:
            spare[rank] = key
        slot = uint32(slot + THREADS)
