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
from knn_milter.native import chars
from knn_milter.native.arrays import Floats
from knn_milter.native.bytewise import Bytes
from knn_milter.native.jit import helper, kernel

_BLOCK_BYTES, _LONGEST_WORD = 100, 30  # a block ends at a space if it can
_LONGEST = GRAM_BYTES // _BLOCK_BYTES  # blocks in a stretch: as much as the weights were fitted on
_LENGTHS = (1, 2, 3, 4, 6, 8, 11, 15, _LONGEST)
_GRAM_OVERLAP = 3
# What goes with a stretch: the message's other words, those with its links, its subject's 4-grams, or nothing.
_WORDS, _LINKS, _GRAMS, _NOTHING = range(4)
_WORDS_SHARE, _GRAMS_SHARE = float(axes.BLEND[BODY_TOKENS]), float(axes.BLEND[TEXT_GRAMS])
_TEXT_SHARE = _WORDS_SHARE + _GRAMS_SHARE

# A stretch is discounted by this much without a sign of padding, and by the least with a clear one.
_MOST_DISCOUNT, _LEAST_DISCOUNT = 0.35, -0.2
_HAM_STRETCH = (-0.5, -1.5)  # the axes of the most innocent stretch: no sign, and a clear one
_SPAM_HEADERS = (0.7, 1.6)  # the other axes, likewise
_CHANCE = 0.3  # a further discount for one block, since short stretches vary most by chance
_LOWEST_THRESHOLD = 0.4  # a site with a lower theta has seen too little spam for a stretch to mean as much
_HOPELESS_HEADERS = -0.8
_WORDS_MAY_FALL_SHORT = 0.2  # by more than this, and the 4-grams, which cost far more, are not tried

Sums = NDArray[np.float64]  # the last axis has WEIGHT and SQUARE
Stamps = NDArray[np.uint16]


def worst_margin(
    table: Floats, content: Content, margins: Mapping[str, float], prior: float, threshold: float, enough: float
) -> float:
    """The axes' `margins` and `prior` are the whole message's."""
    of_text = _WORDS_SHARE * margins[axes.BODY_TOKENS.name] + _GRAMS_SHARE * margins[axes.TEXT_GRAMS.name]
    of_headers = prior - of_text
    headers = of_headers / (1 - _TEXT_SHARE)
    text = b" ".join((content.text, content.hidden, *content.alternatives))
    if headers < _HOPELESS_HEADERS or len(text) < 2 * _BLOCK_BYTES:
        return -math.inf
    caution = max(_LOWEST_THRESHOLD - threshold, 0.0)
    needed = enough + caution - of_headers
    context = content.subject, content.markup, content.attachments, content.links
    return of_headers + _worst_stretch(table, text, *context, headers, needed) - caution


@helper
def _progress(value: float, span: tuple[float, float]) -> float:
    return min(max((value - span[0]) / (span[1] - span[0]), 0.0), 1.0)


@helper
def _add_up(table: Floats, ids: Ids, last_seen: Stamps, stamp: int, sums: Sums) -> None:
    """A feature counts once in a stretch, as it does in a message. `stamp` rises by one with each block."""
    weight = square = np.float32(0)
    for feature in ids:
        place = np.uint16(feature)  # its low bits
        is_new = stamp - np.int64(last_seen[place]) >= _LONGEST
        last_seen[place] = stamp if is_new else last_seen[place]
        weight += table[feature, WEIGHT] * is_new
        square += table[feature, SQUARE] * is_new
    sums[WEIGHT] += weight
    sums[SQUARE] += square


@helper
def _running_sums(table: Floats, text: Bytes, family: int, ids: Ids, last_seen: Stamps, stamp: int, sums: Sums) -> int:
    """Row n gets one family's sums over the first n blocks. Returns the number of blocks."""
    at = blocks = 0
    while at < len(text):
        end = min(at + _BLOCK_BYTES, len(text))
        while end < min(len(text), at + _BLOCK_BYTES + _LONGEST_WORD) and text[end] != chars.SPACE:
            end += 1
        if family == BODY_TOKENS:
            first, last = 0, words(text, at, end, WORD, BODY_TOKENS, ids, 0)
        else:
            first = min(at, _GRAM_OVERLAP)
            last = four_grams(text, at - first, end, IN_TEXT_GRAM, TEXT_GRAMS, ids, 0)
        at, blocks = end, blocks + 1
        sums[blocks, WEIGHT], sums[blocks, SQUARE] = sums[blocks - 1, WEIGHT], sums[blocks - 1, SQUARE]
        _add_up(table, ids[first:last], last_seen, stamp + blocks, sums[blocks])
    return blocks


@helper
def _axis(sums: Sums, first: int, last: int, context: Sums) -> float:
    """The margin of these blocks, together with the features of `context`."""
    weight = context[WEIGHT] + sums[last, WEIGHT] - sums[first, WEIGHT]
    square = context[SQUARE] + sums[last, SQUARE] - sums[first, SQUARE]
    return float(np.float32(weight) / np.sqrt(np.float32(max(square, 1.0))))


@helper
def _discounted(of_words: Sums, of_grams: Sums, blocks: int, contexts: Sums, headers: float) -> float:
    """What the worst stretch adds to the blend."""
    worst, most_innocent = -1e9, 1e9
    for first in range(blocks):
        for length in _LENGTHS:
            if first > 0 and first + length > blocks:
                break
            last = min(first + length, blocks)
            # Padding may bring links of its own, so a stretch is tried both with the message's and without.
            by_words = max(
                _axis(of_words, first, last, contexts[_WORDS]), _axis(of_words, first, last, contexts[_LINKS])
            )
            by_grams = _axis(of_grams, first, last, contexts[_GRAMS])
            worst = max(worst, _WORDS_SHARE * by_words + _GRAMS_SHARE * by_grams - _CHANCE / math.sqrt(length))
        if first == 0 or first + _LONGEST <= blocks:
            last = min(first + _LONGEST, blocks)
            by_words = _axis(of_words, first, last, contexts[_NOTHING])
            by_grams = _axis(of_grams, first, last, contexts[_NOTHING])
            most_innocent = min(most_innocent, (_WORDS_SHARE * by_words + _GRAMS_SHARE * by_grams) / _TEXT_SHARE)
    sign_of_padding = max(_progress(most_innocent, _HAM_STRETCH), _progress(headers, _SPAM_HEADERS))
    return worst - (_MOST_DISCOUNT + sign_of_padding * (_LEAST_DISCOUNT - _MOST_DISCOUNT))


@kernel(fastmath=True)
def _worst_stretch(
    table: Floats, text: bytes, subject: bytes, markup: bytes, attachments: bytes, links: bytes, headers: float,
    needed: float,
) -> float:  # fmt: skip
    """It is exact only if it comes near what is `needed` for spam."""
    ids, last_seen = np.empty(2 * GRAM_BYTES, np.uint32), np.zeros(1 << 16, np.uint16)
    contexts, sums = np.zeros((4, 2)), np.zeros((2, len(text) // _BLOCK_BYTES + 2, 2))
    of_words, of_grams, subject_end = sums[0], sums[1], min(len(subject), SUBJECT_BYTES)

    size = words(subject, 0, subject_end, WORD, BODY_TOKENS, ids, 0)
    size = words(markup, 0, min(len(markup), MARKUP_BYTES), MARKUP, BODY_TOKENS, ids, size)
    size = words(attachments, 0, min(len(attachments), NAME_BYTES), FILE_NAME, BODY_TOKENS, ids, size)
    for context in (_WORDS, _LINKS):
        _add_up(table, ids[:size], last_seen, (context + 1) * _LONGEST, contexts[context])
    _add_up(table, ids[: link_features(links, ids, 0)], last_seen, 2 * _LONGEST, contexts[_LINKS])
    blocks = _running_sums(table, text, BODY_TOKENS, ids, last_seen, 3 * _LONGEST, of_words)
    by_words_alone = _discounted(of_words, of_words, blocks, contexts, headers)
    if by_words_alone < needed - _WORDS_MAY_FALL_SHORT:
        return by_words_alone

    stamp, size = blocks + 4 * _LONGEST, four_grams(subject, 0, subject_end, IN_TEXT_GRAM, TEXT_GRAMS, ids, 0)
    _add_up(table, ids[:size], last_seen, stamp, contexts[_GRAMS])
    _running_sums(table, text, TEXT_GRAMS, ids, last_seen, stamp + _LONGEST, of_grams)
    return _discounted(of_words, of_grams, blocks, contexts, headers)
