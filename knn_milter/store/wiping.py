"""Zeroing every byte of an LMDB file that holds no present data, while others use the store.

LMDB wipes nothing: what was deleted stays in free pages, and in the unused middle of pages that are in use. Even its
compacting copy keeps the latter. A fresh file would need as much room again, and would strand whoever has the old one
open. So this walks the trees, by the layout of LMDB's data format 1, and writes only once the pages that it has found
are as many as LMDB says there are.
"""

import mmap
import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_PAGE_HEAD = struct.Struct("@NHHHH")  # number, unused, flags, and where the unused middle starts and ends
_NODE_HEAD = struct.Struct("@IHH")  # a value's size or a child's page, flags or the rest of that page, the key's size
_META = struct.Struct("@IIPN")  # magic, version, address, map size. Then two trees, the last page and the transaction.
_TREE = struct.Struct("@IHHNNNNN")
_NUMBER, _OVERFLOW_PAGES = struct.Struct("@N"), struct.Struct("@NHHI")
_MAGIC, _VERSION = 0xBEEFC0DE, 1
_META_PAGES = 2
_BRANCH_PAGE, _LEAF_PAGE = 1, 2
_IS_OVERFLOWING, _IS_TREE = 1, 2
_CHUNK_BYTES = 1 << 20

Span = tuple[int, int]  # the start and the end of some bytes


class UnknownLayout(Exception):
    """Nothing has been written."""


class _Tree(NamedTuple):
    page_size: int  # only in the tree of free pages
    flags: int
    depth: int
    branch_pages: int
    leaf_pages: int
    overflow_pages: int
    entries: int
    root: int


def wipe(path: Path) -> None:
    """The caller holds the write lock, and no reader is in an earlier transaction than the last."""
    with open(path, "rb+") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
        at = 0
        for start, end in [*sorted(_Walk(data).used()), (len(data), len(data))]:
            for chunk in range(at, start, _CHUNK_BYTES):
                size = min(start - chunk, _CHUNK_BYTES)
                if data[chunk : chunk + size] != bytes(size):  # a hole in the file stays one
                    os.pwrite(file.fileno(), bytes(size), chunk)
            at = max(at, end)
        os.fsync(file.fileno())


class _Walk:
    def __init__(self, data: mmap.mmap) -> None:
        self._data, trees_at = data, _PAGE_HEAD.size + _META.size
        if _META.unpack_from(data, _PAGE_HEAD.size)[:2] != (_MAGIC, _VERSION):
            raise UnknownLayout("it is not of LMDB's data format 1")
        self._size = self._tree_at(trees_at).page_size
        transaction_at = trees_at + 2 * _TREE.size + _NUMBER.size
        newest = max((0, self._size), key=lambda meta: _NUMBER.unpack_from(data, meta + transaction_at))
        self._trees = [self._tree_at(newest + trees_at), self._tree_at(newest + trees_at + _TREE.size)]

    def used(self) -> list[Span]:
        spans = [(0, _META_PAGES * self._size)]
        while self._trees:
            tree, self._pages = self._trees.pop(), 0
            spans += self._of_page(tree.root) if tree.depth else ()
            if self._pages != tree.branch_pages + tree.leaf_pages + tree.overflow_pages:
                raise UnknownLayout("its pages are not as many as it says")
        return spans

    def _tree_at(self, offset: int) -> _Tree:
        return _Tree(*_TREE.unpack_from(self._data, offset))

    def _of_page(self, number: int) -> Iterator[Span]:
        start = number * self._size
        own_number, _, flags, middle_start, middle_end = _PAGE_HEAD.unpack_from(self._data, start)
        if own_number != number or flags not in (_BRANCH_PAGE, _LEAF_PAGE):
            raise UnknownLayout(f"page {number} is of an unknown kind")
        self._pages += 1
        yield from ((start, start + middle_start), (start + middle_end, start + self._size))
        for (node,) in struct.iter_unpack("H", self._data[start + _PAGE_HEAD.size : start + middle_start]):
            low, high, key_size = _NODE_HEAD.unpack_from(self._data, start + node)
            value_at = start + node + _NODE_HEAD.size + key_size
            if flags == _BRANCH_PAGE:
                yield from self._of_page(high << 32 | low)
            elif high == _IS_OVERFLOWING:
                yield self._of_overflow(*_NUMBER.unpack_from(self._data, value_at), size=low)
            elif high == _IS_TREE:
                self._trees.append(self._tree_at(value_at))
            elif high:
                raise UnknownLayout(f"page {number} has an unknown kind of entry")

    def _of_overflow(self, number: int, *, size: int) -> Span:
        start = number * self._size
        own_number, _, _, pages = _OVERFLOW_PAGES.unpack_from(self._data, start)
        if own_number != number:
            raise UnknownLayout(f"page {number} is of an unknown kind")
        self._pages += pages
        return start, start + _PAGE_HEAD.size + size
