"""Walks a research run iteration by iteration, gathering the facts that its guards need."""

from bisect import bisect_right
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from loopledger.reducers.deeploop.convergence import Decision, is_evidence
from loopledger.reducers.deeploop.convergence_run import Turn, Walk, turns
from loopledger.reducers.deeploop.fields import as_list, as_ratio, pick
from loopledger.reducers.deeploop.log import Log
from loopledger.reducers.research import guards
from loopledger.reducers.research.guards import SOURCES_MIN, Facts
from loopledger.reducers.research.reading import Research
from loopledger.reducers.research.reading.model import Question
from loopledger.reducers.research.reading.questions import texts
from loopledger.reducers.sources import Source
from loopledger.reducers.wording import listed


class ResearchStep(msgspec.Struct, frozen=True, kw_only=True):
    """An iteration. `ratio` is its own claim; `answered` is as it stood after it."""

    number: int
    status: str
    focus: str
    source: Source
    ratio: float | None
    answered: int


class Progress(Walk):
    """`facts` and `decision` are the present ones."""

    def __init__(self, log: Log, research: Research) -> None:
        super().__init__(log, guards.DEFAULTS, guards.GRAPH_BOUNDS)
        questions = research.questions
        answered = [question for question in questions if question.answered]
        weak = [question for question in answered if len(set(question.citations)) < SOURCES_MIN]
        self._added = sorted(question.added_at or 0 for question in questions)
        self._answered, self._weak = _dates(answered), _dates(weak)
        self._cited = _dates([question for question in answered if question.citations])
        self._unmatched = frozenset(research.unmatched_answers)
        self._off_topic: tuple[str, ...] | None = None
        self.steps = tuple(map(self._step, turns(log)))
        self._count_failed_attempts()
        self.facts = replace(
            self._facts_after(0),
            questions=len(questions),
            answered=len(answered),
            tracked=research.tracked,
            weak=len(weak) if any(question.citations for question in answered) else None,
            weak_names=listed((repr(question.text) for question in weak), len(weak)),
        )
        self.decision: Decision = guards.assess(self.policy, self.trend, self.facts)

    def _step(self, turn: Turn) -> ResearchStep:
        iteration = turn.iteration
        ratio = as_ratio(turn.fields.get("newInfoRatio")) if self._log.live else iteration.ratio
        stalled = ratio is not None and guards.is_stalled(ratio, self.policy)
        self.trend.add(iteration.status, ratio, stalled)
        if is_evidence(iteration.status):
            self._off_topic = self._off_topic_in(turn)
        self._take_events(turn)
        facts = self._facts_after(iteration.number)
        self._note_decision(iteration.number, guards.assess(self.policy, self.trend, facts))
        return ResearchStep(
            number=iteration.number,
            status=iteration.status,
            focus=iteration.focus,
            source=iteration.source,
            ratio=ratio,
            answered=facts.answered,
        )

    def _off_topic_in(self, turn: Turn) -> tuple[str, ...] | None:
        answers = list(texts(as_list(pick(turn.fields, "answeredQuestions"))))
        has_key_questions = self._added if self._log.live else pick(turn.fields, "keyQuestions")
        if not (answers and has_key_questions):
            return None
        return tuple(answer for answer in answers if answer in self._unmatched)

    def _facts_after(self, number: int) -> Facts:
        return Facts(
            questions=bisect_right(self._added, number),
            answered=bisect_right(self._answered, number),
            weak=bisect_right(self._weak, number) if bisect_right(self._cited, number) else None,
            off_topic=self._off_topic,
            graph=self._graph,
        )


def _dates(answered: Sequence[Question]) -> list[int]:
    """When each was answered. A box that is merely ticked has no date, and counts at the end."""
    dated = (q for q in answered if q.resolved_at is not None)
    return sorted(max(q.resolved_at or 0, q.added_at or 0) for q in dated)
