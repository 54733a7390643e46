"""Ridding an SQLite file of the bytes of deleted rows, while others use it."""

import sqlite3


def wipe(database: sqlite3.Connection) -> None:
    """Raises sqlite3.OperationalError if a reader keeps the log from being emptied."""
    database.execute("PRAGMA temp_store = MEMORY")
    database.execute("VACUUM")
    is_busy, *_ = database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    if is_busy:
        raise sqlite3.OperationalError("another program is still reading it")
