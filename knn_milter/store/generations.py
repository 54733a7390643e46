"""The generations of the model. Each method is one transaction, so a reader always finds a whole model."""

import contextlib
import fcntl
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from knn_milter.errors import UserError
from knn_milter.model.summary import Summary
from knn_milter.store.database import Database, Transaction, create_file, number_key

_CHECKPOINT = number_key(0)


class Head(NamedTuple):
    generation: int  # in force; 0 before the first
    checkpoint: int  # the last change that its stored model has taken in
    change: int  # the last change to the examples
    models_fetched: int  # in a cluster, where another model can come with the same numbers


class Busy(UserError):
    """Another process is making a model."""


def _head(txn: Transaction) -> Head:
    return Head(txn.meta("generation"), txn.meta("checkpoint"), txn.meta("change"), txn.meta("own models"))


def _summaries(txn: Transaction) -> dict[int, Summary]:
    """By generation, oldest first."""
    return {int.from_bytes(key, "big"): _decoded(record) for key, record in txn.items("summaries")}


def _decoded(record: bytes) -> Summary:
    return msgspec.json.decode(record, type=Summary)


class Generations(Database):
    def modelling(self, wait: bool = True) -> contextlib.AbstractContextManager[None]:
        """Hold this to publish, fold in or roll back. It keeps no one from storing examples or reading."""
        return self._lock("model.lock", wait)

    def maintaining(self, wait: bool = False) -> contextlib.AbstractContextManager[None]:
        return self._lock("maintain.lock", wait)

    @contextlib.contextmanager
    def _lock(self, name: str, wait: bool) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            with self.explained():
                create_file(self.path / name)
                file = stack.enter_context((self.path / name).open("rb+"))
            try:
                fcntl.lockf(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))  # children do not inherit this kind
            except BlockingIOError, PermissionError:
                raise Busy(f"another run is already maintaining {self.path}; wait for it to end") from None
            yield

    def head(self) -> Head:
        with self.transaction() as txn:
            return _head(txn)

    def summary(self) -> Summary:
        """Of the generation in force."""
        with self.transaction() as txn:
            record = txn.get("summaries", number_key(txn.meta("generation")))
            return _decoded(record) if record else Summary()

    def generations(self) -> list[int]:
        """Those that are kept, oldest first."""
        with self.transaction() as txn:
            return [int.from_bytes(key, "big") for key, _ in txn.items("summaries")]

    def summaries(self) -> list[Summary]:
        """Likewise."""
        with self.transaction() as txn:
            return list(_summaries(txn).values())

    def strikes(self) -> dict[int, int]:
        """By `user_key`, in the stored model."""
        with self.transaction() as txn:
            return dict(txn.meta("strikes", []))

    def clock(self) -> float | None:
        """When the latest night ran whose clock was believed. Before the first, when the oldest model was made."""
        with self.transaction() as txn:
            return _clock(txn)

    def set_clock(self, now: float) -> None:
        with self.transaction(write=True) as txn:
            txn.set_meta(clock=now, night=now)

    def last_night(self) -> float:
        """As `clock`, but 0 before the first."""
        with self.transaction() as txn:
            return float(txn.meta("night"))

    def refusal(self) -> tuple[float, str] | None:
        """When and why the gate last refused a model, if none has been published since."""
        with self.transaction() as txn:
            return tuple(txn.meta("refusal", ())) or None

    def note_refusal(self, at: float, why: str) -> None:
        with self.transaction(write=True) as txn:
            txn.set_meta(refusal=(at, why))

    def model(self, as_fitted: bool = False) -> tuple[Head, bytes | None]:
        with self.transaction() as txn:
            head = _head(txn)
            folded = None if as_fitted else txn.get("models", _CHECKPOINT)
            return head, folded or txn.get("models", number_key(head.generation))

    def publish(self, model: bytes, summary: Summary, keep: int) -> Summary:
        """Put a new generation in force, and keep so many in all. Returns its summary, with its number."""
        with self.transaction(write=True) as txn:
            txn.set_meta(clock=_clock(txn) or summary.published, refusal=())
            summaries = _summaries(txn)
            generation = max(summaries, default=0) + 1
            summaries[generation] = summary = replace(summary, generation=generation)
            txn.put("models", number_key(generation), model)
            txn.put("summaries", number_key(generation), msgspec.json.encode(summary))
            _put_in_force(txn, generation, summary)
            # The refits that `learn` and `forget` make go first, so that they do not crowd out the nightly ones.
            older, last_two = list(summaries)[:-2], list(summaries)[-2:]
            by_worth = sorted(older, key=lambda number: not summaries[number].interim) + last_two
            for number in by_worth[:-keep]:
                txn.delete("models", number_key(number))
                txn.delete("summaries", number_key(number))
            oldest_needed = number_key(min(summaries[number].change for number in by_worth[-keep:]))
            for key in [key for key, _ in txn.items("changes") if key <= oldest_needed]:
                txn.delete("changes", key)
        return summary

    def fold_in(self, model: bytes, change: int, strikes: dict[int, int]) -> None:
        """Store the generation in force with the changes up to `change` learned, so that no one need replay them."""
        with self.transaction(write=True) as txn:
            txn.put("models", _CHECKPOINT, model)
            txn.set_meta(checkpoint=change, strikes=list(strikes.items()))

    def roll_back(self, generation: int | None) -> int:
        """Put a kept generation in force: by default the one before the present one."""
        with self.transaction(write=True) as txn:
            kept = _summaries(txn)
            if generation is None:
                generation = max((number for number in kept if number < txn.meta("generation")), default=None)
            if generation is None or generation not in kept:
                wanted = "no earlier generation" if generation is None else f"no generation {generation}"
                raise UserError(f"there is {wanted}; those kept are: {', '.join(map(str, kept)) or 'none'}")
            _put_in_force(txn, generation, kept[generation])
            return generation


def _clock(txn: Transaction) -> float | None:
    recorded: float | None = txn.meta("clock", None)
    return recorded or next((summary.published for summary in _summaries(txn).values()), None)


def _put_in_force(txn: Transaction, generation: int, summary: Summary) -> None:
    txn.delete("models", _CHECKPOINT)
    txn.set_meta(generation=generation, checkpoint=summary.change, strikes=summary.strikes)
