"""The links and the tags that a walk through a page collects."""

from typing import Annotated

from knn_milter.mail.html import tags
from knn_milter.mail.html.entities import append_unescaped
from knn_milter.mail.html.tree import Attribute, Node
from knn_milter.mail.links import MOST_LINKS, ONE_LINK_BYTES, append_target
from knn_milter.native import chars
from knn_milter.native.bytewise import (
    Bytes,
    append_byte,
    is_digit,
    is_letter,
    lower,
    peek,
    skip_space,
    skip_space_back,
)
from knn_milter.native.keys import slot
from knn_milter.native.parts import NONE, Byte, inlined, routine

_LINK_BYTES = 256 << 10
_RESOURCES = 32
_WRITTEN_TARGET_BYTES = 16 << 10
_LINE_BYTES = 2 * ONE_LINK_BYTES + len(" \n")
_TAG_SLOTS = 256
_UNKNOWN_TAGS = 32
_LONGEST_TAG = 12


class Lines:
    text: Annotated[list[Byte], _LINK_BYTES]
    size: int
    count: int


class Findings:
    links: Lines  # those that the reader can follow
    resources: Lines  # pictures and the like
    target: Annotated[list[Byte], _WRITTEN_TARGET_BYTES]
    tags: Annotated[list[Byte], _TAG_SLOTS * (_LONGEST_TAG + 1)]  # each once, and then a space
    tags_size: int
    seen_tags: Annotated[list[int], _TAG_SLOTS]
    unknown_tags: int
    base: int  # the attribute that holds the page's base address


@routine
def forget_all(findings: Findings) -> None:
    findings.links.size = findings.links.count = findings.resources.size = findings.resources.count = 0
    findings.tags_size = findings.unknown_tags = 0
    findings.base = NONE
    for at in range(_TAG_SLOTS):
        findings.seen_tags[at] = 0


@routine
def _start_line(source: Bytes, attribute: Attribute, findings: Findings, lines: Lines) -> bool:
    """Write a target, if there is one and there is room for its line."""
    start = skip_space(source, attribute.start, attribute.end)
    end = min(skip_space_back(source, start, attribute.end), start + _WRITTEN_TARGET_BYTES)
    if start == end or lines.count == MOST_LINKS or lines.size + _LINE_BYTES > _LINK_BYTES:
        return False
    size = append_unescaped(source, start, end, True, findings.target, 0)
    lines.size = append_target(findings.target, 0, size, lines.text, lines.size)
    lines.count += 1
    return True


@routine
def add_link(source: Bytes, attribute: Attribute, text: Bytes, start: int, end: int, findings: Findings) -> None:
    """`text[start:end]` is the link's text."""
    lines = findings.links
    if not _start_line(source, attribute, findings, lines):
        return
    size = append_byte(chars.SPACE, lines.text, lines.size)
    limit, last = size + ONE_LINK_BYTES, chars.SPACE
    while start < end and size < limit:
        byte = max(peek(text, start), chars.SPACE)
        if byte != chars.SPACE or last != chars.SPACE:
            size = append_byte(byte, lines.text, size)
        start, last = start + 1, byte
    lines.size = append_byte(chars.NEWLINE, lines.text, size)


@routine
def add_resource(source: Bytes, attribute: Attribute, findings: Findings) -> None:
    lines = findings.resources
    if lines.count < _RESOURCES and _start_line(source, attribute, findings, lines):
        lines.size = append_byte(chars.NEWLINE, lines.text, lines.size)


@inlined
def add_tag(source: Bytes, node: Node, findings: Findings) -> None:
    place = slot(node.tag, _TAG_SLOTS)
    while findings.seen_tags[place] and findings.seen_tags[place] != node.tag:
        place = (place + 1) % _TAG_SLOTS
    is_unknown = not node.kind & tags.KNOWN
    if findings.seen_tags[place] or node.kind & tags.IMPLIED or (is_unknown and findings.unknown_tags == _UNKNOWN_TAGS):
        return
    findings.seen_tags[place] = node.tag
    findings.unknown_tags += is_unknown
    start = end = node.start + len("<")
    while is_letter(peek(source, end)) or is_digit(peek(source, end)):  # of a name such as o:p, the prefix says enough
        end += 1
    if end - start <= _LONGEST_TAG:
        for at in range(start, end):
            findings.tags_size = append_byte(lower(peek(source, at)), findings.tags, findings.tags_size)
        findings.tags_size = append_byte(chars.SPACE, findings.tags, findings.tags_size)
