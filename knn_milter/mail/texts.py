"""What one part says: plain text, a page, an invitation or a PDF."""

import re

from knn_milter.mail.attachments import INVITATION, PAGE
from knn_milter.mail.content import Fact
from knn_milter.mail.decoding import page_charset, to_utf8
from knn_milter.mail.fold import folded
from knn_milter.mail.html import read_page
from knn_milter.mail.invitations import is_invitation, shown_values, unfolded
from knn_milter.mail.links import ONE_LINK_BYTES
from knn_milter.mail.parts import ATTACHMENT_BYTES, Part
from knn_milter.mail.reading import Reading
from knn_milter.mail.transfer import transfer_decoded
from knn_milter.mail.windows import uncut

_DAMAGED, _CLIPPED, _UNKNOWN_CHARSET, _BASE64_TEXT, _HTML = (
    Fact[name].value for name in ("DAMAGED", "CLIPPED", "UNKNOWN_CHARSET", "BASE64_TEXT", "HTML")
)
# An attachment is in base64 and has pictures as a matter of course, and a long one is no sign of padding.
_FACTS_OF_DOCUMENTS = (Fact.FORM | Fact.SCRIPT | Fact.INVISIBLE_CHARACTERS).value
_REST_OF_TAG = re.compile(rb"\A[^<>]{0,200}+>")  # that a cut went through


def _add_plain(text: bytes, reading: Reading) -> bytes:
    reading.unsearched = b"%b %b" % (reading.unsearched, text) if reading.unsearched else text
    return text


def _add_invitation(calendar: bytes, charset: bytes, reading: Reading) -> bytes:
    texts = []
    for value, is_html in shown_values(to_utf8(unfolded(calendar), charset)[0]):
        text = to_utf8(value)[0]
        texts.append(read_page(text, reading) if is_html else _add_plain(text, reading))
    return b" ".join(texts)


def read_text(part: Part) -> Reading:
    """Any part but a PDF."""
    # Each side of a cut is read alone, or a comment that ends in the gap would hide all that follows.
    pieces, reading = uncut(part.body), Reading()
    charset, document = part.charset, part.document
    facts = (_CLIPPED if len(pieces) > 1 else 0) | (_BASE64_TEXT if part.encoding == b"base64" else 0)
    for at, piece in enumerate(pieces):
        data, is_whole = transfer_decoded(piece, part.encoding)
        if document is PAGE and at == 0:
            charset = page_charset(data, charset)
        elif document is PAGE:
            data = _REST_OF_TAG.sub(b"", data)
        elif document is INVITATION and is_invitation(data):
            pieces[at] = _add_invitation(data, charset, reading)
            continue
        text, is_known = to_utf8(data, charset)
        facts |= (0 if is_whole else _DAMAGED) | (0 if is_known else _UNKNOWN_CHARSET)
        pieces[at] = read_page(text, reading, not part.is_text) if document is PAGE else _add_plain(text, reading)
    reading.text, found = folded(b" ".join(pieces), False)
    reading.facts |= facts | found | (_HTML if document is PAGE else 0)
    if not part.is_text or document is INVITATION:
        reading.facts &= _FACTS_OF_DOCUMENTS
    return reading


def read_pdf_part(part: Part) -> Reading:
    from knn_milter.mail.pdf import read_pdf  # so that mail without a PDF pays nothing

    pieces = uncut(part.body)
    if len(pieces) > 1 and len(pieces[0]) <= ATTACHMENT_BYTES:  # only the start was kept, which holds no page
        return Reading()
    pdf = read_pdf(b"".join([transfer_decoded(piece, part.encoding)[0] for piece in pieces]))
    text = to_utf8(b" ".join(pdf.texts))[0]
    targets = [b"".join(to_utf8(link)[0].split())[:ONE_LINK_BYTES] for link in pdf.links]
    links = b"".join([target + b"\n" for target in targets if target])
    return Reading(folded(text, False)[0], links=links, facts=0 if pdf.is_whole else _DAMAGED, unsearched=text)
