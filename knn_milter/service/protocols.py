"""Ways to score labelled mail with models that have not seen it."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from knn_milter.config import Config
from knn_milter.extract.features import Features
from knn_milter.model.decision import decide
from knn_milter.model.example import ADMINISTRATOR, Claim, Example
from knn_milter.model.generation import Generation
from knn_milter.model.learner import Learner
from knn_milter.model.model import Model, index_of
from knn_milter.native.arrays import Integers
from knn_milter.nightly.fit import fit
from knn_milter.nightly.keeping import KeptExtractor, KeptFeatures
from knn_milter.parallel import batches
from knn_milter.progress import progress
from knn_milter.service.corpus import Corpus, suffice
from knn_milter.verdict import Verdict

KS = (*range(1, 16), 20, 30)
_IMPORTED_PART = 5
_BATCH = 500
_NIGHTLY_GROWTH = 1.25  # with immediate feedback, a night falls whenever the examples have grown this much

Split = tuple[Sequence[int], Sequence[int]]  # what to learn and what to score, by position


class Result(NamedTuple):
    position: int
    spam: bool
    verdict: Verdict
    flagged_by_k: tuple[bool, ...]  # for each of KS


def folds(corpus: Corpus, count: int) -> list[Split]:
    return by_fold(np.array([int(example.id[:8], 16) % count for example in corpus.examples]))


def by_fold(fold: Integers) -> list[Split]:
    return [(np.flatnonzero(fold != at).tolist(), np.flatnonzero(fold == at).tolist()) for at in np.unique(fold)]


def blocks(size: int, count: int) -> list[Split]:
    """Learn all before a block, then score it."""
    edges = [size * at // count for at in range(1, count + 1)]
    return [(range(start), range(start, end)) for start, end in zip(edges, edges[1:], strict=False)]


def service_steps(size: int, count: int) -> list[Split]:
    """The first fifth is imported, and the rest scored in equal steps."""
    first = size // _IMPORTED_PART
    edges = [first + (size - first) * step // count for step in range(count + 1)]
    return [(range(first), range(start, end)) for start, end in itertools.pairwise(edges)]


class Reporting:
    """Users report each flagged ham, and every second missed spam."""

    def __init__(self) -> None:
        self._missed = 0

    def reports(self, spam: bool, is_flagged: bool) -> bool:
        if spam and not is_flagged:
            self._missed += 1
            return self._missed % 2 == 1
        return is_flagged and not spam


class _Scorer:
    """Scores by all that its learner has been taught, without the lists."""

    def __init__(self, config: Config, generation: Generation, kept: KeptFeatures) -> None:
        self._k, self._theta = config.model.k or generation.classifier.default_k, config.model.theta
        self._config = dataclasses.replace(config, model=dataclasses.replace(config.model, k=max(*KS, self._k)))
        self._extractor = KeptExtractor(kept, generation.recipe(config))
        self._index = index_of(config, generation.references)
        self.learner = Learner(config, generation, self._extractor)

    def score(self, position: int, spam: bool, features: Features) -> Result:
        generation = self.learner.generation(for_a_moment=True)
        if len(generation.references) > len(self._index):
            self._index.add(generation.references[len(self._index) :])
        model = Model(self._config, generation, self._index)
        ((_, evidence),) = model.weigh([self._extractor.adapted(features)])
        verdict, *by_k = (decide(model.with_fewer_neighbours(evidence, k), theta=self._theta) for k in (self._k, *KS))
        return Result(position, spam, verdict, tuple(each.verdict == "spam" for each in by_k))


def _scorer_for(config: Config, corpus: Corpus, kept: KeptFeatures, examples: Sequence[Example]) -> _Scorer:
    if suffice(config, examples):
        return _Scorer(config, fit(config, examples, corpus.fetch, shelf=corpus.shelf, kept=kept).generation, kept)
    scorer = _Scorer(config, Generation(), kept)
    messages = [features.message for features in kept.of([example.id for example in examples])]
    scorer.learner.learn(zip(examples, messages, strict=True))
    return scorer


def _in_turn(corpus: Corpus, kept: KeptFeatures, positions: Sequence[int]) -> Iterator[tuple[int, Features]]:
    for batch in batches(positions, _BATCH):
        yield from zip(batch, kept.of([corpus.examples[at].id for at in batch]), strict=True)


def run_splits(config: Config, corpus: Corpus, splits: Sequence[Split]) -> list[Result]:
    kept, results = KeptFeatures(config, corpus.fetch), []
    with progress("evaluating", sum(len(scored) for _, scored in splits)) as advance:
        for learned, scored in splits:
            scorer = _scorer_for(config, corpus, kept, corpus.distinct(learned))
            for at, features in _in_turn(corpus, kept, scored):
                results.append(scorer.score(at, corpus.examples[at].spam, features))
                advance(1)
    return results


def run_service(config: Config, corpus: Corpus, steps: int) -> list[Result]:
    """As a site teaches: import a fifth; then report only mistakes, with a night after each step."""
    splits, reporting, results = service_steps(len(corpus.examples), steps), Reporting(), []
    kept = KeptFeatures(config, corpus.fetch)
    learned = {corpus.examples[at].id: _taught(corpus.examples[at], is_report=False) for at in splits[0][0]}
    with progress("evaluating", sum(len(step) for _, step in splits)) as advance:
        for _, step in splits:
            scorer = _scorer_for(config, corpus, kept, list(learned.values()))
            for at, features in _in_turn(corpus, kept, step):
                example = corpus.examples[at]
                results.append(scorer.score(at, example.spam, features))
                if reporting.reports(example.spam, results[-1].verdict.verdict == "spam"):
                    learned[example.id] = _taught(example, is_report=True)
                advance(1)
    return results


def _taught(example: Example, is_report: bool) -> Example:
    return example._replace(claims=(Claim(ADMINISTRATOR, example.spam, example.arrival, is_report),))


def run_feedback(config: Config, corpus: Corpus) -> list[Result]:
    """TREC's immediate feedback: score a message, then report it."""
    kept = KeptFeatures(config, corpus.fetch)
    scorer, fitted_on, results = _Scorer(config, Generation(), kept), 0, []
    learned: dict[str, Example] = {}
    spam = 0
    with progress("evaluating", len(corpus.examples)) as advance:
        for at, features in _in_turn(corpus, kept, range(len(corpus.examples))):
            example = corpus.examples[at]
            results.append(scorer.score(at, example.spam, features))
            earlier = learned.get(example.id)
            if not earlier or earlier.spam != example.spam:
                learned[example.id] = example._replace(claims=(Claim(ADMINISTRATOR, example.spam, at, is_report=True),))
                scorer.learner.learn([(learned[example.id], features.message)])
                spam += example.spam - bool(earlier and earlier.spam)
            if len(learned) > fitted_on * _NIGHTLY_GROWTH and not config.model.shortfall(spam, len(learned) - spam):
                scorer, fitted_on = _scorer_for(config, corpus, kept, list(learned.values())), len(learned)
            advance(1)
    return results
