"""Transfer encodings, charsets and encoded words. Whatever a mail client would show is decoded, and nothing raises."""

import binascii
import codecs
import encodings
import encodings.aliases
import functools
import re
import string

# Clients read these labels as the larger charset, and senders rely on that.
_SUPERSETS = {
    "latin_1": "cp1252", "gb2312": "gb18030", "gbk": "gb18030", "x_gbk": "gb18030", "euc_kr": "cp949", "big5": "cp950",
    "shift_jis": "cp932", "x_sjis": "cp932", "iso2022_jp": "iso2022_jp_ext", "windows_874": "cp874", "tis_620": "cp874",
    "windows_31j": "cp932", "iso_8859_8_i": "iso8859_8", "koi8_u": "koi8_u", "utf_8": "utf-8",
}  # fmt: skip
_CHARSETS = {name for name in encodings.aliases.aliases.values() if not name.endswith("_codec")} - {"mbcs", "rot_13"}
# With its five gaps filled, as in browsers: text in an undeclared charset then keeps every byte that tells it apart.
WINDOWS_1252 = "".join(bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(256))

_CAPITALS, _SMALL = string.ascii_uppercase.encode(), string.ascii_lowercase.encode()
_ALPHABET = _CAPITALS + _SMALL + b"0123456789+/"
_JUNK = bytes(byte for byte in range(256) if byte not in _ALPHABET + b"=")
_BLOCK_END = re.compile(rb"\n(?=\n[^\n]|--|__)|(?<==)\n")
_BLOCKS = 50
_UU_FRAME = re.compile(rb"\n(?:begin .*|end\b|.)")
_UU_TO_BASE64 = bytes(_ALPHABET[(byte - 32) % 64] for byte in range(256))
_WORD = re.compile(rb"=\?([^?\s]{0,60}+)\?([bBqQ])\?([^?]*+)\?=")


@functools.lru_cache(256)
def _codec(charset: bytes) -> str | None:
    """Only listed names reach Python's registry, which remembers every miss and holds codecs that are no charsets."""
    name = encodings.normalize_encoding(charset.decode("latin-1").lower())
    name = encodings.aliases.aliases.get(name, name)
    return "" if name in ("", "ascii") else _SUPERSETS.get(name, name if name in _CHARSETS else None)


def to_utf8(data: bytes, charset: bytes = b"") -> tuple[bytes, bool]:
    """`data` in UTF-8, and whether its charset is known. Without one it is UTF-8 if it can be, else Windows-1252."""
    codec = _codec(charset[:40])
    if codec in ("", None, "utf-8", "cp1252") and data.isascii():
        return data, codec is not None
    if not codec or codec == "utf-8":
        try:
            data.decode()
            return data, codec is not None
        except UnicodeDecodeError:
            pass
    if not codec or codec == "cp1252":
        return codecs.charmap_decode(data, "strict", WINDOWS_1252)[0].encode(), codec is not None
    return data.decode(codec, "replace").encode(errors="replace"), True


def decoded(value: bytes) -> bytes:
    """A header's value in UTF-8, with its RFC 2047 words decoded."""
    plain, *rest = _WORD.split(value)
    runs = [(b"", [plain])]
    for at in range(0, len(rest), 4):
        charset, encoding, code, plain = rest[at : at + 4]
        data = _base64(code) if encoding in b"bB" else binascii.a2b_qp(code, header=True)
        charset = charset.partition(b"*")[0].lower()
        if runs[-1][0] == charset:  # a character may be split between two words
            runs[-1][1].append(data)
        else:
            runs.append((charset, [data]))
        if plain.strip():
            runs.append((b"", [plain]))
    return b"".join([to_utf8(b"".join(pieces), charset)[0] for charset, pieces in runs])


def from_base64(body: bytes) -> tuple[bytes, bool]:
    """The bytes, and whether the encoding was whole. Lists append plain footers, and some spam is not base64 at all."""
    try:
        return binascii.a2b_base64(body.replace(b"\n", b""), strict_mode=True), True
    except binascii.Error:
        pass
    code: list[bytes] = []
    prose: list[bytes] = []
    for block in _BLOCK_END.split(body, _BLOCKS):
        (code if _is_code(block) else prose).append(block)
    joined = b"".join(code)
    whole = not prose and not joined.translate(None, _ALPHABET + b"= \t\n")
    return b"\n".join([_base64(joined), *prose]), whole


def from_uuencode(body: bytes) -> bytes:
    """It is base64 in another alphabet, with a length at the start of each line."""
    return _base64(_UU_FRAME.sub(b"", body).translate(_UU_TO_BASE64, b"\n"))


def _is_code(block: bytes) -> bool:
    """Base64 mixes capitals and small letters about evenly, whatever junk is strewn in it. Prose does not."""
    if not block.strip().translate(None, _ALPHABET + b"=\n"):
        return True
    capitals, small = (len(block) - len(block.translate(None, letters)) for letters in (_CAPITALS, _SMALL))
    return 3 * capitals > small and 3 * small > capitals and (capitals + small > 40 or b" " not in block)


def _base64(code: bytes) -> bytes:
    """As clients read it: junk is skipped, and decoding starts afresh after padding."""
    runs = re.split(b"=+", code.translate(None, _JUNK), maxsplit=8 + len(code) // 32)
    runs[-1] = runs[-1].replace(b"=", b"A")  # further padding becomes NULs, which no reader sees
    return b"".join([binascii.a2b_base64(run[: len(run) - (len(run) % 4 == 1)] + b"==") for run in runs])
