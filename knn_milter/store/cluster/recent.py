"""What all nodes remember of passing mail.

Workers use their SQLite file as on a single server, and triggers there list what has yet to be sent. Notes go to every
node, since a scan asks for them. Signals stay in the database, where a report looks them up.
"""

import contextlib
import sqlite3
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from knn_milter.config import Config
from knn_milter.files import replace
from knn_milter.mail.signals import Signals
from knn_milter.store.cluster import nodes
from knn_milter.store.cluster.replica import columns
from knn_milter.store.cluster.session import Connection, Session, Unavailable
from knn_milter.store.recent import RecentMail, names_person

if TYPE_CHECKING:
    from knn_milter.mail.person import Person

_DAY = 86400
_BATCH = 5000
_START_SHARING = """
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS fetched (version INTEGER NOT NULL);
    CREATE TABLE IF NOT EXISTS unsent (number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT, hash BLOB);
    INSERT INTO fetched SELECT 0 WHERE NOT EXISTS (SELECT 1 FROM fetched);
    INSERT INTO unsent (hash) SELECT hash FROM notes;
    INSERT INTO unsent (id) SELECT id FROM arrivals;
    CREATE TRIGGER IF NOT EXISTS arrived AFTER INSERT ON arrivals BEGIN INSERT INTO unsent (id) VALUES (new.id); END;
    CREATE TRIGGER IF NOT EXISTS noted AFTER INSERT ON notes BEGIN INSERT INTO unsent (hash) VALUES (new.hash); END;
    CREATE TRIGGER IF NOT EXISTS renewed AFTER UPDATE ON notes BEGIN INSERT INTO unsent (hash) VALUES (new.hash); END;
    COMMIT;
"""
_STOP_SHARING = """
    BEGIN IMMEDIATE;
    DROP TRIGGER IF EXISTS arrived; DROP TRIGGER IF EXISTS noted; DROP TRIGGER IF EXISTS renewed;
    DROP TABLE IF EXISTS unsent; DROP TABLE IF EXISTS fetched;
    COMMIT;
"""
_SEND_ARRIVALS = """
    INSERT INTO arrivals SELECT * FROM unnest(%b::text[], %b::float8[], %b::bytea[]) ORDER BY 1
    ON CONFLICT (id) DO UPDATE SET expires = excluded.expires, signals = excluded.signals
    WHERE excluded.expires > arrivals.expires
"""
_SEND_NOTES = """
    INSERT INTO notes SELECT *, %s FROM unnest(%b::bytea[], %b::float8[], %b::float8[], %b::bytea[], %b::float8[])
    ON CONFLICT (hash) DO UPDATE SET last = greatest(notes.last, excluded.last), version = excluded.version,
        first = least(notes.first, excluded.first), expires = greatest(notes.expires, excluded.expires)
"""
_FETCH_NOTES = f"""
    SELECT hash, last, first, parts, version FROM notes WHERE version > %s
    ORDER BY version FETCH FIRST {_BATCH} ROWS WITH TIES
"""
_KEEP_NOTES = """
    INSERT INTO notes VALUES (?, ?, ?, ?)
    ON CONFLICT DO UPDATE SET last = max(last, excluded.last), first = min(first, excluded.first)
"""


class SharedRecent(RecentMail):
    def __init__(self, config: Config, session: Session | None = None, writes: bool = False) -> None:
        super().__init__(config.state_dir, config.recent, writes)
        self._session, self._owns_session = session or Session(config.cluster), session is None

    def signals(self, ids: Sequence[str]) -> dict[str, Signals]:
        """While the database is down, only those of this node."""
        found = super().signals(ids)
        query = "SELECT id, signals FROM arrivals WHERE id = ANY(%s) AND expires > %s"
        if missing := [name for name in ids if name not in found]:
            with contextlib.suppress(Unavailable, msgspec.DecodeError), self._session.connected() as database:
                for name, signals in database.execute(query, (missing, time.time())):
                    found[name] = msgspec.json.decode(signals, type=Signals)
        return found

    def erase(self, person: Person, dry_run: bool) -> int:
        own = super().erase(person, dry_run)
        with self._session.connected() as database, database.patient(None):
            nodes.wait_for_senders(database)
            (key,) = database.row("SELECT key FROM cluster")
            self._key = key or self._key
            parts = [self._part(name) for name in person.names]
            theirs = "FROM notes WHERE EXISTS (SELECT FROM unnest(%b::bytea[]) part WHERE position(part IN parts) > 0)"
            (notes,) = database.row(f"SELECT count(*) {theirs}", parts)
            with database.cursor().copy("COPY arrivals (id, signals) TO STDOUT (FORMAT BINARY)") as copy:
                copy.set_types(["text", "bytea"])
                ids = [name for name, signals in copy.rows() if names_person(person, signals)]
            if not dry_run:
                database.execute(f"DELETE {theirs}", [parts])
                database.execute("DELETE FROM arrivals WHERE id = ANY(%s)", [ids])
                database.wipe("arrivals", "notes")
        return max(own, int(notes) + len(ids))

    def close(self) -> None:
        super().close()
        if self._owns_session:
            self._session.close()

    def exchange(self, node: str) -> bool:
        """Send some of what is new here, and fetch some of the others' notes. Returns whether there may be more."""
        with self._session.connected() as database, self._using() as own:
            if not own:
                return False
            if not own.execute("SELECT 1 FROM sqlite_schema WHERE name = 'unsent'").fetchone():
                own.executescript(_START_SHARING)
            key, version = database.row("SELECT key, notes FROM cluster")
            if key is None:
                key, version = database.row(
                    "UPDATE cluster SET key = coalesce(key, %s) RETURNING key, notes", self._key
                )
            if self._send(database, own, node, with_notes=key == self._key):
                return True
            if key == self._key:
                return self._fetch(database, own, version)
        self._take_key(key)
        return True

    def stop_sharing(self) -> None:
        with self._using() as own:
            if own:
                own.executescript(_STOP_SHARING)

    def _send(self, database: Connection, own: sqlite3.Connection, node: str, with_notes: bool) -> bool:
        batch = f"SELECT number FROM unsent ORDER BY number LIMIT {_BATCH}"
        last, count = own.execute(f"SELECT max(number), count(*) FROM ({batch})").fetchone()
        if not count:
            return False
        with database.transaction():
            if not nodes.may_send(database, node):
                raise Unavailable("this node has yet to make an erasure")
            arrivals = own.execute(
                "SELECT id, last + ?, signals FROM arrivals WHERE id IN (SELECT id FROM unsent WHERE number <= ?)",
                (self._days["arrivals"] * _DAY, last),
            ).fetchall()
            notes = own.execute(
                "SELECT *, last + ? FROM notes WHERE hash IN (SELECT hash FROM unsent WHERE number <= ?)",
                (self._days["notes"] * _DAY, last),
            ).fetchall()
            if arrivals:
                database.execute(_SEND_ARRIVALS, columns(arrivals))
            if notes and with_notes:
                # The row stays locked until the commit, so versions become visible in their order.
                (version,) = database.row("UPDATE cluster SET notes = notes + 1 RETURNING notes")
                database.execute(_SEND_NOTES, (version, *columns(notes)))
        with own:
            own.execute("DELETE FROM unsent WHERE number <= ?", [last])
        return bool(count == _BATCH)

    def _fetch(self, database: Connection, own: sqlite3.Connection, version: int) -> bool:
        (fetched,) = own.execute("SELECT version FROM fetched").fetchone()
        if fetched == version:
            return False
        rows = database.execute(_FETCH_NOTES, [fetched if fetched < version else 0]).fetchall()
        with own:
            own.execute("UPDATE fetched SET version = ?", [rows[-1][-1] if rows else version])
            (last,) = own.execute("SELECT coalesce(max(number), 0) FROM unsent").fetchone()
            own.executemany(_KEEP_NOTES, [row[:-1] for row in rows])
            own.execute("DELETE FROM unsent WHERE number > ?", [last])  # they need not go back
        return len(rows) >= _BATCH

    def _take_key(self, key: bytes) -> None:
        """Notes under another key are of no use. Workers read the new one when they find their file gone."""
        self.close()
        replace(self._key_file, key, shared=True, sync=True)
        for suffix in ("-wal", "-shm", ""):
            Path(f"{self._file}{suffix}").unlink(missing_ok=True)


def expire(database: Connection) -> None:
    for table in ("arrivals", "notes"):
        database.execute(f"DELETE FROM {table} WHERE expires < extract(epoch FROM now())::float8")
