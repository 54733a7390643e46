"""The weights, in two fits. The first finds mistaken labels and useless features, and the second omits them.

A third, without the newest ham, shows how ham that is yet to come will score.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from knn_milter.config import Config
from knn_milter.extract.features import Recipe
from knn_milter.model.axes import BLEND
from knn_milter.model.classifiers import CLASSIFIERS
from knn_milter.model.generation import Generation
from knn_milter.model.training import FOLDS, train, trust_for
from knn_milter.model.weights import PRUNED, ROWS
from knn_milter.native.arrays import Flags, Floats, Integers
from knn_milter.nightly.extraction import Extracted
from knn_milter.nightly.placing import Points, place_all
from knn_milter.nightly.prune import Pruning, class_counts, mark_no_rules_fired, prune
from knn_milter.nightly.vetting import Vetted
from knn_milter.parallel import cores

MISSED = 0.5  # reported spam with a lower held-out margin was missed
_MISSED_SPAM_TRUST, _HAM_LIKE_SPAM_TRUST = trust_for(0.4), trust_for(0.15)
_HAM_LIKE = -0.4
_NOISY = 0.004  # a share of mistaken labels
_FIRST_PASSES, _FINAL_PASSES, _FORWARD_PASSES = 2, 5, 3
_RUNS = 20 * FOLDS


class Weighted(NamedTuple):
    generation: Generation  # without references, precedents or theta
    points: Points  # held out
    forward: Floats  # as in `HeldOut`
    believed: Flags
    pruning: Pruning


def fit_weights(
    config: Config, recipe: Recipe, vetted: Sequence[Vetted], data: Extracted, costs: Mapping[str, float],
    is_newest_ham: Flags,
) -> Weighted:  # fmt: skip
    classifier, random = CLASSIFIERS[config.model.classifier], np.random.default_rng(config.nightly.seed)
    spam = np.array([each.example.spam for each in vetted])
    reported = np.array([each.example.is_reported for each in vetted])
    trust = np.array([each.weight for each in vetted], np.float32)
    orders = np.stack([random.permutation(len(spam)) for _ in range(_FIRST_PASSES + _FINAL_PASSES)])

    # Reports of one campaign would vouch for one another, so the first fit goes without them if it can.
    is_spared = reported & spam & (np.count_nonzero(reported & spam) <= np.count_nonzero(~reported & spam))
    folds, nothing_pruned = random.permutation(len(spam)) % FOLDS, np.zeros(ROWS, np.bool_)
    first = train(
        data.ids, data.bounds, spam, folds, trust * ~is_spared, nothing_pruned, orders[:_FIRST_PASSES], cores()
    )
    ham_counts, spam_counts = counts = class_counts(data.ids, data.bounds, spam, ROWS)
    pruning = prune(config.nightly.prune, recipe, data, spam, folds, first, counts, costs)
    mark_no_rules_fired(recipe.rules, pruning.retired, data)
    margins = first.axes @ BLEND
    believed = _believed(margins, spam) | reported | classifier.keeps_every_example
    # Near copies follow a report anyway, so the weights need not bend to reported spam that looks like ham.
    was_missed = reported & spam & (margins < np.where(is_spared, MISSED, 0))
    most_trust = np.where(margins < _HAM_LIKE, _HAM_LIKE_SPAM_TRUST, _MISSED_SPAM_TRUST)
    trust[was_missed] = np.minimum(trust, most_trust)[was_missed]

    folds = _folds(spam)
    final = train(
        data.ids, data.bounds, spam, folds, trust * believed, pruning.features, orders[_FIRST_PASSES:], cores()
    )
    older = trust * (believed & ~is_newest_ham)
    earlier = train(data.ids, data.bounds, spam, folds, older, pruning.features, orders[:_FORWARD_PASSES], cores())
    forward = np.where(is_newest_ham, earlier.axes @ BLEND, np.nan).astype(np.float32)
    del earlier
    all_counts = np.where(pruning.features, PRUNED, ham_counts + spam_counts)
    generation = Generation(
        trained=True,
        classifier_name=classifier.name,
        false_positive_rate=config.model.false_positive_rate,
        unfamiliar=classifier.least_familiar(final.familiar),
        examples=int(believed.sum()),
        keywords=recipe.keywords,
        retired=pruning.retired,
        table=final.table,
        counts=np.stack([all_counts, ham_counts], 1, dtype=np.int32),
        ranges=np.stack([data.attributes.min(0), data.attributes.max(0)]),
    )
    points = Points(*place_all(generation, data, final.axes), spam, folds)
    return Weighted(generation, points, forward, believed, pruning)


def _believed(margins: Floats, spam: Flags) -> Flags:
    """Which labels to fit on.

    A mislabelled example scores like any member of the other class, and a hard one only a little way over. So the
    examples beyond that class's median count half of the mistakes, and only if they are many are the hard ones suspect.
    """
    believed = np.ones(len(spam), np.bool_)
    for members, sign in ((spam, 1), (~spam, -1)):
        rightness = sign * margins[members]
        own, other = max(float(np.median(rightness)), 0.5), np.median(sign * margins[~members])
        if other < 0 and rightness.max() > other / 2:
            is_noisy = np.count_nonzero(rightness < other) > 1 + _NOISY / 2 * len(rightness)
            believed[members] = rightness > other + (own - other) * (0.35 if is_noisy else 0.05)
    return believed


def _folds(spam: Flags) -> Integers:
    """Each class is dealt out in runs of consecutive examples: splitting a campaign or a thread flatters a model."""
    folds = np.empty(len(spam), np.int64)
    for members in (spam, ~spam):
        runs = min(int(members.sum()), _RUNS)
        folds[members] = np.arange(members.sum()) * runs // members.sum() % FOLDS
    return folds
