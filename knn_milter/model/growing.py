"""An array that can be appended to in constant time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


class Growing:
    def __init__(self, rows: NDArray[Any]) -> None:
        self._room = self.rows = rows

    def append(self, row: Any) -> None:
        size = len(self.rows)
        if size == len(self._room):
            self._room = np.zeros((size * 2 + 16, *self.rows.shape[1:]), self.rows.dtype)
            self._room[:size] = self.rows
        self._room[size] = row
        self.rows = self._room[: size + 1]
