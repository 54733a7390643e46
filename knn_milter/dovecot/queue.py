"""The folder in which reports wait, so that the mail client need not.

    NUMBER.report   three lines (the event, the user and a folder's name), then the message
    NUMBER.draft    a report that is being written
    NUMBER.failed   a report that could not be learned; rename it to try again
    HASH.origin     empty; a user reported a message from a folder at this file's time

NUMBER is the time in nanoseconds, and always rises. A report is removed only after it is stored, and storing it a
second time changes nothing.
"""

import contextlib
import fcntl
import os
import re
import shutil
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from knn_milter.files import create_shared
from knn_milter.mail.addresses import user_name
from knn_milter.mail.message import Collector, Message

_EVENTS = (
    "spam",  # into Junk from `folder`
    "ham",  # from Junk into the inbox
    "moved",  # from Junk into `folder`
    "saved",  # into the inbox, perhaps from Junk
)
_REPORT_NAME = re.compile(r"[0-9]{1,20}\.report")
_LINE_BYTES = 16 << 10
_CHUNK_BYTES = 120 << 10
_STALE_SECONDS = 86_400


class Report(NamedTuple):
    path: Path
    event: str
    user: str
    folder: str
    message: Message

    @property
    def at(self) -> float:
        return _number(self.path) / 1e9


def home(state_dir: Path) -> Path:
    return state_dir / "reports"


class Writer:
    def __init__(self, folder: Path, overflow: Path | None) -> None:
        """`overflow` is on another file system, usually in memory."""
        self._folder, self._overflow = folder.absolute(), overflow
        self.folders = [self._folder, overflow] if overflow else [self._folder]
        self._last = max(map(_number, waiting(self.folders)), default=0)
        self._syncer = ThreadPoolExecutor(1)

    def add(self, event: str, user: str, folder: str, message: Sequence[bytes]) -> None:
        self._last = max(self._last + 1, time.time_ns())  # the clock may have been set back
        path, content = self._folder / f"{self._last}.report", [f"{event}\n{user}\n{folder}\n".encode(), *message]
        try:
            _write(path, content)
        except OSError:
            if not self._overflow or not _has_room(self._overflow.parent, sum(map(len, content))):
                raise
            path = self._overflow / path.name
            _write(path, content)
        # Dovecot has made the whole move before its first report, so waiting for the disk here would only leave the
        # later ones exposed to a power cut for longer.
        self._syncer.submit(_sync, path)


def _write(path: Path, content: Sequence[bytes]) -> None:
    if not path.parent.is_dir():
        path.parent.mkdir(0o700)
        path.parent.chmod(0o2770)
    draft = path.with_suffix(".draft")
    try:
        with open(create_shared(draft), "wb") as file:
            file.writelines(content)
        draft.rename(path)
    finally:
        draft.unlink(missing_ok=True)


def _sync(path: Path) -> None:
    with contextlib.suppress(FileNotFoundError):  # it is learned already
        for each in (path, path.parent):
            with _opened(each) as descriptor:
                os.fsync(descriptor)


def _has_room(place: Path, size: int) -> bool:
    """The rest of the system needs /run too."""
    usage = shutil.disk_usage(place)
    return usage.free - size > usage.total // 4


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def locked(state_dir: Path) -> Iterator[None]:
    """Two learners would upset the order. The lock is on the folder, which a full disk cannot refuse."""
    with _opened(state_dir) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def waiting(folders: Sequence[Path]) -> list[Path]:
    """Oldest first, and with none missing in between."""
    # A listing can miss a report that comes in meanwhile and yet show a later one. A second listing has both.
    newest = max(map(_number, _reports(folders)), default=-1)
    return sorted((path for path in _reports(folders) if _number(path) <= newest), key=_number)


def _reports(folders: Sequence[Path]) -> Iterator[Path]:
    for folder in filter(_is_open, folders):
        yield from (folder / name for name in os.listdir(folder) if _REPORT_NAME.fullmatch(name))


def _is_open(folder: Path) -> bool:
    return os.path.isdir(folder) and os.access(folder, os.R_OK)


def _number(path: Path) -> int:
    return int(path.stem)


def read(path: Path, subject_tags: Sequence[str]) -> Report:
    if path.is_symlink() or not path.is_file():
        raise ValueError("it is no plain file")
    with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW), "rb") as file:
        event, user, folder = (file.readline(_LINE_BYTES).decode(errors="replace").strip() for _ in range(3))
        user = user_name(user)
        if event not in _EVENTS or not user:  # no user would mean the administrator
            raise ValueError("it names no event or no user")
        collector = Collector(subject_tags)
        while chunk := file.read(_CHUNK_BYTES):
            collector.feed(chunk)
    return Report(path, event, user, folder, collector.finish())


def set_aside(path: Path) -> Path:
    return path.replace(path.with_suffix(".failed"))


def tidy(folders: Sequence[Path]) -> None:
    """Call it when no report waits."""
    for folder in folders:
        for path in (*folder.glob("*.draft"), *folder.glob("*.origin")):
            with contextlib.suppress(FileNotFoundError):  # a draft has become a report
                if path.lstat().st_mtime < time.time() - _STALE_SECONDS:
                    path.unlink()
