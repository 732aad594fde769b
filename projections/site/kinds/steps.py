"""What the plots of reviews and of research share."""

from collections.abc import Iterable, Sequence

from loopledger.projections.site.plots import VALUE_MAX, Plot, Point, Series, level


def points(label: str, values: Iterable[tuple[int, float | None]]) -> list[Point]:
    return [
        Point(number, value, f"Iteration {number}: {label} {value:.3g}", f"iteration-{number}")
        for number, value in values
        if value is not None and abs(value) < VALUE_MAX and number < VALUE_MAX
    ]


def convergence(title: str, series: Sequence[Series], threshold: float) -> Plot:
    """The first series is the one that the rules judge."""
    drawn = [point for one in series for point in one.points]
    if not drawn:
        return Plot(title, "", "Iteration", [])
    latest = series[0].points[-1].tip if series[0].points else "No iteration counts as evidence"
    bar = level(f"threshold {threshold:g}", "muted", threshold, [point.x for point in drawn])
    ys = [0, 1, threshold, *(point.y for point in drawn)]
    summary = f"{latest}. The threshold is {threshold:g}."
    return Plot(title, summary, "Iteration", [*series, bar], (min(ys), max(ys)))


def counts(title: str, summary: str, series: Sequence[Series]) -> Plot:
    top = max((point.y for one in series for point in one.points), default=0)
    return Plot(title, summary, "Iteration", series, (0, max(top, 3)), whole_numbers=True)
