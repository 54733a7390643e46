"""What is remembered of passing mail for a while, in SQLite. It is apart from the examples, and can be deleted.

    arrivals    a scanned message's id -> when, and its signals as JSON
    notes       the keyed hash of a note on outgoing mail -> when it was first and last made, and a keyed hash of
                each address or id in it, by which `erase` finds it

A fault here must cost no verdict and no report, so it is logged, and then nothing is known.
"""

import contextlib
import hashlib
import logging
import os
import secrets
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from knn_milter.config import Config
from knn_milter.config.recent import Recent
from knn_milter.errors import UserError
from knn_milter.files import create_shared
from knn_milter.mail.message import Message
from knn_milter.mail.signals import Note, Noted, Signals
from knn_milter.store.database import create_file
from knn_milter.store.sqlite_wiping import wipe

if TYPE_CHECKING:  # it loads Numba, which a report does not need
    from knn_milter.mail.person import Person

log = logging.getLogger(__name__)

FILE, KEY_FILE = "recent.sqlite", "recent.key"
MOST_ROWS = 2_000_000  # in each table
_DAY = 86400
_KEY_BYTES, _HASH_BYTES, _PART_BYTES = 32, 12, 6
_WRITER_WAITS, _READER_WAITS, _ERASER_WAITS = 5.0, 0.05, 60  # seconds
_QUIET_SECONDS = 600
_EXPIRED_AT_ONCE = 20_000
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_SCHEMA = """
    PRAGMA journal_mode = WAL;
    CREATE TABLE IF NOT EXISTS arrivals (id TEXT NOT NULL UNIQUE, last REAL NOT NULL, signals BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS notes (hash BLOB NOT NULL UNIQUE, last REAL NOT NULL, first REAL NOT NULL, parts BLOB);
    CREATE INDEX IF NOT EXISTS arrivals_by_age ON arrivals (last);
    CREATE INDEX IF NOT EXISTS notes_by_age ON notes (last);
"""


class RecentMail:
    """For one thread at a time. It opens the file when it is first needed, in the process that needs it."""

    def __init__(self, state_dir: Path, settings: Recent, writes: bool = False) -> None:
        self._file, self._key_file = state_dir / FILE, state_dir / KEY_FILE
        self._days = {"arrivals": settings.signal_days, "notes": settings.correspondent_days}
        self._writes = writes
        self._database: sqlite3.Connection | None = None
        self._opened: tuple[int, int] | None = None  # by this process, and the file's inode
        self._key = b""
        self._quiet_until = 0.0

    def signals(self, ids: Sequence[str]) -> dict[str, Signals]:
        """Of those that arrived lately."""
        found, query = {}, "SELECT signals FROM arrivals WHERE id = ? AND last > ?"
        with self._using() as database:
            if database:
                rows = ((name, database.execute(query, (name, self._oldest("arrivals"))).fetchone()) for name in ids)
                found = {name: msgspec.json.decode(row[0], type=Signals) for name, row in rows if row}
        return found

    def recall(self, messages: Sequence[Message]) -> list[tuple[str, tuple[str, ...]]]:
        """Give each the signals that it arrived with, so that the night trains on them. Returns ids' recipients."""
        recalled = self.signals([message.id for message in messages])
        for message in messages:
            if (signals := recalled.get(message.id)) and signals.envelope:
                message.signals = signals._replace(envelope=signals.envelope._replace(recipients=()))
        return [(name, signals.envelope.recipients) for name, signals in recalled.items() if signals.envelope]

    def noted(self, notes: Sequence[Note]) -> dict[Note, Noted]:
        """Those that were made lately."""
        found = {}
        with self._using() as database:
            if database and notes:
                by_hash = {self._hash(note): note for note in notes}
                query = f"SELECT hash, first, last FROM notes WHERE last > ? AND hash IN ({'?,' * len(by_hash)} NULL)"
                rows = database.execute(query, (self._oldest("notes"), *by_hash))
                found = {by_hash[hashed]: Noted(first, last) for hashed, first, last in rows}
        return found

    def add(self, arrivals: Iterable[tuple[str, Signals]], notes: Iterable[Note]) -> None:
        now = time.time()
        with self._using() as database:
            if database:
                database.executemany(
                    "REPLACE INTO arrivals VALUES (?, ?, ?)",
                    [(name, now, msgspec.json.encode(signals)) for name, signals in arrivals],
                )
                database.executemany(
                    "INSERT INTO notes VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET last = excluded.last",
                    [(self._hash(note), now, now, b"".join(map(self._part, note[1:]))) for note in notes],
                )

    def expire(self) -> None:
        """A bounded step, so that other writers hardly wait."""
        with self._using() as database:
            if not database:
                return
            changes = database.total_changes
            for table in self._days:
                (excess,) = database.execute(f"SELECT count(*) - {MOST_ROWS} FROM {table}").fetchone()
                oldest = f"SELECT rowid FROM {table} WHERE last <= ? ORDER BY last LIMIT ?"
                for before, most in ((self._oldest(table), _EXPIRED_AT_ONCE), (float("inf"), max(excess, 0))):
                    database.execute(f"DELETE FROM {table} WHERE rowid IN ({oldest})", (before, most))
            database.commit()
            if database.total_changes > changes:  # or the log would keep the bytes
                database.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def erase(self, person: Person, dry_run: bool) -> int:
        """Remove what names them, to the last byte, or raise UserError. Returns the number of rows."""
        try:
            if not (database := self._open()):
                return 0
            database.execute(f"PRAGMA busy_timeout = {_ERASER_WAITS * 1000}")
            arrivals = database.execute("SELECT rowid, signals FROM arrivals")
            notes = (
                row
                for name in person.names
                for row in database.execute("SELECT rowid FROM notes WHERE instr(parts, ?)", [self._part(name)])
            )
            theirs = {
                "arrivals": {(row,) for row, signals in arrivals if names_person(person, signals)},
                "notes": set(notes),
            }
            if not dry_run:
                with database:
                    for table, rows in theirs.items():
                        database.executemany(f"DELETE FROM {table} WHERE rowid = ?", rows)
                wipe(database)
            return sum(map(len, theirs.values()))
        except (sqlite3.Error, OSError, msgspec.DecodeError) as error:
            raise UserError(f"cannot erase from {self._file}: {error}; it is safe to delete that file") from None

    def close(self) -> None:
        if self._database and self._opened and self._opened[0] == os.getpid():
            self._database.close()
        self._database = self._opened = None

    def _oldest(self, table: str) -> float:
        return time.time() - self._days[table] * _DAY

    def _hash(self, note: Note) -> bytes:
        return hashlib.blake2b(ascii(note).encode(), digest_size=_HASH_BYTES, key=self._key).digest()

    def _part(self, name: str) -> bytes:
        return self._hash((name,))[:_PART_BYTES]

    @contextlib.contextmanager
    def _using(self) -> Iterator[sqlite3.Connection | None]:
        """One transaction. None if there is nothing to read, or after a fault."""
        try:
            database = self._open()
        except (sqlite3.Error, OSError) as error:
            database = None
            self._fail(error)
        try:
            with database or contextlib.nullcontext():
                yield database
        except (sqlite3.Error, msgspec.DecodeError) as error:
            self._fail(error)

    def _open(self) -> sqlite3.Connection | None:
        if self._writes:
            create_file(self._file)
        try:
            status = self._file.stat()
        except FileNotFoundError:
            return None
        if self._opened != (os.getpid(), status.st_ino):
            self.close()
            if self._writes:
                self._create_key()
            waits = _WRITER_WAITS if self._writes else _READER_WAITS
            database = sqlite3.connect(self._file, timeout=waits, check_same_thread=False)
            if self._writes:
                database.executescript(f"{_SCHEMA} PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON;")
            elif not database.execute("SELECT 1 FROM sqlite_schema WHERE name = 'notes'").fetchone():
                database.close()
                return None
            self._key = self._key_file.read_bytes()[:_KEY_BYTES]
            self._database, self._opened = database, (os.getpid(), status.st_ino)
        return self._database

    def _create_key(self) -> None:
        """Of several workers, the first one's stays."""
        draft = self._key_file.with_suffix(f".{secrets.token_hex(4)}.tmp")
        if not self._key_file.exists():
            try:
                with open(create_shared(draft), "wb") as file:
                    file.write(secrets.token_bytes(_KEY_BYTES))
                with contextlib.suppress(FileExistsError):
                    self._key_file.hardlink_to(draft)
            finally:
                draft.unlink(missing_ok=True)

    def _fail(self, error: Exception) -> None:
        self.close()
        if self._writes and getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGE:
            log.error("%s is damaged (%s), and starts afresh", self._file, error)
            for suffix in ("-wal", "-shm", ""):
                with contextlib.suppress(OSError):
                    Path(f"{self._file}{suffix}").unlink()
        elif time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + _QUIET_SECONDS
            log.warning("cannot use %s: %s", self._file, error)


def open_recent(config: Config) -> RecentMail:
    """What the whole site remembers. A scan uses `RecentMail` itself, since that never waits for a cluster."""
    if config.cluster.database:
        from knn_milter.store.cluster.recent import SharedRecent

        return SharedRecent(config)
    return RecentMail(config.state_dir, config.recent)


def names_person(person: Person, stored: bytes) -> bool:
    came = msgspec.json.decode(stored, type=Signals).envelope
    addresses = (came.sender, *came.recipients) if came else ()
    return any(map(person.is_called, addresses)) or person.is_in(*addresses)
