"""Making a new generation: the night, and the refits between nights.

Call `refit`, `start_afresh` and `fold_in` while holding `Store.modelling`.
"""

import contextlib
import time
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from knn_milter.config import Config
from knn_milter.extract.features import Extractor
from knn_milter.model.example import Example
from knn_milter.model.generation import Generation
from knn_milter.model.learner import Learner
from knn_milter.model.reports import Reports
from knn_milter.model.summary import Expiry, Gate, Summary
from knn_milter.nightly.encoding import MemoryShelf, Shelf
from knn_milter.nightly.engines.choice import LOCAL, Engine, open_engine
from knn_milter.nightly.fit import fit
from knn_milter.nightly.gate import compare
from knn_milter.nightly.retention import DAY, LONGEST_JUMP, expire
from knn_milter.progress import progress
from knn_milter.service.live import LiveModel
from knn_milter.store import Store

_SHORTEST_DAY = 12 * 3600  # seconds from one night to the next, by the timers of a cluster


def maintain(config: Config, store: Store, dry_run: bool = False, force: bool = False) -> Summary:
    """The night. The summary has no `generation` if nothing was published."""
    with contextlib.nullcontext() if dry_run else store.maintaining():
        return _night(config, store, dry_run, force)


def _night(config: Config, store: Store, dry_run: bool, force: bool) -> Summary:
    with contextlib.ExitStack() as locks:
        if not dry_run:
            locks.enter_context(store.modelling())
            store.migrate()
        now, (change, examples) = time.time(), store.snapshot()
        jump = now - (store.clock() or min((example.learned for example in examples), default=now))
        is_clock_believed = force or jump <= LONGEST_JUMP
        expired = {example.id: example for example in expire(config, examples, now if is_clock_believed else None)}
        shelf = MemoryShelf(store) if dry_run else store
        with open_engine(config.nightly) as engine:
            generation, summary = _candidate(
                config, store, examples, engine, expired, shelf, is_night=True, force=force
            )
        summary = replace(
            summary,
            change=change,
            expired=len(expired),
            expiry=_expiry(expired.values()),
            clock_jump_days=0 if is_clock_believed else int(jump / DAY),
        )
        if dry_run:
            return summary
        if summary.gate.passed:
            summary = store.publish(generation.to_bytes(), summary, config.nightly.generations)
            # An example that was reported during the run stays.
            store.revise(expired, lambda example: () if example == expired[example.id] else example.claims)
        else:
            store.note_refusal(now, summary.gate.why)
        if is_clock_believed:
            store.set_clock(now)
        fold_in(config, store)
    return summary


def maintain_if_due(config: Config, store: Store, force: bool = False) -> Summary | None:
    """Every node's timer may call this. It waits for a night that is under way, and takes over if that one dies."""
    with store.maintaining(wait=True):
        is_done = config.cluster.database and 0 <= time.time() - store.last_night() < _SHORTEST_DAY
        return None if is_done else _night(config, store, False, force)


def _expiry(examples: Collection[Example]) -> Expiry:
    spam, learned = sum(example.spam for example in examples), [example.learned for example in examples]
    return Expiry(spam, len(examples) - spam, min(learned, default=None), max(learned, default=None))


def refit(config: Config, store: Store, replaces_all: bool = False) -> str:
    """Between nights: the same fit and gate, but nothing expires and no rule is timed. Returns why it was refused.

    With `replaces_all` there is no gate, and no earlier generation is kept.
    """
    change, examples = store.snapshot()
    generation, summary = _candidate(
        config, store, examples, LOCAL, expired=(), shelf=store, is_night=False, force=replaces_all
    )
    if summary.gate.passed:
        keep = 1 if replaces_all else config.nightly.generations
        store.publish(generation.to_bytes(), replace(summary, change=change), keep)
    else:
        store.note_refusal(time.time(), summary.gate.why)
    fold_in(config, store, takes_imports=summary.gate.passed)  # or what the gate refused would get in step by step
    return "" if summary.gate.passed else summary.gate.why


def _candidate(
    config: Config, store: Store, examples: Sequence[Example], engine: Engine, expired: Collection[str],
    shelf: Shelf, is_night: bool, force: bool = False,
) -> tuple[Generation, Summary]:  # fmt: skip
    before = store.summary()
    costs = {rule.name: rule.cost_us / 1e6 for rule in before.rules} if before.rules_timed else {}
    kept = [example for example in examples if example.id not in expired]
    candidate = fit(config, kept, store.copies, engine, costs, time_rules=is_night, shelf=shelf)
    gate = Gate(True, "it was forced" if force else "it is the first model")
    if before.is_trained and not force and (stored := store.model(as_fitted=True)[1]):
        with store.explained():
            present = Generation.from_bytes(stored)
        stored_ids = [example.id for example in examples]
        gate = compare(config, candidate, present, before.change, stored_ids, store.copies, engine)
    was_retired, retired = set(before.retired), set(candidate.generation.retired)
    return candidate.generation, replace(
        candidate.summary,
        newly_retired=tuple(sorted(retired - was_retired)),
        restored=tuple(sorted(was_retired - retired)),
        gate=gate,
        interim=not is_night,
    )


def start_afresh(config: Config, store: Store) -> None:
    """With too few examples left to fit on, put an untrained model in force that has learned only those."""
    change, examples = store.snapshot()
    untrained = Generation()
    learner = Learner(config, untrained, Extractor(untrained.recipe(config)))
    learner.learn(store.with_messages(example.id for example in examples))
    generation = learner.generation_to_store()
    summary = Summary(change=change, published=time.time(), references=len(generation.references))
    store.publish(generation.to_bytes(), summary, keep=1)


def fold_in(config: Config, store: Store, live: LiveModel | None = None, takes_imports: bool = True) -> None:
    """Store the model with all later changes learned, so that no reader has to replay them."""
    head = store.head()
    if head.change > head.checkpoint:
        with progress("updating the model", head.change - head.checkpoint) as advance:
            live = live or LiveModel(config, store, advance=advance, takes_imports=takes_imports)
            live.refresh()
        generation = live.learner.generation_to_store()
        store.fold_in(generation.to_bytes(), live.change, Reports(generation.reported, generation.stored).strikes())


def roll_back(config: Config, store: Store, generation: int | None) -> int:
    """Put a kept generation in force, with all that was learned since. By default, the one before."""
    with store.modelling():
        generation = store.roll_back(generation)
        fold_in(config, store)
    return generation
