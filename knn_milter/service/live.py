"""A model that keeps up with the store.

`learn` only stores an example. Each reader takes the stored generation and replays the changes made since, in order,
so all readers agree without talking to one another.
"""

import functools
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from knn_milter.config import Config
from knn_milter.extract.features import Extractor
from knn_milter.knn.arrays import MakeIndex, Searchable
from knn_milter.mail.message import Message
from knn_milter.model.generation import Generation
from knn_milter.model.learner import Learner
from knn_milter.model.model import Model, index_of
from knn_milter.store import Change, Head, Store, message_in

_BATCH = 500


def _model_in(head: Head) -> tuple[int, ...]:
    return head.generation, head.checkpoint, head.models_fetched


class LiveModel:
    """For one thread. Other threads may use the models that it gives."""

    extractor: Extractor
    learner: Learner
    change: int  # the last that it has taken up
    _model: Model | None
    _index: Searchable | None

    def __init__(
        self,
        config: Config,
        store: Store,
        make_index: MakeIndex | None = None,
        advance: Callable[[int], object] = lambda changes: None,
        at_hand: Mapping[str, Message] | None = None,
        takes_imports: bool = True,
    ) -> None:
        self._config, self._store, self._advance, self._takes_imports = config, store, advance, takes_imports
        self._make_index = make_index or functools.partial(index_of, config)
        self._load(at_hand or {})

    def model(self) -> Model:
        """The same object until a refresh finds a change."""
        if self._model is None:
            generation = self.learner.generation()
            if self._index is None or len(self._index) != len(generation.references):
                self._index = self._make_index(generation.references)
            self._model = Model(self._config, generation, self._index, self._make_index)
        return self._model

    def refresh(self, at_hand: Mapping[str, Message] | None = None) -> None:
        """Take up new examples and generations.

        An import passes the messages that it has `at_hand`, by id. It stores the model afterwards, so it need not agree
        with other readers, and learns a flipped one again rather than start afresh.
        """
        at_hand, head = at_hand or {}, self._store.head()
        if _model_in(head) != self._loaded or not self._replay(at_hand, is_fresh=False):
            self._load(at_hand)

    def _load(self, at_hand: Mapping[str, Message]) -> None:
        self._loaded: tuple[int, ...] | None = None  # so that a load that fails is tried again
        self._model = self._index = None
        self._replayed: set[str] = set()
        head, stored = self._store.model()
        with self._store.explained():
            generation = Generation.from_bytes(stored) if stored else Generation()
            self.extractor = Extractor(generation.recipe(self._config))
            self.learner = Learner(self._config, generation, self.extractor, self._store.vectors)
            undescribed = np.unique(generation.undescribed).astype(str).tolist()
            self.learner.describe_reports(self._store.with_messages(undescribed))
        self.change = head.checkpoint
        self._replay(at_hand, is_fresh=True)
        self._loaded = _model_in(head)

    def _replay(self, at_hand: Mapping[str, Message], is_fresh: bool) -> bool:
        """False if an example has changed again: its first change can only be undone by starting afresh."""
        while changes := self._store.changes(self.change, _BATCH):
            if not is_fresh and any(each.id in self._replayed and each.id not in at_hand for each in changes):
                return False
            with self._store.explained():
                self._learn(changes, at_hand)
            self._model, self.change = None, changes[-1].number
            self._advance(len(changes))
            if len(changes) < _BATCH:
                break
        return True

    def _learn(self, changes: Sequence[Change], at_hand: Mapping[str, Message]) -> None:
        for change in changes:
            if change.example:
                self._replayed.add(change.id)
            else:
                self.learner.withdraw(change.id)
        self.learner.learn(
            (change.example, at_hand.get(change.id) or message_in(change.copy))
            for change in changes
            if change.example and (self._takes_imports or change.example.is_reported)
        )
