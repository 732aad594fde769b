"""Blockers in a record that a rule refused."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from loopledger.ledger import events
from loopledger.ledger.events import Event, Refusal
from loopledger.reducers.deeploop.files import narrative_path
from loopledger.reducers.deeploop.rows import LogRow, row_of
from loopledger.reducers.deeploop.wording import place
from loopledger.reducers.doubts import Doubt
from loopledger.reducers.findings import Finding, Severity
from loopledger.reducers.history import History
from loopledger.reducers.jsonlines import read_rows
from loopledger.reducers.records import is_note
from loopledger.reducers.review.reading.accounts import Accounts, document_doubts, row_doubts
from loopledger.reducers.review.reading.counts import counts_blockers
from loopledger.reducers.review.reading.document import Document
from loopledger.reducers.review.reading.folding import Folded, fold
from loopledger.reducers.review.reading.index import FindingIndex
from loopledger.reducers.review.reading.mention import Mention, Strength
from loopledger.reducers.review.reading.steps import Step, read, replayed, step_of
from loopledger.reducers.review.reading.tracked import Tracked
from loopledger.reducers.review.reading.vocabulary import is_logged, words_of
from loopledger.reducers.rulings import apply_rulings
from loopledger.reducers.sources import Source, SourceFile

_BLOCKING: tuple[Severity, ...] = ("P0", "P1")


class Refused(NamedTuple):
    """What one refusal held: its records, a step for each, and the prose that came with them."""

    source: Source
    rows: list[LogRow]
    steps: list[Step]
    told: list[Document]


def refusals_in(history: History) -> list[Refused]:
    return [_read_refusal(event) for event in history.current if event.type == events.REFUSAL]


def refused_blockers(
    refusals: Iterable[Refused], accepted: FindingIndex, listed: Sequence[Finding], history: History
) -> list[Finding]:
    """Each P0 or P1 in a refused record that no accepted record repeats."""
    steps = [step for refusal in refusals for step in refusal.steps]
    folded = fold(steps, exact=True)
    blocking = [entry for entry in folded.index.distinct() if entry.severity in _BLOCKING]
    resolved = _resolved_at(listed, history) if blocking else {}
    accepted_as = _repeats(blocking, accepted).items()
    taken = {one for one, entry in accepted_as if _is_accepted(one, entry, resolved.get(entry.id))}
    refused = [entry for entry in blocking if entry not in taken]
    refused += _only_counted(folded, accepted)
    return [replace(entry.finding(), id="R" + entry.id[1:]) for entry in refused]


def refused_doubts(refusals: Iterable[Refused], accounts: Accounts) -> Iterator[Doubt]:
    """The alarm over a refusal in which no blocker could be read. No judge lifts it."""
    for source, rows, steps, told in refusals:
        if any(m.severity in _BLOCKING and not m.weak for step in steps for m in step.mentions):
            continue
        doubts = [d for one in told for d in document_doubts(one, accounts, "run", False)]
        uncounted = (row for row in rows if not counts_blockers(row))
        doubts += (doubt for row in uncounted for doubt in row_doubts(row, accounts, False))
        if accounts.standing > "P1":
            doubts += (doubt for row in rows for doubt in _failed_replays(row, accounts))
        # An executor that fails prints `[ERROR]` of itself.
        for doubt in (doubt for doubt in doubts if not is_logged(doubt.text)):
            said = doubt.message.removeprefix(f"{place(doubt.source or source)} ")
            message = f"the refused text of event {source.seq} {said}"
            yield replace(doubt, message=message, source=source, unread=())


def _failed_replays(row: LogRow, accounts: Accounts) -> Iterator[Doubt]:
    """Of a blocker of which nothing has been recorded since."""
    for alias in replayed(row, "fail"):
        named = accounts.folded.index.holders(alias)
        steps = (entry.transitions[-1] for entry in named if entry.severity in _BLOCKING)
        if any(step.source.seq < row.source.seq for step in steps):
            yield Doubt.of("passage", f"says that the fix of {alias} failed its replay", row.source)


def _read_refusal(event: Event) -> Refused:
    refused = Refused(Source.of(event), [], [], [])
    for entry in msgspec.json.decode(event.data, type=Refusal).entries():
        for fields in _rows(entry):
            refused.rows.append(row := row_of(fields, refused.source))
            if is_note(entry):
                continue
            file = SourceFile(narrative_path(row.number or 0), replace(event, body=entry.body))
            told = [read(file, {})] if entry.type == events.RECORD else []
            step = step_of(row.number, [row], told)
            step.running = True
            # What a refused record withdraws stays as it was.
            step.mentions = [m for m in map(_as_raised, step.mentions) if not m.closes]
            refused.steps.append(step)
            refused.told.extend(told)
    return refused


def _rows(entry: events.Entry) -> list[dict[str, Any]]:
    """A live record, or the rows that `compat` would have added to a log."""
    if entry.type == events.FILE and str(entry.fields().get("path")).endswith(".jsonl"):
        rows = read_rows(SourceFile.unrecorded("", entry.body))
        return [row.fields for row in rows if row.fields]
    return [entry.fields()] if entry.type == events.RECORD else []


def _as_raised(mention: Mention) -> Mention:
    """A refused ruling that rates a finding worse stands for that finding."""
    if mention.closes and mention.strength is Strength.STRONG and not mention.narrated:
        return replace(mention, outcome=None)
    worse = mention.outcome and mention.outcome.severity
    if worse and mention.weak and mention.alias and not mention.narrated:
        title = mention.title or f"{mention.alias} rated {worse}"
        mention = replace(mention, strength=Strength.STRONG, severity=worse, title=title)
        return replace(mention, refines=mention.alias)
    return mention


def _resolved_at(listed: Sequence[Finding], history: History) -> dict[str, int]:
    """The event at which a person resolved each finding that has stayed so."""
    closed = (one for one in apply_rulings(listed, history)[0] if one.status == "resolved")
    steps = ((one.id, step) for one in closed for step in one.transitions if step.ruled)
    return {id: step.source.seq for id, step in steps if step.change == "resolved"}


def _repeats(refused: Iterable[Tracked], accepted: FindingIndex) -> dict[Tracked, Tracked]:
    """What was accepted of each. Two findings of one record are not both the same one."""
    offers: dict[tuple[Tracked, int], list[Tracked]] = defaultdict(list)
    for one in refused:
        first = one.first
        # When it is sent again, its id may change and its title grow.
        later = (e for e in accepted.alike(first.wording) if e.first.source.seq > first.source.seq)
        placed = (e for e in later if first.place and e.first.place == first.place)
        resent = (e for e in placed if words_of(first.wording) <= words_of(e.first.wording))
        if entry := next(resent, None) or accepted.match(first, len(accepted.entries) + 10**9):
            offers[entry, one.raised_in].append(one)
    return {max(ones, key=lambda one: e.fit(one.first)): e for (e, _), ones in offers.items()}


def _is_accepted(refused: Tracked, entry: Tracked, resolved_at: int | None) -> bool:
    """Accepted at that severity or worse, and not already closed when it was offered again."""
    offered = max(source.seq for source in refused.sources)
    if resolved_at and max(resolved_at, *(source.seq for source in entry.sources)) < offered:
        return False
    earlier = [step for step in entry.transitions if step.source.seq < offered]
    closed = [s for s in earlier if s.change in ("resolved", "dismissed", "reopened")][-1:]
    then = earlier[-1:] if not closed or closed[0].change == "reopened" else []
    since = [step for step in entry.transitions if step.source.seq > offered]
    return any(step.severity <= refused.severity for step in (*then, *since))


def _only_counted(folded: Folded, accepted: FindingIndex) -> Iterator[Tracked]:
    """A refused record may count blockers without listing them."""
    missing, rows = folded.missing, folded.counted_at
    for severity in _BLOCKING if rows else ():
        listed = sum(
            entry.severity <= severity
            and (entry.status == "active" or entry.transitions[-1].source.seq > rows[-1].seq)
            for entry in accepted.distinct()
        )
        if missing[severity] > listed:
            title = f"{missing[severity]} {severity} counted but not listed"
            mention = Mention(source=rows[-1], strength=Strength.STRONG, title=title)
            entry = FindingIndex(exact=True).add(Tracked(mention, severity, 0))
            entry.apply_mention(mention, None, may_reopen=False)
            yield entry
