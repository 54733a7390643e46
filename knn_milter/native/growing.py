"""An array that can be appended to in constant time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


class Growing:
    """`rows` is the array so far. A reader may keep an earlier `rows` while one writer appends."""

    def __init__(self, rows: NDArray[Any]) -> None:
        self._room = self.rows = rows

    def append(self, row: Any) -> None:
        size = len(self.rows)
        self._reserve(size + 1)
        self._room[size] = row
        self.rows = self._room[: size + 1]

    def extend(self, rows: NDArray[Any]) -> None:
        old, new = len(self.rows), len(self.rows) + len(rows)
        self._reserve(new)
        self._room[old:new] = rows
        self.rows = self._room[:new]

    def _reserve(self, size: int) -> None:
        if size > len(self._room):
            self._room = np.zeros((size + size // 2 + 16, *self.rows.shape[1:]), self.rows.dtype)
            self._room[: len(self.rows)] = self.rows
