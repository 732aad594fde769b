"""What steers a spec-driven-loops run from outside its iterations: the inbox, ideas and pivots."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from loopledger.reducers.deeploop.fields import as_count, as_dict, as_strings, pick, text_of
from loopledger.reducers.deeploop.log import Log
from loopledger.reducers.deeploop.rows import LogRow
from loopledger.reducers.findings import digest
from loopledger.reducers.jsonlines import read_rows
from loopledger.reducers.sources import Source

Fields = dict[str, Any]
_OBSERVATIONS_MIN = 2


class Asked(NamedTuple):
    """A question that an operator put in the inbox."""

    text: str
    iteration: int
    source: Source
    fields: Fields


def inbox(log: Log) -> Iterator[Asked]:
    for row in read_rows(log.inbox) if log.inbox else ():
        if log.inbox and row.fields and (text := text_of(row.fields, "text")):
            iteration = as_count(pick(row.fields, "injectedAtIteration")) or 0
            yield Asked(text, iteration, log.inbox.source(row.line), row.fields)


def unread_lines(log: Log) -> Iterator[str]:
    """A warning for each line of these files that steers nothing."""
    for file, key in ((log.inbox, "text"), *((pivot, "event") for pivot in log.pivots)):
        for row in read_rows(file) if file else ():
            if file and not text_of(row.fields or {}, key):
                yield f"{file.path}:{row.line} is ignored: {row.problem or f'it has no `{key}`'}"


def rows_due(log: Log, questions: Mapping[str, str]) -> list[Fields]:
    """The rows that a research reducer owes the log. `questions` has each wording by its id."""
    common = {
        "type": "event",
        "mode": "research",
        "run": log.iterations[-1].number if log.iterations else 0,
        "sessionId": log.session,
        "generation": log.generation,
    }
    return [common | row for row in (*_promotions(log), *_conflicts(log, questions))]


def _idea(row: LogRow) -> tuple[str, str]:
    """Its id and its wording. Either may stand for the other."""
    text = " ".join(text_of(row.fields, "idea", "pattern", "text").casefold().split())
    return text_of(row.fields, "ideaId") or text, text


def _promotions(log: Log) -> Iterator[Fields]:
    """Ideas that were observed often enough, and are neither promoted yet nor rejected."""
    needed = as_count(pick(log.config, "minIdeaObservations")) or _OBSERVATIONS_MIN
    observed: dict[str, list[LogRow]] = {}
    rejected: dict[str, tuple[str, str]] = {}
    for row in log.rows:
        if row.name == "idea_observed":
            observed.setdefault(_idea(row)[0], []).append(row)
        elif row.name == "idea_rejected":
            rejected |= dict.fromkeys(filter(None, _idea(row)), _idea(row))
        elif row.name == "idea_rejected_removed":
            for name in [name for key in _idea(row) for name in rejected.get(key, ())]:
                rejected.pop(name, None)
        elif row.name == "idea_rejected_reset":
            rejected.clear()
    settled = {*rejected, *(_idea(row)[0] for row in log.named("idea_promoted"))}
    for name, rows in observed.items():
        if name and len(rows) >= needed and settled.isdisjoint(_idea(rows[0])):
            yield {
                "event": "idea_promoted",
                "ideaId": name,
                "idea": text_of(rows[0].fields, "idea", "text"),
                "category": text_of(rows[0].fields, "category") or None,
                "observationCount": len(rows),
                "minIdeaObservations": needed,
                "firstObservedRun": rows[0].number,
                "lastObservedRun": rows[-1].number,
            }


def _conflicts(log: Log, questions: Mapping[str, str]) -> Iterator[Fields]:
    """Inbox rows that give a known id another wording. Both wordings stay as questions."""
    known = dict(questions)
    noted = {text_of(row.fields, "conflictId") for row in log.named("question_conflict")}
    for asked in inbox(log):
        name = text_of(asked.fields, "promotedQuestionId", "id")
        before = known.setdefault(name, asked.text) if name else asked.text
        conflict = f"question-conflict-{digest(name, before, asked.text)[:12]}"
        if before.split() != asked.text.split() and conflict not in noted:
            noted.add(conflict)
            yield {
                "event": "question_conflict",
                "conflictId": conflict,
                "questionId": name,
                "inboxId": asked.fields.get("id"),
                "operatorDecision": "needs_decision",
                "registryValue": before,
                "inboxValue": asked.text,
                "injectedAtIteration": asked.iteration,
            }


def divergence(log: Log) -> Fields:
    """The registry's account of a divergent run's pivots."""
    logged = [row.fields for row in log.rows if row.name.startswith("pivot")]
    filed = [row.fields for file in log.pivots for row in read_rows(file) if row.fields]
    pivots = sorted((*filed, *logged), key=_ordinal)
    latest = {(text_of(row, "event"), text_of(row, "pivotId")): row for row in pivots}
    completed = [row for (event, _), row in latest.items() if event == "pivot_completed"]
    overrides = [row for (event, _), row in latest.items() if event == "pivot_override_accepted"]
    taken = sorted((*completed, *overrides), key=_ordinal)
    swept = (
        direction
        for row in taken
        for direction in as_strings(row.get("saturatedDirections") or row.get("previousFocus"))
    )
    last = taken[-1] if taken else {}
    chosen = text_of(as_dict(last.get("selectedCandidate")), "focus")
    return {
        "pivots": pivots,
        "completed": completed,
        "overrides": overrides,
        "saturatedDirections": list(dict.fromkeys(swept)),
        "currentFocus": text_of(last, "currentFocus") or chosen or None,
    }


def _ordinal(pivot: Fields) -> int:
    """Of an id such as `pivot-2-9f3a`."""
    return as_count(text_of(pivot, "pivotId").removeprefix("pivot-").partition("-")[0]) or 0


def blocked_stop_advice(log: Log) -> str:
    """How to get past a blocked stop that no iteration has followed yet."""
    last = next(
        (r for r in reversed(log.rows) if r.role == "iteration" or r.name == "blocked_stop"), None
    )
    if last is None or last.role == "iteration":
        return ""
    blockers = ", ".join(as_strings(pick(last.fields, "blockedBy"))) or "a gate"
    return f"The stop is blocked by {blockers}. {text_of(last.fields, 'recoveryStrategy')}".strip()
