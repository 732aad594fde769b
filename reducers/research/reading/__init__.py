"""Reads what a research run asked, found and ruled out."""

from loopledger.reducers.deeploop.fields import text_of
from loopledger.reducers.deeploop.log import Log, earlier_logs
from loopledger.reducers.deeploop.rows import read_document
from loopledger.reducers.history import History
from loopledger.reducers.research.reading.model import Research
from loopledger.reducers.research.reading.questions import Questions
from loopledger.reducers.research.reading.registry import registry_flags
from loopledger.reducers.research.reading.results import Results


def read_research(history: History, log: Log) -> Research:
    """Findings and dead ends that vanished when a file was rewritten are kept."""
    registry = read_document(log.registry)
    results = Results([log, *earlier_logs(history)], registry or {})
    questions = Questions(log, registry or {})
    return Research(
        text_of(log.config, "topic", "researchTopic"),
        tuple(questions.all(results.cited)),
        results,
        tuple(questions.strays),
        tuple(registry_flags(log, registry, questions, results)),
    )
