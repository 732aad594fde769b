"""A research run: its summary, and its packet under spec-driven-loops's file names."""

from loopledger.projections import strategy
from loopledger.projections.document import Block, Bullets, Document, Facts, Section, left_out
from loopledger.projections.layouts import deeploop, research_dashboard, research_report
from loopledger.projections.layouts.deeploop import SUMMARY_ROWS_MAX
from loopledger.projections.layouts.deeploop_packet import packet_files
from loopledger.projections.layouts.research_answers import answer_section, unmatched_section
from loopledger.projections.layouts.research_dashboard import open_title, result_facts
from loopledger.projections.layouts.research_registry import registry
from loopledger.projections.text import json_text
from loopledger.reducers.research.view import ResearchView


def summary(view: ResearchView) -> Document:
    blocks: list[Block] = [Facts.nonempty(*result_facts(view), *deeploop.progress_facts(view))]
    blocks += answer_section(view.answers, brief=True) + unmatched_section(view, brief=True)
    if unanswered := view.open_questions:
        rest = left_out(len(unanswered), SUMMARY_ROWS_MAX, "`status --json` lists all")
        blocks.append(Section(open_title(view), [Bullets(unanswered[:SUMMARY_ROWS_MAX]), *rest]))
    return Document(f"Research: {view.run}", [*blocks, *deeploop.convergence(view, "Guards")])


def files(view: ResearchView) -> dict[str, str]:
    recorded = view.log.strategy
    written = _state_files(view) | {
        "deep-research-dashboard.md": research_dashboard.dashboard(view),
        "deep-research-strategy.md": updated_strategy(view, recorded.text if recorded else None),
        deeploop.REGISTRIES["research"]: json_text(registry(view)),
        "research.md": research_report.report(view),
    }
    if view.settings.get("resource_map_emit", True):
        written["resource-map.md"] = research_report.resource_map(view)
    return written


def updated_strategy(view: ResearchView, existing: str | None) -> str:
    title = f"Research strategy: {view.topic or view.run}"
    return strategy.update(existing, title, research_dashboard.strategy_sections(view))


def _state_files(view: ResearchView) -> dict[str, str]:
    questions, closing = view.reading.questions, view.log.closing
    outcome = {
        "totalIterations": view.iterations,
        "answeredCount": len(view.answered_questions),
        "totalQuestions": len(questions),
        "stopReason": view.stop_reason,
    }
    config = {"topic": view.topic, "keyQuestions": view.settings.get("questions", [])}
    return packet_files(view, config, {closing.source.seq: outcome} if closing else {})
