"""From the parts of a message to what its reader sees."""

import binascii
import re
from collections.abc import Sequence

import fast_mail_parser

from knn_milter.extract.content import Content, Fact
from knn_milter.extract.fold import folded
from knn_milter.extract.headers import LINE_BYTES, decoded, read_head, to_utf8
from knn_milter.extract.html import LINK_BYTES, read_html
from knn_milter.extract.message import Message
from knn_milter.extract.parts import CUT, KEPT_PARTS, Part
from knn_milter.extract.sites import site_facts

TEXT_BYTES = (48 << 10, 16 << 10)  # of the visible text: from its start, and from its end

_DAMAGED, _CLIPPED, _UNKNOWN_CHARSET = Fact.DAMAGED.value, Fact.CLIPPED.value, Fact.UNKNOWN_CHARSET.value
_BASE64_TEXT, _HTML, _HTML_ONLY, _EMPTY = (
    Fact.BASE64_TEXT.value,
    Fact.HTML.value,
    Fact.HTML_ONLY.value,
    Fact.EMPTY.value,
)
_CHARSET = re.compile(rb"charset\s*+=\s*+[\"']?([\w.:-]{1,40})")
_BASE64_LINES = re.compile(rb"(?:[ \t]*+[A-Za-z0-9+/]*+[ \t]*+\n)*+(?:[A-Za-z0-9+/]*+(?:=[=\n]*+|\Z))?")
_URL = re.compile(rb"http(s?://[^\s<>\"']{1,200})")


def read_content(message: Message, authserv_ids: Sequence[str] = ()) -> Content:
    parts = message.parts
    texts, links, attachments, markup = [], [], [], []
    facts = _DAMAGED if len(parts) >= KEPT_PARTS else 0
    has_plain = False
    for at, part in enumerate(parts):
        markup.append(part.type)
        if not part.is_text:
            attachments.append(b"%b %b\n" % (part.type, _file_name(part)))
            continue
        if part.type.startswith(b"multipart/"):
            if at + 1 < len(parts) and parts[at + 1].inside == part.type:
                continue
            facts |= _DAMAGED  # no boundary followed, so the preamble is all there is
        declared = _CHARSET.search(part.fields.get(b"type", b"").lower())
        charset = declared[1] if declared else b""
        encoding = part.fields.get(b"transfer-encoding", b"").strip()[:16].lower()
        markup += (charset, encoding)
        is_html = part.type == b"text/html"
        has_plain |= not is_html
        if not is_html and part.inside == b"multipart/alternative" and any(p.type == b"text/html" for p in parts):
            continue  # the reader is shown the HTML instead
        data, found = _transfer_decoded(part.body, encoding)
        text, known = to_utf8(data, charset.decode())
        facts |= found if known else found | _UNKNOWN_CHARSET
        if is_html:
            text, targets, tags, found = read_html(text)
            links.append(targets)
            markup.append(tags)
            facts |= _HTML | found
        elif b"://" in text:
            links += [b"http%b\n" % url for url in _URL.findall(text)[:100]]
        texts.append(text)

    text, in_text = folded(b" ".join(texts))
    if len(text) > sum(TEXT_BYTES):
        text = (text[: TEXT_BYTES[0]] + b" " + text[-TEXT_BYTES[1] :]).decode(errors="ignore").encode()
    head, in_head = folded(read_head(message, authserv_ids), lines=True)
    subject = folded(decoded(message.header(b"subject")[:LINE_BYTES]))[0]
    all_links = folded(b"".join(links)[:LINK_BYTES], lines=True)[0] if links else b""
    facts |= in_text | in_head | site_facts(message, all_links)
    facts |= (0 if text else _EMPTY) | (_HTML_ONLY if facts & _HTML and not has_plain else 0)
    names = folded(b"".join(attachments), lines=True)[0] if attachments else b""
    return Content(head, subject, text, all_links, names, b" ".join(filter(None, markup)), facts)


def _file_name(part: Part) -> bytes:
    head = b"".join([b"Content-%b:%b\n" % field for field in part.fields.items() if field[0] != b"transfer-encoding"])
    try:
        name = fast_mail_parser.parse_email_tree(head + b"\n", mode="metadata").filename
    except fast_mail_parser.ParseError:
        return b""
    return name[-200:].encode().replace(b"\n", b" ")


def _transfer_decoded(body: bytes, encoding: bytes) -> tuple[bytes, int]:
    """The part's bytes, and the facts found."""
    pieces = body.split(CUT) if b"\x1f" in body else [body]
    facts = _CLIPPED if len(pieces) > 1 else 0
    if encoding == b"quoted-printable":
        pieces = [binascii.a2b_qp(piece) for piece in pieces]
    elif encoding == b"base64":
        facts |= _BASE64_TEXT
        for at, piece in enumerate(pieces):
            # Lists append plain footers, and some spam only claims to be base64.
            lines = _BASE64_LINES.match(piece)
            end = lines.end() if lines else 0
            code, rest = piece[:end].translate(None, b" \t\n="), piece[end:].strip()
            pieces[at] = binascii.a2b_base64(code[: len(code) - (len(code) % 4 == 1)] + b"==") + b" " + rest
            facts |= _DAMAGED if rest else 0
    return b" ".join(pieces), facts
