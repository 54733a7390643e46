"""What the last run saw in an account, which is how a move is noticed. It holds ids, and no mail."""

import contextlib
import fcntl
import hashlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from knn_milter.errors import UserError
from knn_milter.files import create_shared, replace

Status = Literal[
    "new",  # in the inbox, and not yet reviewed
    "marked",  # a filter's header calls it spam
    "filed",  # we moved it, or are about to
    "learned",
]


class Sighting(NamedTuple):
    id: str
    status: Status
    judged: bool = False


Folder = dict[str, Sighting]  # by "UIDVALIDITY/UID"


class Memory:
    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            inbox, junk = json.loads(path.read_bytes()) if path.exists() else ({}, {})
            self.inbox: Folder = {key: Sighting(*value) for key, value in inbox.items()}
            self.junk: Folder = {key: Sighting(*value) for key, value in junk.items()}
        except OSError as error:
            raise UserError(f"cannot read {path}: {error.strerror}") from None
        except (ValueError, TypeError, AttributeError):
            raise UserError(f"{path} is damaged; remove it, and the account is read afresh") from None

    def save(self) -> None:
        try:
            replace(self._path, json.dumps([self.inbox, self.junk]).encode(), shared=True, sync=True)
        except OSError as error:
            raise UserError(f"cannot write {self._path}: {error.strerror}") from None


@contextlib.contextmanager
def remembered(state_dir: Path, account: str) -> Iterator[Memory]:
    """The account's memory, for one run at a time."""
    path = state_dir / f"imap-{hashlib.sha256(account.encode()).hexdigest()[:16]}.json"
    try:
        lock = open(_create(path.with_suffix(".lock")))  # noqa: SIM115
    except OSError as error:
        raise UserError(f"cannot write in {state_dir}: {error.strerror}") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError("another `knn-milter imap` is at work on this account") from None
        yield Memory(path)


def _create(path: Path) -> int:
    try:
        return create_shared(path)
    except FileExistsError:
        return os.open(path, os.O_RDWR | os.O_NOFOLLOW)
