"""Finds the reported messages that a new one is a near copy of.

The axes move at every refit, so this compares sets of word pairs instead, by MinHash. Pairs that are common in the
site's ham are left out: two short messages are not alike because a list gave them the same footer.
"""

import zlib
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from knn_milter.example import Claim
from knn_milter.extract.tokens import BITS, Ids
from knn_milter.knn.arrays import Flags
from knn_milter.knn.jit import kernel
from knn_milter.model.growing import Growing

BINS = 64
NEAR = 0.45  # Jaccard similarity
SAME_KIND = 0.1  # enough for a user's own report on the same sender, where another user disagrees
_EMPTY = 0xFFFF
_SHIFT = BITS - 6
_KEYS = 12  # bins under which a report can be found, besides its sender
_WALK = 64  # the newest reports that are tried under each key
_MASK = (1 << BITS) - 1

Signature = NDArray[np.uint16]
REPORT = np.dtype(
    [("signature", np.uint16, BINS), ("sender", np.uint32), ("user", np.uint32), ("label", np.int8), ("id", "S32")],
    align=True,
)  # a label is 1 for spam, -1 for ham, and 0 once withdrawn


class Match(NamedTuple):
    id: str
    spam: bool
    similarity: float
    user: int
    same_sender: bool


def name_key(name: bytes) -> int:
    return zlib.crc32(name)


def _user_key(user: str) -> int:
    return name_key(user.encode(errors="surrogatepass"))


@kernel
def sign(pairs: Ids, common: Flags, signature: Signature) -> None:
    signature[:] = _EMPTY
    for pair in pairs:
        if not common[pair & _MASK]:
            place = (pair & _MASK) >> _SHIFT
            signature[place] = min(signature[place], pair & (1 << _SHIFT) - 1)


@kernel
def _keys(signature: Signature, sender: int) -> Ids:
    keys, size = np.empty(_KEYS + 1, np.uint32), 1
    keys[0] = sender & _MASK
    for place in range(BINS):
        if signature[place] != _EMPTY and size <= _KEYS:
            keys[size] = place << _SHIFT | signature[place]
            size += 1
    return keys[:size]


@kernel
def _chain(reports: NDArray[np.void], first: int, heads: NDArray[np.int32], links: NDArray[np.int32]) -> None:
    for row in range(first, len(reports)):
        for slot, key in enumerate(_keys(reports[row]["signature"], reports[row]["sender"])):
            links[row, slot], heads[key] = heads[key], row * (_KEYS + 1) + slot


@kernel
def _search(
    pairs: Ids, common: Flags, sender: int, reports: NDArray[np.void], heads: NDArray[np.int32],
    links: NDArray[np.int32], found: NDArray[np.float64],
) -> int:  # fmt: skip
    signature, size = np.empty(BINS, np.uint16), 0
    sign(pairs, common, signature)
    for key in _keys(signature, sender):
        entry = heads[key]
        for _ in range(_WALK):
            if entry < 0:
                break
            row, slot = divmod(entry, _KEYS + 1)
            entry, theirs = links[row, slot], reports[row]["signature"]
            both = either = 0
            for place in range(BINS):
                both += (signature[place] == theirs[place]) & (theirs[place] != _EMPTY)
                either += (signature[place] != _EMPTY) | (theirs[place] != _EMPTY)
            same_sender = sender != 0 and reports[row]["sender"] == sender
            # A few words alike are no evidence, unless the sender is the same as well.
            similarity = (both + 2) / (either + 2) if same_sender else both / max(either, 12)
            if reports[row]["label"] and similarity >= (SAME_KIND if same_sender else NEAR):
                found[0, size], found[1, size] = row, similarity
                size += 1
    return size


def report_row(name: str, pairs: Ids, common: Flags, sender: int, claim: Claim) -> tuple[Any, ...]:
    signature = np.empty(BINS, np.uint16)
    sign(pairs, common, signature)
    return signature, sender, _user_key(claim.user), 1 if claim.spam else -1, name.encode()


class Reports:
    def __init__(self, reports: NDArray[np.void], common: Flags) -> None:
        self.common = common
        self._reports = Growing(reports)
        self._links = Growing(np.empty((len(reports), _KEYS + 1), np.int32))
        self._heads = np.full(1 << BITS, -1, np.int32)
        self._found = np.empty((2, (_KEYS + 1) * _WALK))
        if len(reports):
            _chain(reports, 0, self._heads, self._links.rows)

    @property
    def rows(self) -> NDArray[np.void]:
        return self._reports.rows

    def add(self, name: str, pairs: Ids, sender: bytes, claim: Claim) -> None:
        self._reports.append(report_row(name, pairs, self.common, name_key(sender), claim))
        self._links.append(-1)
        _chain(self.rows, len(self.rows) - 1, self._heads, self._links.rows)

    def withdraw(self, row: int) -> None:
        self.rows["label"][row] = 0

    def matches(self, pairs: Ids, sender: bytes) -> list[Match]:
        """The newest first."""
        key, rows = name_key(sender), self.rows
        size = _search(pairs, self.common, key, rows, self._heads, self._links.rows, self._found)
        if not size:
            return []
        similarities = dict(zip(*self._found[:, :size].tolist(), strict=True))
        newest = sorted(similarities, reverse=True)
        fields = rows[list(map(int, newest))][["sender", "user", "label", "id"]].tolist()
        return [
            Match(name.decode(), label > 0, similarities[row], user, sender == key != 0)
            for row, (sender, user, label, name) in zip(newest, fields, strict=True)
        ]


def deciding(matches: list[Match], user: str) -> tuple[Match | None, bool]:
    """The report that a message for this user follows, and whether it is the user's own."""
    key = _user_key(user)
    own = [match for match in matches if user and match.user == key]
    disputed = own and any(match.user != key and match.spam != own[0].spam for match in matches)
    for candidates, is_own in ((own, True), (matches, False)):
        near = [match for match in candidates if match.similarity >= NEAR or (is_own and disputed)]
        if near:
            best = max(match.similarity for match in near)
            return next(match for match in near if match.similarity >= best - 0.15), is_own
    return None, False
