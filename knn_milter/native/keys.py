"""Names as kernels see them: each is one number, its key. Tables map keys to numbers."""

from collections.abc import Mapping

import numpy as np

from knn_milter.native.arrays import Integers
from knn_milter.native.bytewise import LOWER_CASE, Bytes
from knn_milter.native.parts import NONE, inlined

_BASE = 257
_KEY_MASK = (1 << 62) - 1
_SCATTER = 0x1E3779B97F4A7C15
_SLOT_SHIFT = 40

Table = Integers  # open addressing: rows of a key and its number, and a key of 0 where a row is free


def key(name: str) -> int:
    state = 0
    for byte in name.encode():
        state = (state * _BASE + byte) & _KEY_MASK
    return state


def keys(names: str) -> tuple[int, ...]:
    return tuple(key(name) for name in names.split())


def table(numbers: Mapping[str, int]) -> Table:
    size = 1 << (2 * len(numbers)).bit_length()
    rows = [(0, NONE)] * size
    for name, number in numbers.items():
        name_key = key(name)
        row = ((name_key * _SCATTER) >> _SLOT_SHIFT) % size
        while rows[row][0]:
            row = (row + 1) % size
        rows[row] = name_key, number
    return np.array(rows, np.int64)


@inlined
def extended(name: int, byte: int) -> int:
    """The key of a name with one more byte."""
    return (name * _BASE + byte) & _KEY_MASK


@inlined
def slot(name: int, size: int) -> int:
    """A place for a key in a table whose size is a power of two."""
    return ((name * _SCATTER) >> _SLOT_SHIFT) & (size - 1)


@inlined
def look_up(rows: Table, name: int) -> int:
    """The number of a key, or NONE."""
    row = slot(name, len(rows))
    while rows[row, 0] and rows[row, 0] != name:
        row = (row + 1) & (len(rows) - 1)
    return int(rows[row, 1])


@inlined
def read_name(text: Bytes, at: int, end: int, stops: Bytes) -> tuple[int, int]:
    """The key of the name at `at` in lower case, and where it ends: at a byte of the `byte_set` `stops`."""
    name = 0
    while at < end and not stops[text[np.uint64(at)]]:
        name = name * _BASE + LOWER_CASE[text[np.uint64(at)]]
        at += 1
    return name & _KEY_MASK, at
