"""Teaching and unteaching. Storing an example loads no model, so that one report is quick."""

import contextlib
import itertools
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from knn_milter.config import Config
from knn_milter.example import Claim, Example
from knn_milter.extract.message import Message
from knn_milter.parallel import bounded_batches
from knn_milter.store import Busy, Store

if TYPE_CHECKING:
    from knn_milter.classify import Live

MOST_REPORTS = 200  # changes in one call; more than that are an import
_BATCH = 8000  # messages in a transaction
_BATCH_BYTES = 32 << 20
_MOST_UNFOLDED = 1000  # single reports that each reader may have to replay
_FEW = 1000  # examples of a class: up to here, growth by a quarter is worth a refit before the night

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
    claim, is_single = Claim(user, False, now, may_report and len(first) <= MOST_REPORTS), len(first) == 1
    own = [claim], [claim._replace(spam=True)]
    outcomes: Counter[str] = Counter()
    changed: list[str] = []
    live, growth = None, _Growth(store)
    # Each batch is read before its transaction starts, so that slow input keeps no other writer waiting.
    for batch in bounded_batches(itertools.chain(first, mail), lambda lesson: lesson[0].size, _BATCH, _BATCH_BYTES):
        added = store.add(((message, claims or own[spam]) for message, spam, claims in batch), is_single and may_report)
        for (name, outcome), (_, spam, _) in zip(added, batch, strict=True):
            outcomes[outcome] += 1
            if outcome != "unchanged":
                changed.append(name)
                growth.add(spam)
        if len(changed) > MOST_REPORTS and not growth.wants_refit():  # the model takes an import in while it is at hand
            from knn_milter.classify import Live

            at_hand = {name: lesson[0] for (name, _), lesson in zip(added, batch, strict=True)}
            live = live or Live(config, store, at_hand=at_hand)
            live.refresh(at_hand)

    def as_report(example: Example) -> list[Claim]:
        return [claim._replace(is_report=True) if claim.at == now else claim for claim in example.claims]

    if may_report and len(changed) <= MOST_REPORTS < len(first):  # a big folder with a few newcomers
        store.revise(changed, as_report)
    with contextlib.suppress(Busy):  # one report does not wait; readers replay it
        _settle(config, store, live, bool(changed) and not is_single and growth.wants_refit(), is_single)
    return Tally(outcomes["added"], outcomes["flipped"], outcomes["unchanged"])


class _Growth:
    """Whether new examples are too many, or too one-sided, for the model to take in step by step."""

    def __init__(self, store: Store) -> None:
        self._store, summary = store, store.summary() or {"spam": 0, "examples": 0}
        self._fitted = summary["spam"], summary["examples"] - summary["spam"]
        self._is_rolled_back = any(each["generation"] > store.head().generation for each in store.summaries())
        self._longest = [max(count // 10, MOST_REPORTS) for count in reversed(store.counts())]
        self._last, self._run, self._is_one_sided = False, 0, False

    def add(self, spam: bool) -> None:
        self._last, self._run = spam, self._run + 1 if spam == self._last else 1
        self._is_one_sided |= self._run > self._longest[spam]

    def wants_refit(self) -> bool:
        has_outgrown = any(
            then < _FEW and now > 1.25 * then for then, now in zip(self._fitted, self._store.counts(), strict=True)
        )
        return (has_outgrown or self._is_one_sided) and not self._is_rolled_back


def _fitted_on(store: Store) -> int:
    return summary["examples"] if (summary := store.summary()) else 0


def _can_fit(config: Config, store: Store) -> bool:
    return not config.model.shortfall(*store.counts())


def _settle(config: Config, store: Store, live: "Live | None", wants_refit: bool, is_single: bool) -> None:
    def should_fit() -> bool:
        return (wants_refit or not _fitted_on(store)) and _can_fit(config, store)

    head = store.head()
    if should_fit() or head.change - head.checkpoint > (_MOST_UNFOLDED if is_single else MOST_REPORTS):
        with store.modelling(wait=not is_single):
            from knn_milter.nightly import job

            if should_fit():
                job.refit(config, store)
            else:
                job.fold_in(config, store, live)


def forget(config: Config, store: Store, ids: Iterable[str], drops: Callable[[Claim], bool]) -> list[Example]:
    """Withdraw some claims on these examples; one with none left is removed. Returns those changed, as they were."""
    changed = store.revise(ids, lambda example: [claim for claim in example.claims if not drops(claim)])
    if not changed:
        return changed
    with store.modelling():
        earliest, summary = min(example.added for example in changed), store.summary()
        if earliest <= store.head().checkpoint:  # the stored weights hold it
            from knn_milter.nightly import job

            if summary:
                store.roll_back(summary["generation"])  # to its weights as they were fitted
            if not _can_fit(config, store):
                job.start_afresh(config, store)
            elif not summary or earliest <= summary["change"]:
                job.refit(config, store)
            else:
                job.fold_in(config, store)
    return changed
