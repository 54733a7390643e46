"""A store's way into a cluster, and out of it. Each is one transaction of LMDB."""

import itertools
from collections.abc import Mapping

from knn_milter.store import outbox
from knn_milter.store.cluster import nodes, replica
from knn_milter.store.cluster.session import Lock
from knn_milter.store.cluster.store import ClusterStore
from knn_milter.store.database import MEMBERSHIP, Transaction
from knn_milter.store.lists import read_lists
from knn_milter.store.outbox import Waiting
from knn_milter.store.recent import KEY_FILE


def join(store: ClusterStore) -> bool:
    """Returns whether this store became the cluster's, models and all. Otherwise its examples wait to be added."""
    with store.own_transaction(write=True) as txn, store.gathered(txn), store.session.transaction() as database:
        database.lock_transaction(Lock.WRITING)
        nodes.register(database, store.config)
        lists = _united(replica.shared_meta(database, "lists") or {}, read_lists(store.path))
        if is_first := not replica.has_been_taught(database):
            txn.set_meta(lists=lists)
            replica.push_all(database, txn, replica.standing(database, None)[0])
        else:
            database.execute("SET LOCAL idle_in_transaction_session_timeout = '30min'")
            _queue_examples(store, txn)
            latest = replica.pull(database, txn, None)
            txn.set_meta(lists=lists)
            replica.push(database, txn, latest, [("meta", b"lists")])
        if (key := store.path / KEY_FILE).exists():  # with its key, this node's correspondents are kept
            database.execute("UPDATE cluster SET key = %s WHERE NOT EXISTS (SELECT FROM notes)", [key.read_bytes()])
    return is_first


def _queue_examples(store: ClusterStore, txn: Transaction) -> None:
    token, owners = outbox.new_token(), store.owners()
    for example in store.snapshot()[1]:
        copy = txn.get("copies", bytes.fromhex(example.id))
        outbox.keep(txn, Waiting(example.id, token, example.claims, (), owners.get(example.id, []), copy))


def _united(*lists: Mapping[str, str]) -> dict[str, str]:
    united = {}
    for name in itertools.chain(*lists):
        lines = dict.fromkeys(line for each in lists for line in each.get(name, "").splitlines())
        united[name] = "".join(f"{line}\n" for line in lines)
    return united


def leave(store: ClusterStore) -> None:
    """Become a store of its own, with what it has. This needs no database."""
    with store.own_transaction(write=True) as txn:
        store.learn_waiting_alone(txn)
        txn.delete("meta", MEMBERSHIP.encode())
        txn.delete("meta", b"lists")
