"""The 63 attributes of Smithrud, McElroy and Andonie: 13 measures, and a count for each of 50 spam keywords."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from knn_milter.extract import tokens
from knn_milter.extract.content import Content, Fact
from knn_milter.extract.fold import Bytes
from knn_milter.extract.message import Message
from knn_milter.extract.tokens import BODY_TOKENS, WORD, WORD_BYTES, Ids, words
from knn_milter.knn.jit import kernel

Values = NDArray[np.float32]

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

_VALID = re.compile(rb"[\w'+=-]@[A-Za-z0-9-]++\.[A-Za-z0-9]")
_VALID_ID = re.compile(rb"<[^\s<>@]++@[^\s<>@]++>")
_KEYWORD = re.compile(rb"(?<![a-z0-9$'\x80-\xff])[a-z]{3,20}+(?![0-9$'\x80-\xff])")
_STOP_WORDS = frozenset(
    b"and are but for into not such that the their then there these they this was will with".split()
)
_HTML = Fact.HTML.value
_SUSPICIOUS = frozenset(b"script iframe frame frameset object embed applet form input base".split())
_KNOWN = _SUSPICIOUS | frozenset(
    b"a abbr address area article aside b basefont big binary blockquote body br button caption center cite code col "
    b"colgroup dd del div dl dt em figure font footer head header hr html i img ins label li link main map meta nav "
    b"nobr noscript ol option p path picture pre s section select small source span strike strong style sub sup svg "
    b"table tbody td textarea tfoot th thead title tr tt u ul wbr xml".split()
)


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
    count = words(text, 0, len(text), WORD, 0, ids, 0)
    table[ids[:count]] = _FIRST_KEYWORD + np.arange(count)
    return table


def header_measures(message: Message, content: Content) -> tuple[int, ...]:
    """The first of MEASURES; `fill` adds the rest."""
    header = message.first.get
    to = header(b"to", b"")
    phony = suspicious = 0
    if content.facts & _HTML:
        tags = set(content.markup.split())
        phony, suspicious = sum(map(bytes.isalpha, tags - _KNOWN)), len(tags & _SUSPICIOUS)
    return (
        to.count(64),
        header(b"cc", b"").count(64),
        header(b"bcc", b"").count(64),
        1 if _VALID.search(to) else 0,
        1 if _VALID.search(header(b"from", b"")) else 0,
        1 if _VALID_ID.match(header(b"message-id", b"")) else 0,
        content.attachments.count(10),
        phony,
        suspicious,
    )


@kernel
def _percent_capitals(text: Bytes) -> float:
    capitals = small = 0
    for i in range(min(len(text), WORD_BYTES)):
        capitals += (text[i] >= 65) & (text[i] <= 90)
        small += (text[i] >= 97) & (text[i] <= 122)
    return 100 * capitals / max(capitals + small, 1)


@kernel
def fill(measures: tuple[int, ...], subject: Bytes, text: Bytes, table: Bytes, work: Ids, values: Values) -> None:
    values[:] = 0
    for at, value in enumerate(measures):
        values[at] = value
    at = len(measures)
    values[at], values[at + 1] = len(subject), len(text)
    values[at + 2], values[at + 3] = _percent_capitals(subject), _percent_capitals(text)
    for word in work[: words(text, 0, min(len(text), WORD_BYTES), WORD, BODY_TOKENS, work, 0)]:
        attribute = table[word & (len(table) - 1)]
        if attribute:
            values[attribute] += 1


@kernel
def binned(values: Values, out: Ids, size: int) -> int:
    """Append a feature for the size of each value. Absent keywords have none, nor has Bcc, which Postfix removes."""
    for at in range(COUNT):
        if at != _BCC and (at < _FIRST_KEYWORD or values[at]):
            out[size] = FIRST_FEATURE + at * BINS + min(int(np.log2(1 + values[at])), BINS - 1)
            size += 1
    return size
