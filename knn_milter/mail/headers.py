"""What structured header values say."""

import functools
import re
from collections.abc import Sequence
from urllib.parse import unquote_to_bytes

from knn_milter.mail.addresses import address
from knn_milter.mail.fields import OWN_RESULTS
from knn_milter.native import chars

__all__ = ["address", "is_trusted", "parameter"]

_AUTHSERV_ID = re.compile(rb'(?!%b)"?([^\s;"(]*)' % OWN_RESULTS)
_ASSIGNED = rb' *+= *+(?:"([^"]*+)|([^ ;"]*+))'


def is_trusted(value: bytes, authserv_ids: Sequence[str]) -> bool:
    """Whether an Authentication-Results value comes from one of the site's other checkers."""
    found = _AUTHSERV_ID.match(value)
    return found is not None and found[1].decode("latin-1").lower() in map(str.lower, authserv_ids)


def parameter(value: bytes, name: bytes) -> bytes:
    """An ASCII parameter of an unfolded Content-Type, or b"". A decoy inside another's quotes is passed over."""
    if found := _parameter(name).match(value):
        return (found[1] or found[2] or b"").rstrip()
    if chars.STAR not in value:
        return b""
    pieces = re.findall(rb"[; ]%b\*(\d{0,2})(\*?)%b" % (name, _ASSIGNED), value[:2000], re.I)  # RFC 2231
    joined = b""
    for number, star, quoted, bare in sorted(pieces, key=lambda piece: int(piece[0] or 0)):
        is_encoded = star or not number
        joined += unquote_to_bytes((quoted + bare).rpartition(b"'")[2]) if is_encoded else quoted + bare
    return joined.translate(None, b"\r\n").rstrip()


@functools.cache
def _parameter(name: bytes) -> re.Pattern[bytes]:
    return re.compile(rb'(?>[^"; ]++|"[^"]*+"|[; ]++(?!(?i:%b) *+=))*+[; ]++[^ =]++%b' % (name, _ASSIGNED))
