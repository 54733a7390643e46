"""What a message would score if its text were only its worst stretch, so that no padding can outweigh spam.

The stretch may lie anywhere: in the visible text, in hidden text, or in an alternative that is not shown. It can only
raise a margin. Long commercial ham has stretches that read like spam too, so one counts in full only if something
else points to padding: another stretch is plain ham, or the headers alone are plain spam.
"""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from knn_milter.extract.tokens import (
    BODY_TOKENS,
    FILE_NAME,
    GRAM_BYTES,
    IN_TEXT_GRAM,
    MARKUP,
    MARKUP_BYTES,
    NAME_BYTES,
    SUBJECT_BYTES,
    TEXT_GRAMS,
    WORD,
    Ids,
    four_grams,
    link_features,
    words,
)  # fmt: skip
from knn_milter.mail.content import Content
from knn_milter.model import axes
from knn_milter.model.weights import SQUARE, WEIGHT
from knn_milter.native.arrays import Floats
from knn_milter.native.bytewise import Bytes
from knn_milter.native.jit import helper, kernel

_BLOCK_BYTES, _LONGEST_WORD = 100, 30  # a block ends at a space if it can
_LONGEST = GRAM_BYTES // _BLOCK_BYTES  # blocks in a stretch: as much as the weights were fitted on
_LENGTHS = (1, 2, 3, 4, 6, 8, 11, 15, _LONGEST)
_HAM_LENGTH = 10
_SPACE = ord(" ")
_GRAM_OVERLAP = 3
_WORDS, _GRAMS = 0, 2  # where the two sums of each family start in a row: of WEIGHT, and of SQUARE
_WORDS_SHARE, _GRAMS_SHARE = float(axes.BLEND[BODY_TOKENS]), float(axes.BLEND[TEXT_GRAMS])
_TEXT_SHARE = _WORDS_SHARE + _GRAMS_SHARE
_SEEN_MASK = 0xFFFF

# A stretch's margin is discounted by this much without a sign of padding, and by the least with a clear one.
_MOST_DISCOUNT, _LEAST_DISCOUNT = 0.45, 0.03
_HAM_STRETCH = (-0.5, -0.95)  # the axes of the most innocent stretch: no sign, and a clear one
_SPAM_HEADERS = (0.55, 0.95)  # the other axes, likewise
_LOWEST_THRESHOLD = 0.4  # a site with a lower theta has seen too little spam for a stretch to mean as much
_HOPELESS_HEADERS = -0.8

Sums = NDArray[np.float64]


def worst_margin(
    table: Floats, content: Content, margins: Mapping[str, float], prior: float, threshold: float
) -> float:
    """The axes' `margins` and `prior` are the whole message's."""
    of_headers = prior - _WORDS_SHARE * margins[axes.BODY_TOKENS.name] - _GRAMS_SHARE * margins[axes.TEXT_GRAMS.name]
    headers = of_headers / (1 - _TEXT_SHARE)
    text = b" ".join((content.text, content.hidden, *content.alternatives))
    if headers < _HOPELESS_HEADERS or len(text) < 2 * _BLOCK_BYTES:
        return -math.inf
    worst, most_innocent = _extremes(table, text, content.subject, content.markup, content.attachments, content.links)
    sign = max(_progress(most_innocent / _TEXT_SHARE, *_HAM_STRETCH), _progress(headers, *_SPAM_HEADERS))
    discount = _MOST_DISCOUNT + sign * (_LEAST_DISCOUNT - _MOST_DISCOUNT) + max(_LOWEST_THRESHOLD - threshold, 0)
    return of_headers + worst - discount


def _progress(value: float, start: float, end: float) -> float:
    return min(max((value - start) / (end - start), 0.0), 1.0)


@helper
def _add_up(table: Floats, ids: Ids, last_seen: NDArray[np.uint16], block: int, sums: Sums, column: int) -> None:
    """A feature counts once in a stretch, as it does in a message."""
    weight = square = np.float32(0)
    for feature in ids:
        is_new = block - last_seen[feature & _SEEN_MASK] >= _LONGEST
        last_seen[feature & _SEEN_MASK] = block if is_new else last_seen[feature & _SEEN_MASK]
        weight += table[feature, WEIGHT] * is_new
        square += table[feature, SQUARE] * is_new
    sums[column] += weight
    sums[column + 1] += square


@helper
def _running_sums(table: Floats, text: Bytes, ids: Ids, last_seen: NDArray[np.uint16], sums: Sums) -> int:
    """Row n gets the sums of the first n blocks. Returns the number of blocks."""
    at = blocks = 0
    while at < len(text):
        end = min(at + _BLOCK_BYTES, len(text))
        while end < min(len(text), at + _BLOCK_BYTES + _LONGEST_WORD) and text[end] != _SPACE:
            end += 1
        blocks += 1
        for column in range(sums.shape[1]):
            sums[blocks, column] = sums[blocks - 1, column]
        stamp, overlap = 2 * _LONGEST + blocks, min(at, _GRAM_OVERLAP)
        _add_up(table, ids[: words(text, at, end, WORD, BODY_TOKENS, ids, 0)], last_seen, stamp, sums[blocks], _WORDS)
        size = four_grams(text, at - overlap, end, IN_TEXT_GRAM, TEXT_GRAMS, ids, 0)
        _add_up(table, ids[overlap:size], last_seen, stamp, sums[blocks], _GRAMS)
        at = end
    return blocks


@helper
def _margin(sums: Sums, first: int, last: int, context: Sums) -> float:
    """What the two axes of the text add to the blend, for these blocks with the features of `context`."""
    margin = 0.0
    for column, share in ((_WORDS, _WORDS_SHARE), (_GRAMS, _GRAMS_SHARE)):
        weight = context[column] + sums[last, column] - sums[first, column]
        square = context[column + 1] + sums[last, column + 1] - sums[first, column + 1]
        margin += share * weight / np.sqrt(max(square, 1.0))
    return margin


@kernel(fastmath=True)
def _extremes(
    table: Floats, text: bytes, subject: bytes, markup: bytes, attachments: bytes, links: bytes
) -> tuple[float, float]:
    """The margins of the worst stretch and of the most innocent one."""
    ids, last_seen = np.empty(2 * GRAM_BYTES, np.uint32), np.zeros(_SEEN_MASK + 1, np.uint16)
    # Padding may bring links of its own, so a stretch is tried both with the message's and without.
    nothing, without_links, with_links = np.zeros(4), np.zeros(4), np.zeros(4)
    subject_end = min(len(subject), SUBJECT_BYTES)
    size = four_grams(subject, 0, subject_end, IN_TEXT_GRAM, TEXT_GRAMS, ids, 0)
    _add_up(table, ids[:size], last_seen, _LONGEST, without_links, _GRAMS)
    size = words(subject, 0, subject_end, WORD, BODY_TOKENS, ids, 0)
    size = words(markup, 0, min(len(markup), MARKUP_BYTES), MARKUP, BODY_TOKENS, ids, size)
    size = words(attachments, 0, min(len(attachments), NAME_BYTES), FILE_NAME, BODY_TOKENS, ids, size)
    _add_up(table, ids[:size], last_seen, _LONGEST, without_links, _WORDS)
    with_links[:] = without_links
    _add_up(table, ids[: link_features(links, ids, 0)], last_seen, _LONGEST, with_links, _WORDS)

    sums = np.zeros((len(text) // _BLOCK_BYTES + 2, 4))
    blocks = _running_sums(table, text, ids, last_seen, sums)
    worst, most_innocent = -1e9, 1e9
    for first in range(blocks):
        for length in _LENGTHS:
            last = min(first + length, blocks)
            worst = max(worst, _margin(sums, first, last, with_links), _margin(sums, first, last, without_links))
        if first == 0 or first + _HAM_LENGTH <= blocks:
            most_innocent = min(most_innocent, _margin(sums, first, min(first + _HAM_LENGTH, blocks), nothing))
    return worst, most_innocent
