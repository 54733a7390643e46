"""The messages that a report carries as attachments, byte for byte."""

import email.parser
import re

REPORT_BYTES = 64 << 20  # a report is held in memory
_DEPTH = 8
_HEADER_BYTES = 16 << 10
_HEADER_END = re.compile(rb"\A\n|\n\n")
_CONTENT_FIELD = re.compile(rb"^content-(?:type|disposition|transfer-encoding):.*(?:\n[ \t].*)*", re.I | re.M)


def attachments(report: bytes) -> list[bytes]:
    """What an attached message itself carries stays inside it."""
    return [raw for raw in _search(report.replace(b"\r\n", b"\n").lstrip(b"\n"), "text/plain", 0) if raw.strip()]


def _search(entity: bytes, default_type: str, depth: int) -> list[bytes]:
    # The email package reads only the headers here: it would give an attached message back reformatted.
    blank = _HEADER_END.search(entity)
    if not blank or depth > _DEPTH:
        return []
    fields = b"\n".join(_CONTENT_FIELD.findall(entity, 0, blank.start()))[:_HEADER_BYTES]
    part, body = email.parser.BytesHeaderParser().parsebytes(fields), entity[blank.end() :]
    part.set_default_type(default_type)
    kind = part.get_content_type()
    if kind.startswith("multipart/") and (boundary := part.get_boundary()):
        delimiter = b"\n--" + re.escape(boundary.encode(errors="replace"))
        inside = re.split(delimiter + b"--", b"\n" + body, maxsplit=1)[0]
        inner_type = "message/rfc822" if kind == "multipart/digest" else "text/plain"
        children = re.split(delimiter + rb"[ \t]*\n", inside)[1:]
        return [raw for child in children for raw in _search(child, inner_type, depth + 1)]
    if kind in ("message/rfc822", "message/global") or part.get_filename("").lower().endswith(".eml"):
        part.set_payload(body.decode("ascii", "surrogateescape"))
        decoded = part.get_payload(decode=True)
        assert isinstance(decoded, bytes)
        return [decoded]
    return []
