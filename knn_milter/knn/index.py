"""The exact nearest-neighbour index."""

from collections.abc import Sequence

import numpy as np

from knn_milter.errors import UserError
from knn_milter.knn.jit import kernel


@kernel
def _scan(references: np.ndarray, queries: np.ndarray, distances: np.ndarray, rows: np.ndarray) -> None:
    k = distances.shape[1]
    for q in range(len(queries)):
        distances[q] = 1 << 62
        for row in range(len(references)):
            total = np.int32(0)
            for column in range(references.shape[1]):
                step = np.int16(np.int16(references[row, column]) - np.int16(queries[q, column]))
                total = np.int32(total + np.int32(step) * np.int32(step))
            place = k
            while place > 0 and total < distances[q, place - 1]:
                if place < k:
                    distances[q, place], rows[q, place] = distances[q, place - 1], rows[q, place - 1]
                place -= 1
            if place < k:
                distances[q, place], rows[q, place] = total, row


class Index:
    """Exact search by squared Euclidean distance: nearest first, ties to the lower row."""

    def __init__(self, references: np.ndarray, backend: str = "auto", devices: Sequence[int] = ()) -> None:
        if backend == "cuda":
            raise UserError("no CUDA device")
        self._references = np.array(references, order="C")

    def __len__(self) -> int:
        return len(self._references)

    def add(self, rows: np.ndarray) -> None:
        self._references = np.concatenate([self._references, rows])

    def search(self, queries: np.ndarray, k: int, threads: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        distances, rows = np.empty((2, len(queries), min(k, len(self))), np.int64)
        _scan(self._references, np.ascontiguousarray(queries), distances, rows)
        return distances, rows
