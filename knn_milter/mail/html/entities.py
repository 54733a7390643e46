"""Character references, such as `&amp;` and `&#233;`."""

import html.entities

from knn_milter.mail.decoding import WINDOWS_1252
from knn_milter.native import chars
from knn_milter.native.bytewise import (
    Bytes,
    append,
    append_character,
    hex_digit,
    is_digit,
    is_letter,
    lower,
    peek,
    skip_to,
)
from knn_milter.native.keys import extended, look_up, table
from knn_milter.native.parts import NONE, inlined, routine

# Only the oldest names are also listed without their semicolon.
_NAMED = table({name: ord(text[0]) for name, text in html.entities.html5.items()})
_LONGEST_NAME, _LONGEST_OLD_NAME = 32, 6
_CONTROLS = tuple(map(ord, WINDOWS_1252[0x80:0xA0]))  # browsers read these numbers as Windows-1252
_REPLACEMENT, _BEYOND_UNICODE = 0xFFFD, 0x110000


@inlined
def _numbered(source: Bytes, at: int) -> tuple[int, int]:
    """The character whose number starts at `at`, or NONE, and where the reference ends."""
    base, code = 10, 0
    if lower(peek(source, at)) == chars.SMALL_X:
        base, at = 16, at + 1
    start = at
    while 0 <= hex_digit(peek(source, at)) < base:
        code = min(code * base + hex_digit(peek(source, at)), _BEYOND_UNICODE)
        at += 1
    if at == start:
        return NONE, at
    is_surrogate = 0xD800 <= code < 0xE000
    if code == 0 or code == _BEYOND_UNICODE or is_surrogate:
        code = _REPLACEMENT
    elif 0x80 <= code < 0xA0:
        code = _CONTROLS[code - 0x80]
    return code, at + (peek(source, at) == chars.SEMICOLON)


@inlined
def _named(source: Bytes, start: int, in_attribute: bool) -> tuple[int, int]:
    """The character whose name starts at `start`, or NONE, and where the reference ends."""
    at, name, old_code, old_end = start, 0, NONE, start
    while at < start + _LONGEST_NAME and (is_letter(peek(source, at)) or is_digit(peek(source, at))):
        name = extended(name, peek(source, at))
        at += 1
        if at - start <= _LONGEST_OLD_NAME and look_up(_NAMED, name) != NONE:
            old_code, old_end = look_up(_NAMED, name), at
    if peek(source, at) == chars.SEMICOLON:
        code = look_up(_NAMED, extended(name, chars.SEMICOLON))
        if code != NONE:
            return code, at + 1
    may_be_query = in_attribute and (old_end < at or peek(source, at) == chars.EQUALS)
    return NONE if may_be_query else old_code, old_end


@routine
def append_unescaped(source: Bytes, at: int, end: int, in_attribute: bool, out: Bytes, size: int) -> int:
    """Append `source[at:end]` to `out`, with its references decoded. Returns the new size."""
    while at < end:
        ampersand = skip_to(source, at, end, chars.AMPERSAND)
        size = append(source, at, ampersand, out, size)
        if ampersand == end:
            break
        if peek(source, ampersand + 1) == chars.HASH:
            code, at = _numbered(source, ampersand + 2)
        else:
            code, at = _named(source, ampersand + 1, in_attribute)
        if code == NONE:
            code, at = chars.AMPERSAND, ampersand + 1
        size = append_character(code, out, size)
    return size
