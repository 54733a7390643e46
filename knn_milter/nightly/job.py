"""The steps in order. Call these while holding `Store.modelling`."""

import time
from collections.abc import Sequence
from typing import Any

from knn_milter.classify import Classifier, Live
from knn_milter.config import Config
from knn_milter.config.learning import Retention
from knn_milter.example import Example
from knn_milter.model.generation import Generation
from knn_milter.nightly.engine import open_engine
from knn_milter.nightly.fit import Candidate, fit
from knn_milter.nightly.gate import compare
from knn_milter.progress import progress
from knn_milter.store import Store


def maintain(config: Config, store: Store, dry_run: bool = False, force: bool = False) -> dict[str, Any]:
    """The whole job. Returns the candidate's summary; `generation` is None in it if nothing was published."""
    change, examples = store.snapshot()
    expired = {example.id: example for example in expire(config.nightly.retention, examples)}
    examples = [example for example in examples if example.id not in expired]
    before, gate = store.summary(), {"passed": True, "why": "it is the first model"}
    with open_engine(config.nightly) as engine:
        candidate = fit(config, examples, store.copies, engine, _costs(before), time_rules=True)
        if force:
            gate = {"passed": True, "why": "it was forced"}
        elif before and (stored := store.model(as_fitted=True)[1]):
            with store.explained():
                present = Generation.from_bytes(stored)
            gate = compare(config, candidate, present, before["change"], store.copies, engine)

    was_retired = {row["name"] for row in before["rules"] if row["retired"]} if before else set()
    retired = set(candidate.generation.retired)
    changes = {"newly_retired": sorted(retired - was_retired), "restored": sorted(was_retired - retired)}
    summary = candidate.summary | changes | {"gate": gate, "expired": len(expired), "generation": None}
    if gate["passed"] and not dry_run:
        summary["generation"] = _publish(config, store, candidate._replace(summary=summary), change)
        # An example that was reported during the run stays.
        store.revise(expired, lambda example: () if example == expired[example.id] else example.claims)
    if not dry_run:
        fold_in(config, store)
    return summary


def refit(config: Config, store: Store) -> None:
    """Fit and publish at once, without the gate and without timing the rules."""
    change, examples = store.snapshot()
    _publish(config, store, fit(config, examples, store.copies, earlier_costs=_costs(store.summary())), change)


def start_afresh(config: Config, store: Store) -> None:
    """With too few examples left to fit on, put an untrained model in force that has learned only those."""
    change, examples = store.snapshot()
    classifier = Classifier(config, Generation())
    for example in examples:
        if message := store.message(example.id):
            classifier.learn(example, message)
    generation = classifier.learned()
    summary = {"published": time.time(), "examples": 0, "references": len(generation.references), "theta": None}
    store.publish(generation.to_bytes(), summary | {"rules": [], "rules_timed": False}, change, 1)


def fold_in(config: Config, store: Store, live: Live | None = None) -> None:
    """Store the model with all later changes learned, so that no reader has to replay them."""
    head = store.head()
    if head.change > head.checkpoint:
        with progress("updating the model", head.change - head.checkpoint) as advance:
            live = live or Live(config, store, advance=advance)
            live.refresh()
        store.fold_in(live.classifier.learned().to_bytes(), live.change)


def expire(settings: Retention, examples: Sequence[Example]) -> list[Example]:
    """The examples to drop. A class is only thinned while it fills more than a quarter of the store."""
    oldest = time.time() - settings.max_age_days * 86400
    dropped, spam = [], sum(example.spam for example in examples)
    left = [len(examples) - spam, spam]
    for example in sorted(examples, key=lambda each: (each.is_correction, each.learned >= oldest, each.arrival)):
        is_extra = sum(left) > settings.max_examples and left[example.spam] > settings.max_examples // 4
        if is_extra or (example.learned < oldest and not example.is_correction):
            dropped.append(example)
            left[example.spam] -= 1
    return dropped


def _costs(summary: dict[str, Any] | None) -> dict[str, float]:
    return {row["name"]: row["cost_us"] / 1e6 for row in summary["rules"]} if summary and summary["rules_timed"] else {}


def _publish(config: Config, store: Store, candidate: Candidate, change: int) -> int:
    return store.publish(candidate.generation.to_bytes(), candidate.summary, change, config.nightly.generations)
