"""Links as they are written: those in running text, and the target of any."""

import string

import numpy as np

from knn_milter.native import chars
from knn_milter.native.bytewise import (
    Bytes,
    append,
    append_byte,
    as_bytes,
    byte_set,
    is_digit,
    is_letter,
    literal,
    peek,
    skip_to,
    skip_to_any,
    spells,
)
from knn_milter.native.jit import kernel
from knn_milter.native.parts import inlined, routine

ONE_LINK_BYTES = 200  # of its target, and of its text
MOST_LINKS = 1000  # of one part
_USER_BYTES = 40  # of a user name before the host, which could otherwise push that out
_LONGEST_LABEL = 63

_HTTP, _HTTPS, _SLASHES, _WWW = literal(b"http"), literal(b"https"), literal(b"://"), literal(b"www.")
_BLANKS = bytes(range(chars.SPACE + 1))
# The first bytes of non-breaking spaces, curly quotes and the like, and of scripts that are written without spaces.
_FOREIGN_MARKS = "\u00a0".encode()[:1] + bytes(range("\u2000".encode()[0], 256))
_ENDS_LINK = byte_set(_BLANKS + b"<>\"'" + _FOREIGN_MARKS)
_ENDS_SENTENCE = byte_set(b".,;:!?)]*")
_ENDS_HOST_AND_USER = byte_set(b"/\\?#")
_IN_HOST = byte_set(f"{string.ascii_letters}{string.digits}.-".encode())
_JOINS_WORD = byte_set(b"@/\\_%$+=&#~")  # before a name, it shows that this is part of an address or a path


@inlined
def _has_blank(text: Bytes, start: int, end: int) -> bool:
    found = False
    for at in range(end - start):
        found |= text[np.uint64(start + at)] <= chars.SPACE
    return found


@routine
def append_target(text: Bytes, start: int, end: int, out: Bytes, size: int) -> int:
    """Append a link's target, bounded and without white space. Returns the new size."""
    first = size
    if end - start > ONE_LINK_BYTES:
        user = skip_to(text, start, start + len("https:/"), chars.SLASH) + len("//")
        host = skip_to_any(text, user, end, _ENDS_HOST_AND_USER)
        while host > user + _USER_BYTES and peek(text, host) != chars.AT:
            host -= 1
        if host > user + _USER_BYTES:
            size, start = append(text, start, user + _USER_BYTES, out, size), host
    if _has_blank(text, start, min(end, start + ONE_LINK_BYTES)):
        while start < end and size < first + ONE_LINK_BYTES:
            if peek(text, start) >= chars.SPACE:  # browsers drop tabs and line ends
                size = append_byte(peek(text, start), out, size)
            start += 1
    else:
        size = append(text, start, min(end, start + ONE_LINK_BYTES - (size - first)), out, size)
    if _has_blank(out, first, size):
        for at in range(first, size):
            out[at] = out[at] if out[at] > chars.SPACE else chars.PLUS
    return size


@inlined
def _with_scheme(text: Bytes, colon: int) -> tuple[int, int]:
    """Where the link with this colon starts, or -1 if there is none, and where to search on."""
    if not spells(text, colon, _SLASHES):
        return -1, colon + 1
    length = len(_HTTPS) if spells(text, colon - len(_HTTPS), _HTTPS) else len(_HTTP)
    start, after = colon - length, colon + len(_SLASHES)
    return start if spells(text, start, _HTTP) and not _ENDS_LINK[peek(text, after)] else -1, after


@inlined
def _has_path(text: Bytes, host_end: int) -> bool:
    at = host_end + (peek(text, host_end) == chars.COLON)
    while is_digit(peek(text, at)):  # a port
        at += 1
    is_network = is_digit(peek(text, host_end - 1)) and not is_letter(peek(text, at + 1))  # as in 192.0.2.0/24
    return peek(text, at) == chars.SLASH and not is_network


@inlined
def _without_scheme(text: Bytes, first: int, dot: int) -> tuple[int, int]:
    """The same for a name with this dot. Mail clients make a link of it if it starts with www or has a path."""
    start = end = dot
    while _IN_HOST[peek(text, end)]:
        end += 1
    if end == dot + 1:
        return -1, end
    while start > max(first, dot - _LONGEST_LABEL) and _IN_HOST[peek(text, start - 1)]:
        start -= 1
    is_address = peek(text, end) == chars.AT or _JOINS_WORD[peek(text, start - 1)]
    is_link = start < dot and not is_address and (spells(text, start, _WWW) or _has_path(text, end))
    return start if is_link else -1, end


@routine
def _find_links(text: Bytes, out: Bytes) -> int:
    at = size = found = 0
    colon = dot = -1
    while found < MOST_LINKS:
        colon = colon if colon >= at else skip_to(text, at, len(text), chars.COLON)
        dot = dot if dot >= at else skip_to(text, at, len(text), chars.DOT)
        if min(colon, dot) >= len(text):
            break
        start, at = _with_scheme(text, colon) if colon < dot else _without_scheme(text, at, dot)
        if start >= 0:
            at = end = skip_to_any(text, at, len(text), _ENDS_LINK)
            while _ENDS_SENTENCE[peek(text, end - 1)]:
                end -= 1
            size = append_byte(chars.NEWLINE, out, append_target(text, start, end, out, size))
            found += 1
    return size


@kernel
def plain_links(text: bytes) -> bytes:
    """A line for each web address in the text, and for whatever looks like one without its scheme."""
    out = np.empty(len(text) + MOST_LINKS, np.uint8)
    return as_bytes(out[: _find_links(text, out)])
