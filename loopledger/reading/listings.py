"""What the command line and MCP list and look up. A gate uses none of it."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from loopledger.access.handle import Ledger
from loopledger.projections.listings import audit_report, runs_table
from loopledger.projections.trail import summarise
from loopledger.reading.read_model import Listing, ReadModel
from loopledger.reading.replay import Progress, Reading
from loopledger.reading.runs import Run

__all__ = ["audit_report", "look_up", "runs_table", "standings", "summarise"]


class Standing(NamedTuple):
    """A run in `runs`. Its status stays in JSON, which takes far less memory."""

    status: bytes
    headline: str


def standings(
    ledger: Ledger, at: int | None, retracted: bool, progress: Progress | None = None
) -> Iterator[Standing]:
    with ReadModel(ledger, at) as model:
        yield from model.rows(_ALL_RUNS if retracted else _RUNS, progress)


def look_up(ledger: Ledger, run: str, at: int | None = None) -> Run:
    """As `read`, at a cost that does not grow with the events of other runs."""
    with ReadModel(ledger, at) as model:
        return Run(model.replay.read_named(run), model.replay)


def _standing(reading: Reading) -> Standing:
    return Standing(msgspec.json.encode(Run(reading).status()), reading.view.headline())


_RUNS = Listing("runs", Standing, _standing)
_ALL_RUNS = Listing("all-runs", Standing, _standing, lambda history: False)
