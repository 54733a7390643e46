"""Charts in SVG. Places are percentages of the plot, so that it stretches to any width while its text does not."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

_MOST_TICKS = 6
_NEAR_THE_EDGE = 0.8
_BAR_SHARE = 0.8  # of its slot


class Scale(NamedTuple):
    title: str
    place: Callable[[float], float]  # from a value to 0..1
    ticks: Mapping[float, str]


def _number(value: float) -> str:
    size = abs(value)
    if size >= 1000:
        return f"{value / 1e6:g}M" if size >= 1e6 else f"{value / 1e3:g}k"
    return (f"{value:.0e}".replace("e-0", "e-") if 0 < size < 0.001 else f"{value:g}").replace("-", "−")


def linear(title: str, low: float, high: float, least_step: float = 0, widen: bool = True) -> Scale:
    """With round ticks. `widen` makes it end on one."""
    rough = max((high - low) / (_MOST_TICKS - 1), least_step) or 1
    unit = 10 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
    if widen:
        low = math.floor(low / step) * step
        high = max(math.ceil(high / step) * step, low + step)
    ticks = [at * step for at in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)]
    return Scale(title, lambda value: (value - low) / (high - low), {tick: _number(tick) for tick in ticks})


def decades(title: str, values: Sequence[float], smallest: float) -> Scale:
    """Logarithmic on either side of zero, and linear from there to `smallest`, a power of ten."""

    def height(value: float) -> float:
        size = abs(value) / smallest
        return math.copysign(size if size < 1 else 1 + math.log10(size), value)

    low = math.floor(height(min(0, *values)) + 1e-9)
    high = max(math.ceil(height(max(values)) - 1e-9), 1)
    steps = (at for at in range(low, high + 1) if at % math.ceil((high - low) / (_MOST_TICKS + 2)) == 0)
    ticks = [math.copysign(smallest * 10 ** (abs(at) - 1), at) if at else 0 for at in steps]
    return Scale(title, lambda value: (height(value) - low) / (high - low), {tick: _number(tick) for tick in ticks})


def _percent(share: float) -> str:
    return f"{100 * share:.2f}%"


class Shape(NamedTuple):
    element: str  # of SVG
    attributes: Mapping[str, object]
    text: str = ""
    tip: str = ""


class Plot:
    """A mark's `kind` is its class in the style sheet, and its `tip` shows under the pointer."""

    def __init__(self, x: Scale, y: Scale) -> None:
        self.x, self.y = x, y
        self.shapes: list[Shape] = []
        for value, text in y.ticks.items():
            self._level(value, "grid" if value else "zero")
            self._text(text, x=-8, y=self._down(value), anchor="end", dy=4)
        for value, text in x.ticks.items():
            self._text(text, x=self._across(value), y="100%", anchor="middle", dy=18)
        self._text(x.title, x="50%", y="100%", anchor="middle", dy=36)

    def _across(self, x: float) -> str:
        return _percent(self.x.place(x))

    def _down(self, y: float) -> str:
        return _percent(1 - self.y.place(y))

    def _text(self, text: str, x: str | int, y: str | int, anchor: str, dx: int = 0, dy: int = 0) -> None:
        self.shapes.append(Shape("text", {"x": x, "y": y, "dx": dx, "dy": dy, "text-anchor": anchor}, text))

    def _stroke(self, kind: str, start: tuple[str, str], end: tuple[str, str]) -> None:
        self.shapes.append(Shape("line", {"class": kind, "x1": start[0], "y1": start[1], "x2": end[0], "y2": end[1]}))

    def _level(self, y: float, kind: str) -> None:
        self._stroke(kind, ("0", self._down(y)), ("100%", self._down(y)))

    def bar(self, slot: float, start: float, end: float, kind: str, tip: str) -> None:
        """From `start` to `end`, between `slot` and `slot + 1`."""
        left, right = self.x.place(slot), self.x.place(slot + 1)
        width, height = (right - left) * _BAR_SHARE, abs(self.y.place(end) - self.y.place(start))
        corner = {"x": _percent((left + right - width) / 2), "y": self._down(max(start, end))}
        size = {"width": _percent(width), "height": _percent(height)}
        self.shapes.append(Shape("rect", {"class": kind} | corner | size, tip=tip))

    def dot(self, x: float, y: float, kind: str, tip: str) -> None:
        self.shapes.append(
            Shape("circle", {"class": kind, "cx": self._across(x), "cy": self._down(y), "r": 3.5}, tip=tip)
        )

    def line(self, points: Sequence[tuple[float, float]], kind: str) -> None:
        for start, end in itertools.pairwise((self._across(x), self._down(y)) for x, y in points):
            self._stroke(kind, start, end)

    def label(self, x: float, y: float, text: str) -> None:
        anchor, dx = ("end", -6) if self.x.place(x) > _NEAR_THE_EDGE else ("start", 6)
        self._text(text, self._across(x), self._down(y), anchor, dx, dy=-7)

    def mark_x(self, x: float, text: str) -> None:
        self._stroke("mark", (self._across(x), "0"), (self._across(x), "100%"))
        self._text(text, self._across(x), -5, "end" if self.x.place(x) > _NEAR_THE_EDGE else "middle")

    def mark_y(self, y: float) -> None:
        self._level(y, "mark")


class Chart(NamedTuple):
    """A plot, and the same figures as a table."""

    plot: Plot
    legend: Mapping[str, str]  # a name for each kind of mark
    heads: Sequence[str]
    rows: Sequence[Sequence[str]]
