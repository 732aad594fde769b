"""A research run's own registry and closing count, held against what it records."""

from collections.abc import Iterator, Sequence

from loopledger.reducers.deeploop.fields import as_count, as_dict, pick
from loopledger.reducers.deeploop.log import Log
from loopledger.reducers.deeploop.wording import counted, first_sources, place
from loopledger.reducers.research.reading.documents import Document
from loopledger.reducers.research.reading.model import Question, Tally
from loopledger.reducers.research.reading.questions import Questions, texts
from loopledger.reducers.research.reading.results import FINDING_LISTS, Results
from loopledger.reducers.view import Flag, Level


def registry_flags(
    log: Log, registry: Document, questions: Questions, results: Results
) -> Iterator[Flag]:
    if log.registry is None:
        return
    if not registry.is_readable:
        differences = ["is not a JSON object"]
    else:
        differences = list(_differences(log, registry, questions, results))
    if differences:
        message = f"{log.registry.path} {'; it '.join(differences)}"
        sources = [log.registry.source(), *(iteration.source for iteration in log.iterations[-1:])]
        yield Flag("registry_disagrees", "warning", message, first_sources(sources))


def _differences(
    log: Log, document: Document, questions: Questions, results: Results
) -> Iterator[str]:
    """A registry may well select among the findings, so only an empty list is held against it."""
    registry = document.fields
    metrics = as_dict(registry.get("metrics"))
    claimed = as_count(pick(metrics, "iterationsCompleted"))
    completed = sum(iteration.completed for iteration in log.iterations)
    if claimed not in (None, completed, len(log.iterations)):
        yield f"counts {counted(claimed or 0, 'iteration')}, but the log completes {completed}"
    is_empty = not any(pick(registry, key) for key in FINDING_LISTS)
    if is_empty and (first := next(results.recorded(), None)):
        yield f"lists no key finding, but the run records them from {place(first[1].source)} on"
    left = [
        (t, source) for item, source in document.entries("openQuestions") for t in texts([item])
    ]
    if stale := sum(questions.answered_by_log(*one) for one in left):
        yield f"leaves {counted(stale, 'question')} open that the log answers"
    for key in ("keyFindings", "openQuestions", "resolvedQuestions"):
        stated, entries = as_count(pick(metrics, key)), pick(registry, key)
        if stated is not None and isinstance(entries, list) and stated != len(entries):
            yield f"gives {stated} as the number of {key}, but lists {len(entries)}"


def tally_flags(tally: Tally | None, questions: Sequence[Question]) -> Iterator[Flag]:
    """A warning only where the closing row claims answers that no listed question has."""
    if tally is None:
        return
    answers = [question.answer for question in questions if question.answer]
    named = sum(answer.basis != "closing" for answer in answers)
    claimed = len(questions) if tally.answered is None else tally.answered
    if named != claimed:
        message = (
            f"the closing row says that {tally} questions are answered, but the rest of the run "
            f"says so of {named}, and lists {len(questions)}"
        )
        level: Level = "warning" if questions and len(answers) < claimed else "note"
        yield Flag("answers_unconfirmed", level, message, (tally.source,))
