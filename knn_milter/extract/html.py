"""One linear pass over HTML: the text that a reader sees, its links and its tags.

A DOM takes time and memory out of all proportion on badly nested tags, so the only state kept is the outermost
hidden element and the link being read.
"""

import html.entities

import numpy as np
from numpy.typing import NDArray

from knn_milter.extract.content import Fact
from knn_milter.extract.fold import Bytes, is_letter
from knn_milter.knn.jit import kernel

LINK_BYTES = 8192
MARKUP_BYTES = 2048
_ONE_LINK_BYTES = 200
_PREVIEW_BYTES = 300  # newsletters hide this much, for the inbox's preview line
_FORM, _SCRIPT, _HIDDEN_TEXT, _IMAGE_ONLY = (
    int(Fact[name]) for name in ("FORM", "SCRIPT", "HIDDEN_TEXT", "IMAGE_ONLY")
)


def _key(name: str) -> int:
    """A name as the kernels see it: its last seven bytes, in one number."""
    return int.from_bytes(name.encode()[-7:], "big")


def _keys(names: str) -> tuple[int, ...]:
    return tuple(_key(name) for name in names.split())


_A, _IMG, _HREF, _STYLE, _HIDDEN, _SRC, _ACTION, _FORM_TAG = _keys("a img href style hidden src action form")
_DISPLAY, _NONE, _VISIBILITY, _OPACITY, _FONT_SIZE, _MAX_HEIGHT = _keys(
    "display none visibility opacity font-size max-height"
)
_COLOR, _TRANSPARENT, _EM, _REM, _OVERFLOW = _keys("color transparent em rem overflow")
_UNREAD = _keys("style script title")
_ACTIVE = _keys("script iframe object embed")
_VOID = _keys("br img hr meta link input area base col wbr")
_BREAKS = _keys(
    "p div br td th tr li ul ol table h1 h2 h3 h4 h5 h6 hr blockquote center pre dd dt body option section article img"
)
_NAMED = sorted((_key(name), code) for name, code in html.entities.name2codepoint.items()) + [(1 << 62, 0)]
ENTITIES = np.array(sorted([*_NAMED, (_key("apos"), 39), (_key("ZeroWidthSpace"), 0x200B)]), np.int64).T.copy()


@kernel(inline="always")
def _word(source: Bytes, at: int, end: int) -> tuple[int, int]:
    """The lower-case key of the name at `at`, and where it ends."""
    key = 0
    while at < end and (is_letter(source[at]) or 48 <= source[at] <= 57 or source[at] == 45):
        key = (key << 8 | source[at] | 32) & 0xFFFFFFFFFFFFFF
        at += 1
    return key, at


@kernel(inline="always")
def _skip_to(source: Bytes, at: int, end: int, byte: int) -> int:
    while at < end and source[at] != byte:
        at += 1
    return at


@kernel(inline="always")
def _skip_space(source: Bytes, at: int, end: int) -> int:
    while at < end and source[at] <= 32:
        at += 1
    return at


@kernel
def _entity(source: Bytes, at: int, entities: NDArray[np.int64]) -> tuple[int, int]:
    """The character that the `&` at `at` stands for, and where its name ends."""
    end, i, code = len(source), at + 1, 0
    if i + 1 < end and source[i] == 35:
        base = 16 if source[i + 1] | 32 == 120 else 10
        i += 1 + (base == 16)
        while i < end and (48 <= source[i] <= 57 or (base == 16 and 97 <= source[i] | 32 <= 102)):
            code = min(code * base + (source[i] & 15) + 9 * (source[i] > 57), 0x110000)
            i += 1
    else:
        key = 0
        while i < min(end, at + 16) and (is_letter(source[i]) or 48 <= source[i] <= 57):
            key = (key << 8 | source[i]) & 0xFFFFFFFFFFFFFF
            i += 1
        row = np.searchsorted(entities[0], key)
        code = entities[1, row] if entities[0, row] == key else 0
    if code == 0 or code > 0x10FFFF or 0xD800 <= code < 0xE000:
        return 38, at + 1
    return code, i + (i < end and source[i] == 59)


@kernel
def _unescape(source: Bytes, at: int, end: int, entities: NDArray[np.int64], out: Bytes, size: int) -> int:
    """Append text to `out`, with entities decoded and line ends as spaces. Returns the new size."""
    while at < end:
        code = np.int64(source[at])
        if code != 38:
            out[size] = max(code, 32)
            at, size = at + 1, size + 1
            continue
        code, at = _entity(source, at, entities)
        more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)
        out[size] = ((0x3F80 >> more) & 0xFF) | code >> 6 * more if more else max(code, 32)
        for i in range(1, more + 1):
            out[size + i] = 0x80 | (code >> 6 * (more - i)) & 63
        size += more + 1
    return size


@kernel
def _style(source: Bytes, at: int, end: int) -> tuple[bool, int]:
    """Whether an inline style hides its element, and its font: 1 too small to read, -1 readable, 0 not set."""
    hides = flat = clips = False
    font = 0
    while at < end:
        start = _skip_space(source, at, end)
        name, at = _word(source, start, end)
        length = at - start
        at = _skip_space(source, _skip_space(source, at, end) + 1, end)
        number, scale, start = 0.0, 1.0, at
        while at < end and (48 <= source[at] <= 57 or source[at] == 46):
            if source[at] == 46:
                scale = 0.1
            elif scale < 1:
                number, scale = number + scale * (source[at] - 48), scale / 10
            else:
                number = number * 10 + source[at] - 48
            at += 1
        numeric = at > start
        value, at = _word(source, at, end)
        if name == _FONT_SIZE and length == 9:
            font = 1 if numeric and number * (16 if value in (_EM, _REM) else 1) < 2 else -1
        flat |= name == _MAX_HEIGHT and numeric and number == 0
        clips |= name == _OVERFLOW and value == _HIDDEN
        hides |= (
            (name == _DISPLAY and value == _NONE)
            or (name == _VISIBILITY and value == _HIDDEN)
            or (name == _OPACITY and numeric and number < 0.05)
            or (name == _COLOR and value == _TRANSPARENT)
        )
        at = _skip_to(source, at, end, 59) + 1
    return hides or (flat and clips), font


@kernel
def _attributes(source: Bytes, at: int) -> tuple[int, int, int, bool, int]:
    """Read to the end of a tag. Returns that place, the span of its link, and what `_style` returns."""
    end = len(source)
    link_start = link_end = font = 0
    hides = False
    while at < end and source[at] != 62:
        name, after = _word(source, at, end)
        if after == at:
            at += 1
            continue
        hides |= name == _HIDDEN and after - at == 6
        at = _skip_space(source, after, end)
        if at < end and source[at] == 61:
            start = at = _skip_space(source, at + 1, end)
            if at < end and (source[at] == 34 or source[at] == 39):
                start, stop = at + 1, _skip_to(source, at + 1, end, source[at])
                at = stop + 1
            else:
                while at < end and source[at] > 32 and source[at] != 62:
                    at += 1
                stop = at
            if name in (_HREF, _SRC, _ACTION):
                link_start, link_end = _skip_space(source, start, stop), stop
            elif name == _STYLE:
                styled_away, font = _style(source, start, stop)
                hides |= styled_away
    return at + 1, link_start, link_end, hides, font


@kernel
def _skip_comment(source: Bytes, at: int) -> int:
    end = len(source)
    real = at + 3 < end and source[at + 2] == 45 and source[at + 3] == 45
    at = _skip_to(source, at, end, 62)
    while real and at < end and not (source[at - 1] == 45 and source[at - 2] == 45):
        at = _skip_to(source, at + 1, end, 62)
    return at + 1


@kernel
def _skip_element(source: Bytes, at: int, tag: int) -> int:
    end = len(source)
    while at + 1 < end and not (source[at] == 60 and source[at + 1] == 47 and _word(source, at + 2, end)[0] == tag):
        at += 1
    return at if at + 1 < end else end


@kernel
def _add_link(
    source: Bytes, start: int, stop: int, entities: NDArray[np.int64], label: Bytes, links: Bytes, size: int
) -> int:
    if stop <= start or size + 2 * _ONE_LINK_BYTES + 16 > len(links):
        return size
    first = size
    size = _unescape(source, start, min(stop, start + _ONE_LINK_BYTES), entities, links, size)
    for i in range(first, size):
        links[i] = links[i] if links[i] > 32 else 43
    links[size] = 32
    for i in range(min(len(label), _ONE_LINK_BYTES)):
        size += 1
        links[size] = label[i]
    links[size + 1] = 10
    return size + 2


@kernel
def _read(source: Bytes, entities: NDArray[np.int64], out: Bytes) -> tuple[int, int, int, int]:
    """Fill `out` with links, tags and text, each at its fixed offset. Returns their sizes and the facts found."""
    links, tags, text = out[:LINK_BYTES], out[LINK_BYTES : LINK_BYTES + MARKUP_BYTES], out[LINK_BYTES + MARKUP_BYTES :]
    end = len(source)
    at = links_size = tags_size = size = facts = images = visible = hidden = 0
    hiding_tag = hiding_depth = link_start = link_end = label_start = depth = 0
    fonts = np.zeros((64, 2), np.int64)  # open elements that made the font tiny, or readable again: tag, font
    while at < end:
        if source[at] != 60 or at + 1 == end or not (is_letter(source[at + 1]) or source[at + 1] in (33, 47, 63)):
            stop, start = _skip_to(source, at + 1, end, 60), size
            size = _unescape(source, at, stop, entities, text, size)
            letters = 0
            for i in range(start, size):
                letters += is_letter(text[i]) or text[i] >= 0xE3 or 0xC3 <= text[i] < 0xCD or 0xCE <= text[i] < 0xE2
            if letters and (hiding_depth or (depth and fonts[depth - 1, 1] > 0)):
                hidden, size = hidden + letters, start
            else:
                visible += letters
            at = stop
            continue
        if source[at + 1] in (33, 63):
            at = _skip_comment(source, at)
            continue
        closing = source[at + 1] == 47
        name_start = at + 1 + closing
        tag, name_end = _word(source, name_start, end)
        at, start, stop, hides, font = _attributes(source, name_end)
        if tag in _BREAKS and not hiding_depth:
            text[size] = 32
            size += 1
        if tag == _A:
            links_size = _add_link(source, link_start, link_end, entities, text[label_start:size], links, links_size)
            link_start, link_end, label_start = start, stop, size
        elif not closing:
            links_size = _add_link(source, start, stop, entities, text[:0], links, links_size)
        if closing:
            hiding_depth -= hiding_depth > 0 and tag == hiding_tag
            depth -= depth > 0 and fonts[depth - 1, 0] == tag
            continue
        if name_end - name_start <= 12 and tags_size + 13 <= len(tags):
            for i in range(name_start, name_end):
                tags[tags_size] = source[i] | 32
                tags_size += 1
            tags[tags_size] = 32
            tags_size += 1
        images += tag == _IMG
        facts |= (_FORM if tag == _FORM_TAG else 0) | (_SCRIPT if tag in _ACTIVE else 0)
        if tag in _UNREAD:
            at = _skip_element(source, at, tag)
        elif tag not in _VOID:
            if hiding_depth:
                hiding_depth += tag == hiding_tag
            elif hides:
                hiding_tag, hiding_depth = tag, 1
            if (font > 0 or (depth and (font < 0 or fonts[depth - 1, 0] == tag))) and depth < len(fonts):
                fonts[depth, 0], fonts[depth, 1] = tag, font or fonts[depth - 1, 1]
                depth += 1
    links_size = _add_link(source, link_start, link_end, entities, text[label_start:size], links, links_size)
    facts |= (_HIDDEN_TEXT if hidden > _PREVIEW_BYTES else 0) | (_IMAGE_ONLY if images and visible < 100 else 0)
    return links_size, tags_size, size, facts


def read_html(source: bytes) -> tuple[bytes, bytes, bytes, int]:
    """The visible text, links and tags of UTF-8 HTML, as in `Content` but not yet folded, and the facts found."""
    text_at = LINK_BYTES + MARKUP_BYTES
    out = np.empty(text_at + len(source) + 16, np.uint8)
    links, tags, size, facts = _read(source, ENTITIES, out)
    view = out.data
    return (
        bytes(view[text_at : text_at + size]),
        bytes(view[:links]),
        bytes(view[LINK_BYTES : LINK_BYTES + tags]),
        facts,
    )
