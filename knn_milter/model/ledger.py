"""Which rows of a table belong to each example."""

from collections import defaultdict
from functools import cached_property

import numpy as np
from numpy.typing import NDArray


class Ledger:
    def __init__(self, ids: NDArray[np.bytes_]) -> None:
        """`ids` has each row's. They are read only once a question is asked."""
        self._ids = ids

    @cached_property
    def _rows(self) -> defaultdict[bytes, list[int]]:
        rows = defaultdict(list)
        for row, example_id in enumerate(self._ids.tolist()):
            rows[example_id].append(row)
        return rows

    def add(self, example_id: str, row: int) -> None:
        self._rows[example_id.encode()].append(row)

    def get(self, example_id: str) -> list[int]:
        return self._rows.get(example_id.encode(), [])

    def pop(self, example_id: str) -> list[int]:
        return self._rows.pop(example_id.encode(), [])
