"""The stop decision in spec-driven-loops' order and words, from the ledger's signals and gates.

Its workflows branch on both. Unlike the ledger's own order, this one puts stuck before a stop.
"""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import msgspec

from loopledger.reducers.deeploop.convergence import (
    FAILURES_MAX,
    Decision,
    Outcome,
    Policy,
    is_evidence,
)
from loopledger.reducers.deeploop.convergence_graph import Graph
from loopledger.reducers.deeploop.fields import as_dict, text_of
from loopledger.reducers.deeploop.log import Log
from loopledger.reducers.deeploop.upstream_frontier import Node, active_node

ConvergenceMode = Literal["default", "off", "sliding-window", "divergent"]
DepthMode = Literal["default", "expansive"]
# It asks for a reason to stop, which the cap and a drained frontier are in themselves.
_SCORE_GATE = "convergenceGate"


class Overrides(msgspec.Struct, frozen=True, kw_only=True):
    """What a call says in place of the config and the log."""

    convergence_mode: ConvergenceMode | None = None
    depth_mode: DepthMode | None = None
    iteration_count: int | None = None


class Branch(NamedTuple):
    decision: Outcome
    stop_reason: str | None
    reason_detail: str
    blocked_by: Sequence[str] = ()


class Stop:
    """`fruitful` are the iterations that raised a finding."""

    def __init__(
        self,
        log: Log,
        policy: Policy,
        own: Decision,
        graph: Graph | None,
        nodes: Sequence[Node],
        fruitful: Iterable[int],
        given: Overrides,
    ) -> None:
        self._log, self.policy, self.own = log, policy, own
        config = as_dict(log.config.get("antiConvergence")) | log.config
        self.mode = given.convergence_mode or text_of(config, "convergenceMode") or "default"
        self.depth = given.depth_mode or text_of(config, "depthMode") or "default"
        self.count = len(log.iterations) if given.iteration_count is None else given.iteration_count
        self._completed = self.count - sum(not is_evidence(one.status) for one in log.iterations)
        self._policy_name = text_of(config, "stopPolicy")
        self._nodes = nodes if self.depth == "expansive" else ()
        self.stuck_count = self._stuck_count(set(fruitful))
        self.candidate = own.candidate or self._drained()
        self._is_capped = self.count >= policy.max_iterations
        waived = _SCORE_GATE if self._is_capped or self.candidate else None
        self.failed = [gate.name for gate in own.gates if not gate.passed and gate.name != waived]
        self.signals = graph.signals if graph else ()
        self.graph_blockers = [s.name for s in self.signals if s.blocking and not s.met]
        # Upstream never stops without a graph's leave. Where a run has none, the gates give it.
        is_clear = self.candidate and not self.failed
        self.graph = graph.decision if graph else "STOP_ALLOWED" if is_clear else "CONTINUE"

    def _stuck_count(self, fruitful: set[int]) -> int:
        """Being stuck closes the active node, so only its own fruitless visits count."""
        node = active_node(self._nodes)
        if node is None:
            return self.own.stuck_count
        progress = max(fruitful.intersection(node.visits), default=0)
        return min(self.own.stuck_count, sum(visit > progress for visit in node.visits))

    def _drained(self) -> str | None:
        """Research must cover its whole topic, unless it is a lineage with a share of it."""
        if self._log.kind == "research" and not self._log.config.get("fanout_lineage_artifact_dir"):
            return None
        has_answer = any(node.status == "answered" for node in self._nodes)
        return "frontier_drained" if has_answer and not active_node(self._nodes) else None

    def branch(self) -> Branch:
        if self._is_capped:
            return Branch("STOP", "maxIterationsReached", "maxIterationsReached", self.failed)
        if self.own.failure_count >= FAILURES_MAX:
            return Branch("STOP", "error", "consecutiveFailures")
        if self.stuck_count >= self.policy.stuck_threshold:
            return Branch("STUCK_RECOVERY", "stuckRecovery", "stuckThresholdReached")
        reasons_to_go_on = {
            "convergenceModeOff": self.mode == "off",
            "stopPolicyMaxIterations": self._policy_name == "max-iterations",
            "noStopCandidate": not self.candidate,
            "minIterationsNotReached": self._completed < self.policy.min_iterations,
            "frontierOpen": active_node(self._nodes) is not None,
        }
        if reason := next((name for name, holds in reasons_to_go_on.items() if holds), None):
            return Branch("CONTINUE", None, reason)
        if self.failed and self._log.kind == "review":
            return Branch("BLOCKED", "blockedStop", self.failed[0], self.failed)
        if self.failed:
            return Branch("CONTINUE", None, "qualityGuardFailed", self.failed)
        if self.graph == "STOP_BLOCKED":
            blockers = self.graph_blockers or ["graph_blocker"]
            return Branch("BLOCKED", "blockedStop", "graphStopBlocked", blockers)
        if self.graph == "CONTINUE":
            return Branch("CONTINUE", None, "graph_convergence_continue")
        assert self.candidate
        return Branch("STOP", "converged", self.candidate)
