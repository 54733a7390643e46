"""Where each tag and each run of text goes in the tree, by the HTML standard's rules."""

from knn_milter.mail.html import tags
from knn_milter.mail.html.formatting import close_earlier_link, close_formatting, remember, reopen
from knn_milter.mail.html.tree import (
    BODY,
    HEAD,
    OPEN_ELEMENTS,
    ROOT,
    Tree,
    attach,
    close_from,
    close_only,
    current,
    find_attribute,
    new_node,
    open_at,
    open_level,
    place,
    push,
)
from knn_milter.native.bytewise import Bytes
from knn_milter.native.keys import keys, look_up
from knn_milter.native.parts import NONE, inlined, routine

_BODY_LEVEL = 1
_IMPLIED_PARTS = 3  # the most that one tag of a table opens
_COLOR, _FACE, _SIZE = keys("color face size")
_ENDS_BY_ITSELF = keys("dd dt li optgroup option p rp rt")


@inlined
def _innermost(tree: Tree) -> int:
    return tree.open[tree.depth - 1]


@inlined
def is_in_foreign(tree: Tree) -> bool:
    return current(tree).kind & (tags.FOREIGN | tags.HOLDS_HTML) == tags.FOREIGN


@routine
def _implied(tree: Tree, tag: int) -> int:
    return new_node(tree, tag, look_up(tags.KINDS, tag) | tags.IMPLIED, 0, 0, NONE)


@routine
def begin(tree: Tree) -> None:
    tree.node_count = tree.attribute_count = tree.depth = tree.formatting_count = 0
    tree.has_body, tree.form = False, NONE
    push(tree, _implied(tree, tags.HTML))
    attach(tree, _implied(tree, tags.HEAD), ROOT, NONE)
    attach(tree, _implied(tree, tags.BODY), ROOT, NONE)
    push(tree, BODY)


@inlined
def _close_current_if(tree: Tree, tag: int) -> None:
    if current(tree).tag == tag:
        close_from(tree, tree.depth - 1)


@routine
def add_text(tree: Tree, start: int, end: int, kind: int) -> None:
    parent = current(tree)
    if kind & tags.BLANK and (parent.kind & tags.TABLE_FRAME or parent.tag == tags.COLGROUP or not tree.has_body):
        return
    if not parent.kind & tags.RAW and not is_in_foreign(tree):
        tree.has_body |= _innermost(tree) == BODY
        _close_current_if(tree, tags.COLGROUP)
        reopen(tree)
    place(tree, new_node(tree, 0, kind, start, end, NONE), _innermost(tree))


@routine
def _merge(tree: Tree, element: int, into: int) -> None:
    """A second html or body tag gives its attributes to the first."""
    node, target = tree.nodes[element], tree.nodes[into]
    if target.kind & tags.IMPLIED:
        target.kind, target.start, target.end = node.kind, node.start, node.end
    if target.first_attribute == NONE:
        target.first_attribute = node.first_attribute
        return
    last = target.first_attribute
    while tree.attributes[last].next != NONE and tree.copy_budget > 0:
        last = tree.attributes[last].next
        tree.copy_budget -= 1
    if tree.attributes[last].next == NONE:
        tree.attributes[last].next = node.first_attribute


@routine
def _enter_part(tree: Tree, level: int, tag: int) -> None:
    """Make sure that the open element at `level` is a row, a group of rows or a group of columns, as `tag` is."""
    if level < tree.depth:
        node = open_at(tree, level)
        if node.tag == tag or (tag == tags.TBODY and node.kind & tags.TABLE_FRAME):
            close_from(tree, level + 1)
            return
    close_from(tree, level)
    part = _implied(tree, tag)
    attach(tree, part, _innermost(tree), NONE)
    push(tree, part)


@routine
def _prepare_table_part(tree: Tree, tag: int) -> bool:
    """Open and close what it takes for this part of a table. False outside a table, where its tag is ignored."""
    table = open_level(tree, tags.TABLE, tags.TABLE_SCOPE)
    if table == NONE:
        return False
    if tag == tags.TD or tag == tags.TH:
        is_in_row = tree.depth > table + 2 and open_at(tree, table + 2).tag == tags.TR
        if not is_in_row:
            _enter_part(tree, table + 1, tags.TBODY)
        _enter_part(tree, table + 2, tags.TR)
    elif tag == tags.TR:
        _enter_part(tree, table + 1, tags.TBODY)
    elif tag == tags.COL:
        _enter_part(tree, table + 1, tags.COLGROUP)
    else:
        close_from(tree, table + 1)
    return True


@routine
def _close_item(tree: Tree, one: int, other: int) -> None:
    """A list's item ends the one before it."""
    for level in range(tree.depth - 1, _BODY_LEVEL, -1):
        node = open_at(tree, level)
        if node.tag == one or node.tag == other:
            close_from(tree, level)
            return
        if node.kind & tags.SPECIAL and node.tag not in (tags.ADDRESS, tags.DIV, tags.P):
            return


@routine
def _table_outside_cell(tree: Tree) -> int:
    """The level of the innermost table if none of its cells is open, else NONE."""
    return open_level(tree, tags.TABLE, tags.TABLE_SCOPE) if not _is_in_cell(tree) else NONE


@routine
def _is_in_cell(tree: Tree) -> bool:
    for level in range(tree.depth - 1, _BODY_LEVEL, -1):
        kind = open_at(tree, level).kind
        if kind & (tags.TABLE_PART | tags.TABLE_SCOPE):
            return bool(kind & tags.FENCES_FORMATTING)
    return False


@routine
def _close_what_it_ends(tree: Tree, tag: int, kind: int) -> None:
    if tag == tags.LI:
        _close_item(tree, tags.LI, tags.LI)
    elif tag == tags.DD or tag == tags.DT:
        _close_item(tree, tags.DD, tags.DT)
    elif tag == tags.TABLE:
        close_from(tree, _table_outside_cell(tree))
    elif tag == tags.A:
        close_earlier_link(tree)
    elif tag == tags.BUTTON:
        close_from(tree, open_level(tree, tag, tags.SCOPE))
    elif tag == tags.INPUT:
        close_from(tree, open_level(tree, tags.SELECT, tags.SCOPE))
    elif tag == tags.NOBR:
        reopen(tree)
        if open_level(tree, tag, tags.SCOPE) != NONE:
            close_formatting(tree, tag)
    elif tag == tags.OPTION or tag == tags.OPTGROUP:
        _close_current_if(tree, tags.OPTION)
    elif (tag == tags.RP or tag == tags.RT) and open_level(tree, tags.RUBY, tags.SCOPE) != NONE:
        while current(tree).tag in _ENDS_BY_ITSELF:
            close_from(tree, tree.depth - 1)
    if kind & tags.CLOSES_PARAGRAPH or (tag == tags.TABLE and not tree.has_quirks):
        close_from(tree, open_level(tree, tags.P, tags.SCOPE | tags.BUTTON_SCOPE))
    if kind & current(tree).kind & tags.HEADING:
        close_from(tree, tree.depth - 1)


@routine
def _leaves_foreign(tree: Tree, element: int) -> bool:
    if tree.nodes[element].tag == tags.FONT:
        for name in (_COLOR, _FACE, _SIZE):
            if find_attribute(tree, element, name) != NONE:
                return True
    return bool(tree.nodes[element].kind & tags.LEAVES_FOREIGN)


@routine
def _add_foreign(tree: Tree, element: int, closes_itself: bool) -> None:
    node = tree.nodes[element]
    node.kind = max(look_up(tags.FOREIGN_KINDS, node.tag), 0) | tags.FOREIGN
    place(tree, element, _innermost(tree))
    if not closes_itself:
        push(tree, element)


@routine
def _add_to_body(source: Bytes, tree: Tree, element: int, closes_itself: bool) -> None:
    tag, kind = tree.nodes[element].tag, tree.nodes[element].kind
    if kind & tags.TABLE_PART:
        if not _prepare_table_part(tree, tag):
            return
        attach(tree, element, _innermost(tree), NONE)
    elif tag == tags.SELECT and open_level(tree, tag, tags.SCOPE) != NONE:
        close_from(tree, open_level(tree, tag, tags.SCOPE))
        return
    elif tag == tags.FORM and tree.form != NONE:
        return
    elif tag == tags.FORM and _table_outside_cell(tree) != NONE:
        tree.form = element
        attach(tree, element, _innermost(tree), NONE)
        return
    elif tag == tags.STYLE or tag == tags.SCRIPT or tag == tags.TEMPLATE:
        attach(tree, element, _innermost(tree), NONE)
    else:
        _close_current_if(tree, tags.COLGROUP)
        _close_what_it_ends(tree, tag, kind)
        is_in_line = not kind & (tags.CLOSES_PARAGRAPH | tags.IN_HEAD | tags.RAW) and tag != tags.TABLE
        if is_in_line or tag == tags.XMP:
            reopen(tree)
        if tag == tags.SVG or tag == tags.MATH:
            _add_foreign(tree, element, closes_itself)
            return
        place(tree, element, _innermost(tree))
    if not kind & tags.VOID:
        push(tree, element)
    if kind & (tags.FORMATTING | tags.FENCES_FORMATTING):
        remember(source, tree, element)
    if tag == tags.FORM:
        tree.form = element


@routine
def add_element(source: Bytes, tree: Tree, element: int, closes_itself: bool) -> None:
    """A start tag, given as a node that has no place yet."""
    node = tree.nodes[element]
    close_from(tree, OPEN_ELEMENTS - _IMPLIED_PARTS)
    if is_in_foreign(tree) and not _leaves_foreign(tree, element):
        _add_foreign(tree, element, closes_itself)
        return
    while is_in_foreign(tree):
        close_from(tree, tree.depth - 1)
    if node.tag == tags.IMAGE:
        node.tag, node.kind = tags.IMG, look_up(tags.KINDS, tags.IMG)
    before_body = not tree.has_body and _innermost(tree) == BODY
    if node.tag == tags.HTML or node.tag == tags.BODY:
        if open_level(tree, tags.TEMPLATE, 0) == NONE:
            _merge(tree, element, ROOT if node.tag == tags.HTML else BODY)
            tree.has_body |= node.tag == tags.BODY
    elif node.tag == tags.HEAD:
        if before_body:
            _merge(tree, element, HEAD)
    elif before_body and node.kind & tags.IN_HEAD:
        attach(tree, element, HEAD, NONE)
        if not node.kind & tags.VOID:
            push(tree, element)
    elif not (before_body and node.tag == tags.NOSCRIPT):
        tree.has_body |= before_body
        _add_to_body(source, tree, element, closes_itself)


@routine
def _close_foreign(tree: Tree, tag: int) -> bool:
    level = tree.depth - 1
    while open_at(tree, level).kind & tags.FOREIGN:
        if open_at(tree, level).tag == tag:
            close_from(tree, level)
            return True
        level -= 1
    while (tag == tags.P or tag == tags.BR) and is_in_foreign(tree):
        close_from(tree, tree.depth - 1)
    return False


@routine
def _close_heading(tree: Tree) -> None:
    for level in range(tree.depth - 1, _BODY_LEVEL, -1):
        if open_at(tree, level).kind & tags.HEADING:
            close_from(tree, level)
            return
        if open_at(tree, level).kind & tags.SCOPE:
            return


@routine
def _close_form(tree: Tree) -> None:
    form, tree.form = tree.form, NONE
    level = open_level(tree, tags.FORM, tags.SCOPE)
    if level != NONE and tree.open[level] == form:
        while current(tree).tag in _ENDS_BY_ITSELF:
            close_from(tree, tree.depth - 1)
        close_only(tree, level)


@routine
def close_element(tree: Tree, tag: int) -> None:
    """An end tag."""
    if tag == tags.HTML or tag == tags.BODY:
        tree.has_body |= _innermost(tree) == BODY
        return
    if current(tree).tag == tag and not current(tree).kind & tags.FORMATTING and tag != tags.FORM:
        close_from(tree, tree.depth - 1)  # the usual case, which all the rules below agree on
        return
    if _close_foreign(tree, tag):
        return
    kind = max(look_up(tags.KINDS, tag), 0)
    if kind & tags.FORMATTING:
        close_formatting(tree, tag)
    elif kind & tags.HEADING:
        _close_heading(tree)
    elif tag == tags.FORM:
        _close_form(tree)
    elif tag == tags.TEMPLATE:
        close_from(tree, open_level(tree, tag, 0))
    elif kind & (tags.TABLE_PART | tags.TABLE_FRAME):
        close_from(tree, open_level(tree, tag, tags.TABLE_SCOPE))
    elif tag == tags.BR:
        tree.has_body |= _innermost(tree) == BODY
        reopen(tree)
        place(tree, _implied(tree, tag), _innermost(tree))
    elif tag == tags.P:
        level = open_level(tree, tag, tags.SCOPE | tags.BUTTON_SCOPE)
        close_from(tree, level)
        if level == NONE and tree.has_body:
            place(tree, _implied(tree, tag), _innermost(tree))
    elif tag == tags.LI:
        close_from(tree, open_level(tree, tag, tags.SCOPE | tags.LIST_SCOPE))
    elif kind & (tags.CLOSES_PARAGRAPH | tags.SCOPE | tags.BUTTON_SCOPE):
        close_from(tree, open_level(tree, tag, tags.SCOPE))
    else:
        close_from(tree, open_level(tree, tag, tags.SPECIAL))
