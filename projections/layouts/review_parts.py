"""Pieces that several of a review's files show."""

from loopledger.projections import finding_tables
from loopledger.projections.document import Cell, Table
from loopledger.projections.layouts.deeploop import rounded
from loopledger.reducers.deeploop.fields import as_dict, as_list, pick, text_of
from loopledger.reducers.findings import Finding
from loopledger.reducers.review.view import ReviewView


def own_id(finding: Finding) -> str:
    """The run's name for a finding, which spec-driven-loops's files go by."""
    return finding.aliases[0] if finding.aliases else finding.id


def verdict_facts(view: ReviewView) -> list[tuple[str, Cell]]:
    return [*finding_tables.verdict_facts(view, "The run says"), ("Target", view.target)]


def readiness(view: ReviewView) -> str:
    """Upstream's `releaseReadinessState`."""
    if view.verdict == "FAIL":
        return "release-blocking"
    return "converged" if view.next.reason == "converged" and view.complete else "in-progress"


def progress_table(view: ReviewView) -> Table:
    """The ratio is the ledger's, and the counts are of what was active after the iteration."""
    rows = [
        (
            *(step.number, step.focus, ", ".join(step.dimensions), rounded(step.ratio)),
            *("/".join(map(str, step.active.values())), step.status),
        )
        for step in view.steps
    ]
    return Table(("#", "Focus", "Dimensions", "Ratio", "P0/P1/P2", "Status"), rows)


def coverage_table(view: ReviewView, *groups: str) -> Table:
    rows = [
        (cell.id, cell.covered, cell.iteration, cell.evidence or None)
        for cell in view.cells
        if cell.group in groups or not groups
    ]
    return Table(("Cell", "Covered", "Iteration", "Evidence"), rows)


def searches(view: ReviewView, *dispositions: str) -> list[dict[str, object]]:
    """The bug classes whose latest search ended in one of these ways."""
    latest = {
        text_of(entry, "bugClass"): entry
        for iteration in view.log.iterations
        if iteration.completed
        for entry in map(as_dict, as_list(pick(iteration.fields, "searchLedger")))
    }
    return [e for name, e in latest.items() if name and text_of(e, "disposition") in dispositions]
