"""The mail that the milter has judged."""

import datetime
import math
from collections import Counter, defaultdict
from collections.abc import Mapping

from knn_milter.store.traffic import HOUR, KEPT_HOURS, SCORE_LIMIT, Bucket
from knn_milter.verdict import REQUIRED
from knn_milter.web.charts import Chart, Plot, Scale, linear

_VERDICTS = ("ham", "unsure", "spam")
_LEAST_HOURS, _MOST_HOURS = 12, 72  # a longer span is shown by day
_DATES = 4  # on the axis: as many as fit on a phone

Stacks = defaultdict[int, Counter[str]]


def over_time(traffic: Counter[Bucket]) -> Chart:
    last = max(bucket.hour for bucket in traffic)
    first = max(min(bucket.hour for bucket in traffic), last - KEPT_HOURS * HOUR)
    hourly = last - first < _MOST_HOURS * HOUR
    if hourly:
        first = min(first, last - (_LEAST_HOURS - 1) * HOUR)

    def slot(hour: int) -> int:
        return hour // HOUR if hourly else datetime.date.fromtimestamp(hour).toordinal()

    def name(at: int, form: str) -> str:
        return format(datetime.datetime.fromtimestamp(at * HOUR) if hourly else datetime.date.fromordinal(at), form)

    stacks: Stacks = defaultdict(Counter)
    for bucket, count in traffic.items():
        if bucket.hour >= first:
            stacks[slot(bucket.hour)][bucket.verdict] += count
    slots, unit = range(slot(first), slot(last) + 1), "hour" if hourly else "day"
    step = math.ceil(len(slots) / _DATES)
    ticks = {at + 0.5: name(at, "%a %H:%M" if hourly else "%-d %b") for at in slots[step // 2 :: step]}
    scale = Scale(f"{unit}, local time", lambda at: (at - slots.start) / len(slots), ticks)
    names = {at: name(at, "%Y-%m-%d %H:%M" if hourly else "%Y-%m-%d") for at in stacks}
    return _chart(_stacked(scale, stacks, names), unit, stacks, names)


def scores(traffic: Counter[Bucket]) -> Chart:
    stacks: Stacks = defaultdict(Counter)
    for bucket, count in traffic.items():
        stacks[bucket.score][bucket.verdict] += count
    names = {score: f"{score} to {score + 1}" for score in stacks}
    names |= {-SCORE_LIMIT: f"below {1 - SCORE_LIMIT}", SCORE_LIMIT: f"{SCORE_LIMIT} or more"}
    plot = _stacked(linear("score", min(*stacks, 0) - 1, max(*stacks, 2 * REQUIRED) + 2, widen=False), stacks, names)
    plot.mark_x(REQUIRED, f"spam from {REQUIRED:g}")
    return _chart(plot, "score", stacks, names)


def _stacked(scale: Scale, stacks: Stacks, names: Mapping[int, str]) -> Plot:
    plot = Plot(scale, linear("messages", 0, max(stack.total() for stack in stacks.values()), least_step=1))
    for at, stack in stacks.items():
        below = 0
        for verdict in filter(stack.get, _VERDICTS):
            plot.bar(at, below, below + stack[verdict], verdict, f"{names[at]}: {stack[verdict]:,} {verdict}")
            below += stack[verdict]
    return plot


def _chart(plot: Plot, what: str, stacks: Stacks, names: Mapping[int, str]) -> Chart:
    rows = [(names[at], *(f"{stacks[at][verdict]:,}" for verdict in _VERDICTS)) for at in sorted(stacks)]
    return Chart(plot, {verdict: verdict for verdict in _VERDICTS}, [f"{what} ", *_VERDICTS], rows)
