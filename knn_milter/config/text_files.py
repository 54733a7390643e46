"""The files of entries that settings name."""

import codecs
import re
from pathlib import Path

from knn_milter.errors import UserError

COMMENT = re.compile(r"(^|\s)#.*")


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise UserError(f"cannot read the list {path}: {error.strerror}") from None


def decode(path: Path, data: bytes) -> str:
    try:
        return data.decode("utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{path}: not UTF-8; save it as UTF-8") from None
