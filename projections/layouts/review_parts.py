"""Pieces that several of a review's files show."""

from collections.abc import Iterable

from projections.document import Cell, Table
from projections.layouts.deeploop import rounded
from reducers.deeploop.fields import as_dict, as_list, pick, text_of
from reducers.findings import Counts, Finding
from reducers.review.view import ReviewView


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: finding.severity)


def active_findings(view: ReviewView) -> list[Finding]:
    return worst_first(finding for finding in view.findings if finding.status == "active")


def counts_text(counts: Counts) -> str:
    return ", ".join(f"{count} {severity}" for severity, count in counts.items())


def verdict_facts(view: ReviewView) -> list[tuple[str, Cell]]:
    claimed, unitemised = view.claimed_verdict, view.unitemised
    return [
        ("Verdict", view.verdict),
        ("The run says", claimed if claimed != view.verdict else None),
        ("Active", counts_text(view.active)),
        ("Counted, not listed", counts_text(unitemised) if any(unitemised.values()) else None),
        ("Failed gates", ", ".join(view.failed_gates)),
        ("Search debt", ", ".join(view.search_debt)),
        ("Target", view.target),
    ]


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
