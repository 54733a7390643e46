"""From the parts of a message to what its reader sees."""

from collections.abc import Sequence

from knn_milter.mail.alternatives import SHOWN, unshown_branches
from knn_milter.mail.attachments import INVITATION, MESSAGE, PAGE, PDF
from knn_milter.mail.content import Content, Fact
from knn_milter.mail.enclosed import is_undivided, opened
from knn_milter.mail.fold import clipped, folded
from knn_milter.mail.head import read_head
from knn_milter.mail.links import plain_links
from knn_milter.mail.message import Message
from knn_milter.mail.parts import KEPT_PARTS, Part
from knn_milter.mail.reading import Reading
from knn_milter.mail.sites import site_facts
from knn_milter.mail.texts import read_pdf_part, read_text
from knn_milter.mail.urls import final_links

VISIBLE_BYTES = 64 << 10
DOCUMENT_TEXT_BYTES = HIDDEN_BYTES = ALTERNATIVE_BYTES = 16 << 10
ALTERNATIVES = 8  # any more are joined to the last
PDFS = 3

_DAMAGED, _CLIPPED, _HTML, _HTML_ONLY, _EMPTY = (
    Fact[name].value for name in ("DAMAGED", "CLIPPED", "HTML", "HTML_ONLY", "EMPTY")
)
_ENCLOSED = (b"message/rfc822", b"message/global", b"text/rfc822-headers")


def read_content(message: Message, authserv_ids: Sequence[str] = ()) -> Content:
    if message.content is not None:
        return message.content
    parts = opened(message.parts)
    bodies: dict[int, Reading] = {}  # by the part's place
    documents: list[Part] = []
    attachments, markup = [], []
    facts = _DAMAGED if len(message.parts) >= KEPT_PARTS else 0
    has_plain, first_enclosed = False, -1
    for at, part in enumerate(parts):
        markup.append(part.type)
        if part.name or not part.is_text:
            attachments.append(b"%b %b\n" % (part.type, part.name))
        if first_enclosed < 0 and (part.type in _ENCLOSED or part.document is MESSAGE):
            first_enclosed = at
        if not part.is_text or part.document is INVITATION:
            documents.append(part)
            continue
        if part.type.startswith(b"multipart/"):
            if not is_undivided(parts, at):
                continue
            facts |= _DAMAGED
        markup += part.charset, part.encoding
        has_plain |= part.document is None
        bodies[at] = read_text(part)

    alternatives = _take_unshown(parts, bodies) if b"multipart/alternative" in markup else ()
    texts = [reading.text for reading in bodies.values() if reading.text]
    facts |= 0 if texts else _EMPTY
    readings = [*bodies.values()]
    if documents:
        readings += _read_documents(documents)
        # An invitation often comes both inline and as a file.
        texts += dict.fromkeys(_ends(each.text, DOCUMENT_TEXT_BYTES) for each in readings[len(bodies) :] if each.text)
    if sum(map(len, texts)) + len(texts) > VISIBLE_BYTES:
        texts, facts = _shared_out(texts, VISIBLE_BYTES), facts | _CLIPPED
    text, enclosed_at = b" ".join(texts), -1
    if first_enclosed >= 0:
        before = sum(at < first_enclosed for at, reading in bodies.items() if reading.text)
        enclosed_at = min(sum(map(len, texts[:before])) + before, len(text))

    links = hidden = b""
    for reading in readings:
        facts |= reading.facts
        links += reading.links + plain_links(reading.unsearched) if reading.unsearched else reading.links
        hidden += reading.hidden
    markup += [reading.tags[:-1] for reading in bodies.values()]
    links = folded(final_links(links), True)[0] if links else b""
    hidden = _ends(folded(hidden, False)[0], HIDDEN_BYTES) if hidden else b""
    names = folded(b"".join(attachments), True)[0] if attachments else b""
    head, subject, in_head = read_head(message, authserv_ids)
    facts |= in_head | site_facts(message, links) | (_HTML_ONLY if facts & _HTML and not has_plain else 0)
    all_markup = b" ".join(filter(None, markup))
    return Content(head, subject, text, links, names, all_markup, facts, enclosed_at, hidden, alternatives)


def _take_unshown(parts: list[Part], bodies: dict[int, Reading]) -> tuple[bytes, ...]:
    """Remove the alternatives that are not shown from `bodies`, and return their texts."""
    branches: dict[int, list[bytes]] = {}
    for at, branch in enumerate(unshown_branches(parts, bodies)):
        if branch != SHOWN and at in bodies and (text := bodies.pop(at).text):
            branches.setdefault(branch, []).append(text)
    groups = [*branches.values()]
    if len(groups) > ALTERNATIVES:
        groups[ALTERNATIVES - 1 :] = [[text for group in groups[ALTERNATIVES - 1 :] for text in group]]
    return tuple([b" ".join(_shared_out(group, ALTERNATIVE_BYTES)) for group in groups])


def _read_documents(parts: list[Part]) -> list[Reading]:
    readings, pdfs_left = [], PDFS
    for part in parts:
        if part.document is PDF and pdfs_left:
            readings.append(read_pdf_part(part))
            pdfs_left = 0 if readings[-1].facts & _DAMAGED else pdfs_left - 1  # a message gets to stall it once
        elif part.document is PAGE or part.document is INVITATION:
            readings.append(read_text(part))
    return readings


def _ends(text: bytes, size: int) -> bytes:
    """Its start and its end, in at most `size` bytes."""
    return text if len(text) <= size else clipped(text, size - size // 4 - 1, size // 4)


def _shared_out(texts: list[bytes], room: int) -> list[bytes]:
    """Short texts stay whole and long ones share the rest equally, so that no part can crowd out another."""
    if len(texts) == 1:
        return [_ends(texts[0], room)]
    room -= len(texts)
    for done, size in enumerate(sorted(map(len, texts))):
        share = room // (len(texts) - done)
        if size > share:
            break
        room -= size
    return [_ends(text, share) for text in texts]
