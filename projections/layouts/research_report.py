"""`research.md`, and the map of the sources that a research run cites."""

import re
from itertools import groupby

from loopledger.projections.document import Block, Bullets, Facts, Link, Section, Table
from loopledger.projections.layouts import deeploop, research_dashboard
from loopledger.projections.layouts.research_answers import answer_section, unmatched_section
from loopledger.projections.text import cite, is_web
from loopledger.reducers.research.reading.model import KeyFinding
from loopledger.reducers.research.view import ResearchView

_LINES = re.compile(r":\d[\d,-]{0,80}$")


def report(view: ResearchView) -> str:
    references = [Link("", name) if is_web(name) else name for name in cited(view)]
    sections = [
        Section(
            "Summary",
            [
                Facts.nonempty(
                    *research_dashboard.result_facts(view), *deeploop.progress_facts(view)
                )
            ],
        ),
        *answer_section(view.answers),
        *unmatched_section(view),
        Section(research_dashboard.open_title(view), [Bullets(view.open_questions)]),
        Section("Key findings", _findings(view) or ["None."]),
        Section("Ruled out", [research_dashboard.ruled_out(view)]),
        Section("References", [Bullets(references)]),
        Section(
            "Convergence",
            [research_dashboard.progress_table(view), *deeploop.convergence(view, "Guards")],
        ),
        Section("Audit", [Bullets(deeploop.audit_entries(view))]),
    ]
    return deeploop.generated(f"Research: {view.topic or view.run}", sections)


def resource_map(view: ResearchView) -> str:
    rows = [
        (name, "web" if is_web(name) else "file", ", ".join(map(str, sorted(numbers))) or None)
        for name, numbers in cited(view).items()
    ]
    table = Table(("Source", "Kind", "Cited in"), rows, "The run cites no source.")
    intro = "Each source that backs a key finding or an answer, with the iterations that cite it."
    return deeploop.generated(f"Resource map: {view.topic or view.run}", [intro, table])


def _findings(view: ResearchView) -> list[Block]:
    focus = {step.number: f": {step.focus}" for step in view.steps if step.focus}
    return [
        Section(
            f"Iteration {number}{focus.get(number, '')}" if number else "Outside any iteration",
            [Bullets([*map(_finding, found)], numbered=True)],
        )
        for number, found in groupby(view.reading.key_findings, key=lambda f: f.iteration)
    ]


def _finding(finding: KeyFinding) -> str:
    evidence = f"Sources: {', '.join(finding.citations)}" if finding.citations else "No source"
    return f"{finding.text.rstrip('.')}. {evidence}. From {cite(finding.source)}."


def cited(view: ResearchView) -> dict[str, set[int]]:
    uses = [(finding.iteration, finding.citations) for finding in view.reading.key_findings]
    uses += dict.fromkeys((q.resolved_at, q.citations) for q in view.reading.questions)
    users: dict[str, set[int]] = {}
    for number, citations in uses:
        for citation in citations:
            name = citation if is_web(citation) else _LINES.sub("", citation)
            users.setdefault(name, set()).update([number] if number else [])
    return dict(sorted(users.items()))
