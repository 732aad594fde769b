"""A review's findings registry, under spec-driven-loops's keys and a few more."""

from collections.abc import Sequence
from typing import Any

from loopledger.projections.layouts import deeploop
from loopledger.projections.layouts.review_parts import own_id, readiness, searches
from loopledger.reducers.deeploop.fields import as_dict, as_strings, pick, text_of
from loopledger.reducers.deeploop.upstream_frontier import frontier
from loopledger.reducers.findings import Finding, worst_first
from loopledger.reducers.review.view import ReviewView

_PLACEHOLDERS_MAX = 1000
SEARCH_LISTS = ("covered", "ruledOut", "deferred", "blocked")
_GATING = ("fail", "blocked", "partial")
PROTOCOL_RESULTS = (*_GATING, "pass", "notApplicable")  # Worst first.
_UNFINISHED = ("", "pending", "deferred", "skipped", "partial", "blocked")


def registry(view: ReviewView) -> dict[str, Any]:
    findings = worst_first(view.findings)
    active = [finding for finding in findings if finding.status == "active"]
    settled = [finding for finding in findings if finding.status != "active"]
    repeated = [finding for finding in active if len(_iterations(finding)) > 1]
    counts, ratios = view.outstanding, deeploop.ratios(view)
    return deeploop.registry_keys(view) | {
        "verdict": view.verdict,
        "complete": view.complete,
        "doubts": [doubt.message for doubt in view.doubts],
        "releaseReadinessState": readiness(view),
        "terminalGates": terminal_gates(view) if view.terminal_gates or view.failed_gates else None,
        "openFindings": [*map(entry, active), *_placeholders(view)],
        "resolvedFindings": [entry(finding) for finding in settled],
        "repeatedFindings": [entry(finding) for finding in repeated],
        "persistentSameSeverity": [entry(f) for f in repeated if not _was_rerated(f)],
        "severityChanged": [entry(finding) for finding in findings if _was_rerated(finding)],
        "findingsBySeverity": counts,
        "unitemisedBySeverity": view.unitemised,
        "openFindingsCount": sum(counts.values()),
        "resolvedFindingsCount": len(settled),
        "dimensionCoverage": {
            cell.id if view.log.live else cell.label: cell.covered  # As the config spells it.
            for cell in view.cells
            if cell.group == "dimension"
        },
        "convergenceScore": round(1 - ratios[-1], 6) if ratios else 0,
        "traceability": _traceability(view),
        **_search(view),
        **deeploop.frontier_keys(frontier(view.log)),
    }


def entry(finding: Finding) -> dict[str, Any]:
    """`findingId` is the run's own name for it, as upstream has it, and `id` is the ledger's."""
    seen = _iterations(finding)
    before = [None, *(step.severity for step in finding.transitions)]
    resolution = {"resolution": "false_positive"} if finding.status == "dismissed" else {}
    return {
        "findingId": own_id(finding),
        "id": finding.id,
        "severity": finding.severity,
        "title": finding.title,
        "file": finding.file,
        "line": finding.line,
        "description": finding.description,
        "recommendation": finding.recommendation,
        "dimension": finding.dimension,
        "dimensions": [finding.dimension] if finding.dimension else [],
        "firstSeen": min(seen, default=None),
        "lastSeen": max(seen, default=None),
        "status": "active" if finding.status == "active" else "resolved",
        **resolution,
        "transitions": [
            {
                "iteration": step.iteration,
                "from": was,
                "to": step.severity,
                "change": step.change,
                "reason": step.reason or step.change,
            }
            for was, step in zip(before, finding.transitions, strict=False)
        ],
        "mergedFindingIds": finding.aliases[1:],
        "contentHash": finding.content_hash,
        "sources": [{"seq": s.seq, "path": s.path, "line": s.line} for s in finding.sources],
    }


def terminal_gates(view: ReviewView) -> dict[str, Any]:
    results = [
        {"gateId": gate.name, "status": "pass" if gate.passed else "fail", "detail": gate.detail}
        for gate in view.terminal_gates
    ]
    return {"gateResults": results, "failedRequiredGateIds": view.failed_gates}


def _placeholders(view: ReviewView) -> list[dict[str, Any]]:
    """Findings that are only counted, as upstream lists them: its scripts go by this list."""
    return [
        {
            "findingId": f"SUMMARY-{severity}-{number:03}",
            "severity": severity,
            "title": f"A {severity} that the run counts but does not list",
            "file": None,
            "line": None,
            "status": "active",
            "findingClass": "summary-only",
        }
        for severity, count in view.unitemised.items()
        for number in range(1, min(count, _PLACEHOLDERS_MAX) + 1)
    ]


def _iterations(finding: Finding) -> set[int]:
    return {step.iteration for step in finding.transitions if step.iteration is not None}


def _was_rerated(finding: Finding) -> bool:
    return len({step.severity for step in finding.transitions}) > 1


def core_protocols(view: ReviewView) -> list[str]:
    return as_strings(as_dict(view.log.config.get("crossReference")).get("core"))


def traceability(results: Sequence[dict[str, Any]], core: Sequence[str]) -> dict[str, Any]:
    """From one result for each protocol. Upstream's coverage gate goes by `gatingFailures`."""
    statuses = {result["protocolId"]: result["status"] for result in results}
    summary = {status: list(statuses.values()).count(status) for status in PROTOCOL_RESULTS}
    gating = sum(r["gateClass"] == "hard" and r["status"] in _GATING for r in results)
    unfinished = [name for name in core if statuses.get(name, "").lower() in _UNFINISHED]
    return {
        "summary": {"executed": len(results), **summary, "gatingFailures": gating},
        "results": results,
        "unfinishedCoreProtocols": unfinished,
    }


def _traceability(view: ReviewView) -> dict[str, Any]:
    results = [
        {
            "protocolId": protocol.name,
            "status": protocol.status,
            "gateClass": "hard" if protocol.hard else "advisory",
            "applicable": protocol.status != "notApplicable",
        }
        for protocol in view.protocols
        if protocol.status != "not run"
    ]
    traced = traceability(results, core_protocols(view))
    traced["summary"]["required"] = sum(protocol.core for protocol in view.protocols)
    return traced


def _search(view: ReviewView) -> dict[str, Any]:
    stated = (pick(one.fields, "searchCoverage") for one in reversed(view.log.iterations))
    coverage = as_dict(next(filter(None, stated), None))
    owed = {text_of(entry, "bugClass"): entry for entry in searches(view, "deferred", "blocked")}
    ruled_out = searches(view, "ruled_out")
    return {
        "searchCoverage": coverage,
        "candidateCoverage": {key: as_strings(pick(coverage, key)) for key in SEARCH_LISTS},
        "searchDebt": [owed.get(name, {"bugClass": name}) for name in view.search_debt],
        "ruledOutCandidates": ruled_out,
        "cleanSearchProof": [search for search in ruled_out if pick(search, "searchActions")],
        "fieldWarnings": [f.message for f in view.flags if f.code == "severity_off_scale"],
    }
