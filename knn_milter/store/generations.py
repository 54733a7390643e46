"""The generations of the model. Each method is one transaction, so a reader always finds a whole model."""

import contextlib
import fcntl
import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from knn_milter.errors import UserError
from knn_milter.store.database import Database, Transaction, create_file, number_key

_CHECKPOINT = number_key(0)


class Head(NamedTuple):
    generation: int  # in force; 0 before the first
    checkpoint: int  # the last change that its stored model has taken in
    change: int  # the last change to the examples


class Busy(UserError):
    """Another process is making a model."""


def _head(txn: Transaction) -> Head:
    return Head(txn.meta("generation"), txn.meta("checkpoint"), txn.meta("change"))


def _summaries(txn: Transaction) -> list[dict[str, Any]]:
    return [json.loads(summary) for _, summary in txn.items("summaries")]


class Generations(Database):
    def modelling(self, wait: bool = True) -> contextlib.AbstractContextManager[None]:
        """Hold this to publish, fold in or roll back. It keeps no one from storing examples or reading."""
        return self._lock("model.lock", wait)

    def maintaining(self) -> contextlib.AbstractContextManager[None]:
        return self._lock("maintain.lock", wait=False)

    @contextlib.contextmanager
    def _lock(self, name: str, wait: bool) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            with self.explained():
                create_file(self.path / name)
                file = stack.enter_context((self.path / name).open("rb+"))
            try:
                fcntl.lockf(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))  # children do not inherit this kind
            except (BlockingIOError, PermissionError):
                raise Busy(f"another run is already maintaining {self.path}; wait for it to end") from None
            yield

    def head(self) -> Head:
        with self.transaction() as txn:
            return _head(txn)

    def summary(self) -> dict[str, Any] | None:
        """Of the generation in force."""
        with self.transaction() as txn:
            summary = txn.get("summaries", number_key(txn.meta("generation")))
            return json.loads(summary) if summary else None

    def summaries(self) -> list[dict[str, Any]]:
        """Of all generations that are kept, oldest first."""
        with self.transaction() as txn:
            return _summaries(txn)

    def strikes(self) -> dict[int, int]:
        """By `user_key`, in the stored model."""
        with self.transaction() as txn:
            return dict(txn.meta("strikes", []))

    def clock(self) -> float | None:
        """When the latest night ran whose clock was believed. Before the first, when the oldest model was made."""
        with self.transaction() as txn:
            return txn.meta("clock", None) or min((each["published"] for each in _summaries(txn)), default=None)

    def set_clock(self, now: float) -> None:
        with self.transaction(write=True) as txn:
            txn.set_meta(clock=now)

    def model(self, as_fitted: bool = False) -> tuple[Head, bytes | None]:
        with self.transaction() as txn:
            head = _head(txn)
            folded = None if as_fitted else txn.get("models", _CHECKPOINT)
            return head, folded or txn.get("models", number_key(head.generation))

    def publish(self, model: bytes, summary: dict[str, Any], change: int, keep: int) -> int:
        """Put a new generation in force, fitted on the examples as of `change`. Returns its number."""
        with self.transaction(write=True) as txn:
            kept = _summaries(txn)
            txn.set_meta(clock=txn.meta("clock") or [*kept, summary][0]["published"])
            generation = kept[-1]["generation"] + 1 if kept else 1
            kept.append({"interim": False} | summary | {"generation": generation, "change": change})
            # The refits that `learn` and `forget` make go first, so that they do not crowd out the nightly ones.
            by_worth = sorted(kept[:-2], key=lambda old: not old["interim"]) + kept[-2:]
            for old in by_worth[:-keep]:
                txn.delete("models", number_key(old["generation"]))
                txn.delete("summaries", number_key(old["generation"]))
            txn.put("models", number_key(generation), model)
            txn.put("summaries", number_key(generation), json.dumps(kept[-1]).encode())
            _put_in_force(txn, kept[-1])
            needed = number_key(min(summary["change"] for summary in by_worth[-keep:]))
            for number in [number for number, _ in txn.items("changes") if number <= needed]:
                txn.delete("changes", number)
        return generation

    def fold_in(self, model: bytes, change: int, strikes: dict[int, int]) -> None:
        """Store the generation in force with the changes up to `change` learned, so that no one need replay them."""
        with self.transaction(write=True) as txn:
            txn.put("models", _CHECKPOINT, model)
            txn.set_meta(checkpoint=change, strikes=list(strikes.items()))

    def roll_back(self, generation: int | None) -> int:
        """Put a kept generation in force: by default the one before the present one."""
        with self.transaction(write=True) as txn:
            kept = {summary["generation"]: summary for summary in _summaries(txn)}
            if generation is None:
                generation = max((number for number in kept if number < txn.meta("generation")), default=None)
            if generation not in kept:
                wanted = "no earlier generation" if generation is None else f"no generation {generation}"
                raise UserError(f"there is {wanted}; those kept are: {', '.join(map(str, kept)) or 'none'}")
            _put_in_force(txn, kept[generation])
            return kept[generation]["generation"]


def _put_in_force(txn: Transaction, summary: dict[str, Any]) -> None:
    txn.delete("models", _CHECKPOINT)
    txn.set_meta(generation=summary["generation"], checkpoint=summary["change"], strikes=summary.get("strikes", []))
