"""The verdicts on scanned mail. `entries` has the values and the interface, and `sqlite` all of the SQL."""

from knn_milter.config import Config
from knn_milter.store.history.entries import DayCounts, Entry, Found, History, Kept, Query

__all__ = ["DayCounts", "Entry", "Found", "History", "Kept", "Query", "open_history"]


def open_history(config: Config) -> History:
    from knn_milter.store.history.sqlite import SqliteHistory

    return SqliteHistory(config.state_dir, config.history)
