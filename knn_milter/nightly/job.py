"""The steps in order. Call those that change the store while holding `Store.modelling`."""

import time
from collections.abc import Collection, Sequence
from typing import Any

from knn_milter.classify import Classifier, Live
from knn_milter.config import Config
from knn_milter.example import Example
from knn_milter.model.generation import Generation
from knn_milter.nightly.engine import LOCAL, Engine, open_engine
from knn_milter.nightly.fit import fit
from knn_milter.nightly.gate import compare
from knn_milter.nightly.retention import DAY, LONGEST_JUMP, expire
from knn_milter.progress import progress
from knn_milter.store import Store


def maintain(config: Config, store: Store, dry_run: bool = False, force: bool = False) -> dict[str, Any]:
    """The whole job. Returns the candidate's summary; `generation` is None in it if nothing was published."""
    now, (change, examples) = time.time(), store.snapshot()
    jump = now - (store.clock() or min((example.learned for example in examples), default=now))
    is_clock_believed = force or jump <= LONGEST_JUMP
    expired = {example.id: example for example in expire(config, examples, now if is_clock_believed else None)}
    with open_engine(config.nightly) as engine:
        generation, summary = _candidate(config, store, examples, engine, expired, force=force)
    summary |= {"expired": len(expired), "expiry": _expiry(expired.values()), "generation": None}
    summary["clock_jump_days"] = 0 if is_clock_believed else int(jump / DAY)
    if dry_run:
        return summary
    if summary["gate"]["passed"]:
        summary["generation"] = store.publish(generation.to_bytes(), summary, change, config.nightly.generations)
        # An example that was reported during the run stays.
        store.revise(expired, lambda example: () if example == expired[example.id] else example.claims)
    if is_clock_believed:
        store.set_clock(now)
    fold_in(config, store)
    return summary


def _expiry(examples: Collection[Example]) -> dict[str, Any]:
    spam, learned = sum(example.spam for example in examples), [example.learned for example in examples]
    first, last = min(learned, default=None), max(learned, default=None)
    return {"spam": spam, "ham": len(examples) - spam, "first_learned": first, "last_learned": last}


def refit(config: Config, store: Store) -> str:
    """Between nights: the same fit and gate, but nothing expires and no rule is timed. Returns why it was refused."""
    change, examples = store.snapshot()
    generation, summary = _candidate(config, store, examples, LOCAL, expired=None)
    refusal = "" if summary["gate"]["passed"] else summary["gate"]["why"]
    if not refusal:
        store.publish(generation.to_bytes(), summary, change, config.nightly.generations)
    fold_in(config, store, takes_imports=not refusal)  # or what the gate refused would get in step by step
    return refusal


def _candidate(
    config: Config,
    store: Store,
    examples: Sequence[Example],
    engine: Engine,
    expired: Collection[str] | None,
    force: bool = False,
) -> tuple[Generation, dict[str, Any]]:
    """`expired` is None between nights."""
    interim, stored_ids = expired is None, [example.id for example in examples]
    examples = [example for example in examples if example.id not in (expired or ())]
    before = store.summary() or {}
    rules = before.get("rules", ())
    costs = {row["name"]: row["cost_us"] / 1e6 for row in rules if before["rules_timed"]}
    candidate = fit(config, examples, store.copies, engine, costs, time_rules=not interim)
    gate = {"passed": True, "why": "it was forced" if force else "it is the first model"}
    if before.get("examples") and not force and (stored := store.model(as_fitted=True)[1]):
        with store.explained():
            present = Generation.from_bytes(stored)
        gate = compare(config, candidate, present, before["change"], stored_ids, store.copies, engine)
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


def fold_in(config: Config, store: Store, live: Live | None = None, takes_imports: bool = True) -> None:
    """Store the model with all later changes learned, so that no reader has to replay them."""
    head = store.head()
    if head.change > head.checkpoint:
        with progress("updating the model", head.change - head.checkpoint) as advance:
            live = live or Live(config, store, advance=advance, takes_imports=takes_imports)
            live.refresh()
        store.fold_in(live.classifier.learned().to_bytes(), live.change, live.classifier.reports.strikes())
