"""An experiment, recomputed: the same shape for a live run and for every family of log."""

from typing import Any, Literal

import msgspec

from loopledger.reducers.experiment.outcomes import Outcome
from loopledger.reducers.experiment.records import Direction, Settings
from loopledger.reducers.sources import Source
from loopledger.reducers.view import View

# Measured by the ledger, typed into it, or read from a log.
Origin = Literal["measured", "typed", "logged"]
Basis = Literal["setting", "declared", "inferred", "unknown"]
Band = Literal["probably real", "marginal", "noise"]

_IDEAS_IN_STATUS_MAX = 100


class Superseded(msgspec.Struct, frozen=True):
    """A result that a later one replaced."""

    value: float | None
    outcome: Outcome
    source: Source


class Trial(msgspec.Struct, frozen=True, kw_only=True):
    """One row. `label` is the log's id for it, which need not be unique; `status` is as written.

    `counts` is false for a number typed into a run that has an evaluator. `best`, `gain` and
    `streak` are as they stood after this row; `gain` is against the best before it.
    """

    label: str
    value: float | None
    outcome: Outcome
    status: str
    description: str
    origin: Origin
    source: Source
    hypothesis: str = ""
    reason: str = ""
    commit: str | None = None
    tree: str | None = None
    time: str | None = None
    guard_failed: bool = False
    metrics: dict[str, float] = {}
    samples: tuple[float, ...] = ()
    diff: str = ""
    output: str = ""
    superseded: tuple[Superseded, ...] = ()
    counts: bool = True
    is_baseline: bool = False
    improved: bool = False
    best: float | None = None
    gain: float | None = None
    streak: int = 0


class RecordedPivot(msgspec.Struct, frozen=True, kw_only=True):
    """A recorded pivot, made when the segment had `after` rows."""

    after: int
    deep: bool
    strategy: str
    previous: str
    reason: str
    source: Source


class PendingMeasurement(msgspec.Struct, frozen=True):
    """A measurement that was started and has no result."""

    description: str
    started_at: str
    source: Source


class Provenance(msgspec.Struct, frozen=True):
    """How a metric or a direction came to be known."""

    basis: Basis
    reason: str = ""


class Segment(msgspec.Struct, frozen=True, kw_only=True):
    """Rows under one metric. `best_seen` is over every row with a value, kept or not."""

    name: str = ""
    metric: str | None
    unit: str | None = None
    direction: Direction | None
    metric_known: Provenance
    direction_known: Provenance
    trials: tuple[Trial, ...]
    baseline: float | None = None
    best: float | None = None
    best_trial: Trial | None = None
    best_seen: float | None = None
    streak: int | None = None
    noise_floor: float | None = None
    confidence: float | None = None

    @property
    def change(self) -> float | None:
        """From the baseline to the best, in percent."""
        return percent(self.best, self.baseline)

    @property
    def band(self) -> Band | None:
        if self.confidence is None:
            return None
        if self.confidence >= 2:
            return "probably real"
        return "marginal" if self.confidence >= 1 else "noise"


class Idea(msgspec.Struct, frozen=True):
    """What was tried, how often, and how it last went."""

    description: str
    outcome: Outcome
    value: float | None
    times: int
    iteration: str


class ExperimentView(View, frozen=True, kw_only=True):
    """There is always a segment. `settings` and `budget` belong to a live run."""

    segments: tuple[Segment, ...]
    ideas: tuple[Idea, ...] = ()
    pivots: tuple[RecordedPivot, ...] = ()
    pending: PendingMeasurement | None = None
    settings: Settings | None = None
    budget: int | None = None
    updated_at: str | None = None

    @property
    def segment(self) -> Segment:
        return self.segments[-1]

    @property
    def rows(self) -> int:
        return sum(len(segment.trials) for segment in self.segments)

    def count(self, outcome: Outcome) -> int:
        return sum(t.outcome == outcome for segment in self.segments for t in segment.trials)

    def status(self) -> dict[str, Any]:
        segment = self.segment
        return super().status() | {
            "rows": self.rows,
            "metric": segment.metric,
            "direction": segment.direction,
            "baseline": segment.baseline,
            "best": segment.best,
            "kept": self.count("keep"),
            "crashed": self.count("crash"),
            "streak": segment.streak,
            "discarded": self.count("discard"),
            "failed": self.count("failed") + self.count("checks_failed"),
            "unit": segment.unit,
            "metric_known": segment.metric_known,
            "direction_known": segment.direction_known,
            "best_seen": segment.best_seen,
            "change_percent": segment.change,
            "noise_floor": segment.noise_floor,
            "confidence": segment.confidence,
            "confidence_band": segment.band,
            "target": self.settings.target if self.settings else None,
            "budget": self.budget,
            "pivots": len(self.pivots),
            "pending": self.pending,
            "best_row": _brief(segment.best_trial),
            "last": _brief(segment.trials[-1] if segment.trials else None),
            "segments": [_outline(one) for one in self.segments],
            "tried": self.ideas[-_IDEAS_IN_STATUS_MAX:],
        }

    def headline(self) -> str:
        return headline(self.segment.metric, self.segment.best, self.segment.change)

    def closing(self) -> dict[str, Any]:
        return {"baseline": self.segment.baseline, "best": self.segment.best}


def percent(value: float | None, baseline: float | None) -> float | None:
    if value is None or baseline is None or abs(baseline) < 1e-150:
        return None
    return (value - baseline) / abs(baseline) * 100


def headline(metric: str | None, best: float | None, change: float | None) -> str:
    if best is None:
        return "no result kept"
    return f"{metric} {best:.6g}" + (f" ({change:+.3g}%)" if change and abs(change) < 999 else "")


def _brief(trial: Trial | None) -> dict[str, Any] | None:
    if trial is None:
        return None
    names = ("value", "outcome", "reason", "description", "origin", "commit", "source")
    return {"iteration": trial.label} | {name: getattr(trial, name) for name in names}


def _outline(segment: Segment) -> dict[str, Any]:
    names = ("name", "metric", "direction", "baseline", "best", "noise_floor", "confidence")
    return {name: getattr(segment, name) for name in names} | {"rows": len(segment.trials)}
