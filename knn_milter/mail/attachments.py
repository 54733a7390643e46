"""An attachment's name as the reader's system would save it, and whether it is a document whose content is read."""

import enum
import re
import unicodedata
from urllib.parse import unquote_to_bytes

from knn_milter.mail.decoding import decoded, to_utf8

NAME_CHARACTERS = 200
_FIELD_BYTES = 16 << 10
_PARAMETERS = 200

_QUOTED = rb'"((?>[^"\\]++|\\.)*+)"?'
# The second choice passes over other parameters' quoted values, which may hold decoys.
_NAME = re.compile(
    rb"(?<=[; ])(filename|name)(?:\*(\d{1,3}+))?(\*)? *+= *+(?:%b|([^;]*+))|%b" % (_QUOTED, _QUOTED), re.I
)
_ESCAPE = re.compile(rb"\\(.)")
_CHARSET = re.compile(rb"([\w.:-]{0,40}+)'[\w-]{0,20}+'")
_COMMENT_AFTER_SUFFIX = re.compile(rb"(\.\w{1,5}) *+\([^()]*+\)$")


class Document(enum.Enum):
    PAGE = enum.auto()  # HTML or SVG
    INVITATION = enum.auto()
    PDF = enum.auto()
    MESSAGE = enum.auto()  # one that must be decoded before it can be split
    OTHER = enum.auto()  # its second Content-Type says that it is text


PAGE, INVITATION, PDF, MESSAGE, OTHER = Document  # naming a member through its class is slow

_BY_TYPE = {
    **dict.fromkeys((b"text/html", b"application/xhtml+xml", b"image/svg+xml"), PAGE),
    **dict.fromkeys((b"text/calendar", b"text/x-vcalendar", b"application/ics"), INVITATION),
    **dict.fromkeys((b"application/pdf", b"application/x-pdf"), PDF),
    **dict.fromkeys((b"message/rfc822", b"message/global"), MESSAGE),
}
_BY_SUFFIX = {
    **dict.fromkeys(b"htm html shtm shtml xht xhtm xhtml hta svg".split(), PAGE),
    **dict.fromkeys(b"ics ical vcs".split(), INVITATION),
    **dict.fromkeys(b"eml mht mhtml".split(), MESSAGE),
    b"pdf": PDF,
}


def document_in(kind: bytes, name: bytes) -> Document | None:
    """A file is opened as its name says, whatever its MIME type."""
    return _BY_SUFFIX.get(name.rpartition(b".")[2].lower()) or _BY_TYPE.get(kind)


def _written_name(value: bytes) -> bytes:
    """The name in one header. One by RFC 2231 comes before a plain one, as in mail clients."""
    plain: dict[bytes, bytes] = {}
    pieces: dict[bytes, dict[int, tuple[bytes, bool]]] = {}
    for parameter, number, star, quoted, bare, _ in _NAME.findall(value, 0, _FIELD_BYTES)[:_PARAMETERS]:
        text = _ESCAPE.sub(rb"\1", quoted) if quoted else _COMMENT_AFTER_SUFFIX.sub(rb"\1", bare.rstrip())
        if number or star:
            pieces.setdefault(parameter.lower(), {}).setdefault(int(number or 0), (text, bool(star)))
        elif parameter:
            plain.setdefault(parameter.lower(), text)
    for parameter in (b"filename", b"name"):
        if name := _joined(pieces.get(parameter, {})) or plain.get(parameter):
            return decoded(name)  # RFC 2047 is not meant for parameters, but clients decode it
    return b""


def _joined(pieces: dict[int, tuple[bytes, bool]]) -> bytes:
    name, charset = b"", b""
    for _, (text, is_encoded) in sorted(pieces.items()):
        if is_encoded and not name and (label := _CHARSET.match(text)):
            charset, text = label[1], text[label.end() :]
        name += unquote_to_bytes(text) if is_encoded else text
    return to_utf8(name, charset)[0]


def file_name(content_type: bytes, disposition: bytes) -> bytes:
    """Its end, in UTF-8, less what only disguises it: invisible characters, padding, and dots after the suffix."""
    name = (_written_name(disposition) or _written_name(content_type)).decode()
    name = name.partition("\0")[0] or name
    if not (name.isascii() and name.isprintable()):
        spaced = " ".join(unicodedata.normalize("NFKC", name).split())
        name = "".join(filter(str.isprintable, spaced))
    return " ".join(name.split()).rstrip(". ")[-NAME_CHARACTERS:].encode()
