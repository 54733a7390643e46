"""Teaching and unteaching. Storing an example loads no model, so that one report is quick."""

import contextlib
import itertools
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from knn_milter.config import Config
from knn_milter.example import Claim, Example
from knn_milter.extract.message import Message
from knn_milter.store import Busy, Store

MOST_REPORTS = 200  # changes in one call; more than that are an import
_BATCH = 1000  # messages in a transaction
_BATCH_BYTES = 64 << 20
_MOST_UNFOLDED = 1000  # changes that each reader may have to replay
_SMALL_MODEL = 2000  # examples: up to here, growth by a quarter is worth a refit before the night


class Tally(NamedTuple):
    added: int
    flipped: int
    unchanged: int


def learn(config: Config, store: Store, mail: Iterable[tuple[Message, bool]], user: str = "") -> Tally:
    """Store messages, True for spam, and leave a working model."""
    return learn_claims(config, store, ((message, spam, ()) for message, spam in mail), user)


def learn_claims(
    config: Config, store: Store, mail: Iterable[tuple[Message, bool, Sequence[Claim]]], user: str = ""
) -> Tally:
    """As `learn`, but a message from an export keeps the claims that it comes with."""
    mail, user, now = iter(mail), user.lower(), time.time()
    first = list(itertools.islice(mail, MOST_REPORTS + 1))
    are_reports = len(first) <= MOST_REPORTS
    counts: Counter[str] = Counter()
    changed: list[str] = []
    flipped = []
    mail = itertools.chain(first, mail)
    while batch := _next_batch(mail):
        added = store.add((message, claims or [Claim(user, spam, now, are_reports)]) for message, spam, claims in batch)
        counts.update(outcome for _, outcome in added)
        changed += [name for name, outcome in added if outcome != "unchanged"][: MOST_REPORTS + 1 - len(changed)]
        flipped += [name for name, outcome in added if outcome == "flipped"]

    def as_report(example: Example) -> list[Claim]:
        return [claim._replace(is_report=True) if claim.at == now else claim for claim in example.claims]

    if not are_reports:  # a big folder with a few newcomers
        store.revise(changed if len(changed) <= MOST_REPORTS else flipped, as_report)
    with contextlib.suppress(Busy):  # readers replay the changes meanwhile
        _settle(config, store, is_single=len(first) == 1)
    return Tally(counts["added"], counts["flipped"], counts["unchanged"])


def _next_batch(mail: Iterable[tuple[Message, bool, Sequence[Claim]]]) -> list[tuple[Message, bool, Sequence[Claim]]]:
    """Read before the transaction starts, so that slow input keeps no other writer waiting."""
    batch, size = [], 0
    for entry in mail:
        batch.append(entry)
        size += len(entry[0].body)
        if len(batch) == _BATCH or size > _BATCH_BYTES:
            break
    return batch


def _can_fit(config: Config, store: Store) -> bool:
    return min(store.counts()) >= config.model.min_examples


def _settle(config: Config, store: Store, is_single: bool) -> None:
    head, fitted = store.head(), summary["examples"] if (summary := store.summary()) else 0
    has_outgrown = not is_single and fitted < _SMALL_MODEL and sum(store.counts()) > 1.25 * fitted
    should_fit = (has_outgrown or not fitted) and _can_fit(config, store)
    if should_fit or head.change - head.checkpoint > (_MOST_UNFOLDED if is_single else MOST_REPORTS):
        with store.modelling():
            from knn_milter.nightly import job

            (job.refit if should_fit else job.fold_in)(config, store)


def forget(config: Config, store: Store, ids: Iterable[str], drops: Callable[[Claim], bool]) -> list[Example]:
    """Withdraw some claims on these examples; one with none left is removed. Returns those changed, as they were."""
    changed = store.revise(ids, lambda example: [claim for claim in example.claims if not drops(claim)])
    if not changed:
        return changed
    with store.modelling(wait=True):
        if min(example.change for example in changed) <= store.head().checkpoint:  # the stored weights hold it
            from knn_milter.nightly import job

            (job.refit if _can_fit(config, store) else job.start_afresh)(config, store)
    return changed
