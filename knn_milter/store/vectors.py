"""The examples' vectors from the text encoder, so that each is encoded once."""

from collections.abc import Iterable, Mapping

from knn_milter.store.database import Database


class StoredVectors(Database):
    def vectors(self, tag: str, ids: Iterable[str]) -> dict[str, bytes]:
        """Those that the encoder with this tag made."""
        mark = bytes.fromhex(tag)
        with self.transaction() as txn:
            found = ((name, txn.get("vectors", bytes.fromhex(name))) for name in ids)
            return {name: value[len(mark) :] for name, value in found if value and value.startswith(mark)}

    def keep_vectors(self, tag: str, vectors: Mapping[str, bytes]) -> None:
        with self.transaction(write=True) as txn:
            for name, vector in vectors.items():
                if txn.get("examples", key := bytes.fromhex(name)):  # it may have been forgotten meanwhile
                    txn.put("vectors", key, bytes.fromhex(tag) + vector)
