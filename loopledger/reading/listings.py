"""Listings for the command line."""

from typing import Any

from loopledger.access.handle import Ledger
from loopledger.projections.listings import audit_report, runs_table
from loopledger.projections.trail import summarise
from loopledger.reading.replay import Progress, Reading, Replay
from loopledger.reading.runs import Run

__all__ = ["audit_report", "runs_table", "standings", "summarise"]


def standings(
    ledger: Ledger, at: int | None, retracted: bool, progress: Progress
) -> list[tuple[dict[str, Any], str]]:
    """The status and headline of each run that `runs` would give."""
    replay = Replay(ledger, at)
    return list(replay.project(_standing, replay.histories((), retracted, progress)))


def _standing(reading: Reading) -> tuple[dict[str, Any], str]:
    return Run(reading).status(), reading.view.headline()
