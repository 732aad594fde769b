"""What does not add up in a segment. One entry names every row with the same fault."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from loopledger.reducers.experiment.model import RecordedPivot, Segment, Superseded, Trial
from loopledger.reducers.experiment.outcomes import KEPT, gain
from loopledger.reducers.experiment.progress import pivot_due
from loopledger.reducers.experiment.records import Direction
from loopledger.reducers.view import Flag, Level
from loopledger.reducers.wording import listed, number

_ROWS_NAMED = 5


def segment_flags(segment: Segment) -> Iterator[Flag]:
    yield from _rows(segment)
    yield from _keeps(segment)
    yield from _noise(segment)
    yield from _typed(segment)
    if segment.direction:
        yield from _remeasured(segment.trials, segment.direction)
    elif segment.trials and segment.metric:
        message = (
            f"it is not known whether lower or higher {segment.metric} is better; import again "
            "with --minimize or --maximize"
        )
        yield Flag("direction_unknown", "warning", message, (segment.trials[0].source,))


def pivot_flags(segment: Segment, pivots: Sequence[RecordedPivot], is_live: bool) -> Iterator[Flag]:
    """A pivot that was due, where the next experiment came without one."""
    made = {pivot.after for pivot in pivots}
    ignored: list[Trial] = []
    owed, streak = None, 0
    for index, trial in enumerate(segment.trials):
        # A log has no pivot records, but its rows may speak of one.
        says_so = not is_live and "pivot" in f"{trial.status} {trial.description}".casefold()
        if index in made or says_so:
            owed = None
        if trial.outcome != "reference":
            ignored += [owed] if owed else []
            owed = trial if trial.streak != streak and pivot_due(trial.streak) else None
            streak = trial.streak
    if is_live:
        yield from _flag("pivot_ignored", "warning", "no pivot, though one was due after", ignored)
    else:
        what = "the log shows no pivot, though one was due after"
        yield from _flag("pivot_ignored", "note", what, ignored)


def _rows(segment: Segment) -> Iterator[Flag]:
    trials = segment.trials
    unknown = [trial for trial in trials if trial.outcome == "unknown"]
    words = ", ".join(list(dict.fromkeys(t.status[:30] or "none" for t in unknown))[:_ROWS_NAMED])
    yield from _flag("status_unknown", "note", f"unknown status ({words}), so not kept", unknown)
    again = [t for t in trials if t.outcome == "baseline" and t.counts and not t.is_baseline]
    what = "another baseline, so values before and after it may not compare"
    yield from _flag("baseline_repeated", "warning", what, again)
    timed = [trial for trial in trials if trial.time and not trial.superseded]
    backwards = [b for a, b in pairwise(timed) if (b.time or "") < (a.time or "")]
    yield from _flag("time_backwards", "note", "timed before the row above", backwards)


def gain_flags(segment: Segment, min_delta: float = 0.0) -> Iterator[Flag]:
    """For a run that keeps what improves."""
    gains = [(t, t.gain) for t in segment.trials if t.outcome == "keep" and t.gain is not None]
    worse = [trial for trial, gained in gains if gained < 0]
    yield from _flag("keep_not_improved", "warning", "kept, but worse than the best", worse)
    level = [trial for trial, gained in gains if gained >= 0 and not trial.improved]
    what = "kept, but short of the minimum delta" if min_delta else "kept, but only ties the best"
    yield from _flag("keep_not_improved", "note", what, level)


def _keeps(segment: Segment) -> Iterator[Flag]:
    keeps = [t for t in segment.trials if t.outcome == "keep" and t.counts]
    idle = [trial for trial in keeps if trial.unchanged]
    yield from _flag("keep_unchanged", "warning", "kept, though no file had changed", idle)
    if segment.metric:
        empty = [t for t in keeps if t.value is None and t.origin != "measured"]
        yield from _flag("keep_without_value", "warning", "kept without a value", empty)
    blank = [t for t in keeps if t.origin == "logged" and t.value == 0 and _is_all_zeros(t)]
    what = "kept with zero in every column, which may mean that nothing was measured"
    yield from _flag("value_ambiguous", "warning", what, blank)
    failed = [trial for trial in keeps if trial.guard_failed]
    yield from _flag("keep_failed_guard", "critical", "kept though the guard failed", failed)


def _is_all_zeros(trial: Trial) -> bool:
    return bool(trial.metrics) and not any(trial.metrics.values())


def _noise(segment: Segment) -> Iterator[Flag]:
    best, gained = segment.best_trial, segment.evidence.gain
    if best and gained and segment.evidence.band == "noise":
        message = (
            f"the whole gain in {segment.metric} may be anything from {number(gained.low, 3)} to "
            f"{number(gained.high, 3)}"
        )
        yield Flag("gain_within_noise", "warning", message, (best.source,))
    keeps = [t for t in segment.trials if t.outcome == "keep" and t.samples and not t.confirmed]
    spread = [t for t in keeps if 0 < (t.gain or 0) < max(t.samples) - min(t.samples)]
    what = "gained less than its own runs differ"
    yield from _flag("gain_within_noise", "warning", what, spread)
    yield from _flag("keep_unconfirmed", "note", "kept, but unconfirmed", keeps)


def _typed(segment: Segment) -> Iterator[Flag]:
    """Numbers that were typed where they could have been measured."""
    typed = [trial for trial in segment.trials if trial.origin == "typed"]
    if all(trial.counts for trial in typed) and len(typed) == len(segment.trials):
        yield from _flag("metric_typed", "note", "no number was measured; all are typed", typed)
        return
    beating = [t for t in typed if not t.counts and t.outcome in KEPT and _beats(t, segment)]
    measured = "nothing" if segment.best is None else f"{number(segment.best)} at best"
    what = f"typed as kept, where the evaluator measured {measured}"
    yield from _flag("typed_beats_measured", "critical", what, beating)
    yield from _flag("metric_typed", "warning", "typed, where other rows are measured", typed)


def _beats(trial: Trial, segment: Segment) -> bool:
    if trial.value is None or segment.direction is None:
        return False
    return segment.best is None or gain(trial.value, segment.best, segment.direction) > 0


def _remeasured(trials: Sequence[Trial], direction: Direction) -> Iterator[Flag]:
    """Measuring again until luck strikes is the opposite of confirming."""
    for trial in trials:
        if not trial.superseded:
            continue
        first = trial.superseded[0]
        flatters = trial.outcome in KEPT and first.outcome not in KEPT
        if first.value is not None and trial.value is not None:
            gained = gain(trial.value, first.value, direction)
            flatters |= gained < 0 if trial.is_baseline else gained > 0
        yield Flag(
            "result_superseded",
            "warning" if flatters else "note",
            f"iteration {trial.label} was {_result(first)}, then {_result(trial)}"
            + ", which flatters the run" * flatters,
            (first.source, trial.source),
        )


def _result(row: Trial | Superseded) -> str:
    return row.outcome if row.value is None else f"{number(row.value)} ({row.outcome})"


def _flag(code: str, level: Level, what: str, trials: Sequence[Trial]) -> Iterator[Flag]:
    if trials:
        names = (
            t.label[:30] + ("" if t.value is None else f" ({number(t.value)})") for t in trials
        )
        message = f"{what}: iteration {listed(names, len(trials), _ROWS_NAMED)}"
        yield Flag(code, level, message, tuple(trial.source for trial in trials))
