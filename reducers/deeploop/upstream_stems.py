"""The event names ("stems") of spec-driven-loops: the keys each needs, and the row it becomes."""

from collections.abc import Callable
from typing import Any, NamedTuple

from loopledger.reducers.deeploop.fields import as_dict, pick
from loopledger.reducers.deeploop.recognition import Kind
from loopledger.reducers.deeploop.rows import number_of

Fields = dict[str, Any]


class Stem(NamedTuple):
    """`scope` and `data` name the required keys. `shape` gives what differs from a generic row."""

    scope: str
    data: str = ""
    shape: Callable[[Fields], Fields] = lambda _: {}


def _config(given: Fields) -> Fields:
    target = as_dict(given.get("target")).get("artifactRef")
    named = {"reviewTarget": target} if target else {}
    return {"type": "config", "event": None, "topic": pick(given, "topic", "runId")} | named


def _resumed(given: Fields) -> Fields:
    return {
        "event": "resumed",
        "lineageMode": "resume",
        "parentSessionId": given.get("sourceSessionId"),
        "continuedFromRun": number_of({"run": given.get("continuedFromRunId")}),
        "reason": given.get("resumeReason"),
    }


def _restarted(given: Fields) -> Fields:
    return {
        "event": "restarted",
        "lineageMode": "restart",
        "parentSessionId": given.get("archivedLineageId"),
        "reason": given.get("restartReason"),
    }


def _graph(given: Fields) -> Fields:
    words = {"converged": "STOP_ALLOWED", "blocked": "STOP_BLOCKED"}
    return {
        "event": "graph_convergence",
        "run": number_of(given),
        "decision": words.get(str(given["decision"]), "CONTINUE"),
        "signals": pick(given, "signals", "rawSignals"),
        "blockers": pick(given, "blockers", "blockerIds"),
    }


def _blocked(given: Fields) -> Fields:
    return {
        "event": "blocked_stop",
        "run": number_of(given),
        "stopReason": "blockedStop",
        "blockedBy": given["blockedGateIds"],
        "gateResults": pick(given, "gateDetail", "gateResults"),
        "recoveryStrategy": pick(given, "recoveryHint", "recoveryStrategy"),
    }


def _terminal(given: Fields) -> Fields:
    return {"event": "terminal_gates", "run": number_of(given)}


def _paused(given: Fields) -> Fields:
    reason = given["normalizedStopReason"]
    return {"event": "userPaused", "stopReason": reason, "reason": given["sentinelCause"]}


def _recovering(given: Fields) -> Fields:
    return {
        "event": "stuckRecovery",
        "stopReason": given["normalizedStopReason"],
        "fromIteration": number_of({"run": given["fromIterationId"]}),
        "targetDimension": given["targetDimensionId"],
        "outcome": "pending",
    }


_RUN = "runId sessionId"
_GENERATION = f"{_RUN} generation"
_ITERATION = f"{_GENERATION} iterationId"
_LINEAGE = "runId lineageId"
_REOPENING = "priorTailDigest compatibilityDecision recoveryReceiptRef"
_RESTART = f"{_REOPENING} archivedLineageId restartReason"
_HALT = "normalizedStopReason fromIterationId strategy targetDimensionId outcome"
_SYNTHESIS = (
    "mode totalIterations activeP0 activeP1 activeP2 dimensionCoverage verdict "
    "releaseReadinessState stopReason"
)

_REVIEW = {
    "run_initialized": Stem(
        _GENERATION,
        "target lineageMode maxIterations convergencePolicyVersion reviewModeContractDigest "
        "initialReleaseReadinessState",
        _config,
    ),
    "run_resumed": Stem(
        _GENERATION, f"{_REOPENING} sourceSessionId resumeReason continuedFromRunId", _resumed
    ),
    "run_restarted": Stem(_GENERATION, _RESTART, _restarted),
    "run_extended": Stem(_GENERATION, shape=lambda _: {"event": "extended"}),
    "iteration_recorded": Stem(_RUN, "record"),
    "iteration_error": Stem(_RUN, shape=lambda _: {"type": "iteration", "status": "error"}),
    "graph_convergence_evaluated": Stem(
        _ITERATION,
        "rawSignals weightedSignals dimensionCoverageDigest protocolCoverageDigest "
        "findingStability p0p1ResolutionState evidenceDensity hotspotSaturation decision "
        "policyFingerprint blockerIds stopCandidate graphDecision graphDigest",
        _graph,
    ),
    "blocked_stop_recorded": Stem(
        _ITERATION,
        "blockedGateIds gateResults activeFindingCounts recoveryStrategy targetDimensionId "
        "originatingConvergenceEventId appendPosition",
        _blocked,
    ),
    "terminal_gates_recorded": Stem(
        _ITERATION, "stopReason gateResults failedRequiredGateIds appendPosition", _terminal
    ),
    "pause_recorded": Stem(
        _ITERATION, f"{_HALT} sentinelCause lineageRef priorTailDigest", _paused
    ),
    "recovery_started": Stem(
        f"{_ITERATION} dimensionId", f"{_HALT} recoveryCause originatingPauseEventId", _recovering
    ),
    "claim_adjudication": Stem(
        _RUN, "mode run passed activeP0P1 missingPackets reason sessionId generation"
    ),
    "synthesis_complete": Stem(_RUN, _SYNTHESIS),
    "synthesis_incomplete": Stem(_RUN, f"{_SYNTHESIS} severity reason invariantFailures"),
    "migration": Stem(_RUN, "mode legacyArtifacts canonicalArtifacts"),
    "recovery_baseline": Stem(_RUN, "mode iteration recoveryBaselineCommit worktree"),
}

_RESEARCH = {
    "run_initialized": Stem(
        _LINEAGE,
        "generation charterDigest configDigest executorFingerprint replayFingerprint "
        "maxIterations convergencePolicyVersion",
        _config,
    ),
    "run_resumed": Stem(_LINEAGE, "", _resumed),
    "run_restarted": Stem(_LINEAGE, f"{_RESTART} generation", _restarted),
    "run_extended": Stem(_LINEAGE, shape=lambda _: {"event": "extended"}),
    "iteration_completed": Stem(
        f"{_LINEAGE} iteration", shape=lambda _: {"type": "iteration", "event": None}
    ),
    "synthesis_complete": Stem(_LINEAGE, "totalIterations answeredCount totalQuestions stopReason"),
    "synthesis_incomplete": Stem(_LINEAGE),
    "idea_promoted": Stem(_LINEAGE),
    "question_conflict": Stem(_LINEAGE),
} | {
    f"run_now_{outcome}": Stem(_LINEAGE, "mode run sessionId generation sentinelPath")
    for outcome in ("requested", "accepted", "rejected", "restored")
}

STEMS: dict[Kind, dict[str, Stem]] = {"review": _REVIEW, "research": _RESEARCH}
