"""Parts that must be split a second time: encoded messages, and parts that mail clients read in different ways."""

import dataclasses
import re

from knn_milter.mail.attachments import MESSAGE
from knn_milter.mail.fields import LAST_ENCODING, LAST_TYPE
from knn_milter.mail.message import read_message
from knn_milter.mail.parts import Part
from knn_milter.mail.transfer import transfer_decoded
from knn_milter.mail.windows import recut, uncut

DEPTH = 4
PARTS = 1000  # beyond these, nothing more is opened
OPENED_BYTES = 2 << 20

_ALTERNATIVE = b"multipart/alternative"
_TYPE, _ENCODING = b"content-type", b"content-transfer-encoding"
_LIKELY_BOUNDARY = re.compile(rb'\n--([^\s"][^\n"]{0,199}+)\ncontent-', re.I)


def is_undivided(parts: list[Part], at: int) -> bool:
    """Whether it is a multipart whose boundary never appeared, so that its preamble is all there is."""
    return parts[at].type.startswith(b"multipart/") and not (at + 1 < len(parts) and parts[at + 1].parent == at)


def _is_ambiguous(parts: list[Part], at: int) -> bool:
    part = parts[at]
    if part.type.startswith(b"multipart/"):
        return is_undivided(parts, at)
    return (LAST_TYPE in part.fields or LAST_ENCODING in part.fields) and (part.is_text or bool(part.document))


def _other_reading(part: Part) -> bytes:
    """The part with the last of its repeated headers, or with the boundary that it seems to have; else empty."""
    content_type = part.fields.get(LAST_TYPE) or part.fields.get(_TYPE, b"")
    encoding = part.fields.get(LAST_ENCODING) or part.fields.get(_ENCODING, b"")
    if LAST_TYPE not in part.fields and part.type.startswith(b"multipart/"):
        boundary = _LIKELY_BOUNDARY.search(part.body)
        if not boundary or boundary[1].rstrip() not in content_type:  # else no mail client would find it either
            return b""
        content_type = b'%b; boundary="%b"' % (part.type, boundary[1].rstrip())
    return b"Content-Type: %b\nContent-Transfer-Encoding: %b\n%b" % (content_type, encoding, part.body)


class _Opening:
    def __init__(self) -> None:
        self.parts: list[Part] = []
        self._bytes = 0

    def add_all(self, parts: list[Part], parent: int, depth: int) -> None:
        places: list[int] = []
        for at, part in enumerate(parts):
            holder = places[part.parent] if part.parent >= 0 else parent
            may_open = depth < DEPTH and len(self.parts) < PARTS and self._bytes < OPENED_BYTES
            places.append(len(self.parts))
            if may_open and _is_ambiguous(parts, at) and (other := _other_reading(part)):
                self._add_both(part, other, holder, depth)
                continue
            self.parts.append(dataclasses.replace(part, parent=holder))
            if may_open and part.document is MESSAGE:
                pieces = [transfer_decoded(piece, part.encoding)[0] for piece in uncut(part.body)]
                self._add_message(recut(pieces).lstrip(b"\r\n"), places[-1], depth)

    def _add_both(self, part: Part, other: bytes, holder: int, depth: int) -> None:
        """As alternatives, of which the later is preferred. That is the one that is decoded, if only one is."""
        choice = len(self.parts)
        self.parts.append(Part({}, holder, _ALTERNATIVE, True))
        first = dataclasses.replace(part, parent=choice)
        is_preferred = LAST_ENCODING in part.fields and part.encoding in (b"base64", b"quoted-printable")
        self.parts += [] if is_preferred else [first]
        self._add_message(other, choice, depth)
        self.parts += [first] if is_preferred else []

    def _add_message(self, raw: bytes, parent: int, depth: int) -> None:
        self._bytes += len(raw)
        self.add_all(read_message(raw).parts, parent, depth + 1)


def opened(parts: list[Part]) -> list[Part]:
    """The parts, with what each holds after it."""
    for at, part in enumerate(parts):
        if part.document is MESSAGE or _is_ambiguous(parts, at):
            opening = _Opening()
            opening.add_all(parts, -1, 0)
            return opening.parts
    return parts
