"""The examples and the generations of the model, in LMDB. `database` gives the format."""

import contextlib
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from knn_milter.store import outbox
from knn_milter.store.copies import message_in, pack, unpack
from knn_milter.store.database import MEMBERSHIP
from knn_milter.store.examples import Change, Edit, Examples
from knn_milter.store.generations import Busy, Generations, Head
from knn_milter.store.vectors import StoredVectors

__all__ = ["Busy", "Change", "Edit", "Head", "Store", "message_in", "pack", "unpack"]


class Store(Examples, Generations, StoredVectors):
    """Read-only, a store that does not exist yet is empty."""

    def __init__(self, state_dir: Path, readonly: bool = False) -> None:
        super().__init__(state_dir, readonly)
        if not readonly:
            self.upgrade()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def is_in_cluster(self) -> bool:
        with self.transaction() as txn:
            return bool(txn.meta(MEMBERSHIP))

    def count_waiting(self) -> int:
        """The reports that a cluster's database has yet to take."""
        with self.transaction() as txn:
            return outbox.count(txn)

    def changing_lists(self) -> contextlib.AbstractContextManager[None]:
        """Hold this to change the console's lists, so that any other nodes get the change."""
        return contextlib.nullcontext()

    def tell_of_erasure(self, names: Iterable[str], is_finished: bool) -> None:
        """Have any other nodes rid their own files of a person."""
