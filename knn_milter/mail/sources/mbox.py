"""Where the messages of an mbox start, in any of its variants."""

import re
from collections.abc import Iterator

# No test of a line sees further ahead than this, so it bounds memory. Every chunk but the last is at least as long.
CHUNK_BYTES = 1 << 20

_SEPARATOR_BYTES = 48 << 10  # with the header that shows it to be one

_START = re.compile(rb"(?:\xef\xbb\xbf)?[\r\n]*+From[ \t](?![ \t]*:)")

# Prose can start with "From " too. The less a line looks like a separator, the more of a header must follow it.
_NAME = rb"[\w.-]{1,100}[ \t]?:(?!//)"
_LINE_END = rb"\r?\n(?:>From [^\n]{0,400}\n)?"
_SOME_FIELDS = rb"(?=%b)(?:(?:%b|[ \t])[^\n]{0,1000}+\n){0,40}?" % (_NAME, _NAME)
_WITH_USUAL_DATE = rb"[^\n]{0,300}[ \t](?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? [\w ]{5,13}\d:\d\d[^\n]{0,80}"
_PLACEHOLDER = rb"(?:-|MAILER-DAEMON)? ?"
_ADDRESS_OR_ONE_WORD = rb"[ \t]{0,9}(?:[^\s@]{0,200}@[^\n]{0,200}|\S{0,200}[ \t]{0,9})"
_WITH_ANY_DATE = rb"(?=[^\n]{0,300}\d:\d\d)(?=[^\n]{0,300}\d{4})[^\n]{0,400}+"
_NO_INTRODUCTION = rb"[^\r\n]{0,400}+(?<!:)"
_MAIL_FIELD = rb"(?i:from|to|subject|date|message-id|received|return-path|delivered-to):"
_TRANSPORT_FIELD = rb"(?i:message-id|received|return-path|delivered-to):|(?i:from):[^\n]{0,300}@"
_SEPARATOR = re.compile(
    rb"\nFrom[ \t](?![ \t]{0,20}:)(?:%b)"
    % b"|".join(
        rb"(?>(?:%b)%b)(?:%b)" % (line, _LINE_END, header)
        for line, header in (
            (_WITH_USUAL_DATE + b"|" + _PLACEHOLDER, _NAME),
            (_ADDRESS_OR_ONE_WORD + b"|" + _WITH_ANY_DATE, _SOME_FIELDS + _MAIL_FIELD),
            (_NO_INTRODUCTION, _SOME_FIELDS + b"(?:%b)" % _TRANSPORT_FIELD),
        )
    )
)
_TAB_AFTER_FROM = re.compile(rb"\A((?:\xef\xbb\xbf)?[\r\n]*+From)\t")
_HEADER_END = re.compile(rb"\n\r?\n")
_LENGTH = re.compile(rb"\ncontent-length:[ \t]*(\d{1,9})\s", re.I)
_BOUNDARY = re.compile(rb"boundary=\"?([^\"\r\n;]{1,200})", re.I)
_ESCAPED = re.compile(rb"\n>(>*From )")
_DATE = re.compile(rb" (\w{3}) +(\d\d?) +(\d\d:\d\d[:\d]*) .*?(\d{4})\s*\n")
_MONTHS = b"JanFebMarAprMayJunJulAugSepOctNovDec"

starts_like_mbox = _START.match


def has_separator(data: bytes) -> bool:
    return _SEPARATOR.search(data) is not None


def only_quotes_mail(data: bytes) -> bool:
    """Whether every later From line is older than the first, as in one message that quotes others."""
    first = _date(data, 0)
    return all(() < _date(data, found.start()) < first for found in _SEPARATOR.finditer(data))


def with_usual_start(data: bytes) -> bytes:
    """A message's reader knows a From line only by a space."""
    return _TAB_AFTER_FROM.sub(rb"\1 ", data, 1) if _TAB_AFTER_FROM.match(data) else data


def unescaped(piece: bytes) -> bytes:
    return _ESCAPED.sub(rb"\n\1", piece)


def pieces(data: bytes, more: Iterator[bytes]) -> Iterator[tuple[int, bytes]]:
    """All the bytes of the mbox, each piece with the number of its message. `more` gives the chunks after `data`.

    A line end stays with the line that follows it, so a piece starts with one and `unescaped` misses none.
    """
    number, at, is_new, ended = 1, 0, True, False
    while True:
        while not ended and len(data) - at < CHUNK_BYTES:
            chunk = next(more, b"")
            data, at, ended = data[at:] + chunk, 0, not chunk
        found = _SEPARATOR.search(data, at + is_new)
        if found and is_new:
            found = _SEPARATOR.search(data, _declared_end(data, at, found.start(), ended))
        if found:
            yield number, data[at : found.start()]
            number, at, is_new = number + 1, found.start(), True
        elif ended:
            yield number, data[at:]
            return
        else:
            safe = len(data) - _SEPARATOR_BYTES  # after it, a separator may have only begun
            line = data.rfind(b"\n", safe - 2048, safe)
            end = line if line >= 0 else safe
            yield number, data[at:end]
            at, is_new = end, False


def _declared_end(data: bytes, start: int, separator: int, ended: bool) -> int:
    """`separator`, or a later place if the message's own header shows that it goes on, unescaped, to there."""
    blank = _HEADER_END.search(data, start + 1, separator + 1)
    if not blank:
        return separator
    # A sender can write these headers, so they count only if a message really ends where they say.
    if length := _LENGTH.search(data, start, blank.end()):
        end = blank.end() + int(length[1])
        if separator < end <= len(data) and _ends_at(data, end, ended):
            return end - 1
    if boundary := _BOUNDARY.search(data, start, blank.end()):
        closing = b"\n--%b--" % boundary[1]
        end = data.find(closing, blank.start(), start + CHUNK_BYTES)
        # Mail that was cut short may share its boundary with a later message, which then declares it again.
        if end > separator and _ends_at(data, end + len(closing), ended) and boundary[0] not in data[separator:end]:
            return end
    return separator


def _ends_at(data: bytes, at: int, ended: bool) -> bool:
    rest = data[at : at + 8]
    at += len(rest) - len(rest.lstrip(b"\r\n"))
    return (ended and at == len(data)) or _SEPARATOR.match(data, at - 1) is not None


def _date(data: bytes, line: int) -> tuple[int | bytes, ...]:
    found = _DATE.search(data, line, data.find(b"\n", line + 1) + 1)
    return (found[4], _MONTHS.find(found[1]), int(found[2]), found[3]) if found else ()
