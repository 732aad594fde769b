"""Gives each finding its `code`, and audits a run against what the ledger saw."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from loopledger.reducers.code.model import Cited, Code, RunCode
from loopledger.reducers.code.recorded import Look, Recorded
from loopledger.reducers.findings import Finding
from loopledger.reducers.history import History
from loopledger.reducers.sources import Source
from loopledger.reducers.view import Flag, Level
from loopledger.reducers.wording import listed

_Where = tuple[int, str | None, int | None]
_WITHDRAWING = ("resolved", "dismissed", "rerated")


def cited_by(finding: Finding) -> Cited:
    return Cited(finding.file, finding.line, finding.end_line, finding.snippet)


def with_code(findings: Sequence[Finding], recorded: Recorded) -> tuple[Finding, ...]:
    """As placed when they were recorded, or in their lineage, and then by each later check."""
    if not (recorded.looks or recorded.checks):
        return tuple(findings)
    placed: dict[_Where, dict[Cited, Code]] = defaultdict(dict)
    for look in recorded.looks:
        for one in look.details.placed:
            placed[look.event.seq, one.cited.file, one.cited.line][one.cited] = _dated(
                one.code, look
            )
    checked: dict[tuple[str, Cited], list[Code]] = defaultdict(list)
    for look in recorded.checks:
        for one in look.details.placed:
            checked[one.event, one.cited].append(_dated(one.code, look))

    def coded(finding: Finding) -> Finding:
        code, key = finding.code, cited_by(finding).key()
        for look in filter(None, (recorded.look_at(source.seq) for source in finding.sources)):
            if there := placed.get((look.event.seq, finding.file, finding.line)):
                again = there.get(key) or next(iter(there.values()))
                # Lines that were there once were not invented, whatever became of them.
                code = code if code and code.origin and not again.origin else again
            elif code is None:
                code = _unplaced(finding, look)
        for later in checked.get((finding.sources[0].event, key), ()):
            if code is None or later.checked_at > code.checked_at:
                code = replace(later, first=code.origin if code else None)
        return replace(finding, code=code)

    return tuple(map(coded, findings))


def _dated(code: Code, look: Look) -> Code:
    checked = replace(code, checked_at=look.event.recorded_at)
    return replace(checked, by="check") if look.observation.check else checked


def _unplaced(finding: Finding, look: Look) -> Code:
    snapshot = look.observation.snapshot
    why = "it is not under `findingDetails`" if finding.file else "it gives no place"
    reason = look.observation.problem or why
    return _dated(
        Code("unchecked", commit=snapshot.commit if snapshot else None, reason=reason), look
    )


def run_code(
    history: History,
    recorded: Recorded,
    looked: Iterable[Source] = (),
    unfixed: tuple[str, ...] = (),
    findings: Iterable[Finding] = (),
) -> RunCode:
    """`looked` points at the iterations that reviewed the code."""
    last = recorded.look_at(max((source.seq for source in looked), default=0))
    seen = last.observation.snapshot if last else None
    steps = (s for one in findings for s in one.transitions if s.change in _WITHDRAWING)
    later = (s.source.seq for s in steps if last and s.source.seq > last.event.seq and not s.ruled)
    since = filter(None, map(recorded.snapshot_at, later))
    return RunCode(
        tie=recorded.tie,
        seen=seen,
        ahead=bool(seen and any(one.target_digest != seen.target_digest for one in since)),
        first_checked=recorded.checks[0].observation.snapshot if recorded.checks else None,
        checked=recorded.checks[-1].observation.snapshot if recorded.checks else None,
        absent=tuple(_absent(last)) if last else (),
        unfixed=unfixed,
        foreign=history.origin is not None,
    )


def _absent(look: Look) -> list[str]:
    return [written for written, path in look.details.reviewed.items() if path is None]


def code_flags(findings: Iterable[Finding], recorded: Recorded) -> Iterator[Flag]:
    for finding in findings:
        code = finding.code
        if code is None or not code.is_false:
            continue
        message = f"{named(finding)} cites {cited_by(finding)}, but {code.reason}"
        level: Level = "critical" if finding.status == "active" else "warning"
        if code.by == "check":
            level = "warning"
            at = f"commit {code.commit[:12]}" if code.commit else "the work tree"
            message += f" (checked at {at}, which may not be the code that the run saw)"
        yield Flag("citation_false", level, message, finding.sources[:1])
    for look in recorded.looks:
        sources = (Source.of(look.event),)
        if absent := _absent(look):
            message = f"`filesReviewed` names what is not there: {listed(absent, len(absent))}"
            yield Flag("citation_false", "warning", message, sources)
        if look.observation.problem:
            message = f"a record was not checked against the code: {look.observation.problem}"
            yield Flag("code_unchecked", "warning", message, sources)


def named(finding: Finding) -> str:
    return f"{finding.aliases[0] if finding.aliases else finding.id} ({finding.title[:60]!r})"
