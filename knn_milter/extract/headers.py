"""Header values as a reader sees them."""

import codecs
import email.errors
import email.header
import re
from collections.abc import Sequence

from knn_milter.extract.message import Message

LINE_BYTES = 1000
HEAD_LINES = 200

# A milter never sees the Received header that its own mail server adds, and a delivered copy does not say which
# that is. Postfix removes Bcc.
_UNSEEN = frozenset((b"received", b"bcc", b"received-spf"))
_ALWAYS_READ = frozenset((b"from", b"to", b"subject", b"reply-to"))
_QUOTED = re.compile(rb'"(?:[^"\\]|\\.)*+"|\([^()]*+\)')
_ANGLED = re.compile(rb"<([^<>]*+)>")
_ADDRESS = re.compile(rb"[^\s@<>,;:\"]++@[^\s@<>,;:\"]++")
_AUTHSERV_ID = re.compile(rb'"?([^\s;"(]*)')
_SUPERSETS = {"gb2312": "gb18030", "gbk": "gb18030", "ks_c_5601-1987": "cp949", "iso-8859-1": "cp1252"}
_STRAY_BYTES = "knn-milter-latin-1"


def _as_latin_1(error: UnicodeError) -> tuple[str, int]:
    """Undeclared 8-bit text is usually Latin-1, and if not, its bytes still tell it from other text."""
    assert isinstance(error, UnicodeDecodeError)
    return bytes(error.object[error.start :]).decode("latin-1"), len(error.object)


codecs.register_error(_STRAY_BYTES, _as_latin_1)


def to_utf8(data: bytes, charset: str) -> tuple[bytes, bool]:
    """`data` in UTF-8, and whether its charset is known. Mail that names none, or ASCII, is taken as UTF-8."""
    charset = "utf-8" if charset in ("", "us-ascii") else _SUPERSETS.get(charset, charset)
    if data.isascii() and charset in ("utf-8", "cp1252"):
        return data, True
    try:
        if charset not in ("punycode", "idna"):  # not charsets, and quadratic
            return data.decode(charset, _STRAY_BYTES if charset == "utf-8" else "replace").encode(
                errors="replace"
            ), True
    except (LookupError, ValueError):
        pass
    return to_utf8(data, "")[0], False


def decoded(value: bytes) -> bytes:
    """A header's value in UTF-8, with its RFC 2047 words decoded."""
    if b"=?" not in value:
        return to_utf8(value, "")[0]
    try:
        words = email.header.decode_header(value.decode("latin-1"))
    except email.errors.HeaderParseError:
        return to_utf8(value, "")[0]
    pieces = [to_utf8(word if isinstance(word, bytes) else value, charset or "")[0] for word, charset in words]
    return b"".join(pieces).replace(b"\n", b" ")


def address(value: bytes) -> bytes:
    """The one address in a From-like value, in lower case; empty if there is none, or more than one."""
    value = value[:LINE_BYTES]
    if b'"' in value or b"(" in value:
        value = _QUOTED.sub(b" ", value)
    found = _ANGLED.findall(value) if b"<" in value else [value]
    if len(found) != 1 or not _ADDRESS.fullmatch(only := found[0].strip()):
        return b""
    return only.lower()


def is_trusted(value: bytes, authserv_ids: Sequence[str]) -> bool:
    """Whether an Authentication-Results value comes from one of the site's own checkers."""
    found = _AUTHSERV_ID.match(value)
    return found is not None and found[1].decode("latin-1").lower() in map(str.lower, authserv_ids)


def read_head(message: Message, authserv_ids: Sequence[str]) -> bytes:
    """The header as in `Content`, but not yet folded."""
    fields = message.fields
    if len(fields) > HEAD_LINES:
        fields = [field for field in fields if field[0] in _ALWAYS_READ][:20] + fields[:HEAD_LINES]
    lines = [
        b"%b: %b\n" % (name, value[:LINE_BYTES])
        for lower, name, value in fields
        if lower not in _UNSEEN and (lower != b"authentication-results" or is_trusted(value, authserv_ids))
    ]
    head = b"".join(lines)
    if b"=?" in head or not head.isascii():
        head = b"".join([decoded(line[:-1]) + b"\n" if b"=?" in line or not line.isascii() else line for line in lines])
    return head
