"""Which of the users' claims the shared model learns, and how much each may pull.

Each user is judged by a model fitted without their examples. The administrator's examples, and those that several
users agree on, count in full.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from knn_milter.config import Config
from knn_milter.model import standing
from knn_milter.model.axes import BLEND
from knn_milter.model.example import ADMINISTRATOR, Example, last_words
from knn_milter.model.standing import OBVIOUS, PLAUSIBLE, Plain, plain_margins
from knn_milter.model.threshold import choose_threshold
from knn_milter.model.training import FOLDS, train, trust_for
from knn_milter.model.weights import ROWS
from knn_milter.native.arrays import Flags, Floats, Integers
from knn_milter.nightly.extraction import Extracted
from knn_milter.parallel import cores

_PULL = {True: 10, False: 1}  # full steps that one user's spam, and their ham, can add up to
_SHARE_OF_IMPORTS = 0.2  # so much of an ordinary mailbox is not plain
_PASSES = 2


class Vetted(NamedTuple):
    """One example as the shared model takes it."""

    row: int  # among those that were vetted
    example: Example  # without the claims that are not believed
    weight: float = 1.0
    is_typical: bool = True  # so that theta and the gate may rest on it


class Vetting(NamedTuple):
    kept: list[Vetted]
    margins: dict[str, float]  # by id, for the users' examples that could be judged
    plain: Plain | None


def vet(config: Config, examples: Sequence[Example], data: Extracted) -> Vetting:
    if not any(example.backers for example in examples):
        return Vetting([Vetted(row, example) for row, example in enumerate(examples)], {}, None)
    # An example that a user flipped starts with its earlier label, or flipping enough would leave no judge.
    at_first = [Vetted(row, example.before_its_flip()) for row, example in enumerate(examples)]
    folds = _folds_by_user([each.example for each in at_first], config.nightly.seed)
    vetting = _judge(config, examples, data, folds, at_first)
    if [each.example.spam for each in vetting.kept] != [each.example.spam for each in at_first]:
        # The first models had learned the doubted claims too, and so misjudged the other users.
        vetting = _judge(config, examples, data, folds, vetting.kept)
    return vetting


def _folds_by_user(examples: Sequence[Example], seed: int) -> Integers:
    folds = np.random.default_rng(seed).permutation(len(examples)) % FOLDS
    users = [backers[0] if (backers := example.backers) else ADMINISTRATOR for example in examples]
    sizes, fold_of = np.zeros(FOLDS), {}
    for user, count in Counter(filter(None, users)).most_common():
        fold_of[user] = sizes.argmin()
        sizes[fold_of[user]] += count
    return np.array([fold_of.get(user, fold) for user, fold in zip(users, folds, strict=True)])


def _judge(
    config: Config, examples: Sequence[Example], data: Extracted, folds: Integers, believed: Sequence[Vetted]
) -> Vetting:
    spam, trust = np.zeros(len(examples), np.bool_), np.zeros(len(examples), np.float32)
    for each in believed:
        spam[each.row], trust[each.row] = each.example.spam, 1
    random = np.random.default_rng(config.nightly.seed)
    orders = np.stack([random.permutation(len(examples)) for _ in range(_PASSES)])
    margins = train(data.ids, data.bounds, spam, folds, trust, np.zeros(ROWS, np.bool_), orders, cores()).axes @ BLEND

    is_judged = _is_judged(config, spam, folds, trust > 0)
    is_established = np.zeros(len(examples), np.bool_)
    is_established[[each.row for each in believed if not each.example.rests_on_few]] = True
    plain = _plain(config, margins, spam, is_judged & is_established) or _plain(
        config, margins, spam, is_judged & (trust > 0)
    )
    if plain is None:
        return Vetting([Vetted(row, example) for row, example in enumerate(examples)], {}, None)
    judged = {example.id: float(margins[row]) for row, example in enumerate(examples) if is_judged[row]}
    return Vetting(_bounded(_believed(examples, judged, plain), judged, plain), judged, plain)


def _is_judged(config: Config, spam: Flags, folds: Integers, used: Flags) -> Flags:
    """A site's only teacher is believed, since there is nothing to hold against them."""
    enough = [
        not config.model.shortfall(int((others & spam).sum()), int((others & ~spam).sum()))
        for others in (used & (folds != fold) for fold in range(FOLDS))
    ]
    return np.array(enough)[folds]


def _plain(config: Config, margins: Floats, spam: Flags, chosen: Flags) -> Plain | None:
    of_ham, of_spam = margins[chosen & ~spam], margins[chosen & spam]
    if config.model.shortfall(len(of_spam), len(of_ham)):
        return None
    return plain_margins(of_ham, of_spam, choose_threshold(of_ham, of_spam, config.model.false_positive_rate))


def _believed(examples: Sequence[Example], margins: dict[str, float], plain: Plain) -> list[Vetted]:
    set_aside, kept = _set_aside(examples, margins, plain), []
    for row, given in enumerate(examples):
        example = given.without(set_aside) if any(claim.user in set_aside for claim in given.claims) else given
        while example and example.rests_on_few and _strike(example, margins, plain) not in (OBVIOUS, PLAUSIBLE):
            example = example.without(example.backers)
        if example:
            kept.append(Vetted(row, example))
    return kept


def _strike(example: Example, margins: dict[str, float], plain: Plain) -> int:
    return plain.strike(margins[example.id], example.spam) if example.id in margins else OBVIOUS


def _set_aside(examples: Sequence[Example], margins: dict[str, float], plain: Plain) -> set[str]:
    records = defaultdict(list)
    for example in examples:
        if example.id in margins:
            for claim in last_words(example.claims):
                strike = standing.strike(example, claim, margins[example.id], plain)
                records[claim.user].append((claim.at, example.change, strike))
    return {user for user, record in records.items() if standing.is_set_aside(each[-1] for each in sorted(record))}


def _bounded(kept: list[Vetted], margins: dict[str, float], plain: Plain) -> list[Vetted]:
    """A user's examples between the classes are the ones that move the model, so they share one allowance."""
    doubtful: defaultdict[tuple[str, bool], list[int]] = defaultdict(list)
    obvious_imports: Counter[tuple[str, bool]] = Counter()
    for at, (_, example, *_) in enumerate(kept):
        if example.rests_on_few:
            teaching = example.backers[0], example.spam
            if _strike(example, margins, plain) == PLAUSIBLE:
                doubtful[teaching].append(at)
            elif not example.is_reported:
                obvious_imports[teaching] += 1
    dropped: set[int] = set()
    for (user, spam), places in doubtful.items():
        ordinary = _SHARE_OF_IMPORTS * obvious_imports[user, spam]
        if not spam and 2 * ordinary < len(places):  # even a trace of so many rescues lets much spam through
            times = np.array([kept[at].example.learned for at in places])
            dropped.update(np.array(places)[standing.in_flood(times, np.zeros(len(places), np.bool_))].tolist())
            places = [at for at in places if at not in dropped]
        for at in places:
            share = min((_PULL[spam] + ordinary) / len(places), 1.0)
            is_typical = not kept[at].example.is_reported and 2 * ordinary >= len(places)
            kept[at] = kept[at]._replace(weight=trust_for(share), is_typical=is_typical)
    for at in dropped:
        earlier = kept[at].example.without(kept[at].example.backers)
        if earlier and not earlier.rests_on_few:
            kept[at] = Vetted(kept[at].row, earlier)
    return [each for at, each in enumerate(kept) if at not in dropped or not each.example.rests_on_few]
