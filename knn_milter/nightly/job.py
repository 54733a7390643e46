"""The steps in order. Call those that change the store while holding `Store.modelling`."""

import time
from collections.abc import Sequence
from typing import Any

from knn_milter.classify import Classifier, Live
from knn_milter.config import Config
from knn_milter.example import Example
from knn_milter.model.generation import Generation
from knn_milter.nightly.engine import LOCAL, Engine, open_engine
from knn_milter.nightly.fit import fit
from knn_milter.nightly.gate import compare
from knn_milter.progress import progress
from knn_milter.store import Store

_AGELESS = 1000  # of each class: however old, they are all that a model would have


def maintain(config: Config, store: Store, dry_run: bool = False, force: bool = False) -> dict[str, Any]:
    """The whole job. Returns the candidate's summary; `generation` is None in it if nothing was published."""
    change, examples = store.snapshot()
    expired = {example.id: example for example in expire(config, examples)}
    examples = [example for example in examples if example.id not in expired]
    with open_engine(config.nightly) as engine:
        generation, summary = _candidate(config, store, examples, engine, interim=False, force=force)
    summary |= {"expired": len(expired), "generation": None}
    if dry_run:
        return summary
    if summary["gate"]["passed"]:
        summary["generation"] = store.publish(generation.to_bytes(), summary, change, config.nightly.generations)
        # An example that was reported during the run stays.
        store.revise(expired, lambda example: () if example == expired[example.id] else example.claims)
    fold_in(config, store)
    return summary


def refit(config: Config, store: Store) -> None:
    """Between nights: the same fit and the same gate, but nothing expires and the rules are not timed."""
    change, examples = store.snapshot()
    generation, summary = _candidate(config, store, examples, LOCAL, interim=True)
    if summary["gate"]["passed"]:
        store.publish(generation.to_bytes(), summary, change, config.nightly.generations)
    fold_in(config, store)


def _candidate(
    config: Config, store: Store, examples: Sequence[Example], engine: Engine, interim: bool, force: bool = False
) -> tuple[Generation, dict[str, Any]]:
    before = store.summary() or {}
    rules = before.get("rules", ())
    costs = {row["name"]: row["cost_us"] / 1e6 for row in rules if before["rules_timed"]}
    candidate = fit(config, examples, store.copies, engine, costs, time_rules=not interim)
    gate = {"passed": True, "why": "it was forced" if force else "it is the first model"}
    if before.get("examples") and not force and (stored := store.model(as_fitted=True)[1]):
        with store.explained():
            present = Generation.from_bytes(stored)
        gate = compare(config, candidate, present, before["change"], store.copies, engine)
    was_retired, retired = {row["name"] for row in rules if row["retired"]}, set(candidate.generation.retired)
    changes = {"newly_retired": sorted(retired - was_retired), "restored": sorted(was_retired - retired)}
    return candidate.generation, candidate.summary | changes | {"gate": gate, "interim": interim}


def start_afresh(config: Config, store: Store) -> None:
    """With too few examples left to fit on, put an untrained model in force that has learned only those."""
    change, examples = store.snapshot()
    classifier = Classifier(config, Generation())
    classifier.learn((example, message) for example in examples if (message := store.message(example.id)))
    generation = classifier.learned()
    summary = {
        "published": time.time(),
        "examples": 0,
        "spam": 0,
        "references": len(generation.references),
        "theta": None,
    }
    store.publish(generation.to_bytes(), summary | {"rules": [], "rules_timed": False}, change, 1)


def fold_in(config: Config, store: Store, live: Live | None = None) -> None:
    """Store the model with all later changes learned, so that no reader has to replay them."""
    head = store.head()
    if head.change > head.checkpoint:
        with progress("updating the model", head.change - head.checkpoint) as advance:
            live = live or Live(config, store, advance=advance)
            live.refresh()
        store.fold_in(live.classifier.learned().to_bytes(), live.change)


def expire(config: Config, examples: Sequence[Example]) -> list[Example]:
    """The examples to drop. Neither limit thins out a scarce class."""
    settings, least = config.nightly.retention, config.model.min_examples
    oldest, quarter = time.time() - settings.max_age_days * 86400, settings.max_examples // 4
    dropped, spam = [], sum(example.spam for example in examples)
    left = [len(examples) - spam, spam]
    for example in sorted(examples, key=lambda each: (each.is_reported, each.learned >= oldest, each.arrival)):
        is_extra = sum(left) > settings.max_examples and left[example.spam] > quarter
        is_old = example.learned < oldest and not example.is_reported and left[example.spam] > min(quarter, _AGELESS)
        if (is_extra or is_old) and left[example.spam] > least:
            dropped.append(example)
            left[example.spam] -= 1
    return dropped
