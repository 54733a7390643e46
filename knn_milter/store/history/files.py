"""The files that the history is cut into: one for each day in UTC, and another whenever one is full.

Old history goes a file at a time. That costs no work and leaves no free pages, and damage is confined to one file.
"""

import calendar
import contextlib
import os
import re
import shutil
import time
from pathlib import Path

from knn_milter.config.history import History
from knn_milter.store.database import create_file

DAY = 86400
_NAME = re.compile(r"history-([0-9]{8}-[0-9]{6})\.sqlite")
_SUFFIXES = ("", "-wal", "-shm")
_PARTS = 16  # of the size cap, in one file
_RESERVE_SHARE, _MOST_RESERVED = 20, 1 << 30  # a twentieth of the disk, or 1 GiB, is left for mail and examples


class Files:
    """Each has a name of the form DATE-NUMBER."""

    def __init__(self, state_dir: Path, settings: History) -> None:
        self._folder, self._days, self._cap = state_dir, settings.days, settings.max_megabytes * 1_000_000
        self.full_size = self._cap // _PARTS

    def path(self, name: str) -> Path:
        return self._folder / f"history-{name}.sqlite"

    def names(self) -> list[str]:
        """The newest first."""
        try:
            found = map(_NAME.fullmatch, os.listdir(self._folder))
        except FileNotFoundError:
            return []
        return sorted((each[1] for each in found if each), reverse=True)

    def latest(self, after: str = "") -> str:
        """Today's newest, which is created if need be. It is later than `after`."""
        date = today()
        name = next((name for name in self.names() if name.startswith(date)), f"{date}-000000")
        if after.startswith(date) and name <= after:
            name = f"{date}-{int(after.partition('-')[2]) + 1:06}"
        create_file(self.path(name))
        return name

    def expire(self) -> None:
        room, oldest = self._cap - self.full_size, time.time() - self._days * DAY
        for at, name in enumerate(self.names()):
            room -= sum(map(_size, self._companions(name)))
            day_ends = calendar.timegm(time.strptime(name[:8], "%Y%m%d")) + DAY
            if not self._days or day_ends < oldest or (room < 0 and at > 0):
                self.remove(name)

    def remove(self, name: str) -> None:
        for path in reversed(self._companions(name)):
            path.unlink(missing_ok=True)

    def is_disk_nearly_full(self) -> bool:
        usage = shutil.disk_usage(self._folder)
        return usage.free < min(usage.total // _RESERVE_SHARE, _MOST_RESERVED)

    def _companions(self, name: str) -> list[Path]:
        return [Path(f"{self.path(name)}{suffix}") for suffix in _SUFFIXES]


def today() -> str:
    return time.strftime("%Y%m%d", time.gmtime(time.time()))


def _size(path: Path) -> int:
    with contextlib.suppress(FileNotFoundError):
        return path.stat().st_size
    return 0
