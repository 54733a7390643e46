"""What the workers count, and its Prometheus form."""

import bisect
import time
from collections import Counter, deque
from dataclasses import dataclass, field
from typing import Any

from knn_milter import traffic
from knn_milter.milter.callbacks import Finished
from knn_milter.milter.scanner import Failure

_BOUNDS = (0.0005, 0.001, 0.002, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 5.0)
_COUNTERS = {
    "messages": ("Messages, by verdict.", "verdict", ("spam", "unsure", "ham", "skipped", "unscanned")),
    "actions": ("Actions taken on spam.", "action", ("tag", "hold", "reject")),
    "errors": ("Faults, by kind.", "kind", ("error", "deadline", "overload", "worker", "store", "reload")),
}


@dataclass
class Counts:
    events: Counter[tuple[str, str]] = field(default_factory=Counter)  # by counter and label
    latencies: Counter[int] = field(default_factory=Counter)  # by place in _BOUNDS
    seconds: float = 0.0
    hourly: Counter[traffic.Bucket] = field(default_factory=Counter)

    def add(self, other: "Counts") -> None:
        self.events.update(other.events)
        self.latencies.update(other.latencies)
        self.seconds += other.seconds
        self.hourly.update(other.hourly)

    def take(self, finished: deque[Finished]) -> None:
        """Count these messages and remove them."""
        hour = int(time.time()) // traffic.HOUR * traffic.HOUR
        while finished:
            outcome, seconds = finished.popleft()
            if outcome is None:
                self.events["messages", "skipped"] += 1
                continue
            self.latencies[bisect.bisect_left(_BOUNDS, seconds)] += 1
            self.seconds += seconds
            if isinstance(outcome, Failure):
                self.events.update([("messages", "unscanned"), ("errors", outcome.reason)])
                continue
            verdict = outcome.verdict
            self.events["messages", verdict.verdict] += 1
            self.hourly[traffic.Bucket(hour, verdict.verdict, traffic.score_bucket(verdict.score))] += 1
            if outcome.action:
                self.events["actions", outcome.action.name.lower()] += 1
            if outcome.subject_tag:
                self.events["actions", "tag"] += 1


def exposition(counts: Counts, workers: int, connections: int, store_up: bool, model: dict[str, Any] | None) -> str:
    families = [
        (f"{name}_total", "counter", doc, {f'{{{key}="{label}"}}': counts.events[name, label] for label in labels})
        for name, (doc, key, labels) in _COUNTERS.items()
    ]
    scans: dict[str, Any] = {
        f'_bucket{{le="{bound}"}}': sum(counts.latencies[earlier] for earlier in range(place + 1))
        for place, bound in enumerate((*_BOUNDS, "+Inf"))
    }
    scans |= {"_sum": counts.seconds, "_count": counts.latencies.total()}
    families.append(("scan_seconds", "histogram", "Time from the end of a message to its verdict.", scans))
    gauges = [
        ("workers", "Workers that take new connections.", workers),
        ("connections", "Open connections from the mail server.", connections),
        ("store_up", "Whether the store can be read.", int(store_up)),
    ]
    if model:
        gauges += [
            ("model_generation", "The generation in force.", model["generation"]),
            ("model_references", "References of the model in force.", model["references"]),
            ("model_age_seconds", "Time since it was published.", int(time.time() - model["published"])),
        ]
    families += [(name, "gauge", doc, {"": value}) for name, doc, value in gauges]
    lines = []
    for name, kind, doc, samples in families:
        lines += [f"# HELP knn_milter_{name} {doc}\n", f"# TYPE knn_milter_{name} {kind}\n"]
        lines += [f"knn_milter_{name}{suffix} {value}\n" for suffix, value in samples.items()]
    return "".join(lines)
