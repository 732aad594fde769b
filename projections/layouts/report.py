"""A plain review report: its verdict and its findings."""

from loopledger.projections import finding_tables, markdown
from loopledger.projections.document import Document, Section
from loopledger.projections.text import json_text
from loopledger.reducers.findings import FindingsView


def summary(view: FindingsView) -> Document:
    blocks = [*finding_tables.verdict(view), finding_tables.active(view)]
    return Document(f"Report: {view.run}", [*blocks, *filter(None, [view.next.advice])])


def files(view: FindingsView) -> dict[str, str]:
    blocks = [
        *finding_tables.verdict(view),
        Section("Findings", [finding_tables.table(view.findings)]),
    ]
    registry = {"verdict": view.verdict, "active": view.active, "findings": view.findings}
    return {
        "dashboard.md": markdown.render(Document(f"Report: {view.run}", blocks)),
        "findings-registry.json": json_text(registry),
    }
