"""What the workers count, and what they know of the model."""

import bisect
import time
from collections import Counter
from dataclasses import dataclass, field

from knn_milter.failure import Failure
from knn_milter.policy import Action, Ruling
from knn_milter.store import traffic

LATENCY_BOUNDS = (0.0005, 0.001, 0.002, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 5.0)


@dataclass(frozen=True)
class StoreFigures:
    """The store's numbers that metrics show. Every heartbeat carries it, so it must not grow with the model."""

    generation: int  # 0 before the first
    references: int
    published: float
    spam_reports: int  # from users, ever
    ham_reports: int
    users_set_aside: int


@dataclass
class Counts:
    messages: Counter[str] = field(default_factory=Counter)  # by verdict
    actions: Counter[str] = field(default_factory=Counter)
    errors: Counter[str] = field(default_factory=Counter)  # by kind
    lookups: Counter[str] = field(default_factory=Counter)  # in DNS, by result
    latencies: Counter[int] = field(default_factory=Counter)  # by place in LATENCY_BOUNDS
    seconds: float = 0.0
    hourly: Counter[traffic.Bucket] = field(default_factory=Counter)

    def add(self, other: Counts) -> None:
        self.messages.update(other.messages)
        self.actions.update(other.actions)
        self.errors.update(other.errors)
        self.lookups.update(other.lookups)
        self.latencies.update(other.latencies)
        self.seconds += other.seconds
        self.hourly.update(other.hourly)

    def count_message(self, outcome: Ruling | Failure | None, seconds: float) -> None:
        """None: it passed untouched."""
        if outcome is None:
            self.messages["skipped"] += 1
            return
        self.latencies[bisect.bisect_left(LATENCY_BOUNDS, seconds)] += 1
        self.seconds += seconds
        if isinstance(outcome, Failure):
            self.messages["unscanned"] += 1
            self.errors[outcome.reason] += 1
            return
        verdict, hour = outcome.verdict, int(time.time()) // traffic.HOUR * traffic.HOUR
        self.messages[verdict.verdict] += 1
        self.hourly[traffic.Bucket(hour, verdict.verdict, traffic.score_bucket(verdict.score))] += 1
        if outcome.action:
            self.actions[outcome.action.name.lower()] += 1
        if outcome.subject_tag and outcome.action is not Action.REJECT:
            self.actions["tag"] += 1


@dataclass(frozen=True)
class Readings:
    """The whole service at one moment."""

    counts: Counts
    workers: int
    connections: int
    store_up: bool
    model: StoreFigures | None
    cluster_lag: float | None  # seconds since this node was known to be in step; None on a single server
