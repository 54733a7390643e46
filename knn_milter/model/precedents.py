"""Labelled messages by their likeness, and the search for those that a new one is a near copy of.

The axes move at every refit, so this compares sets of word pairs instead.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numpy.typing import NDArray

from knn_milter.extract.likeness import DIGEST_BYTES, END_PAIRS, LIKENESS, NO_PAIR, SET_BITS, WORDS, Likenesses
from knn_milter.model.ledger import Ledger
from knn_milter.native.arrays import Integers
from knn_milter.native.emitting import intrinsic
from knn_milter.native.growing import Growing
from knn_milter.native.jit import helper, kernel

NEAR = 0.4  # Jaccard similarity
SAME_KIND = 0.05  # the least that is found, and only from the same sender
SPAM, HAM, WITHDRAWN = 1, -1, 0
PRECEDENT = np.dtype(
    [
        *((name, LIKENESS[name]) for name in LIKENESS.names or ()),
        ("id", "S32"),
        ("label", np.int8),
        ("user", np.int64),  # a `user_key`
        ("margin", np.float32),  # by a model that had not learned it
        # For reports only:
        ("at", np.float64),
        ("strike", np.int8),  # see `standing`
        ("is_overruled", np.bool_),  # by the administrator, so it counts only against its user
        ("is_private", np.bool_),  # it acts for no one but its user
        ("is_import", np.bool_),
        ("is_verified", np.bool_),
        ("links_elsewhere", np.bool_),
    ],
    align=True,
)
Rows = NDArray[np.void]

_FEW_PAIRS = 20  # so few alike are no evidence, unless the sender is the same as well
_AGREEING_BYTES = 3  # of two digests: nearly all near copies have so many, and nearly no other mail
_KEY = np.dtype([("digest", np.uint8, DIGEST_BYTES), ("sender", np.uint64)])
_LOW_BITS = np.uint64(0x7F7F7F7F7F7F7F7F)
# Pairs share bits, so a set holds more of them than it has bits on.
_PAIRS_BY_BITS = np.array([-SET_BITS * math.log(1 - bits / (SET_BITS + 1)) for bits in range(SET_BITS + 1)])


class Found(NamedTuple):
    rows: Integers
    similarities: NDArray[np.float64]


class Precedents(NamedTuple):
    rows: Rows
    keys: NDArray[np.uint64]  # what a search reads of every row, packed closely

    @classmethod
    def of(cls, rows: Rows) -> Precedents:
        return cls(rows, _keys_of(rows))

    def like(self, likeness: Likenesses) -> Found:
        """The rows that are near it, or of the same kind from the same sender; oldest first."""
        return Found(*_search(likeness, self.rows, self.keys))


class GrowingPrecedents:
    """It never changes a row that it has given out."""

    def __init__(self, start: Precedents) -> None:
        self._rows, self._keys = Growing(start.rows), Growing(start.keys)
        self._ledger, self._owns_rows = Ledger(start.rows["id"]), False

    def __len__(self) -> int:
        return len(self._rows.rows)

    def frozen(self) -> Precedents:
        self._owns_rows = False
        if len(self._keys.rows) < len(self):
            self._keys.extend(_keys_of(self._rows.rows[len(self._keys.rows) :]))
        return Precedents(self._rows.rows, self._keys.rows)

    def extend(self, rows: Rows) -> None:
        for at, example_id in enumerate(rows["id"].tolist(), len(self)):
            self._ledger.add(example_id.decode(), at)
        self._rows.extend(rows)

    def margins_of(self, example_id: str) -> list[float]:
        return [float(self._rows.rows["margin"][row]) for row in self._ledger.get(example_id)]

    def withdraw(self, example_id: str) -> None:
        if rows := self._ledger.pop(example_id):
            if not self._owns_rows:
                self._rows, self._owns_rows = Growing(self._rows.rows.copy()), True
            self._rows.rows["label"][rows] = WITHDRAWN


def _keys_of(rows: Rows) -> NDArray[np.uint64]:
    keys = np.empty(len(rows), _KEY)
    keys["digest"], keys["sender"] = rows["digest"], rows["sender"]
    return keys.view(np.uint64).reshape(-1, 3)


@intrinsic
def _bits_on(typing: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@helper
def _nonzero_bytes(word: np.uint64) -> np.uint64:
    """The top bit of each."""
    return ((word & _LOW_BITS) + _LOW_BITS | word) & ~_LOW_BITS


@helper
def _agreeing(ours: np.uint64, theirs: np.uint64) -> int:
    """The bytes that are equal and not empty."""
    return int(_bits_on(_nonzero_bytes(ours) & ~_nonzero_bytes(ours ^ theirs)))


@helper
def _similarity(ours: NDArray[np.uint64], theirs: NDArray[np.uint64], same_sender: bool) -> float:
    in_ours = in_theirs = in_either = 0
    for word in range(WORDS):
        in_ours += _bits_on(ours[word])
        in_theirs += _bits_on(theirs[word])
        in_either += _bits_on(ours[word] | theirs[word])
    if 0 < in_either == in_ours == in_theirs:
        return 1.0
    either = _PAIRS_BY_BITS[in_either]
    both = _PAIRS_BY_BITS[in_ours] + _PAIRS_BY_BITS[in_theirs] - either
    return float((both + 2) / (either + 2) if same_sender else both / max(either, _FEW_PAIRS))


@kernel
def _search(likeness: Likenesses, rows: Rows, keys: NDArray[np.uint64]) -> tuple[Integers, NDArray[np.float64]]:
    pairs, sender = likeness[0]["pairs"], np.uint64(likeness[0]["sender"])
    digest = likeness[0]["digest"].copy().view(np.uint64)
    found, similarities = [], []
    for row in range(len(keys)):
        same_sender = sender != 0 and keys[row, 2] == sender
        if same_sender or _agreeing(digest[0], keys[row, 0]) + _agreeing(digest[1], keys[row, 1]) >= _AGREEING_BYTES:
            similarity = _similarity(pairs, rows[row]["pairs"], same_sender)
            if rows[row]["label"] != WITHDRAWN and similarity >= (SAME_KIND if same_sender else NEAR):
                found.append(row)
                similarities.append(similarity)
    return np.array(found), np.array(similarities)


@helper
def _share_held(bits: NDArray[np.uint16], pairs: NDArray[np.uint64]) -> float:
    held = total = 0
    for bit in bits:
        if bit != NO_PAIR:
            total += 1
            held += pairs[bit // 64] >> np.uint64(bit % 64) & np.uint64(1) != 0
    return held / total if total else 1.0


@helper
def _has_subject(theirs: NDArray[np.uint16], ours: NDArray[np.uint16]) -> bool:
    held = total = 0
    for at in range(END_PAIRS):
        if theirs[at] != NO_PAIR:
            total += 1
            for bit in ours:
                if bit == theirs[at]:
                    held += 1
                    break
    return 2 * held >= total if total else bool(ours[0] == NO_PAIR)


@kernel
def holds_all_parts(likeness: Likenesses, rows: Rows, found: Integers) -> NDArray[np.bool_]:
    """For each of the rows found, whether the message has both its ends, and its subject or else all its opening.

    Two short messages share most of their pairs if they have the same footer or banner. They differ at one end.
    """
    ours, held = likeness[0], np.empty(len(found), np.bool_)
    for at, row in enumerate(found):
        least_opening = 0.4 if _has_subject(rows[row]["subject"], ours["subject"]) else 0.9
        opening = _share_held(rows[row]["opening"], ours["pairs"])
        held[at] = opening >= least_opening and _share_held(rows[row]["ending"], ours["pairs"]) >= 0.5
    return held
