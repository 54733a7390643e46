"""Formatting elements that are badly nested, as in `<b><p>one</b>two`. Browsers repair the tree by copying them.

Copies are what makes a browser's tree grow out of all proportion, so here they draw on a budget.
"""

from knn_milter.mail.html import tags
from knn_milter.mail.html.tree import (
    OPEN_ELEMENTS,
    REOPENED_ELEMENTS,
    Node,
    Tree,
    attach,
    close_from,
    close_only,
    detach,
    new_node,
    open_at,
    open_level,
    place,
    push,
)
from knn_milter.native.bytewise import Bytes, is_repeat
from knn_milter.native.parts import NONE, inlined, routine

_LEAST_COST = 16
# These three are the standard's.
_IDENTICAL_KEPT = 3
_BLOCKS_LEFT = 8
_COPIED_BETWEEN = 3


@inlined
def _listed(tree: Tree, entry: int) -> Node:
    return tree.nodes[tree.formatting[entry]]


@routine
def _unlist(tree: Tree, entry: int) -> None:
    tree.formatting_count -= 1
    for at in range(entry, tree.formatting_count):
        tree.formatting[at] = tree.formatting[at + 1]


@routine
def _first_entry(tree: Tree) -> int:
    """The first after the last fence."""
    entry = tree.formatting_count
    while entry and not _listed(tree, entry - 1).kind & tags.FENCES_FORMATTING:
        entry -= 1
    return entry


@routine
def _entry_of(tree: Tree, element: int) -> int:
    for entry in range(_first_entry(tree), tree.formatting_count):
        if tree.formatting[entry] == element:
            return entry
    return NONE


@routine
def last_entry(tree: Tree, tag: int) -> int:
    for entry in range(tree.formatting_count - 1, _first_entry(tree) - 1, -1):
        if _listed(tree, entry).tag == tag:
            return entry
    return NONE


@routine
def _level_of(tree: Tree, element: int) -> int:
    for level in range(tree.depth - 1, 1, -1):
        if tree.open[level] == element:
            return level
    return NONE


@routine
def _copy(tree: Tree, element: int) -> int:
    node = tree.nodes[element]
    tree.copy_budget -= max(node.end - node.start, _LEAST_COST)
    return new_node(tree, node.tag, node.kind, node.start, node.end, node.first_attribute)


@inlined
def _is_identical(source: Bytes, one: Node, other: Node) -> bool:
    return is_repeat(source, one.start, one.end, other.start, other.end)


@routine
def remember(source: Bytes, tree: Tree, element: int) -> None:
    """List a formatting element or a fence that has just been opened."""
    if tree.nodes[element].kind & tags.FORMATTING:
        first, identical = _first_entry(tree), 0
        for entry in range(tree.formatting_count - 1, first - 1, -1):
            identical += _is_identical(source, _listed(tree, entry), tree.nodes[element])
            if identical == _IDENTICAL_KEPT:
                _unlist(tree, entry)
                break
        if tree.formatting_count - first >= REOPENED_ELEMENTS:
            _unlist(tree, first)
    if tree.formatting_count == len(tree.formatting):
        _unlist(tree, 0)
    tree.formatting[tree.formatting_count] = element
    tree.formatting_count += 1


@routine
def reopen(tree: Tree) -> None:
    """Open copies of the formatting elements that were closed by something other than their end tags."""
    entry = tree.formatting_count
    while entry and not _listed(tree, entry - 1).is_open:
        entry -= 1
    while entry < tree.formatting_count and tree.copy_budget > 0 and tree.depth < OPEN_ELEMENTS - 1:
        copy = _copy(tree, tree.formatting[entry])
        place(tree, copy, tree.open[tree.depth - 1])
        push(tree, copy)
        tree.formatting[entry] = copy
        entry += 1
    tree.formatting_count = entry


@routine
def _move_block_out(tree: Tree, level: int, block_level: int) -> None:
    """Move a block out of the formatting element at `level`, and put a copy of that round the block's content."""
    element, block = tree.open[level], tree.open[block_level]
    moved, listed_after = block, element
    for between in range(block_level - 1, level, -1):
        entry = _entry_of(tree, tree.open[between])
        if entry == NONE or block_level - between > _COPIED_BETWEEN:
            if entry != NONE:
                _unlist(tree, entry)
            close_only(tree, between)
            continue
        copy = _copy(tree, tree.open[between])
        open_at(tree, between).is_open, tree.nodes[copy].is_open = False, True
        tree.formatting[entry] = tree.open[between] = copy
        if moved == block:
            listed_after = copy
        detach(tree, moved)
        attach(tree, moved, copy, NONE)
        moved = copy
    detach(tree, moved)
    place(tree, moved, tree.open[level - 1])

    copy = _copy(tree, element)
    while tree.nodes[block].first_child != NONE:
        child = tree.nodes[block].first_child
        detach(tree, child)
        attach(tree, child, copy, NONE)
    attach(tree, copy, block, NONE)
    tree.nodes[element].is_open, tree.nodes[copy].is_open = False, True
    # The copy takes the element's place in both lists, but further in.
    entry, new_entry = _entry_of(tree, element), _entry_of(tree, listed_after)
    while entry < new_entry:
        tree.formatting[entry] = tree.formatting[entry + 1]
        entry += 1
    tree.formatting[entry] = copy
    block_level = _level_of(tree, block)
    for at in range(level, block_level):
        tree.open[at] = tree.open[at + 1]
    tree.open[block_level] = copy


@routine
def close_formatting(tree: Tree, tag: int) -> None:
    """The end tag of a formatting element, by the standard's "adoption agency algorithm"."""
    for _ in range(_BLOCKS_LEFT):
        entry = last_entry(tree, tag)
        if entry == NONE:
            close_from(tree, open_level(tree, tag, tags.SPECIAL))
            return
        level = _level_of(tree, tree.formatting[entry]) if _listed(tree, entry).is_open else NONE
        block_level = NONE
        if level != NONE:
            for inner in range(tree.depth - 1, level, -1):
                if open_at(tree, inner).kind & tags.SCOPE:
                    return
                if open_at(tree, inner).kind & tags.SPECIAL:
                    block_level = inner
        if block_level == NONE or tree.copy_budget <= 0:
            _unlist(tree, entry)
            close_from(tree, level)
            return
        _move_block_out(tree, level, block_level)


@routine
def close_earlier_link(tree: Tree) -> None:
    """Links do not nest."""
    entry = last_entry(tree, tags.A)
    if entry == NONE:
        return
    link = tree.formatting[entry]
    close_formatting(tree, tags.A)
    entry = _entry_of(tree, link)
    if entry != NONE:
        _unlist(tree, entry)
    if tree.nodes[link].is_open:
        close_only(tree, _level_of(tree, link))
