"""Features that are extracted once, for an evaluation's many fits. Each has other keywords and retired rules."""

import itertools
from collections.abc import Iterator, Sequence

from knn_milter.config import Config
from knn_milter.extract.features import Adapter, Features, Recipe
from knn_milter.extract.rules import load_rules
from knn_milter.mail.message import Message
from knn_milter.model.example import Example
from knn_milter.nightly.extraction import Extracted, Fetch, Method, as_arrays, features_in
from knn_milter.parallel import batches, map_forked
from knn_milter.signals.completing import Completer

_BATCH = 500
_MOST_BYTES = 2 << 30  # mail beyond this is extracted each time that it is wanted
_OVERHEAD = 4000  # bytes of Python's for each message


class KeptFeatures:
    def __init__(self, config: Config, fetch: Fetch) -> None:
        self._method = Method(Recipe(load_rules(config.rules), config.authserv_ids), Completer.of(config))
        self._fetch, self._room = fetch, _MOST_BYTES
        self._kept: dict[str, Features] = {}

    def of(self, ids: Sequence[str]) -> Iterator[Features]:
        """With no keywords and no rule retired. Their messages have no bodies."""
        kept = [self._kept.get(name) for name in ids]
        missing = [name for name, features in zip(ids, kept, strict=True) if features is None]
        copies = ((batch, self._fetch(list(batch))) for batch in batches(missing, _BATCH))
        fresh = itertools.chain.from_iterable(map_forked(_to_keep, self._method, copies))
        for name, features in zip(ids, kept, strict=True):
            yield features or self._keep(name, next(fresh))

    def arrays(self, examples: Sequence[Example], recipe: Recipe) -> Iterator[Extracted]:
        """As `extract` gives them."""
        adapted = map(Adapter(recipe).adapted, self.of([example.id for example in examples]))
        for batch in batches(examples, _BATCH):
            yield as_arrays(recipe, itertools.islice(adapted, len(batch)), len(batch))

    def _keep(self, name: str, features: Features) -> Features:
        texts = (*features.content, *features.content.alternatives, features.message.head)
        self._room -= _OVERHEAD + features.ids.nbytes + sum(len(text) for text in texts if isinstance(text, bytes))
        if self._room > 0:
            self._kept[name] = features
        return features


class KeptExtractor:
    """In place of an `Extractor`, for the messages that `kept` has given."""

    def __init__(self, kept: KeptFeatures, recipe: Recipe) -> None:
        self._kept, self.adapted = kept, Adapter(recipe).adapted

    def extract(self, messages: Sequence[Message]) -> Iterator[Features]:
        return map(self.adapted, self._kept.of([message.id for message in messages]))


def _to_keep(method: Method, batch: tuple[Sequence[str], Sequence[bytes | None]]) -> list[Features]:
    ids, copies = batch
    mail = []
    for name, features in zip(ids, features_in(method, copies), strict=True):
        features.message, features.ids = features.message.without_body(name), features.ids.copy()
        features.attributes, features.bounds = features.attributes.copy(), features.bounds.copy()
        mail.append(features)
    return mail
