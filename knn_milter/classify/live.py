"""A classifier that keeps up with the store.

`learn` only stores an example. Each reader takes the stored model and replays the changes made since, in order, so
all readers agree without talking to one another.
"""

import threading
from collections.abc import Callable, Mapping

import numpy as np

from knn_milter.classify.classifier import Classifier
from knn_milter.config import Config
from knn_milter.extract.message import Message
from knn_milter.knn.arrays import MakeIndex
from knn_milter.model.generation import Generation
from knn_milter.store import Store, message_in

_BATCH = 500


class Live:
    def __init__(
        self,
        config: Config,
        store: Store | None,
        make_index: MakeIndex | None = None,
        advance: Callable[[int], object] = lambda changes: None,
        at_hand: Mapping[str, Message] | None = None,
        takes_imports: bool = True,
    ) -> None:
        self._takes_imports = takes_imports
        self._config, self._store, self._make_index, self._advance = config, store, make_index, advance
        self._lock = threading.Lock()
        self.change = 0
        if store is None:
            self.classifier = Classifier(config, Generation(), make_index)
        else:
            self._load(store, at_hand or {})

    def refresh(self, at_hand: Mapping[str, Message] | None = None) -> None:
        """Take up new examples and models.

        An import passes the messages that it has `at_hand`, by id. It stores the model afterwards, so it need not agree
        with other readers, and learns a flipped one again rather than start afresh.
        """
        if store := self._store:
            with self._lock:
                head = store.head()
                if head[:2] != self._base or not self._replay(store, self.classifier, at_hand or {}):
                    self._load(store, at_hand or {})

    def _load(self, store: Store, at_hand: Mapping[str, Message]) -> None:
        """The old classifier serves until the new one has caught up."""
        self._base: tuple[int, ...] = ()
        head, stored = store.model()
        with store.explained():
            generation = Generation.from_bytes(stored) if stored else Generation()
        classifier = Classifier(self._config, generation, self._make_index)
        with store.explained():
            classifier.describe_reports(store.with_messages(np.unique(generation.undescribed).astype(str).tolist()))
        self.change = head.checkpoint
        self._replayed: set[str] = set()
        self._replay(store, classifier, at_hand, fresh=True)
        self.classifier, self._base = classifier, head[:2]

    def _replay(
        self, store: Store, classifier: Classifier, at_hand: Mapping[str, Message], fresh: bool = False
    ) -> bool:
        """False if an example has changed again: its first change can only be undone by starting afresh."""
        while changes := store.changes(self.change, _BATCH):
            if not fresh and any(name in self._replayed and name not in at_hand for _, name, _, _ in changes):
                return False
            for _, name, example, _ in changes:
                if example:
                    self._replayed.add(name)
                else:
                    classifier.withdraw(name)
            with store.explained():
                classifier.learn(
                    (example, at_hand.get(name) or message_in(copy))
                    for _, name, example, copy in changes
                    if example and (self._takes_imports or example.is_reported)
                )
            self.change = changes[-1][0]
            self._advance(len(changes))
            if len(changes) < _BATCH:
                break
        return True
