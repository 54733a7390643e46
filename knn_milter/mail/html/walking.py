"""One walk through a page's tree, which sorts its text into what is seen and what is not."""

from knn_milter.mail.content import Fact
from knn_milter.mail.html import tags
from knn_milter.mail.html.css import properties
from knn_milter.mail.html.css.cascade import leave
from knn_milter.mail.html.css.sheet import DESKTOP, PHONE, Sheet
from knn_milter.mail.html.entities import append_unescaped
from knn_milter.mail.html.findings import add_tag, forget_all
from knn_milter.mail.html.linking import copy_unlinked, end_link, note_link
from knn_milter.mail.html.looks import is_legible, is_tiny, reset, restyle, usual_display
from knn_milter.mail.html.styling import link_color, style_element
from knn_milter.mail.html.tree import BODY, ROOT, Node, Tree, find_attribute
from knn_milter.mail.html.walk import Walk, current_level, is_seen, with_space
from knn_milter.native.bytewise import (
    Bytes,
    append,
    is_letter,
    literal,
    peek,
    skip_space,
    spells,
)
from knn_milter.native.keys import keys
from knn_milter.native.parts import NONE, inlined, routine

_PREVIEW_LETTERS = 300  # newsletters hide this much, for the inbox's preview line
_CAPTION_LETTERS = 100
_FORM, _SCRIPT, _HIDDEN_TEXT, _IMAGE_ONLY, _CLIPPED = (
    Fact[name].value for name in ("FORM", "SCRIPT", "HIDDEN_TEXT", "IMAGE_ONLY", "CLIPPED")
)
_OPEN, _SELECTED, _MULTIPLE, _SIZE = keys("open selected multiple size")
# The first bytes of characters that are not letters: joiners, punctuation and symbols, and the byte order mark.
_NOT_LETTERS = ("\u034f".encode()[0], "\u200b".encode()[0], "\ufeff".encode()[0])
_NO_BREAK_SPACE = literal("\u00a0".encode())
_FIRST_LETTER = "\u00c0".encode()[0]


@inlined
def _letters(text: Bytes, start: int, end: int) -> int:
    count = 0
    for at in range(start, end):
        byte = peek(text, at)
        count += is_letter(byte) or (byte >= _FIRST_LETTER and byte not in _NOT_LETTERS)
    return count


@inlined
def _is_left_out(tree: Tree, number: int, walk: Walk) -> bool:
    """Whether a node is not shown, whatever its style."""
    if number >= tree.first_swallowed:
        if not walk.has_passed_swallowing:  # a page that would be blank is read, since other clients may show it
            walk.has_passed_swallowing, walk.hides_swallowed = True, walk.visible_letters + walk.images > 0
        if walk.hides_swallowed:
            return True
    return current_level(walk).is_gone or current_level(walk).only_child not in (NONE, number)


@routine
def _only_child(tree: Tree, element: int) -> int:
    """A closed `<details>` shows its summary, and a menu its chosen option. ROOT stands for no child at all."""
    node, shown = tree.nodes[element], ROOT
    if node.kind & tags.SHOWS_NO_CONTENT:
        return ROOT
    if find_attribute(tree, element, _OPEN if node.tag == tags.DETAILS else _MULTIPLE) != NONE:
        return NONE
    if node.tag == tags.SELECT and find_attribute(tree, element, _SIZE) != NONE:
        return NONE
    child = node.first_child
    while child != NONE:
        tag = tree.nodes[child].tag
        if node.tag == tags.DETAILS:
            if tag == tags.SUMMARY:
                return child
        elif tag == tags.OPTION or tag == tags.OPTGROUP:
            shown = child if shown == ROOT or find_attribute(tree, child, _SELECTED) != NONE else shown
        child = tree.nodes[child].next
    return shown


@routine
def _read_text(source: Bytes, tree: Tree, number: int, sheet: Sheet, walk: Walk, visible: Bytes, hidden: Bytes) -> None:
    node, level = tree.nodes[number], current_level(walk)
    parent = tree.nodes[node.parent]
    is_shown = not _is_left_out(tree, number, walk)
    if node.kind & tags.BLANK:
        # Layouts set a zero font on the white space between their columns; in a word, it makes no gap.
        looks = level.looks[DESKTOP]
        if is_shown and not (looks.display == properties.INLINE and is_tiny(looks)):
            walk.visible = with_space(visible, walk.visible)
        walk.hidden = with_space(hidden, walk.hidden)
        return
    if parent.kind & tags.CODE and not is_shown:
        return
    is_shown = is_shown and parent.kind & (tags.FOREIGN | tags.DRAWS_TEXT) != tags.FOREIGN
    if is_shown and not is_legible(level.looks[DESKTOP], DESKTOP, walk.on_first_line):
        is_shown = level.screens == 2 and is_legible(level.looks[PHONE], PHONE, walk.on_first_line)
    out, before = (visible, walk.visible) if is_shown else (hidden, walk.hidden)
    if node.kind & tags.RAW:
        size = append(source, node.start, node.end, out, before)
    else:
        size = append_unescaped(source, node.start, node.end, False, out, before)
    if is_shown:
        walk.visible, walk.hidden = size, with_space(hidden, walk.hidden)
        walk.visible_letters += _letters(visible, before, size) if walk.visible_letters < _CAPTION_LETTERS else 0
        return
    letters = _letters(hidden, before, size)
    walk.hidden, walk.hidden_letters = size, walk.hidden_letters + letters
    is_gap = not letters and spells(hidden, skip_space(hidden, before, size), _NO_BREAK_SPACE)
    if is_gap and not level.is_gone and not is_tiny(level.looks[DESKTOP]):  # it parts words, whatever its colour
        walk.visible = with_space(visible, walk.visible)


@routine
def _enter(source: Bytes, tree: Tree, element: int, sheet: Sheet, walk: Walk) -> None:
    node, outer, is_left_out = tree.nodes[element], current_level(walk), _is_left_out(tree, element, walk)
    walk.depth += 1
    level, cascade = current_level(walk), walk.cascade
    level.looks[DESKTOP], level.screens, level.only_child = outer.looks[DESKTOP], outer.screens, NONE
    if is_left_out:
        level.looks[DESKTOP].is_gone = level.is_gone = True
        level.screens, level.is_spaced = 1, usual_display(node.kind) >= properties.BLOCK
        return
    style_element(source, tree, element, sheet, cascade, walk.link_color)
    if cascade.differs or level.screens == 2:
        level.looks[PHONE], level.screens = outer.looks[level.screens - 1], 2
    level.is_gone, level.is_spaced = True, node.tag == tags.BR or node.tag == tags.IMG
    for screen in range(level.screens):
        looks = level.looks[screen]
        if node.tag == tags.TABLE and tree.has_quirks:
            looks.color = walk.body_color
        restyle(node, cascade.styles[screen if cascade.differs else DESKTOP], looks, screen)
        level.is_gone &= looks.is_gone
        level.is_spaced |= looks.display >= properties.BLOCK
    if element == BODY:
        walk.body_color = level.looks[DESKTOP].color
    if node.kind & tags.SHOWS_NO_CONTENT or node.tag == tags.DETAILS or node.tag == tags.SELECT:
        level.only_child = _only_child(tree, element)


@inlined
def _pass_edge(node: Node, walk: Walk, visible: Bytes, hidden: Bytes, is_start: bool) -> None:
    level = current_level(walk)
    if level.is_spaced:
        walk.hidden = with_space(hidden, walk.hidden)
        if not level.is_gone:
            walk.visible = with_space(visible, walk.visible)
            if node.tag != tags.IMG:
                walk.on_first_line = is_start and node.tag != tags.BR


@routine
def _begin(source: Bytes, tree: Tree, sheet: Sheet, walk: Walk) -> None:
    walk.depth = walk.facts = walk.images = walk.visible_letters = walk.hidden_letters = 0
    walk.visible = walk.hidden = walk.unlinked = walk.unlinked_from = walk.cascade.variable_count = 0
    walk.link, walk.link_color, walk.has_passed_swallowing = NONE, link_color(source, tree, sheet), False
    page = walk.levels[0]
    page.screens, page.is_gone, page.only_child = 1, False, NONE
    reset(page.looks[DESKTOP])
    forget_all(walk.findings)


@routine
def _walk(source: Bytes, tree: Tree, sheet: Sheet, walk: Walk, visible: Bytes, hidden: Bytes, unlinked: Bytes) -> None:
    number = ROOT
    while number != NONE:
        node = tree.nodes[number]
        if node.kind & tags.TEXT:
            _read_text(source, tree, number, sheet, walk, visible, hidden)
        else:
            _enter(source, tree, number, sheet, walk)
            _pass_edge(node, walk, visible, hidden, True)
            walk.facts |= _FORM if node.tag == tags.FORM else _SCRIPT if node.kind & tags.ACTIVE else 0
            if node.kind & tags.IN_HEAD or node.tag == tags.HEAD or is_seen(current_level(walk)):
                add_tag(source, node, walk.findings)
            if node.kind & (tags.HAS_LINK | tags.ACTIVE):
                note_link(source, tree, number, walk, visible, unlinked)
            if node.first_child != NONE:
                number = node.first_child
                continue
        while number != NONE:  # leave it, and each ancestor whose last child it is
            node = tree.nodes[number]
            if not node.kind & tags.TEXT:
                if number == walk.link:
                    end_link(source, tree, walk, visible)
                _pass_edge(node, walk, visible, hidden, False)
                leave(walk.cascade, number)
                walk.depth -= 1
            if node.next != NONE:
                number = node.next
                break
            number = node.parent
    copy_unlinked(walk, visible, unlinked)


@routine
def walk_page(
    source: Bytes, tree: Tree, sheet: Sheet, walk: Walk, visible: Bytes, hidden: Bytes, unlinked: Bytes
) -> int:
    """Fill the three texts and the walk's findings. Returns the facts found."""
    _begin(source, tree, sheet, walk)
    _walk(source, tree, sheet, walk, visible, hidden, unlinked)
    facts = walk.facts | (_HIDDEN_TEXT if walk.hidden_letters > _PREVIEW_LETTERS else 0)
    facts |= _IMAGE_ONLY if walk.images and walk.visible_letters < _CAPTION_LETTERS else 0
    return facts | (_CLIPPED if sheet.is_clipped or sheet.budget < 0 else 0)
