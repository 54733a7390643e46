"""Exact nearest-neighbour search over int8 vectors. It knows nothing of mail.

Importing this package is free: Numba loads when `Index` is first named.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from knn_milter.knn.index import Index

__all__ = ["Index"]


def __getattr__(name: str) -> Any:
    if name == "Index":
        from knn_milter.knn.index import Index

        return Index
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
