"""Parallel experiments side by side. Each is judged against its own baseline."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from loopledger.ledger.errors import Refused
from loopledger.reducers.experiment.columns import key_of
from loopledger.reducers.experiment.model import Band, ExperimentView, Origin, headline
from loopledger.reducers.experiment.records import Direction
from loopledger.reducers.history import History
from loopledger.reducers.identity.lineages import missing_flags, next_of
from loopledger.reducers.sources import Source
from loopledger.reducers.view import Flag, Lineage, View

_Member = tuple[Lineage, ExperimentView]


class RankedRun(msgspec.Struct, frozen=True, kw_only=True):
    """One run on the leaderboard. Equal results share a rank; a run with no best has none."""

    rank: int | None
    label: str
    run: str
    version: int
    rows: int
    kept: int
    crashed: int
    baseline: float | None
    best: float | None
    change_percent: float | None
    confidence: float | None
    confidence_band: Band | None
    description: str
    origin: Origin | None
    source: Source | None


class Leaderboard(View, frozen=True, kw_only=True):
    metric: str | None
    direction: Direction | None
    standings: tuple[RankedRun, ...]

    @property
    def leader(self) -> RankedRun | None:
        return next((standing for standing in self.standings if standing.rank), None)

    def status(self) -> dict[str, Any]:
        leader = self.leader
        return super().status() | {
            "rows": sum(standing.rows for standing in self.standings),
            "metric": self.metric,
            "direction": self.direction,
            "baseline": leader.baseline if leader else None,
            "best": leader.best if leader else None,
            "kept": sum(standing.kept for standing in self.standings),
            "crashed": sum(standing.crashed for standing in self.standings),
            "streak": None,
            "leaderboard": self.standings,
        }

    def headline(self) -> str:
        leader = self.leader
        return f"{headline(self.metric, leader.best, None)} by {leader.label}" if leader else "-"


def check(lineages: Sequence[Lineage]) -> None:
    if mismatch := _metric_mismatch(_members(lineages)):
        raise Refused(
            "unlike_metrics",
            f"{mismatch}. Merge only runs of one metric; if a log was misread, import it again "
            "with --metric, --minimize or --maximize",
        )


def merge(history: History, lineages: Sequence[Lineage]) -> Leaderboard:
    """Metrics can still differ here, in an imported fan-out. Then no run is ranked."""
    members = _members(lineages)
    mismatch = _metric_mismatch(members)
    segments = [] if mismatch else [view.segment for _, view in members]
    direction = next((s.direction for s in segments if s.direction), None)
    sign = -1 if direction == "maximize" else 1
    scores = sorted(sign * s.best for s in segments if s.best is not None and direction)
    standings = []
    for lineage, view in members:
        best = view.segment.best
        rank = scores.index(sign * best) + 1 if scores and best is not None else None
        standings.append(_ranked(rank, lineage, view))
    return Leaderboard(
        run=history.run,
        kind="merge",
        state=history.life.state,
        iterations=sum(view.iterations for _, view in members),
        next=next_of(lineages),
        flags=tuple(_flags(history, lineages, mismatch)),
        metric=next((s.metric for s in segments if s.metric), None),
        direction=direction,
        standings=tuple(sorted(standings, key=lambda s: (s.rank is None, s.rank, s.label))),
    )


def _members(lineages: Sequence[Lineage]) -> list[_Member]:
    return [(one, one.view) for one in lineages if isinstance(one.view, ExperimentView)]


def _metric_mismatch(members: list[_Member]) -> str | None:
    segments = [view.segment for _, view in members]
    metrics = {key_of(segment.metric) for segment in segments if segment.metric}
    directions = {segment.direction for segment in segments if segment.direction}
    units = {segment.unit for segment in segments if segment.unit}
    if max(len(metrics), len(directions), len(units)) <= 1:
        return None
    return "the metrics differ: " + "; ".join(
        f"{lineage.label} has {s.metric}{f' in {s.unit}' if s.unit else ''} ({s.direction})"
        for (lineage, _), s in zip(members, segments, strict=True)
    )


def _ranked(rank: int | None, lineage: Lineage, view: ExperimentView) -> RankedRun:
    segment, best = view.segment, view.segment.best_trial
    return RankedRun(
        rank=rank,
        label=lineage.label,
        run=view.run,
        version=lineage.version,
        rows=view.rows,
        kept=view.count("keep"),
        crashed=view.count("crash"),
        baseline=segment.baseline,
        best=segment.best,
        change_percent=segment.change,
        confidence=segment.evidence.confidence,
        confidence_band=segment.evidence.band,
        description=best.description if best else "",
        origin=best.origin if best else None,
        source=best.source if best else None,
    )


def _flags(history: History, lineages: Sequence[Lineage], mismatch: str | None) -> Iterator[Flag]:
    here = (Source.of(history.events[-1]),)
    if mismatch:
        yield Flag("unlike_metrics", "critical", mismatch, here)
    absent = [one.label for one in lineages if not isinstance(one.view, ExperimentView)]
    yield from missing_flags(history)
    for label in absent:
        yield Flag("lineage_missing", "warning", f"{label} has no experiment log", here)
    settings = [view.settings for _, view in _members(lineages) if view.settings]
    if len({(s.evaluator, *sorted(s.evaluator_files.values())) for s in settings}) > 1:
        message = "the runs were not measured by the same evaluator, so ranks may mislead"
        yield Flag("evaluators_differ", "warning", message, here)
