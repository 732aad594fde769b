"""Reads what a research run asked, found and ruled out."""

import msgspec

from loopledger.reducers.deeploop.fields import text_of
from loopledger.reducers.deeploop.log import Log, earlier_logs
from loopledger.reducers.history import History
from loopledger.reducers.research.reading.audit import registry_flags, tally_flags
from loopledger.reducers.research.reading.documents import Document
from loopledger.reducers.research.reading.model import KeyFinding, Question, RuledOut, Tally
from loopledger.reducers.research.reading.questions import Questions
from loopledger.reducers.research.reading.results import Results
from loopledger.reducers.view import Flag

UNTRACKED = "not tracked"


class Research(msgspec.Struct, frozen=True):
    """`unmatched_answers` were given to no question that the run lists, and count for nothing.
    Each maps to itself, followed by the answer's words if the run gives them.

    Unless it is `tracked`, the run does not say which questions it answered.
    """

    topic: str
    questions: tuple[Question, ...]
    results: Results
    unmatched_answers: dict[str, str] = msgspec.field(default_factory=dict)
    flags: tuple[Flag, ...] = ()
    tracked: bool = True
    tally: Tally | None = None

    def state_of(self, question: Question) -> str:
        return "answered" if question.answered else "open" if self.tracked else UNTRACKED

    @property
    def key_findings(self) -> tuple[KeyFinding, ...]:
        return self.results.key_findings

    @property
    def ruled_out(self) -> tuple[RuledOut, ...]:
        return self.results.ruled_out


def read_research(history: History, log: Log) -> Research:
    """Findings and dead ends that vanished when a file was rewritten are kept."""
    registry = Document(log.registry)
    results = Results([log, *earlier_logs(history)], registry)
    reader = Questions(log, registry)
    questions = tuple(reader.all(results))
    return Research(
        text_of(log.config, "topic", "researchTopic"),
        questions,
        results,
        reader.unmatched_answers,
        (*registry_flags(log, registry, reader, results), *tally_flags(reader.tally, questions)),
        reader.tracked,
        reader.tally,
    )
