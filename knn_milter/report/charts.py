"""Charts in SVG. Places are percentages of the plot, so that it stretches to any width while its text does not."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from knn_milter.report.page_markup import Markup, tag

_MOST_TICKS = 6
_BAR_SHARE = 0.8  # of its slot


class Axis(NamedTuple):
    title: str
    place: Callable[[float], float]  # from a value to 0..1
    ticks: Mapping[float, str]


def _number(value: float) -> str:
    size = abs(value)
    if size >= 1000:
        return f"{value / 1e6:g}M" if size >= 1e6 else f"{value / 1e3:g}k"
    return (f"{value:.0e}".replace("e-0", "e-") if 0 < size < 0.001 else f"{value:g}").replace("-", "−")


def linear(title: str, low: float, high: float, least_step: float = 0, widen: bool = True) -> Axis:
    """With round ticks. `widen` makes it end on one."""
    rough = max((high - low) / (_MOST_TICKS - 1), least_step) or 1
    unit = 10 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
    if widen:
        low = math.floor(low / step) * step
        high = max(math.ceil(high / step) * step, low + step)
    ticks = [at * step for at in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)]
    return Axis(title, lambda value: (value - low) / (high - low), {tick: _number(tick) for tick in ticks})


def decades(title: str, values: Sequence[float], smallest: float) -> Axis:
    """Logarithmic on either side of zero, and linear from there to `smallest`, a power of ten."""

    def height(value: float) -> float:
        size = abs(value) / smallest
        return math.copysign(size if size < 1 else 1 + math.log10(size), value)

    low = math.floor(height(min(0, *values)) + 1e-9)
    high = max(math.ceil(height(max(values)) - 1e-9), 1)
    steps = (at for at in range(low, high + 1) if at % math.ceil((high - low) / (_MOST_TICKS + 2)) == 0)
    ticks = [math.copysign(smallest * 10 ** (abs(at) - 1), at) if at else 0 for at in steps]
    return Axis(title, lambda value: (height(value) - low) / (high - low), {tick: _number(tick) for tick in ticks})


def _percent(share: float) -> str:
    return f"{100 * share:.2f}%"


class Plot:
    """A mark's `kind` is its class in the style sheet, and its `tip` shows under the pointer."""

    def __init__(self, x: Axis, y: Axis) -> None:
        self._x, self._y = x, y
        self._marks: list[Markup] = []

    def _across(self, x: float) -> str:
        return _percent(self._x.place(x))

    def _down(self, y: float) -> str:
        return _percent(1 - self._y.place(y))

    def bar(self, slot: float, start: float, end: float, kind: str, tip: str) -> None:
        """From `start` to `end`, between `slot` and `slot + 1`."""
        left, right = self._x.place(slot), self._x.place(slot + 1)
        width = (right - left) * _BAR_SHARE
        self._marks.append(
            tag(
                "rect", tag("title", tip), class_=kind, x=_percent((left + right - width) / 2), width=_percent(width),
                y=self._down(max(start, end)), height=_percent(abs(self._y.place(end) - self._y.place(start))),
            )
        )  # fmt: skip

    def dot(self, x: float, y: float, kind: str, tip: str) -> None:
        self._marks.append(tag("circle", tag("title", tip), class_=kind, cx=self._across(x), cy=self._down(y), r=3.5))

    def line(self, points: Sequence[tuple[float, float]], kind: str) -> None:
        for (x1, y1), (x2, y2) in itertools.pairwise(points):
            ends = {"x1": self._across(x1), "y1": self._down(y1), "x2": self._across(x2), "y2": self._down(y2)}
            self._marks.append(tag("line", class_=kind, **ends))

    def label(self, x: float, y: float, text: str) -> None:
        anchor = "end" if self._x.place(x) > 0.8 else "start"
        dx = -6 if anchor == "end" else 6
        self._marks.append(tag("text", text, x=self._across(x), y=self._down(y), dx=dx, dy=-7, text_anchor=anchor))

    def mark_x(self, x: float, text: str) -> None:
        at, anchor = self._across(x), "end" if self._x.place(x) > 0.8 else "middle"
        self._marks.append(tag("line", class_="mark", x1=at, x2=at, y1=0, y2="100%"))
        self._marks.append(tag("text", text, x=at, y=-5, text_anchor=anchor))

    def mark_y(self, y: float) -> None:
        self._marks.append(tag("line", class_="mark", x1=0, x2="100%", y1=self._down(y), y2=self._down(y)))

    def figure(self, legend: Mapping[str, str]) -> Markup:
        """`legend` names the kinds."""
        frame = []
        for y, text in self._y.ticks.items():
            at = self._down(y)
            frame.append(tag("line", class_="grid" if y else "zero", x1=0, x2="100%", y1=at, y2=at))
            frame.append(tag("text", text, x=-8, y=at, dy=4, text_anchor="end"))
        for x, text in self._x.ticks.items():
            frame.append(tag("text", text, x=self._across(x), y="100%", dy=18, text_anchor="middle"))
        frame.append(tag("text", self._x.title, x="50%", y="100%", dy=36, text_anchor="middle"))
        drawing = tag("svg", *frame, *self._marks, role="img", aria_label=f"{self._y.title} by {self._x.title}")
        keys = (tag("span", text, class_=f"key {kind}") for kind, text in legend.items())
        return tag("figure", tag("figcaption", tag("span", self._y.title), *keys), tag("div", drawing, class_="plot"))
