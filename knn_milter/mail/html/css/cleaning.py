"""Rewrite CSS so that its punctuation can be taken at face value.

Comments go and escapes are resolved. Punctuation that is only data, as in a string, is masked: it gets the high bit,
and so passes for part of a name.
"""

import string

from knn_milter.native import chars
from knn_milter.native.bytewise import (
    WHITE_SPACE,
    Bytes,
    append,
    append_byte,
    append_character,
    byte_set,
    hex_digit,
    is_space,
    literal,
    lower,
    peek,
    skip_space,
    skip_to,
    skip_to_any,
    spells,
)
from knn_milter.native.keys import extended
from knn_milter.native.parts import inlined, routine

_NAME_BYTES = f"{string.ascii_letters}{string.digits}-_".encode() + bytes(range(chars.NON_ASCII, 256))
IN_NAME = byte_set(_NAME_BYTES)
ENDS_NAME = byte_set(bytes(range(256)).translate(None, _NAME_BYTES))
_MASKED = literal(bytes(byte if IN_NAME[byte] else byte | chars.NON_ASCII for byte in range(256)))
_NOTABLE = byte_set(b"/\\\"'([")
_NOTABLE_IN_BRACKETS = byte_set(b"/\\\"'([]);{}")
_BRACKETS = byte_set(b"()[]{}")
_URL = literal(b"url(")
_ESCAPE_DIGITS = 6
_LAST_CODE = 0x10FFFF
_SPACE_OR_COMMA = byte_set(WHITE_SPACE + b",/")


@inlined
def masked(byte: int) -> int:
    return peek(_MASKED, byte)


@inlined
def exact_key(text: Bytes, at: int, end: int, ignores_case: bool) -> int:
    """The key of a class or an id. It is the same whether or not the text has been masked."""
    name = 0
    for i in range(at, end):
        byte = masked(peek(text, i))
        name = extended(name, lower(byte) if ignores_case else byte)
    return name


@routine
def _resolve_escape(text: Bytes, at: int, end: int, size: int) -> tuple[int, int]:
    """`at` is after a backslash. Like the next two, it writes at `size`, and returns where to read and write next."""
    start, code = at, 0
    while at < min(end, start + _ESCAPE_DIGITS) and hex_digit(peek(text, at)) >= 0:
        code = 16 * code + hex_digit(peek(text, at))
        at += 1
    if at == start:
        if at == end or peek(text, at) == chars.NEWLINE:
            return min(at + 1, end), size
        return at + 1, append_byte(masked(peek(text, at)), text, size)
    at += at < end and is_space(peek(text, at))
    if code < chars.NON_ASCII:
        return at, append_byte(masked(code), text, size)
    return at, append_character(min(code, _LAST_CODE), text, size)


@routine
def _mask_until(text: Bytes, at: int, end: int, size: int, closing: int) -> tuple[int, int]:
    """Mask a string or an unquoted URL. A line end also ends a string."""
    while at < end:
        byte = peek(text, at)
        at += 1
        if byte == closing or (byte == chars.NEWLINE and closing != chars.CLOSE_PARENTHESIS):
            return at, append_byte(closing, text, size)
        if byte == chars.BACKSLASH:
            at, size = _resolve_escape(text, at, end, size)
        else:
            size = append_byte(masked(byte), text, size)
    return at, size


@routine
def _drop_comment(text: Bytes, start: int, end: int, size: int) -> tuple[int, int]:
    at = skip_to(text, start, end, chars.STAR)
    while at < end and peek(text, at + 1) != chars.SLASH:
        at = skip_to(text, at + 1, end, chars.STAR)
    at = min(at + len("*/"), end)
    splits_name = at < end and IN_NAME[peek(text, at)] and IN_NAME[peek(text, size - 1)]
    return at, append_byte(chars.SPACE, text, size) if splits_name else size


@routine
def clean(text: Bytes, at: int, end: int) -> int:
    """Rewrite `text[at:end]` in place. Returns its new end."""
    size, depth = at, 0
    while at < end:
        stop = skip_to_any(text, at, end, _NOTABLE_IN_BRACKETS if depth else _NOTABLE)
        size = stop if size == at else append(text, at, stop, text, size)
        if stop == end:
            break
        byte, at = peek(text, stop), stop + 1
        if byte == chars.BACKSLASH:
            at, size = _resolve_escape(text, at, end, size)
        elif byte == chars.SLASH and at < end and peek(text, at) == chars.STAR:
            at, size = _drop_comment(text, at + 1, end, size)
        elif byte == chars.SEMICOLON or byte == chars.OPEN_BRACE or byte == chars.CLOSE_BRACE:
            size = append_byte(masked(byte), text, size)
        else:
            size = append_byte(byte, text, size)
            if byte == chars.QUOTE or byte == chars.APOSTROPHE:
                at, size = _mask_until(text, at, end, size, byte)
            elif byte == chars.CLOSE_PARENTHESIS or byte == chars.CLOSE_BRACKET:
                depth -= 1
            elif byte != chars.SLASH:
                first = peek(text, skip_space(text, at, end))
                if spells(text, size - len(_URL), _URL) and first != chars.QUOTE and first != chars.APOSTROPHE:
                    at, size = _mask_until(text, at, end, size, chars.CLOSE_PARENTHESIS)
                else:
                    depth += 1
    return size


@routine
def closing_bracket(text: Bytes, at: int, end: int) -> int:
    """The place of what closes the bracket at `at`, or `end`."""
    depth = 0
    while at < end:
        depth += 1 if peek(text, at) in (chars.OPEN_PARENTHESIS, chars.OPEN_BRACKET, chars.OPEN_BRACE) else -1
        if depth <= 0:
            break
        at = skip_to_any(text, at + 1, end, _BRACKETS)
    return at


@routine
def next_word(text: Bytes, at: int, end: int) -> tuple[int, int]:
    """The span of the next part of a value, such as `2px` or `rgb(0, 0, 0)`. It starts at `end` if there is none."""
    while at < end and _SPACE_OR_COMMA[peek(text, at)]:
        at += 1
    start = at
    while at < end and not _SPACE_OR_COMMA[peek(text, at)]:
        if peek(text, at) == chars.OPEN_PARENTHESIS:
            return start, min(closing_bracket(text, at, end) + 1, end)
        at += 1
    return start, at
