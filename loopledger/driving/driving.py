"""`drive`: one executor on a run, or several on its lineages, and then the report."""

import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from loopledger.access.handle import Ledger, backend
from loopledger.driving import journal, judging
from loopledger.driving.driver import STEPS_MAX, Controls, Driver, Ending
from loopledger.driving.executors import Executor
from loopledger.driving.fan_out import fan_out, lineage_name, merge_name
from loopledger.ledger.errors import BadInput
from loopledger.projections import output
from loopledger.reading.files import rebuild
from loopledger.reading.runs import Run
from loopledger.recording.ties import leave_out

CONCURRENCY = 2
REPORTS = "loopledger-reports"


def drive(
    ledger: Ledger,
    run: str,
    *executors: Executor | str,
    concurrency: int = CONCURRENCY,
    max_steps: int = STEPS_MAX,
    out: str | os.PathLike[str] | None = None,
    judge: Executor | str | None = None,
    confirm: Callable[[Run], bool] | None = None,
    progress: Callable[[dict[str, str]], None] | None = None,
    stop: threading.Event | None = None,
) -> dict[str, Any]:
    """Run a live loop until it stops, and return its status, or that of the lineages' merge.

    The status has `drive`: `{ending, reason, report, lineages, judge}`. A `judge` is asked the
    open questions before the report is written. `confirm` is asked between steps, which makes
    lineages run one at a time. Setting `stop` ends the executors and the drive.
    `progress` gets `{run, stage, text}`, from each lineage's thread. The stage is `begun` or `done`
    for a step, `warning`, or `ended`.
    """
    team = [Executor(one) if isinstance(one, str) else one for one in executors]
    judge = Executor(judge) if isinstance(judge, str) else judge
    if not team:
        raise BadInput("give at least one executor")
    if concurrency < 1 or max_steps < 1:
        raise BadInput("the concurrency and the limit of steps are at least 1")
    controls = Controls(stop or threading.Event(), max_steps, confirm, progress)
    if out is not None:
        names = [run, *(lineage_name(run, one.label) for one in team if one.label)]
        reports = [Path(out, output.folder_name(name)) for name in (*names, merge_name(run))]
        for name in names:
            leave_out(ledger, name, reports)
    lineages: dict[str, Ending] = {}
    if len(team) == 1 and team[0].label is None:
        ending = Driver(ledger, run, team[0], controls).drive()
    else:
        ending, lineages = fan_out(ledger, run, team, 1 if confirm else concurrency, controls)
    report = judged = None
    if ending.ending in ("finished", "failed", "waiting"):
        parts = [lineage_name(run, label) for label in lineages]
        run = merge_name(run) if lineages else run
        if judge:
            judged = judging.judge(ledger, run, judge, progress=progress, stop=controls.stop)
        report = _write_report(ledger, run, parts, out)
    summary = msgspec.to_builtins(ending) | {
        "report": report,
        "judge": judged,
        "lineages": msgspec.to_builtins(lineages),
    }
    return Run(journal.read(ledger, run)).status() | {"drive": summary}


def _write_report(
    ledger: Ledger, run: str, lineages: list[str], out: str | os.PathLike[str] | None
) -> str:
    root = backend(ledger).root / REPORTS if out is None else Path(out)
    if out is None:  # Or the report would count as a change to an experiment's work tree.
        output.write_under(root, ".gitignore", b"*\n")
    rebuild(ledger, run, *lineages, out=root)
    return str(root / output.folder_name(run))
