"""In a tied review, an agent's resolution counts only if the code has changed since the finding."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from loopledger.reducers.code.findings import named, with_code
from loopledger.reducers.code.recorded import Recorded
from loopledger.reducers.deeploop.fields import as_list
from loopledger.reducers.deeploop.log import Log
from loopledger.reducers.findings import Finding, Transition
from loopledger.reducers.history import History
from loopledger.reducers.review.reading.review import ReviewReading, read_review
from loopledger.reducers.review.reading.vocabulary import id_key
from loopledger.reducers.view import Flag

_RESOLVED = "resolvedFindings"


class _Fix(NamedTuple):
    """An agent's word that a finding is fixed. `raised` is the event that last opened it."""

    finding: Finding
    raised: int
    step: Transition


def read_checked(
    history: History, log: Log, recorded: Recorded
) -> tuple[ReviewReading, tuple[str, ...]]:
    """The review with each finding's code, and the ids of those that only a claim has resolved.

    A claim that does not count is struck from the log, which is then read again. So all that
    follows it, such as the real fix or a dismissal, meets an active finding.
    """
    void: dict[tuple[str, int], _Fix] = {}
    while True:
        reading = read_review(history, log)
        fixes = list(_fixes(reading.findings, log)) if recorded.tie else []
        unchanged = [f for f in fixes if _is_unchanged(recorded, f.raised, f.step.source.seq)]
        void |= {(fix.finding.id, fix.step.source.seq): fix for fix in unchanged}
        struck = _struck(log, unchanged, recorded) if unchanged else log
        if struck is log:
            break
        log = struck
    findings = {f.id: f for f in with_code(reading.findings, recorded)}
    for fix in unchanged:  # Resolved in some other way than by `resolvedFindings`.
        findings[fix.finding.id] = _without(findings[fix.finding.id], fix.step)
    judged = [*void.values(), *(f for f in fixes if (f.finding.id, f.step.source.seq) not in void)]
    flags = (_flag(fix, findings.get(fix.finding.id, fix.finding), recorded) for fix in judged)
    unfixed = (id for id, _ in void if id in findings and findings[id].status == "active")
    checked = replace(
        reading, findings=tuple(findings.values()), flags=(*reading.flags, *filter(None, flags))
    )
    return checked, tuple(dict.fromkeys(unfixed))


def _fixes(findings: Sequence[Finding], log: Log) -> Iterator[_Fix]:
    """A person's ruling is no row of the log."""
    records = {row.source.seq for row in log.rows}
    for finding in findings:
        raised = finding.sources[0].seq
        for step in finding.transitions:
            if step.change == "reopened":
                raised = step.source.seq
            elif step.change == "resolved" and step.source.seq in records:
                yield _Fix(finding, raised, step)


def _is_unchanged(recorded: Recorded, since: int, until: int) -> bool:
    """A change that has since been undone is none."""
    return _is_same(recorded, since, until) or _is_same(recorded, since, math.inf)


def _is_same(recorded: Recorded, since: int, until: float) -> bool:
    """Where git could not be read, the code is taken to be as it was last seen."""
    before, after = recorded.snapshot_at(since), recorded.snapshot_at(until)
    return before is not None and after is not None and before.digest == after.digest


def _struck(log: Log, fixes: Sequence[_Fix], recorded: Recorded) -> Log:
    """Without these claims, nor their repeats while the code stays the same. Else the same log."""
    resolving = [row.source.seq for row in log.rows if row.fields.get(_RESOLVED)]
    names: dict[int, set[str]] = defaultdict(set)
    for fix in fixes:
        for seq in resolving[bisect_left(resolving, fix.step.source.seq) :]:
            if not _is_unchanged(recorded, fix.raised, seq):
                break
            names[seq].update(map(id_key, (fix.finding.id, *fix.finding.aliases)))
    rows, is_struck = [], False
    for row in log.rows:
        given = as_list(row.fields.get(_RESOLVED))
        kept = [one for one in given if not _names_of(one) & names[row.source.seq]]
        is_struck |= kept != given
        rows.append(row if kept == given else replace(row, fields=row.fields | {_RESOLVED: kept}))
    return replace(log, rows=tuple(rows)) if is_struck else log


def _names_of(given: object) -> set[str]:
    """An id may be followed by a remark."""
    text = str(given).strip()
    return {id_key(text), id_key(text.partition(" ")[0].rstrip(":"))}


def _without(finding: Finding, step: Transition) -> Finding:
    closings = [one for one in finding.transitions if one.change in ("resolved", "dismissed")]
    status = "active" if finding.status == "resolved" and closings[-1] == step else finding.status
    steps = tuple(one for one in finding.transitions if one != step)
    return replace(finding, status=status, transitions=steps)


def _flag(fix: _Fix, finding: Finding, recorded: Recorded) -> Flag | None:
    at, said = fix.step.source, f"{named(finding)} was given as resolved"
    looks = recorded.look_at(fix.raised), recorded.look_at(at.seq)
    path = finding.code and (finding.code.first or finding.code).path
    if _is_unchanged(recorded, fix.raised, at.seq):
        # A fix to an ignored file, or one made while git could not be read, would not be seen.
        is_sure = bool(path) and all(look and look.observation.snapshot for look in looks)
        state = f"{'has not' if is_sure else 'was not seen to have'} changed since it was raised"
        if not _is_same(recorded, fix.raised, at.seq):
            state, is_sure = "is again as it was when that was raised", False
        message = (
            f"{said}, but the code {state}, so that does not count. Fix it and resolve it again, "
            "or dismiss it in an adjudication. A person may `loopledger resolve` it"
        )
        is_open = is_sure and finding.status == "active"
        return Flag("resolved_without_change", "critical" if is_open else "warning", message, (at,))
    seen = (*looks, recorded.looks[-1] if recorded.looks else None)
    before, after, now = (look.details.blobs.get(path) if look and path else None for look in seen)
    if before and before == after:
        message = f"{said}, and that counts, but only files other than {path} have changed"
    elif before and before == now and finding.status == "resolved":
        message = f"{said}, and that counts, but {path} is again as it was when that was raised"
    else:
        return None
    return Flag("resolved_without_change", "warning", message, (at,))
