"""Copying LMDB's entries to and from the database, so that every node has the same bytes.

A commit is one write transaction of some node. Each entry in the database bears the number of the commit that last
wrote it, so a node that asks for all entries after its own last commit gets the whole difference.
"""

import json
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from knn_milter.parallel import bounded_batches
from knn_milter.store.cluster.session import Connection, Estranged, Lock, check_versions
from knn_milter.store.database import DATABASES, MEMBERSHIP, Transaction

Entry = tuple[str, bytes, bytes | None]  # its database, its key, and its value unless it has been deleted

_BATCH, _BATCH_BYTES, _BATCH_SECONDS = 20_000, 16 << 20, 300
_KEPT_DAYS = 30  # of commits and deletions. A node that has been away for longer copies everything.
_RECEIPT_DAYS = 366
_STANDING = """
    SELECT schema, format, id::text, latest.version, latest.stamp::text,
        (SELECT min(version) FROM commits), (SELECT stamp::text FROM commits WHERE version = %s)
    FROM cluster, (SELECT * FROM commits ORDER BY version DESC LIMIT 1) latest
"""
_UPSERT = """
    INSERT INTO entries SELECT *, %s FROM unnest(%b::text[], %b::bytea[], %b::bytea[])
    ON CONFLICT (db, key) DO UPDATE SET value = excluded.value, version = excluded.version
"""


class Position(NamedTuple):
    cluster: str
    version: int
    stamp: str


def position_of(txn: Transaction) -> Position | None:
    """The last commit that this store holds. None unless it is in a cluster."""
    stored = txn.meta(MEMBERSHIP, None)
    return Position(*stored) if stored else None


def is_own(db: str, key: bytes) -> bool:
    """Whether an entry is about this node alone."""
    return db == "meta" and (key in (b"format", b"wipes") or key.startswith(b"own "))


class Recording(Transaction):
    """Notes what is written, for `push`."""

    def __init__(self, inner: Transaction) -> None:
        super().__init__(_Recorder(inner._txn, {id(db): name for name, db in inner._dbs.items()}), inner._dbs)

    def written(self) -> list[tuple[str, bytes]]:
        return [(db, key) for db, key in self._txn.written if not is_own(db, key)]


class _Recorder:
    """LMDB's transaction, with no way to write but these."""

    def __init__(self, txn: Any, names: dict[int, str]) -> None:
        self._txn, self._names, self.get = txn, names, txn.get
        self.written: dict[tuple[str, bytes], None] = {}

    def put(self, key: bytes, value: bytes, db: Any) -> None:
        if self._txn.get(key, db=db) != value:
            self._txn.put(key, value, db=db)
            self.written[self._names[id(db)], key] = None

    def delete(self, key: bytes, db: Any) -> None:
        if self._txn.delete(key, db=db):
            self.written[self._names[id(db)], key] = None

    def cursor(self, db: Any) -> _ReadingCursor:
        return _ReadingCursor(self._txn.cursor(db))


class _ReadingCursor:
    def __init__(self, cursor: Any) -> None:
        self._cursor, self.set_range = cursor, cursor.set_range

    def __iter__(self) -> Any:
        return iter(self._cursor)


def shared_keys(txn: Transaction) -> list[tuple[str, bytes]]:
    return [(db, key) for db in DATABASES for key, _ in txn.items(db) if not is_own(db, key)]


def standing(database: Connection, own: Position | None) -> tuple[Position, bool]:
    """The latest commit, and whether the database can still tell all that has changed since `own`."""
    schema, format_, *found, oldest, stamp = database.row(_STANDING, own.version if own else None)
    check_versions((schema, format_))
    latest = Position(*found)
    if own and (own.cluster != latest.cluster or (own.version >= oldest and own.stamp != stamp)):
        raise Estranged(
            "the cluster's database lacks changes that this node has: it is another one, or was restored from a "
            "backup; run `knn-milter cluster join` to put this node's examples into it"
        )
    return latest, bool(own and own.version >= oldest)


def pull(database: Connection, txn: Transaction, own: Position | None) -> Position:
    """Bring the store from `own` to the latest commit. No commit may become visible to `database` meanwhile."""
    latest, has_difference = standing(database, own)
    if latest == own:
        return latest
    for db, key in [] if has_difference else shared_keys(txn):
        txn.delete(db, key)
    wanted = f"version > {own.version:d}" if own and has_difference else "value IS NOT NULL"
    query, has_new_model = f"COPY (SELECT db, key, value FROM entries WHERE {wanted}) TO STDOUT (FORMAT BINARY)", False
    with database.patient(_BATCH_SECONDS), database.cursor().copy(query) as copy:
        copy.set_types(["text", "bytea", "bytea"])
        for db, key, value in copy.rows():
            has_new_model |= db == "models"
            if value is None:
                txn.delete(db, key)
            else:
                txn.put(db, key, value)
    _arrive(txn, latest, has_new_model or not has_difference)
    return latest


def push(database: Connection, txn: Transaction, latest: Position, keys: list[tuple[str, bytes]]) -> None:
    """Make the next commit of these entries. The caller holds `Lock.WRITING`, and has pulled."""
    version = latest.version + 1
    entries: Iterator[Entry] = ((db, key, txn.get(db, key)) for db, key in keys)
    with database.patient(_BATCH_SECONDS):
        for batch in bounded_batches(entries, lambda entry: len(entry[2] or b""), _BATCH, _BATCH_BYTES):
            database.execute(_UPSERT, (version, *columns(batch)))
    (stamp,) = database.row("INSERT INTO commits VALUES (%s) RETURNING stamp::text", version)
    _arrive(txn, Position(latest.cluster, version, stamp), any(db == "models" for db, _ in keys))


def push_all(database: Connection, txn: Transaction, latest: Position) -> None:
    """In place of all that the database holds. With no earlier commit left, the other nodes copy everything."""
    database.execute("DELETE FROM entries; DELETE FROM commits")
    push(database, txn, latest, shared_keys(txn))


def has_been_taught(database: Connection) -> bool:
    return database.row("SELECT FROM entries WHERE db IN ('examples', 'changes', 'summaries') LIMIT 1") is not None


def shared_meta(database: Connection, name: str) -> Any:
    row = database.row("SELECT value FROM entries WHERE db = 'meta' AND key = %s AND value IS NOT NULL", name.encode())
    return row and json.loads(row[0])


def expire(database: Connection) -> None:
    """In a transaction."""
    database.execute(f"DELETE FROM receipts WHERE at < now() - interval '{_RECEIPT_DAYS} days'")
    database.lock_transaction(Lock.WRITING)
    last_old = f"SELECT max(version) FROM commits WHERE at < now() - interval '{_KEPT_DAYS} days'"
    (version,) = database.row(last_old)
    if version and database.execute("DELETE FROM commits WHERE version < %s", [version]).rowcount:
        database.execute("DELETE FROM entries WHERE value IS NULL AND version <= %s", [version])


def columns(rows: Iterable[tuple[Any, ...]]) -> list[list[Any]]:
    """For `unnest`, which takes many rows in one statement."""
    return list(map(list, zip(*rows, strict=True)))


def _arrive(txn: Transaction, position: Position, has_new_model: bool) -> None:
    txn.set_meta(**{MEMBERSHIP: position, "own models": txn.meta("own models") + has_new_model})
