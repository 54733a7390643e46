"""The process that keeps the store up with a cluster. Only it loads psycopg."""

from collections.abc import Callable

from knn_milter.config import Config
from knn_milter.daemon.preparation import run_apart
from knn_milter.daemon.side_process import SideProcess
from knn_milter.store import Store


def link_process() -> SideProcess:
    def follow(config: Config, reload_service: Callable[[], None]) -> None:
        from knn_milter.cluster import link

        link.follow(config, reload_service)

    return SideProcess("the link to the cluster", lambda config: config.cluster.database, follow)


def fetch_first_copy(config: Config) -> None:
    """So that a new node's first verdict is the cluster's. One that has a copy does not wait for the database."""

    def fetch() -> None:
        from knn_milter.cluster.chores import refresh

        with Store(config.state_dir, readonly=True) as store:
            is_new = not store.head().change
        if is_new:
            refresh(config)

    if config.cluster.database:
        run_apart(fetch)
