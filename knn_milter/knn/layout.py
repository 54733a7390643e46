"""The references as the CPU scan wants them.

Columns are taken in groups of four, one int32 word. The four groups that vary most are the head, the rest the tail.
References are sorted by their position along the head's principal direction and cut into blocks of 32, each stored
group by group, so that one vector load holds a group of all 32. Bytes are stored plus 128, as `simd.dot` needs.
Appended references follow the sorted blocks in arrival order.
"""

from typing import NamedTuple

import numpy as np
from numba import int32

from knn_milter.knn import outline
from knn_milter.knn.arrays import ROW_BITS, ROW_MASK, padded
from knn_milter.knn.simd import LANES
from knn_milter.native.arrays import aligned_zeros
from knn_milter.native.jit import helper, kernel

HEAD_GROUPS = 4
HEAD_SIZE = (HEAD_GROUPS + 1) * LANES
_SAMPLE = 256
OUTLINE_BYTES = 32 << 20  # tails larger than this outgrow the cache, and get outlines


class Layout(NamedTuple):
    heads: np.ndarray  # for each block: the head's groups, then its squared norms
    tails: np.ndarray  # for each block: the tail's groups, the whole squared norms, then the row numbers
    outlines: np.ndarray  # for each sorted block, or for none: see outline.py
    edges: np.ndarray  # the positions at which the sorted blocks begin, and at which the last one ends
    columns: np.ndarray  # the columns in the order stored
    direction: np.ndarray  # a whole-number weight for each column of the head
    size: int  # references in use; a search never counts the slots beyond, so they can be filled meanwhile

    @property
    def capacity(self) -> int:
        return len(self.heads) // HEAD_SIZE * LANES


def stored_width(width: int) -> int:
    """A whole head, and an even number of groups since the scan takes two at a time."""
    return max(4 * HEAD_GROUPS, -(-width // 8) * 8)


def build(references: np.ndarray) -> Layout:
    """Lay the references out, with room to append a few before it pays to sort again."""
    size, width = len(references), stored_width(references.shape[1])
    references = padded(references, width)
    columns, direction = _strongest(references[:: max(1, size // _SAMPLE)])
    keys = np.sort(positions(references, columns, direction) << ROW_BITS | np.arange(size))
    in_blocks = keys[: size // LANES * LANES]
    edges = np.append(in_blocks[::LANES], in_blocks[-1:] if len(in_blocks) else 0) >> ROW_BITS
    blocks = (size + size // 16) // LANES + 8
    heads = aligned_zeros(blocks * HEAD_SIZE)
    tail_groups = width // 4 - HEAD_GROUPS
    tails = aligned_zeros(blocks * (tail_groups + 2) * LANES)
    layout = Layout(heads, tails, tails[:0], edges, columns, direction, 0)
    _fill(layout, references, keys & ROW_MASK)
    if 4 * tail_groups * size > OUTLINE_BYTES:
        layout = layout._replace(outlines=aligned_zeros(size // LANES * outline.words_a_block(tail_groups)))
        outline.fill(layout.outlines, tails, tail_groups)
    return layout._replace(size=size)


def append(layout: Layout, rows: np.ndarray) -> Layout:
    """The layout with more references, which must fit its capacity. The old one stays valid."""
    _fill(layout, padded(rows, len(layout.columns)), np.arange(len(rows)))
    return layout._replace(size=layout.size + len(rows))


def _strongest(sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The order of the columns and the head's direction. They decide the speed only: any choice is exact."""
    centred = sample.astype(np.float32)
    centred -= centred.sum(axis=0) / max(1, len(sample))
    spread = np.einsum("ij,ij->j", centred, centred).reshape(-1, 4).sum(axis=1)
    columns = (4 * np.argsort(-spread, kind="stable")[:, None] + np.arange(4)).ravel()
    head = centred[:, columns[: 4 * HEAD_GROUPS]]
    principal = np.linalg.eigh(head.T @ head)[1][:, -1]
    return columns, np.rint(127 * principal).astype(np.int64)


@helper
def locate(vector: np.ndarray, columns: np.ndarray, direction: np.ndarray) -> int:
    """Where a vector of the stored width lies along the direction."""
    position = 0
    for place in range(4 * HEAD_GROUPS):
        position += direction[place] * vector[np.uintp(columns[place])]
    return position


@kernel
def positions(vectors: np.ndarray, columns: np.ndarray, direction: np.ndarray) -> np.ndarray:
    result = np.empty(len(vectors), np.int64)
    for row in range(len(vectors)):
        result[row] = locate(vectors[row], columns, direction)
    return result


@kernel(locals={"norm": int32})
def _fill(layout: Layout, vectors: np.ndarray, order: np.ndarray) -> None:
    """Write the vectors, in the given order, into the slots from `layout.size` on."""
    heads, tails, columns = layout.heads, layout.tails, layout.columns
    words = vectors.view(np.int32)
    tail_groups = words.shape[1] - HEAD_GROUPS
    for step, row in enumerate(order):
        block, lane = divmod(layout.size + step, LANES)
        head = block * HEAD_SIZE + lane
        tail = block * (tail_groups + 2) * LANES + lane
        for group in range(HEAD_GROUPS):
            heads[head + group * LANES] = words[row, columns[4 * group] >> 2] ^ 0x80808080
        for group in range(tail_groups):
            word = words[row, np.uintp(columns[np.uintp(4 * (HEAD_GROUPS + group))] >> 2)]
            tails[np.uintp(tail + group * LANES)] = word ^ 0x80808080
        norm = 0
        for place in range(4 * HEAD_GROUPS):
            norm += vectors[row, np.uintp(columns[place])] ** 2
        heads[head + HEAD_GROUPS * LANES] = norm
        norm = 0
        for column in range(vectors.shape[1]):
            norm += vectors[row, column] * vectors[row, column]
        tails[tail + tail_groups * LANES] = norm
        tails[tail + (tail_groups + 1) * LANES] = layout.size + row
