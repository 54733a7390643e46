"""How accurate the filter is on labelled mail. Rates are in percent."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct, field
from msgspec.structs import asdict

from knn_milter.config import Config
from knn_milter.errors import UserError
from knn_milter.model.example import label_of
from knn_milter.native.arrays import Flags, Reals
from knn_milter.nightly.measures import misranked, missed_at, resampled
from knn_milter.service.corpus import Corpus, suffice
from knn_milter.service.protocols import KS, Result, blocks, folds, run_feedback, run_service, run_splits

THETAS = (0.3, 0.4, 0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 0.99)
_WORST = 10


class ErrorRates(Struct, frozen=True):
    false_positives: int
    false_negatives: int
    ham_flagged: float
    spam_missed: float


class AtTheta(ErrorRates, frozen=True):
    theta: float


class AtK(ErrorRates, frozen=True):
    k: int


class Headline(ErrorRates, frozen=True):
    """The figures that any filter has."""

    spam: int
    ham: int
    one_minus_auc: float
    one_minus_auc_interval: tuple[float, float]
    spam_missed_at_one_in_1000: float = field(name="spam_missed_at_0.1_fp")


class Mistake(Struct, frozen=True):
    source: str
    id: str
    label: str
    subject: str
    score: float


class Evaluation(Headline, frozen=True):
    protocol: str
    untrained: int  # messages that met an untrained model
    unsure: int
    theta: float  # the median
    by_theta: list[AtTheta]
    by_k: list[AtK]
    worst: list[Mistake]


def evaluate(config: Config, corpus: Corpus, protocol: str, parts: int) -> Evaluation:
    if not suffice(config, corpus.examples):
        raise UserError(f"an evaluation takes at least {config.model.min_examples} examples of each class")
    if protocol == "feedback":
        return _evaluation(corpus, protocol, run_feedback(config, corpus))
    if protocol == "service":
        return _evaluation(corpus, protocol, run_service(config, corpus, parts))
    splits = folds(corpus, parts) if protocol == "folds" else blocks(len(corpus.examples), parts)
    return _evaluation(corpus, protocol, run_splits(config, corpus, splits))


def _error_rates(flagged: Flags, spam: Flags) -> ErrorRates:
    return ErrorRates(
        false_positives=int(flagged[~spam].sum()),
        false_negatives=int((~flagged[spam]).sum()),
        ham_flagged=100 * float(flagged[~spam].mean()),
        spam_missed=100 * float(1 - flagged[spam].mean()),
    )


def headline(scores: Reals, flagged: Flags, spam: Flags) -> Headline:
    if spam.all() or not spam.any():
        raise UserError("an evaluation takes both spam and ham among the messages that it scores")
    low, high = (100 * np.quantile(resampled(scores, spam), [0.025, 0.975])).tolist()
    return Headline(
        **asdict(_error_rates(flagged, spam)),
        spam=int(spam.sum()),
        ham=int((~spam).sum()),
        one_minus_auc=100 * misranked(scores, spam),
        one_minus_auc_interval=(low, high),
        spam_missed_at_one_in_1000=100 * missed_at(scores, spam, 0.001),
    )


def _evaluation(corpus: Corpus, protocol: str, results: Sequence[Result]) -> Evaluation:
    spam = np.array([result.spam for result in results], np.bool_)
    scores = np.array([result.verdict.score for result in results])
    votes = np.array([result.verdict.vote for result in results])
    flagged = np.array([result.verdict.verdict == "spam" for result in results], np.bool_)
    by_k = np.array([result.flagged_by_k for result in results])
    worst = [at for at in np.argsort(-scores) if flagged[at] and not spam[at]][:_WORST]
    worst += [at for at in np.argsort(scores) if spam[at] and not flagged[at]][:_WORST]
    return Evaluation(
        **asdict(headline(scores, flagged, spam)),
        protocol=protocol,
        untrained=sum(result.verdict.reason == "untrained" for result in results),
        unsure=sum(result.verdict.verdict == "unsure" for result in results),
        theta=float(np.median([result.verdict.theta for result in results])),
        by_theta=[AtTheta(**asdict(_error_rates(votes >= theta, spam)), theta=theta) for theta in THETAS],
        by_k=[AtK(**asdict(_error_rates(by_k[:, column], spam)), k=k) for column, k in enumerate(KS)],
        worst=[_mistake(corpus, results[at]) for at in worst],
    )


def _mistake(corpus: Corpus, result: Result) -> Mistake:
    at = result.position
    example_id, score = corpus.examples[at].id, float(result.verdict.score)
    return Mistake(corpus.sources[at], example_id, label_of(result.spam), corpus.subject(at), score)
