"""From examples to a candidate generation. Touches no store, so that `evaluate` can call it too."""

import dataclasses
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from knn_milter.config import Config
from knn_milter.errors import UserError
from knn_milter.example import ADMINISTRATOR, Example
from knn_milter.extract.attributes import commonest_words
from knn_milter.extract.features import Recipe
from knn_milter.extract.rules import load_rules, rule_costs
from knn_milter.knn.arrays import Flags, Floats, Integers
from knn_milter.model.generation import NAME, Generation
from knn_milter.model.reports import Reports
from knn_milter.model.scale import to_margin, to_vote
from knn_milter.model.standing import plain_margins
from knn_milter.model.threshold import choose_threshold
from knn_milter.model.training import FOLDS, train, trust_for
from knn_milter.model.weights import BLEND, PRUNED, ROWS
from knn_milter.nightly.engine import LOCAL, Engine
from knn_milter.nightly.extraction import Extracted, Fetch, extract, joined, sample_contents
from knn_milter.nightly.placing import Points, held_out_margins, labels_of, place_all
from knn_milter.nightly.precedents import reported_rows, stored_rows
from knn_milter.nightly.prune import class_counts, mark_no_rules_fired, prune, steadied
from knn_milter.nightly.references import choose_references
from knn_milter.nightly.vetting import vet
from knn_milter.parallel import cores

TESTED = 5000
_PAPER_THETA = 0.7
_CONTRADICTED = -0.3  # an imported label with a worse held-out margin is taken for a mistake
_NOISY = 0.004  # a share of mistaken labels
_OLDEST_TRUST = 0.4
_MISSED = 0.5  # a margin
_MISSED_SPAM_TRUST = trust_for(0.2)
_RUNS = 20 * FOLDS


class TooFewExamples(UserError):
    """No model can be fitted."""


class Candidate(NamedTuple):
    generation: Generation
    summary: dict[str, Any]
    fitted: list[Example]  # those that the weights were fitted on, in order of arrival
    points: Points  # of those first, then of the older ones
    margins: Floats  # of the fitted ones, held out
    typical: Flags  # of the fitted ones: those that no one user could have picked
    set_aside: list[Example]  # users' examples that were not believed


def fit(
    config: Config, examples: Sequence[Example], fetch: Fetch, engine: Engine = LOCAL,
    earlier_costs: Mapping[str, float] | None = None, time_rules: bool = False,
) -> Candidate:  # fmt: skip
    """Without `time_rules`, rules cost what they did earlier, or else nothing."""
    window, older = _window(config, examples)
    keywords = commonest_words(sample_contents(_recent_spam(config, window), fetch, config.authserv_ids, 500))
    recipe = Recipe(load_rules(config.rules), config.authserv_ids, keywords)
    data = joined(extract(window, fetch, recipe, engine))
    vetting = vet(config, window, data)
    fitted, data = [each.example for each in vetting.kept], data.only([each.row for each in vetting.kept])
    spam = np.array([example.spam for example in fitted], np.bool_)
    if why := config.model.shortfall(int(spam.sum()), int((~spam).sum())):
        raise TooFewExamples(f"{why}, without those of users who are set aside")
    costs = {rule.name: (earlier_costs or {}).get(rule.name, 0.0) for rule in recipe.rules}
    if time_rules:
        measured = rule_costs(recipe.rules, sample_contents(fitted, fetch, config.authserv_ids, 256))
        costs = steadied(measured, earlier_costs or {})

    generation, points, usable, pruned = _fit_weights(
        config, recipe, fitted, np.array([each.weight for each in vetting.kept], np.float32), data, costs
    )
    likenesses = data.likenesses
    del data
    pieces, done = [points], 0
    for batch in extract(older, fetch, dataclasses.replace(recipe, retired=frozenset(generation.retired)), engine):
        these, done = older[done : done + len(batch.bounds)], done + len(batch.bounds)
        labels = np.array([example.spam for example in these])
        pieces.append(Points(*place_all(generation, batch), labels, np.full(len(these), -1)))
    points = Points(*map(np.concatenate, zip(*pieces, strict=True)))

    everyone = [*fitted, *older]
    reported, rightness = (
        np.array([example.is_reported for example in everyone]),
        points.priors * labels_of(points.spam),
    )
    is_vouched = np.array([each.is_typical for each in vetting.kept] + [not each.rests_on_few for each in older])
    usable = np.concatenate([usable, (reported | (rightness > _CONTRADICTED) | generation.paper)[len(fitted) :]])
    # Missed spam acts through its near copies, which are checked against the stored ham. The vote is not.
    is_missed_spam = reported & points.spam & (rightness < _MISSED)
    voters = usable & (generation.paper | (is_vouched & ~is_missed_spam))
    chosen, condensation = choose_references(config, points, voters, reported & (rightness < 0.3), engine)
    margins = held_out_margins(config, points, chosen, np.arange(len(fitted)))

    generation.references, generation.labels = points.vectors[chosen], labels_of(points.spam[chosen])
    generation.names = np.array([everyone[row].id for row in np.flatnonzero(chosen)], NAME)
    is_lone = np.array([example.is_reported and example.rests_on_few for example in fitted])
    generation.stored = stored_rows(fitted, likenesses, points.priors)[usable[: len(fitted)] & ~is_lone]
    tested = np.argsort([example.change for example in fitted])[-TESTED:]
    generation.tested, generation.tested_margins = np.array([fitted[row].id for row in tested], NAME), margins[tested]
    typical = is_vouched[: len(fitted)]
    if config.model.shortfall(int((typical & spam).sum()), int((typical & ~spam).sum())):
        typical = np.ones(len(fitted), np.bool_)
    of_ham, of_spam = margins[typical & ~spam], margins[typical & spam]
    if generation.paper:
        generation.threshold = to_margin(_PAPER_THETA)
    else:
        generation.threshold = choose_threshold(of_ham, of_spam, config.model.false_positive_rate)
    priors = points.priors[: len(fitted)]
    plain = plain_margins(priors[typical & ~spam], priors[typical & spam], generation.threshold)
    generation.plain_ham, generation.plain_spam = plain.ham, plain.spam
    held_out = dict(zip((example.id for example in everyone), points.priors.tolist(), strict=True))
    generation.reported = reported_rows(config, examples, fetch, held_out, vetting)
    set_aside = [example for example in window if example.id not in held_out]
    summary = {
        "published": time.time(),
        "classifier": config.model.classifier,
        "examples": len(examples),
        "spam": sum(example.spam for example in examples),
        "strikes": list(Reports(generation.reported, generation.stored[:0], ()).strikes().items()),
        "set_aside": len(set_aside),
        "doubtful_labels": int((~usable).sum()),
        "references": len(generation.references),
        "theta": to_vote(generation.threshold),
        "rules_timed": time_rules or bool(earlier_costs),
        "condensation": condensation,
    }
    return Candidate(generation, summary | pruned, fitted, points, margins, typical, set_aside)


def _recency(example: Example) -> float:
    return example.learned if example.is_reported else example.arrival


def _recent_spam(config: Config, examples: Sequence[Example]) -> list[Example]:
    """By the administrator's word if there is enough of that, since the users' have yet to be vetted."""
    spam = [example for example in examples if example.spam]
    imported = [
        example
        for example in examples
        if any(claim.spam and claim.user == ADMINISTRATOR for claim in example.claims)
        and (example.spam or example.rests_on_few)
    ]
    return (imported if len(imported) >= config.model.min_examples else spam)[-5000:]


def _by_priority(examples: Sequence[Example], most_a_user: int) -> list[Example]:
    """The newest last, but for a user's beyond so many, which come first: no one may crowd the others out."""
    taken: Counter[str] = Counter()
    within: list[Example] = []
    beyond: list[Example] = []
    for example in sorted(examples, key=lambda each: _recency(each.before_its_flip()))[::-1]:
        user = example.before_its_flip().claims[-1].user
        taken[user] += 1
        (beyond if user != ADMINISTRATOR and taken[user] > most_a_user else within).append(example)
    return (within + beyond)[::-1]


def _window(config: Config, examples: Sequence[Example]) -> tuple[list[Example], list[Example]]:
    """The newest examples, in order of arrival, and the rest. A scarce class may fill half of the window."""
    size = config.nightly.fit_examples
    spam, ham = (
        _by_priority([each for each in examples if each.before_its_flip().spam == label], size // 8)
        for label in (True, False)
    )
    as_labelled = sum(example.spam for example in examples)
    why = config.model.shortfall(as_labelled, len(examples) - as_labelled)
    if why and config.model.shortfall(len(spam), len(ham)):
        raise TooFewExamples(why)
    newest_spam = max(size // 2, size - len(ham))
    newest_ham = size - min(newest_spam, len(spam))
    fitted = sorted(spam[-newest_spam:] + ham[-newest_ham:], key=lambda example: (example.arrival, example.id))
    return fitted, (spam[:-newest_spam] + ham[:-newest_ham])[::-1]


def _fit_weights(
    config: Config,
    recipe: Recipe,
    examples: list[Example],
    weights: Floats,
    data: Extracted,
    costs: Mapping[str, float],
) -> tuple[Generation, Points, Flags, dict[str, Any]]:
    """Two fits. The first, on random folds, finds mistaken labels and useless features; the second omits them."""
    size, random = len(examples), np.random.default_rng(config.nightly.seed)
    spam = np.array([example.spam for example in examples])
    recency = np.array([_recency(example) for example in examples])
    trust = (_OLDEST_TRUST ** (1 - np.searchsorted(np.sort(recency), recency, "right") / size)).astype(np.float32)
    trust *= weights
    orders = np.stack([random.permutation(size) for _ in range(7)])

    reported = np.array([example.is_reported for example in examples])
    # Reports of one campaign would vouch for one another, so the first fit goes without them if it can.
    is_spared = reported & spam & (np.count_nonzero(reported & spam) <= np.count_nonzero(~reported & spam))
    folds = random.permutation(size) % FOLDS
    first = train(data.ids, data.bounds, spam, folds, trust * ~is_spared, np.zeros(ROWS, np.bool_), orders[:2], cores())
    counts = class_counts(data.ids, data.bounds, spam, ROWS)
    pruning = prune(config.nightly.prune, recipe, data, spam, folds, first, counts, costs)
    mark_no_rules_fired(recipe.rules, pruning.retired, data)
    paper = config.model.classifier == "paper"
    margins = first.axes @ BLEND
    usable = _believed(margins, spam) | reported | paper
    # Near copies follow a report anyway, so the weights need not bend to reported spam that looks like ham.
    was_missed = reported & spam & (margins < np.where(is_spared, _MISSED, 0))
    trust[was_missed] *= np.minimum(_MISSED_SPAM_TRUST / weights[was_missed], 1)

    folds = _folds(spam)
    final = train(data.ids, data.bounds, spam, folds, trust * usable, pruning.features, orders[2:], cores())
    generation = Generation(
        trained=True,
        paper=paper,
        false_positive_rate=config.model.false_positive_rate,
        unfamiliar=0.0 if paper else min(float(np.quantile(final.familiar, 0.01)), 0.5),
        examples=int(usable.sum()),
        keywords=recipe.keywords,
        retired=pruning.retired,
        table=final.table,
        counts=np.stack([np.where(pruning.features, PRUNED, counts.sum(0)), counts[0]], 1, dtype=np.int32),
        ranges=np.stack([data.attributes.min(0), data.attributes.max(0)]),
    )
    return generation, Points(*place_all(generation, data, final.axes), spam, folds), usable, pruning.summary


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
        runs = min(members.sum(), _RUNS)
        folds[members] = np.arange(members.sum()) * runs // members.sum() % FOLDS
    return folds
