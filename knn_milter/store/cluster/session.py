"""One process's connection to the database. Every fault of it comes out as `Unavailable`."""

import contextlib
import enum
import ipaddress
import os
import re
import time
from collections.abc import Iterator
from typing import Any, ClassVar

import psycopg
from psycopg.conninfo import conninfo_to_dict

from knn_milter.config.cluster import Cluster
from knn_milter.store.cluster import schema
from knn_milter.store.generations import Busy

_LOCK_SPACE = int.from_bytes(b"knnm")
_LOCK_PAUSE = 0.2  # seconds between two tries
_CONNECT_SECONDS = 5
_CLIENT = {
    "application_name": "knn-milter", "connect_timeout": _CONNECT_SECONDS, "target_session_attrs": "read-write",
    "keepalives_idle": 10, "keepalives_interval": 5, "keepalives_count": 3, "tcp_user_timeout": 25_000,
}  # fmt: skip
# The server soon lets go of the locks of a node that has vanished or hangs, and acknowledges only what is on its disk.
_SERVER = """
    SET search_path = knn_milter; SET default_transaction_isolation = 'read committed'; SET jit = off;
    SET lock_timeout = '20s'; SET idle_in_transaction_session_timeout = '60s'; SET statement_timeout = 0;
    SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
    SET tcp_user_timeout = '25s';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'
"""
# What makes PostgreSQL keep deleted rows: readers of this database or of a standby, and writers to any database.
_OLDER_TRANSACTIONS = """
    SELECT FROM (
        SELECT backend_xmin FROM pg_stat_activity
            WHERE coalesce(datname = current_database(), true) AND pid <> pg_backend_pid()
        UNION ALL SELECT xmin FROM pg_replication_slots
        UNION ALL SELECT backend_xid FROM pg_stat_activity
        UNION ALL SELECT transaction FROM pg_prepared_xacts
    ) AS open (oldest) WHERE age(oldest) >= age(%s::xid)
"""
_WIPING_PATIENCE = 120  # seconds
_BEYOND_THE_CAUSE = re.compile(r"\n\t|\nDETAIL:|Multiple connection attempts")
_LOST = "the connection to the cluster's database was lost"


class Unavailable(Busy):
    """The database cannot be used for now. Reports can wait for it, and so can a fit."""


class Estranged(Unavailable):
    """This node's copy does not follow from what the database holds. `cluster join` mends that."""


class Lock(enum.IntEnum):
    """PostgreSQL's advisory locks. Every release must give them the same numbers."""

    WRITING = 1  # to the schema, the examples or the models
    MODELLING = 2
    NIGHT = 3
    SENDING = 4  # shared by the nodes that send what they remember; an erasure waits for them
    EXPIRY = 5


class Connection(psycopg.Connection[Any]):
    patience: float | None = 30  # seconds, for one statement. TCP does not notice a server that has frozen.

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        try:
            return super().wait(gen, interval, self.patience if timeout is None else timeout)
        except psycopg.OperationalError:
            self.close()  # or each rollback on the way out would wait as long
            raise

    @contextlib.contextmanager
    def patient(self, seconds: float | None) -> Iterator[None]:
        before, self.patience = self.patience, seconds
        try:
            yield
        finally:
            self.patience = before

    def row(self, query: Any, *values: object) -> Any:
        """The first, or None."""
        return self.execute(query, values).fetchone()

    def lock_transaction(self, lock: Lock, is_shared: bool = False) -> None:
        function = "pg_advisory_xact_lock_shared" if is_shared else "pg_advisory_xact_lock"
        self.execute(f"SELECT {function}(%s, %s)", (_LOCK_SPACE, int(lock)))

    def wipe(self, *tables: str) -> None:
        """Rewrite them without their deleted rows. That waits for the transactions that could still see those."""
        (now,), give_up = self.row("SELECT pg_current_xact_id()::xid::text"), time.monotonic() + _WIPING_PATIENCE
        while self.row(_OLDER_TRANSACTIONS, now) is not None:
            if time.monotonic() > give_up:
                raise Unavailable(
                    "another program or a standby keeps a transaction open on the database's server, so the deleted "
                    "rows cannot be wiped; end it, and try again"
                )
            time.sleep(_LOCK_PAUSE)
        with self.patient(None):
            self.execute(f"VACUUM FULL {', '.join(tables)}")


class Session:
    """For one thread. It connects when it is first used, and again after a fault."""

    # By URL: until when no session of this process tries again, and why. A command must not wait for each in turn.
    _failures: ClassVar[dict[str, tuple[float, str]]] = {}

    def __init__(self, settings: Cluster) -> None:
        self._settings = settings
        self._connection: Connection | None = None
        self._locks_held = 0

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    @contextlib.contextmanager
    def connected(self) -> Iterator[Connection]:
        """Each statement is a transaction of its own."""
        if self._connection is None or self._connection.closed:
            if self._locks_held:  # another node may have them by now
                raise Unavailable(_LOST)
            self._connection = self._connect()
        try:
            yield self._connection
        except psycopg.Error as error:
            self.close()
            raise Unavailable(_explained(error)) from None

    @contextlib.contextmanager
    def transaction(self) -> Iterator[Connection]:
        with self.connected() as database, self._holding_locks():
            with database.transaction():
                yield database
            if database.closed:  # after a fault that was caught inside
                raise Unavailable(_LOST)

    @contextlib.contextmanager
    def _holding_locks(self) -> Iterator[None]:
        self._locks_held += 1
        try:
            yield
        finally:
            self._locks_held -= 1

    @contextlib.contextmanager
    def locked(self, lock: Lock, wait: bool) -> Iterator[None]:
        """The database frees it if this process dies. If the connection is lost, nothing more can be written."""
        with self.connected() as database:
            while not database.row("SELECT pg_try_advisory_lock(%s, %s)", _LOCK_SPACE, int(lock))[0]:
                if not wait:
                    raise Busy("another node is already maintaining the cluster's model; wait for it to end")
                time.sleep(_LOCK_PAUSE)
        with self._holding_locks():
            try:
                yield
            finally:
                with contextlib.suppress(Unavailable), self.connected() as database:
                    database.row("SELECT pg_advisory_unlock(%s, %s)", _LOCK_SPACE, int(lock))

    def _connect(self) -> Connection:
        url, began = self._settings.database, time.monotonic()
        until, why = self._failures.get(url, (0.0, ""))
        if began < until:
            raise Unavailable(why)
        try:
            with contextlib.ExitStack() as unless_ready:
                database = Connection.connect(autocommit=True, **_parameters(self._settings))
                unless_ready.callback(database.close)
                database.execute(_SERVER)
                _set_up(database)
                unless_ready.pop_all()
                return database
        except psycopg.Error as error:
            if isinstance(error, psycopg.errors.ConnectionTimeout):
                self._failures[url] = time.monotonic() + _CONNECT_SECONDS, _explained(error)
            raise Unavailable(_explained(error)) from None


def check_versions(found: tuple[int, int]) -> None:
    if found != schema.VERSIONS:
        raise Unavailable(
            "the cluster's database has schema {} and format {}, and this release knows only {} and {}; "
            "install the same release of knn-milter on every node".format(*found, *schema.VERSIONS)
        )


def _set_up(database: Connection) -> None:
    is_there = "SELECT FROM pg_tables WHERE schemaname = 'knn_milter' AND tablename = 'cluster'"
    if database.row(is_there) is None:
        if database.row("SHOW server_encoding")[0] not in ("UTF8", "SQL_ASCII"):
            raise Unavailable("the cluster's database must be in UTF-8; create it with `createdb -E UTF8 -T template0`")
        with database.transaction():
            database.lock_transaction(Lock.WRITING)
            if database.row(is_there) is None:
                database.execute(schema.TABLES)
    check_versions(database.row("SELECT schema, format FROM cluster"))


def _explained(error: psycopg.Error) -> str:
    """Without libpq's hints, and without the server's details, which may quote a row."""
    text = error.diag.message_primary or _BEYOND_THE_CAUSE.split(str(error))[0] or "it does not answer"
    return f"cannot use the cluster's database: {' '.join(text.split())}"


def _parameters(settings: Cluster) -> dict[str, Any]:
    given: dict[str, Any] = conninfo_to_dict(settings.database)
    parameters: dict[str, Any] = _CLIENT | given | {"client_encoding": "UTF8"}
    if not _is_on_this_host(given):
        if given.get("sslmode", "verify-full") != "verify-full":
            raise Unavailable("TLS to a database on another host is always verified; take sslmode out of its URL")
        parameters |= {"sslmode": "verify-full", "gssencmode": "disable"}
    if parameters.get("sslmode", "").startswith("verify"):
        parameters.setdefault("sslrootcert", str(settings.ca_file))
    if path := settings.password_file:
        try:
            parameters["password"] = path.read_text("utf-8-sig").partition("\n")[0].rstrip("\r")
        except (OSError, UnicodeError) as error:
            why = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
            raise Unavailable(f"cannot read cluster.password_file, {path}: {why}") from None
    return parameters


def _is_on_this_host(given: dict[str, Any]) -> bool:
    """libpq takes from the environment, or from a file of services, what the URL leaves out."""
    host, address, service = (
        given.get(name) or os.environ.get(f"PG{name.upper()}", "") for name in ("host", "hostaddr", "service")
    )
    return not service and all(map(_is_local, f"{host},{address}".split(",")))


def _is_local(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host in ("", "localhost") or host.startswith(("/", "@"))
