"""The few things that are done over IMAP. None of them deletes mail or marks it read."""

import contextlib
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from imapclient.exceptions import IMAPClientAbortError, IMAPClientError

from knn_milter.config.imap import Imap
from knn_milter.errors import UserError
from knn_milter.imap import connection, folders
from knn_milter.parallel import batches, bounded_batches

FILED = "$KnnFiled"  # the keyword on mail that we moved; etc/dovecot/report.sieve tests it
_FETCH_BYTES, _FETCH_MESSAGES = 4 << 20, 200
_LISTED_MESSAGES = 2000  # at a time
_MOST_FAILURES = 20  # messages in one visit; each may cost a few logins

_Fields = dict[bytes, object]  # one message's part of a reply to FETCH


class Entry(NamedTuple):
    key: str  # "UIDVALIDITY/UID"; when the first changes, the UIDs mean other messages
    uid: int
    flags: frozenset[bytes]  # in lower case
    arrived: float


class Listing(NamedTuple):
    keys: set[str]  # of all that is there, even if the server would not describe it
    entries: list[Entry]


class _Withheld(Exception):
    """The server did not give all of a message."""


class Account:
    def __init__(self, settings: Imap) -> None:
        self._settings, self._client = settings, connection.connect(settings)
        self._validity: dict[str, int] = {}
        self.inbox = self.junk = settings.inbox
        self.failures: dict[tuple[str, str], str] = {}  # why, by the folder and key of a message that was withheld

    def find_junk(self) -> None:
        self.junk = folders.find_junk(self._client, self._settings)

    def leave(self) -> None:
        with contextlib.suppress(IMAPClientError, OSError):
            self._client.logout()  # and never CLOSE, which expunges
        connection.hang_up(self._client)

    def listing(self, folder: str) -> Listing:
        """The folder's latest messages, without those marked as deleted."""
        count, uids = self._open(folder), []
        for places in batches(range(max(1, count - self._settings.max_messages + 1), count + 1), _LISTED_MESSAGES):
            uids += self._client.search(f"{places[0]}:{'*' if places[-1] == count else places[-1]} UNDELETED")
        entries = []
        for some in batches(uids, _LISTED_MESSAGES):
            for uid, fields in self._fetch(folder, some, ["FLAGS", "INTERNALDATE"]).items():
                flags, date = fields.get(b"FLAGS"), fields.get(b"INTERNALDATE")
                if isinstance(flags, tuple):
                    lowered = frozenset(flag.lower() for flag in flags if isinstance(flag, bytes))
                    arrived = date.timestamp() if isinstance(date, datetime) else time.time()
                    entries.append(Entry(self._key(folder, uid), uid, lowered, arrived))
        return Listing({self._key(folder, uid) for uid in uids}, entries)

    def download[T](
        self, folder: str, entries: Sequence[Entry], read: Callable[[Iterable[bytes]], T]
    ) -> Iterator[tuple[Entry, T]]:
        """Each message that can be had whole, as `read` makes it from its chunks. Others go into `failures`."""
        if entries:
            self._open(folder)
        for listed in batches(entries, _LISTED_MESSAGES):
            sizes = self._fetch(folder, [entry.uid for entry in listed], ["RFC822.SIZE"])
            sized = [(entry, _size(sizes[entry.uid])) for entry in listed if entry.uid in sizes]
            for some in bounded_batches(sized, lambda pair: pair[1], _FETCH_MESSAGES, _FETCH_BYTES):
                replies = self._fetch(folder, [entry.uid for entry, _ in some], [_chunk_at(0)])
                for entry, _ in some:
                    if entry.uid in replies:  # or else it has gone
                        try:
                            yield entry, read(self._chunks(folder, entry.uid, replies[entry.uid]))
                        except _Withheld:
                            self.failures.setdefault((folder, entry.key), "the server sent none or only part of it")

    def move_to_junk(self, uids: list[int]) -> None:
        if not self._client.has_capability("MOVE"):
            raise UserError(
                f"{self._settings.host} lacks IMAP's MOVE, and copying would mean deleting: leave out --move"
            )
        self._open(self.inbox, readonly=False)
        takes_keywords = True  # asked only until it refuses, since some servers hang up after a few errors
        for some in batches(uids, _FETCH_MESSAGES):
            takes_keywords = takes_keywords and self._set_filed(some, True)
            try:
                self._client.move(some, self.junk)
            except IMAPClientError:
                if takes_keywords:
                    self._set_filed(some, False)
                raise

    def clear_filed(self, uids: list[int]) -> None:
        """Of messages in the inbox. With the keyword on, the user's own move to Junk would pass for ours."""
        if uids:
            with contextlib.suppress(UserError):  # the account may be read-only
                self._open(self.inbox, readonly=False)
                all(self._set_filed(some, False) for some in batches(uids, _FETCH_MESSAGES))

    def _set_filed(self, uids: Sequence[int], is_on: bool) -> bool:
        """False if the server refuses keywords. Exchange does so with BAD rather than NO."""
        try:
            (self._client.add_flags if is_on else self._client.remove_flags)(uids, [FILED], silent=True)
        except IMAPClientError as error:
            self._recover(error, self.inbox, readonly=False)
            return False
        return True

    def _chunks(self, folder: str, uid: int, fields: _Fields) -> Iterator[bytes]:
        offset = 0
        while True:
            chunk = fields.get(b"BODY[]<%d>" % offset, fields.get(b"BODY[]"))
            if not isinstance(chunk, bytes) or not (chunk or offset):
                raise _Withheld
            yield chunk
            if len(chunk) != _FETCH_BYTES:
                return
            offset += _FETCH_BYTES
            fields = self._fetch(folder, [uid], [_chunk_at(offset)]).get(uid, {})

    def _fetch(self, folder: str, uids: Sequence[int], wanted: list[str]) -> dict[int, _Fields]:
        """One damaged message fails the whole command, so look for it by halves."""
        if len(self.failures) >= _MOST_FAILURES:
            return {}
        try:
            return dict(self._client.fetch(uids, wanted))
        except (IMAPClientError, OSError) as error:
            self._recover(error, folder, readonly=True)
            if len(uids) == 1:
                self.failures[folder, self._key(folder, uids[0])] = connection.reason(error)
                return {}
        half = len(uids) // 2
        return self._fetch(folder, uids[:half], wanted) | self._fetch(folder, uids[half:], wanted)

    def _recover(self, error: Exception, folder: str, readonly: bool) -> None:
        if isinstance(error, IMAPClientAbortError | OSError):  # Dovecot hangs up when it cannot read a message
            connection.hang_up(self._client)
            self._client = connection.connect(self._settings)
        self._open(folder, readonly)  # this also drops what the failed command had sent

    def _open(self, folder: str, readonly: bool = True) -> int:
        """Returns the number of its messages."""
        try:
            status = self._client.select_folder(folder, readonly)
        except IMAPClientError as error:
            cure = "check imap.inbox and imap.junk"
            raise UserError(f"cannot open the folder {folder}: {connection.reason(error)}; {cure}") from None
        validity = status.get(b"UIDVALIDITY", 0)
        if self._validity.setdefault(folder, validity) != validity:
            raise UserError(f"the server renumbered {folder} just now; run the command again")
        return int(status.get(b"EXISTS", 0))

    def _key(self, folder: str, uid: int) -> str:
        return f"{self._validity[folder]}/{uid}"


def _chunk_at(offset: int) -> str:
    return f"BODY.PEEK[]<{offset}.{_FETCH_BYTES}>"


def _size(fields: _Fields) -> int:
    size = fields.get(b"RFC822.SIZE")
    return size if isinstance(size, int) else _FETCH_BYTES


@contextlib.contextmanager
def logged_in(settings: Imap) -> Iterator[Account]:
    """A failure of the connection, at any point, becomes a UserError."""
    with connection.explained(settings):
        account = Account(settings)
        try:
            account.find_junk()
            yield account
        finally:
            account.leave()
