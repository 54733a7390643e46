"""Which rules, attributes and hashed features the next model does without, and why."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from knn_milter.config.learning import Prune
from knn_milter.extract import attributes
from knn_milter.extract.features import Recipe, rule_feature
from knn_milter.extract.rules import NO_RULES_FIRED, Rule
from knn_milter.extract.rules.rule import resting_on_signals, unlearned, with_operands
from knn_milter.extract.tokens import BITS, RULES, Ids
from knn_milter.model.summary import AttributeWorth, HashedFeatures, RuleWorth
from knn_milter.model.training import Fitted
from knn_milter.model.weights import ROWS, SQUARE, WEIGHT
from knn_milter.native.arrays import Flags, Floats, Integers
from knn_milter.native.jit import kernel
from knn_milter.nightly.extraction import Extracted
from knn_milter.nightly.gain import eliminate, gain_of_values, information_gain, rule_values

_FAIR_HITS = 20  # a rule with points and fewer hits has not had its chance
_FAIR_SPAM = 2000  # nor has any rule that has not fired among less spam
_MOSTLY_RIGHT = 4  # times as often on its own class


class Pruning(NamedTuple):
    retired: tuple[str, ...]
    features: Flags  # pruned, for each row of the model's tables
    rules: tuple[RuleWorth, ...]
    attributes: tuple[AttributeWorth, ...]
    hashed_features: HashedFeatures


@kernel
def class_counts(ids: Ids, bounds: Integers, spam: Flags, rows: int) -> Integers:
    """For each feature, the ham and the spam that hold it."""
    counts = np.zeros((rows, 2), np.int64)
    for example in range(len(spam)):
        for feature in ids[bounds[example, 0] : bounds[example, -1]]:
            counts[feature, int(spam[example])] += 1
    return counts.T


@kernel
def _shares(ids: Ids, bounds: Integers, folds: Integers, lanes: Floats, owners: Integers, shares: Floats) -> None:
    """What each rule and attribute adds to each example's held-out axis."""
    for example, fold in enumerate(folds):
        rows = ids[bounds[example, RULES] : bounds[example, RULES + 1]] - attributes.FIRST_FEATURE
        length = 1e-9
        for row in rows:
            length += lanes[row, SQUARE, fold]
        for row in rows:
            shares[owners[row], example] = lanes[row, WEIGHT, fold] / np.sqrt(length)


def prune(
    settings: Prune, recipe: Recipe, data: Extracted, spam: Flags, folds: Integers, first: Fitted,
    counts: Integers, costs: Mapping[str, float],
) -> Pruning:  # fmt: skip
    """`first` is a fit with everything in."""
    rules, names = recipe.rules, attributes.names(recipe.keywords)
    owners = np.zeros(1 << BITS, np.int64)  # the rules by number, then the attributes
    owners[: len(names) * attributes.BINS] = len(rules) + np.arange(len(names)).repeat(attributes.BINS)
    owners[[rule_feature(rule.name) - attributes.FIRST_FEATURE for rule in rules]] = np.arange(len(rules))
    shares = np.zeros((len(rules) + len(names), len(spam)), np.float32)
    _shares(data.ids, data.bounds, folds, first.lanes, owners, shares)
    tried = [at for at in range(len(shares)) if at >= len(rules) or not rules[at].pinned]
    harmful = set(eliminate(first.axes[:, RULES], shares, spam, tried, settings.min_entropy_fall))

    rule_rows = _rule_rows(settings, rules, data.hits, spam, costs, harmful)
    attribute_rows = []
    for at, name in enumerate(names[: attributes.COUNT]):
        gain = gain_of_values(np.log2(1 + data.attributes[:, at]).astype(np.int64), spam)
        why = _why_dropped(settings, gain, len(rules) + at in harmful)
        attribute_rows.append(AttributeWorth(name, gain, bool(why), why))

    features, seen = np.zeros(ROWS, np.bool_), np.flatnonzero(counts[:, : attributes.FIRST_FEATURE].any(0))
    if settings.enabled:
        gains = information_gain(counts[1, seen], counts[0, seen], int(spam.sum()), int((~spam).sum()))
        features[seen[gains < settings.drop_gain]] = True
    hashed = HashedFeatures(len(seen), int(features.sum()))
    for at, row in enumerate(attribute_rows):
        features[attributes.FIRST_FEATURE + at * attributes.BINS :][: attributes.BINS] = row.dropped
    retired = tuple(row.name for row in rule_rows if row.retired)
    features[[rule_feature(name) for name in retired]] = True
    return Pruning(retired, features, tuple(rule_rows), tuple(attribute_rows), hashed)


def _why_dropped(settings: Prune, gain: float, is_harmful: bool, value: float = 1) -> str:
    reasons = {
        "no information gain": gain < settings.drop_gain,
        "costs more than it gains": value < settings.min_value,
        "the held-out entropy falls without it": is_harmful,
    }
    return next((why for why, applies in reasons.items() if applies and settings.enabled), "")


def _why_spared(rule: Rule, rests_on_signals: bool, hits: tuple[int, int], examples: tuple[int, int]) -> str:
    """`hits` and `examples` count spam, and then ham."""
    on_spam, on_ham = hits[0] / examples[0], hits[1] / examples[1]
    right, wrong = (on_spam, on_ham) if rule.start > 0 else (on_ham, on_spam)
    reasons = {
        "it has a fixed score": rule.score is not None,
        "pinned": rule.pinned,
        "imported mail has no signals": rests_on_signals,
        "too few examples to tell": sum(hits) < _FAIR_HITS
        if rule.start
        else not sum(hits) and examples[0] < _FAIR_SPAM,
        "its points are mostly right": bool(rule.start) and right > _MOSTLY_RIGHT * wrong,
    }
    return next((why for why, applies in reasons.items() if applies), "")


def _rule_rows(
    settings: Prune, rules: Sequence[Rule], hits: Flags, spam: Flags, costs: Mapping[str, float], harmful: set[int]
) -> list[RuleWorth]:
    spam_hits, ham_hits = hits[spam].sum(0), hits[~spam].sum(0)
    gains = information_gain(spam_hits, ham_hits, int(spam.sum()), int((~spam).sum()))
    values = rule_values(gains, np.array([costs[rule.name] for rule in rules]), settings)
    why = [_why_dropped(settings, gains[at], at in harmful, values[at]) for at in range(len(rules))]
    on_signals, counts = resting_on_signals(rules), (int(spam.sum()), int((~spam).sum()))
    spared = [
        _why_spared(rule, rule.name in on_signals, (int(spam_hits[at]), int(ham_hits[at])), counts)
        for at, rule in enumerate(rules)
    ]
    kept = [rule for at, rule in enumerate(rules) if spared[at] or not why[at]]
    needed = {rule.name for rule in with_operands(kept, rules)}

    def why_its_fate(at: int) -> str:
        if why[at] and rules[at].name in needed:
            return spared[at] or "a meta rule needs it"
        return why[at]

    return [
        RuleWorth(
            name=rule.name,
            spam_hits=int(spam_hits[at]),
            ham_hits=int(ham_hits[at]),
            s_o=float(spam_hits[at] / spam.sum()),
            gain=float(gains[at]),
            cost_us=float(costs[rule.name] * 1e6),
            value=float(values[at]),
            retired=rule.name not in needed,
            why=why_its_fate(at),
        )
        for at, rule in enumerate(rules)
    ]


def steadied(measured: Mapping[str, float], earlier: Mapping[str, float]) -> dict[str, float]:
    """Timings are noisy, so a rule keeps its last cost until it measures twice as much or half as much."""
    costs = dict(measured)
    for name in costs.keys() & earlier.keys():
        low, high = sorted((costs[name], earlier[name]))
        if high < 2 * low + 0.5e-6:
            costs[name] = earlier[name]
    return costs


def mark_no_rules_fired(rules: Sequence[Rule], retired: Sequence[str], data: Extracted) -> None:
    """Inline, mail that fired only retired rules will fire this one, so it takes the place of one of those."""
    if not any(rule.name == NO_RULES_FIRED for rule in rules):
        return
    no_features = unlearned(rules)
    is_spam_rule = np.array([not rule.ham and rule.name not in no_features for rule in rules])
    is_retired = np.array([rule.name in retired for rule in rules])
    gone = [rule_feature(name) for name in retired]
    for example in np.flatnonzero(data.hits[:, is_spam_rule].any(1) & ~data.hits[:, is_spam_rule & ~is_retired].any(1)):
        ids = data.ids[data.bounds[example, RULES] : data.bounds[example, RULES + 1]]
        ids[np.flatnonzero(np.isin(ids, gone, kind="sort"))[:1]] = rule_feature(NO_RULES_FIRED)
