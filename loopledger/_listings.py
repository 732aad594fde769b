"""Listings for the command line. Not part of the API."""

from collections.abc import Iterable

from loopledger._reading import Run
from projections import listings
from projections.document import Document
from projections.listings import audit_report
from projections.trail import summarise

__all__ = ["audit_report", "runs_table", "summarise", "summary_of"]


def runs_table(runs: Iterable[Run]) -> Document:
    return listings.runs_table((run.status(), run._reading.view.headline()) for run in runs)


def summary_of(run: Run) -> Document:
    return run._summary()
