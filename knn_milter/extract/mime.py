"""From the parts of a message to what its reader sees."""

import binascii
import functools
import re
from collections.abc import Sequence

import fast_mail_parser

from knn_milter.extract.content import Content, Fact
from knn_milter.extract.decoding import from_base64, from_uuencode, to_utf8
from knn_milter.extract.fold import clipped, folded
from knn_milter.extract.head import read_head
from knn_milter.extract.headers import parameter
from knn_milter.extract.html import LINK_BYTES, read_html
from knn_milter.extract.links import plain_links
from knn_milter.extract.message import Message
from knn_milter.extract.parts import KEPT_PARTS, Part
from knn_milter.extract.sites import site_facts
from knn_milter.extract.windows import CUT

VISIBLE_BYTES = 64 << 10
HIDDEN_BYTES = ALTERNATIVE_BYTES = 16 << 10
ALTERNATIVES = 8
NAME_CHARACTERS = 200

_DAMAGED, _CLIPPED, _UNKNOWN_CHARSET, _BASE64_TEXT, _HTML, _HTML_ONLY, _EMPTY = (
    Fact[name].value for name in ("DAMAGED", "CLIPPED", "UNKNOWN_CHARSET", "BASE64_TEXT", "HTML", "HTML_ONLY", "EMPTY")
)
_TOKEN = re.compile(rb"[\w.:-]{1,40}")
_ENCLOSED = (b"message/rfc822", b"message/global", b"text/rfc822-headers")
_CUTS = 8  # a part holds two at most, unless mail imitates the mark
_NAME_FIELD_BYTES = 4096


def read_content(message: Message, authserv_ids: Sequence[str] = ()) -> Content:
    parts = message.parts
    texts: dict[int, bytes] = {}
    links: list[bytes] = []
    hidden: list[bytes] = []
    others: list[bytes] = []
    attachments, markup, alternatives = [], [], []
    facts = _DAMAGED if len(parts) >= KEPT_PARTS else 0
    has_plain = False
    for at, part in enumerate(parts):
        kind, fields, parent = part.type, part.fields, part.parent
        markup.append(kind)
        if not part.is_text:
            attachments.append(b"%b %b\n" % (kind, _file_name(part)))
            continue
        if kind.startswith(b"multipart/"):
            if at + 1 < len(parts) and parts[at + 1].parent == at:
                continue
            facts |= _DAMAGED  # no boundary followed, so the preamble is all there is
        charset, encoding = _codings(fields.get(b"content-type", b""), fields.get(b"content-transfer-encoding", b""))
        markup += charset, encoding
        if kind != b"text/html":
            has_plain = True
            if parent >= 0 and parts[parent].type == b"multipart/alternative":
                alternatives.append((at, charset, encoding))
                continue
        texts[at], found = _read_text(part, charset, encoding, links, markup, hidden)
        facts |= found
    if alternatives:
        shown = _holders_of_html(parts, texts)
        for at, charset, encoding in alternatives:
            if parts[at].parent not in shown:
                texts[at], found = _read_text(parts[at], charset, encoding, links, markup, hidden)
                facts |= found
            elif len(others) < ALTERNATIVES:
                others.append(clipped(_read_text(parts[at], charset, encoding, [], [], [])[0], ALTERNATIVE_BYTES))
        texts = dict(sorted(texts.items()))

    visible = [*filter(None, texts.values())]
    if sum(map(len, visible)) + len(visible) > VISIBLE_BYTES:
        visible, facts = _shared_out(visible), facts | _CLIPPED
    text = b" ".join(visible)
    enclosed_at = -1
    if enclosed := [at for at, part in enumerate(parts) if part.type in _ENCLOSED]:
        before = sum(1 for at in texts if at < enclosed[0] and texts[at])
        enclosed_at = min(sum(len(each) + 1 for each in visible[:before]), len(text))
    head, subject, in_head = read_head(message, authserv_ids)
    all_links = folded(b"".join(links)[:LINK_BYTES] + b"\n", True)[0] if links else b""
    facts |= in_head | site_facts(message, all_links)
    facts |= (0 if text else _EMPTY) | (_HTML_ONLY if facts & _HTML and not has_plain else 0)
    names = folded(b"".join(attachments), True)[0] if attachments else b""
    unseen = clipped(folded(b" ".join(hidden), False)[0], HIDDEN_BYTES)
    tags = b" ".join(filter(None, markup))
    return Content(head, subject, text, all_links, names, tags, facts, enclosed_at, unseen, tuple(filter(None, others)))


@functools.lru_cache(128)
def _codings(content_type: bytes, encoding: bytes) -> tuple[bytes, bytes]:
    """The charset and the transfer encoding. Most mail words these in one of a few ways."""
    charset, transfer = _TOKEN.search(parameter(content_type, b"charset")), _TOKEN.search(encoding)
    return charset[0].lower() if charset else b"", transfer[0].lower() if transfer else b""


def _read_text(
    part: Part, charset: bytes, encoding: bytes, links: list[bytes], markup: list[bytes], hidden: list[bytes]
) -> tuple[bytes, int]:
    """A part's text and the facts found. Adds to `links`, `markup` and `hidden`."""
    # Each side of a cut is read alone, or a comment that ends in the gap would hide all that follows.
    pieces = part.body.split(CUT, _CUTS) if CUT[-1] in part.body else [part.body]
    facts = _CLIPPED if len(pieces) > 1 else 0
    for at, data in enumerate(pieces):
        if encoding == b"quoted-printable":
            data = binascii.a2b_qp(data)
        elif encoding == b"base64":
            data, whole = from_base64(data)
            facts |= _BASE64_TEXT if whole else _BASE64_TEXT | _DAMAGED
        elif encoding in (b"x-uuencode", b"uuencode", b"x-uue"):
            data = from_uuencode(data)
        text, known = to_utf8(data, charset)
        facts |= 0 if known else _UNKNOWN_CHARSET
        if part.type == b"text/html":
            text, unseen, targets, tags, found = read_html(text)
            hidden.append(unseen)
            links.append(targets)
            markup.append(tags.rstrip())
            facts |= _HTML | found
        else:
            links.append(plain_links(text))
        pieces[at] = text
    text, found = folded(b" ".join(pieces), False)
    return text, facts | found


def _holders_of_html(parts: list[Part], texts: dict[int, bytes]) -> set[int]:
    """The multiparts whose reader is shown HTML rather than a plain alternative."""
    holders = set()
    for at in texts:
        if parts[at].type == b"text/html" and parts[at].body.strip():
            while (at := parts[at].parent) >= 0 and at not in holders:
                holders.add(at)
    return holders


def _shared_out(texts: list[bytes]) -> list[bytes]:
    """Short parts stay whole and long ones share the rest equally, so that no part can crowd out another."""
    left = VISIBLE_BYTES - 2 * len(texts)
    for done, size in enumerate(sorted(map(len, texts))):
        share = left // (len(texts) - done)
        if size > share:
            break
        left -= size
    return [clipped(text, share - share // 4, share // 4) for text in texts]


def _file_name(part: Part) -> bytes:
    head = b"".join(
        b"%b: %b\n" % (name, to_utf8(part.fields[name][:_NAME_FIELD_BYTES])[0])
        for name in (b"content-type", b"content-disposition")
        if name in part.fields
    )
    try:
        name = fast_mail_parser.parse_email_tree(head + b"\n", mode="metadata").filename
    except fast_mail_parser.ParseError:
        return b""
    return name[-NAME_CHARACTERS:].encode().replace(b"\n", b" ")
