"""A worker's classifier: warm before it is used, and kept up with the store."""

import contextlib
import functools
import os
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from knn_milter.classify import Classifier, Live
from knn_milter.config import Config
from knn_milter.example import Claim, Example
from knn_milter.extract.message import read_message
from knn_milter.knn import Index
from knn_milter.knn.arrays import MakeIndex
from knn_milter.milter import heap, log
from knn_milter.milter.scanner import Failure, guarded
from knn_milter.policy import Policy
from knn_milter.store import Store

_REFRESH_SECONDS = 0.2
# It takes every path that has a kernel of its own, so that no real message waits for the compiler.
_WARM_UP = (
    "From: Desk <desk@example.com>\nSubject: Caf\u00e9\nContent-Type: text/html; charset=utf-8\n\n"
    '<p>W\u200barm &amp; ready, with words enough to count as a report: <a href="https://example.com/">go</a></p>\n'
).encode()


def warm(classifier: Classifier) -> Classifier:
    classifier.decide(classifier.weigh(read_message(_WARM_UP)))
    return classifier


def _load_kernels(config: Config) -> None:
    """Before the fork, so that the workers share their memory. A process that has touched a GPU cannot fork."""
    classifier = Live(config, None, functools.partial(Index, backend="cpu")).classifier
    message = read_message(_WARM_UP)
    classifier.learn([(Example(message.id, 1, 0.0, (Claim("", True, 0.0, is_report=True),)), message)])
    warm(classifier)


@dataclass(frozen=True)
class Setup:
    """All that a reload replaces. Loading it checks the lists and the rules, but not the store."""

    config: Config
    policy: Policy

    @classmethod
    def load(cls, config: Config) -> "Setup":
        policy = Policy(config)
        _load_kernels(config)
        heap.release()
        heap.unmap_compiler()
        return cls(config, policy)


def compile_apart(config: Config) -> None:
    """Have a child fill the caches, since a compiler never gives its memory back. `Setup.load` reports any fault."""
    with contextlib.suppress(OSError):
        if child := os.fork():
            os.waitpid(child, 0)
            return
        try:
            _load_kernels(config)
        finally:
            os._exit(0)


class Knowledge:
    def __init__(self, config: Config, with_store: bool, make_index: MakeIndex) -> None:
        self._file = config.state_dir / "data.mdb"
        self._store = _open(config.state_dir) if with_store else None
        self._identity = self._file_identity()
        self._live = Live(config, self._store, make_index)
        self.classifier = warm(self._live.classifier)
        self.model = self._store.summary() if self._store else None
        self.stale = False  # the store can no longer be followed, so another worker should open it afresh
        heap.release()
        if with_store:
            threading.Thread(target=self._follow, daemon=True).start()

    def _file_identity(self) -> int | None:
        with contextlib.suppress(OSError):
            return self._file.stat().st_ino
        return None

    def _follow(self) -> None:
        while not self.stale:
            time.sleep(_REFRESH_SECONDS)
            if self._file_identity() != self._identity:
                log.warning(f"{self._file} was created, removed or replaced")
                self.stale = True
            elif isinstance(failure := guarded(self._refresh), Failure):
                log.error(f"cannot follow the store: {failure.detail}")
                self.stale = True

    def _refresh(self) -> None:
        self._live.refresh()
        if self._store and self._live.classifier is not self.classifier:
            self.classifier, self.model = warm(self._live.classifier), self._store.summary()
            heap.release()


def _open(state_dir: Path) -> Store:
    """For reading only, so that no writer can hold a worker up. A missing store is created first."""
    if not (state_dir / "data.mdb").exists():
        with Store(state_dir):
            pass
    return Store(state_dir, readonly=True)
