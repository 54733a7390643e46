"""Teaching. Storing an example loads no model, so that one report is quick."""

import contextlib
import functools
import itertools
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from knn_milter.config import Config
from knn_milter.errors import TooFewExamples
from knn_milter.mail.addresses import user_name
from knn_milter.mail.message import Message
from knn_milter.model.example import ADMINISTRATOR, Example, user_key
from knn_milter.model.reporters import MOST_STRIKES, STRIKE
from knn_milter.parallel import bounded_batches
from knn_milter.service.lessons import Chosen, Lesson, claims_after
from knn_milter.service.vectors import encode_new_reports
from knn_milter.store import Busy, Edit, Store
from knn_milter.store.recent import open_recent

if TYPE_CHECKING:
    from knn_milter.service.live import LiveModel

FEW_MESSAGES = 200  # in one call
_BATCH = 8000  # messages in a transaction
_BATCH_BYTES = 32 << 20
_MOST_UNFOLDED = 1000  # single reports that each reader may have to replay
_SMALL_CLASS = 1000  # examples: up to here, growth by a quarter is worth a refit before the night


@dataclass
class Tally:
    added: int = 0
    flipped: int = 0
    unchanged: int = 0
    outranked: int = 0  # these keep the other label
    refusal: str = ""  # why a refit was not published

    def count(self, edit: Edit, spam: bool) -> None:
        if not edit.before:
            self.added += 1
        elif edit.after[-1].spam != spam:
            self.outranked += 1
        elif edit.before[-1].spam != spam:
            self.flipped += 1
        else:
            self.unchanged += 1


def learn(
    config: Config, store: Store, mail: Iterable[tuple[Message, bool]], user: str = "", may_report: bool = True
) -> Tally:
    """Store one person's messages, True for spam. Without `may_report`, they are an import."""
    chosen = Chosen.NAMED if may_report else Chosen.SWEPT
    return teach(config, store, (Lesson(message, spam, user_name(user), chosen) for message, spam in mail))


def teach(config: Config, store: Store, lessons: Iterable[Lesson]) -> Tally:
    """Store the lessons, and leave a working model."""
    lessons, tally = iter(lessons), Tally()
    first = list(itertools.islice(lessons, FEW_MESSAGES + 1))
    is_few, is_single = len(first) <= FEW_MESSAGES, len(first) == 1
    revised = functools.partial(claims_after, now=time.time(), is_one_of_few=is_few)
    live, growth, changes = None, _Growth(store), 0
    # Each batch is read before its transaction starts, so that slow input keeps no other writer waiting.
    for batch in bounded_batches(itertools.chain(first, lessons), lambda each: each.message.size, _BATCH, _BATCH_BYTES):
        with contextlib.closing(open_recent(config)) as recent:
            owners = recent.recall([lesson.message for lesson in batch])
        owners += [(lesson.message.id, lesson.owners) for lesson in batch if lesson.owners]
        edits = store.add(((lesson.message, functools.partial(revised, lesson)) for lesson in batch), owners)
        for edit, lesson in zip(edits, batch, strict=True):
            tally.count(edit, lesson.spam)
            if edit.after != edit.before:
                changes += 1
                growth.add(lesson)
        if changes > FEW_MESSAGES and not growth.wants_refit():  # the model takes an import in while it is at hand
            from knn_milter.service.live import LiveModel

            at_hand = {edit.id: lesson.message for edit, lesson in zip(edits, batch, strict=True)}
            live = live or LiveModel(config, store, at_hand=at_hand)
            live.refresh(at_hand)
    if changes:
        encode_new_reports(config, store, is_single)
    with contextlib.suppress(Busy):
        wants_refit = bool(changes) and not is_single and growth.wants_refit()
        # Reports do not wait for another process's fit, since readers replay them.
        waits = not is_single and any(each.user == ADMINISTRATOR or each.chosen is not Chosen.NAMED for each in first)
        tally.refusal = _settle(config, store, live, wants_refit, is_single, waits)
    return tally


def settle(config: Config, store: Store) -> None:
    """Leave a working model, after examples have come by another way than `teach`."""
    with contextlib.suppress(Busy):
        _settle(config, store, None, _Growth(store).wants_refit(), is_single=False, waits=False)


class _Growth:
    """Whether new examples are too many, or too one-sided, for the model to take in step by step."""

    def __init__(self, store: Store) -> None:
        self._store, summary = store, store.summary()
        self._fitted = summary.spam, summary.examples - summary.spam
        self._is_rolled_back = max(store.generations(), default=0) > store.head().generation
        self._longest = [max(count // 10, FEW_MESSAGES) for count in reversed(store.counts())]
        self._last, self._run, self._is_one_sided = False, 0, False

    def add(self, lesson: Lesson) -> None:
        if lesson.user == ADMINISTRATOR:  # users take no steps
            self._last, self._run = lesson.spam, self._run + 1 if lesson.spam == self._last else 1
            self._is_one_sided |= self._run > self._longest[lesson.spam]

    def wants_refit(self) -> bool:
        counts = zip(self._fitted, self._store.counts(), strict=True)
        has_outgrown = any(then < _SMALL_CLASS and now > 1.25 * then for then, now in counts)
        return (has_outgrown or self._is_one_sided) and not self._is_rolled_back


def _settle(
    config: Config, store: Store, live: LiveModel | None, wants_refit: bool, is_single: bool, waits: bool
) -> str:
    """Refit or fold in, if that is due. Returns why a refit was refused."""

    def should_fit() -> bool:
        return (wants_refit or not store.summary().is_trained) and not config.model.shortfall(*store.counts())

    head = store.head()
    is_behind = head.change - head.checkpoint > (_MOST_UNFOLDED if is_single else FEW_MESSAGES)
    if should_fit() or is_behind or (not is_single and may_have_new_suspects(store)):
        with store.modelling(waits):
            from knn_milter.service import maintain

            if should_fit():
                with contextlib.suppress(TooFewExamples):  # without the users who are set aside
                    return maintain.refit(config, store)
            maintain.fold_in(config, store, live)
    return ""


def may_have_new_suspects(store: Store) -> bool:
    """Whether the claims that the stored model has yet to take in are enough to set some user aside."""
    strikes = store.strikes()
    unjudged: list[Example] = store.changed_since(store.head().checkpoint)
    claims = Counter(claim.user for example in unjudged for claim in example.claims if claim.user != ADMINISTRATOR)
    before = ((strikes.get(user_key(user), 0), count) for user, count in claims.items())
    return any(points < MOST_STRIKES <= points + count * STRIKE for points, count in before)
