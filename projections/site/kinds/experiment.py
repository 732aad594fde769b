"""Every trial by status, with the best so far, the noise, the gain's interval and the pivots."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from loopledger.projections.site.plots import VALUE_MAX, Plot, Point, Series, Shape, level
from loopledger.projections.text import printable
from loopledger.reducers.experiment.columns import key_of
from loopledger.reducers.experiment.inference import METRIC_KEYS
from loopledger.reducers.experiment.model import (
    ExperimentView,
    RecordedPivot,
    Segment,
    Trial,
    headline,
)
from loopledger.reducers.experiment.outcomes import FAILURES, KEPT
from loopledger.reducers.findings import digest
from loopledger.reducers.wording import number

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
    if view.is_until:
        return []
    numbered = enumerate(view.segments, 1)
    return [_plot(view, place, segment) for place, segment in numbered if segment.trials]


def score(view: ExperimentView) -> dict[str, Any]:
    """What `contest.js` needs to rank the last segment against another run's, and to draw both."""
    segment, settings = view.segment, view.settings
    low, high = _scale(segment)
    unit = f" in {segment.unit}" if segment.unit else ""
    command = settings.evaluator if settings else None
    files = sorted(settings.evaluator_files.values()) if settings else []
    return {
        "metric": printable(f"{segment.metric or 'an unknown metric'}{unit}"),
        "key": segment.metric and key_of(segment.metric),
        "vague": key_of(segment.metric or "") in (*METRIC_KEYS, "score", "result"),
        "unit": segment.unit,
        "direction": segment.direction,
        "evaluator": command and digest(command, files),
        "segments": len(view.segments),
        "baseline": segment.baseline,
        "best": segment.best,
        "noise": segment.evidence.noise_floor,
        "line": [(point.x, point.y) for point in _best_so_far(segment)],
        "trials": [
            (row, trial.value)
            for row, trial in enumerate(segment.trials, 1)
            if trial.counts and trial.value is not None and low <= trial.value <= high
        ],
    }


def _plot(view: ExperimentView, place: int, segment: Segment) -> Plot:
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
        shown = "no result" if value is None else number(value)
        tip = f"{trial.label}: {shown}, {trial.status}. {trial.description}"
        marks[name].append(Point(row, y, tip, f"trial-{place}-{row}"))
    series = [
        *_baseline(segment, bottom, top),
        *(_pivot(pivot, bottom, top) for pivot in view.pivots),
        *_interval(segment, bottom, top),
        Series("best so far", "good", list(_best_so_far(segment)), line="solid"),
        *(Series(name, tone, marks[name], shape) for name, (tone, shape) in _MARKS.items()),
    ]
    title = f"{segment.metric or 'Metric'}{f' ({segment.unit})' if segment.unit else ''}"
    title = f"{segment.name}: {title}" if segment.name else title
    title = f"Segment {place}, {title}" if len(view.segments) > 1 else title
    best = headline(segment.metric, segment.best, segment.change)
    summary = f"{len(segment.trials)} trials. Best: {best}."
    axis, series = _numbered_as_labelled(segment, series)
    return Plot(title + _DIRECTIONS[segment.direction], summary, axis, series, wide=True)


def _numbered_as_labelled(segment: Segment, series: list[Series]) -> tuple[str, list[Series]]:
    """The axis counts as the table does, where the labels count up by one."""
    labels = [trial.label for trial in segment.trials]
    first = int(labels[0]) if labels[0].isdecimal() and len(labels[0]) < 10 else 0
    if labels != [str(first + row) for row in range(len(labels))]:
        return "Rows, in order", series
    moved = ([replace(point, x=point.x + first - 1) for point in one.points] for one in series)
    return "Iteration", [
        replace(one, points=points) for one, points in zip(series, moved, strict=True)
    ]


def _interval(segment: Segment, bottom: float, top: float) -> Iterator[Series]:
    """Where the best truly lies, as seen from the baseline."""
    gain, rows = segment.evidence.gain, enumerate(segment.trials, 1)
    if gain and gain.low < gain.high:
        row = next(row for row, trial in rows if trial is segment.best_trial)
        low, high = (min(max(end, bottom), top) for end in _interval_ends(segment))
        label = f"gain {number(gain.value, 4)}, {gain.interval}"
        yield _band(label, "good", (row - 0.5, len(segment.trials) + 0.5), (low, high))


def _interval_ends(segment: Segment) -> list[float]:
    gain, sign = segment.evidence.gain, -1 if segment.direction == "minimize" else 1
    return [(segment.baseline or 0) + sign * end for end in (gain.low, gain.high)] if gain else []


def _band(label: str, tone: str, xs: tuple[float, float], ys: tuple[float, float]) -> Series:
    corners = [Point(xs[x], ys[y]) for x, y in ((0, 0), (1, 0), (1, 1), (0, 1))]
    return Series(label, tone, corners, line="area")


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
    values += filter(_fits, _interval_ends(segment))
    near = [value for value in values if low - reach <= value <= high + reach]
    return min(near), max(near)


def _baseline(segment: Segment, bottom: float, top: float) -> Iterator[Series]:
    baseline, noise, rows = segment.baseline, segment.evidence.noise_floor, len(segment.trials)
    if baseline is None or not _fits(baseline):
        return
    if noise:
        low, high = max(baseline - noise, bottom), min(baseline + noise, top)
        yield _band(
            f"noise: baseline ± {number(noise, 3)}", "accent", (0.5, rows + 0.5), (low, high)
        )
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
