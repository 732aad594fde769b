"""A live review's config and state log, with the ledger's own counts, gates and rulings."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate

from loopledger.projections.layouts.deeploop_packet import Fields, packet_files
from loopledger.projections.layouts.review_parts import own_id, readiness
from loopledger.projections.layouts.review_registry import terminal_gates
from loopledger.projections.text import location
from loopledger.reducers.findings import Finding, Transition
from loopledger.reducers.review.view import ReviewView


def state_files(view: ReviewView) -> dict[str, str]:
    if not view.log.live:
        return {}
    config = {
        "topic": view.target,
        "reviewTarget": view.target,
        "reviewDimensions": [cell.id for cell in view.cells if cell.group == "dimension"],
        "reviewScopeFiles": view.settings.get("scope_files", []),
    }
    return packet_files(view, config, dict(_computed(view)), _added(view))


def _computed(view: ReviewView) -> Iterator[tuple[int, Fields]]:
    for step in view.steps:
        counts = {"findingsSummary": step.active, "findingsNew": step.new}
        ratios = {"newFindingsRatio": step.ratio, "claimedNewFindingsRatio": step.claimed_ratio}
        yield step.source.seq, counts | ratios
    if closing := view.log.closing:
        totals = {f"active{severity}": count for severity, count in view.outstanding.items()}
        outcome = {
            "totalIterations": view.iterations,
            "verdict": view.verdict,
            "releaseReadinessState": readiness(view),
            "stopReason": view.stop_reason,
        }
        yield closing.source.seq, outcome | totals


def _added(view: ReviewView) -> Iterator[tuple[int, Fields]]:
    """What changes the verdict without being a record, so that no reader of the log misses it."""
    for closed in view.log.named("closed")[-1:]:
        yield closed.source.seq, {"type": "event", "event": "terminal_gates"} | terminal_gates(view)
    recorded = {row.source.seq for row in view.log.rows}
    logged = [(row.source.seq, row.number) for row in view.log.rows if row.number]
    highest = [0, *accumulate((number for _, number in logged), max)]
    for finding in view.findings:
        for step in finding.transitions:
            undone = finding.status == "active" and step.change in ("resolved", "dismissed")
            if step.source.seq not in recorded and not undone:
                number = highest[bisect_left(logged, (step.source.seq, 0))]
                yield step.source.seq, _ruling(finding, step, number)
        if finding.id in view.code.unfixed:
            again = {"iteration": highest[-1] + 1, "reason": "its fix does not count"}
            yield view.log.rows[-1].source.seq, _finding(finding) | again
    for finding in view.refused:
        if finding.status == "active":
            yield finding.sources[0].seq, _finding(finding) | {"refused": True}


def _ruling(finding: Finding, step: Transition, after: int) -> Fields:
    """Readers take an iteration's rows together, so a reopening is filed under the next one."""
    named = _finding(finding)
    if step.change == "resolved":
        event = {"event": "finding_resolved", "resolvedFindings": [named["id"]]}
    elif step.change in ("rerated", "dismissed"):
        final = "none" if step.change == "dismissed" else step.severity
        event = {"event": "claim_adjudication", "findingId": named["id"], "finalSeverity": final}
    else:
        return named | {"iteration": after + 1, "severity": step.severity, "reason": step.reason}
    return {"type": "event", **event, "reason": step.reason}


def _finding(finding: Finding) -> Fields:
    return {
        "type": "finding",
        "id": own_id(finding),
        "severity": finding.severity,
        "title": finding.title,
        "file": location(finding.file, finding.line),
    }
