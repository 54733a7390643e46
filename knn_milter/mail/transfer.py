"""Transfer encodings. Whatever a mail client would show is decoded, and nothing raises."""

import binascii
import re
import string

import numpy as np
import pybase64

from knn_milter.mail.decoding import BASE64_ALPHABET, lenient_base64
from knn_milter.native import chars
from knn_milter.native.bytewise import Bytes, append, append_byte, as_bytes, hex_digit, peek, skip_to
from knn_milter.native.jit import kernel
from knn_milter.native.parts import routine

_CAPITALS, _SMALL = string.ascii_uppercase.encode(), string.ascii_lowercase.encode()
_BLOCK_END = re.compile(rb"\n(?=\n[^\n]|--|__)|(?<==)\n")
_PADDED_START = re.compile(rb"(?>[A-Za-z0-9+/\n]++=++)++")
_BLOCKS = 50
_UU_FRAME = re.compile(rb"\n(?:begin .*|end\b|.)")
_UU_TO_BASE64 = bytes(BASE64_ALPHABET[(byte - chars.SPACE) % len(BASE64_ALPHABET)] for byte in range(256))


def transfer_decoded(body: bytes, encoding: bytes) -> tuple[bytes, bool]:
    """The bytes, and whether the encoding was whole."""
    if encoding == b"quoted-printable":
        return _from_quoted_printable(body), True
    if encoding == b"base64":
        return _from_base64(body)
    return _from_uuencode(body) if encoding in (b"x-uuencode", b"uuencode", b"x-uue") else body, True


@routine
def _unquote(body: Bytes, out: Bytes) -> int:
    at = size = 0
    while True:
        sign = skip_to(body, at, len(body), chars.EQUALS)
        size = append(body, at, sign, out, size)
        if sign >= len(body):
            return size
        high, low = hex_digit(peek(body, sign + 1)), hex_digit(peek(body, sign + 2))
        if high >= 0 and low >= 0:
            at, size = sign + 3, append_byte(16 * high + low, out, size)
            continue
        at = sign + 1
        while peek(body, at) in (chars.SPACE, chars.TAB):
            at += 1
        if at >= len(body) or peek(body, at) == chars.NEWLINE:
            at += 1
        else:
            at, size = sign + 1, append_byte(chars.EQUALS, out, size)


@kernel
def _from_quoted_printable(body: bytes) -> bytes:
    """Unlike `binascii`, it joins a line that has white space after its `=`, as RFC 2045 asks and clients do."""
    out = np.empty(len(body), np.uint8)
    return as_bytes(out[: _unquote(body, out)])


def _from_base64(body: bytes) -> tuple[bytes, bool]:
    """Lists append plain footers, and some spam is not base64 at all."""
    try:
        return pybase64.b64decode(body.replace(b"\n", b""), validate=True), True
    except binascii.Error:
        pass
    if padded := _PADDED_START.match(body):  # what follows on the same line is judged apart
        body = b"%b\n%b" % (padded[0], body[padded.end() :])
    code: list[bytes] = []
    prose: list[bytes] = []
    for block in _BLOCK_END.split(body, _BLOCKS):
        (code if _is_code(block) else prose).append(block)
    joined = b"".join(code)
    is_whole = not prose and not joined.translate(None, BASE64_ALPHABET + b"= \t\n")
    return b"\n".join([lenient_base64(joined), *prose]), is_whole


def _is_code(block: bytes) -> bool:
    """Base64 mixes capitals and small letters about evenly, whatever junk is strewn in it. Prose does not."""
    if not block.strip().translate(None, BASE64_ALPHABET + b"=\n"):
        return True
    capitals, small = (len(block) - len(block.translate(None, letters)) for letters in (_CAPITALS, _SMALL))
    return 3 * capitals > small and 3 * small > capitals and (capitals + small > 40 or b" " not in block)


def _from_uuencode(body: bytes) -> bytes:
    """It is base64 in another alphabet, with a length at the start of each line."""
    return lenient_base64(_UU_FRAME.sub(b"", body).translate(_UU_TO_BASE64, b"\n"))


_from_quoted_printable(b"")  # it is compiled or loaded now, so that no message waits for that
