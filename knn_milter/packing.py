"""Zstandard as the store uses it: quick, and with a checksum. Any damage raises ZstdError."""

import contextlib
import io
from collections.abc import Iterator
from compression import zstd

_OPTIONS: dict[int, int] = {zstd.CompressionParameter.compression_level: 1, zstd.CompressionParameter.checksum_flag: 1}


def compress(data: bytes) -> bytes:
    return zstd.compress(data, options=_OPTIONS)


@contextlib.contextmanager
def opened(compressed: bytes) -> Iterator[io.BufferedIOBase]:
    try:
        with zstd.ZstdFile(io.BytesIO(compressed)) as content:
            yield content
    except EOFError as error:
        raise zstd.ZstdError(error) from None
