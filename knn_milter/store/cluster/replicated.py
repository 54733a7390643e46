"""A store whose LMDB is a cache of the database's: all reading is from there, and no change lasts there alone.

Every change is made as on a single server, but inside a transaction of the database, under its one lock for writers,
and on top of all earlier commits. The database commits first. If this node dies before LMDB does, it fetches its own
change like any other.
"""

import contextlib
from collections.abc import Iterable, Iterator, Mapping

from knn_milter.config import Config
from knn_milter.errors import UserError
from knn_milter.store import Store
from knn_milter.store.cluster import nodes, replica
from knn_milter.store.cluster.replica import Position, Recording
from knn_milter.store.cluster.session import Lock, Session, Unavailable
from knn_milter.store.database import Transaction
from knn_milter.store.lists import read_lists, write_lists


class NotJoined(UserError):
    """The store has examples of its own, which are moved only when the administrator says so."""


class Replicated(Store):
    """For one thread."""

    def __init__(self, config: Config) -> None:
        self.config, self.session = config, Session(config.cluster)
        self._open_transaction: Transaction | None = None  # which those that are begun inside it become part of
        super().__init__(config.state_dir)

    def __exit__(self, *error: object) -> None:
        self.session.close()
        super().__exit__(*error)

    @property
    def node(self) -> str:
        return nodes.own_id(self.path)

    def position(self) -> Position | None:
        with self.transaction() as txn:
            return replica.position_of(txn)

    # Transactions

    @contextlib.contextmanager
    def transaction(self, write: bool = False) -> Iterator[Transaction]:
        if self._open_transaction:
            yield self._open_transaction
        elif not write:
            with self.own_transaction() as txn:
                yield txn
        else:
            self.catch_up()  # the bulk of it, while other nodes can still write
            with self.own_transaction(write=True) as txn, self.session.transaction() as database:
                database.lock_transaction(Lock.WRITING)
                latest = replica.pull(database, txn, self._member(txn))
                with self.gathered(recording := Recording(txn)):
                    yield recording
                if written := recording.written():
                    replica.push(database, txn, latest, written)

    @contextlib.contextmanager
    def gathered(self, txn: Transaction) -> Iterator[None]:
        """Have the store's methods use this transaction."""
        self._open_transaction = txn
        try:
            yield
        finally:
            self._open_transaction = None

    def upgrade(self) -> None:
        with self.own_transaction() as txn:
            if replica.position_of(txn):
                return
        with self.own_transaction(write=True) as txn, self.gathered(txn):
            super().upgrade()

    def catch_up(self) -> None:
        """Fetch what other nodes have changed. A store that holds nothing joins the cluster."""
        with self.own_transaction() as txn:
            own = self._member(txn)
        with self.session.connected() as database:
            if own:
                latest, _ = replica.standing(database, own)
                nodes.check_membership(database, self.node)
                if latest == own:
                    return
            with self.own_transaction(write=True) as txn:
                if not (own := self._member(txn)):
                    nodes.register(database, self.config)
                with database.transaction():
                    database.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
                    replica.pull(database, txn, own)

    def _member(self, txn: Transaction) -> Position | None:
        """None if it has nothing to lose by joining."""
        own = replica.position_of(txn)
        if not own and (txn.meta("change") or (not self.node and read_lists(self.path))):
            raise NotJoined(f"the store in {self.path} is not in the cluster; run `knn-milter cluster join`")
        return own

    def keep_vectors(self, tag: str, vectors: Mapping[str, bytes]) -> None:
        with contextlib.suppress(Unavailable):  # they only save work
            super().keep_vectors(tag, vectors)

    # Locks

    @contextlib.contextmanager
    def modelling(self, wait: bool = True) -> Iterator[None]:
        with super().modelling(wait), self.session.locked(Lock.MODELLING, wait):
            self.catch_up()
            yield

    @contextlib.contextmanager
    def maintaining(self, wait: bool = False) -> Iterator[None]:
        with super().maintaining(wait), self.session.locked(Lock.NIGHT, wait):
            self.catch_up()
            yield

    def doing_chores(self) -> contextlib.AbstractContextManager[None]:
        return self._lock("chores.lock", wait=True)

    # The console's lists

    @contextlib.contextmanager
    def changing_lists(self) -> Iterator[None]:
        try:
            with self.transaction(write=True) as txn:
                write_lists(self.path, txn.meta("lists", {}))
                yield
                txn.set_meta(lists=read_lists(self.path))
        finally:
            self.update_lists()

    def update_lists(self) -> None:
        """Make the files say what the cluster says."""
        with self.own_transaction() as txn:
            if not replica.position_of(txn) or txn.meta("lists", {}) == read_lists(self.path):
                return
        with self.own_transaction(write=True) as txn:  # which waits for a change that is under way
            write_lists(self.path, txn.meta("lists", {}))

    # Erasing

    def tell_of_erasure(self, names: Iterable[str], is_finished: bool) -> None:
        with self.session.transaction() as database:
            nodes.announce_erasure(database, self.node, names, is_finished)
        self.catch_up()

    def wipe(self) -> None:
        super().wipe()
        with self.session.connected() as database:
            database.wipe("entries")

    def wipe_cache(self) -> None:
        super().wipe()
