"""Runs the check of a task's node, so that nobody types whether it passed."""

import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from loopledger.access.handle import Ledger, backend
from loopledger.git.worktree import WorkTree
from loopledger.kinds.kind import Observed
from loopledger.ledger.errors import BadInput, Refused
from loopledger.ledger.events import RECORD, Entry
from loopledger.ledger.protocol import Expectation
from loopledger.measuring.files import digest, scripts_of
from loopledger.measuring.transcript import Transcript
from loopledger.recording.live import entry_of, write
from loopledger.reducers.run import RunState
from loopledger.reducers.task import rules, steps
from loopledger.reducers.task.records import (
    CHECK_FIXED,
    CHECKED,
    Checked,
    CheckFixed,
    Settings,
    Verify,
)


class CheckObserver:
    """Records a run's check as it is at the start, so that a later edit of it shows."""

    def at_start(self, ledger: Ledger, settings: Mapping[str, Any]) -> Observed:
        if not (command := settings.get("check")):
            return Observed()
        fixed = CheckFixed(folder=str(Path.cwd()), scripts=_digests(Path.cwd(), command))
        return Observed([entry_of(CHECK_FIXED, fixed)])

    def at_append(self, ledger: Ledger, run: str, entries: Sequence[Entry]) -> Observed:
        return Observed()


def check_node(
    ledger: Ledger,
    run: str,
    command: str | None = None,
    *,
    node: str | None = None,
    timeout_seconds: float | None = None,
    conclusion: str = "",
    reviewer: str = "",
    fence: int | None = None,
    stop: threading.Event | None = None,
) -> dict[str, Any]:
    """Run a node's check in the current checkout, and record it with the node's `verify`.

    The command is the run's `check`, or `command` if it has none, and never a node's own text.
    `node` defaults to the one that is due. The receipt has `node`, `passed`, `exit_code` and
    `reason`. Setting `stop` ends the command, records nothing, and returns `passed` as None.
    """
    with backend(ledger).gateway.locked():
        node = node or steps.next_node(_own_run(ledger, run).loop)
    if node is None:
        raise BadInput(f"no node of {run!r} waits for a check; `loopledger status` says what does")
    verify = Verify(
        node=node,
        passed=False,
        by="programmatic",
        evidence="-",
        conclusion=conclusion,
        reviewer=reviewer,
    )
    return verify_by_check(ledger, run, verify, command, timeout_seconds, fence, stop)


def verify_by_check(
    ledger: Ledger,
    run: str,
    verify: Verify,
    command: str | None,
    timeout_seconds: float | None,
    fence: int | None,
    stop: threading.Event | None,
) -> dict[str, Any]:
    """Record `verify`, with the check's result in place of its own."""
    with backend(ledger).gateway.locked():
        state = _own_run(ledger, run)
        _check_due(state, verify)
        # A step that is recorded meanwhile may have changed what was checked.
        expected = Expectation(state.version, fence)
        # From the START event itself: a snapshot must not choose a command.
        given = backend(ledger).chain.event(run, 1).fields()["settings"]
        fixed = rules.fixed_check(backend(ledger).chain.run_events(run))
    settings = msgspec.convert(given, Settings)
    if settings.check and command not in (None, settings.check):
        raise BadInput(f"the check of {run!r} was fixed at its start; leave out --check")
    if not (command := settings.check or command or "").strip():
        raise BadInput(f"{run!r} was started without a check, so give one with --check COMMAND")
    seconds = settings.check_timeout if timeout_seconds is None else timeout_seconds
    if not seconds > 0:
        raise BadInput("a time-out is more than 0 seconds")
    folder = _folder(fixed)
    scripts, transcript = _digests(folder, command), Transcript(ledger, str(folder), seconds, stop)
    done = transcript.run(command, "check", {"LOOPLEDGER_NODE": verify.node})
    if done.ending == "stopped":
        return {"node": verify.node, "passed": None, "exit_code": None, "reason": "stopped"}
    passed, reason = not done.exit_code, f"the check {transcript.problem(done) or 'passed'}"
    ran = Checked(
        node=verify.node,
        command=command,
        folder=str(folder),
        scripts=scripts,
        exit_code=done.exit_code,
        seconds=round(done.seconds, 3),
    )
    evidence = f"`{command}`: {reason}"
    result = msgspec.structs.replace(verify, passed=passed, by="programmatic", evidence=evidence)
    # A reader of format 1 would let a typed pass follow a failed check.
    check = entry_of(CHECKED, ran, transcript.content).needing_format_2(not passed)
    entries = [check, entry_of(RECORD, result)]
    receipt = write(ledger, run, entries, expected=expected)
    receipt["masked"] += transcript.masked
    return receipt | {
        "node": ran.node,
        "passed": passed,
        "exit_code": ran.exit_code,
        "reason": reason,
    }


def _folder(fixed: CheckFixed | None) -> Path:
    """Where the run began, unless the caller is in another checkout and so means other files."""
    here = Path.cwd()
    if fixed is None or not (began := Path(fixed.folder)).is_dir():
        return here
    own, ours = WorkTree.containing(began), WorkTree.containing(here)
    is_same = own.top() == ours.top() if own and ours else here.is_relative_to(began)
    return began if is_same else here


def _digests(folder: Path, command: str) -> dict[str, str]:
    try:
        scripts = list(scripts_of(folder, command))
    except BadInput:  # The shell reads more than we do, such as a quotation mark in a comment.
        scripts = []
    return {script: digest(folder, script) for script in scripts}


def _own_run(ledger: Ledger, run: str) -> RunState:
    """In the gateway's state, only a run that was started in this ledger has a kind."""
    state = backend(ledger).state(run)
    if state.life.kind != "task":
        raise BadInput(f"{run!r} is no task that was started here, so no check is run for it")
    return state


def _check_due(state: RunState, verify: Verify) -> None:
    """Spare a long command whose result would be refused."""
    if state.life.state != "running":
        raise BadInput(f"{state.run!r} is {state.life.state}; go on with `loopledger resume`")
    entry = entry_of(RECORD, msgspec.structs.replace(verify, passed=False))
    try:
        rules.decide(state.loop, state.life, entry)
    except Refused as refusal:
        raise BadInput(f"no check was run: {refusal.message}") from None
