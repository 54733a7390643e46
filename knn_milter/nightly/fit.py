"""From examples to a candidate generation. Touches no store, so that `evaluate` can call it too."""

import dataclasses
import functools
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from knn_milter.config import Config
from knn_milter.errors import TooFewExamples
from knn_milter.extract.attributes import commonest_words
from knn_milter.extract.encoder_files import find_encoder
from knn_milter.extract.features import Recipe
from knn_milter.extract.rules import Rule, load_rules, rule_costs
from knn_milter.model.example import Example
from knn_milter.model.generation import EXAMPLE_ID, Generation
from knn_milter.model.points import refined_points
from knn_milter.model.reports import Reports
from knn_milter.model.scale import to_vote
from knn_milter.model.standing import plain_margins
from knn_milter.model.summary import Condensation, MeaningSummary, RuleWorth, Summary
from knn_milter.model.training import share_for
from knn_milter.native.arrays import Flags, Floats
from knn_milter.nightly import window
from knn_milter.nightly.calibration import HeldOut, fair_sample, newest_ham, threshold_for
from knn_milter.nightly.encoding import Shelf, vectors_of
from knn_milter.nightly.engines.choice import LOCAL, Engine
from knn_milter.nightly.extraction import Extracted, Fetch, extract, joined, sample_contents
from knn_milter.nightly.keeping import KeptFeatures
from knn_milter.nightly.meaning import with_meaning
from knn_milter.nightly.placing import Points, held_out_margins, labels_of, with_unfitted
from knn_milter.nightly.precedents import reported_precedents, stored_precedents
from knn_milter.nightly.prune import steadied
from knn_milter.nightly.references import choose_references
from knn_milter.nightly.refining import Sample, margins_with_points, rule_shares
from knn_milter.nightly.vetting import vet
from knn_milter.nightly.weighting import MISSED, fit_weights

TESTED = 5000
_KEYWORD_SAMPLE, _TIMING_SAMPLE = 500, 256
_CONTRADICTED = -0.3  # an imported label with a worse margin is taken for a mistake
_HARD = 0.3  # a report with a worse margin is a reference from the start


class Candidate(NamedTuple):
    generation: Generation
    summary: Summary
    fitted: list[Example]  # those that the weights were fitted on, in order of arrival
    points: Points  # of those first, then of the older ones
    margins: Floats  # of the fitted ones, held out
    with_rules: Floats  # the same, with the rules' points
    typical: Flags  # of the fitted ones: those that no one user could have picked
    set_aside: list[Example]  # users' examples that were not believed


def fit(
    config: Config, examples: Sequence[Example], fetch: Fetch, engine: Engine = LOCAL,
    earlier_costs: Mapping[str, float] | None = None, time_rules: bool = False, shelf: Shelf | None = None,
    kept: KeptFeatures | None = None,
) -> Candidate:  # fmt: skip
    """Without `time_rules`, rules cost what they did earlier, or else nothing. Without a `shelf`, no meaning."""

    def extracted(some: Sequence[Example], recipe: Recipe) -> Iterator[Extracted]:
        return kept.arrays(some, recipe) if kept else extract(config, some, fetch, recipe, engine)

    newest, older = window.split(config, examples)
    sample = sample_contents(window.spam_for_keywords(config, newest), fetch, config.authserv_ids, _KEYWORD_SAMPLE)
    recipe = Recipe(load_rules(config.rules), config.authserv_ids, commonest_words(sample))
    data = joined(extracted(newest, recipe))

    vetting = vet(config, newest, data)
    fitted, data = [each.example for each in vetting.kept], data.only([each.row for each in vetting.kept])
    spam = np.array([example.spam for example in fitted], np.bool_)
    if why := config.model.shortfall(int(spam.sum()), int((~spam).sum())):
        raise TooFewExamples(f"{why}, without those of users who are set aside")

    costs = _rule_costs(config, recipe, fitted, fetch, earlier_costs or {}, time_rules)
    is_sample = fair_sample(config, fitted, np.array([each.is_typical for each in vetting.kept]))
    generation, points, forward, believed, pruning = fit_weights(
        config, recipe, vetting.kept, data, costs, newest_ham(spam, is_sample)
    )
    stored = stored_precedents(fitted, data.likenesses, points.priors, believed)
    hits, lists = data.hits, data.lists
    del data  # most of the job's memory

    everyone = [*fitted, *older]
    points = with_unfitted(points, generation, older, extracted(older, generation.recipe(config)))
    believed = np.concatenate([believed, _believed_unfitted(generation, older, points.priors[len(fitted) :])])
    typical = np.array([each.is_typical for each in vetting.kept] + [not each.rests_on_few for each in older])
    chosen, condensation = _references(config, generation, everyone, points, believed, typical, engine)

    margins = held_out_margins(config, points, chosen, np.arange(len(fitted)))
    typical = _enough_of(config, typical[: len(fitted)], spam)
    tested = np.argsort([example.change for example in fitted])[-TESTED:]
    priors = dict(zip((example.id for example in everyone), points.priors.tolist(), strict=True))
    held_out = HeldOut(margins, forward, spam, points.folds[: len(fitted)], typical, is_sample)
    generation = _calibrated(generation, held_out, points.priors[: len(fitted)])
    pull = np.array([share_for(each.weight) for each in vetting.kept], np.float32) * believed[: len(fitted)]
    shares = rule_shares(recipe.rules, Sample(margins, hits, spam, pull, typical), generation.threshold)
    generation = dataclasses.replace(generation, rule_shares=shares)
    with_rules = margins_with_points(generation, recipe.rules, margins, hits)
    generation = dataclasses.replace(
        generation,
        known_lists=tuple(np.unique(lists[(lists != 0) & ~spam & typical]).tolist()),
        references=points.vectors[chosen],
        labels=labels_of(points.spam[chosen]),
        names=np.array([everyone[row].id for row in np.flatnonzero(chosen)], EXAMPLE_ID),
        stored=stored,
        reported=reported_precedents(config, examples, fetch, priors, vetting),
        tested=np.array([fitted[row].id for row in tested], EXAMPLE_ID),
        tested_margins=with_rules[tested],
    )
    if shelf and generation.classifier.adds_evidence and (encoder := find_encoder(config.meaning)):
        vectors_for = functools.partial(
            vectors_of, most_new=config.meaning.most_encoded, encoder=encoder, shelf=shelf, fetch=fetch, engine=engine
        )
        generation = dataclasses.replace(generation, encoder=encoder.tag)
        generation = with_meaning(config, generation, fitted, held_out, pull, vectors_for, engine)
    set_aside = [example for example in newest if example.id not in priors]
    summary = Summary(
        published=time.time(),
        classifier=config.model.classifier,
        theta=to_vote(generation.threshold),
        meaning=_of_meaning(generation),
        examples=len(examples),
        spam=sum(example.spam for example in examples),
        doubtful_labels=int((~believed).sum()),
        set_aside=len(set_aside),
        strikes=tuple(Reports(generation.reported, stored).strikes().items()),
        references=len(generation.references),
        condensation=tuple(condensation),
        rules=_with_points(pruning.rules, recipe.rules, generation),
        rules_timed=time_rules or bool(earlier_costs),
        attributes=pruning.attributes,
        hashed_features=pruning.hashed_features,
    )
    return Candidate(generation, summary, fitted, points, margins, with_rules, typical, set_aside)


def _of_meaning(generation: Generation) -> MeaningSummary | None:
    if not generation.encoder:
        return None
    theta = to_vote(generation.meaning_threshold)
    return MeaningSummary(generation.encoder, len(generation.meanings), generation.meaning_share, theta)


def _with_points(rows: Sequence[RuleWorth], rules: Sequence[Rule], generation: Generation) -> tuple[RuleWorth, ...]:
    points = (refined_points(rule, generation) if rule.score is None else rule.score for rule in rules)
    return tuple(replace(row, points=0.0 if row.retired else each) for row, each in zip(rows, points, strict=True))


def _rule_costs(
    config: Config, recipe: Recipe, examples: Sequence[Example], fetch: Fetch, earlier: Mapping[str, float], anew: bool
) -> Mapping[str, float]:
    if not anew:
        return {rule.name: earlier.get(rule.name, 0.0) for rule in recipe.rules}
    sample = sample_contents(examples, fetch, config.authserv_ids, _TIMING_SAMPLE)
    return steadied(rule_costs(recipe.rules, sample), earlier)


def _believed_unfitted(generation: Generation, examples: Sequence[Example], priors: Floats) -> Flags:
    spam = np.array([example.spam for example in examples], np.bool_)
    reported = np.array([example.is_reported for example in examples], np.bool_)
    return reported | (priors * labels_of(spam) > _CONTRADICTED) | generation.classifier.keeps_every_example


def _references(
    config: Config, generation: Generation, examples: Sequence[Example], points: Points, believed: Flags,
    typical: Flags, engine: Engine,
) -> tuple[Flags, list[Condensation]]:  # fmt: skip
    reported = np.array([example.is_reported for example in examples])
    rightness = points.priors * labels_of(points.spam)
    # Missed spam acts through its near copies, which are checked against the stored ham. The vote is not.
    is_missed_spam = reported & points.spam & (rightness < MISSED)
    voters = believed & ((typical & ~is_missed_spam) | generation.classifier.keeps_every_example)
    return choose_references(config, points, voters, reported & (rightness < _HARD), engine)


def _enough_of(config: Config, typical: Flags, spam: Flags) -> Flags:
    """Where the typical examples are too few, all must serve."""
    is_short = config.model.shortfall(int((typical & spam).sum()), int((typical & ~spam).sum()))
    return np.ones(len(spam), np.bool_) if is_short else typical


def _calibrated(generation: Generation, held_out: HeldOut, priors: Floats) -> Generation:
    threshold, is_sample = threshold_for(generation, held_out), held_out.is_sample
    plain = plain_margins(priors[is_sample & ~held_out.spam], priors[is_sample & held_out.spam], threshold)
    return dataclasses.replace(generation, threshold=threshold, plain_ham=plain.ham, plain_spam=plain.spam)
