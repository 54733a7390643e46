"""Moving a server's store into a cluster, and out again."""

import contextlib
from typing import Literal

from knn_milter.cluster.chores import do_chores
from knn_milter.cluster.link import Exchange
from knn_milter.config import Config
from knn_milter.errors import UserError
from knn_milter.store.cluster import membership, nodes
from knn_milter.store.cluster.recent import SharedRecent
from knn_milter.store.cluster.replicated import NotJoined
from knn_milter.store.cluster.session import Estranged, Unavailable
from knn_milter.store.cluster.store import ClusterStore

Joined = Literal["as a copy", "as the first", "with its examples"]


def join(config: Config, store: ClusterStore) -> Joined:
    """A run that was killed can be repeated."""
    outcome: Joined = "as a copy"
    try:
        store.catch_up()
    except NotJoined, Estranged:
        _stop_sharing(config, store)  # so that all is sent and fetched afresh
        outcome = "as the first" if membership.join(store) else "with its examples"
    sync(config, store)
    return outcome


def sync(config: Config, store: ClusterStore) -> int:
    """Returns how many reports were delivered."""
    delivered = do_chores(config, store)
    Exchange(config, store).finish()
    return delivered


def leave(config: Config, store: ClusterStore, force: bool) -> None:
    """The store keeps all the cluster's examples and models."""
    if not store.position():
        raise UserError(f"the store in {store.path} is in no cluster")
    try:
        if not config.cluster.database:
            raise Unavailable("cluster.database is not set")
        sync(config, store)
        with store.session.connected() as database:
            nodes.remove(database, store.node)
    except Unavailable as why:
        if not force:
            raise UserError(f"{why}; `cluster leave --force` leaves with what this server has") from None
    membership.leave(store)
    _stop_sharing(config, store)


def _stop_sharing(config: Config, store: ClusterStore) -> None:
    with contextlib.closing(SharedRecent(config, store.session, writes=True)) as recent:
        recent.stop_sharing()
