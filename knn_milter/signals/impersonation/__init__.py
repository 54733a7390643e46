"""Whether a message poses as the site or as one of its people. It needs nothing but the message's head."""

from knn_milter.signals.impersonation.identity import Identity, impersonation, read_identity

__all__ = ["Identity", "impersonation", "read_identity"]
