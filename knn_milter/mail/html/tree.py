"""A page as a tree of numbered nodes in fixed tables, and the ways to search and change it."""

from typing import Annotated

from knn_milter.mail.html import tags
from knn_milter.native.parts import NONE, Small, inlined, routine

NODES = ATTRIBUTES = 1 << 16
OPEN_ELEMENTS = 512  # as in Chromium
REOPENED_ELEMENTS = 64
ROOT, HEAD, BODY = range(3)  # the nodes that every page has


class Attribute:
    name: int
    start: Small  # of its value in the source
    end: Small
    next: Small


class Node:
    """An element or a run of text."""

    tag: int
    kind: Small  # bits of `tags`
    start: Small  # of its text or its start tag in the source
    end: Small
    first_attribute: Small
    parent: Small
    first_child: Small
    last_child: Small
    previous: Small
    next: Small
    is_open: bool
    # For selectors, if the page has any
    id: int
    first_class: Small
    classes_end: Small


class Tree:
    nodes: Annotated[list[Node], NODES]
    node_count: int
    attributes: Annotated[list[Attribute], ATTRIBUTES]
    attribute_count: int
    has_quirks: bool  # it lacks a modern doctype, so browsers keep their old ways
    first_swallowed: int  # this node and all later ones come after a comment, quote or style that never ends

    # While it is built
    open: Annotated[list[Small], OPEN_ELEMENTS]  # innermost last
    depth: int
    formatting: Annotated[list[Small], REOPENED_ELEMENTS + OPEN_ELEMENTS]  # elements to open again, and fences
    formatting_count: int
    copy_budget: int  # bytes of start tags that may still be opened again
    has_body: bool
    has_endless_element: bool
    form: int


@routine
def new_node(tree: Tree, tag: int, kind: int, start: int, end: int, first_attribute: int) -> int:
    node = tree.nodes[tree.node_count]
    node.tag, node.kind, node.start, node.end, node.first_attribute = tag, kind, start, end, first_attribute
    node.parent = node.first_child = node.last_child = node.previous = node.next = NONE
    node.is_open = False
    node.id = node.first_class = node.classes_end = 0
    tree.node_count += 1
    return tree.node_count - 1


@routine
def attach(tree: Tree, child: int, parent: int, before: int) -> None:
    """Put a node that has no parent before a sibling, or last if that is NONE."""
    nodes = tree.nodes
    previous = nodes[parent].last_child if before == NONE else nodes[before].previous
    nodes[child].parent, nodes[child].previous, nodes[child].next = parent, previous, before
    if previous == NONE:
        nodes[parent].first_child = child
    else:
        nodes[previous].next = child
    if before == NONE:
        nodes[parent].last_child = child
    else:
        nodes[before].previous = child


@routine
def detach(tree: Tree, child: int) -> None:
    nodes, node = tree.nodes, tree.nodes[child]
    if node.parent == NONE:
        return
    if node.previous == NONE:
        nodes[node.parent].first_child = node.next
    else:
        nodes[node.previous].next = node.next
    if node.next == NONE:
        nodes[node.parent].last_child = node.previous
    else:
        nodes[node.next].previous = node.previous
    node.parent = NONE


@routine
def find_attribute(tree: Tree, element: int, name: int) -> int:
    """The number of the first attribute with this name, or NONE."""
    at = tree.nodes[element].first_attribute
    while at != NONE and tree.attributes[at].name != name:
        at = tree.attributes[at].next
    return at


@inlined
def sibling(tree: Tree, element: int, forwards: bool) -> int:
    """The nearest element on one side, or NONE."""
    while True:
        element = tree.nodes[element].next if forwards else tree.nodes[element].previous
        if element == NONE or not tree.nodes[element].kind & tags.TEXT:
            return element


@inlined
def open_at(tree: Tree, level: int) -> Node:
    return tree.nodes[tree.open[level]]


@inlined
def current(tree: Tree) -> Node:
    return open_at(tree, tree.depth - 1)


@routine
def open_level(tree: Tree, tag: int, barriers: int) -> int:
    """The level of the innermost open `tag`, or NONE if an element of a kind in `barriers` comes first."""
    for level in range(tree.depth - 1, 1, -1):
        node = open_at(tree, level)
        if node.tag == tag and not node.kind & tags.FOREIGN:
            return level
        if node.kind & barriers:
            break
    return NONE


@routine
def close_from(tree: Tree, level: int) -> None:
    """Close the element at this level, unless it is NONE, and all inside it."""
    while level != NONE and tree.depth > level:
        node = current(tree)
        node.is_open = False
        tree.depth -= 1
        if node.kind & tags.FENCES_FORMATTING:
            while tree.formatting_count:
                tree.formatting_count -= 1
                if tree.formatting[tree.formatting_count] == tree.open[tree.depth]:
                    break


@routine
def close_only(tree: Tree, level: int) -> None:
    """Close one element, and leave those inside it open."""
    open_at(tree, level).is_open = False
    tree.depth -= 1
    for at in range(level, tree.depth):
        tree.open[at] = tree.open[at + 1]


@routine
def place(tree: Tree, child: int, parent: int) -> None:
    """Add a node to an open element. What a table cannot hold goes before the table."""
    if tree.nodes[parent].kind & tags.TABLE_FRAME:
        level = open_level(tree, tags.TABLE, tags.TABLE_SCOPE)
        if level != NONE:
            attach(tree, child, open_at(tree, level).parent, tree.open[level])
            return
    attach(tree, child, parent, NONE)


@inlined
def push(tree: Tree, element: int) -> None:
    tree.open[tree.depth] = element
    tree.nodes[element].is_open = True
    tree.depth += 1
