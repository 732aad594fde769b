"""A review: its summary, and its packet under spec-driven-loops's file names."""

from loopledger.projections import finding_tables, strategy
from loopledger.projections.document import Block, Bullets, Document, Facts, Section, left_out
from loopledger.projections.layouts import deeploop, review_dashboard, review_report
from loopledger.projections.layouts.deeploop import SUMMARY_ROWS_MAX
from loopledger.projections.layouts.review_parts import verdict_facts
from loopledger.projections.layouts.review_registry import registry
from loopledger.projections.layouts.review_state import state_files
from loopledger.projections.text import json_text
from loopledger.reducers.findings import active_findings
from loopledger.reducers.review.view import ReviewView


def summary(view: ReviewView) -> Document:
    if view.fanned_out:
        return Document(f"Review: {view.run}", [Facts.nonempty(("Target", view.target))])
    head = Facts.nonempty(*verdict_facts(view), *deeploop.progress_facts(view))
    blocks: list[Block] = [head, *finding_tables.doubts(view)]
    if active := active_findings(view.findings):
        shown = finding_tables.table(active[:SUMMARY_ROWS_MAX])
        rest = left_out(len(active), SUMMARY_ROWS_MAX, "`loopledger findings` lists all")
        blocks.append(Section("Active findings", [shown, *rest]))
    blocks += deeploop.convergence(view, "Gates")
    if view.terminal_gates:
        table, passed = deeploop.gates(view.terminal_gates), [g.passed for g in view.terminal_gates]
        blocks.append(Section("Terminal gates", [table], is_detail=all(passed)))
    if uncovered := [cell.id for cell in view.uncovered]:
        rest = left_out(len(uncovered), SUMMARY_ROWS_MAX, "`status --json` lists all")
        title = f"Uncovered: {len(uncovered)} of {len(view.cells)}"
        blocks.append(Section(title, [Bullets(uncovered[:SUMMARY_ROWS_MAX]), *rest]))
    return Document(f"Review: {view.run}", blocks)


def files(view: ReviewView) -> dict[str, str]:
    recorded = view.log.strategy
    written = state_files(view) | {
        "deep-review-dashboard.md": review_dashboard.dashboard(view),
        deeploop.REGISTRIES["review"]: json_text(registry(view)),
        "deep-review-strategy.md": updated_strategy(view, recorded.text if recorded else None),
        "review-report.md": review_report.report(view),
    }
    if view.settings.get("resource_map_emit", True):
        written["resource-map.md"] = review_report.resource_map(view)
    return written


def updated_strategy(view: ReviewView, existing: str | None) -> str:
    title = f"Review strategy: {view.target or view.run}"
    return strategy.update(existing, title, review_dashboard.strategy_sections(view))
