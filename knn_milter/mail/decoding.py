"""Charsets and encoded words. Whatever a mail client would show is decoded, and nothing raises."""

import binascii
import codecs
import encodings
import encodings.aliases
import functools
import re
import string

from knn_milter.native import chars

# Clients read these labels as the larger charset, and senders rely on that.
_SUPERSETS = {
    "latin_1": "cp1252", "gb2312": "gb18030", "gbk": "gb18030", "x_gbk": "gb18030", "euc_kr": "cp949", "big5": "cp950",
    "shift_jis": "cp932", "x_sjis": "cp932", "iso2022_jp": "iso2022_jp_ext", "windows_874": "cp874", "tis_620": "cp874",
    "windows_31j": "cp932", "iso_8859_8_i": "iso8859_8", "koi8_u": "koi8_u", "utf_8": "utf-8",
}  # fmt: skip
_CHARSETS = {name for name in encodings.aliases.aliases.values() if not name.endswith("_codec")} - {"mbcs", "rot_13"}
_PRINTABLE = string.printable.encode()
_BYTE_ORDER_MARKS = {codecs.BOM_UTF8: b"utf-8", codecs.BOM_UTF16_LE: b"utf-16", codecs.BOM_UTF16_BE: b"utf-16"}
_DECLARATION = re.compile(
    rb"<(?:!--(?s:.*?-->|.*)|(?:meta[\s/][^<>]{0,500}?charset|\?xml\s[^<>]{0,100}?encoding)[\s\"']*+=[\s\"']*+([\w.:-]++))",
    re.I,
)
_ESCAPE = 0x1B  # ISO 2022 is made of ASCII bytes and this one
_SAMPLE_BYTES = 1000
# With its five gaps filled, as in browsers: text in an undeclared charset then keeps every byte that tells it apart.
WINDOWS_1252 = "".join(bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(256))

BASE64_ALPHABET = f"{string.ascii_uppercase}{string.ascii_lowercase}{string.digits}+/".encode()
_JUNK = bytes(byte for byte in range(256) if byte not in BASE64_ALPHABET + b"=")
_WORD = re.compile(rb"=\?([^?\s]{0,60}+)\?([bBqQ])\?([^?]*+)\?=")


@functools.lru_cache(256)
def _codec(charset: bytes) -> str | None:
    """Only listed names reach Python's registry, which remembers every miss and holds codecs that are no charsets."""
    name = encodings.normalize_encoding(charset.decode("latin-1").lower())
    name = encodings.aliases.aliases.get(name, name)
    return "" if name in ("", "ascii") else _SUPERSETS.get(name, name if name in _CHARSETS else None)


@functools.lru_cache(256)
def _extends_ascii(codec: str) -> bool:
    """UTF-16, UTF-32 and EBCDIC do not."""
    return string.ascii_lowercase.encode().decode(codec, "replace") == string.ascii_lowercase


def _is_mostly_ascii(data: bytes) -> bool:
    sample = data[:_SAMPLE_BYTES]
    if chars.NUL in sample or sample.startswith(tuple(_BYTE_ORDER_MARKS)):
        return False
    return 10 * len(sample.translate(None, _PRINTABLE)) < len(sample)


def _is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def page_charset(data: bytes, charset: bytes) -> bytes:
    """As in a browser, a byte order mark comes before the MIME header's `charset`, and that before the page's own."""
    if marked := _BYTE_ORDER_MARKS.get(data[:3]) or _BYTE_ORDER_MARKS.get(data[:2]):
        return charset if charset.startswith(b"utf-32") else marked
    if _codec(charset) or (_is_utf8(data) and _ESCAPE not in data):
        return charset
    declared = next((found[1].lower() for found in _DECLARATION.finditer(data) if found[1]), b"")
    return declared if (codec := _codec(declared[:40])) and _extends_ascii(codec) else charset


def to_utf8(data: bytes, charset: bytes = b"") -> tuple[bytes, bool]:
    """`data` in UTF-8, and whether its charset is known. Without one it is UTF-8 if it can be, else Windows-1252."""
    codec = _codec(charset[:40])
    if codec in ("", None, "utf-8", "cp1252") and data.isascii():
        return data, codec is not None
    if codec and codec != "utf-8" and not _extends_ascii(codec) and _is_mostly_ascii(data):
        codec = None  # the label is false, and mail clients ignore it
    if (not codec or codec == "utf-8") and _is_utf8(data):
        return data, codec is not None
    if not codec or codec == "cp1252":
        return codecs.charmap_decode(data, "strict", WINDOWS_1252)[0].encode(), codec is not None
    return data.decode(codec, "replace").encode(errors="replace"), True


def decoded(value: bytes) -> bytes:
    """A header's value in UTF-8, with its RFC 2047 words decoded."""
    plain, *rest = _WORD.split(value)
    runs = [(b"", [plain])]
    for at in range(0, len(rest), 4):
        charset, encoding, code, plain = rest[at : at + 4]
        data = lenient_base64(code) if encoding in b"bB" else binascii.a2b_qp(code, header=True)
        charset = charset.partition(b"*")[0].lower()
        if runs[-1][0] == charset:  # a character may be split between two words
            runs[-1][1].append(data)
        else:
            runs.append((charset, [data]))
        if plain.strip():
            runs.append((b"", [plain]))
    return b"".join([to_utf8(b"".join(pieces), charset)[0] for charset, pieces in runs])


def lenient_base64(code: bytes) -> bytes:
    """As clients read it: junk is skipped, and decoding starts afresh after padding."""
    try:
        return binascii.a2b_base64(code, strict_mode=True)
    except binascii.Error:
        pass
    runs = re.split(b"=+", code.translate(None, _JUNK), maxsplit=8 + len(code) // 32)
    runs[-1] = runs[-1].replace(b"=", b"A")  # further padding becomes NULs, which no reader sees
    whole_runs = [run[:-1] if len(run) % 4 == 1 else run for run in runs]  # one letter alone makes no byte
    return b"".join([binascii.a2b_base64(run + b"==") for run in whole_runs])
