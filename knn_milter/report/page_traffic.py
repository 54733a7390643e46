"""The cards on the mail that the milter has judged."""

import datetime
import math
from collections import Counter, defaultdict
from collections.abc import Mapping

from knn_milter.report.charts import Axis, Plot, linear
from knn_milter.report.page_markup import Markup, card, empty_card, folded, note, table
from knn_milter.traffic import HOUR, KEPT_HOURS, SCORE_LIMIT, Bucket
from knn_milter.verdict import REQUIRED

_VERDICTS = ("ham", "unsure", "spam")
_LEAST_HOURS, _MOST_HOURS = 12, 72  # a longer span is shown by day
_DATES = 4  # on the axis: as many as fit on a phone

Stacks = defaultdict[int, Counter[str]]


def cards(traffic: Counter[Bucket]) -> list[Markup]:
    if not traffic:
        why = "The milter has counted no mail yet. While `knn-milter serve` runs, it saves its counts once a minute."
        return [empty_card("Verdicts over time", why), empty_card("Scores", "These come from the same counts.")]
    return [_over_time(traffic), _scores(traffic)]


def _over_time(traffic: Counter[Bucket]) -> Markup:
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
    axis = Axis(f"{unit}, local time", lambda at: (at - slots.start) / len(slots), ticks)
    names = {at: name(at, "%Y-%m-%d %H:%M" if hourly else "%Y-%m-%d") for at in stacks}
    return card(
        "Verdicts over time",
        note(f"What the milter said, by {unit}. It keeps counts for {KEPT_HOURS // 24} days."),
        _stacked(axis, stacks, names).figure({verdict: verdict for verdict in _VERDICTS}),
        _counts(unit, stacks, names),
    )


def _scores(traffic: Counter[Bucket]) -> Markup:
    stacks: Stacks = defaultdict(Counter)
    for bucket, count in traffic.items():
        stacks[bucket.score][bucket.verdict] += count
    names = {score: f"{score} to {score + 1}" for score in stacks}
    names |= {-SCORE_LIMIT: f"below {1 - SCORE_LIMIT}", SCORE_LIMIT: f"{SCORE_LIMIT} or more"}
    plot = _stacked(linear("score", min(*stacks, 0) - 1, max(*stacks, 2 * REQUIRED) + 2, widen=False), stacks, names)
    plot.mark_x(REQUIRED, f"spam from {REQUIRED:g}")
    return card(
        "Scores",
        note("The emptier the gap around the line, the surer the filter."),
        plot.figure({verdict: verdict for verdict in _VERDICTS}),
        _counts("score", stacks, names),
    )


def _stacked(axis: Axis, stacks: Stacks, names: Mapping[int, str]) -> Plot:
    plot = Plot(axis, linear("messages", 0, max(stack.total() for stack in stacks.values()), least_step=1))
    for at, stack in stacks.items():
        below = 0
        for verdict in filter(stack.get, _VERDICTS):
            plot.bar(at, below, below + stack[verdict], verdict, f"{names[at]}: {stack[verdict]:,} {verdict}")
            below += stack[verdict]
    return plot


def _counts(what: str, stacks: Stacks, names: Mapping[int, str]) -> Markup:
    rows = [(names[at], *(f"{stacks[at][verdict]:,}" for verdict in _VERDICTS)) for at in sorted(stacks)]
    return folded("Figures", table([f"{what} ", *_VERDICTS], rows))
