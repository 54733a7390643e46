"""From examples to a candidate generation. Touches no store, so that `evaluate` can call it too."""

import dataclasses
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from knn_milter.config import Config
from knn_milter.errors import UserError
from knn_milter.example import Example
from knn_milter.extract.attributes import commonest_words
from knn_milter.extract.features import Recipe
from knn_milter.extract.rules import load_rules, rule_costs
from knn_milter.extract.tokens import BITS, FAMILIES, PAIRS
from knn_milter.knn.arrays import Flags, Floats, Integers
from knn_milter.model.generation import NAME, Generation
from knn_milter.model.reports import REPORT, report_row
from knn_milter.model.scale import to_margin, to_vote
from knn_milter.model.threshold import choose_threshold
from knn_milter.model.training import FOLDS, train
from knn_milter.model.weights import BLEND, PRUNED, ROWS
from knn_milter.nightly.engine import LOCAL, Engine
from knn_milter.nightly.extraction import Extracted, Fetch, extract, joined, sample_contents
from knn_milter.nightly.placing import Points, held_out_margins, labels_of, place_all
from knn_milter.nightly.prune import class_counts, mark_no_rules_fired, prune, steadied
from knn_milter.nightly.references import choose_references
from knn_milter.parallel import cores

TESTED = 5000
_MOST_REPORTS = 50_000
_PAPER_THETA = 0.7
_CONTRADICTED = -0.3  # an imported label with a worse held-out margin is taken for a mistake
_NOISY = 0.004  # a share of mistaken labels
_OLDEST_TRUST = 0.4
_LONE_REPORT_TRUST = 0.03
_RUNS = 20 * FOLDS


class Candidate(NamedTuple):
    generation: Generation
    summary: dict[str, Any]
    fitted: list[Example]  # those that the weights were fitted on, in order of arrival
    points: Points  # of those first, then of the older ones
    margins: Floats  # of the fitted ones, held out


def fit(
    config: Config, examples: Sequence[Example], fetch: Fetch, engine: Engine = LOCAL,
    earlier_costs: Mapping[str, float] | None = None, time_rules: bool = False,
) -> Candidate:  # fmt: skip
    """Without `time_rules`, rules cost what they did earlier, or else nothing."""
    fitted, older = _window(config, examples)
    spam = np.array([example.spam for example in fitted])
    recent_spam = [example for example in fitted if example.spam][-5000:]
    keywords = commonest_words(sample_contents(recent_spam, fetch, config.authserv_ids, 500))
    recipe = Recipe(load_rules(config.rules), config.authserv_ids, keywords)
    data = joined(extract(fitted, fetch, recipe, engine))
    costs = {rule.name: (earlier_costs or {}).get(rule.name, 0.0) for rule in recipe.rules}
    if time_rules:
        measured = rule_costs(recipe.rules, sample_contents(fitted, fetch, config.authserv_ids, 256))
        costs = steadied(measured, earlier_costs or {})

    generation, points, usable, pruned = _fit_weights(config, recipe, fitted, data, costs)
    reports = _reports(generation, fitted, data)
    del data
    pieces, done = [points], 0
    for batch in extract(older, fetch, dataclasses.replace(recipe, retired=frozenset(generation.retired)), engine):
        these, done = older[done : done + len(batch.bounds)], done + len(batch.bounds)
        labels = np.array([example.spam for example in these])
        pieces.append(Points(*place_all(generation, batch), labels, np.full(len(these), -1)))
        reports += _reports(generation, these, batch)
    points = Points(*map(np.concatenate, zip(*pieces, strict=True)))

    everyone = [*fitted, *older]
    reported, rightness = (
        np.array([example.is_reported for example in everyone]),
        points.priors * labels_of(points.spam),
    )
    usable = np.concatenate([usable, (reported | (rightness > _CONTRADICTED) | generation.paper)[len(fitted) :]])
    chosen, condensation = choose_references(config, points, usable, reported & (rightness < 0.3), engine)
    margins = held_out_margins(config, points, chosen, np.arange(len(fitted)))

    generation.references, generation.labels = points.vectors[chosen], labels_of(points.spam[chosen])
    generation.names = np.array([everyone[row].id for row in np.flatnonzero(chosen)], NAME)
    reports.sort(key=lambda report: report[0])
    generation.reports = np.array([row for _, row in reports[-_MOST_REPORTS:]], REPORT)
    tested = np.argsort([example.change for example in fitted])[-TESTED:]
    generation.tested, generation.tested_margins = np.array([fitted[row].id for row in tested], NAME), margins[tested]
    if generation.paper:
        generation.threshold = to_margin(_PAPER_THETA)
    else:
        generation.threshold = choose_threshold(margins[~spam], margins[spam], config.model.false_positive_rate)
    summary = {
        "published": time.time(),
        "classifier": config.model.classifier,
        "examples": len(examples),
        "spam": int(points.spam.sum()),
        "doubtful_labels": int((~usable).sum()),
        "references": len(generation.references),
        "theta": to_vote(generation.threshold),
        "rules_timed": time_rules or bool(earlier_costs),
        "condensation": condensation,
    }
    return Candidate(generation, summary | pruned, fitted, points, margins)


def _recency(example: Example) -> float:
    return example.learned if example.is_reported else example.arrival


def _window(config: Config, examples: Sequence[Example]) -> tuple[list[Example], list[Example]]:
    """The newest examples, in order of arrival, and the rest. A scarce class may fill half of the window."""
    spam, ham = (sorted((each for each in examples if each.spam == label), key=_recency) for label in (True, False))
    if why := config.model.shortfall(len(spam), len(ham)):
        raise UserError(why)
    size = config.nightly.fit_examples
    newest_spam = max(size // 2, size - len(ham))
    newest_ham = size - min(newest_spam, len(spam))
    fitted = sorted(spam[-newest_spam:] + ham[-newest_ham:], key=lambda example: (example.arrival, example.id))
    return fitted, (spam[:-newest_spam] + ham[:-newest_ham])[::-1]


def _fit_weights(
    config: Config, recipe: Recipe, examples: list[Example], data: Extracted, costs: Mapping[str, float]
) -> tuple[Generation, Points, Flags, dict[str, Any]]:
    """Two fits. The first, on random folds, finds mistaken labels and useless features; the second omits them."""
    size, random = len(examples), np.random.default_rng(config.nightly.seed)
    spam = np.array([example.spam for example in examples])
    recency = np.array([_recency(example) for example in examples])
    trust = (_OLDEST_TRUST ** (1 - np.searchsorted(np.sort(recency), recency, "right") / size)).astype(np.float32)
    orders = np.stack([random.permutation(size) for _ in range(7)])

    folds = random.permutation(size) % FOLDS
    first = train(data.ids, data.bounds, spam, folds, trust, np.zeros(ROWS, np.bool_), orders[:2], cores())
    counts = class_counts(data.ids, data.bounds, spam, FAMILIES << BITS)
    pruning = prune(config.nightly.prune, recipe, data, spam, folds, first, counts, costs)
    mark_no_rules_fired(recipe.rules, pruning.retired, data)
    paper = config.model.classifier == "paper"
    margins, reported = first.axes @ BLEND, np.array([example.is_reported for example in examples])
    usable = _believed(margins, spam) | reported | paper
    # Near copies follow a report anyway, so the weights need not bend to reported spam that looks like ham.
    trust[reported & spam & (margins < 0)] *= _LONE_REPORT_TRUST

    folds = _folds(spam)
    final = train(data.ids, data.bounds, spam, folds, trust * usable, pruning.features, orders[2:], cores())
    generation = Generation(
        trained=True,
        paper=paper,
        unfamiliar=0.0 if paper else min(float(np.quantile(final.familiar, 0.01)), 0.5),
        examples=int(usable.sum()),
        keywords=recipe.keywords,
        retired=pruning.retired,
        table=final.table,
        counts=np.stack(
            [np.where(pruning.features, PRUNED, counts.sum(0)[:ROWS]), counts[0, :ROWS]], 1, dtype=np.int32
        ),
        ranges=np.stack([data.attributes.min(0), data.attributes.max(0)]),
        common=counts[0, PAIRS << BITS :] >= max(5, (~spam).sum() // 100),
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


def _reports(generation: Generation, examples: Sequence[Example], data: Extracted) -> list[tuple[float, Any]]:
    return [
        (claim.at, report_row(example.id, data.ids[start:end], generation.common, int(sender), claim))
        for example, (start, end), sender in zip(examples, data.bounds[:, PAIRS:].tolist(), data.senders, strict=True)
        for claim in example.reports
    ]
