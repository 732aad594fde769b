"""Everything that a review's record, or a plain report, says about its findings."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial

import msgspec
from msgspec.structs import replace

from loopledger.ledger import events
from loopledger.reducers.deeploop.log import Log, earlier_logs, read_log
from loopledger.reducers.deeploop.rows import row_of
from loopledger.reducers.deeploop.wording import place
from loopledger.reducers.doubts import Doubt
from loopledger.reducers.findings import SEVERITIES, Counts, Finding, no_counts
from loopledger.reducers.history import History
from loopledger.reducers.passages import judged_findings
from loopledger.reducers.records import is_note
from loopledger.reducers.review import audit
from loopledger.reducers.review.reading import steps
from loopledger.reducers.review.reading.accounts import Accounts, document_doubts, row_doubts
from loopledger.reducers.review.reading.claims import (
    Claim,
    claim_of,
    is_overtaken,
    last_total,
    registry_claim,
)
from loopledger.reducers.review.reading.closures import close_verified, fold_report
from loopledger.reducers.review.reading.disputes import with_recurrences
from loopledger.reducers.review.reading.document import Document
from loopledger.reducers.review.reading.doubts import (
    log_doubts,
    no_result,
    undecoded,
    unrated_doubts,
)
from loopledger.reducers.review.reading.folding import Folded, fold
from loopledger.reducers.review.reading.gates import failed_gates, search_debt
from loopledger.reducers.review.reading.refusals import (
    Refused,
    refusals_in,
    refused_blockers,
    refused_doubts,
)
from loopledger.reducers.review.reading.steps import Documents, read
from loopledger.reducers.review.reading.tracked import Tracked
from loopledger.reducers.review.reading.versions import keep_earlier, may_be_reworded
from loopledger.reducers.review.reading.vocabulary import words_of
from loopledger.reducers.rulings import apply_rulings, lost_ratings, split_doubts
from loopledger.reducers.sources import Source, SourceFile
from loopledger.reducers.view import Flag, Level

# More unlisted findings of one severity than this, or than a few times those listed, are absurd.
_UNLISTED_MAX, _UNLISTED_MIN, _UNLISTED_FACTOR = 100, 30, 3
_RATED_SINCE_MAX = 200


class ReviewReading(msgspec.Struct, frozen=True, kw_only=True):
    """`findings` are in the order raised, of every status, with people's rulings applied.

    `refused` holds the blockers that a rule refused; each is a doubt while it is active.
    `failed_gates` comes from an imported `terminal_gates` row.
    """

    findings: tuple[Finding, ...] = ()
    refused: tuple[Finding, ...] = ()
    unitemised: Counts = msgspec.field(default_factory=no_counts)
    doubts: tuple[Doubt, ...] = ()
    dismissed_doubts: tuple[Doubt, ...] = ()
    search_debt: tuple[str, ...] = ()
    failed_gates: tuple[str, ...] = ()
    claim: Claim | None = None
    flags: tuple[Flag, ...] = ()


def read_review(history: History, log: Log) -> ReviewReading:
    documents: Documents = {}
    folded = _read_log(log, documents)
    report_counts = partial(_report_counts, Accounts(folded), documents, set())
    earlier = list(earlier_logs(history, report_counts))
    vanished = keep_earlier(folded, [_read_log(old, documents) for old in earlier])
    registry = registry_claim(log.registry)
    active = [entry for entry in folded.index.distinct() if entry.status == "active"]
    if registry and is_overtaken(registry, history, log, active):
        registry = replace(registry, excused=True)
    flags = audit.registry_flags(registry, folded.active, folded.missing)
    flags += audit.vanished_flags(
        [s for s, _ in vanished if not log.file or s.path != log.file.path]
    )
    # A registry clears nothing, but a blocker that only it holds is unitemised.
    if registry and registry.counts:
        for s in SEVERITIES[:2]:
            if (unlisted := registry.counts[s] - folded.ever[s]) > folded.missing[s]:
                folded.count_missing(s, unlisted, registry.source)
    reading = _ruled(history, folded, documents.values(), refusals := refusals_in(history))
    doubts = [d for one in (*earlier, log) for d in log_doubts(one, folded, documents, one is log)]
    if log.live:
        accounts = Accounts(folded)
        # Of two doubts about one text the later is kept, and that should be the accepted one.
        doubts[:0] = (*_note_doubts(history, accounts), *refused_doubts(refusals, accounts))
    doubts += _count_doubts(log, folded)
    reread = _logged_findings if history.packet else None
    reading = _doubted(reading, history, folded, doubts, flags, reread)
    claim, debt, failed = claim_of(log, documents), search_debt(log), failed_gates(log)
    if claim and is_overtaken(claim, history, log, active):
        claim = Claim(claim.verdict, claim.source, excused=True)
    return replace(reading, claim=claim, search_debt=debt, failed_gates=failed)


def read_report(history: History) -> ReviewReading:
    """Each version of the file counts, since an edit withdraws nothing."""
    documents = [read(packet.files[packet.log], {}) for packet in history.packets]
    (*earlier, folded), latest = map(fold_report, documents), documents[-1]
    vanished = keep_earlier(folded, earlier)
    folded.ever = {s: max(one.ever[s] for one in (*earlier, folded)) for s in SEVERITIES}
    listed = [m.source.line or 1 for m in latest.mentions if m.source in folded.placed]
    reading = _ruled(history, folded, [latest], refusals_in(history))
    doubts = list(_replaced_doubts(documents, listed, folded)) if earlier else []
    doubts += document_doubts(latest, Accounts(folded), "nothing", True, 1)
    doubts += unrated_doubts(latest, folded)
    if not ((listed and not latest.is_log) or latest.is_clean):
        whole = no_result(latest.file)
        doubts = [replace(doubt, wider=whole) for doubt in doubts if latest.file.is_text] or [whole]
    claim = Claim(*latest.claims[-1], excused=True) if latest.claims else None
    doubts += undecoded(latest.file)
    level = _loss([entry for _, entry in vanished], reading, folded)
    rewritten = audit.vanished_flags([source for source, _ in vanished], level)
    reading = _doubted(reading, history, folded, doubts, rewritten, _reported_findings)
    # A report rates in words as a matter of course.
    flags = tuple(flag for flag in reading.flags if flag.code != "severity_off_scale")
    return replace(reading, claim=claim, flags=flags)


def _loss(vanished: Iterable[Tracked], reading: ReviewReading, folded: Folded) -> Level:
    """A new review need not repeat what is fixed or ruled down, and may word the rest otherwise."""
    ruled = (one for one in reading.findings if one.before_ruling)
    closed = {one.id for one in ruled if one.status != "active" or one.severity == "P2"}
    closed |= {one.id for one in reading.findings if one.status == "resolved"}
    sure = [
        not may_be_reworded(entry, folded.index) for entry in vanished if entry.id not in closed
    ]
    return "critical" if any(sure) else "warning" if sure else "note"


def _replaced_doubts(
    versions: Sequence[Document], listed: Sequence[int], folded: Folded
) -> Iterator[Doubt]:
    """Of all but the last version, whose findings stand at the `listed` lines."""
    rated = [words_of(versions[-1].file.lines[line - 1]) for line in listed[:_RATED_SINCE_MAX]]
    accounts = Accounts(folded, rated_since=rated)
    for old in versions[:-1]:
        yield from document_doubts(old, accounts, "nothing", False)


def _note_doubts(history: History, accounts: Accounts) -> Iterator[Doubt]:
    """A note raises no finding, but it is the run's text too."""
    closed = max((step.source.seq for step in accounts.closings.steps.values()), default=0)
    for event in (e for e in history.current if e.type == events.RECORD and is_note(e)):
        is_later = 0 < closed < event.seq
        note = row_of(event.fields(), Source.of(event))
        note = replace(note, number=accounts.closings.latest + 1) if is_later else note
        yield from row_doubts(note, accounts, is_later)


def _report_counts(
    accounts: Accounts, documents: Documents, heard: set[str], file: SourceFile
) -> bool:
    """Whether a replaced text may have made a finding worse, or raises an alarm not yet `heard`."""
    report = read(file, documents)
    new = {doubt.id for doubt in document_doubts(report, accounts, "run", False)} - heard
    heard |= new
    return not all(ruling.closes for ruling in steps.rulings_in(report)) or bool(new)


def _ruled(
    history: History, folded: Folded, documents: Collection[Document], refusals: Iterable[Refused]
) -> ReviewReading:
    """The findings as people's rulings leave them, which `folded` is told of."""
    listed = [*folded.index.findings(), *judged_findings(history)]
    if history.packets[1:] or any(document.file.events[1:] for document in documents):
        listed = with_recurrences(listed, documents, folded.index)
    offered = refused_blockers(refusals, folded.index, listed, history)
    ruled, orphans = apply_rulings([*listed, *offered], history)
    for was, now in zip(listed, ruled, strict=False):
        is_off = now.status != "active" or now.severity > was.severity
        folded.ruled_off[was.severity] += is_off and was.status == "active" and not was.is_judged
    return ReviewReading(findings=ruled[: len(listed)], refused=ruled[len(listed) :], flags=orphans)


def _logged_findings(history: History) -> list[Finding]:
    return _read_log(read_log(history), {}).index.findings()


def _reported_findings(history: History) -> list[Finding]:
    packet = history.packets[-1]
    return fold_report(read(packet.files[packet.log], {})).index.findings()


def _doubted(
    ruled: ReviewReading,
    history: History,
    folded: Folded,
    doubts: list[Doubt],
    flags: Iterable[Flag],
    reread: Callable[[History], list[Finding]] | None,
) -> ReviewReading:
    blocking = [f for f in ruled.refused if f.status == "active" and f.severity != "P2"]
    known = (*ruled.findings, *ruled.refused)
    doubts += (*map(_refusal_doubt, blocking), *lost_ratings(known, history, reread))
    standing, lifted = split_doubts(doubts, history)
    said = (*flags, *audit.reading_flags(history.run, folded, ruled.findings, standing, blocking))
    ruled = replace(ruled, unitemised=folded.missing, flags=(*said, *ruled.flags))
    return replace(ruled, doubts=standing, dismissed_doubts=lifted)


def _refusal_doubt(finding: Finding) -> Doubt:
    message = f"a refused {finding.severity} was never accepted or dismissed: {finding.title}"
    return replace(Doubt.of("refused_blocker", message, finding.sources[0]), id=finding.id)


def _read_log(log: Log, documents: Documents) -> Folded:
    series = steps.steps_of(log, documents)
    folded, total = fold(series, exact=log.live), last_total(log)
    # A total knows which of the counted findings were duplicates. One of zero is not believed.
    for severity, (counts, row) in ((s, total) for s in SEVERITIES if total and total[0][s]):
        # If we read as withdrawn all that the run still calls active, we may have misread.
        disputed = f"active{severity}" in row.fields and not folded.active[severity]
        unlisted = counts[severity] - (0 if disputed else folded.ever[severity])
        folded.count_missing(severity, max(0, unlisted), row.source)
    if not log.live:
        close_verified(folded, log, documents, series, total[0] if total else None)
    return folded


def _count_doubts(log: Log, folded: Folded) -> Iterator[Doubt]:
    """Takes absurd counts out of `folded`: they are a doubt, and not that many findings."""
    for step in folded.unrated if not last_total(log) else ():
        message = f"findings are counted without a severity in iteration {step.number}"
        yield Doubt.of("unrated", message, step.source, about=f"{message} {step.stated.unrated}")
    listed = sum(folded.ever.values())
    most = min(_UNLISTED_MAX, max(_UNLISTED_MIN, _UNLISTED_FACTOR * (listed or _UNLISTED_MAX)))
    for severity in SEVERITIES:
        if (count := folded.missing[severity]) > most:
            folded.missing[severity], source = 0, next(iter(folded.counted_at), None)
            message = f"counts {count} {severity} more than it lists, which is not believed"
            message = f"{place(source) if source else 'the run'} {message}"
            yield Doubt.of("absurd_count", message, source, about=message)
