"""What `convergence` prints: the keys that spec-driven-loops' workflows read."""

from typing import Any, NamedTuple

import msgspec

from loopledger.projections.layouts import review_registry
from loopledger.reducers.deeploop.convergence import is_evidence
from loopledger.reducers.deeploop.fields import as_dict, as_strings, pick
from loopledger.reducers.deeploop.upstream_stop import Branch, Stop
from loopledger.reducers.review.search import Search
from loopledger.reducers.review.view import ReviewView

Fields = dict[str, Any]


class FixReplay(NamedTuple):
    """How many earlier fixes must be checked again, and passed. It counts only if `sensitive`."""

    required: int = 0
    passing: int = 0
    sensitive: bool = True


def answer(stop: Stop, branch: Branch, gates: Fields, review: Fields | None) -> Fields:
    policy = stop.policy
    counters = {"stuckCount": stop.stuck_count, "consecutiveFailureCount": stop.own.failure_count}
    decision = {
        "decision": branch.decision,
        "stopReason": branch.stop_reason,
        "reasonDetail": branch.reason_detail,
        "blockedBy": branch.blocked_by,
        "weightedStopScore": stop.own.weighted_stop_score,
        "stuckCount": stop.stuck_count,
        "signals": msgspec.to_builtins(stop.own.signals),
        "gates": gates,
        "graphDecision": stop.graph,
        "inputs": {
            "iterationCount": stop.count,
            "maxIterations": policy.max_iterations,
            "minIterations": policy.min_iterations,
            "convergenceThreshold": policy.threshold,
            "stuckThreshold": policy.stuck_threshold,
            "convergenceMode": stop.mode,
            "depthMode": stop.depth,
            "review": review,
        },
    }
    return {"status": "ok", "stop_decision": decision, "loop_counters_json": counters} | _graph(
        stop
    )


def _graph(stop: Stop) -> Fields:
    values = {signal.name: signal.value for signal in stop.signals}
    blockers = [
        {"type": name, "description": f"{name} is {values[name]}", "severity": "blocking"}
        for name in stop.graph_blockers
    ]
    return {
        "graph_decision": stop.graph,
        "graph_decision_json": f'"{stop.graph}"',
        "graph_signals": values,
        "graph_signals_json": values,
        "graph_blockers": stop.graph_blockers,
        "graph_blockers_json": blockers,
        "graph_blockers_csv": ", ".join(stop.graph_blockers),
        "graph_stop_blocked": stop.graph == "STOP_BLOCKED",
        "graph_trace_json": [
            {"signal": s.name, "value": s.value, "threshold": s.threshold, "passed": s.met}
            for s in stop.signals
        ],
        "graph_convergence_score": sum(s.met for s in stop.signals) / (len(stop.signals) or 1),
    }


def _gates(stop: Stop) -> dict[str, Fields]:
    return {
        gate.name: {
            "pass": gate.name not in stop.failed,
            "skipped": gate.detail.startswith("skipped:"),  # As a guard without data says.
            "detail": gate.detail,
            "advice": gate.advice if gate.name in stop.failed else "",
        }
        for gate in stop.own.gates
    }


def research_gates(stop: Stop) -> Fields:
    guards = _gates(stop)
    skipped = all(guard["skipped"] for guard in guards.values())
    return {"qualityGuards": {"pass": not stop.failed, "skipped": skipped, "guards": guards}}


def review_parts(view: ReviewView, stop: Stop, replay: FixReplay) -> tuple[Fields, Fields]:
    """A review's gates, and the inputs that they went by."""
    registry, search, counts = review_registry.registry(view), Search(), view.outstanding
    required: dict[str, None] = {}
    for iteration in view.log.iterations:
        if is_evidence(iteration.status):
            search.add(iteration.fields)
            coverage = as_dict(pick(iteration.fields, "searchCoverage"))
            required |= dict.fromkeys(as_strings(pick(coverage, "requiredBugClasses")))
    gates = _gates(stop)
    gates["convergenceGate"]["score"] = stop.own.weighted_stop_score
    gates["dimensionCoverageGate"]["missing"] = [cell.label for cell in view.uncovered]
    gates["p0ResolutionGate"]["activeP0"] = counts["P0"]
    gates["candidateCoverageGate"]["skipped"] = not search.applies
    gates["graphlessFallbackGate"]["skipped"] = not search.applies or search.mode in ("", "graph")
    blockers = (entry for entry in registry["openFindings"] if entry["severity"] != "P2")
    return gates, {
        "activeP0": counts["P0"],
        "activeP1": counts["P1"],
        "evidenceBackedP0P1": sum(bool(entry["file"] and entry["line"]) for entry in blockers),
        "securitySensitiveFixScope": replay.sensitive,
        "fixReplayRequiredRows": replay.required,
        "fixReplayPassingRows": replay.passing,
        "searchDebt": registry["searchDebt"],
        "requiredBugClasses": list(required),
        "candidateCovered": [name for name in required if name not in search.uncovered],
        "graphCoverageMode": search.mode or None,
        "fallbackCoveredBugClasses": [name for name in required if name not in search.uncited],
        "unfinishedCoreProtocols": registry["traceability"]["unfinishedCoreProtocols"],
    }
