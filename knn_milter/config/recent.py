"""Settings of what is remembered of passing mail."""

from dataclasses import dataclass

from knn_milter.config.schema import setting


@dataclass(frozen=True)
class Recent:
    signal_days: int = setting(
        28, "Days for which a scanned message's envelope and signals wait for a report of it. 0: none are kept.", 0, 366
    )
    correspondent_days: int = setting(
        365, "Days for which keyed hashes record whom users who logged in wrote to. 0: none are kept.", 0, 3660
    )
