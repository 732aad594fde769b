"""Between a run's log and the stop decision: what reviews and research share."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from typing import Any

import msgspec

from loopledger.ledger import events
from loopledger.reducers.deeploop.convergence import Decision, Policy, Trend, next_of
from loopledger.reducers.deeploop.convergence_graph import Bound, Graph, evaluate
from loopledger.reducers.deeploop.fields import as_count, as_dict, as_ratio, pick, text_of
from loopledger.reducers.deeploop.iterations import Iteration, status_of
from loopledger.reducers.deeploop.live_rules import FAILED
from loopledger.reducers.deeploop.log import Log
from loopledger.reducers.deeploop.rows import LogRow
from loopledger.reducers.deeploop.wording import iterations_named
from loopledger.reducers.history import History
from loopledger.reducers.times import parse_time
from loopledger.reducers.view import Next

RECOVERIES = ("stuck_recovery", "recovery")


class WouldStop(msgspec.Struct, frozen=True):
    """The first iteration of an imported run after which the rules say STOP."""

    iteration: int
    reason: str


class Gap(msgspec.Struct, frozen=True):
    """Something that a whole packet has, and this one lacks."""

    code: str
    message: str


class Turn(msgspec.Struct, frozen=True):
    """An iteration, what it offers as evidence, and the events between it and the next."""

    iteration: Iteration
    fields: dict[str, Any]
    after: list[LogRow]


def policy_of(log: Log, defaults: Policy) -> Policy:
    config = as_dict(log.config.get("antiConvergence")) | log.config
    threshold = as_ratio(pick(config, "convergenceThreshold", "convergence"))
    return Policy(
        max_iterations=log.budget or defaults.max_iterations,
        min_iterations=as_count(pick(config, "minIterations")) or defaults.min_iterations,
        threshold=defaults.threshold if threshold is None else threshold,
        stuck_threshold=as_count(pick(config, "stuckThreshold")) or defaults.stuck_threshold,
        converges=text_of(config, "stopPolicy") != "max-iterations"
        and text_of(config, "convergenceMode") != "off",
    )


def turns(log: Log) -> list[Turn]:
    """In a live run, nothing that a failed attempt said carries over to its retry."""
    found = {
        one.number: Turn(one, one.rows[-1].fields if log.live else one.fields, [])
        for one in log.iterations
    }
    latest = None
    for row in log.rows:
        if row.role != "iteration":
            if latest is not None:
                found[latest].after.append(row)
        elif row.number is not None and row is found[row.number].iteration.rows[-1]:
            latest = max(latest or 0, row.number)
    return list(found.values())


class Walk:
    """What a walk through either loop's turns keeps track of."""

    def __init__(self, log: Log, defaults: Policy, graph_bounds: Mapping[str, Bound]) -> None:
        self.policy, self.trend = policy_of(log, defaults), Trend()
        self.would_stop: WouldStop | None = None
        self._log, self._bounds = log, graph_bounds
        self._graph: Graph | None = None

    def _take_events(self, turn: Turn) -> None:
        if turn.iteration.completed and (supplied := pick(turn.fields, "graphSignals")):
            self._graph = evaluate(self._bounds, supplied, before=self._graph)
        for row in turn.after:
            if row.name in RECOVERIES:
                self.trend.recover()
            elif row.name == "graph_convergence":
                signals, claimed = row.fields.get("signals"), row.fields.get("decision")
                self._graph = evaluate(self._bounds, signals, claimed, self._graph)

    def _note_decision(self, number: int, decision: Decision) -> None:
        if decision.decision == "STOP" and not (self._log.live or self.would_stop):
            self.would_stop = WouldStop(number, decision.stop_reason or decision.reason_detail)

    def _count_failed_attempts(self) -> None:
        """A live run may fail at one number again and again. A resume gives it a fresh start."""
        if not self._log.live:
            return
        self.trend.failures = 0
        for row in self._log.rows:
            if row.role == "iteration":
                failed = status_of(text_of(row.fields, "status")) in FAILED
                self.trend.failures = self.trend.failures + 1 if failed else 0
            elif row.role == "reopening":
                self.trend.failures = 0


def next_step(history: History, log: Log, decision: Decision, policy: Policy, work: str) -> Next:
    """The decision, given the run's lifecycle state and its time limit."""
    step = next_of(decision, policy, work)
    if not log.live:
        return _next_of_import(log, step)
    if step.action != "stop" and (minutes := _overtime(history)):
        advice = f"The run has used its {minutes} minutes. Close it, or `loopledger resume` it."
        step = Next("stop", "maxDurationReached", step.blocked_by, advice)
    if history.life.state == "closed":
        return _ended(step, "The run is closed. `loopledger resume --extend N` reopens it.")
    if history.life.state == "paused":
        return Next("stop", "userPaused", (), "The run is paused. Go on with `loopledger resume`.")
    if step.reason == "converged" and _just_extended(log):
        return Next("continue", "extended", (), work)
    return step


def _next_of_import(log: Log, step: Next) -> Next:
    """Its advice names no command, since an imported run takes none."""
    if log.closing is not None:
        return _ended(step, "The run has ended.")
    if step.action == "stop":
        return Next("stop", step.reason, (), "By the rules, the run stops here.")
    return step


def _ended(step: Next, advice: str) -> Next:
    reason = "manualStop" if step.action == "continue" else step.reason
    return Next("stop", reason, step.blocked_by, advice)


def _just_extended(log: Log) -> bool:
    for row in reversed(log.rows):
        if row.role == "iteration":
            return False
        if row.role == "reopening" and row.fields.get("extend"):
            return True
    return False


def _overtime(history: History) -> int | None:
    """The time limit, if it had passed when the last record came. A resume restarts the clock."""
    minutes = as_count(history.life.settings.get("max_minutes"))
    began = last = None
    for event in history.current:
        if event.type in (events.START, events.RESUME, events.RESTART):
            began = last = event
        elif event.type == events.RECORD:
            last = event
    if not (minutes and began and last):
        return None
    start, end = parse_time(began.recorded_at), parse_time(last.recorded_at)
    return minutes if start and end and end.utc - start.utc >= timedelta(minutes=minutes) else None


def narrative_gaps(iterations: Sequence[Iteration]) -> Iterator[Gap]:
    completed = [one for one in iterations if one.completed]
    if not completed:
        yield Gap("no_iteration", "no iteration was completed")
    if bare := [one.number for one in completed if not one.has_narrative]:
        yield Gap("narrative_missing", f"no narrative for {iterations_named(bare)}")
    if failed := [one.number for one in iterations if one.failed]:
        yield Gap("iteration_failed", f"{iterations_named(failed)} failed, with no later attempt")
