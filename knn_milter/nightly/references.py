"""Choose the references: the hardest condensation that loses no accuracy."""

import numpy as np

from knn_milter.config import Config
from knn_milter.knn.condense import Kept, in_rounds, serially
from knn_milter.model.classifiers import CLASSIFIERS
from knn_milter.model.summary import Condensation
from knn_milter.native.arrays import Flags
from knn_milter.nightly.engines.choice import Engine
from knn_milter.nightly.measures import misranked
from knn_milter.nightly.placing import Points, held_out_margins

_TEST_EXAMPLES = 10_000
_TOLERANCE = 1.05  # of the uncondensed model's 1 - AUC
_FEW = 500  # references that cost too little to be worth condensing


def choose_references(
    config: Config, points: Points, usable: Flags, reported: Flags, engine: Engine
) -> tuple[Flags, list[Condensation]]:
    """Which examples become references, and the size and held-out 1 - AUC of each set that was tried."""
    settings, random = config.nightly.condense, np.random.default_rng(config.nightly.seed)
    test = random.permutation(np.flatnonzero(usable & (points.folds >= 0)))[:_TEST_EXAMPLES]
    tried: list[Condensation] = []

    def measure(alpha: float | None, chosen: Flags) -> float:
        error = misranked(held_out_margins(config, points, chosen, test), points.spam[test])
        tried.append(Condensation(alpha, int(chosen.sum()), error))
        return error

    allowed = measure(None, usable) * _TOLERANCE
    classifier, are_few = CLASSIFIERS[config.model.classifier], usable.sum() <= min(_FEW, settings.max_references)
    if settings.form == "none" or classifier.keeps_every_example or are_few:
        return usable, tried

    vectors, spam = points.vectors[usable], points.spam[usable]
    most = min(settings.max_references, max(int(len(spam) * settings.max_share), _FEW))
    seeds = np.zeros(len(spam), np.bool_)
    seeds[np.flatnonzero(reported[usable])[: most // 2]] = True
    for label in (False, True):
        seeds[random.permutation(np.flatnonzero(spam == label))[: min(settings.seeds, most // 4)]] = True
    k, sets = config.model.k or classifier.default_k, []
    search = Kept(vectors[:0], np.empty(0), k, config.engine.backend, config.engine.devices)
    for alpha in settings.last_alphas:
        chosen = usable.copy()
        if settings.form == "serial":
            chosen[usable] = serially(vectors, spam, seeds, alpha, most, k)
        else:
            alphas = np.linspace(alpha, settings.first_alpha, settings.rounds)[::-1].tolist()
            chosen[usable] = in_rounds(vectors, spam, seeds, alphas, most, search, engine.condense)
        sets.append((measure(alpha, chosen), chosen))
        if sets[-1][0] <= allowed or chosen.sum() > most - settings.rounds:  # when full, a lower threshold adds nothing
            break
    return min(sets, key=lambda each: each[0])[1], tried
