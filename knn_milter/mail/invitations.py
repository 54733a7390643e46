"""The words of a calendar invitation (RFC 5545) that a mail client or a calendar shows."""

import binascii
import re
from collections.abc import Iterator

_PROPERTIES = 200
_FOLD = re.compile(rb"\r?\n[ \t]")
_SHOWN = re.compile(
    rb"^(summary|description|x-alt-desc|location|comment|url|attach|conference|organizer)"
    rb'((?>;(?>[^"\n;:]++|"[^"\n]*+")*+)*+):([^\n]*+(?>(?<==)\n(?![a-z-]++[:;])[^\n]*+)*+)',
    re.I | re.M,
)
_ORGANIZER_NAME = re.compile(rb';cn=(?:"([^"]*+)|([^;]*+))', re.I)
_ESCAPE = re.compile(rb"\\([\\,;nN])")
_TAG = re.compile(rb"<(?:a |br|p>|div|span|b>|html|font|img )", re.I)


def unfolded(calendar: bytes) -> bytes:
    """Lines are folded at any byte, so this comes before the charset is decoded."""
    return _FOLD.sub(b"", calendar).replace(b"\r", b"")


def is_invitation(calendar: bytes) -> bool:
    return b"begin:v" in calendar.lower()


def shown_values(calendar: bytes) -> Iterator[tuple[bytes, bool]]:
    """Each, and whether it is HTML, as calendars allow in a description."""
    for name, parameters, value in _SHOWN.findall(calendar)[:_PROPERTIES]:
        if name.lower() == b"organizer":
            found = _ORGANIZER_NAME.search(parameters)
            value = found[1] or found[2] or b"" if found else b""
        elif b"=base64" in parameters.lower():
            continue
        elif b"quoted-printable" in parameters.lower():  # as vCalendar 1.0 has it
            value = binascii.a2b_qp(value)
        value = _ESCAPE.sub(lambda escape: b"\n" if escape[1] in b"nN" else escape[1], value)
        yield value, name.lower() == b"x-alt-desc" or _TAG.search(value) is not None
