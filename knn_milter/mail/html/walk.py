"""Where a walk through a page stands, and what it has collected."""

from typing import Annotated

from knn_milter.mail.html.css.cascade import Cascade
from knn_milter.mail.html.css.sheet import DESKTOP, PHONE
from knn_milter.mail.html.findings import Findings
from knn_milter.mail.html.looks import Looks, is_in_view
from knn_milter.mail.html.tree import OPEN_ELEMENTS
from knn_milter.native import chars
from knn_milter.native.bytewise import (
    Bytes,
    append_byte,
    peek,
)
from knn_milter.native.parts import Small, inlined

_LEVELS = 2 * OPEN_ELEMENTS  # repairs can make a tree deeper than its open elements


class Level:
    """An element that the walk is inside."""

    looks: Annotated[list[Looks], 2]  # on each screen. Those on the phone count only if `screens` is 2.
    screens: Small
    is_gone: bool  # on every screen
    is_spaced: bool  # words end at its edges
    only_child: Small  # if not NONE, the one of its children that is shown


class Walk:
    levels: Annotated[list[Level], _LEVELS]
    depth: int
    cascade: Cascade
    findings: Findings
    runs_scripts: bool
    link_color: int
    body_color: int
    facts: int
    on_first_line: bool
    has_passed_swallowing: bool
    hides_swallowed: bool
    images: int
    visible_letters: int
    hidden_letters: int
    # The sizes of the three texts
    visible: int
    hidden: int
    unlinked: int  # the visible text outside links, in which addresses may be written out
    unlinked_from: int  # where in the visible text it is still to be copied from
    # The link that the walk is inside
    link: int
    link_target: int
    link_start: int  # of its text
    link_images: int  # how many came before it
    link_is_in_view: bool


@inlined
def current_level(walk: Walk) -> Level:
    return walk.levels[min(walk.depth, _LEVELS - 1)]


@inlined
def with_space(text: Bytes, size: int) -> int:
    return append_byte(chars.SPACE, text, size) if peek(text, size - 1) > chars.SPACE else size


@inlined
def is_seen(level: Level) -> bool:
    on_phone = level.screens == 2 and is_in_view(level.looks[PHONE], PHONE, 0.0)
    return on_phone or is_in_view(level.looks[DESKTOP], DESKTOP, 0.0)
