"""The hashed binary features of a message, in families. A feature is a row number in the model's tables."""

import numpy as np
from numpy.typing import NDArray

from knn_milter.native.arrays import Integers
from knn_milter.native.bytewise import Bytes, is_digit, is_letter, literal, skip_to
from knn_milter.native.jit import helper, kernel

Ids = NDArray[np.uint32]

FAMILIES = 5
HEADER_TOKENS, BODY_TOKENS, HEADER_GRAMS, TEXT_GRAMS, RULES = range(FAMILIES)
BITS = 18  # of a hash; each family has its own rows
GRAM_BYTES = 2000
WORD_BYTES = 4000
SUBJECT_BYTES, MARKUP_BYTES, NAME_BYTES = 500, 2000, 500
_VALUE_BYTES = 200  # of one header: beyond that, values are mostly signatures and lists of ids
_HEADER_TOKENS = 4000
_LINK_TOKENS = 1000
MOST = 30_000  # features of one message; the limits here keep it well below

# How the names of headers that hold a date end. Only the zone of these is read: when a site's spam and ham were
# collected at different times, the date would tell them apart and say nothing about tomorrow's mail.
_DATED = tuple(int.from_bytes(ending, "big") for ending in (b"date", b"time", b"ived"))
_PRIME = np.uint64(0x100000001B3)
_MIX = np.uint64(0x9E3779B97F4A7C15)
WORD, MARKUP, FILE_NAME, HOST, PATH = (np.uint64(tag) for tag in range(5))

# A byte as it counts in a word, or 0 if it ends one; and as it counts in a 4-gram.
IN_WORD = literal(bytes(c if c > 127 or chr(c).isalnum() or c in b"$'" else 0 for c in range(256)).lower())
_IN_GRAM = literal(bytes.maketrans(b"123456789", b"0" * 9))
IN_TEXT_GRAM = literal(_IN_GRAM.tobytes().lower())


@helper
def hash_step(state: np.uint64, value: int | np.uint64) -> np.uint64:
    return (state ^ np.uint64(value)) * _PRIME + np.uint64(1)


@helper
def mixed(state: np.uint64) -> np.uint64:
    return (state ^ state >> np.uint64(29)) * _MIX


@helper
def _add(state: np.uint64, family: int, out: Ids, size: int) -> int:
    out[np.uint64(size)] = mixed(state) >> np.uint64(64 - BITS) | np.uint64(family << BITS)
    return size + 1


@kernel(_nrt=False)
def words(text: Bytes, at: int, end: int, tag: np.uint64, family: int, out: Ids, size: int) -> int:
    """Append each word, in lower case, to `out`. Returns its new size. No branches: word ends cannot be foreseen."""
    word, last = tag, 0
    for i in range(at, end):
        byte = IN_WORD[text[np.uint64(i)]]
        _add(word, family, out, size)
        size += (byte == 0) & (last != 0)
        word, last = hash_step(word, byte) if byte else tag, byte
    return _add(word, family, out, size) if last else size


@helper
def text_words(text: Bytes, out: Ids, size: int) -> int:
    return words(text, 0, min(len(text), WORD_BYTES), WORD, BODY_TOKENS, out, size)


@helper
def four_grams(text: Bytes, at: int, end: int, table: Bytes, family: int, out: Ids, size: int) -> int:
    window, grams = np.uint32(0), out[size : size + max(min(end - at, GRAM_BYTES - size), 0)]
    for i in range(len(grams)):
        grams[i] = window = np.uint32(window << 8 | table[text[np.uint64(at + i)]])
    for i in range(len(grams)):  # apart, this loop is vectorised
        _add(np.uint64(grams[i]), family, grams, i)
    return size + len(grams)


@helper
def _shape(text: Bytes, at: int, end: int, state: np.uint64) -> np.uint64:
    """The punctuation, and the runs of digits and of letters between it, as far as an @."""
    last = 0
    for i in range(at, end):
        byte = text[i]
        if byte == 64:
            break
        kind = 48 if is_digit(byte) else 97 if is_letter(byte) else int(byte)
        state, last = hash_step(state, kind) if kind != last else state, kind
    return state


@helper
def _header_features(head: Bytes, out: Ids, grams: Ids) -> tuple[int, int]:
    at = size = count = 0
    previous = np.uint64(0)
    while at < len(head) and size < _HEADER_TOKENS:
        start, name, written, ending = at, np.uint64(0), np.uint64(1), 0
        while at < len(head) and head[at] != 58 and head[at] != 10:
            name, written = hash_step(name, head[at] | 32), hash_step(written, head[at])
            ending = (ending << 8 | head[at] | 32) & 0xFFFFFFFF
            at += 1
        value, at = at, skip_to(head, at, len(head), 10)
        end = min(at, start + _VALUE_BYTES)
        size = _add(written, HEADER_TOKENS, out, size)
        size = _add(hash_step(mixed(previous), name), HEADER_TOKENS, out, size)
        size = _add(_shape(head, value, min(end, value + 60), mixed(name)), HEADER_TOKENS, out, size)
        if ending in _DATED:
            value, end = max(value, at - 11), at
            while value < at and head[value] != 43 and head[value] != 45:
                value += 1
            start = value
        size = words(head, value, end, name, HEADER_TOKENS, out, size)
        count = four_grams(head, start, end, _IN_GRAM, HEADER_GRAMS, grams, count)
        previous, at = name, at + 1
    return size, count


@helper
def link_features(links: Bytes, out: Ids, size: int) -> int:
    """Each suffix of each link's host, and the shape of its path."""
    at, limit = 0, size + _LINK_TOKENS
    while at < len(links) and size < limit:
        host = at
        while at < len(links) and links[at] > 32 and (links[at] != 47 or at < host + 8):
            at += 1
        state = HOST
        for i in range(at - 1, max(host, at - 100) - 1, -1):
            if links[i] == 46 or i == host:
                size = _add(state, BODY_TOKENS, out, size)
            state = hash_step(state, links[i] | 32)
        path = at
        while at < len(links) and links[at] > 32:
            at += 1
        size = _add(_shape(links, path, min(at, path + 30), PATH), BODY_TOKENS, out, size)
        at = skip_to(links, at, len(links), 10) + 1
    return size


@helper
def distinct(ids: Ids, seen: Bytes, out: Ids, size: int) -> int:
    """Append `ids`, all of one family, without repeats. `seen` has a bit for each hash, all 0 before and after."""
    first, mask = size, np.uint32((1 << BITS) - 1)
    for feature in ids:
        place, bit = np.uint64((feature & mask) >> 3), 1 << (feature & 7)
        out[np.uint64(size)], known = feature, seen[place]
        size += known & bit == 0
        seen[place] = known | bit
    for feature in out[first:size]:
        seen[np.uint64((feature & mask) >> 3)] = 0
    return size


@helper
def hash_features(
    head: Bytes, subject: Bytes, text: Bytes, links: Bytes, attachments: Bytes, markup: Bytes,
    seen: Bytes, work: Ids, out: Ids, bounds: Integers,
) -> tuple[int, int]:  # fmt: skip
    """Write the families before RULES to `out`, family f from `bounds[f]` to `bounds[f + 1]`.

    Returns where in `work` the words of the text lie, with their repeats.
    """
    grams, tokens = work[:GRAM_BYTES], work[GRAM_BYTES:]
    size, count = _header_features(head, tokens, grams)
    bounds[0] = 0
    bounds[1] = distinct(tokens[:size], seen, out, 0)

    first = words(subject, 0, min(len(subject), SUBJECT_BYTES), WORD, BODY_TOKENS, tokens, 0)
    last = text_words(text, tokens, first)
    size = words(markup, 0, min(len(markup), MARKUP_BYTES), MARKUP, BODY_TOKENS, tokens, last)
    size = words(attachments, 0, min(len(attachments), NAME_BYTES), FILE_NAME, BODY_TOKENS, tokens, size)
    size = link_features(links, tokens, size)
    bounds[2] = distinct(tokens[:size], seen, out, bounds[1])
    bounds[3] = distinct(grams[:count], seen, out, bounds[2])

    count = four_grams(subject, 0, min(len(subject), SUBJECT_BYTES), IN_TEXT_GRAM, TEXT_GRAMS, grams, 0)
    count = four_grams(text, 0, len(text), IN_TEXT_GRAM, TEXT_GRAMS, grams, count)
    bounds[4] = distinct(grams[:count], seen, out, bounds[3])
    return GRAM_BYTES + first, GRAM_BYTES + last
