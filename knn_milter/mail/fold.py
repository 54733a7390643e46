"""Plain UTF-8 from text that was dressed up to get past a filter, leaving honest text in any script as it is."""

import numpy as np

from knn_milter.mail.content import Fact
from knn_milter.mail.lookalikes import styled_letters, twins
from knn_milter.native import chars
from knn_milter.native.bytewise import Bytes, as_bytes, is_continuation, is_letter, peek
from knn_milter.native.jit import kernel
from knn_milter.native.parts import inlined

_INVISIBLE, _LOOKALIKES = int(Fact.INVISIBLE_CHARACTERS), int(Fact.LOOKALIKES)
# What the table says of a character: one of these two, or an ASCII code that replaces it, or _TWIN plus an ASCII code
# that replaces it only in a Latin word.
_KEEP, _DROP, _TWIN = 0, 1, 128
_LONGEST_RUN = 24  # of twins, in one word

_SOFT_HYPHEN = 0xAD
_SPACES = (0x85, 0xA0, *range(0x2000, 0x200B), 0x2028, 0x2029, 0x202F, 0x205F, 0x2800, 0x3000, 0x3164)
_WITHOUT_WIDTH = (
    _SOFT_HYPHEN, 0x34F, 0x61C, 0x180E, *range(0x200B, 0x2010), *range(0x202A, 0x202F), *range(0x2060, 0x2070),
    *range(0xFE00, 0xFE10), 0xFEFF,
)  # fmt: skip
_CURLY_APOSTROPHES = (0x2018, 0x2019)
_JOINERS = (0x200C, 0x200D, 0xFE0F)  # emoji, Persian and the scripts of India need them
_FIRST_TAG, _TAGS_END = 0xE0000, 0xE01F0  # invisible too
_FIRST_GREEK, _ARMENIAN_END = 0x370, 0x590  # with Cyrillic between
_LETTERLIKE_END, _FIRST_FULL_WIDTH, _FULL_WIDTH_END = 0x2200, 0xFF00, 0xFFF0
_TWO_BYTES, _THREE_BYTES, _FOUR_BYTES = 0xC0, 0xE0, 0xF0  # the least first byte of each


def _table() -> Bytes:
    table = np.zeros(0x20000, np.uint8)
    for code, letter in twins().items():
        table[code] = _TWIN + ord(letter)
    for code, letter in styled_letters().items():
        table[code] = ord(letter)
    table[list(_SPACES)] = chars.SPACE
    table[list(_WITHOUT_WIDTH)] = _DROP
    table[list(_CURLY_APOSTROPHES)] = chars.APOSTROPHE
    return table


_TABLE = _table()


@inlined
def _code_at(text: Bytes, at: int) -> tuple[int, int]:
    """The character that starts at a byte beyond ASCII, and its length. One that a limit has cut short vanishes."""
    lead = peek(text, at)
    if lead < _TWO_BYTES:
        return _SOFT_HYPHEN, 1
    size = 2 if lead < _THREE_BYTES else 3 if lead < _FOUR_BYTES else 4
    code = lead & (0x7F >> size)
    for i in range(1, size):
        if not is_continuation(peek(text, at + i)):
            return _SOFT_HYPHEN, i
        code = (code << 6) | (peek(text, at + i) & 0x3F)
    return code, size


@inlined
def _action(code: int) -> int:
    if code < len(_TABLE):
        return peek(_TABLE, code)
    return _DROP if _FIRST_TAG <= code < _TAGS_END else _KEEP


@inlined
def _has_twins(code: int) -> bool:
    """Whether it is of an alphabet in which honest words hold twins."""
    return _FIRST_GREEK <= code < _ARMENIAN_END


@inlined
def _is_disguise(code: int, action: int) -> bool:
    """Whether it is a styled letter, other than the likes of ℝ and the full-width ones that CJK text has."""
    return is_letter(action) and code >= _LETTERLIKE_END and not _FIRST_FULL_WIDTH <= code < _FULL_WIDTH_END


@inlined
def _in_latin_word(text: Bytes, at: int, after_letter: bool) -> bool:
    """Whether the twins at `at` touch a Latin letter, with no other letter of their own script next to them."""
    for _ in range(_LONGEST_RUN):
        if peek(text, at) < chars.NON_ASCII:
            return after_letter or is_letter(peek(text, at))
        code, size = _code_at(text, at)
        if _action(code) < _TWIN and _action(code) != _DROP:
            return after_letter and not _has_twins(code)
        at += size
    return False


@inlined
def _is_plain(byte: int, lines: bool) -> bool:
    return chars.SPACE <= byte < chars.NON_ASCII or (byte == chars.NEWLINE and not lines)


@inlined
def _copy_plain(text: Bytes, at: int, lines: bool, last: int, out: Bytes, size: int) -> tuple[int, int]:
    """Copy a run of ASCII with single spaces. Nearly all text passes through here, with no branch on word ends."""
    while _is_plain(peek(text, at), lines):
        out[np.uint64(size)] = byte = max(peek(text, at), chars.SPACE)
        size += (byte > chars.SPACE) | (last > chars.SPACE)
        at, last = at + 1, byte
    return at, size


@inlined
def _fold(text: Bytes, lines: bool, out: Bytes) -> tuple[int, int]:
    at = size = facts = 0
    last, after_own_script = chars.NEWLINE, False  # `last` is the last byte written
    while at < len(text):
        byte = peek(text, at)
        if _is_plain(byte, lines):
            at, size = _copy_plain(text, at, lines, last, out, size)
            last, after_own_script = peek(out, size - 1) if size else chars.NEWLINE, False
            continue
        if byte < chars.NON_ASCII:
            at += 1
        else:
            code, width = _code_at(text, at)
            action = _action(code)
            if action >= _TWIN:
                is_latin = not after_own_script and _in_latin_word(text, at, is_letter(last))
                action = action - _TWIN if is_latin else _KEEP
                facts |= _LOOKALIKES if is_latin else 0
            elif _is_disguise(code, action):
                facts |= _LOOKALIKES
            if action == _KEEP or (code in _JOINERS and last >= chars.NON_ASCII):
                for i in range(width):
                    out[size + i] = text[at + i]
                at, size, last, after_own_script = at + width, size + width, chars.NON_ASCII, _has_twins(code)
                continue
            at += width
            if action == _DROP:
                if code != _SOFT_HYPHEN and is_letter(last) and is_letter(peek(text, at)):
                    facts |= _INVISIBLE
                continue
            byte = action
        after_own_script = False
        if byte > chars.SPACE:
            out[size] = last = byte
            size += 1
        elif byte == chars.NEWLINE and lines:
            size -= last == chars.SPACE
            if last != chars.NEWLINE:
                out[size] = last = chars.NEWLINE
                size += 1
        elif last > chars.SPACE and byte != chars.NUL:
            out[size] = last = chars.SPACE
            size += 1
    return size - (last == chars.SPACE), facts


@kernel
def folded(text: bytes, lines: bool) -> tuple[bytes, int]:
    """The folded text, and the facts found.

    A run of white space becomes one space, or one line end if it holds one and `lines` is set.
    """
    out = np.empty(len(text), np.uint8)
    size, facts = _fold(text, lines, out)
    return as_bytes(out[:size]), facts


def clipped(text: bytes, first: int, last: int = 0) -> bytes:
    """Folded text, cut to its `first` and `last` bytes, with a space between them, if it is longer."""
    if len(text) <= first + last:
        return text
    ends = text[:first], text[len(text) - last :]
    whole_characters = [end.decode(errors="ignore").encode().strip() for end in ends]
    return b" ".join(whole_characters).strip()
