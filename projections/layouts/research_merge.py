"""A merge of research runs: what they found together, and their conflicts side by side."""

from loopledger.projections import markdown
from loopledger.projections.document import Block, Bullets, Cell, Document, Facts, Section, Table
from loopledger.projections.finding_tables import found_by
from loopledger.projections.layouts.research_answers import answer_section
from loopledger.projections.text import json_text
from loopledger.reducers.research.merge import Merged, ResearchMerge, Statement


def summary(view: ResearchMerge) -> Document:
    return _overview(view, brief=True)


def _overview(view: ResearchMerge, brief: bool) -> Document:
    facts: list[tuple[str, Cell]] = [
        ("Questions", view.headline()),
        ("Key findings", len(view.key_findings)),
        ("Ruled out", len(view.ruled_out)),
    ]
    blocks: list[Block] = [Facts(facts), *([view.next.advice] if view.next.advice else [])]
    if view.doubts:
        blocks.append(Section("Could be incomplete", [Bullets(view.doubts)]))
    answers = answer_section(view.answers, brief=brief)
    blocks += [_lineages(view), _questions(view), *answers, _conflicts(view)]
    return Document(f"Merge: {view.run}", blocks)


def files(view: ResearchMerge) -> dict[str, str]:
    found = [
        (one.wordings, found_by(one.lineages, (j.by for j in one.joined)), ", ".join(one.citations))
        for one in view.key_findings
    ]
    dropped = [
        (_wordings(one), "; ".join(f"{s.lineage}: {s.note or '-'}" for s in one.statements))
        for one in view.ruled_out
    ]
    overview = _overview(view, brief=False)
    blocks = [
        *overview.blocks,
        Section("Key findings", [Table(("Finding", "Found by", "Evidence"), found)]),
        Section("Ruled out", [Table(("Direction", "Who, and why"), dropped)]),
    ]
    parts = ("run", "lineages", "questions", "answers", "key_findings", "ruled_out", "conflicts")
    return {
        "dashboard.md": markdown.render(Document(overview.title, blocks)),
        "findings-registry.json": json_text({part: getattr(view, part) for part in parts}),
    }


def _wordings(one: Merged) -> str:
    return found_by([one.wordings], (join.by for join in one.joined))


def _lineages(view: ResearchMerge) -> Section:
    headers = ("Lineage", "Executor", "Iterations", "Result", "Unique", "Shared")
    rows = [
        (one.label, one.executor, one.iterations, one.outcome, one.unique, one.shared)
        for one in view.lineages
    ]
    return Section("Lineages", [Table(headers, rows)])


def _questions(view: ResearchMerge) -> Section:
    rows = [
        (
            _wordings(question),
            ", ".join(question.answered_by) or None,
            ", ".join(s.lineage for s in question.statements if s.note == "open") or None,
        )
        for question in view.questions
    ]
    return Section("Questions", [Table(("Question", "Answered by", "Open in"), rows)])


def _conflicts(view: ResearchMerge) -> Section:
    rows = [(*map(_side, conflict.sides), conflict.why) for conflict in view.conflicts]
    return Section("Possible conflicts", [Table(("One says", "Another says", "Why"), rows)])


def _side(statement: Statement) -> str:
    note = f" ({statement.note})" if statement.note else ""
    return f"{statement.lineage}: {statement.text}{note}"
