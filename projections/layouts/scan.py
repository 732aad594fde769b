"""A scanner's log: its verdict and its findings."""

from loopledger.projections import finding_tables, markdown
from loopledger.projections.document import Document, Section
from loopledger.projections.text import json_text
from loopledger.reducers.sarif.view import ScanView


def summary(view: ScanView) -> Document:
    verdict = finding_tables.verdict(view, ("Scanner", view.executor))
    return Document(f"Scan: {view.run}", [*verdict, finding_tables.active(view)])


def files(view: ScanView) -> dict[str, str]:
    verdict = finding_tables.verdict(view, ("Scanner", view.executor))
    listed = Section("Findings", [finding_tables.table(view.findings)])
    registry = {"verdict": view.verdict, "active": view.active, "findings": view.findings}
    return {
        "dashboard.md": markdown.render(Document(f"Scan: {view.run}", [*verdict, listed])),
        "findings-registry.json": json_text(registry),
    }
