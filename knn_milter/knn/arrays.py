"""What every back end agrees on: the arrays that come in, and the keys that order the results.

A key is one int64, a squared distance above a row number, so comparing keys puts the nearest first and breaks ties
towards the lower row.
"""

import operator
from collections.abc import Callable
from typing import Protocol

import numpy as np

from knn_milter.native.arrays import Vectors

Result = tuple[np.ndarray, np.ndarray]  # squared distances and rows: int64, one line a query

ROW_BITS = 32
ROW_MASK = (1 << ROW_BITS) - 1
FAR = (1 << 31) - 1  # beyond every distance
NO_KEY = FAR << ROW_BITS
WIDEST = 32_768  # 255² times this is still below FAR
MOST_ROWS = (1 << 31) - 1

_INT8 = np.dtype(np.int8)


class Searchable(Protocol):
    """What `Index` and a worker's view of the shared GPUs have in common."""

    def __len__(self) -> int: ...
    def add(self, rows: np.ndarray) -> None: ...
    def search(self, queries: np.ndarray, k: int, threads: int | None = None) -> Result: ...


MakeIndex = Callable[[Vectors], Searchable]


def checked(vectors: np.ndarray, name: str, width: int | None = None) -> np.ndarray:
    """The vectors, if they are 2-D int8 of the right width."""
    if not isinstance(vectors, np.ndarray):
        raise ValueError(f"{name} must be a 2-D int8 array, not a {type(vectors).__name__}")
    if vectors.ndim != 2 or vectors.dtype != _INT8:
        raise ValueError(f"{name} must be a 2-D int8 array, not {vectors.ndim}-D {vectors.dtype}")
    if width is not None and vectors.shape[1] != width:
        raise ValueError(f"{name} are {vectors.shape[1]} wide, but the index is {width} wide")
    return vectors


def checked_count(value: int, name: str) -> int:
    """The value as a plain int, if it is a whole number from 1 up."""
    if not isinstance(value, int | np.integer) or value < 1:
        raise ValueError(f"{name} must be a whole number of at least 1, not {value!r}")
    return operator.index(value)


def padded(vectors: np.ndarray, width: int) -> np.ndarray:
    """The vectors widened with zeros, which change no distance. Writable and in C order, so kernels compile once."""
    if vectors.shape[1] == width and vectors.flags.carray and type(vectors) is np.ndarray:
        return vectors
    wide = np.zeros((len(vectors), width), np.int8)
    wide[:, : vectors.shape[1]] = vectors
    return wide


def join(result: Result) -> np.ndarray:
    distances, rows = result
    keys: np.ndarray = distances << ROW_BITS | rows
    return keys


def split(keys: np.ndarray) -> Result:
    return keys >> ROW_BITS, keys & ROW_MASK


def merge(parts: list[Result], k: int) -> Result:
    """The k nearest among the results for disjoint sets of rows."""
    return split(np.sort(np.concatenate([join(part) for part in parts], axis=1), axis=1)[:, :k])
