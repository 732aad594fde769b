"""Everything that a review's record says about its findings."""

from collections.abc import Iterator, Sequence
from itertools import islice

import msgspec
from msgspec.structs import replace

from loopledger.reducers.deeploop.log import Log, earlier_logs
from loopledger.reducers.deeploop.rows import LogRow
from loopledger.reducers.deeploop.wording import counted, place
from loopledger.reducers.doubts import Doubt
from loopledger.reducers.findings import (
    SEVERITIES,
    Counts,
    Finding,
    count_active,
    counts_text,
    no_counts,
)
from loopledger.reducers.history import History
from loopledger.reducers.review.reading.claims import (
    Claim,
    claim_of,
    registry_claim,
    registry_flags,
    report_claim,
)
from loopledger.reducers.review.reading.counts import StatedCounts, stated_in
from loopledger.reducers.review.reading.folding import Folded, fold
from loopledger.reducers.review.reading.gates import failed_gates, search_debt
from loopledger.reducers.review.reading.index import FindingIndex
from loopledger.reducers.review.reading.marks import unplaced_marks
from loopledger.reducers.review.reading.refusals import refused_blockers
from loopledger.reducers.review.reading.steps import Narratives, steps_of
from loopledger.reducers.rulings import apply_rulings, split_doubts
from loopledger.reducers.sources import Source
from loopledger.reducers.view import Flag, Level

_CITED_MAX = 8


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
    narratives: Narratives = {}
    folded = _read_log(log, narratives)
    vanished: list[Source] = []
    earlier_first = list(earlier_logs(history))
    for earlier in reversed(earlier_first):
        vanished += _keep_vanished(folded, _read_log(earlier, narratives))
    listed = [entry.finding() for entry in folded.index.distinct()]
    offered = refused_blockers(history, folded.index)
    ruled, orphans = apply_rulings([*listed, *offered], history)
    findings, refused = ruled[: len(listed)], ruled[len(listed) :]
    blocking = [f for f in refused if f.status == "active" and f.severity != "P2"]
    registry = registry_claim(log.registry)
    disagreement = registry_flags(registry, count_active(listed), folded.missing)
    _count_registered(folded, registry)
    unplaced = _unplaced([log, *earlier_first], folded, narratives)
    doubts, dismissed = split_doubts((*_doubts(log, folded, blocking), *unplaced), history)
    return ReviewReading(
        findings=findings,
        refused=refused,
        unitemised=folded.missing,
        doubts=doubts,
        dismissed_doubts=dismissed,
        search_debt=search_debt(log),
        failed_gates=failed_gates(log),
        claim=claim_of(log),
        flags=(
            *disagreement,
            *_vanished_flags(log, vanished),
            *_unitemised_flags(folded),
            *(
                Flag("blocker_unplaced", "warning", str(doubt), (doubt.source,))
                for doubt in doubts
                if doubt.sort == "passage" and doubt.source
            ),
            *_reuse_flags(folded.index),
            *_off_scale_flags(findings),
            *(_refusal_flag(history.run, finding) for finding in blocking),
            *orphans,
        ),
    )


def _read_log(log: Log, narratives: Narratives) -> Folded:
    folded = fold(steps_of(log, narratives), exact=log.live)
    if not (total := _last_total(log)):
        return folded
    counts, row = total
    # A total knows which of the counted findings were duplicates. One of zero is not believed.
    for severity in (severity for severity in SEVERITIES if counts[severity]):
        # If we read as withdrawn all that the run still calls active, we may have misread.
        disputed = f"active{severity}" in row.fields and not folded.active[severity]
        listed = 0 if disputed else folded.ever[severity]
        folded.missing[severity] = max(0, counts[severity] - listed)
        if folded.missing[severity] and row.source not in folded.counted_at:
            folded.counted_at.insert(0, row.source)
    return folded


def _last_total(log: Log) -> tuple[Counts, LogRow] | None:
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


def _count_registered(folded: Folded, registry: Claim | None) -> None:
    """A registry clears nothing, but a blocker that only it holds is unitemised."""
    if registry is None or registry.counts is None:
        return
    for severity in ("P0", "P1"):
        unknown = registry.counts[severity] - folded.ever[severity] - folded.missing[severity]
        if unknown > 0:
            folded.missing[severity] += unknown
            folded.counted_at.insert(0, registry.source)


def _keep_vanished(now: Folded, earlier: Folded) -> list[Source]:
    """Rewriting a file withdraws nothing: what it held stays, at the severity that it had.

    Returns where the findings stood that had to be kept.
    """
    taken, kept = set(), []
    for old in earlier.index.distinct():
        entry = now.index.match(old.first, -1)
        if entry in taken:
            entry = None
        if entry is None and old.status == "active":
            entry = now.index.adopt(old)
            kept.append(old.first.source)
            now.ever[old.severity] += 1
            now.missing[old.severity] = max(0, now.missing[old.severity] - 1)
        elif entry and old.status == "active":
            worst = min(step.severity for step in entry.transitions)
            if old.severity < worst:
                why = "as rated before its source was rewritten"
                entry.rerate(old.severity, old.transitions[-1].source, None, why)
                now.ever[old.severity] += 1
                kept.append(old.first.source)
        taken.add(entry)
    for severity in SEVERITIES:
        listed_since = max(0, now.ever[severity] - earlier.ever[severity])
        if (missing := earlier.missing[severity] - listed_since) > now.missing[severity]:
            now.missing[severity] = missing
            now.counted_at += earlier.counted_at
    return kept


def _doubts(log: Log, folded: Folded, refused: Sequence[Finding]) -> Iterator[Doubt]:
    for damage in log.unreadable:
        message = f"{place(damage.source)} cannot be read: {damage.problem}"
        yield Doubt.of("unread_file", message, damage.source)
    if folded.unrated and not _last_total(log):
        numbers = ", ".join(str(step.number) for step in folded.unrated[:_CITED_MAX])
        more = " and others" * (len(folded.unrated) > _CITED_MAX)
        message = f"findings are counted or listed without a severity in iteration {numbers}{more}"
        yield Doubt.of("unrated", message, folded.unrated[0].source)
    if log.iterations and not log.live and _is_silent(log):
        message = "no row, delta or narrative says what the iterations found"
        yield Doubt.of("no_result", message, log.iterations[0].source)
    elif not log.live and (claim := _unexplained(log, folded)):
        message = f"{place(claim.source)} says {claim.verdict}, but no P0 or P1 is listed"
        yield Doubt.of("no_result", message, claim.source)
    for finding in refused:
        message = f"a refused {finding.severity} was never accepted or dismissed: {finding.title}"
        yield replace(Doubt.of("refused_blocker", message, finding.sources[0]), id=finding.id)


def _unplaced(logs: Sequence[Log], folded: Folded, narratives: Narratives) -> list[Doubt]:
    """Earlier revisions count too, since an edit withdraws nothing."""
    found = (one for log in logs for one in unplaced_marks(log, folded, narratives))
    distinct = {(source.path or source.seq, mark.quote): (source, mark) for source, mark in found}
    return [
        Doubt.of(
            "passage",
            f"{place(source)} speaks of a {mark.severity} that no finding accounts for "
            f"({mark.quote!r}); list it as a finding, then resolve or dismiss it",
            source,
            mark.before + mark.from_mark,
        )
        for source, mark in islice(distinct.values(), _CITED_MAX)
    ]


def _unexplained(log: Log, folded: Folded) -> Claim | None:
    """A verdict that nothing read accounts for: the run may list blockers in an unknown shape."""
    if any(folded.ever[severity] or folded.missing[severity] for severity in ("P0", "P1")):
        return None
    if failed_gates(log) or search_debt(log):
        return None
    # Runs also say CONDITIONAL over advisories, so against their own counts only FAIL is a doubt.
    stated = (stated_in(row.fields) for row in (*log.rows, *log.deltas))
    has_counts = any(counts.new or counts.either or counts.total for counts in stated)
    doubtful = ("FAIL",) if has_counts else ("FAIL", "CONDITIONAL")
    last = log.narratives[max(log.narratives)] if log.narratives else ()
    claims = (claim_of(log), *map(report_claim, last))
    return next((c for c in claims if c and c.verdict in doubtful), None)


def _is_silent(log: Log) -> bool:
    """Whether the log only says that iterations ran, and the files with their results are gone."""
    if log.narratives or log.deltas:
        return False
    keys = (key.lower() for row in log.rows if row.role != "config" for key in row.fields)
    return not any("finding" in key or "p0" in key for key in keys) and not any(
        stated_in(row.fields) != StatedCounts() for row in log.rows
    )


def _vanished_flags(log: Log, vanished: list[Source]) -> Iterator[Flag]:
    """A rewritten log has an entry of its own. Other files may be edited, if nothing is lost."""
    if sources := [s for s in vanished if not log.file or s.path != log.file.path]:
        message = (
            f"a later import no longer had {counted(len(sources), 'finding')}, or not at the same "
            "severity. Both versions are kept, and an edit withdraws nothing"
        )
        yield Flag("source_rewritten", "critical", message, tuple(sources[:_CITED_MAX]))


def _unitemised_flags(folded: Folded) -> Iterator[Flag]:
    if any(folded.missing.values()):
        message = (
            f"the run counts {counts_text(folded.missing)} more than its rows and narratives list; "
            "they count toward the verdict"
        )
        level: Level = "warning" if folded.missing["P0"] or folded.missing["P1"] else "note"
        yield Flag("findings_unitemised", level, message, tuple(folded.counted_at[:_CITED_MAX]))
    elif sources := [step.source for step in folded.unrated if step.source]:
        message = "the run counts or lists findings without a severity, so a blocker may be hidden"
        yield Flag("findings_unitemised", "warning", message, tuple(sources[:_CITED_MAX]))


def _reuse_flags(index: FindingIndex) -> Iterator[Flag]:
    for alias, entries in index.shared_aliases():
        shown = entries[:_CITED_MAX]
        message = (
            f"the id {alias} is given to {len(entries)} different findings, which stay apart as "
            + ", ".join(entry.id for entry in shown)
            + ". Use these ids to resolve one"
        )
        yield Flag("id_reused", "note", message, tuple(entry.first.source for entry in shown))


def _off_scale_flags(findings: Sequence[Finding]) -> Iterator[Flag]:
    for finding in findings:
        if finding.original_severity:
            message = (
                f"{finding.title!r} is rated {finding.original_severity!r}, which is not P0, P1 or "
                f"P2; it counts as {finding.severity}"
            )
            yield Flag("severity_off_scale", "note", message, finding.sources[:1])


def _refusal_flag(run: str, finding: Finding) -> Flag:
    message = (
        f"the {finding.severity} {finding.title!r} was in a refused record and was never accepted. "
        f"Record it, or run `loopledger dismiss {run} {finding.id} --reason TEXT`"
    )
    return Flag("blocker_refused", "critical", message, finding.sources[:_CITED_MAX])
