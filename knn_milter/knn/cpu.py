"""The CPU back end: it keeps the references, and spreads a batch over threads."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from knn_milter.knn import layout, scan
from knn_milter.knn.arrays import WIDEST, Result, padded
from knn_milter.knn.layout import Layout
from knn_milter.native.growing import Growing
from knn_milter.native.jit import kernel
from knn_milter.parallel import cores

_LARGEST_K = 2048  # the scan's insertions take time in proportion to k; past this a full sort is quicker
_MANY = 256  # likewise, for one query that asks for every reference
_CHUNK = 8192  # queries in one kernel call: enough to fill batches with close ones, few enough that Ctrl-C is heard
_PAIRS_A_THREAD = 2_000_000  # less work than this does not repay starting a thread


class CpuIndex:
    """Takes checked arguments. One `add` at a time may run beside any number of searches."""

    def __init__(self, references: np.ndarray) -> None:
        self._growing = Growing(np.array(references, order="C"))
        self.references = self._growing.rows
        self._layout: Layout | None = None

    @property
    def is_prepared(self) -> bool:
        return self._layout is not None or self.references.shape[1] > WIDEST

    def prepare(self) -> None:
        """Build the layout. Until then, searches are exact but slow."""
        if not self.is_prepared:
            self._layout = layout.build(self.references)

    def add(self, rows: np.ndarray) -> None:
        self._growing.extend(rows)
        references = self._growing.rows
        if self._layout is not None:
            fits = len(references) <= self._layout.capacity
            self._layout = layout.append(self._layout, rows) if fits else layout.build(references)
        # Last, because callers take k from this length, and the layout must hold at least k.
        self.references = references

    def search(self, queries: np.ndarray, k: int, threads: int | None) -> Result:
        """k must be from 1 to the number of references."""
        laid_out, count = self._layout, len(queries)
        distances, rows = np.empty((count, k), np.int64), np.empty((count, k), np.int64)
        if laid_out is None or k > _LARGEST_K or (count == 1 and _MANY < k == len(self.references)):
            _search_by_sorting(self.references, queries, distances, rows)
        elif count == 1:
            scan.search(laid_out, padded(queries, len(laid_out.columns)), distances, rows)
        else:
            _search_batch(laid_out, padded(queries, len(laid_out.columns)), distances, rows, threads)
        return distances, rows


def _search_batch(
    laid_out: Layout, queries: np.ndarray, distances: np.ndarray, rows: np.ndarray, threads: int | None
) -> None:
    def search_chunk(chunk: np.ndarray) -> None:
        found = np.empty((2, len(chunk), distances.shape[1]), np.int64)
        scan.search(laid_out, queries[chunk], found[0], found[1])
        distances[chunk], rows[chunk] = found

    order = np.argsort(layout.positions(queries, laid_out.columns, laid_out.direction))
    threads = max(1, min(threads or cores(), len(queries), len(queries) * laid_out.size // _PAIRS_A_THREAD))
    # Some positions are more crowded than others, so a thread takes several chunks where there are enough queries.
    size = min(_CHUNK, max(min(scan.BATCH, -(-len(queries) // threads)), len(queries) // (4 * threads)))
    chunks = [order[start : start + size] for start in range(0, len(order), size)]
    if threads == 1:
        for chunk in chunks:
            search_chunk(chunk)
        return
    # A pool that outlived the call would not survive a fork.
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(search_chunk, chunks))


def _search_by_sorting(references: np.ndarray, queries: np.ndarray, distances: np.ndarray, rows: np.ndarray) -> None:
    """For what the scan does not cover: a huge k, all the references, or distances that outgrow 32 bits."""
    every = np.empty(len(references), np.int64)
    for number, query in enumerate(queries):
        _measure(references, np.array(query), every)
        rows[number] = np.argsort(every, kind="stable")[: rows.shape[1]]
        distances[number] = every[rows[number]]


@kernel(nogil=True)
def _measure(references: np.ndarray, query: np.ndarray, distances: np.ndarray) -> None:
    for row in range(len(references)):
        total = 0
        for column in range(len(query)):
            total += (references[row, column] - query[column]) ** 2
        distances[row] = total
