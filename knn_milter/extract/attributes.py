"""The 63 attributes of Smithrud, McElroy and Andonie: 13 measures, and a count for each of 50 spam keywords."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from knn_milter.extract import tokens
from knn_milter.extract.bytewise import Bytes, count, is_digit, is_letter, is_space, skip_to
from knn_milter.extract.content import Content, Fact
from knn_milter.extract.markup import keys, read_name
from knn_milter.extract.tokens import WORD, WORD_BYTES, Ids, distinct, words
from knn_milter.knn.arrays import Floats
from knn_milter.knn.jit import helper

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
    at = skip_to(value, 1, len(value), 64)
    while at < len(value):
        end = at + 1
        while end < len(value) and (_is_alphanumeric(value[end]) or value[end] == 45):
            end += 1
        has_domain = at + 1 < end < len(value) - 1 and value[end] == 46 and _is_alphanumeric(value[end + 1])
        if has_domain and (_is_alphanumeric(value[at - 1]) or value[at - 1] in _BEFORE_AT):
            return True
        at = skip_to(value, end, len(value), 64)
    return False


@helper
def _is_message_id(value: Bytes) -> bool:
    """Whether it starts as <left@right>."""
    at = 0
    for mark in (60, 64, 62):
        start = at
        while at < len(value) and not (is_space(value[at]) or value[at] in (60, 64, 62)):
            at += 1
        if at == len(value) or value[at] != mark or (at == start) != (mark == 60):
            return False
        at += 1
    return True


@helper
def _odd_tags(markup: Bytes, seen: Bytes, work: Ids) -> tuple[int, int]:
    """How many different tags are phony, and how many are suspicious."""
    at = size = phony = suspicious = 0
    while at < len(markup) and size < len(work):
        end = at
        while end < len(markup) and is_letter(markup[np.uint64(end)]):
            end += 1
        if end == len(markup) or markup[end] == 32:
            work[size] = read_name(markup, at, end, 0)[0] % _TAG_KEYS
            size += end > at
        else:
            end = skip_to(markup, end, len(markup), 32)
        at = end + 1
    for tag in work[: distinct(work[:size], seen, work, 0)]:
        is_suspicious = count(_SUSPICIOUS, tag)
        phony, suspicious = phony + (not is_suspicious + count(_HARMLESS, tag)), suspicious + is_suspicious
    return phony, suspicious


@helper
def _percent_capitals(text: Bytes) -> float:
    capitals = small = 0
    for i in range(min(len(text), WORD_BYTES)):
        capitals += (text[i] >= 65) & (text[i] <= 90)
        small += (text[i] >= 97) & (text[i] <= 122)
    return 100 * capitals / max(capitals + small, 1)


@helper
def fill(
    headers: tuple[bytes, ...], subject: Bytes, text: Bytes, attachments: Bytes, markup: Bytes, facts: int,
    seen: Bytes, work: Ids, values: Floats,
) -> None:  # fmt: skip
    """Write the MEASURES."""
    to, cc, bcc, sender, message_id = headers
    values[0], values[1], values[2] = count(to, 64), count(cc, 64), count(bcc, 64)
    values[3], values[4], values[5] = _holds_address(to), _holds_address(sender), _is_message_id(message_id)
    values[6] = count(attachments, 10)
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
            out[size] = FIRST_FEATURE + at * BINS + min(math.frexp(1 + values[at])[1] - 1, BINS - 1)
            size += 1
    return size
