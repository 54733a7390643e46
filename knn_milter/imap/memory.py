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
Place = Literal["inbox", "junk"]


class Sighting(NamedTuple):
    """It is saved as a list, so add fields only at the end, with defaults."""

    id: str
    status: Status
    judged: bool = False
    # Tells two deliveries of one message apart. Empty if it has no Received header; None if 0.2.0 saw it.
    delivery: str | None = None
    is_copy: bool = False  # it came while the other folder had it, so it has moved once that one goes
    unread_at: float = 0  # when it was last seen unread

    def may_be(self, other: Sighting) -> bool:
        return self.id == other.id and (self.delivery == other.delivery or None in (self.delivery, other.delivery))


class Departure(NamedTuple):
    place: Place
    at: float
    sighting: Sighting


class Failure(NamedTuple):
    """When the server withheld a message."""

    first: float
    last: float

    def is_due(self, now: float) -> bool:
        """Each wait is as long as all those before it, up to a day."""
        return now - self.last >= min(self.last - self.first, 86_400)


Folder = dict[str, Sighting]  # by "UIDVALIDITY/UID"


class Memory:
    """The file is a JSON list of the four attributes. Up to 0.2.0 it had only the first two."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            inbox, junk, *later = json.loads(path.read_bytes()) if path.exists() else ({}, {})
            departures, failures = later or ([], {})
            self.inbox: Folder = {key: Sighting(*value) for key, value in inbox.items()}
            self.junk: Folder = {key: Sighting(*value) for key, value in junk.items()}
            self.departures = [Departure(place, at, Sighting(*sighting)) for place, at, sighting in departures]
            self.failures: dict[str, Failure] = {key: Failure(*value) for key, value in failures.items()}
        except OSError as error:
            raise UserError(f"cannot read {path}: {error.strerror}") from None
        except ValueError, TypeError, AttributeError:
            raise UserError(f"{path} is damaged; remove it, and the account is read afresh") from None

    def folder(self, place: Place) -> Folder:
        return self.junk if place == "junk" else self.inbox

    def save(self) -> None:
        content = json.dumps([self.inbox, self.junk, self.departures, self.failures])
        try:
            replace(self._path, content.encode(), shared=True, sync=True)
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
