"""The history of all nodes.

Workers write their SQLite files as on a single server, and a `Sender` copies the new entries to the database. An entry
stays there as long as its node keeps the file. Searches ask the database, or while that is down, this node's files.
"""

import calendar
import datetime
import logging
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from knn_milter.config import Config
from knn_milter.store.cluster import nodes
from knn_milter.store.cluster.replica import columns
from knn_milter.store.cluster.session import Connection, Session, Unavailable
from knn_milter.store.history.entries import DayCounts, Entry, Found, Kept, Query
from knn_milter.store.history.files import DAY
from knn_milter.store.history.sqlite import SqliteHistory, counted, decode_entry, number_range, unpacked
from knn_milter.store.history.terms import Wanted, split, terms_of, wanted_by

log = logging.getLogger(__name__)

_KEY = re.compile(r"([0-9]{1,18})-([0-9]{1,18})")  # an entry's number and its file. A file's own keys have a dot.
_PAGE, _NEWEST = 200, 5000
_BATCH, _BATCH_BYTES = 2000, 16 << 20
_LONGEST_TERM, _MOST_TERM_BYTES = 500, 500_000  # within PostgreSQL's limits
_REVIEW_SECONDS = 60
_RANGE = "number >= %(low)s AND (number, file) < (%(number)s, %(file)s)"
_ORDER = "ORDER BY number DESC, file DESC"
# With no statistics the planner cannot choose. So a search reads the newest entries, which is enough for a common term,
# and otherwise the index, which is quick for a rare one.
_AMONG_NEWEST = f"""
    SELECT number, file, entry FROM (SELECT * FROM history WHERE {_RANGE} {_ORDER} LIMIT {_NEWEST}) newest
    WHERE %(terms)s = '' OR terms @@ %(terms)s::tsquery {_ORDER} LIMIT {_PAGE}
"""
_BY_INDEX = f"""
    WITH found AS MATERIALIZED (SELECT number, file FROM history WHERE terms @@ %(terms)s::tsquery),
        page AS (SELECT * FROM found WHERE {_RANGE} {_ORDER} LIMIT {_PAGE})
    SELECT number, file, entry FROM page JOIN history USING (number, file) {_ORDER}
"""
_SEND = """
    INSERT INTO history SELECT number, %s, entry, evidence, copy, array_to_tsvector(string_to_array(terms, ' '))
    FROM unnest(%b::bigint[], %b::bytea[], %b::bytea[], %b::bytea[], %b::text[])
        AS sent (number, entry, evidence, copy, terms)
"""
_COUNT = """
    INSERT INTO history_counts SELECT %s, * FROM unnest(%b::int[], %b::bytea[], %b::text[], %b::bigint[])
    ON CONFLICT (file, day, domain, verdict) DO UPDATE SET count = history_counts.count + excluded.count
"""


class SharedHistory(SqliteHistory):
    def __init__(self, config: Config) -> None:
        super().__init__(config.state_dir, config.history)
        self._session = Session(config.cluster)

    def search(self, query: Query) -> Iterator[Found]:
        after = _KEY.fullmatch(query.after)
        if query.after and not after:
            yield from super().search(query)
            return
        since, until, low, high = number_range(query, self._days)
        number, file = min((high, 0), (int(after[1]), int(after[2]))) if after else (high, 0)
        values, has_begun = {"low": low, "terms": _as_query(wanted_by(query))}, bool(after)
        while self._days:
            try:
                rows = self._page(values | {"number": number, "file": file})
            except Unavailable as why:
                log.warning("the other nodes' history is missing: %s", why)
                yield from () if has_begun else super().search(query)
                return
            for number, file, stored in rows:
                if since <= (entry := decode_entry(stored)).time < until:
                    yield Found(f"{number}-{file}", entry)
            if len(rows) < _PAGE:
                return
            has_begun = True

    def _page(self, values: dict[str, object]) -> list[Any]:
        with self._session.connected() as database:
            rows = database.execute(_AMONG_NEWEST, values, prepare=False).fetchall()
            if len(rows) < _PAGE and values["terms"]:
                rows = database.execute(_BY_INDEX, values, prepare=False).fetchall()
            return rows

    def get(self, key: str) -> Kept | None:
        if not (parts := _KEY.fullmatch(key)):
            return super().get(key)
        with self._session.connected() as database:
            query = "SELECT entry, evidence, copy FROM history WHERE number = %s AND file = %s"
            row = database.row(query, int(parts[1]), int(parts[2]))
        kept = unpacked(*row) if row else None
        return kept if kept and kept.entry.time >= time.time() - self._days * DAY else None

    def counts(self) -> list[DayCounts]:
        sums = ", ".join(f"sum(count * (verdict = '{each}')::int)::bigint" for each in ("ham", "unsure", "spam"))
        query = f"SELECT day, domain, {sums} FROM history_counts WHERE day > %s GROUP BY day, domain"
        try:
            with self._session.connected() as database:
                rows = database.execute(query, [datetime.date.today().toordinal() - self._days]).fetchall()
        except Unavailable:
            return super().counts()
        return [DayCounts(datetime.date.fromordinal(day), domain.decode(), *sums) for day, domain, *sums in rows]

    def erase(self, is_wanted: Callable[[Kept], bool], dry_run: bool) -> int:
        own, by_file = super().erase(is_wanted, dry_run), defaultdict[int, dict[int, Entry]](dict)
        with self._session.connected() as database, database.patient(None):
            nodes.wait_for_senders(database)
            everything = "COPY history (number, file, entry, evidence, copy) TO STDOUT (FORMAT BINARY)"
            with database.cursor().copy(everything) as copy:
                copy.set_types(["bigint", "bigint", "bytea", "bytea", "bytea"])
                for number, file, *row in copy.rows():
                    if is_wanted(kept := unpacked(*row)):
                        by_file[file][number] = kept.entry
            if not dry_run:
                for file, entries in by_file.items():
                    with database.transaction():
                        if database.row("SELECT FROM history_files WHERE id = %s FOR UPDATE", file) is not None:
                            query = "DELETE FROM history WHERE file = %s AND number = ANY(%s)"
                            database.execute(query, (file, list(entries)))
                            _count(database, file, list(entries.values()), -1)
                database.execute("DELETE FROM history_counts WHERE count <= 0")
                database.wipe("history", "history_counts")
        return max(own, sum(map(len, by_file.values())))

    def close(self) -> None:
        super().close()
        self._session.close()


class Sender:
    """The database knows how far each file has been sent, so a fault neither skips an entry nor repeats one."""

    def __init__(self, config: Config, session: Session) -> None:
        self._own, self._days = SqliteHistory(config.state_dir, config.history), config.history.days
        self._session, self._next_review = session, 0.0
        self._sent: dict[str, int] = {}  # as last heard, by the file's name
        self._unfinished: list[str] = []

    def send(self, node: str) -> bool:
        """Some of the new entries. Returns whether there may be more."""
        names = self._own.file_names()
        if time.monotonic() >= self._next_review:
            self._review(node, names)
        for name in dict.fromkeys([*names[:2], *self._unfinished[:1]]):  # workers may still write to the last but one
            last = self._own.last_number(name)
            if last > self._sent.get(name, 0):
                self._send_from(node, name)
            self._unfinished = [other for other in self._unfinished if other != name]
            if last > self._sent.get(name, 0):
                self._unfinished.insert(0, name)
        return bool(self._unfinished)

    def _review(self, node: str, names: list[str]) -> None:
        with self._session.connected() as database:
            _remove_files(database, "node = %s AND name <> ALL(%s)", node, names)
            self._sent = dict(
                database.execute("SELECT name, sent FROM history_files WHERE node = %s", [node]).fetchall()
            )
        self._unfinished = [name for name in names if self._own.last_number(name) > self._sent.get(name, 0)]
        self._next_review = time.monotonic() + _REVIEW_SECONDS

    def _send_from(self, node: str, name: str) -> None:
        expires = calendar.timegm(time.strptime(name[:8], "%Y%m%d")) + (self._days + 1) * DAY
        with self._session.transaction() as database:
            if not nodes.may_send(database, node):
                raise Unavailable("this node has yet to make an erasure")
            file, sent = database.row(
                "INSERT INTO history_files (node, name, sent, expires) VALUES (%s, %s, 0, %s) "
                "ON CONFLICT (node, name) DO UPDATE SET expires = excluded.expires RETURNING id, sent",
                node, name, expires,
            )  # fmt: skip
            rows, entries = self._own.stored_after(name, sent, _BATCH, _BATCH_BYTES)
            if rows:
                database.execute(_SEND, (file, *columns(rows), [_as_terms(entry) for entry in entries]))
                _count(database, file, entries, 1)
                query = "UPDATE history_files SET first = coalesce(first, %s), sent = %s WHERE id = %s"
                database.execute(query, (rows[0][0], rows[-1][0], file))
        # With no rows, the rest of the file cannot be read, or was sent by another process.
        self._sent[name] = rows[-1][0] if rows else self._own.last_number(name)


def expire(database: Connection) -> None:
    """For nodes that are gone, and cannot say that their files are."""
    _remove_files(database, "expires < %s", time.time())


def _remove_files(database: Connection, which: str, *values: object) -> None:
    for (file,) in database.execute(f"SELECT id FROM history_files WHERE {which}", values).fetchall():
        with database.patient(None), database.transaction():
            if numbers := database.row("DELETE FROM history_files WHERE id = %s RETURNING first, sent", file):
                database.execute("DELETE FROM history WHERE file = %s AND number BETWEEN %s AND %s", (file, *numbers))


def _count(database: Connection, file: int, entries: Sequence[Entry], step: int) -> None:
    counts = counted(entries).items()
    if rows := [(day, domain.encode(), verdict, step * count) for (day, domain, verdict), count in counts]:
        database.execute(_COUNT, (file, *columns(rows)))


def _as_terms(entry: Entry) -> str:
    terms = dict.fromkeys(term[:_LONGEST_TERM] for term in split(terms_of(entry)))
    return " ".join(terms).encode()[:_MOST_TERM_BYTES].decode(errors="ignore").strip()


def _as_query(wanted: Wanted) -> str:
    def one(term: str) -> str:
        *whole, last = [f"'{piece[:_LONGEST_TERM]}'" for piece in split(term)] or ["' '"]
        return " & ".join([*whole, last + ":*" * term.endswith("*")])

    return " & ".join(f"({' | '.join(map(one, terms))})" for terms in wanted)
