"""The history in SQLite. Each of its `files` has these tables:

    entries    number -> the entry in MessagePack, its evidence, and any copy in LZ4
    terms      the index of `terms.py`
    counts     a local day's ordinal and a recipients' domain -> messages of each verdict

A number is the entry's time in microseconds, or just enough more to keep the numbers rising.
"""

import contextlib
import datetime
import functools
import itertools
import logging
import sqlite3
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import lz4.block
import msgspec

from knn_milter.config import history
from knn_milter.errors import UserError
from knn_milter.mail.domains import ascii_host
from knn_milter.store.history.entries import DayCounts, Entry, Found, Kept, Query
from knn_milter.store.history.files import DAY, Files, today
from knn_milter.store.history.terms import Wanted, has_all, is_exact, terms_of, wanted_by
from knn_milter.store.sqlite_wiping import wipe

log = logging.getLogger(__name__)

_PAGE_BYTES = 8192
_SCHEMA = f"""
    PRAGMA page_size = {_PAGE_BYTES};
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    PRAGMA secure_delete = OFF;
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS entries (number INTEGER PRIMARY KEY, entry BLOB, evidence BLOB, copy BLOB);
    CREATE VIRTUAL TABLE IF NOT EXISTS terms USING fts5(text, content='', columnsize=0, detail=none, tokenize=ascii);
    CREATE TABLE IF NOT EXISTS counts (day, domain, verdict, count, PRIMARY KEY (day, domain, verdict)) WITHOUT ROWID;
    COMMIT;
"""
_MICROSECONDS = 1_000_000
_LAST_NUMBER = 2**63 - 1
_MOST_LATE = 600  # seconds by which a number may be ahead of its entry's time
_WAIT_SECONDS, _ERASER_WAIT_SECONDS = 30, 120
_QUIET_SECONDS = 600
_ROWS_AT_ONCE, _FEW_ROWS = 64, 100
_MOST_LOG_BYTES = 8 << 20
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_FAULTS = (sqlite3.Error, OSError, msgspec.DecodeError, lz4.block.LZ4BlockError, UnicodeDecodeError, TypeError)
_DISK_FULL = "the disk is nearly full, and the rest is left for mail"

Rows = Callable[[str, Sequence[object]], Iterator[sqlite3.Row]]  # for a query and its values
Stored = tuple[int, bytes, bytes, bytes]  # a row of entries

_compress = functools.partial(lz4.block.compress, mode="fast", acceleration=6)
_encode, decode_entry = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(Entry).decode


class SqliteHistory:
    def __init__(self, state_dir: Path, settings: history.History) -> None:
        self._files, self._days = Files(state_dir, settings), settings.days
        self._writer: sqlite3.Connection | None = None
        self._writing_to, self._inode = "", 0
        self._quiet_until = 0.0

    def add(self, batch: Sequence[Kept]) -> None:
        try:
            if self._files.is_disk_nearly_full():
                self._warn("nothing is added to the history", _DISK_FULL)
                return
            try:
                _insert(self._open_writer(), batch)
            except sqlite3.Error as error:
                if not _is_damage(error):
                    raise
                damaged = self._writing_to
                log.error("%s is damaged (%s), and is removed", self._files.path(damaged), error)
                writer = self._open_writer(after=damaged)
                self._files.remove(damaged)
                _insert(writer, batch)
        except (sqlite3.Error, OSError) as error:
            self.close()
            self._warn("cannot add to the history", error)

    def expire(self) -> None:
        if not self._writing_to.startswith(today()):
            self.close()
        try:
            self._files.expire()
        except OSError as error:
            self._warn("cannot remove old history", error)

    def search(self, query: Query) -> Iterator[Found]:
        since, until, low, high = number_range(query, self._days)
        last_name, last_number = _split(query.after)
        wanted = wanted_by(query)
        for name in self._files.names() if self._days else []:
            if last_name and name > last_name:
                continue
            with self._reading(name) as rows:
                top = min(high, last_number - 1) if name == last_name else high
                for number, entry in _matching(rows, wanted, low, top):
                    if since <= entry.time < until:
                        yield Found(f"{name}.{number}", entry)

    def get(self, key: str) -> Kept | None:
        name, number = _split(key)
        if self._days and name in self._files.names():
            with self._reading(name) as rows:
                for row in rows("SELECT entry, evidence, copy FROM entries WHERE number = ?", [number]):
                    kept = unpacked(*row)
                    return kept if kept.entry.time >= time.time() - self._days * DAY else None
        return None

    def counts(self) -> list[DayCounts]:
        sums = ", ".join(f"total(count * (verdict = '{verdict}'))" for verdict in ("ham", "unsure", "spam"))
        query = f"SELECT day, domain, {sums} FROM counts WHERE day >= ? GROUP BY day, domain"
        found, first = [], datetime.date.today().toordinal() - self._days + 1
        for name in self._files.names():
            with self._reading(name) as rows:
                for day, domain, ham, unsure, spam in rows(query, [first]):
                    found.append(DayCounts(datetime.date.fromordinal(day), domain, int(ham), int(unsure), int(spam)))
        return found

    def erase(self, is_wanted: Callable[[Kept], bool], dry_run: bool) -> int:
        count = 0
        for name in self._files.names():
            path = self._files.path(name)
            try:
                with contextlib.closing(_connect(path, _ERASER_WAIT_SECONDS)) as database:
                    count += _erase(database, is_wanted, dry_run)
            except _FAULTS as error:
                if isinstance(error, OSError | sqlite3.OperationalError):
                    if path.exists():
                        raise UserError(f"cannot erase from {path}: {error}; mend that, and run this again") from None
                elif not dry_run:
                    log.warning("%s is damaged (%s) and cannot be searched, so all of it is removed", path, error)
                    self._files.remove(name)
        return count

    def file_names(self) -> list[str]:
        """The newest first."""
        return self._files.names()

    def last_number(self, name: str) -> int:
        with self._reading(name) as rows:
            for (number,) in rows("SELECT coalesce(max(number), 0) FROM entries", []):
                return int(number)
        return 0

    def stored_after(self, name: str, number: int, most: int, most_bytes: int) -> tuple[list[Stored], list[Entry]]:
        """A file's next rows as they are, and their entries."""
        stored: list[Stored] = []
        entries = []
        with self._reading(name) as rows:
            for row in rows("SELECT * FROM entries WHERE number > ? ORDER BY number LIMIT ?", [number, most]):
                entries.append(decode_entry(row[1]))
                stored.append((row[0], row[1], row[2], row[3]))
                if (most_bytes := most_bytes - len(row[3])) < 0:
                    break
        return stored, entries

    def trouble(self) -> str:
        with contextlib.suppress(OSError):
            if self._days and self._files.is_disk_nearly_full():
                return _DISK_FULL
        return ""

    def close(self) -> None:
        if self._writer:
            self._writer.close()
        self._writer = None

    def _open_writer(self, after: str = "") -> sqlite3.Connection:
        """To a file that is today's and has room."""
        if self._writer and not after and self._writing_to.startswith(today()):
            with contextlib.suppress(FileNotFoundError):
                if self._files.path(self._writing_to).stat().st_ino == self._inode:
                    (pages,) = self._writer.execute("PRAGMA page_count").fetchone()
                    if pages * _PAGE_BYTES < self._files.full_size:
                        return self._writer
                    after = self._writing_to
        self.close()
        self._writing_to = self._files.latest(after)
        self._files.expire()
        path = self._files.path(self._writing_to)
        self._inode, self._writer = path.stat().st_ino, _connect(path, _WAIT_SECONDS)
        log_pages = min(self._files.full_size // 2, _MOST_LOG_BYTES) // _PAGE_BYTES
        _set_up(self._writer, f"{_SCHEMA} PRAGMA wal_autocheckpoint = {log_pages};")
        return self._writer

    @contextlib.contextmanager
    def _reading(self, name: str) -> Iterator[Rows]:
        """Gives a way to ask for rows. A file that fails has no more of them."""
        path = self._files.path(name)
        with contextlib.ExitStack() as stack:

            def rows(query: str, values: Sequence[object]) -> Iterator[sqlite3.Row]:
                database = stack.enter_context(contextlib.closing(_connect(path, _WAIT_SECONDS)))
                return database.execute(query, values) if _has_tables(database) else iter(())

            try:
                yield rows
            except _FAULTS as error:
                if path.exists():
                    self._warn(f"cannot read {path}", error)

    def _warn(self, what: str, why: object) -> None:
        if time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + _QUIET_SECONDS
            log.warning("%s: %s", what, why)


def number_range(query: Query, days: int) -> tuple[float, float, int, int]:
    """The times that an entry must lie between, and the numbers that it then does."""
    since = max(query.since or 0, time.time() - days * DAY)
    until = float("inf") if query.until is None else query.until
    low, high = (int(min(max(each * _MICROSECONDS, 0), _LAST_NUMBER)) for each in (since, until + _MOST_LATE))
    return since, until, low, high


def _connect(path: Path, wait: float) -> sqlite3.Connection:
    """This never creates the file, which may just have expired."""
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", timeout=wait, uri=True, check_same_thread=False)


def _set_up(database: sqlite3.Connection, script: str) -> None:
    """When two workers turn one new file to WAL, SQLite refuses one of them without waiting."""
    for pause in (0.01, 0.1, 1):
        try:
            database.executescript(script)
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                raise
            time.sleep(pause)
    database.executescript(script)


def _has_tables(database: sqlite3.Connection) -> bool:
    return bool(database.execute("SELECT 1 FROM sqlite_schema WHERE name = 'counts'").fetchone())


def _is_damage(error: sqlite3.Error) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGE


def _split(key: str) -> tuple[str, int]:
    name, _, number = key.partition(".")
    return (name, int(number)) if number.isdecimal() and len(number) < len(str(_LAST_NUMBER)) else ("", 0)


def _quoted(term: str) -> str:
    return f'"{term[:-1]}"*' if term.endswith("*") else f'"{term}"'


def _matching(rows: Rows, wanted: Wanted, low: int, high: int) -> Iterator[tuple[int, Entry]]:
    """The index reads every row of a term's start before it answers, so it is spared that where few rows are left."""
    exact = list(filter(is_exact, wanted))
    if exact and exact != wanted:
        few = list(itertools.islice(rows(*_selection(exact, low, high)), _FEW_ROWS))
        if len(few) < _FEW_ROWS:
            return ((number, entry) for number, stored in few if has_all(entry := decode_entry(stored), wanted))
    return ((number, decode_entry(stored)) for number, stored in rows(*_selection(wanted, low, high)))


def _selection(wanted: Wanted, low: int, high: int) -> tuple[str, list[object]]:
    match = " AND ".join(f"({' OR '.join(map(_quoted, terms))})" for terms in wanted)
    if not match:
        return "SELECT number, entry FROM entries WHERE number BETWEEN ? AND ? ORDER BY number DESC", [low, high]
    return (
        "SELECT number, entry FROM terms CROSS JOIN entries ON number = terms.rowid "
        "WHERE terms MATCH ? AND terms.rowid >= ? AND terms.rowid <= ? ORDER BY terms.rowid DESC"
    ), [match, low, high]


def unpacked(entry: bytes, evidence: bytes, copy: bytes) -> Kept:
    return Kept(decode_entry(entry), evidence, lz4.block.decompress(copy) if copy else None)


def _insert(database: sqlite3.Connection, batch: Sequence[Kept]) -> None:
    """In few statements, since each one hands Python's lock to the scanning thread and has to win it back."""
    entries = [kept.entry for kept in batch]
    stored = [(_encode(entry), evidence, _compress(copy) if copy else b"") for entry, evidence, copy in batch]
    terms, counts = list(map(terms_of, entries)), counted(entries)
    with database:
        database.execute("BEGIN IMMEDIATE")
        (number,) = database.execute("SELECT coalesce(max(number), 0) FROM entries").fetchone()
        numbers = [number := max(number + 1, int(entry.time * _MICROSECONDS) + 1) for entry in entries]
        rows = [(number, *row) for number, row in zip(numbers, stored, strict=True)]
        for at in range(0, len(rows), _ROWS_AT_ONCE):
            some = rows[at : at + _ROWS_AT_ONCE]
            places = ",".join(["(?,?,?,?)"] * len(some))
            database.execute(f"INSERT INTO entries VALUES {places}", list(itertools.chain.from_iterable(some)))
        _add_counts(database, counts)
        _add_terms(database, dict(zip(numbers, terms, strict=True)))


def _add_terms(database: sqlite3.Connection, terms: dict[int, str]) -> None:
    query = "INSERT INTO terms (rowid, text) SELECT CAST(key AS INTEGER), value FROM json_each(?)"
    database.execute(query, [msgspec.json.encode(terms).decode()])


def _add_counts(database: sqlite3.Connection, counts: Counter[tuple[int, str, str]]) -> None:
    database.execute(
        "INSERT INTO counts SELECT value ->> 0, value ->> 1, value ->> 2, value ->> 3 FROM json_each(?) WHERE true "
        "ON CONFLICT DO UPDATE SET count = count + excluded.count",
        [msgspec.json.encode([(*key, count) for key, count in counts.items()]).decode()],
    )


def counted(entries: Sequence[Entry]) -> Counter[tuple[int, str, str]]:
    return Counter(
        (_day(int(entry.time) // 60), domain, entry.verdict.verdict)
        for entry in entries
        for domain in set(map(_domain, entry.envelope.recipients))
    )


@functools.lru_cache(16)
def _day(minute: int) -> int:
    return datetime.date.fromtimestamp(minute * 60).toordinal()


@functools.lru_cache(1024)
def _domain(recipient: str) -> str:
    return ascii_host(recipient.rpartition("@")[2]) if "@" in recipient else ""


def _erase(database: sqlite3.Connection, is_wanted: Callable[[Kept], bool], dry_run: bool) -> int:
    if not _has_tables(database):
        return 0
    rows = database.execute("SELECT number, entry, evidence, copy FROM entries")
    wanted = {number: kept.entry for number, *row in rows if is_wanted(kept := unpacked(*row))}
    (is_unfinished,) = database.execute("PRAGMA user_version").fetchone()  # an earlier run was killed
    if dry_run or not (wanted or is_unfinished):
        return len(wanted)
    with database:
        database.execute("BEGIN IMMEDIATE")
        database.execute("PRAGMA user_version = 1")
        database.executemany("DELETE FROM entries WHERE number = ?", [(number,) for number in wanted])
        _add_counts(database, Counter({key: -count for key, count in counted(list(wanted.values())).items()}))
        database.execute("DELETE FROM counts WHERE count <= 0")
        # The index would keep a deleted term, in its mark of deletion.
        database.execute("INSERT INTO terms (terms) VALUES ('delete-all')")
        left = database.execute("SELECT number, entry FROM entries")
        while some := left.fetchmany(10_000):
            _add_terms(database, {number: terms_of(decode_entry(entry)) for number, entry in some})
    wipe(database)
    database.execute("PRAGMA user_version = 0")
    return len(wanted)
