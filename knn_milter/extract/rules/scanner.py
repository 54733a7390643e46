"""Hyperscan, and a disk cache of what it compiles. Whatever goes wrong with the cache costs a compilation."""

import contextlib
import functools
import marshal
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import hyperscan

from knn_milter import cache

CACHE_FILES = 16

_FLAGS = hyperscan.HS_FLAG_CASELESS | hyperscan.HS_FLAG_MULTILINE | hyperscan.HS_FLAG_SINGLEMATCH
_INSTALLED = Path(sys.prefix, "cache/knn-milter")  # an installation compiles the built-in rules into it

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
    key = cache.digest(repr((_platform(), _FLAGS, marshal.version, groups)).encode())
    name = f"rules-{key.hex()[:32]}.hs"
    own = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "knn-milter")
    for path in (_INSTALLED / name, own / name):
        if path.is_absolute() and (payload := cache.read(path, key)):
            with contextlib.suppress(OSError):
                path.touch()  # the least recently used go first
            with contextlib.suppress(hyperscan.error):
                return [Scanner(compiled) for compiled in marshal.loads(payload)]
    fresh = [_compile(patterns) for patterns in groups]
    if own.is_absolute():
        with contextlib.suppress(OSError):
            _keep(own / name, key, marshal.dumps(fresh))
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


def _keep(path: Path, key: bytes, payload: bytes) -> None:
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    cache.write(path, key, payload)
    for old in sorted(path.parent.glob("rules-*"), key=os.path.getmtime)[:-CACHE_FILES]:
        old.unlink(missing_ok=True)
