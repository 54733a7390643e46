"""Hyperscan, and a disk cache of what it compiles. Whatever goes wrong with the cache costs a compilation."""

import contextlib
import functools
import hashlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path

import hyperscan

from knn_milter.files import replace

CACHE_FILES = 16

_FLAGS = hyperscan.HS_FLAG_CASELESS | hyperscan.HS_FLAG_MULTILINE | hyperscan.HS_FLAG_SINGLEMATCH
_SEAL_SIZE = hashlib.sha256().digest_size
_LENGTH_SIZE = 8

Patterns = Sequence[tuple[int, str]]  # each with the number that it reports; several may share one


class Scanner:
    """Compiled patterns. One thread at a time may scan."""

    def __init__(self, compiled: bytes) -> None:
        self._database = hyperscan.loadb(compiled, hyperscan.HS_MODE_BLOCK)
        self._database.scratch = hyperscan.Scratch(self._database)
        # scan(buffer, report) calls report(number, start, end, flags, context), at most once for each number.
        self.scan: Callable[[bytes, Callable[..., None]], None] = self._database.scan


def scanners(groups: Sequence[Patterns]) -> list[Scanner]:
    """A scanner for each group, through one cache file. Raises ValueError with Hyperscan's cause for a refusal."""
    key = hashlib.sha256(repr((_platform(), _FLAGS, groups)).encode()).digest()
    folder = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "knn-milter")
    path = folder / f"rules-{key.hex()[:32]}.hs"
    if folder.is_absolute():
        with contextlib.suppress(OSError, hyperscan.error):
            if cached := _read(path, key):
                return [Scanner(compiled) for compiled in cached]
    fresh = [_compile(patterns) for patterns in groups]
    if folder.is_absolute():
        with contextlib.suppress(OSError):
            _write(path, key, fresh)
    return [Scanner(compiled) for compiled in fresh]


def refusal(pattern: str) -> str:
    """Why Hyperscan refuses the pattern, or "" if it does not."""
    try:
        _compile([(0, pattern)])
    except ValueError as error:
        return str(error)
    return ""


def _database(patterns: Patterns) -> hyperscan.Database:
    database = hyperscan.Database()
    try:
        database.compile([text.encode() for _, text in patterns], [number for number, _ in patterns], flags=_FLAGS)
    except hyperscan.error as error:
        # The index is into the rewritten pattern, so it would mislead.
        raise ValueError(str(error).partition(" at index ")[0].rstrip(".")) from None
    return database


def _compile(patterns: Patterns) -> bytes:
    return hyperscan.dumpb(_database(patterns))


@functools.cache
def _platform() -> tuple[str, str, bytes]:
    """A database's description names the library's version and the processor features that it was compiled for."""
    return hyperscan.__version__, os.uname().machine, bytes(_database([(0, "a")]).info())  # type: ignore


def _read(path: Path, key: bytes) -> list[bytes]:
    content = path.read_bytes()
    if content[:_SEAL_SIZE] != hashlib.sha256(key + content[_SEAL_SIZE:]).digest():
        return []
    with contextlib.suppress(OSError):
        path.touch()  # the least recently used go first
    items, end = [], _SEAL_SIZE
    while end < len(content):
        start = end + _LENGTH_SIZE
        end = start + int.from_bytes(content[end:start])
        items.append(content[start:end])
    return items


def _write(path: Path, key: bytes, items: list[bytes]) -> None:
    payload = b"".join(len(item).to_bytes(_LENGTH_SIZE) + item for item in items)
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    replace(path, hashlib.sha256(key + payload).digest() + payload)
    for old in sorted(path.parent.glob("rules-*"), key=os.path.getmtime)[:-CACHE_FILES]:
        old.unlink(missing_ok=True)
