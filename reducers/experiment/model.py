"""An experiment, recomputed: the same shape for a live run and for every family of log."""

from typing import Any, Literal

import msgspec

from loopledger.reducers.experiment.outcomes import Outcome
from loopledger.reducers.experiment.records import Direction, Settings
from loopledger.reducers.experiment.sheets import has_rows_of
from loopledger.reducers.sources import Source, SourceFile
from loopledger.reducers.view import View
from loopledger.reducers.wording import number, percentage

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
    `streak` are as they stood after this row; `gain` is against the best before it. `unchanged`
    says that it had the files of the keep before it. One that `is_failing` under `pass_only` is not
    the best, even as the baseline.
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
    is_failing: bool = False
    metrics: dict[str, float] = {}
    samples: tuple[float, ...] = ()
    confirmed: bool = False
    unchanged: bool = False
    unmatched: tuple[str, ...] = ()
    prefix: str | None = None
    diff: str = ""
    output: str = ""
    superseded: tuple[Superseded, ...] = ()
    counts: bool = True
    is_baseline: bool = False
    improved: bool = False
    best: float | None = None
    gain: float | None = None
    streak: int = 0

    @property
    def marks(self) -> list[str]:
        """What a reader must know beside the outcome."""
        is_unconfirmed = self.outcome == "keep" and bool(self.samples) and not self.confirmed
        old = [o.outcome if o.value is None else number(o.value) for o in self.superseded]
        marks = {
            "typed and not counted": not self.counts,
            "unconfirmed": is_unconfirmed,
            "no change": self.unchanged,
            f"supersedes {', '.join(old)}": bool(old),
        }
        return [mark for mark, holds in marks.items() if holds]


class RecordedPivot(msgspec.Struct, frozen=True, kw_only=True):
    """A recorded pivot, made when the segment had `after` rows."""

    after: int
    deep: bool
    strategy: str
    previous: str
    reason: str
    source: Source


class PendingMeasurement(msgspec.Struct, frozen=True):
    """A measurement that was started and has no result. It is under way, or `interrupted`."""

    description: str
    started_at: str
    source: Source
    interrupted: bool


class Gain(msgspec.Struct, frozen=True):
    """Of the best on the baseline, with a 95% interval that allows for so many tries."""

    value: float
    low: float
    high: float
    tries: int

    @property
    def interval(self) -> str:
        tries = f", allowing for {self.tries} tries" if self.tries > 1 else ""
        return f"95% interval {number(self.low, 4)} to {number(self.high, 4)}{tries}"


class Evidence(msgspec.Struct, frozen=True):
    """What repeats say of the best. `reason` explains the band, or why there is none."""

    reason: str
    noise_floor: float | None = None
    confirmed: bool | None = None
    gain: Gain | None = None
    confidence: float | None = None
    band: Band | None = None


class Winner(msgspec.Struct, frozen=True):
    """The git ref that holds the best files, and the command that puts them in the run's folder."""

    ref: str
    apply: str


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
    evidence: Evidence = Evidence(
        "unconfirmed: no code was measured twice by the ledger, so the noise is unknown"
    )

    @property
    def change(self) -> float | None:
        """From the baseline to the best, in percent."""
        return percent(self.best, self.baseline)

    @property
    def failed(self) -> int:
        return self.count("failed", "checks_failed")

    def count(self, *outcomes: Outcome) -> int:
        return sum(trial.outcome in outcomes for trial in self.trials)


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
    winner: Winner | None = None
    settings: Settings | None = None
    budget: int | None = None
    updated_at: str | None = None

    def lost_nothing(self, old: SourceFile, new: SourceFile) -> bool:
        return has_rows_of(new, old)

    @property
    def segment(self) -> Segment:
        return self.segments[-1]

    @property
    def rows(self) -> int:
        return sum(len(segment.trials) for segment in self.segments)

    @property
    def is_until(self) -> bool:
        return self.settings is not None and self.settings.is_until

    def count(self, *outcomes: Outcome) -> int:
        return sum(segment.count(*outcomes) for segment in self.segments)

    def status(self) -> dict[str, Any]:
        segment, evidence = self.segment, self.segment.evidence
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
            "failed": self.count("failed", "checks_failed"),
            "unit": segment.unit,
            "metric_known": segment.metric_known,
            "direction_known": segment.direction_known,
            "best_seen": segment.best_seen,
            "change_percent": segment.change,
            "noise_floor": evidence.noise_floor,
            "confidence": evidence.confidence,
            "confidence_band": evidence.band,
            "confidence_reason": evidence.reason,
            "confirmed": evidence.confirmed,
            "gain": evidence.gain,
            "winner": self.winner,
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
        if self.is_until and self.segment.best is not None:
            return "the command passes" if self.segment.best else "the command fails"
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
    return f"{metric} {number(best)}" + (f" ({percentage(change)})" if change else "")


def _brief(trial: Trial | None) -> dict[str, Any] | None:
    if trial is None:
        return None
    names = ("value", "outcome", "reason", "description", "origin", "commit", "source")
    return {"iteration": trial.label} | {name: getattr(trial, name) for name in names}


def _outline(segment: Segment) -> dict[str, Any]:
    names = ("name", "metric", "direction", "baseline", "best")
    return {name: getattr(segment, name) for name in names} | {
        "noise_floor": segment.evidence.noise_floor,
        "confidence": segment.evidence.confidence,
        "rows": len(segment.trials),
        "kept": segment.count("keep"),
    }
