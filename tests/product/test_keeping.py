"""An evaluation extracts each message once, and gets the features that each of its fits would have extracted."""

from collections import Counter

import numpy as np
import pytest

from knn_milter.config import Config
from knn_milter.config.meaning import Meaning
from knn_milter.extract.features import Extractor, Recipe
from knn_milter.extract.rules import load_rules
from knn_milter.mail.message import read_message
from knn_milter.nightly import keeping
from knn_milter.nightly.engines.choice import LOCAL
from knn_milter.nightly.extraction import extract, joined
from knn_milter.service.corpus import in_memory
from knn_milter.service.evaluate import evaluate
from tests.samples import samples

CONFIG = Config(meaning=Meaning(enabled=False))


@pytest.fixture(scope="module")
def corpus():
    pairs = zip(samples(True, 100), samples(False, 100), strict=True)
    return in_memory(("", read_message(raw), raw is spam) for spam, ham in pairs for raw in (spam, ham))


@pytest.mark.parametrize("protocol", ["blocks", "folds", "service", "feedback"])
def test_each_message_is_extracted_once(corpus, protocol, monkeypatch):
    def counted(self, messages):
        counts.update(message.id for message in messages)
        return uncounted(self, messages)

    counts, uncounted = Counter(), Extractor.extract
    monkeypatch.setattr(Extractor, "extract", counted)
    evaluate(CONFIG, corpus, protocol, 3)
    assert counts == Counter(example.id for example in corpus.examples)


@pytest.mark.parametrize("room", [1 << 30, 200_000])
def test_kept_features_are_those_of_any_recipe(corpus, room, monkeypatch):
    monkeypatch.setattr(keeping, "_MOST_BYTES", room)
    kept, rules = keeping.KeptFeatures(CONFIG, corpus.fetch), load_rules(CONFIG.rules)
    plain = joined(kept.arrays(corpus.examples, Recipe(rules)))
    commonest = frozenset(rules[column].name for column in np.argsort(-plain.hits[:, :-1].sum(0))[:8])
    recipe = Recipe(rules, keywords=("your", "money", "the"), retired=commonest)

    adapted = joined(kept.arrays(corpus.examples, recipe))
    expected = joined(extract(CONFIG, corpus.examples, corpus.fetch, recipe, LOCAL))
    assert (adapted.attributes != plain.attributes).any() and (adapted.hits != plain.hits).any()
    for ours, theirs in zip(adapted, expected, strict=True):
        assert np.array_equal(ours, theirs)
