"""The arithmetic of a segment: baseline, best, streak, noise, and the pivot that is due."""

from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec.structs import replace

from loopledger.reducers.experiment import noise
from loopledger.reducers.experiment.cells import finite
from loopledger.reducers.experiment.model import Band, Evidence, Gain, Idea, Segment, Trial
from loopledger.reducers.experiment.outcomes import FAILURES, KEPT, gain, improves, may_be_baseline
from loopledger.reducers.experiment.records import Direction, Settings
from loopledger.reducers.experiment.rules import State

PIVOT_STREAK = 3
DEEP_PIVOT_STREAK = 5
_RISK = 0.05


def pivot_due(streak: int) -> Literal["pivot", "deep_pivot"] | None:
    if streak and streak % DEEP_PIVOT_STREAK == 0:
        return "deep_pivot"
    return "pivot" if streak == PIVOT_STREAK else None


def target_met(segment: Segment, settings: Settings) -> bool:
    if settings.target is None or segment.best is None:
        return False
    return gain(segment.best, settings.target, settings.direction) >= 0


def assess(segment: Segment, min_delta: float = 0.0) -> Segment:
    """Fill in everything that follows from the trials' values and outcomes."""
    direction, first = segment.direction, _baseline_index(segment.trials)
    trials = list(segment.trials)
    if first is not None:
        trials[first] = replace(trials[first], is_baseline=True)
    if direction:
        trials = _walk(trials, direction, min_delta)
    valued = [trial for trial in trials if trial.counts and trial.value is not None]
    best = _best([t for t in valued if t.outcome in KEPT and not t.is_failing], direction)
    seen = _best([trial for trial in valued if trial.outcome not in FAILURES], direction)
    baseline = None if first is None else trials[first].value
    return replace(
        segment,
        trials=tuple(trials),
        baseline=baseline,
        best=best.value if best else None,
        best_trial=best,
        best_seen=seen.value if seen else None,
        streak=(trials[-1].streak if trials else 0) if direction else None,
    )


def evidence_of(best: Trial | None, state: State, direction: Direction) -> Evidence:
    """Holds the best against the baseline. Bonferroni's correction allows for the tries."""
    kept = next((one for one in state.kept if best and str(one.iteration) == best.label), None)
    if kept is None or kept.estimate is None or (baseline := state.kept[0].estimate) is None:
        return Evidence("no baseline with a value has been measured")
    if kept is state.kept[0]:
        spread = noise.spread(direction, baseline.runs)
        if not spread.freedom:
            return Evidence("the baseline was run once, so the noise is unknown")
        return Evidence("nothing has improved on the baseline", spread.deviation)
    difference = noise.difference(kept.estimate, baseline, direction)
    if difference is None:
        return Evidence("unconfirmed: each code was run once, so the noise is unknown", None, False)
    floor = noise.spread(direction, baseline.runs, kept.estimate.runs).deviation
    if not kept.confirmed:
        return Evidence("unconfirmed: only the runs that chose the best measured it", floor, False)
    tries = max(state.tries, 1)
    gained = Gain(difference.gain, *difference.interval(_RISK / tries), tries)
    band: Band
    if gained.low > 0:
        band, reason = "probably real", "its interval lies above zero"
    elif difference.interval(_RISK)[0] > 0:
        band, reason = "marginal", f"the luckiest of {tries} tries could gain as much"
    else:
        band, reason = "noise", "luck could gain as much"
    ratio = finite(difference.gain / floor) if floor else None
    return Evidence(reason if floor else "no repeat differed", floor, True, gained, ratio, band)


def _baseline_index(trials: Sequence[Trial]) -> int | None:
    """The row that says so, unless a keep came before it; else the first with a result."""
    first = None
    for index, trial in enumerate(trials):
        if trial.counts and trial.origin == "measured" and trial.outcome == "baseline":
            return index
        if trial.counts and may_be_baseline(trial.value, trial.outcome):
            if trial.outcome == "baseline":
                return index
            first = index if first is None else first
            if trial.outcome == "keep":
                break
    return first


def _walk(trials: list[Trial], direction: Direction, min_delta: float) -> list[Trial]:
    walked, best, streak = [], None, 0
    for trial in trials:
        value, gained, improved = trial.value if trial.counts else None, None, False
        if trial.is_baseline:
            best, streak = None if trial.is_failing else value, 0
        elif trial.outcome != "reference":
            is_kept = value is not None and trial.outcome in KEPT
            if value is not None and best is not None:
                gained = gain(value, best, direction)
                improved = is_kept and improves(value, best, direction, min_delta)
            if is_kept and (gained is None or gained > 0):
                best, improved = value, improved or gained is None
            # A log may take its baseline again, which is no attempt at a gain.
            is_retaken = trial.outcome == "baseline" and trial.origin == "logged"
            streak = 0 if improved else streak + (not is_retaken)
        walked.append(replace(trial, best=best, gain=gained, improved=improved, streak=streak))
    return walked


def _best(trials: list[Trial], direction: Direction | None) -> Trial | None:
    """The first of the best. Without a direction, only equal values have a best."""
    if direction is None and len({trial.value for trial in trials}) > 1:
        return None
    sign = -1 if direction == "maximize" else 1
    return min(trials, key=lambda trial: sign * (trial.value or 0), default=None)


def ideas_of(trials: Iterable[Trial]) -> tuple[Idea, ...]:
    """Each description once, whatever its case and spacing, the latest last."""
    ideas: dict[str, Idea] = {}
    for trial in trials:
        key = " ".join(trial.description.casefold().split())
        if key and not trial.is_baseline and trial.outcome not in ("baseline", "reference"):
            times = ideas.pop(key).times + 1 if key in ideas else 1
            ideas[key] = Idea(trial.description, trial.outcome, trial.value, times, trial.label)
    return tuple(ideas.values())
