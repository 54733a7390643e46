"""Whether some process keeps this server's copy up to date, so that readers need not ask the database."""

import contextlib
import fcntl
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
