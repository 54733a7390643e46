"""Score labelled mail with models that have not seen it, using the milter's own classifier."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from knn_milter.classify import Classifier
from knn_milter.config import Config
from knn_milter.example import Claim, Example
from knn_milter.extract.message import Message
from knn_milter.knn.arrays import Integers
from knn_milter.model.generation import Generation
from knn_milter.progress import progress
from knn_milter.store import message_in, pack
from knn_milter.verdict import Verdict

KS = (*range(1, 16), 20, 30)
_NIGHTLY_GROWTH = 1.25  # with immediate feedback, a night falls whenever the examples have grown this much

Split = tuple[Sequence[int], Sequence[int]]  # what to learn and what to score, by position


class Corpus(NamedTuple):
    """Labelled mail in order of arrival. One message may be in it twice."""

    examples: list[Example]
    sources: list[str]
    fetch: Callable[[list[str]], list[bytes | None]]

    def message(self, position: int) -> Message:
        return message_in(*self.fetch([self.examples[position].id]))

    def distinct(self, positions: Iterable[int]) -> list[Example]:
        return list({self.examples[at].id: self.examples[at] for at in positions}.values())


class Result(NamedTuple):
    position: int
    spam: bool
    verdict: Verdict
    flagged_by_k: tuple[bool, ...]  # for each of KS


Fit = Callable[[Sequence[Example]], Generation]


def folds(corpus: Corpus, count: int) -> list[Split]:
    return by_fold(np.array([int(example.id[:8], 16) % count for example in corpus.examples]))


def by_fold(fold: Integers) -> list[Split]:
    return [(np.flatnonzero(fold != at).tolist(), np.flatnonzero(fold == at).tolist()) for at in np.unique(fold)]


def blocks(size: int, count: int) -> list[Split]:
    """Learn all before a block, then score it."""
    edges = [size * at // count for at in range(1, count + 1)]
    return [(range(start), range(start, end)) for start, end in zip(edges, edges[1:], strict=False)]


class _Scorer:
    def __init__(self, config: Config, generation: Generation) -> None:
        self._k = config.model.neighbours
        widest = dataclasses.replace(config.model, k=max(*KS, self._k))
        self.classifier = Classifier(dataclasses.replace(config, model=widest), generation)

    def score(self, position: int, spam: bool, message: Message) -> Result:
        classifier = self.classifier
        evidence = classifier.weigh(message)
        verdict, *by_k = (classifier.decide(classifier.with_fewer_neighbours(evidence, k)) for k in (self._k, *KS))
        return Result(position, spam, verdict, tuple(each.verdict == "spam" for each in by_k))


def run_splits(config: Config, corpus: Corpus, splits: Sequence[Split], fit: Fit) -> list[Result]:
    results = []
    with progress("evaluating", sum(len(scored) for _, scored in splits)) as advance:
        for learned, scored in splits:
            examples = corpus.distinct(learned)
            scorer = _Scorer(config, fit(examples) if suffice(config, examples) else Generation())
            if not scorer.classifier.generation.trained:
                scorer.classifier.learn((corpus.examples[at], corpus.message(at)) for at in learned)
            for at in scored:
                results.append(scorer.score(at, corpus.examples[at].spam, corpus.message(at)))
                advance(1)
    return results


def run_feedback(config: Config, corpus: Corpus, fit: Fit) -> list[Result]:
    """TREC's immediate feedback: score a message, then report it."""
    scorer, fitted_on, results = _Scorer(config, Generation()), 0, []
    learned: dict[str, Example] = {}
    counts = [0, 0]
    with progress("evaluating", len(corpus.examples)) as advance:
        for at, example in enumerate(corpus.examples):
            message = corpus.message(at)
            results.append(scorer.score(at, example.spam, message))
            earlier = learned.get(example.id)
            if not earlier or earlier.spam != example.spam:
                learned[example.id] = example._replace(claims=(Claim("", example.spam, at, True),))
                scorer.classifier.learn([(learned[example.id], message)])
                counts[example.spam] += 1
                counts[not example.spam] -= earlier is not None
            if len(learned) > fitted_on * _NIGHTLY_GROWTH and not config.model.shortfall(*counts[::-1]):
                scorer, fitted_on = _Scorer(config, fit(list(learned.values()))), len(learned)
            advance(1)
    return results


def suffice(config: Config, examples: Sequence[Example]) -> bool:
    spam = sum(example.spam for example in examples)
    return not config.model.shortfall(spam, len(examples) - spam)


def in_memory(mail: Iterable[tuple[str, Message, bool]]) -> Corpus:
    """A corpus of (source, message, is spam), as if it had been imported."""
    examples: list[Example] = []
    sources = []
    copies: dict[str, bytes] = {}
    for source, message, spam in mail:
        examples.append(Example(message.id, len(examples), message.arrival(), (Claim("", spam, 0, False),)))
        sources.append(source)
        copies.setdefault(examples[-1].id, pack(message))
    return Corpus(examples, sources, lambda ids: [copies[name] for name in ids])
