"""Which examples the weights are fitted on."""

from collections import Counter
from collections.abc import Sequence

from knn_milter.config import Config
from knn_milter.errors import TooFewExamples
from knn_milter.model.example import ADMINISTRATOR, Example

_KEYWORD_SPAM = 5000
_USERS_TO_FILL = 8  # the window, at the least


def recency(example: Example) -> float:
    return example.learned if example.is_reported else example.arrival


def split(config: Config, examples: Sequence[Example]) -> tuple[list[Example], list[Example]]:
    """The newest examples, in order of arrival, and the rest. A scarce class may fill half of the window."""
    size = config.nightly.fit_examples
    spam = _by_priority([each for each in examples if each.before_its_flip().spam], size // _USERS_TO_FILL)
    ham = _by_priority([each for each in examples if not each.before_its_flip().spam], size // _USERS_TO_FILL)
    labelled_spam = sum(example.spam for example in examples)
    why = config.model.shortfall(labelled_spam, len(examples) - labelled_spam)
    if why and config.model.shortfall(len(spam), len(ham)):
        raise TooFewExamples(why)
    newest_spam = max(size // 2, size - len(ham))
    newest_ham = size - min(newest_spam, len(spam))
    window = sorted(spam[-newest_spam:] + ham[-newest_ham:], key=lambda example: (example.arrival, example.id))
    return window, (spam[:-newest_spam] + ham[:-newest_ham])[::-1]


def _by_priority(examples: Sequence[Example], most_a_user: int) -> list[Example]:
    """The newest last, but for a user's beyond so many, which come first: no one may crowd the others out."""
    taken: Counter[str] = Counter()
    within: list[Example] = []
    beyond: list[Example] = []
    for example in reversed(sorted(examples, key=lambda each: recency(each.before_its_flip()))):  # noqa: C413
        user = example.before_its_flip().claims[-1].user
        taken[user] += 1
        is_beyond = user != ADMINISTRATOR and taken[user] > most_a_user
        (beyond if is_beyond else within).append(example)
    return (within + beyond)[::-1]


def spam_for_keywords(config: Config, examples: Sequence[Example]) -> list[Example]:
    """By the administrator's word if there is enough of that, since the users' have yet to be vetted."""

    def is_administrators_spam(example: Example) -> bool:
        has_said_so = any(claim.spam and claim.user == ADMINISTRATOR for claim in example.claims)
        return has_said_so and (example.spam or example.rests_on_few)

    spam = list(filter(is_administrators_spam, examples))
    if len(spam) < config.model.min_examples:
        spam = [example for example in examples if example.spam]
    return spam[-_KEYWORD_SPAM:]
