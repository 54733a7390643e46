"""Compressed files, known by their first bytes and unpacked in bounded memory.

Each library is imported only when a file needs it, so that one `learn` starts quickly.
"""

import re
import zlib
from collections.abc import Callable, Iterator
from typing import BinaryIO, Protocol

SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".lz4")

_PIECE_BYTES = 64 << 10
_WINDOW_BITS = 27  # 128 MiB, enough for the strongest settings of xz and zstd
_DOVECOT_LZ4 = b"Dovecot-LZ4\x0d\x2a\x9b\xc5"
_DOVECOT_BLOCK_BYTES = 1 << 20  # the largest that Dovecot itself reads
_LENGTH_BYTES = 4


class Damaged(Exception):
    """The compressed data is corrupt or cut short."""


class _Decompressor(Protocol):
    @property
    def eof(self) -> bool: ...
    @property
    def needs_input(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, max_length: int) -> bytes: ...


def _gzip(file: BinaryIO) -> Iterator[bytes]:
    import gzip

    try:
        with gzip.GzipFile(fileobj=file, mode="rb") as stream:
            while piece := stream.read(_PIECE_BYTES):
                yield piece
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise Damaged(error) from None


def _bzip2(file: BinaryIO) -> Iterator[bytes]:
    import bz2

    return _streams(file, bz2.BZ2Decompressor, OSError)


def _xz(file: BinaryIO) -> Iterator[bytes]:
    import lzma

    return _streams(file, lambda: lzma.LZMADecompressor(memlimit=1 << _WINDOW_BITS), lzma.LZMAError)


def _zstd(file: BinaryIO) -> Iterator[bytes]:
    from compression import zstd

    options: dict[int, int] = {zstd.DecompressionParameter.window_log_max: _WINDOW_BITS}
    return _streams(file, lambda: zstd.ZstdDecompressor(options=options), zstd.ZstdError)


def _lz4(file: BinaryIO) -> Iterator[bytes]:
    import lz4.frame

    return _streams(file, lz4.frame.LZ4FrameDecompressor, RuntimeError)


def _streams(file: BinaryIO, new: Callable[[], _Decompressor], failure: type[Exception]) -> Iterator[bytes]:
    """A file that was appended to holds one stream after another."""
    data = b""
    while data := data or file.read(_PIECE_BYTES):
        decompressor = new()
        while not decompressor.eof:
            if decompressor.needs_input and not data and not (data := file.read(_PIECE_BYTES)):
                raise Damaged("it is cut short")
            try:
                piece, data = decompressor.decompress(data, _PIECE_BYTES), b""
            except failure as error:
                raise Damaged(error) from None
            yield piece
        data = decompressor.unused_data


def _dovecot_lz4(file: BinaryIO) -> Iterator[bytes]:
    """Dovecot's own framing: the size of an unpacked block, then each block after its length."""
    import lz4.block

    file.read(len(_DOVECOT_LZ4))
    unpacked_size = int.from_bytes(file.read(_LENGTH_BYTES), "big")
    while prefix := file.read(_LENGTH_BYTES):
        length = int.from_bytes(prefix, "big")
        if max(length, unpacked_size) > _DOVECOT_BLOCK_BYTES:
            raise Damaged("a block is too large")
        block = file.read(length)
        if len(prefix) < _LENGTH_BYTES or len(block) < length:
            raise Damaged("it is cut short")
        try:
            yield lz4.block.decompress(block, unpacked_size)
        except lz4.block.LZ4BlockError as error:
            raise Damaged(error) from None


_FORMATS = (
    (rb"\x1f\x8b", _gzip),
    (rb"BZh[1-9]1AY&SY", _bzip2),
    (rb"\xfd7zXZ\x00", _xz),
    (rb"\x28\xb5\x2f\xfd|\x50\x2a\x4d\x18", _zstd),  # pzstd starts with a frame of its own
    (rb"\x04\x22\x4d\x18", _lz4),
    (re.escape(_DOVECOT_LZ4), _dovecot_lz4),
)
_MAGIC = re.compile(b"|".join(b"(%b)" % magic for magic, _ in _FORMATS))


def is_compressed(start: bytes) -> bool:
    return _MAGIC.match(start) is not None


def unpacked(start: bytes, file: BinaryIO, chunk_bytes: int) -> Iterator[bytes]:
    """What `file` holds, given that it begins with `start`. Every chunk but the last is `chunk_bytes` long."""
    found = _MAGIC.match(start)
    assert found and found.lastindex
    _, unpack = _FORMATS[found.lastindex - 1]
    held = bytearray()
    for piece in unpack(file):
        held += piece
        while len(held) >= chunk_bytes:
            yield bytes(held[:chunk_bytes])
            del held[:chunk_bytes]
    if held:
        yield bytes(held)
