"""Which reviewer is worth its cost, as one table for the terminal, files and pages."""

from collections.abc import Sequence
from datetime import timedelta

from loopledger.projections.document import Cell, Table
from loopledger.projections.finding_tables import short_labels
from loopledger.projections.layouts import Reading
from loopledger.reducers.findings import FindingsView
from loopledger.reducers.review.merge import ReviewMerge
from loopledger.reducers.review.reviewers import Credits, Reviewer, own_credits

_COUNTS = ("Raised", "Alone", "Confirmed", "Dismissed", "Falsely cited")


def credits_of(reading: Reading) -> Credits:
    view = reading.view
    if isinstance(view, ReviewMerge):
        return view.credits
    return own_credits(view) if isinstance(view, FindingsView) else Credits()


def table(reviewers: Sequence[Reviewer]) -> Table:
    short = short_labels(one.lineage for one in reviewers if one.lineage)
    rows: list[Sequence[Cell]] = [
        (
            *((short[one.lineage],) if one.lineage else (one.executor or "(unnamed)", one.runs)),
            *(one.raised, one.alone, one.confirmed, one.dismissed, one.falsely_cited, _time(one)),
        )
        for one in reviewers
    ]
    who = ("Lineage",) if short else ("Executor", "Runs")
    return Table((*who, *_COUNTS, "Time"), rows, "No reviews.")


def _time(reviewer: Reviewer) -> str | None:
    if (seconds := reviewer.seconds) is None:
        return None
    text = f"{seconds:.1f} s" if seconds < 60 else str(timedelta(seconds=round(seconds)))
    partly = f" in {reviewer.timed_runs} of {reviewer.runs}" * (reviewer.timed_runs < reviewer.runs)
    return text + partly + " (claimed)" * reviewer.claimed
