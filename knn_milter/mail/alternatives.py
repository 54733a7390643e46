"""Which of the alternatives in a message its reader is shown."""

import functools
from collections.abc import Mapping, Sequence

from knn_milter.mail.parts import Part
from knn_milter.mail.reading import Reading

SHOWN = -1
_NOTHING, _OTHER_TEXT, _PLAIN, _HTML = range(4)  # how much mail clients prefer each
_MERITS = {b"text/html": _HTML, b"text/plain": _PLAIN}


@functools.lru_cache(256)  # most mail has one of a few structures
def _branches(parents: tuple[int, ...], offers_choice: tuple[bool, ...], own_merits: tuple[int, ...]) -> list[int]:
    merits = list(own_merits)
    best: dict[int, int] = {}  # each multipart's child
    for at in range(len(parents) - 1, 0, -1):
        parent = parents[at]
        if parent >= 0 and merits[at] > merits[parent]:
            merits[parent], best[parent] = merits[at], at
    branches = [SHOWN] * len(parents)
    for at, parent in enumerate(parents):
        if parent >= 0:
            branches[at] = branches[parent]
            gives_way = merits[at] == _NOTHING and merits[parent] != _HTML
            if offers_choice[parent] and best.get(parent) != at and not gives_way and branches[at] == SHOWN:
                branches[at] = at
    return branches


def unshown_branches(parts: list[Part], readings: Mapping[int, Reading]) -> Sequence[int]:
    """For each part, the place of the alternative that holds it and is not shown; or SHOWN.

    The last alternative in HTML is shown, or else the last in plain text. One without text gives way to one with
    text, but its pictures and links still count as shown.
    """
    merits = [_NOTHING] * len(parts)
    for at, reading in readings.items():
        if reading.text:
            merits[at] = _MERITS.get(parts[at].type, _OTHER_TEXT)
    offers_choice = tuple([part.type == b"multipart/alternative" for part in parts])
    return _branches(tuple([part.parent for part in parts]), offers_choice, tuple(merits))
