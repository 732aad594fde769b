"""A research run's findings registry, under spec-driven-loops's keys."""

from collections import Counter
from typing import Any

from loopledger.projections.layouts import deeploop
from loopledger.projections.text import is_web
from loopledger.reducers.deeploop.upstream_frontier import Node, frontier
from loopledger.reducers.research.reading.model import Question, wording
from loopledger.reducers.research.reading.narrative import plain
from loopledger.reducers.research.view import ResearchView


def registry(view: ResearchView) -> dict[str, Any]:
    reading = view.reading
    unanswered = [question for question in reading.questions if not question.answered]
    answered = [question for question in reading.questions if question.answered]
    ratios = deeploop.ratios(view)
    cited = {citation for finding in reading.key_findings for citation in finding.citations}
    forms = Counter("web" if is_web(citation) else "code" for citation in sorted(cited))
    # A finding that two iterations report counts twice, as in their `findingsCount`.
    reported = {(number, item.text) for number, item in reading.results.recorded()}
    return deeploop.registry_keys(view) | {
        **deeploop.frontier_keys(nodes(view)),
        "keyQuestions": [*map(_question, reading.questions)],
        "openQuestions": [*map(_question, unanswered)],
        "resolvedQuestions": [*map(_question, answered)],
        "carriedForwardOpenQuestions": [_question(q) for q in unanswered if q.added_at],
        "uncoveredQuestions": view.open_questions,
        "keyFindings": [
            {"id": f.id, "text": f.text, "addedAtIteration": f.iteration, "sources": f.citations}
            for f in reading.key_findings
        ],
        "ruledOutDirections": [
            {
                "id": f"ruled-out-{entry.iteration or 0}-{place}",
                "text": entry.direction,
                "reason": entry.reason,
                "addedAtIteration": entry.iteration,
            }
            for place, entry in enumerate(reading.ruled_out, 1)
        ],
        "observedIdeas": [row.fields for row in view.log.named("idea_observed")],
        "promotedIdeas": [row.fields for row in view.log.named("idea_promoted")],
        "rejectedPatterns": [row.fields for row in view.log.named("idea_rejected")],
        "metrics": {
            "iterationsCompleted": sum(iteration.completed for iteration in view.log.iterations),
            "openQuestions": len(unanswered),
            "resolvedQuestions": len(answered),
            "keyFindings": len(reading.key_findings),
            "sourceFindings": max(len(reported), len(reading.key_findings)),
            "convergenceScore": ratios[-1] if ratios else 0,
            "coverageBySources": dict(forms),
        },
    }


def nodes(view: ResearchView) -> list[Node]:
    answered = set(map(wording, view.answered_questions))
    return frontier(view.log, lambda question: wording(plain(question)) in answered)


def _question(question: Question) -> dict[str, Any]:
    return {
        "id": question.id,
        "text": question.text,
        "addedAtIteration": question.added_at,
        "resolvedAtIteration": question.resolved_at,
    }
