"""Plots. pygal lays out scales, axes and lines; the page's style sheet paints them.

pygal is given numbers only. Its own styles, script and dated comment are dropped, so that a plot
obeys the content security policy, follows the theme and has the same bytes every day.
"""

import re
import sys
from collections.abc import Sequence
from functools import lru_cache
from itertools import count
from math import ceil, floor
from typing import Literal
from xml.etree.ElementTree import Element, SubElement, tostring

import msgspec
import pygal  # type: ignore[import-untyped]
from markupsafe import Markup

# pygal installs an import hook of an obsolete kind for its maps, which breaks tools that ask each
# hook for `find_spec`.
sys.meta_path[:] = [hook for hook in sys.meta_path if type(hook).__module__ != "pygal"]

Shape = Literal["dot", "ring", "square", "triangle", "diamond", "cross"]
# Its points, and whether they are marked and joined.
_Line = tuple[tuple[tuple[float, float], ...], bool, bool]

# Beyond these, a scale's arithmetic overflows or cannot step.
VALUE_MAX = 1e100
_SPAN_MIN = 1e-9

# A run's plots are drawn twice in a row: for its page, and for comparisons.
_LAYOUTS_KEPT = 4
_X_TICKS_MAX = 12
_CROWDED_FROM = 40
_TIP_CHARS_MAX = 200
_CIRCLE = "m-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0"
_OUTLINES: dict[Shape, str] = {
    "dot": _CIRCLE,
    "ring": _CIRCLE,
    "square": "m-3.2-3.2h6.4v6.4h-6.4z",
    "triangle": "m0-4.5l4.3 7.5h-8.6z",
    "diamond": "m0-4.6l4.6 4.6l-4.6 4.6l-4.6-4.6z",
    "cross": "m-3.5-3.5l7 7m0-7l-7 7",
}
_SPARE_DECIMALS = re.compile(r"(?<=\.\d)\d+")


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


def level(label: str, tone: str, y: float, xs: Sequence[float]) -> Series:
    """A dashed line across the plot."""
    return Series(label, tone, [Point(min(xs) - 0.5, y), Point(max(xs) + 0.5, y)], line="dashed")


def draw(plot: Plot, linked: bool = True) -> Markup:
    """Inline SVG. With `linked`, each mark leads to its row."""
    series = plot.drawn
    lines = (
        (tuple((point.x, point.y) for point in one.points), bool(one.shape), bool(one.line))
        for one in series
    )
    root = _layout(tuple(lines), plot.y_range, plot.whole_numbers, plot.wide)
    svg = Element("svg", viewBox=root.attrib["viewBox"], role="img")
    svg.set("aria-label", f"{plot.title}. {plot.summary}")
    [area] = root.findall(".//g[@class='plot']")
    canvas = SubElement(svg, "g", transform=area.attrib["transform"])
    for name in ("y", "x"):
        axis = SubElement(canvas, "g", {"class": f"axis {name}"})
        for guides in (g for g in area if name in g.get("class", "").split()):
            axis.extend(_bare(e) for e in guides.iterfind("g/*") if e.tag in ("path", "text"))
    for index, one in enumerate(series):
        crowded = len(one.points) >= _CROWDED_FROM * (3 if plot.wide else 1)
        group = SubElement(canvas, "g", {"class": one.classes + " crowded" * crowded})
        drawn = f".//g[@class='series serie-{index} color-{index}']"
        group.extend(map(_bare, root.iterfind(f"{drawn}/path")))
        for point, dot in zip(one.points, root.iterfind(f"{drawn}//circle"), strict=False):
            _mark(group, one, point, _bare(dot), linked)
    return Markup(tostring(svg, encoding="unicode"))


@lru_cache(_LAYOUTS_KEPT)
def _layout(
    lines: tuple[_Line, ...], y_range: tuple[float, float] | None, whole_numbers: bool, wide: bool
) -> Element:
    xs, ys = zip(*(point for points, *_ in lines for point in points), strict=True)
    first, last = ceil(min(xs)), floor(max(xs))
    chart = pygal.XY(
        width=1100 if wide else 540,
        height=300 if wide else 210,
        margin=8,
        range=y_range or _spread(min(ys), max(ys)),
        xrange=(first - 0.5, last + 0.5),
        x_labels=_ticks(first, last),
        min_scale=3,
        max_scale=6,
        order_min=0 if whole_numbers else None,
        value_formatter="{:.10g}".format,
        truncate_label=-1,
        style=pygal.style.Style(label_font_size=14, major_label_font_size=14),
        show_legend=False,
        css=[],
        js=[],
    )
    for points, marked, joined in lines:
        chart.add("", list(points), show_dots=marked, stroke=joined)
    root: Element = chart.render_tree()
    return root


def _ticks(first: int, last: int) -> list[int]:
    steps = (digit * 10**power for power in count() for digit in (1, 2, 5))
    step = next(step for step in steps if step * _X_TICKS_MAX > last - first)
    return list(range(first + -first % step, last + 1, step))


def _spread(low: float, high: float) -> tuple[float, float]:
    size = max(abs(low), abs(high))
    if high - low > max(size * _SPAN_MIN, 1 / VALUE_MAX):
        return low, high
    margin = size / 10 if size > 1 / VALUE_MAX else 1
    return low - margin, high + margin


def _bare(element: Element) -> Element:
    """Its place and its text alone."""
    places = (name for name in ("d", "x", "y", "cx", "cy") if name in element.attrib)
    bare = Element(element.tag, {name: _rounded(element.attrib[name]) for name in places})
    bare.text = element.text
    return bare


def _rounded(coordinates: str) -> str:
    return _SPARE_DECIMALS.sub("", coordinates)


def _mark(group: Element, series: Series, point: Point, dot: Element, linked: bool) -> None:
    if linked and point.anchor:
        group = SubElement(group, "a", href=f"#{point.anchor}", tabindex="-1")
    outline = f"M{dot.attrib['cx']} {dot.attrib['cy']}{series.outline}"
    mark = SubElement(group, "path", {"class": "mark", "d": outline})
    SubElement(mark, "title").text = point.tip[:_TIP_CHARS_MAX]
