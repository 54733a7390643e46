"""Teaching and unteaching. Storing an example loads no model, so that one report is quick."""

import contextlib
import itertools
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from knn_milter.config import Config
from knn_milter.example import Claim, Example
from knn_milter.extract.message import Message
from knn_milter.store import Busy, Store

if TYPE_CHECKING:
    from knn_milter.classify import Live

MOST_REPORTS = 200  # changes in one call; more than that are an import
_BATCH = 2000  # messages in a transaction
_BATCH_BYTES = 32 << 20
_MOST_UNFOLDED = 1000  # single reports that each reader may have to replay
_SMALL_MODEL = 2000  # examples: up to here, growth by a quarter is worth a refit before the night

Lesson = tuple[Message, bool, Sequence[Claim]]  # True is spam; the claims are those of an export


class Tally(NamedTuple):
    added: int
    flipped: int
    unchanged: int


def learn(
    config: Config, store: Store, mail: Iterable[tuple[Message, bool]], user: str = "", may_report: bool = True
) -> Tally:
    """Store messages, True for spam, and leave a working model. Without `may_report`, even a few are an import."""
    return learn_claims(config, store, ((message, spam, ()) for message, spam in mail), user, may_report)


def learn_claims(
    config: Config, store: Store, mail: Iterable[Lesson], user: str = "", may_report: bool = True
) -> Tally:
    """As `learn`, but a message from an export keeps the claims that it comes with."""
    mail, user, now = iter(mail), user.lower(), time.time()
    first = list(itertools.islice(mail, MOST_REPORTS + 1))
    are_reports = may_report and len(first) <= MOST_REPORTS
    counts: Counter[str] = Counter()
    changed: list[str] = []
    live, is_small = None, _fitted_on(store) < _SMALL_MODEL
    for batch in _batches(itertools.chain(first, mail)):
        added = store.add((message, claims or [Claim(user, spam, now, are_reports)]) for message, spam, claims in batch)
        counts.update(outcome for _, outcome in added)
        changed += [name for name, outcome in added if outcome != "unchanged"][: MOST_REPORTS + 1 - len(changed)]
        if len(changed) > MOST_REPORTS and not is_small:  # the model takes an import in while it is at hand
            from knn_milter.classify import Live

            live = live or Live(config, store)
            live.refresh({name: lesson[0] for (name, _), lesson in zip(added, batch, strict=True)})

    def as_report(example: Example) -> list[Claim]:
        return [claim._replace(is_report=True) if claim.at == now else claim for claim in example.claims]

    if may_report and not are_reports and len(changed) <= MOST_REPORTS:  # a big folder with a few newcomers
        store.revise(changed, as_report)
    with contextlib.suppress(Busy):  # readers replay the changes meanwhile
        _settle(config, store, live, is_single=len(first) == 1)
    return Tally(counts["added"], counts["flipped"], counts["unchanged"])


def _batches(mail: Iterable[Lesson]) -> Iterator[list[Lesson]]:
    """Each is read before its transaction starts, so that slow input keeps no other writer waiting."""
    batch, size = [], 0
    for lesson in mail:
        batch.append(lesson)
        size += len(lesson[0].head) + len(lesson[0].body)
        if len(batch) == _BATCH or size > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _fitted_on(store: Store) -> int:
    return summary["examples"] if (summary := store.summary()) else 0


def _can_fit(config: Config, store: Store) -> bool:
    return min(store.counts()) >= config.model.min_examples


def _settle(config: Config, store: Store, live: "Live | None", is_single: bool) -> None:
    head, fitted = store.head(), _fitted_on(store)
    has_outgrown = not is_single and fitted < _SMALL_MODEL and sum(store.counts()) > 1.25 * fitted
    should_fit = (has_outgrown or not fitted) and _can_fit(config, store)
    if should_fit or head.change - head.checkpoint > (_MOST_UNFOLDED if is_single else MOST_REPORTS):
        with store.modelling():
            from knn_milter.nightly import job

            if should_fit:
                job.refit(config, store)
            else:
                job.fold_in(config, store, live)


def forget(config: Config, store: Store, ids: Iterable[str], drops: Callable[[Claim], bool]) -> list[Example]:
    """Withdraw some claims on these examples; one with none left is removed. Returns those changed, as they were."""
    changed = store.revise(ids, lambda example: [claim for claim in example.claims if not drops(claim)])
    if not changed:
        return changed
    with store.modelling(wait=True):
        # The stored weights hold an example that was there at the checkpoint, even if it has changed since.
        if min(example.added for example in changed) <= store.head().checkpoint:
            from knn_milter.nightly import job

            (job.refit if _can_fit(config, store) else job.start_afresh)(config, store)
    return changed
