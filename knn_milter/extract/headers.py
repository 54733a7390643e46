"""What structured header values say."""

import functools
import re
from collections.abc import Sequence
from urllib.parse import unquote_to_bytes

ADDRESS_BYTES = 1000

_QUOTE, _COMMENT, _ANGLE, _COMMA = b'"(<,'  # `in` is several times quicker with a number than with bytes
_QUOTED = re.compile(rb'"(?>[^"\\]|\\.)*+"|\([^()]*+\)')
_ANGLED = re.compile(rb"<([^<>]*+)>")
_ADDRESS = re.compile(rb"[^\s@<>,;:\"]++@[^\s@<>,;:\"]++")
_AUTHSERV_ID = re.compile(rb'"?([^\s;"(]*)')
_ASSIGNED = rb' *+= *+(?:"([^"]*+)|([^ ;"]*+))'


def address(value: bytes) -> bytes:
    """The one address in a From-like value, in lower case; empty if there is none, or more than one."""
    if len(value) > ADDRESS_BYTES:
        return b""
    if _QUOTE in value or _COMMENT in value:
        value = _QUOTED.sub(b" ", value)
    found = _ANGLED.findall(value) if _ANGLE in value else [value]
    if len(found) != 1 or (_COMMA in value and value.count(b"@") > 1):
        return b""
    only = found[0].strip()
    return only.lower() if _ADDRESS.fullmatch(only) else b""


def is_trusted(value: bytes, authserv_ids: Sequence[str]) -> bool:
    """Whether an Authentication-Results value comes from one of the site's own checkers."""
    found = _AUTHSERV_ID.match(value)
    return found is not None and found[1].decode("latin-1").lower() in map(str.lower, authserv_ids)


def parameter(value: bytes, name: bytes) -> bytes:
    """An ASCII parameter of an unfolded Content-Type, or b"". A decoy inside another's quotes is passed over."""
    if found := _parameter(name).match(value):
        return (found[1] or found[2] or b"").rstrip()
    if b"*" not in value:
        return b""
    pieces = re.findall(rb"[; ]%b\*(\d{0,2})(\*?)%b" % (name, _ASSIGNED), value[:2000], re.I)  # RFC 2231
    return (
        b"".join(
            unquote_to_bytes((quoted + bare).rpartition(b"'")[2]) if star or not number else quoted + bare
            for number, star, quoted, bare in sorted(pieces, key=lambda piece: int(piece[0] or 0))
        )
        .translate(None, b"\r\n")
        .rstrip()
    )


@functools.cache
def _parameter(name: bytes) -> re.Pattern[bytes]:
    # Repeat only atomic groups possessively: Debian 12's Python 3.11.2 mismatches `(?:...)*+` (CPython issue 106052).
    return re.compile(rb'(?>[^"; ]++|"[^"]*+"|[; ]++(?!(?i:%b) *+=))*+[; ]++[^ =]++%b' % (name, _ASSIGNED))
