"""Recomputes a live or imported experiment, and what it should do next."""

import posixpath
import re
import shlex
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from loopledger.ledger.events import SETTLE
from loopledger.reducers.experiment import audit
from loopledger.reducers.experiment.live import LiveReader
from loopledger.reducers.experiment.logs import read_log
from loopledger.reducers.experiment.model import (
    Evidence,
    ExperimentView,
    Provenance,
    RecordedPivot,
    Segment,
    Trial,
    Winner,
)
from loopledger.reducers.experiment.outcomes import KEPT
from loopledger.reducers.experiment.progress import (
    DEEP_PIVOT_STREAK,
    assess,
    evidence_of,
    ideas_of,
    pivot_due,
    target_met,
)
from loopledger.reducers.experiment.records import Settings
from loopledger.reducers.history import History
from loopledger.reducers.sources import Packet, Source
from loopledger.reducers.view import Flag, Next


def view(history: History) -> ExperimentView:
    if history.packet:
        return _imported(history, history.packet)
    try:
        settings = msgspec.convert(history.life.settings, Settings)
    except msgspec.ValidationError as error:  # Only from another ledger's bundle.
        return _unreadable(history, f"the run's settings cannot be read: {error}")
    return _live(history, settings)


def _unreadable(history: History, why: str) -> ExperimentView:
    unknown = Provenance("unknown", why)
    empty = Segment(
        metric=None, direction=None, metric_known=unknown, direction_known=unknown, trials=()
    )
    return ExperimentView(
        run=history.run,
        kind="experiment",
        state=history.life.state,
        iterations=0,
        next=Next("blocked", "unreadable", ("unreadable",), why),
        flags=(Flag("malformed_line", "critical", why, (Source.of(history.events[0]),)),),
        segments=(empty,),
    )


def _imported(history: History, packet: Packet) -> ExperimentView:
    declared_at = {key: e.seq for e in history.events if e.type == SETTLE for key in e.fields()}
    read, flags = read_log(packet.files[packet.log], history.life.settings, declared_at)
    segments = tuple(map(assess, read))
    for number, segment in enumerate(segments, 1):
        place = f"segment {number}: " if len(segments) > 1 else ""
        pivots = audit.pivot_flags(segment, (), is_live=False)
        found = (*audit.gain_flags(segment), *audit.segment_flags(segment), *pivots)
        flags += [replace(flag, message=place + flag.message) for flag in found]
    trials = [trial for segment in segments for trial in segment.trials]
    return ExperimentView(
        run=history.run,
        kind="experiment",
        state=history.life.state,
        iterations=sum(not t.is_baseline and t.outcome != "baseline" for t in trials),
        next=_next_imported(segments[-1]),
        flags=tuple(flags),
        segments=segments,
        ideas=ideas_of(trials),
        updated_at=history.events[-1].recorded_at,
    )


def _live(history: History, settings: Settings) -> ExperimentView:
    reader, given = LiveReader(settings, history.current), Provenance("setting", "at the start")
    unassessed = Segment(
        metric=settings.metric,
        direction=settings.direction,
        metric_known=given,
        direction_known=given,
        trials=tuple(reader.trials),
    )
    segment = _judged(assess(unassessed, settings.min_delta), reader, settings)
    pivots = tuple(_with_depth(pivot, deep, segment) for pivot, deep in reader.pivots)
    flags = [*reader.flags, *audit.segment_flags(segment)]
    if not settings.is_until:
        flags += audit.gain_flags(segment, settings.min_delta)
        flags += audit.pivot_flags(segment, pivots, is_live=True)
    if (pending := reader.pending) and pending.interrupted:
        message = f"the measurement started at {pending.started_at} has no result"
        flags.append(Flag("measurement_pending", "warning", message, (pending.source,)))
    budget = settings.max_iterations + history.life.extended
    return ExperimentView(
        run=history.run,
        kind="experiment",
        state=history.life.state,
        iterations=reader.state.spent,
        next=_waiting_step(history.life.state, reader)
        or _stop_step(segment, settings, budget - reader.state.spent)
        or _work_step(segment, pivots, settings.is_until),
        flags=tuple(flags),
        segments=(segment,),
        ideas=ideas_of(segment.trials),
        pivots=pivots,
        pending=pending,
        winner=_winner(segment.best_trial, settings),
        settings=settings,
        budget=budget,
        updated_at=history.events[-1].recorded_at,
    )


def _judged(segment: Segment, reader: LiveReader, settings: Settings) -> Segment:
    if settings.is_until:  # The latest files stand, whether or not earlier ones passed.
        latest = [trial for trial in reversed(segment.trials) if trial.counts]
        kept = next((trial for trial in latest if trial.outcome in KEPT), None)
        # A discard is the kept files again, failing this time.
        values = (trial.value for trial in latest if trial is kept or trial.outcome == "discard")
        evidence = Evidence("the command passes or fails")
        return replace(segment, best=next(values, None), best_trial=kept, evidence=evidence)
    if not settings.evaluator:
        return segment
    evidence = evidence_of(segment.best_trial, reader.state, settings.direction)
    return replace(segment, evidence=evidence)


def _winner(best: Trial | None, settings: Settings) -> Winner | None:
    if best is None or best.tree is None or best.is_baseline:
        return None
    patterns = [pattern for pattern in settings.write_set if pattern not in best.unmatched]
    if settings.write_set and not patterns:
        return None
    paths = [_pathspec(pattern, best.prefix) for pattern in patterns] or [":/"]
    ref = f"refs/loopledger/{best.tree}"
    return Winner(ref, shlex.join(["git", "restore", f"--source={ref}", "--", *paths]))


def _pathspec(pattern: str, prefix: str | None) -> str:
    """From the repository's top, so that it means the same files in whatever folder it is run."""
    is_plain = set(pattern).isdisjoint("*?[:")
    if prefix is None or pattern.startswith("/"):
        return pattern if is_plain else f":(glob){pattern}"
    path = posixpath.normpath(posixpath.join(re.sub(r"[*?[\\]", r"\\\g<0>", prefix), pattern))
    if path == ".":
        return ":/"
    return f":/{path}" if is_plain and path[0] not in "!^" else f":(top,glob){path}"


def _with_depth(pivot: RecordedPivot, deep: bool | None, segment: Segment) -> RecordedPivot:
    streak = segment.trials[pivot.after - 1].streak if pivot.after else 0
    return replace(pivot, deep=streak >= DEEP_PIVOT_STREAK) if deep is None else pivot


def _waiting_step(state: str, reader: LiveReader) -> Next | None:
    if state == "closed":
        return Next("stop", "closed", advice="The run is closed.")
    if state == "paused":
        return Next("blocked", "paused", ("paused",), "Go on with `loopledger resume`.")
    if (pending := reader.pending) and pending.interrupted:
        advice = "A measurement was cut off. Measure again."
        return Next("recover", "measurement_pending", advice=advice)
    if pending:
        advice = "A measurement is under way; change no file. If its machine died, measure again."
        return Next("continue", "measuring", advice=advice)
    if reader.state.halted:
        advice = "Processes may have outlived the evaluator. End them, then `loopledger resume`."
        return Next("blocked", "cleanup_unverified", ("cleanup_unverified",), advice)
    return None


def _stop_step(segment: Segment, settings: Settings, left: int) -> Next | None:
    if target_met(segment, settings):
        met = "The command passes" if settings.is_until else "The target is met"
        return Next("stop", "target_met", advice=f"{met}. Close the run.")
    if left <= 0:
        advice = "The budget is spent. Close the run, or `loopledger resume --extend N`."
        return Next("stop", "budget_spent", advice=advice)
    return None


def _next_imported(segment: Segment) -> Next:
    if segment.trials and segment.metric is None:
        advice = "Import again with --metric and the name of a column."
        return Next("blocked", "metric_unknown", ("metric_unknown",), advice)
    if segment.trials and segment.direction is None:
        advice = "Import again with --minimize or --maximize."
        return Next("blocked", "direction_unknown", ("direction_unknown",), advice)
    return _work_step(segment, ())


def _work_step(segment: Segment, pivots: Sequence[RecordedPivot], is_until: bool = False) -> Next:
    if not any(trial.is_baseline for trial in segment.trials):
        return Next("continue", "no_baseline", advice="Measure the baseline, with nothing changed.")
    if is_until:
        return Next("continue", "in_progress", advice="The command fails. Go on, then measure.")
    streak, due = segment.streak or 0, pivot_due(segment.streak or 0)
    since = segment.trials[pivots[-1].after :] if pivots else segment.trials
    if due and any(trial.outcome != "reference" for trial in since):
        change = "strategy" if due == "pivot" else "the whole approach"
        advice = f"{streak} in a row did not improve. Change {change}, and record the pivot."
        return Next(due, "no_improvement", advice=advice)
    return Next("continue", "in_progress", advice="Change one thing, then measure.")
