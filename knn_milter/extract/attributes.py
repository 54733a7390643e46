"""The 63 attributes of Smithrud, McElroy and Andonie: 13 measures, and a count for each of 50 spam keywords."""

import math
import re
import string
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from knn_milter.extract import tokens
from knn_milter.extract.tokens import WORD, WORD_BYTES, Ids, distinct, words
from knn_milter.mail.content import Content, Fact
from knn_milter.native import chars
from knn_milter.native.arrays import Floats
from knn_milter.native.bytewise import (
    WHITE_SPACE,
    Bytes,
    byte_set,
    count,
    is_digit,
    is_letter,
    peek,
    skip_to,
    skip_to_any,
)
from knn_milter.native.jit import helper
from knn_milter.native.keys import keys, read_name

MEASURES = (
    "recipients in To", "recipients in Cc", "recipients in Bcc", "valid To", "valid From", "valid Message-ID",
    "attachments", "phony tags", "suspicious tags", "subject length", "body length", "capitals in subject",
    "capitals in body",
)  # fmt: skip
KEYWORDS = 50
COUNT = len(MEASURES) + KEYWORDS
BINS = 32  # features for each attribute, at the start of the family RULES
FIRST_FEATURE = tokens.RULES << tokens.BITS
_BCC = MEASURES.index("recipients in Bcc")
_FIRST_KEYWORD = len(MEASURES)

HEADERS = (b"to", b"cc", b"bcc", b"from", b"message-id")  # those that `fill` is given

_BEFORE_AT = tuple(b"_'+=-")
_ENDS_ID_PART = byte_set(WHITE_SPACE + b"<@>")
_NOT_LETTERS = byte_set(bytes(range(256)).translate(None, string.ascii_letters.encode()))
_KEYWORD = re.compile(rb"(?<![a-z0-9$'\x80-\xff])[a-z]{3,20}+(?![0-9$'\x80-\xff])")
_STOP_WORDS = frozenset(
    b"and are but for into not such that the their then there these they this was will with".split()
)
_HTML = Fact.HTML.value
_TAG_KEYS = (1 << tokens.BITS) - 5  # a prime
_SUSPICIOUS = np.array(keys("script iframe frame frameset object embed applet form input base")) % _TAG_KEYS
_HARMLESS = np.array(keys(
    "a abbr address area article aside b basefont big binary blockquote body br button caption center cite code col "
    "colgroup dd del div dl dt em figure font footer head header hr html i img ins label li link main map meta nav "
    "nobr noscript ol option p path picture pre s section select small source span strike strong style sub sup svg "
    "table tbody td textarea tfoot th thead title tr tt u ul wbr xml"
)) % _TAG_KEYS  # fmt: skip


def names(keywords: Sequence[str]) -> list[str]:
    return [*MEASURES, *(f"keyword {word}" for word in keywords)]


def commonest_words(spam: Iterable[Content]) -> tuple[str, ...]:
    """The keywords: the words that most spam messages hold."""
    counts: Counter[bytes] = Counter()
    for content in spam:
        counts.update(set(_KEYWORD.findall(content.text[:WORD_BYTES].lower())) - _STOP_WORDS)
    return tuple(word.decode() for word in sorted(counts, key=lambda word: (-counts[word], word))[:KEYWORDS])


def keyword_table(keywords: Sequence[str]) -> Bytes:
    """For each hashed word, its attribute's number if it is a keyword, else 0."""
    table, ids = np.zeros(1 << tokens.BITS, np.uint8), np.zeros(KEYWORDS + 1, np.uint32)
    text = " ".join(keywords).encode()
    size = words(text, 0, len(text), WORD, 0, ids, 0)
    table[ids[:size]] = _FIRST_KEYWORD + np.arange(size)
    return table


@helper
def _is_alphanumeric(byte: int) -> bool:
    return is_letter(byte) or is_digit(byte)


@helper
def _holds_address(value: Bytes) -> bool:
    """Whether it has an @ after some name, and then a domain with a dot."""
    at = skip_to(value, 1, len(value), chars.AT)
    while at < len(value):
        end = at + 1
        while end < len(value) and (_is_alphanumeric(value[end]) or value[end] == chars.HYPHEN):
            end += 1
        has_domain = at + 1 < end < len(value) - 1 and value[end] == chars.DOT and _is_alphanumeric(value[end + 1])
        if has_domain and (_is_alphanumeric(value[at - 1]) or value[at - 1] in _BEFORE_AT):
            return True
        at = skip_to(value, end, len(value), chars.AT)
    return False


@helper
def _is_message_id(value: Bytes) -> bool:
    """Whether it starts as <left@right>."""
    if peek(value, 0) != chars.LESS_THAN:
        return False
    at = 0
    for mark in (chars.AT, chars.GREATER_THAN):
        start = at + 1
        at = skip_to_any(value, start, len(value), _ENDS_ID_PART)
        if at == start or peek(value, at) != mark:
            return False
    return True


@helper
def _odd_tags(markup: Bytes, seen: Bytes, work: Ids) -> tuple[int, int]:
    """How many different tags are phony, and how many are suspicious."""
    at = size = phony = suspicious = 0
    while at < len(markup) and size < len(work):
        name, end = read_name(markup, at, len(markup), _NOT_LETTERS)
        if end == len(markup) or markup[end] == chars.SPACE:
            work[size] = name % _TAG_KEYS
            size += end > at
        else:  # a MIME type, a charset or the like
            end = skip_to(markup, end, len(markup), chars.SPACE)
        at = end + 1
    for tag in work[: distinct(work[:size], seen, work, 0)]:
        if count(_SUSPICIOUS, tag):
            suspicious += 1
        elif not count(_HARMLESS, tag):
            phony += 1
    return phony, suspicious


@helper
def _percent_capitals(text: Bytes) -> float:
    capitals = small = 0
    for i in range(min(len(text), WORD_BYTES)):
        capitals += (text[i] >= chars.CAPITAL_A) & (text[i] <= chars.CAPITAL_Z)
        small += (text[i] >= chars.SMALL_A) & (text[i] <= chars.SMALL_Z)
    return 100 * capitals / max(capitals + small, 1)


@helper
def fill(
    headers: tuple[bytes, ...], subject: Bytes, text: Bytes, attachments: Bytes, markup: Bytes, facts: int,
    seen: Bytes, work: Ids, values: Floats,
) -> None:  # fmt: skip
    """Write the MEASURES."""
    to, cc, bcc, sender, message_id = headers
    values[0], values[1], values[2] = count(to, chars.AT), count(cc, chars.AT), count(bcc, chars.AT)
    values[3], values[4], values[5] = _holds_address(to), _holds_address(sender), _is_message_id(message_id)
    values[6] = count(attachments, chars.NEWLINE)
    values[7], values[8] = _odd_tags(markup, seen, work) if facts & _HTML else (0, 0)
    values[9], values[10] = len(subject), len(text)
    values[11], values[12] = _percent_capitals(subject), _percent_capitals(text)


@helper
def count_keywords(text_words: Ids, table: Bytes, values: Floats) -> None:
    values[_FIRST_KEYWORD:] = 0
    for word in text_words:
        attribute = table[word & (len(table) - 1)]
        if attribute:
            values[attribute] += 1


@helper
def binned(values: Floats, out: Ids, size: int) -> int:
    """Append a feature for the size of each value. Absent keywords have none, nor has Bcc, which Postfix removes."""
    for at in range(COUNT):
        if at != _BCC and (at < _FIRST_KEYWORD or values[at]):
            doublings = math.frexp(1 + values[at])[1] - 1
            out[size] = FIRST_FEATURE + at * BINS + min(doublings, BINS - 1)
            size += 1
    return size
