"""Which examples are too old, or too many, to keep."""

from collections import Counter
from collections.abc import Sequence

from knn_milter.config import Config
from knn_milter.model.example import ADMINISTRATOR, Example

DAY = 86_400
LONGEST_JUMP = 366 * DAY  # between two nights, for the clock to be believed
_AGELESS = 1000  # of each class: however old, they are all that a model would have
_EARLIEST = 1_577_836_800  # 2020. An example that seems to have been learned before then met a clock that was unset.


def expire(config: Config, examples: Sequence[Example], now: float | None) -> list[Example]:
    """The examples to drop. Without `now`, none is too old. Neither limit thins out a scarce class."""
    settings, least = config.nightly.retention, config.model.min_examples
    oldest = 0 if now is None else now - settings.max_age_days * DAY
    quarter, spam = settings.max_examples // 4, sum(example.spam for example in examples)
    left, dropped = [len(examples) - spam, spam], []
    flood = _floods(examples, quarter)

    def is_old(example: Example) -> bool:
        return not example.is_reported and _EARLIEST < example.learned < oldest

    def worth(example: Example) -> tuple[bool, bool, bool, float]:
        return example.id not in flood, example.is_reported, not is_old(example), example.arrival

    for example in sorted(examples, key=worth):
        is_extra = sum(left) > settings.max_examples and left[example.spam] > quarter
        is_expired = is_old(example) and left[example.spam] > min(quarter, _AGELESS)
        if (is_extra or is_expired) and left[example.spam] > least:
            dropped.append(example)
            left[example.spam] -= 1
    return dropped


def _floods(examples: Sequence[Example], most_a_user: int) -> set[str]:
    """Each user's oldest beyond so many. They go first, so that no one can push the site's examples out."""
    taken: Counter[str] = Counter()
    flood = set()
    for example in sorted((each for each in examples if len(each.claims) == 1), key=lambda each: -each.change):
        user = example.claims[0].user
        taken[user] += 1
        if user != ADMINISTRATOR and taken[user] > most_a_user:
            flood.add(example.id)
    return flood
