"""Cut HTML into tags, comments and text, in one pass, and hand them to `building`."""

from knn_milter.mail.html import tags
from knn_milter.mail.html.building import add_element, add_text, begin, close_element
from knn_milter.mail.html.tree import ATTRIBUTES, NODES, REOPENED_ELEMENTS, Tree, current, new_node
from knn_milter.native import chars
from knn_milter.native.bytewise import (
    WHITE_SPACE,
    Bytes,
    byte_set,
    is_letter,
    literal,
    peek,
    skip_space,
    skip_to,
    skip_to_any,
    spells,
)
from knn_milter.native.keys import look_up, read_name
from knn_milter.native.parts import NONE, inlined, routine

_SPARE_NODES = 4 * REOPENED_ELEMENTS  # more than one tag and the text before it can make
_SPARE_ATTRIBUTES = 1000
_COPY_BUDGET = 256 << 10
_LONGEST_RAW_TAG = len("plaintext") + 1

_ENDS_TAG_NAME = byte_set(WHITE_SPACE + b"/>")
_ENDS_ATTRIBUTE_NAME = byte_set(WHITE_SPACE + b"/>=")
_ENDS_BARE_VALUE = byte_set(WHITE_SPACE + b">")
_COMMENT_START, _COMMENT_END, _ODD_COMMENT_END = literal(b"<!--"), literal(b"-->"), literal(b"--!>")
_CDATA_START, _CDATA_END = literal(b"<![cdata["), literal(b"]]>")


@inlined
def _swallow_rest(tree: Tree) -> None:
    """A browser would show nothing more. Reading goes on all the same, to keep the rest as hidden text."""
    tree.first_swallowed = min(tree.first_swallowed, tree.node_count)


@routine
def _markup_start(source: Bytes, start: int) -> int:
    """The place of the next `<` that is not text."""
    at = start if peek(source, start) == chars.LESS_THAN else skip_to(source, start, len(source), chars.LESS_THAN)
    while at < len(source):
        after = peek(source, at + 1)
        if is_letter(after) or after == chars.SLASH or after == chars.EXCLAMATION or after == chars.QUESTION:
            break
        at = skip_to(source, at + 1, len(source), chars.LESS_THAN)
    return at


@routine
def _comment_end(source: Bytes, start: int) -> int:
    """Where the comment at `start` ends, or NONE."""
    at = content = start + len(_COMMENT_START)
    while at < len(source):
        at = skip_to(source, at, len(source), chars.GREATER_THAN) + 1
        odd_start = at - len(_ODD_COMMENT_END)
        if spells(source, at - len(_COMMENT_END), _COMMENT_END):
            return at
        if odd_start >= content and spells(source, odd_start, _ODD_COMMENT_END):
            return at
    return NONE


@routine
def _raw_text_end(source: Bytes, start: int, tag: int) -> int:
    """Where the end tag of a style, a script or the like starts, or NONE."""
    at = start
    while at < len(source):
        at = skip_to(source, at, len(source), chars.LESS_THAN)
        if peek(source, at + 1) == chars.SLASH:
            name_start = at + 2
            if read_name(source, name_start, min(len(source), name_start + _LONGEST_RAW_TAG), _ENDS_TAG_NAME)[0] == tag:
                return at
        at += 1
    return NONE


@inlined
def _read_value(source: Bytes, tree: Tree, at: int) -> tuple[int, int, int]:
    """The span of an attribute's value, and where the tag goes on."""
    end, quote = len(source), peek(source, at)
    if quote == chars.QUOTE or quote == chars.APOSTROPHE:
        at += 1
        closing = skip_to(source, at, end, quote)
        if closing < end:  # only the last quote of its kind can be unclosed, so the search stays linear
            return at, closing, closing + 1
        _swallow_rest(tree)
    stop = skip_to_any(source, at, end, _ENDS_BARE_VALUE)
    return at, stop, stop


@routine
def _read_attributes(source: Bytes, tree: Tree, at: int) -> tuple[int, bool]:
    """Add a tag's attributes to the table. Returns the place of its `>`, and whether it ends as `/>`."""
    end, first, closes_itself = len(source), tree.attribute_count, False
    while True:
        at = skip_space(source, at, end)
        if at == end or peek(source, at) == chars.GREATER_THAN:
            break
        if peek(source, at) == chars.SLASH:
            at += 1
            closes_itself = peek(source, at) == chars.GREATER_THAN
            continue
        stops = _ENDS_ATTRIBUTE_NAME
        if peek(source, at) == chars.EQUALS:  # it starts a name, which then is none that counts
            name, at = 0, skip_to_any(source, at + 1, end, stops)
        else:
            name, at = read_name(source, at, end, stops)
        start = stop = at = skip_space(source, at, end)
        if peek(source, at) == chars.EQUALS:
            start, stop, at = _read_value(source, tree, skip_space(source, at + 1, end))
        if tree.attribute_count < ATTRIBUTES:
            attribute = tree.attributes[tree.attribute_count]
            tree.attribute_count += 1
            attribute.name, attribute.start, attribute.end, attribute.next = name, start, stop, tree.attribute_count
    if tree.attribute_count > first:
        tree.attributes[tree.attribute_count - 1].next = NONE
    return at, closes_itself


@routine
def _read_raw_text(source: Bytes, tree: Tree, at: int) -> int:
    """Read the content of the RAW element that has just been opened."""
    element = current(tree)
    end = NONE
    if element.tag != tags.PLAINTEXT and not tree.has_endless_element:  # one search in vain is enough
        end = _raw_text_end(source, at, element.tag)
    if end == NONE and not element.kind & (tags.UNSHOWN | tags.SHOWS_NO_CONTENT):
        end = len(source)
    if end != NONE:
        add_text(tree, at, end, tags.TEXT if element.kind & tags.UNESCAPED else tags.TEXT | tags.RAW)
        return end
    if element.tag == tags.STYLE and not tree.has_endless_element:  # it still counts as a sheet
        add_text(tree, at, len(source), tags.TEXT | tags.RAW)
    tree.has_endless_element = True
    _swallow_rest(tree)
    close_element(tree, element.tag)
    return at


@routine
def _read_tag(source: Bytes, tree: Tree, start: int) -> int:
    is_end_tag = peek(source, start + 1) == chars.SLASH
    tag, at = read_name(source, start + 1 + is_end_tag, len(source), _ENDS_TAG_NAME)
    first, closes_itself = tree.attribute_count, False
    if peek(source, at) != chars.GREATER_THAN:
        at, closes_itself = _read_attributes(source, tree, at)
    if at == len(source):
        return at
    at += 1
    if is_end_tag:
        tree.attribute_count = first
        close_element(tree, tag)
        return at
    kind = max(look_up(tags.KINDS, tag), 0)
    element = new_node(tree, tag, kind, start, at, first if tree.attribute_count > first else NONE)
    add_element(source, tree, element, closes_itself)
    return _read_raw_text(source, tree, at) if current(tree).kind & tags.RAW else at


@routine
def _read_cdata(source: Bytes, tree: Tree, start: int) -> int:
    end = start
    while end < len(source) and not spells(source, end, _CDATA_END):
        end += 1
    add_text(tree, start, end, tags.TEXT | tags.RAW)
    return end + len(_CDATA_END)


@routine
def parse(source: Bytes, tree: Tree, has_quirks: bool) -> int:
    """Build the tree. Returns how much of the source it holds, which is all unless its tables are full."""
    begin(tree)
    tree.has_quirks, tree.first_swallowed, tree.has_endless_element = has_quirks, NODES, False
    tree.copy_budget = min(_COPY_BUDGET, 4096 + 8 * len(source))
    at, comments_end = 0, True
    while at < len(source):
        if tree.node_count > NODES - _SPARE_NODES or tree.attribute_count > ATTRIBUTES - _SPARE_ATTRIBUTES:
            return at
        first = skip_space(source, at, len(source))
        start = _markup_start(source, first)
        if start > at:
            add_text(tree, at, start, tags.TEXT | tags.BLANK if start == first else tags.TEXT)
        after = peek(source, start + 1)
        if is_letter(after) or (after == chars.SLASH and is_letter(peek(source, start + 2))):
            at = _read_tag(source, tree, start)
        elif current(tree).kind & tags.FOREIGN and spells(source, start, _CDATA_START):
            at = _read_cdata(source, tree, start + len(_CDATA_START))
        else:
            at = NONE
            if comments_end and spells(source, start, _COMMENT_START):
                at = _comment_end(source, start)
                comments_end = at != NONE
                if not comments_end:
                    _swallow_rest(tree)
            if at == NONE:
                at = skip_to(source, start, len(source), chars.GREATER_THAN) + 1
    return len(source)
