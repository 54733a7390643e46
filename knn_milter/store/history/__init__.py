"""The verdicts on scanned mail. `entries` has the values and the interface, and `sqlite` all of the SQL."""

from knn_milter.config import Config
from knn_milter.store.history.entries import DayCounts, Entry, Found, History, Kept, Query

__all__ = ["DayCounts", "Entry", "Found", "History", "Kept", "Query", "open_history", "own_history"]


def open_history(config: Config) -> History:
    """The whole site's."""
    if config.cluster.database:
        from knn_milter.store.cluster.history import SharedHistory

        return SharedHistory(config)
    return own_history(config)


def own_history(config: Config) -> History:
    """This server's, which never waits for a cluster."""
    from knn_milter.store.history.sqlite import SqliteHistory

    return SqliteHistory(config.state_dir, config.history)
