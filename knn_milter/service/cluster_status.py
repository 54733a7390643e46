"""How a cluster stands, as this node finds it."""

import contextlib
from collections.abc import Iterator

from msgspec import Struct

from knn_milter import __version__
from knn_milter.config import Config
from knn_milter.mta.wiring import Fault
from knn_milter.store import Store

_LONGEST_SILENCE = 60  # seconds


class NodeStatus(Struct, frozen=True):
    """As it last said."""

    name: str
    id: str
    is_this_one: bool
    release: str
    has_same_settings: bool  # of those that decide a score
    silent_seconds: float
    commits_behind: int
    reports_waiting: int
    owes_erasure: bool


class ClusterStatus(Struct, frozen=True):
    database: str
    trouble: str | None  # why this node cannot use it
    commits_behind: int | None
    reports_waiting: int
    nodes: list[NodeStatus]


def cluster_status(config: Config, store: Store) -> ClusterStatus | None:
    if not config.cluster.database:
        return None
    from knn_milter.store.cluster import nodes, replica
    from knn_milter.store.cluster.session import Session, Unavailable

    with store.transaction() as txn:
        own = replica.position_of(txn)
    own_id, settings = nodes.own_id(store.path), nodes.settings_digest(config)
    listed, trouble, behind = [], None, None
    try:
        with contextlib.closing(Session(config.cluster)) as session, session.connected() as database:
            listed = nodes.listed(database)
            if own:
                behind = replica.standing(database, own)[0].version - own.version
                nodes.check_membership(database, own_id)
            else:
                trouble = "this server's store is not in the cluster; run `knn-milter cluster join`"
    except Unavailable as why:
        trouble = str(why)
    waiting = store.count_waiting()
    if behind is not None:  # what it last told the others may be older
        listed = [node._replace(behind=behind, waiting=waiting) if node.id == own_id else node for node in listed]
    described = [
        NodeStatus(
            node.name, node.id, node.id == own_id, node.release, node.settings == settings, node.silent_seconds,
            node.behind, node.waiting, node.owes_erasure,
        )
        for node in listed
    ]  # fmt: skip
    return ClusterStatus(config.cluster.database, trouble, behind, waiting, described)


def faults_of(cluster: ClusterStatus) -> Iterator[Fault]:
    if cluster.trouble:
        cure = "Mend that. Meanwhile this node judges with what it has, and keeps reports."
        yield Fault(f"{cluster.trouble[0].upper()}{cluster.trouble[1:].rstrip('.?')}.", cure)
    if cluster.reports_waiting:
        yield Fault(f"{cluster.reports_waiting} reports wait here.", "Run `knn-milter cluster sync`, which says why.")
    for node in cluster.nodes:
        if node.silent_seconds > _LONGEST_SILENCE:
            owed = ", and has yet to make an erasure" if node.owes_erasure else ""
            yield Fault(
                f"{node.name} has not been heard from for {node.silent_seconds / 60:.0f} minutes{owed}.",
                "Start knn-milter or knn-milter-follow there. "
                f"If it is gone for good, run `knn-milter cluster remove {node.id}`.",
            )
        elif node.release != __version__:
            yield Fault(f"{node.name} runs {node.release}, and this is {__version__}.", "Upgrade the older one.")
        elif not node.has_same_settings:
            yield Fault(
                f"{node.name} runs with other settings than these, so its scores may differ.",
                "Give every node the same model, rules and site settings and the same encoder, and reload it.",
            )
