"""A research run's dashboard and strategy sections, by spec-driven-loops's anchors."""

from collections import Counter

from loopledger.projections.document import Bullets, Cell, Facts, Section, Table
from loopledger.projections.layouts import deeploop
from loopledger.projections.layouts.research_focus import next_focus
from loopledger.reducers.deeploop.convergence_run import RECOVERIES
from loopledger.reducers.deeploop.fields import text_of
from loopledger.reducers.research.view import ResearchView

# Upstream's merge refuses a lineage whose dashboard lacks exactly this description.
_FRONT_MATTER = "---\ndescription: Auto-generated reducer view over the research packet.\n---\n"


def dashboard(view: ResearchView) -> str:
    status = Facts.nonempty(
        *result_facts(view),
        *deeploop.progress_facts(view),
        ("Status", deeploop.phase(view)),
        ("Session", deeploop.session_id(view)),
    )
    sections = [
        Section("1. Overview", [f"The run {view.run}, recomputed from the ledger."], "overview"),
        Section("2. Status", [status], "status"),
        Section("3. Progress", [progress_table(view)], "progress"),
        Section("4. Questions", [_questions(view)], "questions"),
        Section("Uncovered questions", [Bullets(view.open_questions)], "uncovered-questions"),
        deeploop.trend(view, "5. Trend"),
        Section("6. Dead ends", [ruled_out(view)], "dead-ends"),
        Section("6A. Divergent pivots", [_changes_of_course(view)], "divergent-pivots"),
        Section("7. Next focus", [next_focus(view)], "next-focus"),
        Section("8. Active risks", deeploop.risks(view), "active-risks"),
        deeploop.blocked_stops(view, "9. Blocked stops"),
        deeploop.graph(view, "10. Graph convergence", "graph-convergence"),
    ]
    title = f"Research dashboard: {view.topic or view.run}"
    return _FRONT_MATTER + deeploop.generated(title, sections)


def strategy_sections(view: ResearchView) -> list[Section]:
    questions = view.reading.questions
    worked: list[str] = []
    failed: list[str] = []
    for step in view.steps:
        label = f"Iteration {step.number}: {step.focus or 'no focus given'}"
        if step.status in ("error", "timeout", "stuck"):
            failed.append(f"{label} ({step.status})")
        elif step.ratio is not None:
            progressed = step.ratio >= view.policy.threshold
            (worked if progressed else failed).append(f"{label} (ratio {step.ratio:.2f})")
    directions = list(dict.fromkeys(entry.direction for entry in view.reading.ruled_out))
    carried = [q.text for q in questions if q.added_at and not q.answered]
    return [
        Section("Key questions", [_questions(view)], "key-questions"),
        Section("Answered questions", [Bullets(view.answered_questions)], "answered-questions"),
        Section("What worked", [Bullets(worked)], "what-worked"),
        Section("What failed", [Bullets(failed)], "what-failed"),
        Section("Exhausted approaches", [Bullets(directions)], "exhausted-approaches"),
        Section("Ruled-out directions", [ruled_out(view)], "ruled-out-directions"),
        Section("Divergence frontier", [_changes_of_course(view)], "divergence-frontier"),
        Section("Carried forward", [Bullets(carried)], "carried-forward-open-questions"),
        Section("Next focus", [next_focus(view)], "next-focus"),
    ]


def result_facts(view: ResearchView) -> list[tuple[str, Cell]]:
    reading = view.reading
    return [
        ("Topic", view.topic),
        ("Questions", view.headline() if reading.questions or reading.tally else "none recorded"),
        ("Key findings", len(reading.key_findings)),
        ("Ruled out", len(reading.ruled_out)),
    ]


def open_title(view: ResearchView) -> str:
    return "Open questions" if view.reading.tracked else "Questions (answers not tracked)"


def progress_table(view: ResearchView) -> Table:
    found = Counter(finding.iteration for finding in view.reading.key_findings)
    tracks = {one.number: text_of(one.fields, "focusTrack", "track") for one in view.log.iterations}
    rows = [
        (
            *(step.number, step.focus, tracks[step.number] or None),
            *(deeploop.rounded(step.ratio), found[step.number], step.status),
        )
        for step in view.steps
    ]
    return Table(("#", "Focus", "Track", "Ratio", "Findings", "Status"), rows)


def ruled_out(view: ResearchView) -> Table:
    rows = [(r.direction, r.reason or None, r.iteration) for r in view.reading.ruled_out]
    return Table(("Direction", "Why", "Iteration"), rows)


def _questions(view: ResearchView) -> Bullets:
    return deeploop.checklist((q.answered, q.text) for q in view.reading.questions)


def _changes_of_course(view: ResearchView) -> Bullets:
    rows = (r for r in view.log.rows if r.name.startswith(("pivot", *RECOVERIES)))
    return Bullets([text_of(row.fields, "strategy", "reason", "focus") or row.name for row in rows])
