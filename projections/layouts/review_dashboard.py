"""A review's dashboard and strategy sections, by spec-driven-loops's anchors."""

from collections.abc import Iterator

from loopledger.projections import finding_tables
from loopledger.projections.document import Bullets, Facts, Section, Table
from loopledger.projections.layouts import deeploop, review_parts
from loopledger.reducers.deeploop.fields import as_list, as_strings, pick, text_of
from loopledger.reducers.findings import SEVERITIES, active_findings
from loopledger.reducers.review.coverage import Cell
from loopledger.reducers.review.view import ReviewView


def dashboard(view: ReviewView) -> str:
    status = Facts.nonempty(
        *review_parts.verdict_facts(view),
        *deeploop.progress_facts(view),
        ("Status", deeploop.phase(view)),
        ("Release readiness", review_parts.readiness(view)),
        ("Session", deeploop.session_id(view)),
    )
    findings = [
        _by_severity(view),
        finding_tables.table(active_findings(view.findings), "None is active."),
    ]
    later = [cell.label for cell in view.cells if cell.group != "dimension"]
    expansion = f"Cells to cover beyond the dimensions: {len(later)}."
    doubts = map(str, (*view.doubts, *view.dismissed_doubts))
    sections = [
        Section("1. Overview", [f"The review {view.run}, recomputed from the ledger."], "overview"),
        Section("2. Status", [status], "status"),
        Section("2A. Dimension expansion", [expansion], "dimension-expansion"),
        Section("3. Findings summary", findings, "findings-summary"),
        Section("4. Progress", [review_parts.progress_table(view)], "progress"),
        Section("5. Dimension coverage", [review_parts.coverage_table(view)], "dimension-coverage"),
        deeploop.blocked_stops(view, "6. Blocked stops"),
        deeploop.graph(view, "7. Graph convergence", "graph-convergence"),
        deeploop.trend(view, "8. Trend"),
        Section("9. Corruption warnings", [deeploop.damage(view)], "corruption-warnings"),
        Section("10. Search debt", [Bullets(view.search_debt)], "search-debt"),
        Section("11. Next focus", [view.next.advice], "next-focus"),
        Section("12. Active risks", deeploop.risks(view, *doubts), "active-risks"),
    ]
    return deeploop.generated(f"Review dashboard: {view.target or view.run}", sections)


def strategy_sections(view: ReviewView) -> list[Section]:
    remaining = deeploop.checklist((False, _named(c)) for c in view.uncovered)
    done = deeploop.checklist((True, _named(c)) for c in view.cells if c.covered)
    exhausted = Bullets(list(dict.fromkeys(_ruled_out(view))))
    return [
        Section("Review dimensions (remaining)", [remaining], "review-dimensions"),
        Section("Completed dimensions", [done], "completed-dimensions"),
        Section("Running findings", [_by_severity(view)], "running-findings"),
        Section("Exhausted approaches", [exhausted], "exhausted-approaches"),
        Section("Next focus", [view.next.advice], "next-focus"),
    ]


def _named(cell: Cell) -> str:
    """With the id that a `coverage` entry must give."""
    if cell.group == "checklist":
        return f"{cell.id}: {cell.label}"
    return cell.id if cell.group == "stride" else cell.label


def _by_severity(view: ReviewView) -> Table:
    active = view.active
    settled = [finding.severity for finding in view.findings if finding.status != "active"]
    rows = [(s, active[s], view.unitemised[s], settled.count(s)) for s in SEVERITIES]
    return Table(("Severity", "Active", "Counted, not listed", "Resolved or dismissed"), rows)


def _ruled_out(view: ReviewView) -> Iterator[str]:
    for row in (*view.log.rows, *view.log.deltas):
        own = [row.fields] if row.name == "ruled_out" else as_list(pick(row.fields, "ruledOut"))
        for entry in own:
            if isinstance(entry, dict):
                parts = [text_of(entry, "direction", "label", "title"), text_of(entry, "reason")]
                entry = ": ".join(filter(None, parts))
            yield from as_strings(entry)
    yield from (text_of(search, "bugClass") for search in review_parts.searches(view, "ruled_out"))
