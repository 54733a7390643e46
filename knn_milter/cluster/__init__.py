"""A server's part in a cluster. `open_store` is the one way in for every command; the rest needs psycopg."""

import contextlib
from collections.abc import Iterator

from knn_milter.config import Config
from knn_milter.store import Store


@contextlib.contextmanager
def open_store(config: Config, readonly: bool = False) -> Iterator[Store]:
    """The site's store: this server's own, or else its copy of the cluster's, as fresh as can be had."""
    if not config.cluster.database:
        with Store(config.state_dir, readonly) as store:
            yield store
    elif readonly:
        from knn_milter.cluster.presence import is_followed

        if not is_followed(config.state_dir):
            from knn_milter.cluster.chores import refresh

            refresh(config)
        with Store(config.state_dir, readonly) as store:
            yield store
    else:
        from knn_milter.cluster.chores import opened

        with opened(config) as store:
            yield store
