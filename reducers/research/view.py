"""A research run, live or imported: its questions and findings, and what to do next."""

from collections.abc import Sequence
from typing import Any

import msgspec

from loopledger.reducers.deeploop.audit import log_flags
from loopledger.reducers.deeploop.convergence import Decision, Policy
from loopledger.reducers.deeploop.convergence_graph import Graph
from loopledger.reducers.deeploop.convergence_run import Gap, WouldStop, narrative_gaps, next_step
from loopledger.reducers.deeploop.log import Log, generations, read_log
from loopledger.reducers.history import History
from loopledger.reducers.research.progress import Progress, ResearchStep
from loopledger.reducers.research.reading import Research, read_research
from loopledger.reducers.research.reading.model import Answer, Question
from loopledger.reducers.sources import Packet
from loopledger.reducers.view import View


class Answered(msgspec.Struct, frozen=True):
    """`lineage` is set in a merge."""

    question: str
    answer: Answer
    lineage: str | None = None


class ResearchView(View, frozen=True, kw_only=True):
    """`stop_reason` is set while a live run is closed."""

    log: Log
    reading: Research
    topic: str
    policy: Policy
    decision: Decision
    graph: Graph | None = None
    would_have_stopped: WouldStop | None = None
    stop_reason: str | None = None
    generation: int = 1
    settings: dict[str, Any] = msgspec.field(default_factory=dict)
    origins: dict[str, str] = msgspec.field(default_factory=dict)
    steps: tuple[ResearchStep, ...] = ()
    gaps: tuple[Gap, ...] = ()

    @property
    def open_questions(self) -> list[str]:
        return _open(self.reading.questions)

    @property
    def answered_questions(self) -> list[str]:
        return [question.text for question in self.reading.questions if question.answered]

    @property
    def answers(self) -> list[Answered]:
        return [Answered(q.text, q.answer) for q in self.reading.questions if q.answer]

    def status(self) -> dict[str, Any]:
        return super().status() | {
            "topic": self.topic,
            "generation": self.generation,
            "max_iterations": self.policy.max_iterations,
            "threshold": self.policy.threshold,
            "questions": {
                "total": len(self.reading.questions),
                "answered": len(self.answered_questions),
                "open": self.open_questions,
            },
            "answers_tracked": self.reading.tracked,
            "answers": self.answers,
            "key_findings": len(self.reading.key_findings),
            "ratios": [{"iteration": step.number, "claimed": step.ratio} for step in self.steps],
            "stop_score": self.decision.weighted_stop_score,
            "stuck_count": self.decision.stuck_count,
            "signals": self.decision.signals,
            "gates": self.decision.gates,
            "graph": self.graph,
            "stop_reason": self.stop_reason,
            "would_have_stopped": self.would_have_stopped,
            "settings": self.settings,
            "origins": self.origins,
        }

    def headline(self) -> str:
        reading = self.reading
        if not reading.questions and reading.tally:
            return f"says {reading.tally} answered, lists none"
        return coverage(len(self.answered_questions), len(reading.questions), reading.tracked)

    def growing_logs(self, history: History) -> list[list[Packet]]:
        """A new generation may replace the log."""
        return generations(history)

    def closing(self) -> dict[str, Any]:
        return {"stop_reason": self.stop_reason, "whole": not self.gaps, "gaps": self.gaps}


def view(history: History) -> ResearchView:
    log, life = read_log(history), history.life
    reading = read_research(history, log)
    progress = Progress(log, reading)
    step = next_step(history, log, progress.decision, progress.policy, _work(reading.questions))
    return ResearchView(
        run=history.run,
        kind="research",
        state=life.state,
        iterations=len(log.iterations),
        next=step,
        flags=(*log_flags(log), *reading.flags),
        log=log,
        reading=reading,
        topic=reading.topic,
        policy=progress.policy,
        decision=progress.decision,
        graph=progress.facts.graph,
        would_have_stopped=progress.would_stop,
        stop_reason=step.reason if life.state == "closed" else None,
        generation=log.generation,
        settings=life.settings if log.live else {},
        origins=life.origins,
        steps=progress.steps,
        gaps=tuple(narrative_gaps(log.iterations)),
    )


def coverage(answered: int, total: int, tracked: bool) -> str:
    if not total:
        return "no questions listed"
    return f"{answered} of {total} answered" if tracked else f"{total} asked, answers not tracked"


def _open(questions: Sequence[Question]) -> list[str]:
    return [question.text for question in questions if not question.answered]


def _work(questions: Sequence[Question]) -> str:
    unanswered = _open(questions)
    if not unanswered:
        return "Look for what is still unknown about the topic, or for evidence against an answer."
    return (
        f"Answer the next open question ({len(unanswered)} open), and copy it into "
        f"`answeredQuestions`: {unanswered[0]}"
    )
