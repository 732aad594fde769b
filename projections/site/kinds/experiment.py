"""Every trial by status, with the best so far, the noise band and the pivots."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from loopledger.projections.site.plots import VALUE_MAX, Plot, Point, Series, Shape, level
from loopledger.reducers.experiment.model import (
    ExperimentView,
    RecordedPivot,
    Segment,
    Trial,
    headline,
)
from loopledger.reducers.experiment.outcomes import FAILURES, KEPT

_MARKS: dict[str, tuple[str, Shape]] = {
    "discarded": ("muted", "ring"),
    "not counted": ("muted", "diamond"),
    "off the scale": ("warn", "triangle"),
    "failed": ("bad", "square"),
    "no result": ("bad", "cross"),
    "baseline": ("accent", "diamond"),
    "kept": ("good", "dot"),
}
_NAMES = {"keep": "kept", "discard": "discarded", "baseline": "baseline"}
_OUTLIER_SPREADS = 4
_MARGIN = 0.08
_DIRECTIONS = {"minimize": ", lower is better", "maximize": ", higher is better", None: ""}


def plots(view: ExperimentView) -> list[Plot]:
    return [
        _plot(number, segment, view.pivots if segment is view.segment else ())
        for number, segment in enumerate(view.segments, 1)
        if segment.trials
    ]


def _plot(number: int, segment: Segment, pivots: Sequence[RecordedPivot]) -> Plot:
    low, high = _scale(segment)
    margin = (high - low) * _MARGIN or abs(high) * _MARGIN or 1
    bottom, top = low - margin, high + margin
    marks: dict[str, list[Point]] = defaultdict(list)
    for row, trial in enumerate(segment.trials, 1):
        name, value = _name(trial), trial.value
        if value is None:  # A trial with no result stands at the worse edge.
            y = top if segment.direction == "minimize" else bottom
            name = "no result"
        else:
            y = top if value > high else bottom if value < low else value
            name = name if y == value else "off the scale"
        shown = "no result" if value is None else f"{value:.6g}"
        tip = f"{trial.label}: {shown}, {trial.status}. {trial.description}"
        marks[name].append(Point(row, y, tip, f"trial-{number}-{row}"))
    series = [
        *_baseline(segment, bottom, top),
        *(_pivot(pivot, bottom, top) for pivot in pivots),
        Series("best so far", "good", list(_best_so_far(segment)), line="solid"),
        *(Series(name, tone, marks[name], shape) for name, (tone, shape) in _MARKS.items()),
    ]
    title = f"{segment.metric or 'Metric'}{f' ({segment.unit})' if segment.unit else ''}"
    title = f"{segment.name}: {title}" if segment.name else title
    best = headline(segment.metric, segment.best, segment.change)
    summary = f"{len(segment.trials)} trials. Best: {best}."
    return Plot(title + _DIRECTIONS[segment.direction], summary, "Row", series, wide=True)


def _name(trial: Trial) -> str:
    if trial.outcome in FAILURES:
        return "failed"
    if trial.is_baseline:
        return "baseline"
    return _NAMES.get(trial.outcome, "not counted") if trial.counts else "not counted"


def _fits(value: float) -> bool:
    return abs(value) < VALUE_MAX


def _scale(segment: Segment) -> tuple[float, float]:
    """All that was kept, and the rest unless so far out that it would flatten the plot."""
    valued = [(t.value, t) for t in segment.trials if t.value is not None and _fits(t.value)]
    values = sorted(value for value, _ in valued)
    if not values:
        return 0, 0
    core = [values[len(values) // 4], values[len(values) * 3 // 4]]
    core += [value for value, t in valued if t.is_baseline or (t.counts and t.outcome in KEPT)]
    low, high = min(core), max(core)
    reach = (high - low) * _OUTLIER_SPREADS or VALUE_MAX
    near = [value for value in values if low - reach <= value <= high + reach]
    return near[0], near[-1]


def _baseline(segment: Segment, bottom: float, top: float) -> Iterator[Series]:
    baseline, noise, rows = segment.baseline, segment.noise_floor, len(segment.trials)
    if baseline is None or not _fits(baseline):
        return
    if noise:
        low, high = max(baseline - noise, bottom), min(baseline + noise, top)
        corners = ((0.5, low), (rows + 0.5, low), (rows + 0.5, high), (0.5, high))
        label = f"noise: baseline ± {noise:.3g}"
        yield Series(label, "accent", [Point(*corner) for corner in corners], line="area")
    yield level("", "muted", baseline, (1, rows))


def _pivot(pivot: RecordedPivot, bottom: float, top: float) -> Series:
    ends = [Point(pivot.after + 0.5, bottom), Point(pivot.after + 0.5, top)]
    if pivot.deep:
        return Series("deep pivot", "warn", ends, line="dashed")
    return Series("pivot", "warn", ends, line="dotted")


def _best_so_far(segment: Segment) -> Iterator[Point]:
    best = None
    for row, trial in enumerate(segment.trials, 1):
        if trial.best is not None and _fits(trial.best) and trial.best != best:
            if best is not None:
                yield Point(row, best)
            best = trial.best
            yield Point(row, best)
    if best is not None:
        yield Point(len(segment.trials) + 0.5, best)
