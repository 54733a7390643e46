"""The examples and the generations of the model, in LMDB. `database` gives the format."""

from pathlib import Path
from typing import Self

from knn_milter.store.copies import message_in, pack, unpack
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
