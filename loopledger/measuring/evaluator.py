"""Runs an experiment's evaluator and records what it printed, so that nobody types the number."""

import threading
from pathlib import Path
from typing import Any, Literal

import msgspec

from loopledger.access.handle import Ledger, backend
from loopledger.git.worktree import WorkTree
from loopledger.ledger.errors import BadInput
from loopledger.ledger.masking import mask
from loopledger.ledger.protocol import Expectation
from loopledger.measuring.setup import inspect
from loopledger.processes import commands
from loopledger.recording.live import entry_of, write
from loopledger.reducers.experiment import judging
from loopledger.reducers.experiment.records import (
    MEASURED,
    MEASURING,
    NOISE_RUNS_MAX,
    Measured,
    Measuring,
    Sample,
    Settings,
)
from loopledger.reducers.experiment.rules import Kept

RECORDED_OUTPUT_BYTES_MAX = 128 << 10


class _Stopped(Exception):
    pass


class _Sampler:
    """The commands of one measurement, and what they printed."""

    def __init__(self, ledger: Ledger, settings: Settings, stop: threading.Event | None) -> None:
        self.samples: list[Sample] = []
        self.transcript = b""
        self.masked = 0
        self._settings, self._stop = settings, stop
        self._withheld = commands.secrets_of(ledger)

    def measure(self, runs: int, kept: list[float | None]) -> judging.Verdict:
        settings = self._settings
        for _ in range(runs):
            self._run("evaluator")
            if (verdict := judging.judge(self.samples, kept, settings)).status == "crash":
                return verdict
        if judging.needs_confirmation(verdict, kept, settings):
            self._run("confirmation")
        if settings.guard and not self.samples[-1].problem:
            self._run("guard")
        return judging.judge(self.samples, kept, settings)

    def _run(self, role: Literal["evaluator", "confirmation", "guard"]) -> None:
        settings = self._settings
        done = commands.run(
            (settings.guard if role == "guard" else settings.evaluator) or "",
            timeout_seconds=settings.timeout_seconds,
            cwd=settings.folder,
            # Python would run stale bytecode after an edit of equal size in the same second.
            env={"PYTHONDONTWRITEBYTECODE": "1"},
            withheld=self._withheld,
            stop=self._stop,
        )
        if done.ending == "stopped":
            raise _Stopped
        problem = None
        if done.ending == "timed_out":
            problem = f"timed out after {settings.timeout_seconds:g} s"
        elif done.exit_code:
            problem = done.exit_summary(bytes_max=200)
        elif "stdout" in done.clipped and role != "guard":
            problem = f"printed more than {commands.OUTPUT_BYTES_MAX >> 20} MiB"
        text = "" if role == "guard" else done.stdout.decode("utf-8-sig", errors="replace")
        printed = judging.read_output(text, settings)
        self.samples.append(
            Sample(
                role=role,
                exit_code=done.exit_code,
                seconds=round(done.seconds, 3),
                value=printed.value,
                passed=printed.passed,
                metrics=printed.metrics,
                problem=problem,
            )
        )
        for name, stream in (("stdout", done.stdout), ("stderr", done.stderr)):
            # Masked first: half a credential at the cut would no longer have its shape.
            whole, masked = mask(stream)
            self.masked += masked
            if content := commands.Capture(RECORDED_OUTPUT_BYTES_MAX, whole).content():
                heading = f"--- run {len(self.samples)}, {role}, {name}\n".encode()
                self.transcript += heading + content.removesuffix(b"\n") + b"\n"


def measure(
    ledger: Ledger,
    run: str,
    *,
    description: str = "",
    hypothesis: str = "",
    again: bool = False,
    noise_runs: int | None = None,
    undo: bool = False,
    fence: int | None = None,
    stop: threading.Event | None = None,
) -> dict[str, Any]:
    """Measure the run's folder as it is, and return the receipt with the result.

    The result is `outcome`, `value`, `reason`, `samples`, `commit` and `undone`. A crash is an
    outcome, not an error. With `again`, it replaces the last result that was kept. With `undo`,
    a change that is not kept is undone, once there is a baseline to go back to. Setting `stop`
    ends the evaluator and leaves the measurement, and its outcome, "pending".
    """
    settings, _ = _own_run(ledger, run)
    runs = settings.noise_runs if noise_runs is None else noise_runs
    if not settings.noise_runs <= runs <= NOISE_RUNS_MAX:
        raise BadInput(f"this run takes {settings.noise_runs} to {NOISE_RUNS_MAX} noise runs")
    if undo:
        _need_write_set(settings)
    expected = Expectation(fence=fence)
    receipt, start, kept = _begin(ledger, run, description, hypothesis, again, expected)
    sampler = _Sampler(ledger, settings, stop)
    try:
        verdict = sampler.measure(runs, [one.value for one in kept])
    except _Stopped:
        return receipt | _result("pending", None, "stopped", sampler, start) | {"undone": []}
    result = Measured(
        started=receipt["version"],
        status=verdict.status,
        metric=verdict.value,
        reason=verdict.reason,
        samples=sampler.samples,
        seen=inspect(settings),
    )
    is_kept = verdict.status in ("baseline", "keep")
    if is_kept and start.seen.tree:
        _work_tree(settings).keep_ref(start.seen.tree)
    ended = write(ledger, run, [entry_of(MEASURED, result, sampler.transcript)], expected=expected)
    return (
        ended
        | _result(verdict.status, verdict.value, verdict.reason, sampler, start)
        | {"masked": receipt["masked"] + ended["masked"] + sampler.masked}
        | {"undone": undo_changes(ledger, run) if undo and kept and not is_kept else []}
    )


def undo_changes(ledger: Ledger, run: str) -> list[str]:
    """Put the write set back as it was at the last keep, and return the paths that changed."""
    settings, kept = _own_run(ledger, run)
    _need_write_set(settings)
    return _work_tree(settings).undo(_base(settings, kept) or "", settings.write_set)


def _begin(
    ledger: Ledger, run: str, description: str, hypothesis: str, again: bool, expected: Expectation
) -> tuple[dict[str, Any], Measuring, list[Kept]]:
    """Record the start, and return it with the keeps that the result will be judged against."""
    settings, kept = _own_run(ledger, run)
    seen = inspect(settings)
    base = _base(settings, kept)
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
    outcome: str, value: float | None, reason: str, sampler: _Sampler, start: Measuring
) -> dict[str, Any]:
    return {
        "outcome": outcome,
        "value": value,
        "reason": reason,
        "samples": msgspec.to_builtins(sampler.samples),
        "commit": start.seen.commit,
    }


def _base(settings: Settings, kept: list[Kept]) -> str | None:
    return kept[-1].tree if kept else settings.tree


def _work_tree(settings: Settings) -> WorkTree:
    return WorkTree(Path(settings.folder or ""))


def _need_write_set(settings: Settings) -> None:
    if not settings.write_set:
        raise BadInput("undoing needs a write set, and this run was started without --write")
