"""Runs an experiment's evaluator and records what it printed, so that nobody types the number."""

import threading
from pathlib import Path
from typing import Any

import msgspec

from loopledger.access.handle import Ledger, backend
from loopledger.git.worktree import WorkTree
from loopledger.git.write_set import Undone, WriteSet
from loopledger.ledger.errors import BadInput
from loopledger.ledger.protocol import Expectation
from loopledger.measuring.checkout import check_checkout, check_write_set
from loopledger.measuring.interruption import watching
from loopledger.measuring.setup import inspect
from loopledger.measuring.transcript import Transcript
from loopledger.processes import commands
from loopledger.recording.live import entry_of, write
from loopledger.reducers.experiment import judging
from loopledger.reducers.experiment.records import (
    MEASURED,
    MEASURING,
    NOISE_RUNS_MAX,
    Measured,
    Measuring,
    Role,
    Sample,
    Settings,
)
from loopledger.reducers.experiment.rules import Kept


class _Stopped(Exception):
    pass


class _Sampler:
    """The commands of one measurement, and what they printed."""

    def __init__(self, ledger: Ledger, settings: Settings, stop: threading.Event | None) -> None:
        self.samples: list[Sample] = []
        self.transcript = Transcript(ledger, settings.folder, settings.timeout_seconds, stop)
        self._settings = settings

    def measure(self, plan: judging.Plan) -> judging.Verdict:
        while not isinstance(step := judging.next_step(self.samples, plan), judging.Verdict):
            self.samples.append(self._run(step))
        return step

    def _run(self, role: Role) -> Sample:
        settings = self._settings
        command = settings.guard if role == "guard" else settings.evaluator
        done = self.transcript.run(command or "", f"run {len(self.samples) + 1}, {role}")
        if done.ending == "stopped":
            raise _Stopped
        is_read, problem = role != "guard" and not settings.is_until, self.transcript.problem(done)
        if is_read and not problem and "stdout" in done.clipped:
            problem = f"printed more than {commands.OUTPUT_BYTES_MAX >> 20} MiB"
        text = done.stdout.decode("utf-8-sig", errors="replace") if is_read else ""
        printed = judging.read_output(text, settings)
        return Sample(
            role=role,
            exit_code=done.exit_code,
            seconds=round(done.seconds, 3),
            value=printed.value,
            passed=printed.passed,
            metrics=printed.metrics,
            problem=problem,
        )


def measure(
    ledger: Ledger,
    run: str,
    *,
    description: str = "",
    hypothesis: str = "",
    again: bool = False,
    noise_runs: int | None = None,
    confirm_runs: int | None = None,
    undo: bool = False,
    fence: int | None = None,
    stop: threading.Event | None = None,
) -> dict[str, Any]:
    """Measure the run's folder as it is, and return the receipt with the result.

    The result is `outcome`, `value`, `reason`, `samples`, `commit`, `undone` and `undone_ref`. A
    crash is an outcome, not an error. With `again`, it replaces the last result that was kept.
    With `undo`, a change that is not kept is undone, once there is a baseline to go back to.
    Setting `stop` ends the evaluator and leaves the measurement, and its outcome, "pending".
    Raises BadInput if the current folder is in another copy of the project.
    """
    settings, _ = _own_run(ledger, run)
    check_checkout(ledger, run, settings)
    runs = _raised(noise_runs, settings.noise_runs, "noise runs")
    confirmations = _raised(confirm_runs, settings.confirmations(runs), "confirmation runs")
    if undo and not settings.write_set:
        raise BadInput("undoing needs a write set, and this run was started without --write")
    if undo and (obstacles := check_write_set(_work_tree(settings), settings.write_set)[0]):
        raise BadInput(obstacles[0])
    expected = Expectation(fence=fence)
    receipt, start, kept = _begin(ledger, run, description, hypothesis, again, expected)
    plan = judging.Plan(
        settings=settings, kept=kept, seen=start.seen, runs=runs, confirmations=confirmations
    )
    sampler = _Sampler(ledger, settings, stop)
    try:
        with watching(ledger, run, receipt["version"]):
            verdict = sampler.measure(plan)
            is_kept = verdict.status in ("baseline", "keep")
            result = verdict.as_event(receipt["version"], sampler.samples, inspect(settings))
            if is_kept and start.seen.tree:
                result = _held(result, settings, start.seen.tree, start.seen.exact)
            entry = entry_of(MEASURED, result, sampler.transcript.content)
            ended = write(ledger, run, [entry], expected=expected)
    except _Stopped:
        return receipt | _result("pending", None, "stopped", sampler, start, Undone())
    undone = _undo(settings, kept) if undo and not is_kept else Undone()
    masked = receipt["masked"] + ended["masked"] + sampler.transcript.masked
    outcome = _result(verdict.status, verdict.value, verdict.reason, sampler, start, undone)
    return ended | outcome | {"masked": masked}


def undo_changes(ledger: Ledger, run: str) -> Undone:
    """Put the write set back as it was at the last keep, if there is one."""
    return _undo(*_own_run(ledger, run))


def _undo(settings: Settings, kept: list[Kept]) -> Undone:
    if not (kept and kept[-1].seen.tree and settings.write_set):
        return Undone()
    files = WriteSet(_work_tree(settings), settings.write_set)
    return files.undo(kept[-1].seen.tree, kept[-1].seen.exact)


def _held(result: Measured, settings: Settings, tree: str, exact: str | None) -> Measured:
    """Have git keep these files, and add what a `git restore` of them needs to know."""
    work = _work_tree(settings)
    for state in filter(None, (tree, exact)):
        work.keep_ref(state)
    unmatched = [one for one in settings.write_set if not work.knows(one, tree)]
    prefix = work.folder.resolve().relative_to(work.top()).as_posix()
    return msgspec.structs.replace(result, unmatched=unmatched, prefix=prefix)


def _raised(given: int | None, least: int, what: str) -> int:
    if given is not None and not least <= given <= NOISE_RUNS_MAX:
        raise BadInput(f"this run takes {least} to {NOISE_RUNS_MAX} {what}")
    return least if given is None else given


def _begin(
    ledger: Ledger, run: str, description: str, hypothesis: str, again: bool, expected: Expectation
) -> tuple[dict[str, Any], Measuring, list[Kept]]:
    """Record the start, and return it with the keeps that the result will be judged against."""
    settings, kept = _own_run(ledger, run)
    seen = inspect(settings)
    base = kept[-1].seen.tree if kept else settings.tree
    diff = _work_tree(settings).diff(base, seen.tree) if base and seen.tree else b""
    # The keeps cannot change after this: the result of any earlier measurement is refused.
    with backend(ledger).gateway.locked():
        _, kept = _own_run(ledger, run)
        if again and not kept:
            raise BadInput("nothing has been measured and kept yet; leave out --again")
        start = Measuring(
            description=description,
            hypothesis=hypothesis,
            supersedes=kept.pop().iteration if again else None,
            seen=seen,
            base=base,
            watched=True,
        )
        receipt = write(ledger, run, [entry_of(MEASURING, start, diff)], expected=expected)
    return receipt, start, kept


def _own_run(ledger: Ledger, run: str) -> tuple[Settings, list[Kept]]:
    """From the gateway's state, in which only a run started in this ledger has a kind.

    The settings come from the START event itself: a snapshot must not choose a command.
    """
    with backend(ledger).gateway.locked():
        state = backend(ledger).state(run)
        life = state.life
        if life.state == "absent":
            raise BadInput(f"there is no run {run!r}. Give its whole name, or start it")
        if life.kind != "experiment":
            what = f"a {life.kind} run" if life.kind else life.state
            raise BadInput(f"{run!r} is {what}; only an experiment started here can be measured")
        settings = msgspec.convert(
            backend(ledger).chain.event(run, 1).fields()["settings"], Settings
        )
        if not settings.evaluator:
            raise BadInput(f"{run!r} has no evaluator; append results, or start a run that has one")
        return settings, list(state.loop.kept)


def _result(
    outcome: str,
    value: float | None,
    reason: str,
    sampler: _Sampler,
    start: Measuring,
    undone: Undone,
) -> dict[str, Any]:
    return {
        "outcome": outcome,
        "value": value,
        "reason": reason,
        "samples": msgspec.to_builtins(sampler.samples),
        "commit": start.seen.commit,
        "undone": undone.paths,
        "undone_ref": undone.ref,
    }


def _work_tree(settings: Settings) -> WorkTree:
    return WorkTree(Path(settings.folder or ""))
