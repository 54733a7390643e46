"""A classifier that keeps up with the store.

`learn` only stores an example. Each reader takes the stored model and replays the changes made since, in order, so
all readers agree without talking to one another.
"""

import threading
from collections.abc import Callable, Mapping

from knn_milter.classify.classifier import Classifier, IndexFactory
from knn_milter.config import Config
from knn_milter.extract.message import Message, read_message
from knn_milter.model.generation import Generation
from knn_milter.store import Store, unpack

_BATCH = 200


class Live:
    def __init__(
        self,
        config: Config,
        store: Store | None,
        make_index: IndexFactory | None = None,
        advance: Callable[[int], object] = lambda changes: None,
    ) -> None:
        self._config, self._store, self._make_index, self._advance = config, store, make_index, advance
        self._lock = threading.Lock()
        self.change = 0
        if store is None:
            self.classifier = Classifier(config, Generation(), make_index)
        else:
            self._load(store)

    def refresh(self, at_hand: Mapping[str, Message] | None = None) -> None:
        """Take up new examples and models.

        An import passes the messages that it has `at_hand`, by id. It stores the model afterwards, so it need not agree
        with other readers, and learns a flipped one again rather than start afresh.
        """
        if store := self._store:
            with self._lock:
                head = store.head()
                if head[:2] != self._base or not self._replay(store, self.classifier, at_hand or {}):
                    self._load(store)

    def _load(self, store: Store) -> None:
        """The old classifier serves until the new one has caught up."""
        self._base: tuple[int, ...] = ()
        head, stored = store.model()
        with store.explained():
            generation = Generation.from_bytes(stored) if stored else Generation()
        classifier = Classifier(self._config, generation, self._make_index)
        self.change = head.checkpoint
        self._replayed: set[str] = set()
        self._replay(store, classifier, {}, fresh=True)
        self.classifier, self._base = classifier, head[:2]

    def _replay(
        self, store: Store, classifier: Classifier, at_hand: Mapping[str, Message], fresh: bool = False
    ) -> bool:
        """False if an example has changed again: its first change can only be undone by starting afresh."""
        while changes := store.changes(self.change, _BATCH):
            for change, name, example, copy in changes:
                if name in self._replayed and not fresh and name not in at_hand:
                    return False
                if example:
                    classifier.learn(example, at_hand.get(name) or _unpacked(store, copy))
                    self._replayed.add(name)
                else:
                    classifier.withdraw(name)
                self.change = change
            self._advance(len(changes))
            if len(changes) < _BATCH:
                break
        return True


def _unpacked(store: Store, copy: bytes) -> Message:
    with store.explained():
        return read_message(unpack(copy))
