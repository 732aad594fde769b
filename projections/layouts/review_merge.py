"""A merge of reviews: the verdict, who found what, and where the lineages disagree."""

from shlex import quote

from loopledger.projections import finding_tables, markdown, reviewers
from loopledger.projections.document import Block, Cell, Document, Section, Table
from loopledger.projections.text import json_text, location
from loopledger.reducers.review.merge import ReviewMerge

_RELATED = "Possibly one defect, kept apart"


def summary(view: ReviewMerge) -> Document:
    blocks = [
        *finding_tables.verdict(view, ("Next", view.next.advice)),
        _lineages(view),
        Section("Reviewers", [reviewers.table(view.reviewers)], is_detail=True),
        finding_tables.active(view),
    ]
    for title, table in (("Disagreements", _disagreements(view)), (_RELATED, _related(view))):
        if table.rows:
            blocks.append(finding_tables.shortened(title, table, "`loopledger rebuild` writes all"))
    if count := sum(len(part.pairs) for part in view.unsettled):
        command = f"loopledger judge {quote(view.run)}"
        blocks.append(
            f"Pairs that rules cannot settle: {count}. `{command}` asks you, or an `--executor`."
        )
    blocks += [_agreement(view)] if len(view.lineages) > 2 else []
    return Document(f"Merge: {view.run}", blocks)


def files(view: ReviewMerge) -> dict[str, str]:
    dashboard = [
        *finding_tables.verdict(view, ("Next", view.next.advice)),
        *(flag.message for flag in view.flags if flag.code == "lineage_worsened"),
        Section("Findings", [finding_tables.table(view.findings)]),
        Section(_RELATED, [_related(view)]),
    ]
    attribution = [
        _lineages(view),
        Section("Reviewers", [reviewers.table(view.reviewers)]),
        _agreement(view),
        Section("Disagreements", [_disagreements(view)]),
    ]
    in_full: list[Block] = [*map(finding_tables.in_full, view.findings)]
    registry = {"run": view.run, "verdict": view.verdict, "findings": view.findings}
    registry |= {"worsened": view.worsened} if view.worsened else {}
    return {
        "dashboard.md": markdown.render(Document(f"Merge: {view.run}", dashboard)),
        "attribution.md": markdown.render(Document(f"Attribution: {view.run}", attribution)),
        "findings.md": markdown.render(Document(f"Findings: {view.run}", in_full or ["None."])),
        "findings-registry.json": json_text(registry),
    }


def _lineages(view: ReviewMerge) -> Section:
    headers = ("Lineage", "Executor", "Iterations", "Verdict", "P0/P1/P2")
    rows = [
        (
            *(one.label, one.executor, one.iterations, one.verdict),
            *("/".join(map(str, one.active.values())),),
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
    return Section("Agreement", [Table(headers, rows)], is_detail=True)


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
