"""The figures of an evaluation, as plain values. Rates are in percent."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from knn_milter.errors import UserError
from knn_milter.extract.mime import read_content
from knn_milter.knn.arrays import Flags, Reals
from knn_milter.report.evaluation import KS, Corpus, Result
from knn_milter.report.metrics import misranked, missed_at, resampled

THETAS = (0.3, 0.4, 0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 0.99)
_WORST = 10


def errors(flagged: Flags, spam: Flags) -> dict[str, Any]:
    return {
        "false_positives": int(flagged[~spam].sum()),
        "false_negatives": int((~flagged[spam]).sum()),
        "ham_flagged": 100 * float(flagged[~spam].mean()),
        "spam_missed": 100 * float(1 - flagged[spam].mean()),
    }


def headline(scores: Reals, flagged: Flags, spam: Flags) -> dict[str, Any]:
    """The figures that any filter has."""
    if spam.all() or not spam.any():
        raise UserError("an evaluation takes both spam and ham among the messages that it scores")
    return {
        "spam": int(spam.sum()),
        "ham": int((~spam).sum()),
        "one_minus_auc": 100 * misranked(scores, spam),
        "one_minus_auc_interval": (100 * np.quantile(resampled(scores, spam), [0.025, 0.975])).tolist(),
        "spam_missed_at_0.1_fp": 100 * missed_at(scores, spam, 0.001),
    } | errors(flagged, spam)


def figures(corpus: Corpus, results: Sequence[Result]) -> dict[str, Any]:
    spam = np.array([result.spam for result in results], np.bool_)
    scores = np.array([result.verdict.score for result in results])
    votes = np.array([result.verdict.vote for result in results])
    flagged = np.array([result.verdict.verdict == "spam" for result in results], np.bool_)
    by_k = np.array([result.flagged_by_k for result in results])
    worst = [at for at in np.argsort(-scores) if flagged[at] and not spam[at]][:_WORST]
    worst += [at for at in np.argsort(scores) if spam[at] and not flagged[at]][:_WORST]
    return headline(scores, flagged, spam) | {
        "untrained": sum(result.verdict.reason == "untrained" for result in results),
        "unsure": sum(result.verdict.verdict == "unsure" for result in results),
        "theta": float(np.median([result.verdict.theta for result in results])),
        "by_theta": [{"theta": theta} | errors(votes >= theta, spam) for theta in THETAS],
        "by_k": [{"k": k} | errors(by_k[:, column], spam) for column, k in enumerate(KS)],
        "worst": [described(corpus, results[at].position) | {"score": scores[at]} for at in worst],
    }


def described(corpus: Corpus, position: int) -> dict[str, Any]:
    example = corpus.examples[position]
    return {
        "source": corpus.sources[position],
        "id": example.id,
        "label": "spam" if example.spam else "ham",
        "subject": read_content(corpus.message(position)).subject.decode(errors="replace"),
    }
