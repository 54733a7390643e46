"""The references on one GPU. Every call needs that GPU's context, and no two calls may overlap."""

from typing import Any

import numpy as np

from knn_milter.knn.gpu import kernels
from knn_milter.knn.gpu.kernels import BLOCKS, RUN, SCANS, TILE
from knn_milter.knn.gpu.selection import THREADS
from knn_milter.knn.gpu.toolkit import cuda, upload

PIECE_BYTES = 16
# Keys that one block reduces. At least twice any k, so that each round leaves fewer, and enough that one round
# usually does: a launch costs more than the work.
SPAN = 32 * RUN
_KEPT_BUFFERS = 32


def _parts(total: int, size: int) -> int:
    return -(-total // size)


class Shard:
    def __init__(self, pieces: int, multiprocessors: int) -> None:
        self.size = 0
        self._pieces = pieces
        self._multiprocessors = multiprocessors
        self._capacity = 0
        self._references: Any = None
        self._buffers: dict[tuple[str, int], Any] = {}

    def reserve(self, size: int) -> None:
        """Make room for this many references in all. Those already there move within the device."""
        if size <= self._capacity:
            return
        capacity = _parts(size + size // 16, RUN) * RUN
        grown = cuda.device_array(capacity * self._pieces * 4, np.int32)
        if self.size:
            grown[: len(self._references)].copy_to_device(self._references)
        self._references, self._capacity = grown, capacity

    def add(self, rows: np.ndarray) -> None:
        """Upload rows of the padded width, in C order, and no others."""
        self.reserve(self.size + len(rows))
        launch = kernels.place[_parts(len(rows) * self._pieces, THREADS), THREADS]
        launch(self._upload("rows", rows), len(rows), self._pieces, self._references, self.size)
        self.size += len(rows)

    def start_search(self, queries: np.ndarray, count: int, k: int, fused: bool) -> Any:
        """Queue a search, and return the device array that will hold k keys a query.

        The queries are one, or whole tiles of which the first `count` matter.
        """
        tile = min(len(queries), TILE) if fused else 1
        on_device = self._upload("queries", queries.reshape(-1, tile, self._pieces, PIECE_BYTES).swapaxes(1, 2))
        if fused:
            tiles = len(queries) // tile
            parts = max(1, min(self._multiprocessors * BLOCKS // tiles, _parts(self.size, RUN)))
            remaining = parts * k
            keys = self._buffer("keys", len(queries) * remaining, np.int64)
            SCANS[tile][(tiles, parts), THREADS](self._references, self.size, self._pieces, on_device, count, k, keys)
            if parts == 1:
                return keys
        else:
            remaining = self.size
            keys = self._buffer("keys", len(queries) * remaining, np.int64)
            launch = kernels.measure[(_parts(self.size, THREADS), len(queries)), THREADS]
            launch(self._references, self.size, self._pieces, on_device, keys)
        name = "keys"
        while True:
            parts = _parts(remaining, SPAN)
            name += " reduced"
            fewer = self._buffer(name, len(queries) * parts * k, np.int64)
            kernels.reduce[(parts, len(queries)), THREADS](keys, remaining, SPAN, k, fewer)
            if parts == 1:
                return fewer
            keys, remaining = fewer, parts * k

    def _upload(self, name: str, vectors: np.ndarray) -> Any:
        buffer = self._buffer(name, vectors.size // 4, np.int32)
        upload(buffer, vectors.ravel().view(np.int32))
        return buffer

    def _buffer(self, name: str, length: int, dtype: type) -> Any:
        """Allocating takes longer than a small search, so the buffers last used are kept."""
        buffer = self._buffers.pop((name, length), None)
        if buffer is None:
            buffer = cuda.device_array(length, dtype)
            if len(self._buffers) >= _KEPT_BUFFERS:
                del self._buffers[next(iter(self._buffers))]
        self._buffers[name, length] = buffer
        return buffer
