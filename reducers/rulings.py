"""A person's rulings on findings: what is stored, and what it changes.

One whose citation no longer fits exactly one finding changes nothing, and is flagged.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from math import inf
from typing import Literal, TypeVar

import msgspec
from msgspec.structs import replace

from loopledger.ledger import events
from loopledger.reducers.citations import Citation, Citations
from loopledger.reducers.deeploop.log import generations
from loopledger.reducers.doubts import Doubt, DoubtCitation, Lifting
from loopledger.reducers.edits import LineAges
from loopledger.reducers.findings import (
    BeforeRuling,
    Change,
    Finding,
    FindingsView,
    Ruled,
    Severity,
    Standing,
    Transition,
    Verdict,
)
from loopledger.reducers.history import History, gather
from loopledger.reducers.passages import with_answers
from loopledger.reducers.sources import Source
from loopledger.reducers.view import Flag

V = TypeVar("V", bound=FindingsView)

Action = Literal["resolve", "dismiss", "reopen", "rerate", "link", "unlink"]
_IMPORTED = (events.IMPORT, events.FILE)
_SETTLING = ("rerate", "resolve", "dismiss")
_OUTCOMES: dict[Action, tuple[Standing, Change]] = {
    "resolve": ("resolved", "resolved"),
    "dismiss": ("dismissed", "dismissed"),
    "reopen": ("active", "reopened"),
}


class Origin(msgspec.Struct, frozen=True):
    """The event at which a person made a ruling."""

    run: str
    seq: int
    event: str
    actor: str


class Ruling(msgspec.Struct, frozen=True, omit_defaults=True):
    """Data of a RULING event.

    `findings` has a list for each finding that the person named: its report in every lineage.
    `origin` is stored only with a ruling that a merge took over from a merge inside it. A release
    that does not know `doubts` ignores them, and so only goes on doubting.
    """

    action: Action
    reason: str
    findings: tuple[tuple[Citation, ...], ...]
    severity: Severity | None = None
    origin: Origin | None = None
    doubts: tuple[DoubtCitation, ...] = ()


class Recorded(msgspec.Struct, frozen=True):
    ruling: Ruling
    origin: Origin
    ruled: Ruled

    @property
    def source(self) -> Source:
        return Source(self.origin.seq, None, None, self.origin.run, self.origin.event)

    @property
    def reason(self) -> str:
        return f"{self.origin.actor}: {self.ruling.reason}"


def recorded_rulings(history: History) -> list[Recorded]:
    """The rulings of the run's present generation, in the order in which they were made."""
    found = []
    for event in history.current:
        if event.type == events.RULING:
            ruling = msgspec.json.decode(event.data, type=Ruling)
            origin = ruling.origin or Origin(event.run, event.seq, event.hash, event.actor)
            at = event.recorded_at if origin.event == event.hash else None
            ruled = Ruled(origin.actor, at, history.signers.get(event.hash))
            found.append(Recorded(ruling, origin, ruled))
    return sorted(found, key=lambda recorded: recorded.origin.seq)


def apply_rulings(
    findings: Sequence[Finding], history: History, rescanned: bool = False
) -> tuple[tuple[Finding, ...], tuple[Flag, ...]]:
    """The same findings in the same order, as the run's rulings leave them, and any orphans.

    With `rescanned`, a file that is written again is a fresh look at the code, and not an edit.
    """
    if len(history.packets) > 1 and not history.merge and not rescanned:
        *ended, current = generations(history)
        ages, log = LineAges(current), current[0].files.get(current[0].log)
        # A new generation raises its findings anew, even in a file that it wrote just as before.
        began = log.events[0].seq if ended and log else 0
        findings = [
            replace(f, last_raised_seq=max((began, *map(ages.first_seq, _raisings(f)))))
            for f in findings
        ]
    rulings = recorded_rulings(history)
    if not rulings:
        return tuple(findings), ()
    citations, ruled, flags = Citations(findings), list(findings), []
    seen: dict[int, Severity] = {}
    for recorded in rulings:
        for citation in _cited(recorded.ruling):
            index = citations.find(citation)
            if index is None:
                flags.append(_orphaned(recorded, citation))
            else:
                seen[index] = min(citation.severity, seen.get(index, "P2"))
                was = ruled[index]
                before = was.before_ruling or BeforeRuling(
                    was.severity, was.status, recorded.origin.seq
                )
                after = _apply(recorded, was, findings[index], seen[index])
                ruled[index] = replace(after, before_ruling=before)
    return tuple(ruled), tuple(flags)


def is_dismissed_by_a_person(finding: Finding) -> bool:
    before = finding.before_ruling
    return finding.status == "dismissed" and before is not None and before.status != "dismissed"


def unruled(finding: Finding, after: int = 0) -> Finding:
    """The finding as its run left it, unless people had ruled on it by event `after`."""
    before = finding.before_ruling
    if before is None or before.seq <= after:
        return finding
    return replace(finding, severity=before.severity, status=before.status, before_ruling=None)


def as_claimed(view: V, verdict: Verdict | None, at: Source) -> V:
    """What a run's own verdict is held against: its own findings.

    It may also be right by the rulings that had been made when it spoke.
    """
    listed = [finding for finding in view.findings if not finding.is_judged]
    informed, own = (
        replace(view, findings=tuple(unruled(finding, after) for finding in listed))
        for after in (at.seq, 0)
    )
    return informed if informed.verdict == verdict else own


def lost_ratings(
    findings: Sequence[Finding],
    history: History,
    reread: Callable[[History], Sequence[Finding]] | None = None,
) -> Iterator[Doubt]:
    """A ruling that made a finding worse may now fit none, or one that was closed by then.

    No line dates a closure in a file that is edited, so `reread` gives the findings of that time.
    """
    rulings = [one for one in recorded_rulings(history) if one.ruling.action in _SETTLING]
    cited = [(one, reports) for one in rulings for reports in one.ruling.findings if reports]
    last = {(reports[0].title, reports[0].file): (one, reports) for one, reports in cited}
    own = {(r[0].title, r[0].file): min(c.severity for c in r) for _, r in reversed(cited)}
    worse = [key for key, (one, _) in last.items() if (one.ruling.severity or "P2") < own[key]]
    citations, earlier = Citations(findings if worse else ()), dict[int, Citations]()
    for one, reports in map(last.__getitem__, worse):
        found, seq = citations.found(reports), one.origin.seq
        is_lost = all(_closed_at(finding) < seq for finding in found)
        if reread and found and all(_closed_at(finding) < inf for finding in found):
            last_import = max(e.seq for e in history.events if e.type in _IMPORTED and e.seq < seq)
            if last_import not in earlier:
                then = gather(history.run, (e for e in history.events if e.seq <= last_import))
                earlier[last_import] = Citations(reread(then))
            is_lost = all(was.status != "active" for was in earlier[last_import].found(reports))
        if is_lost:
            rating = f"{one.origin.actor} rated {reports[0].title!r} {one.ruling.severity}"
            why = "it reads as closed before that" if found else "it is no longer found"
            yield Doubt.of("lost_rating", f"{rating}, but {why}", one.source)


def _closed_at(finding: Finding) -> float:
    """By its run, and not by a person."""
    closings = [step for step in finding.transitions if step.change == finding.status]
    return closings[-1].source.seq if closings and not closings[-1].ruled else inf


def split_doubts(
    doubts: Iterable[Doubt], history: History
) -> tuple[tuple[Doubt, ...], tuple[Doubt, ...]]:
    """Each doubt once: those that stand, and those lifted. A ruling outranks any answer."""
    rulings = {
        key: recorded
        for recorded in recorded_rulings(history)
        for citation in recorded.ruling.doubts
        for key in citation.places()
    }
    standing: list[Doubt] = []
    lifted: list[Doubt] = []
    doubts = list(doubts)
    written = _last_written(doubts, history) if rulings else {}
    for doubt in with_answers(doubts, history):
        keys = DoubtCitation.of(doubt).places() if doubt.source else []
        # The last key is the widest, so it holds the latest ruling.
        last = next((rulings[key] for key in reversed(keys) if key in rulings), None)
        if last and last.origin.seq > written.get(doubt.id, 0):
            said = Lifting("person", last.origin.actor, last.ruling.reason)
            dismissed = last.ruling.action == "dismiss"
            doubt = replace(doubt, unread=(), lifted=said if dismissed else None)
        (lifted if doubt.lifted else standing).append(doubt)
    return tuple(standing), tuple(lifted)


def _last_written(doubts: Iterable[Doubt], history: History) -> dict[str, int]:
    """When each passage last came in anew: a new review may end on the old one's very verdict."""
    written: dict[str, int] = {}
    if len(history.packets) > 1 and not history.merge:
        ages = LineAges(generations(history)[-1])
        for one in doubts:
            if one.sort == "passage" and one.source:
                written[one.id] = max(written.get(one.id, 0), ages.first_seq(one.source))
    return written


def _cited(ruling: Ruling) -> Iterator[Citation]:
    return (citation for reports in ruling.findings for citation in reports)


def _apply(recorded: Recorded, finding: Finding, read: Finding, seen: Severity) -> Finding:
    """A ruling does not cover a finding that its run rates worse than the person ever saw it."""
    ruling, seq = recorded.ruling, recorded.origin.seq
    latest = read.transitions[-1].source if read.transitions else read.sources[-1]
    worsened = latest if read.severity < seen else None
    if ruling.action == "rerate" and ruling.severity:
        rated = _step(
            finding, "rerated", ruling.severity, recorded.source, recorded.reason, recorded.ruled
        )
        if worsened and read.severity < ruling.severity:
            why = "rated worse after the ruling"
            return _step(rated, "rerated", read.severity, worsened, why)
        return rated
    if ruling.action not in _OUTCOMES:
        return finding
    status, change = _OUTCOMES[ruling.action]
    finding = _step(
        finding, change, finding.severity, recorded.source, recorded.reason, recorded.ruled
    )
    if status == "active":
        return replace(finding, status=status)
    # A dismissal outlasts repetition, since the person judged that very claim. A fix does not.
    again = worsened if status == "dismissed" else _raised_after(read, seq) or worsened
    if again and read.status == "active":
        why = "raised again after the ruling"
        return replace(_step(finding, "reopened", finding.severity, again, why), status="active")
    return replace(finding, status=status)


def _raised_after(finding: Finding, seq: int) -> Source | None:
    later = next((source for source in _raisings(finding) if source.seq > seq), None)
    if finding.last_raised_seq is None:
        return later
    return (later or finding.sources[-1]) if finding.last_raised_seq > seq else None


def _raisings(finding: Finding) -> Iterator[Source]:
    yield from finding.sources
    yield from (t.source for t in finding.transitions if t.change in ("raised", "reopened"))


def _step(
    finding: Finding,
    change: Change,
    severity: Severity,
    at: Source,
    why: str,
    ruled: Ruled | None = None,
) -> Finding:
    steps = (*finding.transitions, Transition(change, severity, at, reason=why, ruled=ruled))
    return replace(finding, severity=severity, transitions=steps)


def _orphaned(recorded: Recorded, citation: Citation) -> Flag:
    message = (
        f"{recorded.origin.actor} ruled to {recorded.ruling.action} {citation.title!r}, but no "
        "single finding is read at its source now, so the ruling is not applied to it. Rule again"
    )
    return Flag("ruling_orphaned", "warning", message, (recorded.source,))
