"""What a run says of its own result."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import msgspec
from msgspec.structs import replace

from loopledger.ledger import events
from loopledger.reducers.deeploop.fields import as_dict, as_list, pick, text_of
from loopledger.reducers.deeploop.log import Log
from loopledger.reducers.deeploop.rows import LogRow, read_document
from loopledger.reducers.findings import SEVERITIES, Counts, Severity, Verdict
from loopledger.reducers.history import History
from loopledger.reducers.review.reading.counts import fixes_counted, stated_in, tally
from loopledger.reducers.review.reading.document import Document
from loopledger.reducers.review.reading.mention import Strength
from loopledger.reducers.review.reading.statements import speaks_of_fixes, verdicts_in
from loopledger.reducers.review.reading.structured import mention_of
from loopledger.reducers.review.reading.terms import terms_of
from loopledger.reducers.review.reading.tracked import Tracked
from loopledger.reducers.sources import Source, SourceFile

LENIENT_FIRST: tuple[Verdict, ...] = ("PASS", "UNKNOWN", "CONDITIONAL", "FAIL")
_LISTS = ("openFindings", "findings", "activeFindings")
_CHANGED = ("merged", "rerated", "passed")
REGISTRIES = ("deep-review-findings-registry.json", "findings-registry.json")


class Claim(msgspec.Struct, frozen=True):
    """It is `excused` if the run's `ending` speaks of fixes, which the reader may have missed.

    The rows of an imported `log` may hold such a fix too. A narrative's verdict line speaks only
    for its own `iteration`.
    """

    verdict: Verdict | None
    source: Source
    counts: Counts | None = None
    excused: bool = False
    ending: tuple[SourceFile, ...] = ()
    log: Log | None = None
    iteration: int | None = None

    @property
    def barred(self) -> Sequence[Severity]:
        """The severities of which its verdict allows no open finding."""
        return {"PASS": SEVERITIES[:2], "CONDITIONAL": SEVERITIES[:1]}.get(self.verdict or "", ())


def claim_of(log: Log, documents: Mapping[SourceFile, Document]) -> Claim | None:
    """The most lenient final verdict that the run gives, since that is the one that misleads."""
    report = log.report and (documents.get(log.report) or Document(log.report))
    reported = [Claim(*said) for said in report.claims[:1]] if report else []
    final = [c for c in (*reported, _closing(log), registry_claim(log.registry)) if c and c.verdict]
    claim = min(final or _last(log), key=lambda c: LENIENT_FIRST.index(c.verdict), default=None)
    if claim is None or claim.verdict == "FAIL":
        return claim
    ending = () if log.live else _ending(log)
    excused, total = not log.live and _ends_on_fixes(log, ending), last_total(log)
    # A report that speaks of fixes may be later than the last count.
    is_later = excused and claim in reported and total and _verdict_in(total[1].fields)
    counts = total[0] if total and not (is_later or claim.iteration) else claim.counts
    return replace(
        claim, counts=counts, excused=excused, ending=ending, log=None if log.live else log
    )


def is_overtaken(claim: Claim, history: History, log: Log, active: Sequence[Tracked]) -> bool:
    """Whether all that it bars was raised after a close and a resume, with no verdict since.

    In a run that never closed, it is enough that all of it came with a later import.
    """
    roles = [row.role for row in log.rows][::-1]
    if "closing" not in roles:
        first = min((e.first.source.seq for e in active if e.severity in claim.barred), default=0)
        between = (e for e in history.events if claim.source.seq < e.seq < first)
        return any(event.type == events.IMPORT for event in between)
    if log.closing:
        return False
    since = roles.index("closing")
    before, after = log.rows[: len(roles) - since], log.rows[len(roles) - since :]
    stated, last = stated_in(before[-1].fields), max(row.number or 0 for row in before)
    is_counted = any(counts[s] for counts in stated[1:3] if counts for s in claim.barred)
    raised = [e.transitions[0].iteration or 0 for e in active if e.severity in claim.barred]
    is_said = is_counted or any(_verdict_in(row.fields) == claim.verdict for row in after)
    return "reopening" in roles[:since] and min(raised, default=0) > last and not is_said


def registry_claim(file: SourceFile | None) -> Claim | None:
    if file is None or (fields := read_document(file)) is None:
        return None
    source, stated = file.source(1), stated_in(fields)
    counts, items = stated.total or stated.either, pick(fields, *_LISTS)
    mentions = (mention_of(as_dict(one), source, Strength.WEAK) for one in as_list(items))
    if not counts and isinstance(items, list):
        counts = tally(m.severity for m in mentions if not m.closes)
    elif counts and items is fields.get("openFindings"):
        # Whoever adds a blocker to that list may leave the counts as they were.
        listed = tally(m.severity for m in mentions if not (m.closes or m.fate in _CHANGED))
        counts = counts | {s: max(counts[s], listed[s]) for s in SEVERITIES[:2]}
    return Claim(_verdict_in(fields), source, counts, bool(pick(fields, "resolvedFindings")))


def _closing(log: Log) -> Claim | None:
    for row in reversed(() if log.live else log.rows):
        if row.role == "iteration" and not pick(row.fields, "finalVerdict"):
            return None
        if row.role != "config" and (verdict := _verdict_in(row.fields)):
            stated = stated_in(row.fields)
            return Claim(verdict, row.source, stated.total or stated.either)
    return None


def _last(log: Log) -> Iterator[Claim]:
    """Without a final verdict, that of the last iteration stands."""
    for iteration in log.iterations[-1:]:
        if verdict := _verdict_in(iteration.fields):
            yield Claim(verdict, iteration.source)
        for file in iteration.narratives:
            for number, line in list(enumerate(file.lines, 1))[-3:]:
                if line.lower().startswith("review verdict") and (said := _verdict(line[14:60])):
                    yield Claim(said, file.source(number), iteration=iteration.number)


def _verdict_in(fields: Mapping[str, Any]) -> Verdict | None:
    return _verdict(text_of(fields, "mergedVerdict", "finalVerdict", "verdict")[:60])


def _verdict(text: str) -> Verdict | None:
    said = (one.verdict for one in verdicts_in(terms_of(text), announced=True))
    return next((verdict for verdict in said if verdict != "UNKNOWN"), None)


def last_total(log: Log) -> tuple[Counts, LogRow] | None:
    """The run's count of all its findings, if no later iteration adds to it."""
    last = log.iterations[-1].number if log.iterations else None
    for row in reversed(log.rows):
        stated = stated_in(row.fields)
        if row.role == "closing" and (counts := stated.total or stated.either):
            return counts, row
        if row.role == "iteration":
            sums_up = row.fields.get("dimension") == "synthesis"
            counts = stated.total or (stated.either if sums_up else None)
            return (counts, row) if counts and row.number == last else None
    return None


def _ending(log: Log) -> tuple[SourceFile, ...]:
    last = (file for files in list(log.narratives.values())[-2:] for file in files)
    return tuple(filter(None, (*last, log.report)))


def _ends_on_fixes(log: Log, ending: Iterable[SourceFile]) -> bool:
    rows = log.rows[-3:]
    notes = (f"{row.name} {text_of(row.fields, 'notes', 'summary', 'focus')}" for row in rows)
    lines = chain(notes, *(file.lines for file in ending))
    is_counted = any(fixes_counted(row).get(s) for row in rows for s in SEVERITIES[:2])
    return is_counted or any("remediation_" in row.name for row in rows) or speaks_of_fixes(lines)
