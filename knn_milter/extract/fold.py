"""Plain UTF-8 from text that was dressed up to get past a filter, leaving honest text in any script as it is."""

import unicodedata

import numpy as np

from knn_milter.extract.bytewise import Bytes, as_bytes, is_letter, signed
from knn_milter.extract.content import Fact
from knn_milter.knn.jit import helper, kernel

_INVISIBLE, _LOOKALIKES = int(Fact.INVISIBLE_CHARACTERS), int(Fact.LOOKALIKES)
# In the table, 0 keeps a character, an ASCII code replaces it, and _TWIN + code replaces it only in a Latin word.
_DROP, _TWIN = 1, 128
_TWINS = (
    "аaсcԁdеeһhіiјjкkоoрpԛqѕsԝwхxуyАAВBСCЕEНHІIЈJКKМMОOРPЅSТTХXУY"  # Cyrillic
    "αaιiκkνvοoρpυuΑAΒBΕEΖZΗHΙIΚKΜMΝNΟOΡPΤTΥYΧX"  # Greek
    "օoսuոnɡgɑa"
)


def _table() -> Bytes:
    table = np.zeros(0x20000, np.uint8)
    for first, last in ((0x2102, 0x2131), (0x24B6, 0x24E9), (0xFF10, 0xFF5A), (0x1D400, 0x1D7FF), (0x1F130, 0x1F149)):
        for code in range(first, last + 1):
            plain = unicodedata.normalize("NFKC", chr(code))
            if len(plain) == 1 and plain.isascii() and plain.isalnum():
                table[code] = ord(plain)
    for twin, plain in zip(_TWINS[::2], _TWINS[1::2], strict=True):
        table[ord(twin)] = _TWIN + ord(plain)
    table[[0x85, 0xA0, *range(0x2000, 0x200B), 0x2028, 0x2029, 0x202F, 0x205F, 0x2800, 0x3000, 0x3164]] = ord(" ")
    table[[0xAD, 0x34F, 0x61C, 0x180E, *range(0x200B, 0x2010), *range(0x202A, 0x202F), 0xFEFF]] = _DROP
    table[0x2060:0x2070] = table[0xFE00:0xFE10] = _DROP
    table[[0x2018, 0x2019]] = ord("'")
    return table


_TABLE = _table()


@kernel(inline="always")
def _code_at(text: Bytes, at: int, end: int) -> tuple[int, int]:
    """The character that starts at a byte above 127, and its length."""
    lead = signed(text[at])
    size = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
    if lead < 0xC0 or at + size > end:
        return 0xAD, 1  # a character cut short by a limit vanishes
    code = lead & (0x7F >> size)
    for i in range(1, size):
        if text[at + i] & 0xC0 != 0x80:
            return 0xAD, i
        code = code << 6 | (text[at + i] & 63)
    return int(code), size


@helper
def _in_latin_word(text: Bytes, at: int, end: int, after_letter: bool) -> bool:
    """Whether the look-alikes at `at` touch a Latin letter, with no other letter of their own script next to them."""
    for _ in range(24):
        if at >= end or text[at] < 128:
            return after_letter or (at < end and is_letter(text[at]))
        code, size = _code_at(text, at, end)
        action = _TABLE[code] if code < len(_TABLE) else 0
        if action < _TWIN and action != _DROP:
            return after_letter and not 0x370 <= code < 0x590
        at += size
    return False


@helper
def _fold(text: Bytes, lines: bool, out: Bytes) -> tuple[int, int]:
    at = size = facts = 0
    end, last, foreign = len(text), 10, False
    while at < end:
        byte = signed(text[np.uint64(at)])
        if 32 <= byte < 128 or (byte == 10 and not lines):
            # Nearly all text passes through here, with no branch on where words end.
            while 32 <= byte < 128 or (byte == 10 and not lines):
                out[np.uint64(size)] = byte = max(byte, 32)
                size += (byte > 32) | (last > 32)
                at, last = at + 1, byte
                byte = signed(text[np.uint64(at)]) if at < end else 0
            last, foreign = signed(out[size - 1]) if size else 10, False
            continue
        if byte < 128:
            at += 1
        else:
            code, width = _code_at(text, at, end)
            byte = _TABLE[code] if code < len(_TABLE) else _DROP if 0xE0000 <= code < 0xE01F0 else 0
            if byte >= _TWIN:
                latin = not foreign and _in_latin_word(text, at, end, is_letter(last))
                byte = byte - _TWIN if latin else 0
                facts |= _LOOKALIKES if latin else 0
            elif byte > 64 and not 0xFF00 <= code < 0xFFF0 and code > 0x2200:  # CJK text has full-width letters
                facts |= _LOOKALIKES
            joins_script = byte == _DROP and code in (0x200C, 0x200D, 0xFE0F) and last >= 128  # emoji, Persian, Indic
            if byte == 0 or joins_script:
                for i in range(width):
                    out[size + i] = text[at + i]
                at, size, last, foreign = at + width, size + width, 128, 0x370 <= code < 0x590
                continue
            at += width
            if byte == _DROP:
                if code != 0xAD and is_letter(last) and at < end and is_letter(text[at]):
                    facts |= _INVISIBLE
                continue
        foreign = False
        if byte > 32:
            out[size] = last = byte
            size += 1
        elif byte == 10 and lines:
            size -= last == 32
            if last != 10:
                out[size] = last = 10
                size += 1
        elif last > 32 and byte != 0:
            out[size] = last = 32
            size += 1
    return size - (last == 32), facts


@kernel
def folded(text: bytes, lines: bool) -> tuple[bytes, int]:
    """The folded text, and the facts found.

    A run of white space becomes one space, or one line end if it holds one and `lines` is set.
    """
    out = np.empty(len(text), np.uint8)
    size, facts = _fold(text, lines, out)
    return as_bytes(out[:size]), facts


def clipped(text: bytes, first: int, last: int = 0) -> bytes:
    """Folded text, cut to its `first` and `last` bytes if it is longer."""
    if len(text) <= first + last:
        return text
    return b" ".join(b" ".join((text[:first], text[len(text) - last :])).decode(errors="ignore").encode().split())
