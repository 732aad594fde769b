"""A review, live or imported: its findings and verdict, its coverage, and what to do next."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from loopledger.ledger import events
from loopledger.reducers.code.findings import code_flags, run_code
from loopledger.reducers.code.recorded import Recorded
from loopledger.reducers.deeploop.audit import log_flags
from loopledger.reducers.deeploop.convergence import Decision, Gate, Policy, is_evidence
from loopledger.reducers.deeploop.convergence_graph import Graph
from loopledger.reducers.deeploop.convergence_run import Gap, WouldStop
from loopledger.reducers.deeploop.fields import as_dict, text_of
from loopledger.reducers.deeploop.log import Log, generations, read_log
from loopledger.reducers.deeploop.wording import first_sources
from loopledger.reducers.doubts import Doubt
from loopledger.reducers.findings import Finding, FindingsView
from loopledger.reducers.history import History, gather
from loopledger.reducers.review import closing
from loopledger.reducers.review.advice import advise, is_settled
from loopledger.reducers.review.audit import with_verdict_flags
from loopledger.reducers.review.coverage import Cell, ProtocolResult
from loopledger.reducers.review.fixes import read_checked
from loopledger.reducers.review.gates import Facts
from loopledger.reducers.review.progress import Progress, ReviewStep
from loopledger.reducers.review.reviewers import time_spent
from loopledger.reducers.review.scope import Scope
from loopledger.reducers.review.withdrawals import upheld, withdrawal_flags
from loopledger.reducers.rulings import as_claimed
from loopledger.reducers.sources import Packet
from loopledger.reducers.view import Flag
from loopledger.reducers.wording import listed

_LIVE_TOLERANCE = 0.01
_IMPORT_TOLERANCE = 0.05


class ReviewView(FindingsView, frozen=True, kw_only=True):
    """`terminal_gates` are those of the last `close`, and `stop_reason` is set while closed.

    A live one is `settled` once only a fix or a person can move its blockers.
    """

    log: Log
    target: str
    policy: Policy
    decision: Decision
    graph: Graph | None = None
    would_have_stopped: WouldStop | None = None
    stop_reason: str | None = None
    generation: int = 1
    settings: dict[str, Any] = msgspec.field(default_factory=dict)
    origins: dict[str, str] = msgspec.field(default_factory=dict)
    steps: tuple[ReviewStep, ...] = ()
    cells: tuple[Cell, ...] = ()
    protocols: tuple[ProtocolResult, ...] = ()
    terminal_gates: tuple[Gate, ...] = ()
    gaps: tuple[Gap, ...] = ()
    settled: bool = False

    @property
    def uncovered(self) -> list[Cell]:
        return [cell for cell in self.cells if not cell.covered]

    def status(self) -> dict[str, Any]:
        uncovered = [cell.id for cell in self.uncovered]
        return super().status() | {
            "target": self.target,
            "generation": self.generation,
            "max_iterations": self.policy.max_iterations,
            "threshold": self.policy.threshold,
            "ratios": [
                {"iteration": step.number, "computed": step.ratio, "claimed": step.claimed_ratio}
                for step in self.steps
            ],
            "stop_score": self.decision.weighted_stop_score,
            "stuck_count": self.decision.stuck_count,
            "signals": self.decision.signals,
            "gates": self.decision.gates,
            "graph": self.graph,
            "coverage": {"cells": len(self.cells), "uncovered": uncovered},
            "terminal_gates": self.terminal_gates,
            "stop_reason": self.stop_reason,
            "would_have_stopped": self.would_have_stopped,
            "settings": self.settings,
            "origins": self.origins,
        }

    def upheld(self) -> tuple[Finding, ...]:
        return tuple(map(upheld, self.findings))

    def growing_logs(self, history: History) -> list[list[Packet]]:
        """A new generation may replace the log."""
        return generations(history)

    def closing(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "stop_reason": self.stop_reason,
            "terminal_gates": self.terminal_gates,
            "whole": not self.gaps,
            "gaps": self.gaps,
        }


def view(history: History) -> ReviewView:
    log, life = read_log(history), history.life
    recorded = Recorded(history.events)
    reading, unfixed = read_checked(history, log, recorded)
    # A judge's findings count in the verdict. The loop cannot name them, so its gates leave them.
    findings = [finding for finding in reading.findings if not finding.is_judged]
    progress = Progress(log, findings, reading.unitemised, recorded, life.origins)
    completed = [step for step in progress.steps if is_evidence(step.status)]
    looked = [step.source for step in completed if step.status != "stuck"]
    scope = Scope.of(log.config, recorded.tie)
    terminal = _terminal_gates(history, progress.facts, findings, scope)
    unproven = (Doubt.of("unproven_fix", message) for message in progress.doubts)
    doubts = (*reading.doubts, *unproven)
    step = advise(history, log, progress, findings, doubts, scope)
    executor = text_of(log.config, "executor") or text_of(
        as_dict(log.config.get("executor")), "kind"
    )
    unflagged = ReviewView(
        run=history.run,
        kind="review",
        state=life.state,
        iterations=len(log.iterations),
        next=step,
        findings=reading.findings,
        refused=reading.refused,
        unitemised=reading.unitemised,
        has_evidence=bool(completed),
        doubts=doubts,
        dismissed_doubts=reading.dismissed_doubts,
        search_debt=reading.search_debt,
        failed_gates=(*reading.failed_gates, *(gate.name for gate in terminal if not gate.passed)),
        claimed_verdict=reading.claim.verdict if reading.claim else None,
        executor=executor or None,
        time_spent=time_spent(history, log),
        code=run_code(history, recorded, looked, unfixed, findings),
        fanned_out=history.has_lineages and not (log.iterations or reading.refused),
        log=log,
        target=text_of(log.config, "reviewTarget", "target", "topic"),
        policy=progress.policy,
        decision=progress.decision,
        graph=progress.facts.graph,
        would_have_stopped=progress.would_stop,
        stop_reason=step.reason if life.state == "closed" else None,
        generation=log.generation,
        settings=life.settings if log.live else {},
        origins=life.origins,
        steps=progress.steps,
        cells=tuple(progress.coverage.cells.values()),
        protocols=tuple(progress.coverage.protocols.values()),
        terminal_gates=terminal,
        settled=log.live and step.action != "stop" and is_settled(progress),
        gaps=tuple(closing.gaps(log, findings, reading.unitemised)),
    )
    flags = (*log_flags(log), *reading.flags, *_flags(log, progress))
    flags += (*code_flags(reading.findings, recorded), *withdrawal_flags(findings))
    if claim := reading.claim:
        flags = with_verdict_flags(flags, claim, as_claimed(unflagged, claim.verdict, claim.source))
    return replace(unflagged, flags=flags)


def _terminal_gates(
    history: History, facts: Facts, findings: Sequence[Finding], scope: Scope
) -> tuple[Gate, ...]:
    """As the run stood at its last `close`. Nothing after that changes them but another."""
    close = next((e for e in reversed(history.current) if e.type == events.CLOSE), None)
    if close is None:
        return ()
    if close is not history.current[-1]:
        return view(gather(history.run, history.events[: close.version])).terminal_gates
    return closing.terminal_gates(facts, findings, scope)


def _flags(log: Log, progress: Progress) -> Iterator[Flag]:
    if wrong := [step for step in progress.steps if _misstates(step, log, progress.policy)]:
        pairs = (f"{s.number} (claimed {s.claimed_ratio:.2f}, is {s.ratio:.2f})" for s in wrong)
        message = f"newFindingsRatio is misstated in iteration {listed(pairs, len(wrong))}"
        yield Flag("ratio_disagrees", "note", message, first_sources(s.source for s in wrong))
    if log.live and (unknown := progress.coverage.unknown):
        message = (
            f"evidence was given for cells that the run does not have: "
            f"{listed(unknown, len(unknown))}. `loopledger status` lists the uncovered ones"
        )
        yield Flag("cell_unknown", "warning", message, first_sources(unknown.values()))


def _misstates(step: ReviewStep, log: Log, policy: Policy) -> bool:
    """Packets divide by different totals, so there only a falsely low ratio is a fault."""
    if step.claimed_ratio is None:
        return False
    if log.live:
        return abs(step.claimed_ratio - step.ratio) > _LIVE_TOLERANCE
    has_blocker = step.new["P0"] + step.new["P1"] > 0
    return has_blocker and step.claimed_ratio <= policy.threshold < step.ratio - _IMPORT_TOLERANCE
