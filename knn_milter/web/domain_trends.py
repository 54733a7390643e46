"""Each recipient domain's mail, by day."""

import datetime
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from knn_milter.store.history import DayCounts

_MOST_DAYS = 28


class Trend(NamedTuple):
    domain: str
    total: Counter[str]  # by verdict
    days: dict[datetime.date, Counter[str]]  # every one, the oldest first

    @property
    def busiest(self) -> int:
        return max(day.total() for day in self.days.values())


def trends(counts: Iterable[DayCounts], days: int, most: int) -> tuple[list[Trend], int]:
    """Of the busiest domains; and how many more there are."""
    today = datetime.date.today()
    dates = [today - datetime.timedelta(ago) for ago in reversed(range(min(days, _MOST_DAYS)))]
    rows, sizes = defaultdict(list), Counter[str]()
    for row in counts:
        if dates[0] <= row.day <= today:
            rows[row.domain].append(row)
            sizes[row.domain] += row.ham + row.unsure + row.spam
    found = []
    for domain, _ in sizes.most_common(most):
        by_day = {date: Counter[str]() for date in dates}
        for row in rows[domain]:
            by_day[row.day].update(ham=row.ham, unsure=row.unsure, spam=row.spam)
        found.append(Trend(domain, sum(by_day.values(), Counter()), by_day))
    return found, len(sizes) - len(found)
