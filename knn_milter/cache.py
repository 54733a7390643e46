"""Files of compiled code that check themselves. Whatever goes wrong with one costs a compilation, never an error.

A file is its payload behind a seal: one digest, of the payload and of a key that stands for all that it was made from.
"""

import contextlib
import hashlib
import os
from pathlib import Path

from knn_milter.files import replace

_SEAL_BYTES = hashlib.sha256().digest_size
_ROOT = 0
_INSTALLER = os.stat(__file__).st_uid


def digest(*parts: bytes) -> bytes:
    return hashlib.sha256(b"\0".join(parts)).digest()


def read(path: Path, key: bytes) -> bytes | None:
    """The payload, unless the file is missing, damaged, made for another key, or another user's: it will be run."""
    try:
        with path.open("rb") as file:
            if os.fstat(file.fileno()).st_uid not in (os.geteuid(), _ROOT, _INSTALLER):
                return None
            seal, payload = file.read(_SEAL_BYTES), file.read()
    except OSError:
        return None
    return payload if seal == digest(key, payload) else None


def write(path: Path, key: bytes, payload: bytes) -> None:
    with contextlib.suppress(OSError):
        replace(path, digest(key, payload) + payload)
