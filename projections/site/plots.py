"""Plots. pygal lays out scales, axes and lines; the page's style sheet paints them.

pygal is given numbers only. Its own styles, script and dated comment are dropped, so that a plot
obeys the content security policy, follows the theme and has the same bytes every day.
"""

import re
from collections.abc import Sequence
from typing import Literal
from xml.etree.ElementTree import Element, SubElement, fromstring, tostring

import msgspec
import pygal  # type: ignore[import-untyped]
from markupsafe import Markup

Shape = Literal["dot", "ring", "square", "triangle", "diamond", "cross"]

# Beyond these, a scale's arithmetic overflows or cannot step.
VALUE_MAX = 1e100
_SPAN_MIN = 1e-9

_X_TICKS_MAX = 12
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
    root = fromstring(_chart(plot, series).render().replace(' xmlns="', ' data-ns="', 1))
    svg = Element("svg", viewBox=root.attrib["viewBox"], role="img")
    svg.set("aria-label", f"{plot.title}. {plot.summary}")
    [area] = root.findall(".//g[@class='plot']")
    canvas = SubElement(svg, "g", transform=area.attrib["transform"])
    for name in ("y", "x"):
        axis = SubElement(canvas, "g", {"class": f"axis {name}"})
        for guide in area.iterfind("g/g[@class='guides']/.."):
            if name in guide.attrib["class"].split():
                axis.extend(_bare(e) for e in guide.iterfind("g/*") if e.tag in ("path", "text"))
    for index, one in enumerate(series):
        group = SubElement(canvas, "g", {"class": one.classes})
        drawn = f".//g[@class='series serie-{index} color-{index}']"
        group.extend(map(_bare, root.iterfind(f"{drawn}/path")))
        for point, dot in zip(one.points, root.iterfind(f"{drawn}//circle"), strict=False):
            _mark(group, one, point, _bare(dot), linked)
    return Markup(tostring(svg, encoding="unicode"))


def _chart(plot: Plot, series: Sequence[Series]) -> pygal.XY:
    xs = [point.x for one in series for point in one.points]
    ys = [point.y for one in series for point in one.points]
    first, last = -int(-min(xs) // 1), int(max(xs) // 1)
    chart = pygal.XY(
        width=1100 if plot.wide else 540,
        height=320 if plot.wide else 220,
        margin=8,
        range=plot.y_range or _spread(min(ys), max(ys)),
        xrange=(first - 0.5, last + 0.5),
        x_labels=list(range(first, last + 1, (last - first) // _X_TICKS_MAX + 1)),
        min_scale=3,
        max_scale=6,
        order_min=0 if plot.whole_numbers else None,
        value_formatter="{:.10g}".format,
        truncate_label=-1,
        style=pygal.style.Style(label_font_size=14, major_label_font_size=14),
        show_legend=False,
        disable_xml_declaration=True,
        css=[],
        js=[],
    )
    for one in series:
        points = [(point.x, point.y) for point in one.points]
        chart.add("", points, show_dots=bool(one.shape), stroke=bool(one.line))
    return chart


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
