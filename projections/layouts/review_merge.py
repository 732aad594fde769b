"""A merge of reviews: the verdict, who found what, and where the lineages disagree."""

from projections import finding_tables, markdown
from projections.document import Block, Bullets, Cell, Document, Facts, Section, Table
from projections.text import json_text, location
from reducers.findings import Counts
from reducers.review.merge import ReviewMerge

_SUMMARY_ROWS_MAX = 25


def summary(view: ReviewMerge) -> Document:
    active = [defect for defect in view.findings if defect.status == "active"]
    listed: list[Block] = [finding_tables.table(active[:_SUMMARY_ROWS_MAX])]
    if len(active) > _SUMMARY_ROWS_MAX:
        listed.append(f"And {len(active) - _SUMMARY_ROWS_MAX} more: see `loopledger findings`.")
    blocks = [*_verdict(view), _lineages(view), Section("Active findings", listed)]
    for title, table in (("Disagreements", _disagreements(view)), (_RELATED, _related(view))):
        if rows := table.rows:
            more = [f"And {len(rows) - _SUMMARY_ROWS_MAX} more."] * (len(rows) > _SUMMARY_ROWS_MAX)
            blocks.append(Section(title, [Table(table.headers, rows[:_SUMMARY_ROWS_MAX]), *more]))
    blocks += [_agreement(view)] if len(view.lineages) > 2 else []
    return Document(f"Merge: {view.run}", blocks)


def files(view: ReviewMerge) -> dict[str, str]:
    dashboard = [
        *_verdict(view),
        Section("Findings", [finding_tables.table(view.findings)]),
        Section(_RELATED, [_related(view)]),
    ]
    attribution = [
        _lineages(view),
        _agreement(view),
        Section("Disagreements", [_disagreements(view)]),
    ]
    in_full: list[Block] = [*map(finding_tables.in_full, view.findings)]
    registry = {"run": view.run, "verdict": view.verdict, "findings": view.findings}
    return {
        "dashboard.md": markdown.render(Document(f"Merge: {view.run}", dashboard)),
        "attribution.md": markdown.render(Document(f"Attribution: {view.run}", attribution)),
        "findings.md": markdown.render(Document(f"Findings: {view.run}", in_full or ["None."])),
        "findings-registry.json": json_text(registry),
    }


_RELATED = "Possibly one defect, kept apart"


def _verdict(view: ReviewMerge) -> list[Block]:
    claimed = view.claimed_verdict
    facts: list[tuple[str, Cell]] = [
        ("Verdict", view.verdict),
        ("Its own report says", claimed if claimed != view.verdict else None),
        ("Active", _counts(view.active)),
        ("Counted, not listed", _counts(view.unitemised) if any(view.unitemised.values()) else ""),
        ("Failed gates", ", ".join(view.failed_gates)),
        ("Search debt", ", ".join(view.search_debt)),
        ("Next", view.next.advice),
    ]
    doubts = [Section("A blocker could be hidden", [Bullets(view.doubts)])] if view.doubts else []
    return [Facts([(label, value) for label, value in facts if value]), *doubts]


def _counts(counts: Counts) -> str:
    return ", ".join(f"{count} {severity}" for severity, count in counts.items())


def _lineages(view: ReviewMerge) -> Section:
    headers = ("Lineage", "Executor", "Iterations", "Verdict", "P0/P1/P2", "Unique", "Shared")
    rows = [
        (
            *(one.label, one.executor, one.iterations, one.verdict),
            *("/".join(map(str, one.active.values())), one.unique, one.shared),
        )
        for one in view.lineages
    ]
    return Section("Lineages", [Table(headers, rows)])


def _agreement(view: ReviewMerge) -> Section:
    """Columns go by number, since a label can be a long path."""
    short = finding_tables.short_labels(view.agreement)
    rows: list[tuple[Cell, ...]] = [
        (f"{number}. {short[label]}", *shared.values())
        for number, (label, shared) in enumerate(view.agreement.items(), 1)
    ]
    headers = ("Findings in common", *(str(number) for number in range(1, len(rows) + 1)))
    return Section("Agreement", [Table(headers, rows)])


def _disagreements(view: ReviewMerge) -> Table:
    short = finding_tables.short_labels(view.agreement)
    rows = [
        (
            defect.id,
            defect.title,
            "; ".join(
                f"{short[r.lineages[0]]}: {r.severity}"
                + (f" {r.status}" if r.status != "active" else "")
                for r in defect.reports
            ),
        )
        for defect in view.disagreements
    ]
    return Table(("Id", "Finding", "Each lineage says"), rows)


def _related(view: ReviewMerge) -> Table:
    rank = {defect.id: position for position, defect in enumerate(view.findings)}
    rows = [
        (defect.id, related.id, location(defect.file, defect.line), related.why)
        for defect in view.findings
        for related in defect.related
        if rank[defect.id] < rank[related.id]
    ]
    return Table(("Id", "And", "Where", "Why"), rows)
