"""The pieces of HTML: names, entities, attributes and inline styles."""

import html.entities

import numpy as np

from knn_milter.extract.bytewise import Bytes, is_digit, is_letter, signed, skip_to
from knn_milter.extract.decoding import WINDOWS_1252
from knn_milter.knn.jit import helper

# How an element looks. Those inside it inherit this, and can undo all but GONE.
GONE, INVISIBLE, TINY, TRANSPARENT, WHITE, BACKDROP = 1, 2, 4, 8, 16, 32
CLASSED = 64  # a style sheet may restyle it; not inherited
_FADED, _FLAT, _CLIPS = 128, 256, 512

_KEY_MASK = (1 << 54) - 1


def key(name: str) -> int:
    """A name as the kernels see it."""
    state = 0
    for byte in name.encode():
        state = state * 257 + byte & _KEY_MASK
    return state


def keys(names: str) -> tuple[int, ...]:
    return tuple(key(name) for name in names.split())


_HREF, _SRC, _ACTION, _STYLE, _HIDDEN, _CLASS, _ID, _SIZE = keys("href src action style hidden class id size")
_DISPLAY, _NONE, _VISIBILITY, _OPACITY, _FONT, _FONT_SIZE = keys("display none visibility opacity font font-size")
_COLOR, _TRANSPARENT, _OVERFLOW, _MAX_HEIGHT = keys("color transparent overflow max-height")
_BACKGROUNDS = keys("background background-color background-image bgcolor")
_WHITES, _PIXELS, _EMS = keys("white #fff #ffffff ffffff"), (0, *keys("px pt")), keys("em rem")
_NAMED = {key(name[:-1]): ord(text) for name, text in html.entities.html5.items() if name[-1] == ";" and not text[1:]}
_ENTITIES = np.array([*sorted(_NAMED.items()), (1 << 62, 0)], np.int64).T.copy()
_WINDOWS_1252 = tuple(map(ord, WINDOWS_1252[128:160]))


@helper
def read_name(source: Bytes, at: int, end: int, stop: int) -> tuple[int, int]:
    """The key of the lower-case name at `at`, and where it ends: at white space, `/`, `>` or `stop`."""
    state = 0
    while at < end:
        byte = source[np.uint64(at)]
        if byte <= 32 or byte == 47 or byte == 62 or byte == stop:
            break
        state = state * 257 + (byte | 32) & _KEY_MASK
        at += 1
    return state, at


@helper
def _skip_space(source: Bytes, at: int, end: int) -> int:
    while at < end and source[np.uint64(at)] <= 32:
        at += 1
    return at


@helper
def _entity(source: Bytes, at: int) -> tuple[int, int]:
    """The character that the `&` at `at` stands for, and where its name ends."""
    end, i, code = len(source), at + 1, 0
    if i + 1 < end and source[i] == 35:
        base = 16 if source[i + 1] | 32 == 120 else 10
        i += 1 + (base == 16)
        while i < end and (is_digit(source[i]) or (base == 16 and 97 <= source[i] | 32 <= 102)):
            code = min(code * base + (source[i] & 15) + 9 * (source[i] > 57), 0x110000)
            i += 1
        code = _WINDOWS_1252[code - 128] if 128 <= code < 160 else code
    else:
        state = 0
        while i < min(end, at + 33) and (is_letter(source[i]) or is_digit(source[i])):
            state = state * 257 + source[i] & _KEY_MASK
            i += 1
        row, above = 0, _ENTITIES.shape[1] - 1
        while row < above:
            middle = (row + above) // 2
            row, above = (middle + 1, above) if _ENTITIES[0, middle] < state else (row, middle)
        code = _ENTITIES[1, row] if _ENTITIES[0, row] == state else 0
        if i == end or source[i] != 59:  # only the oldest names may lack the semicolon, and not in a link's query
            code = code if code < 256 and code != 61 and (i == end or source[i] != 61) else 0
    if code == 0 or code > 0x10FFFF or 0xD800 <= code < 0xE000:
        return 38, at + 1
    return code, i + (i < end and source[i] == 59)


@helper
def unescape(source: Bytes, at: int, end: int, out: Bytes, size: int) -> int:
    """Append text to `out`, with entities decoded and each run of white space as one space. Returns the new size."""
    last = signed(out[size - 1]) if size else 32
    while at < end:
        code = signed(source[np.uint64(at)])
        if code != 38:
            out[np.uint64(size)] = max(code, 32)
            size += (code > 32) | ((last > 32) & (code != 0))
            at, last = at + 1, code or last
            continue
        code, at = _entity(source, at)
        more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)
        out[size] = ((0x3F80 >> more) & 0xFF) | code >> 6 * more if more else max(code, 32)
        for i in range(1, more + 1):
            out[size + i] = 0x80 | (code >> 6 * (more - i)) & 63
        size, last = size + more + 1, code
    return size


@helper
def _number(source: Bytes, at: int, end: int) -> tuple[float, int]:
    """The number at `at`, or a large one if there is none, and where it ends."""
    number, scale, start = 0.0, 1.0, at
    while at < end and (is_digit(source[at]) or source[at] == 46):
        if source[at] == 46:
            scale = 0.1
        elif scale < 1:
            number, scale = number + scale * (source[at] - 48), scale / 10
        else:
            number = number * 10 + source[at] - 48
        at += 1
    return number if at > start else 1e9, at


@helper
def _property(name: int, source: Bytes, at: int, end: int) -> tuple[int, int]:
    """The looks that a property with the value at `at` decides, and those of them that it turns on."""
    if name in (_FONT_SIZE, _OPACITY, _MAX_HEIGHT):
        number, at = _number(source, at, end)
        if name != _FONT_SIZE:
            return (_FADED, _FADED * (number < 0.05)) if name == _OPACITY else (_FLAT, _FLAT * (number == 0))
        unit = read_name(source, at, end, 33)[0]
        return TINY, TINY * (number == 0 or (number < 2 and unit in _PIXELS) or (number < 0.125 and unit in _EMS))
    if name == _FONT:
        return TINY, 0
    if name not in (_COLOR, _DISPLAY, _VISIBILITY, _OVERFLOW) and name not in _BACKGROUNDS:
        return 0, 0
    value = read_name(source, at, end, 33)[0]
    if name == _COLOR:
        return TRANSPARENT | WHITE, TRANSPARENT * (value == _TRANSPARENT) | WHITE * (value in _WHITES)
    if name == _DISPLAY:
        return GONE, GONE * (value == _NONE)
    if name == _VISIBILITY:
        return INVISIBLE, INVISIBLE * (value == _HIDDEN)
    if name == _OVERFLOW:
        return _CLIPS, _CLIPS * (value == _HIDDEN)
    return (0, 0) if value in _WHITES else (BACKDROP, BACKDROP)


@helper
def _style(source: Bytes, at: int, end: int) -> tuple[int, int]:
    """As `_property`, for a whole inline style."""
    decided = looks = 0
    while at < end:
        stop = skip_to(source, at, end, 59)
        name, at = read_name(source, _skip_space(source, at, stop), stop, 58)
        at = _skip_space(source, at, stop)
        if at < stop and source[at] == 58:
            mask, bits = _property(name, source, _skip_space(source, at + 1, stop), stop)
            decided, looks = decided | mask, looks & ~mask | bits
        at = stop + 1
    if looks & _FADED or (looks & _FLAT and looks & _CLIPS):
        decided, looks = decided | GONE, looks | GONE
    return decided, looks


@helper
def read_attributes(source: Bytes, at: int, is_font: bool) -> tuple[int, int, int, int, int]:
    """Read to the end of a tag. Returns that place, the span of its link, the looks it decides and those turned on."""
    end = len(source)
    link_start = link_end = decided = looks = styled = style = 0
    has_style = False
    while at < end and source[np.uint64(at)] != 62:
        name, after = read_name(source, at, end, 61)
        if after == at:
            at += 1
            continue
        start = stop = at = _skip_space(source, after, end)
        if at < end and source[at] == 61:
            start = at = _skip_space(source, at + 1, end)
            quoted = at < end and (source[at] == 34 or source[at] == 39)
            stop = skip_to(source, at + 1, end, signed(source[at])) if quoted else end
            if stop < end:  # only the last quote of its kind can be unclosed, so the search stays linear
                start, at = at + 1, stop + 1
            else:
                start += quoted
                while at < end and source[at] > 32 and source[at] != 62:
                    at += 1
                stop = at
        mask = bits = 0
        if name in (_HREF, _SRC, _ACTION):
            if not link_end:  # of two attributes with one name, the first counts
                link_start, link_end = _skip_space(source, start, stop), stop
        elif name == _STYLE and not has_style:
            has_style = True
            styled, style = _style(source, start, stop)
        elif name == _HIDDEN:
            mask = bits = GONE
        elif name in (_CLASS, _ID):
            mask = bits = CLASSED
        elif is_font and name == _SIZE:
            mask = TINY
        elif (is_font and name == _COLOR) or name in _BACKGROUNDS:
            mask, bits = _property(name, source, start, stop)
        decided, looks = decided | mask, looks | bits
    return at + 1, link_start, link_end, decided | styled, looks & ~styled | style
