"""A research run's own registry, held against what its log and narratives record."""

from collections.abc import Iterator
from typing import Any

from loopledger.reducers.deeploop.fields import as_count, as_dict, pick
from loopledger.reducers.deeploop.log import Log
from loopledger.reducers.deeploop.wording import counted, first_sources, place
from loopledger.reducers.research.reading.questions import Questions, listed, texts
from loopledger.reducers.research.reading.results import FINDING_LISTS, Results
from loopledger.reducers.view import Flag


def registry_flags(
    log: Log, registry: dict[str, Any] | None, questions: Questions, results: Results
) -> Iterator[Flag]:
    if log.registry is None:
        return
    if registry is None:
        differences = ["is not a JSON object"]
    else:
        differences = list(_differences(log, registry, questions, results))
    if differences:
        message = f"{log.registry.path} {'; it '.join(differences)}"
        sources = [log.registry.source(), *(iteration.source for iteration in log.iterations[-1:])]
        yield Flag("registry_disagrees", "warning", message, first_sources(sources))


def _differences(
    log: Log, registry: dict[str, Any], questions: Questions, results: Results
) -> Iterator[str]:
    """A registry may well select among the findings, so only an empty list is held against it."""
    metrics = as_dict(registry.get("metrics"))
    claimed = as_count(pick(metrics, "iterationsCompleted"))
    completed = sum(iteration.completed for iteration in log.iterations)
    if claimed not in (None, completed, len(log.iterations)):
        yield f"counts {counted(claimed or 0, 'iteration')}, but the log completes {completed}"
    is_empty = not any(pick(registry, key) for key in FINDING_LISTS)
    if is_empty and (first := next(results.recorded(), None)):
        yield f"lists no key finding, but the run records them from {place(first[1].source)} on"
    if stale := sum(map(questions.answered_by_log, texts(listed(registry, "openQuestions")))):
        yield f"leaves {counted(stale, 'question')} open that the log answers"
    for key in ("keyFindings", "openQuestions", "resolvedQuestions"):
        stated, entries = as_count(pick(metrics, key)), pick(registry, key)
        if stated is not None and isinstance(entries, list) and stated != len(entries):
            yield f"gives {stated} as the number of {key}, but lists {len(entries)}"
