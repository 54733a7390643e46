"""One linear pass over HTML: the text that a reader sees, its links and its tags.

A DOM takes time and memory out of all proportion on badly nested tags, so the only state kept is a bounded stack of
open elements. When in doubt text is visible: reading some stuffing does less harm than missing the message.
"""

import numpy as np

from knn_milter.extract.bytewise import Bytes, append, as_bytes, is_letter, skip_to
from knn_milter.extract.content import Fact
from knn_milter.extract.links import ONE_LINK_BYTES
from knn_milter.extract.markup import (
    BACKDROP,
    CLASSED,
    GONE,
    INVISIBLE,
    TINY,
    TRANSPARENT,
    WHITE,
    keys,
    read_attributes,
    read_name,
    unescape,
)
from knn_milter.knn.arrays import Integers
from knn_milter.knn.jit import helper, kernel

LINK_BYTES = 8192
MARKUP_BYTES = 2048
OPEN_ELEMENTS = 256
_PREVIEW_BYTES = 300  # newsletters hide this much, for the inbox's preview line
_FORM, _SCRIPT, _HIDDEN_TEXT, _IMAGE_ONLY = (
    int(Fact[name]) for name in ("FORM", "SCRIPT", "HIDDEN_TEXT", "IMAGE_ONLY")
)
_UNSEEN = GONE | INVISIBLE | TINY | TRANSPARENT
_UNDONE = INVISIBLE | TINY | TRANSPARENT | WHITE  # all that an element can undo

_A, _IMG, _P, _TD, _TH, _TABLE, _FONT, _STYLE, _FORM_TAG = keys("a img p td th table font style form")
_UNREAD = keys("style script title")
_ACTIVE = keys("script iframe object embed")
_VOID = keys("br img hr meta link input area base col wbr embed source track param")
_BLOCKS = keys(
    "p div td th tr li ul ol dl table h1 h2 h3 h4 h5 h6 hr blockquote center pre dd dt body option section article "
    "header footer address form"
)
_SPACED = (*_BLOCKS, *keys("br img"))
_UNNESTED = keys("td tr li dd dt option a")  # a new one ends the last

Stack = Integers  # a row for each open element, after one for the page: its tag and its looks


@helper
def _comment_end(source: Bytes, at: int) -> int:
    """Where the comment at `at` ends, or -1."""
    for i in range(at + 4, len(source)):
        if source[np.uint64(i)] == 62:
            dashes = i - 1 - (source[i - 1] == 33 and i > at + 6)
            if source[dashes] == 45 and source[dashes - 1] == 45:
                return i + 1
    return -1


@helper
def _element_end(source: Bytes, at: int, tag: int) -> int:
    """Where the closing tag of a style, script or title starts, or -1."""
    end = len(source)
    for i in range(at, end - 1):
        closes = source[np.uint64(i)] == 60 and source[i + 1] == 47
        if closes and read_name(source, i + 2, min(end, i + 10), 0)[0] == tag:
            return i
    return -1


@helper
def _closed(stack: Stack, depth: int, tag: int, barrier: int) -> int:
    """The depth after closing the innermost `tag`, if one is open inside the innermost `barrier`."""
    for row in range(depth, 0, -1):
        if stack[row, 0] == tag:
            return row - 1
        if stack[row, 0] == barrier:
            break
    return depth


@helper
def _opened(stack: Stack, depth: int, tag: int, decided: int, looks: int, has_sheet: bool) -> int:
    """The depth after opening an element."""
    if tag in _UNNESTED:
        depth = _closed(stack, depth, tag, _TABLE)
    if depth + 1 == len(stack):
        depth = 0
    if has_sheet and looks & CLASSED:
        decided |= _UNDONE
    if tag == _A:  # links have their own colour
        decided |= WHITE | TRANSPARENT
    stack[depth + 1, 0], stack[depth + 1, 1] = tag, stack[depth, 1] & ~(decided & _UNDONE) | looks
    return depth + 1


@helper
def _letters(text: Bytes, start: int, end: int) -> int:
    count = 0
    for i in range(start, end):
        byte = text[np.uint64(i)]
        count += is_letter(byte) | ((byte >= 0xC3) & (byte != 0xCD) & (byte != 0xE2) & (byte != 0xEF))
    return count


@helper
def _add_link(source: Bytes, start: int, stop: int, label: Bytes, links: Bytes, size: int) -> int:
    if stop <= start or size + 2 * ONE_LINK_BYTES + 16 > len(links):
        return size
    first = size
    size = unescape(source, start, min(stop, start + ONE_LINK_BYTES), links, size)
    size -= size > first and links[size - 1] == 32
    for i in range(first, size):
        links[i] = links[i] if links[i] > 32 else 43
    links[size] = 32
    for i in range(min(len(label), ONE_LINK_BYTES)):
        size += 1
        links[size] = label[i]
    links[size + 1] = 10
    return size + 2


@helper
def _add_tag(source: Bytes, start: int, end: int, tags: Bytes, size: int) -> int:
    if end - start > 12 or size + 13 > len(tags):
        return size
    for i in range(start, end):
        if source[i] == 58 or source[i] > 122:  # of a name such as o:p, the prefix says enough
            break
        tags[size] = source[i] | 32
        size += 1
    tags[size] = 32
    return size + 1


@kernel
def read_html(source: bytes) -> tuple[bytes, bytes, bytes, bytes, int]:
    """The visible text, hidden text, links and tags of UTF-8 HTML, not yet folded, and the facts found."""
    text, stack = np.empty(len(source) + 16, np.uint8), np.zeros((OPEN_ELEMENTS + 1, 2), np.int64)
    links, tags = np.empty(LINK_BYTES, np.uint8), np.empty(MARKUP_BYTES, np.uint8)
    unseen = np.empty(2 * len(source) + 16, np.uint8)
    size, unseen_size, links_size, tags_size, facts = _walk(source, text, unseen, links, tags, stack)
    texts = as_bytes(text[:size]), as_bytes(unseen[:unseen_size])
    return texts[0], texts[1], as_bytes(links[:links_size]), as_bytes(tags[:tags_size]), facts


@helper
def _walk(
    source: Bytes, text: Bytes, unseen: Bytes, links: Bytes, tags: Bytes, stack: Stack
) -> tuple[int, int, int, int, int]:
    """Returns the sizes of the four that it fills, and the facts found."""
    end = len(source)
    at = links_size = tags_size = size = facts = images = visible = hidden = 0
    link_start = link_end = label_start = depth = unseen_size = 0
    has_sheet = unclosed = False  # after one comment or style that never ends, the search for an end is not repeated
    while at < end:
        after = source[at + 1] if at + 1 < end else 0
        if source[at] != 60 or not (is_letter(after) or after == 33 or after == 47 or after == 63):
            stop, start, looks = skip_to(source, at + 1, end, 60), size, stack[depth, 1]
            size = unescape(source, at, stop, text, size)
            if looks & _UNSEEN or (looks & (WHITE | BACKDROP) == WHITE and not has_sheet):
                hidden += _letters(text, start, size)
                unseen_size = append(text, start, size, unseen, unseen_size) + 1
                unseen[unseen_size - 1] = 32
                # Layouts set a zero font on the white space between their columns.
                size = size if size == start + 1 and text[start] == 32 and not looks & GONE else start
            elif visible < 100:
                visible += _letters(text, start, size)
            at = stop
            continue
        if after == 33 or after == 63:
            stop = -1
            if not unclosed and after == 33 and at + 3 < end and source[at + 2] == 45 and source[at + 3] == 45:
                stop = _comment_end(source, at)
                unclosed = stop < 0
            at = stop if stop > 0 else skip_to(source, at, end, 62) + 1
            continue
        closing = after == 47
        name_start = at + 1 + closing
        tag, name_end = read_name(source, name_start, end, 0)
        at, start, stop, decided, looks = read_attributes(source, name_end, tag == _FONT)
        tag = _TD if tag == _TH else tag
        if tag == _A:
            links_size = _add_link(source, link_start, link_end, text[label_start:size], links, links_size)
            link_start, link_end, label_start = start, stop, size
        elif not closing:
            links_size = _add_link(source, start, stop, text[:0], links, links_size)
        if not closing and tag in _BLOCKS:
            depth = _closed(stack, depth, _P, _TABLE)
        if tag in _SPACED and not (stack[depth, 1] | looks) & GONE and size and text[size - 1] != 32:
            text[size] = 32
            size += 1
        if closing:
            depth = _closed(stack, depth, tag, -1)
            continue
        tags_size = _add_tag(source, name_start, name_end, tags, tags_size)
        images += tag == _IMG
        has_sheet |= tag == _STYLE
        facts |= (_FORM if tag == _FORM_TAG else 0) | (_SCRIPT if tag in _ACTIVE else 0)
        if tag in _UNREAD:
            stop = -1 if unclosed else _element_end(source, at, tag)
            at, unclosed = max(at, stop), stop < 0
        elif tag not in _VOID:
            depth = _opened(stack, depth, tag, decided, looks, has_sheet)
    links_size = _add_link(source, link_start, link_end, text[label_start:size], links, links_size)
    facts |= (_HIDDEN_TEXT if hidden > _PREVIEW_BYTES else 0) | (_IMAGE_ONLY if images and visible < 100 else 0)
    return size, unseen_size, links_size, tags_size, facts
