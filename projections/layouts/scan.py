"""A scanner's log: its verdict and its findings."""

from projections import markdown
from projections.document import Block, Bullets, Document, Facts, Section, Table
from projections.text import json_text, location
from reducers.sarif.view import ScanView


def summary(view: ScanView) -> Document:
    counts = ", ".join(f"{count} {severity}" for severity, count in view.active.items())
    facts = [("Verdict", view.verdict), ("Scanner", view.executor), ("Active", counts)]
    blocks: list[Block] = [Facts(facts)]
    if view.doubts:
        blocks.append(Section("A blocker could be hidden", [Bullets(view.doubts)]))
    return Document(view.run, blocks)


def files(view: ScanView) -> dict[str, str]:
    rows = [
        (f.id, f.severity, f.status, f.rule, location(f.file, f.line), f.title)
        for f in view.findings
    ]
    table = Table(("Id", "Severity", "Status", "Rule", "Location", "Title"), rows)
    dashboard = Document(view.run, [*summary(view).blocks, Section("Findings", [table])])
    registry = {"verdict": view.verdict, "active": view.active, "findings": view.findings}
    return {
        "dashboard.md": markdown.render(dashboard),
        "findings-registry.json": json_text(registry),
    }
