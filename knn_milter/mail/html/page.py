"""The three steps from HTML to what is seen of it."""

import html
import re
import threading
from collections.abc import Sequence

import numpy as np

from knn_milter.mail.content import Fact
from knn_milter.mail.html.css.rules import read_sheets
from knn_milter.mail.html.css.sheet import Sheet
from knn_milter.mail.html.parsing import parse
from knn_milter.mail.html.tree import Tree
from knn_milter.mail.html.walk import Walk
from knn_milter.mail.html.walking import walk_page
from knn_milter.mail.links import plain_links
from knn_milter.mail.reading import Reading
from knn_milter.mail.urls import resolved
from knn_milter.native.bytewise import as_bytes
from knn_milter.native.jit import kernel
from knn_milter.native.parts import NONE, WholeCompiler, new_record

_CLIPPED = Fact.CLIPPED.value
_DOCTYPE = re.compile(rb"(?>\s++|\xef\xbb\xbf|<!--.*?-->|<\?[^>]*+>)*+<!doctype\s*+html([\s>][^>]{0,300})", re.I | re.S)
# HTML before 4, the loose kinds of 4.0, and those of 4.01 if they give no address.
_OLD_VERSION = re.compile(rb"//(?:ietf|netscape|microsoft|dtd html (?:[23]|4\.0 [tf]|4\.01 [tf][^\"']*+[\"']\s*+$))")


class _Workspace:
    tree: Tree
    sheet: Sheet
    walk: Walk


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.workspace = new_record(_Workspace)


_per_thread = _PerThread()


@kernel(pipeline_class=WholeCompiler)
def _read(
    source: bytes, workspace: Sequence[_Workspace], has_quirks: bool, runs_scripts: bool
) -> tuple[int, bytes, bytes, bytes, bytes, bytes, bytes, int, int, int]:
    tree, sheet, walk = workspace[0].tree, workspace[0].sheet, workspace[0].walk
    room = 2 * len(source) + 16  # references may grow, and tags become spaces
    visible, hidden, unlinked = np.empty(room, np.uint8), np.empty(room, np.uint8), np.empty(room, np.uint8)
    size = parse(source, tree, has_quirks)
    read_sheets(source, tree, sheet)
    walk.runs_scripts = runs_scripts
    facts = walk_page(source, tree, sheet, walk, visible, hidden, unlinked)
    found, base_start, base_end = walk.findings, 0, 0
    if found.base != NONE:
        base_start, base_end = tree.attributes[found.base].start, tree.attributes[found.base].end
    return (
        size,
        as_bytes(visible[: walk.visible]),
        as_bytes(hidden[: walk.hidden]),
        as_bytes(unlinked[: walk.unlinked]),
        as_bytes(np.copy(found.links.text[: found.links.size])),
        as_bytes(np.copy(found.resources.text[: found.resources.size])),
        as_bytes(np.copy(found.tags[: found.tags_size])),
        base_start,
        base_end,
        facts,
    )


def read_page(source: bytes, reading: Reading, runs_scripts: bool = False) -> bytes:
    """The visible text of UTF-8 HTML, not yet folded. All else that is found is added to `reading`.

    Scripts are never run here, but they are in a file that the reader opens, so there the addresses in them count.
    """
    doctype = _DOCTYPE.match(source)
    has_quirks = not doctype or _OLD_VERSION.search(doctype[1].lower()) is not None
    texts = []
    while source:
        size, text, hidden, unlinked, links, resources, tags, base_start, base_end, facts = _read(
            source, _per_thread.workspace, has_quirks, runs_scripts
        )
        if base_end > base_start:
            base = html.unescape(source[base_start:base_end].decode())
            links, resources = resolved(links, base), resolved(resources, base)
        texts.append(text)
        reading.hidden += hidden + b" " if hidden else b""
        reading.links += links + plain_links(unlinked) + resources
        reading.tags += tags
        source = source[size:]  # what a full tree could not hold is read as a page of its own
        reading.facts |= facts | (_CLIPPED if source else 0)
    return b" ".join(texts)
