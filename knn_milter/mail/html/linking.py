"""Which of a page's links and pictures its reader can see or follow."""

from knn_milter.mail.html import tags
from knn_milter.mail.html.entities import append_unescaped
from knn_milter.mail.html.findings import add_link, add_resource
from knn_milter.mail.html.tree import Tree, find_attribute
from knn_milter.mail.html.walk import Walk, current_level, is_seen, with_space
from knn_milter.native import chars
from knn_milter.native.bytewise import (
    Bytes,
    append,
    peek,
    skip_space,
)
from knn_milter.native.keys import keys
from knn_milter.native.parts import NONE, inlined, routine

_HREF, _XLINK_HREF, _SRC, _ACTION, _DATA = keys("href xlink:href src action data")
_WIDTH, _HEIGHT, _HTTP_EQUIV, _CONTENT = keys("width height http-equiv content")


@inlined
def copy_unlinked(walk: Walk, visible: Bytes, unlinked: Bytes) -> None:
    walk.unlinked = with_space(unlinked, append(visible, walk.unlinked_from, walk.visible, unlinked, walk.unlinked))
    walk.unlinked_from = walk.visible


@routine
def end_link(source: Bytes, tree: Tree, walk: Walk, visible: Bytes) -> None:
    """A link counts if there is something to click on."""
    start = skip_space(visible, walk.link_start, walk.visible)
    is_button = walk.link_is_in_view and tree.nodes[walk.link].kind & tags.FOREIGN
    if start < walk.visible or walk.images > walk.link_images or is_button:
        add_link(source, tree.attributes[walk.link_target], visible, start, walk.visible, walk.findings)
    walk.link, walk.unlinked_from = NONE, walk.visible


@inlined
def _is_speck(source: Bytes, tree: Tree, element: int) -> bool:
    """Whether a picture is a pixel wide or high, as those are that count a message's readers."""
    for name in (_WIDTH, _HEIGHT):
        found = find_attribute(tree, element, name)
        if found != NONE:
            attribute = tree.attributes[found]
            if attribute.end == attribute.start + 1 and peek(source, attribute.start) in (chars.ZERO, chars.ONE):
                return True
    return False


@routine
def note_link(source: Bytes, tree: Tree, element: int, walk: Walk, visible: Bytes, unlinked: Bytes) -> None:
    """Take its link, if it has one that matters to the reader."""
    node, in_view = tree.nodes[element], is_seen(current_level(walk))
    target = NONE
    if node.tag == tags.A or node.tag == tags.AREA:
        target = max(find_attribute(tree, element, _HREF), find_attribute(tree, element, _XLINK_HREF))
    elif node.tag == tags.FORM:
        target = find_attribute(tree, element, _ACTION)
    elif node.tag == tags.META and find_attribute(tree, element, _HTTP_EQUIV) != NONE:
        found = find_attribute(tree, element, _CONTENT)
        if found != NONE:  # it may send the reader to another page
            start, end = tree.attributes[found].start, tree.attributes[found].end
            walk.unlinked = with_space(unlinked, append_unescaped(source, start, end, True, unlinked, walk.unlinked))
    elif node.tag == tags.BASE and walk.findings.base == NONE:
        walk.findings.base = find_attribute(tree, element, _HREF)
    elif node.tag == tags.IMG or node.kind & tags.ACTIVE:
        runs = node.tag == tags.SCRIPT and walk.runs_scripts
        if runs and node.first_child != NONE:
            code = tree.nodes[node.first_child]
            walk.unlinked = with_space(unlinked, append(source, code.start, code.end, unlinked, walk.unlinked))
        if runs or (in_view and not _is_speck(source, tree, element)):
            walk.images += node.tag == tags.IMG
            found = max(find_attribute(tree, element, _SRC), find_attribute(tree, element, _DATA))
            if found != NONE:
                add_resource(source, tree.attributes[found], walk.findings)
    if target == NONE:
        return
    if node.tag == tags.A:
        if walk.link != NONE:
            end_link(source, tree, walk, visible)
        copy_unlinked(walk, visible, unlinked)
        walk.link, walk.link_target, walk.link_is_in_view = element, target, in_view
        walk.link_start, walk.link_images = walk.visible, walk.images
    elif in_view:
        add_link(source, tree.attributes[target], visible, 0, 0, walk.findings)
