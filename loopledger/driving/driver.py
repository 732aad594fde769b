"""Follows one run's `next` until the rules, three failures, or a person stop it."""

import threading
from collections.abc import Callable
from shlex import quote
from typing import Literal

import msgspec
from msgspec.structs import replace

from loopledger.access.handle import Ledger, backend
from loopledger.driving import executors, journal
from loopledger.driving.answers import Answer, read_answer, record_types
from loopledger.driving.executors import Executor
from loopledger.driving.journal import DRIVEN, FAILURES_MAX, LOST, Attempt, Lease, Tally
from loopledger.driving.loops import loop_of
from loopledger.ledger import events
from loopledger.ledger.errors import BadInput, Refused
from loopledger.ledger.events import Entry
from loopledger.processes.commands import Finished
from loopledger.projections import briefs
from loopledger.reading.replay import Reading
from loopledger.reading.runs import Run
from loopledger.recording.live import entry_of, write
from loopledger.reducers.view import View

STEPS_MAX = 200
_PROBLEM_CHARS_MAX = 2000
# Scanners exit 1 when they find something.
_SCANNER_EXITS = (0, 1)

Kind = Literal["finished", "failed", "waiting", "paused", "fenced_out", "interrupted"]


class Ending(msgspec.Struct, frozen=True):
    """How a drive ended. Only `finished` says that the rules ended the run."""

    ending: Kind
    reason: str


_INTERRUPTED = Ending("interrupted", "run the same command to go on")


class Controls(msgspec.Struct, frozen=True):
    stop: threading.Event
    max_steps: int
    confirm: Callable[[Run], bool] | None
    progress: Callable[[dict[str, str]], None] | None


def ending_of(lost: Refused) -> Ending:
    return Ending("fenced_out" if lost.rule == "stale_fence" else "paused", lost.message)


def existing_ending(reading: Reading) -> Ending | None:
    """The ending of a run that a driver must leave as it is."""
    view, counted = reading.view, journal.tally(reading.history)
    resume = f"`loopledger resume {quote(view.run)}`"
    if view.state == "closed":
        return Ending("finished", view.next.reason)
    if counted.last and counted.failures >= FAILURES_MAX:
        reason = f"{FAILURES_MAX} failures in a row, the last: {counted.last.problem}"
        return Ending("failed", f"{reason}. Fix that, then {resume} and drive again")
    if view.state != "paused":
        return None
    if counted.last and counted.last.outcome == "scanned":
        return Ending("finished", "scanned")
    return Ending("paused", f"the run is paused. Go on with {resume}, then drive again")


class Driver:
    def __init__(self, ledger: Ledger, run: str, executor: Executor, controls: Controls) -> None:
        reading = journal.read_live(ledger, run)
        self._ledger, self._run, self._controls = ledger, run, controls
        self._executor = executors.with_defaults(executor, reading.history.life.settings)
        self._loop = loop_of(ledger, reading)

    def drive(self) -> Ending:
        ending = self._take_over() or self._follow()
        self._report("ended", f"{ending.ending}: {ending.reason}")
        return ending

    def _take_over(self) -> Ending | None:
        """Under one lock, since `resume` would also lift a pause or a stop that came meanwhile."""
        stop = self._controls.stop
        with backend(self._ledger).gateway.locked():
            # A fan-out that has lost its run must not take a lineage back from its successor.
            if stop.is_set() or (isinstance(stop, Lease) and stop.lost()):
                return _INTERRUPTED
            reading = self._read()
            if ending := existing_ending(reading):
                return ending
            if not self._loop.has_work(reading.view):
                ending, last = self._conclusion(reading.view)
                if last:
                    write(self._ledger, self._run, last)
                return ending
            facts = {"executor": executors.settings_of(self._executor)} | self._loop.survey(reading)
            self._lease = Lease(self._ledger, self._run, facts, stop)
        self._loop.prepare(self._lease)
        return None

    def _follow(self) -> Ending:
        steps, attempt = 0, None
        while True:
            with backend(self._ledger).gateway.locked():
                reading = self._read()
                if ending := self._end(reading, attempt, steps):
                    return ending
            counted, confirm = journal.tally(reading.history), self._controls.confirm
            if steps and confirm and not counted.is_retry:
                with self._loop.left_to_a_person():
                    agreed = confirm(Run(reading))
                with backend(self._ledger).gateway.locked():
                    reading = self._read()
                    if ending := self._end(reading, attempt, steps, declined=not agreed):
                        return ending
            self._report("begun", f"step {steps + 1}: {self._loop.purpose(reading.view)}")
            attempt = self._step(reading, counted)
            said = attempt.result or (
                f"{attempt.outcome}: {attempt.problem or self._read().view.headline()}"
            )
            self._report("done", f"step {steps + 1} {said}")
            steps += attempt.failure or attempt.outcome != "rejected"

    def _end(
        self, reading: Reading, attempt: Attempt | None, steps: int, declined: bool = False
    ) -> Ending | None:
        """If the drive is over, record how."""
        view, last = reading.view, []
        if attempt and attempt.outcome == "scanned" and not self._lease.is_fenced_out():
            ending = Ending("finished", "scanned")
        elif lost := self._lease.lost():
            ending = ending_of(lost)
        elif failed := existing_ending(reading):
            ending = failed
            if view.next.reason != "error":  # Or else the loop's own rules have stopped it.
                last = [_entry(events.PAUSE, f"{FAILURES_MAX} failures in a row")]
        elif not self._loop.has_work(view):
            ending, last = self._conclusion(view)
        elif self._controls.stop.is_set() or (attempt and attempt.outcome == "interrupted"):
            ending = _INTERRUPTED
        elif declined or steps >= self._controls.max_steps:
            why = "you chose to stop" if declined else f"the limit of {steps} steps is reached"
            ending = Ending("waiting", f"{why}. Run the same command to go on")
        else:
            return None
        if attempt and attempt.outcome == "rejected" and not attempt.failure:
            self._loop.abandon(self._lease)
        if ending.ending != "fenced_out":
            self._lease.write([entry_of(DRIVEN, ending), *last])
        return ending

    def _conclusion(self, view: View) -> tuple[Ending, list[Entry]]:
        """Of a run with no work for an executor."""
        if reason := self._loop.settled(view):
            return Ending("finished", reason), []
        if self._loop.is_over(view):
            return Ending("finished", view.next.reason), [_entry(events.CLOSE, view.next.reason)]
        return Ending("failed" if view.next.reason == "error" else "waiting", view.next.advice), []

    def _step(self, reading: Reading, counted: Tally) -> Attempt:
        view, loop = reading.view, self._loop
        try:
            attempt = loop.own_step(self._lease, view)
        except (BadInput, Refused) as error:
            attempt = _failed_attempt(error, "error", failure=True)
        if attempt:
            return self._record(attempt, None)

        schema = loop.schema()
        rejection = None
        if counted.last and counted.last.outcome == "rejected":
            printed = counted.printed.decode(errors="replace")
            rejection = {"error": counted.last.problem, "your_output": printed}
        brief = briefs.render(loop.brief(view), schema, rejection)
        about = {"run": self._run, "kind": view.kind}
        done = executors.execute(
            self._ledger, self._executor, brief, about, loop.folder, self._lease
        )
        answer = read_answer(done.stdout, record_types(schema))
        return self._settle(reading, done, answer, last_try=counted.is_retry)

    def _settle(self, reading: Reading, done: Finished, answer: Answer, last_try: bool) -> Attempt:
        view, loop = reading.view, self._loop
        exits = _SCANNER_EXITS if loop.is_scan(answer) else (0,)
        attempt = journal.fault_of(done, self._executor.timeout, exits)
        if attempt is None:
            key = f"drive {self._lease.fence} {reading.history.events[-1].version}"
            try:
                if loop.is_scan(answer):
                    return self._take_scan(loop.entries(view, answer), done, key)
                attempt = loop.take(self._lease, view, answer, key)
            except (BadInput, Refused) as error:
                attempt = _failed_attempt(error, "rejected", failure=last_try)
            else:
                return self._taken(view, attempt, done, last_try)
        if kept := loop.salvage(answer, attempt.problem or attempt.outcome):
            # With no fence: like the gateway's own refusals, these are kept from any writer.
            write(self._ledger, self._run, kept)
        self._record(attempt, done, with_row=attempt.failure)
        if attempt.failure or attempt.outcome == "interrupted":
            loop.abandon(self._lease)
        return attempt

    def _take_scan(self, entries: list[Entry], done: Finished, key: str) -> Attempt:
        """Its lineage is paused, not closed, since the terminal gates ask for coverage."""
        attempt = Attempt("scanned")
        rest = [_entry(events.PAUSE, "scanned")] if self._executor.label else []
        self._lease.write([*entries, journal.attempt_entry(attempt, done), *rest], key)
        return attempt

    def _taken(self, before: View, attempt: Attempt, done: Finished, last_try: bool) -> Attempt:
        moved = self._loop.progress(self._read().view) != self._loop.progress(before)
        if attempt.outcome == "accepted" and not moved:
            problem = "the records were kept, but none is the one that `next.advice` asks for"
            attempt = Attempt("rejected", problem, last_try)
        return self._record(attempt, done)

    def _record(self, attempt: Attempt, done: Finished | None, with_row: bool = False) -> Attempt:
        """`with_row` adds the loop's own record of a failure. A fenced-out driver adds nothing."""
        with backend(self._ledger).gateway.locked():
            if self._lease.is_fenced_out():
                return attempt
            entries = [journal.attempt_entry(attempt, done)]
            add_row = with_row and not self._lease.lost()
            if add_row and self._loop.has_work(now := self._read().view):
                entries += self._loop.failure_entries(now, attempt)
            self._lease.write(entries)
        return attempt

    def _read(self) -> Reading:
        return journal.read(self._ledger, self._run)

    def _report(self, stage: Literal["begun", "done", "ended"], text: str) -> None:
        """The loop's warnings since the last report go first."""
        news = [*(("warning", warning) for warning in self._loop.warnings), (stage, text)]
        self._loop.warnings.clear()
        if progress := self._controls.progress:
            for name, said in news:
                progress({"run": self._run, "stage": name, "text": said})


def _failed_attempt(
    error: BadInput | Refused, outcome: Literal["rejected", "error"], failure: bool
) -> Attempt:
    attempt = Attempt(outcome, str(error)[:_PROBLEM_CHARS_MAX], failure)
    if isinstance(error, Refused) and error.rule in LOST:
        return replace(attempt, outcome="interrupted", failure=False)
    return attempt


def _entry(type: str, reason: str) -> Entry:
    return entry_of(type, {"reason": reason})
