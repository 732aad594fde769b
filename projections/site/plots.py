"""Plots and their scales. `templates/plot.html` draws them as SVG, and `site.css` paints them."""

from collections.abc import Sequence
from itertools import count
from math import ceil, floor, log10
from typing import Literal

import msgspec

Shape = Literal["dot", "ring", "square", "triangle", "diamond", "cross"]

# Beyond these, a scale's arithmetic overflows or cannot step.
VALUE_MAX = 1e100
_SPAN_MIN = 1e-9

_X_STEPS_MAX, _Y_STEPS_MAX = 12, 6
# In the picture's units: the room around the axes, and that of one character of a label.
_MARGIN, _MARGIN_BELOW, _CHARACTER_WIDTH = 12, 30, 9
_CIRCLE = "m-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0"
_OUTLINES: dict[Shape, str] = {
    "dot": _CIRCLE,
    "ring": _CIRCLE,
    "square": "m-3.2-3.2h6.4v6.4h-6.4z",
    "triangle": "m0-4.5l4.3 7.5h-8.6z",
    "diamond": "m0-4.6l4.6 4.6l-4.6 4.6l-4.6-4.6z",
    "cross": "m-3.5-3.5l7 7m0-7l-7 7",
}


class Point(msgspec.Struct, frozen=True):
    """`anchor` is the id of the point's row on the page."""

    x: float
    y: float
    tip: str = ""
    anchor: str = ""


class Series(msgspec.Struct, frozen=True):
    """`tone` is a class of the style sheet. Shape or dashes must tell series apart without it."""

    label: str
    tone: str
    points: Sequence[Point]
    shape: Shape | None = None
    line: Literal["solid", "dashed", "dotted", "area"] | None = None

    @property
    def outline(self) -> str:
        return _OUTLINES[self.shape] if self.shape else ""

    @property
    def classes(self) -> str:
        return " ".join(filter(None, ("series", self.tone, self.shape, self.line)))

    def placed(self, x: "Axis", y: "Axis") -> list[tuple[Point, str]]:
        """Each point with its coordinates, as an SVG path takes them."""
        return [(point, f"{x.at(point.x)} {y.at(point.y)}") for point in self.points]


class Axis(msgspec.Struct, frozen=True):
    """Maps the values `low` to `high` onto the coordinates `start` to `end`."""

    low: float
    high: float
    ticks: dict[float, str]
    start: int
    end: int

    def at(self, value: float) -> str:
        share = (value - self.low) / (self.high - self.low)
        return f"{self.start + share * (self.end - self.start):.1f}"


class Plot(msgspec.Struct, frozen=True):
    """`summary` is what a screen reader gets in place of the picture."""

    title: str
    summary: str
    x_title: str
    series: Sequence[Series]
    y_range: tuple[float, float] | None = None
    whole_numbers: bool = False
    wide: bool = False

    @property
    def drawn(self) -> list[Series]:
        return [one for one in self.series if one.points]

    @property
    def size(self) -> tuple[int, int]:
        return (1100, 300) if self.wide else (540, 210)

    def axes(self) -> tuple[Axis, Axis]:
        """x counts rows or iterations, with half a step to spare at each end."""
        xs, ys = zip(*((p.x, p.y) for one in self.series for p in one.points), strict=True)
        first, last = _spread(ceil(min(xs)) - 0.5, floor(max(xs)) + 0.5)
        low, high = _spread(*(self.y_range or (min(ys), max(ys))))
        x_ticks = _ticks(first, last, _X_STEPS_MAX, whole_numbers=True)
        y_ticks = _ticks(low, high, _Y_STEPS_MAX, self.whole_numbers)
        width, height = self.size
        left = _MARGIN + _CHARACTER_WIDTH * max(map(len, y_ticks.values()))
        return (
            Axis(first, last, x_ticks, left, width - _MARGIN),
            Axis(low, high, y_ticks, height - _MARGIN_BELOW, _MARGIN),
        )


def level(label: str, tone: str, y: float, xs: Sequence[float]) -> Series:
    """A dashed line across the plot."""
    return Series(label, tone, [Point(min(xs) - 0.5, y), Point(max(xs) + 0.5, y)], line="dashed")


def _spread(low: float, high: float) -> tuple[float, float]:
    """The range, widened if it is too narrow to divide."""
    size = max(abs(low), abs(high))
    if high - low > max(size * _SPAN_MIN, 1 / VALUE_MAX):
        return low, high
    margin = size / 10 if size > 1 / VALUE_MAX else 1
    return low - margin, high + margin


def _ticks(low: float, high: float, steps_max: int, whole_numbers: bool) -> dict[float, str]:
    """Round values in the range, 1, 2 or 5 times a power of ten apart, with their labels."""
    least = max((high - low) / steps_max, 1 if whole_numbers else 0)
    steps = (digit * 10.0**power for power in count(floor(log10(least))) for digit in (1, 2, 5))
    step = next(step for step in steps if step >= least)
    # Rounded, or a tick at either end could be lost: 0.7 / 0.1 is just under 7.
    first, last = ceil(round(low / step, 6)), floor(round(high / step, 6))
    values = (n * step for n in range(first, last + 1))
    return {value: f"{value:.12g}" for value in values}
