"""Reads what a research run asked, found and ruled out."""

import msgspec

from loopledger.reducers.deeploop.fields import text_of
from loopledger.reducers.deeploop.log import Log, earlier_logs
from loopledger.reducers.deeploop.rows import read_document
from loopledger.reducers.history import History
from loopledger.reducers.research.reading.model import KeyFinding, Question, RuledOut
from loopledger.reducers.research.reading.questions import Questions
from loopledger.reducers.research.reading.registry import registry_flags
from loopledger.reducers.research.reading.results import Results
from loopledger.reducers.view import Flag


class Research(msgspec.Struct, frozen=True):
    """`unmatched_answers` were given to no question that the run lists, and count for nothing."""

    topic: str
    questions: tuple[Question, ...]
    results: Results
    unmatched_answers: tuple[str, ...] = ()
    flags: tuple[Flag, ...] = ()

    @property
    def key_findings(self) -> tuple[KeyFinding, ...]:
        return self.results.key_findings

    @property
    def ruled_out(self) -> tuple[RuledOut, ...]:
        return self.results.ruled_out


def read_research(history: History, log: Log) -> Research:
    """Findings and dead ends that vanished when a file was rewritten are kept."""
    registry = read_document(log.registry)
    results = Results([log, *earlier_logs(history)], registry or {})
    questions = Questions(log, registry or {})
    return Research(
        text_of(log.config, "topic", "researchTopic"),
        tuple(questions.all(results.cited)),
        results,
        tuple(questions.unmatched_answers),
        tuple(registry_flags(log, registry, questions, results)),
    )
