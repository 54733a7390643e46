"""Whether some process keeps this server's copy up to date, and when it last could. Neither needs the database."""

import contextlib
import fcntl
import time
from collections.abc import Iterator
from pathlib import Path

from knn_milter.store.database import create_file

_FILE = "following.lock"


@contextlib.contextmanager
def following(state_dir: Path) -> Iterator[None]:
    create_file(state_dir / _FILE)
    with open(state_dir / _FILE, "rb") as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # a second follower waits for the first to end
        yield


def is_followed(state_dir: Path) -> bool:
    try:
        with open(state_dir / _FILE, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def note_in_step(state_dir: Path) -> None:
    (state_dir / _FILE).touch()


def seconds_since_in_step(state_dir: Path) -> float | None:
    """If it never was, since the first follower started. None before that."""
    try:
        return max(time.time() - (state_dir / _FILE).stat().st_mtime, 0)
    except OSError:
        return None
