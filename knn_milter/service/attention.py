"""What needs the administrator's attention, as far as `state_dir` tells."""

import contextlib
import time
from collections.abc import Collection, Iterator
from typing import NamedTuple

from knn_milter.config import Config
from knn_milter.store import Store
from knn_milter.store.history import own_history
from knn_milter.store.troubles import read_troubles
from knn_milter.text import when

_LONGEST_GAP = 2 * 86400  # between nights


class Concern(NamedTuple):
    topic: str
    problem: str
    cure: str


def concerns(config: Config, store: Store, suspects: Collection[str]) -> Iterator[Concern]:
    yield from _of_model(config, store)
    for text, at in read_troubles(config.state_dir).items():
        yield Concern("DNS", f"As of {when(at)}, {text}.", "`knn-milter doctor` tries the resolvers and the lists.")
    for user in sorted(suspects):
        problem = f"{user} is set aside: their reports act for no one else."
        yield Concern("reports", problem, "Read their reports, and undo them if they are wrong.")
    with contextlib.closing(own_history(config)) as history:
        if trouble := history.trouble():
            yield Concern("history", f"Nothing is added: {trouble}.", f"Make room on the disk of {config.state_dir}.")
    if config.cluster.database and (waiting := store.count_waiting()):
        yield Concern("cluster", f"{waiting} reports wait for the cluster's database.", "`knn-milter status` says why.")
    if failed := len(list(config.state_dir.glob("reports/*.failed"))):
        cure = f"Dovecot's log says why. They are the .failed files in {config.state_dir / 'reports'}."
        yield Concern("Dovecot", f"{failed} of the users' reports could not be learned.", cure)


def _of_model(config: Config, store: Store) -> Iterator[Concern]:
    spam, ham = store.counts()
    if config.model.shortfall(spam, ham):
        problem = (
            f"There are only {spam} spam and {ham} ham examples, and a model takes {config.model.min_examples} of each."
        )
        yield Concern("model", problem, "Teach it sorted mail: `knn-milter learn --junk-in FOLDER --ham FOLDER`.")
    elif not store.summary().is_trained:
        yield Concern("model", "No model has been fitted.", "Run `knn-milter maintain`.")
    elif (night := store.clock()) and night < time.time() - _LONGEST_GAP:
        cure = "See `journalctl -u knn-milter-maintain`, and run `knn-milter maintain`."
        yield Concern("night", f"The nightly job has not run since {when(night)}.", cure)
    if refusal := store.refusal():
        cure = "Correct the labels that the audit doubts, or overrule the gate with `knn-milter maintain --force`."
        yield Concern("model", f"A new model was refused on {when(refusal[0])}: {refusal[1]}.", cure)
