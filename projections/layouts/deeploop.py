"""What the layouts of review and research runs share."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from loopledger.projections import markdown
from loopledger.projections.document import Block, Bullets, Cell, Document, Facts, Section, Table
from loopledger.projections.text import cite, next_text
from loopledger.reducers.deeploop.convergence import STOP_SCORE, Gate, is_evidence
from loopledger.reducers.deeploop.convergence_run import RECOVERIES
from loopledger.reducers.deeploop.fields import as_strings, pick, text_of, with_lineage
from loopledger.reducers.deeploop.upstream_frontier import Node, active_node
from loopledger.reducers.deeploop.upstream_steering import divergence

if TYPE_CHECKING:
    from loopledger.reducers.research.view import ResearchView
    from loopledger.reducers.review.view import ReviewView

    LoopView = ReviewView | ResearchView

GENERATED = "<!-- Written by loopledger from the ledger. Changes to this file are overwritten. -->"
REGISTRIES = {"review": "deep-review-findings-registry.json", "research": "findings-registry.json"}
SUMMARY_ROWS_MAX = 10
_VOTES = {True: "stop", False: "go on", None: "no vote"}


def generated(title: str, blocks: Sequence[Block]) -> str:
    return f"{GENERATED}\n{markdown.render(Document(title, blocks))}"


def rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 3)


def phase(view: "LoopView") -> str:
    """The spec-driven-loops project's word for the stage that a run is at."""
    log = view.log
    if log.closing:
        return "COMPLETE"
    if log.rows and log.rows[-1].role == "pause":
        return "PAUSED"
    if log.rows and log.rows[-1].name in RECOVERIES:
        return "RECOVERING"
    return "ITERATING" if log.iterations else "INITIALIZED"


def progress_facts(view: "LoopView") -> list[tuple[str, Cell]]:
    log, early = view.log, view.would_have_stopped
    stage = "closed" if log.closing else "paused" if phase(view) == "PAUSED" else "not closed"
    stopped = "would not have stopped yet"
    if early:
        stopped = f"would have stopped at iteration {early.iteration} ({early.reason})"
    budget = f" (budget {log.budget})" if log.budget else ""
    codes = dict.fromkeys(flag.code for flag in view.flags if flag.level != "note")
    return [
        ("State", view.state if log.live else f"{view.state}, {stage}"),
        ("Generation", view.generation if view.generation > 1 else None),
        ("Iterations", f"{view.iterations}{budget}"),
        ("The rules", None if log.live else stopped),
        ("Audit", ", ".join(codes)),
        ("Next", next_text(view.next)),
    ]


def signals(view: "LoopView") -> Section:
    decision = view.decision
    rows: list[Sequence[Cell]] = [
        (s.name, _VOTES[s.stop], s.weight, s.detail) for s in decision.signals
    ]
    title = f"Signals: stop score {decision.weighted_stop_score:.2f}, threshold {STOP_SCORE:.2f}"
    blocks: list[Block] = [Table(("Signal", "Vote", "Weight", "Detail"), rows)]
    if decision.stuck_count:
        limit = view.policy.stuck_threshold
        blocks.append(f"Iterations without progress: {decision.stuck_count}; stuck at {limit}.")
    return Section(title, blocks)


def gates(given: Sequence[Gate], empty: str = "None.") -> Table:
    rows = [(g.name, "pass" if g.passed else "fail", g.detail) for g in given]
    return Table(("Gate", "Result", "Detail"), rows, empty)


def convergence(view: "LoopView", gates_title: str) -> list[Block]:
    sections = [signals(view)]
    sections += [Section(gates_title, [gates(view.decision.gates)])] if view.decision.gates else []
    sections += [graph(view, "Graph")] if view.graph else []
    return [replace(section, is_detail=True) for section in sections]


def graph(view: "LoopView", title: str, anchor: str | None = None) -> Section:
    if view.graph is None:
        return Section(title, ["The run supplied no graph signals."], anchor)
    rows = [(s.name, s.value, s.threshold, s.met, s.blocking) for s in view.graph.signals]
    table = Table(("Signal", "Value", "Threshold", "Met", "Blocks"), rows)
    return Section(title, [f"Decision: {view.graph.decision}", table], anchor)


def ratios(view: "LoopView") -> list[float]:
    """Those that the signals go by. A failed iteration found nothing, and is no sign of an end."""
    return [s.ratio for s in view.steps if s.ratio is not None and is_evidence(s.status)]


def trend(view: "LoopView", title: str) -> Section:
    last = " → ".join(f"{ratio:.2f}" for ratio in ratios(view)[-5:])
    return Section(title, [Facts.nonempty(("Last ratios", last)), signals(view)], "trend")


def blocked_stop_history(view: "LoopView") -> list[dict[str, Any]]:
    return [
        {
            "run": row.number,
            "blockedBy": as_strings(pick(row.fields, "blockedBy", "blockedGateIds")),
            "gateResults": pick(row.fields, "gateDetail", "gateResults") or {},
            "recoveryStrategy": text_of(row.fields, "recoveryHint", "recoveryStrategy"),
            "timestamp": text_of(row.fields, "timestamp") or None,
        }
        for row in view.log.named("blocked_stop")
    ]


def blocked_stops(view: "LoopView", title: str) -> Section:
    rows: list[Sequence[Cell]] = [
        (stop["run"], ", ".join(stop["blockedBy"]), stop["recoveryStrategy"])
        for stop in blocked_stop_history(view)
    ]
    if view.next.action == "blocked":
        rows.append(("now", ", ".join(view.next.blocked_by), view.next.advice))
    return Section(title, [Table(("Iteration", "Blocked by", "Recovery"), rows)], "blocked-stops")


def audit_entries(view: "LoopView") -> list[str]:
    return [f"{flag.code} ({flag.level}): {flag.message}" for flag in view.flags]


def risks(view: "LoopView", *doubts: str) -> list[Block]:
    others = Bullets([*doubts, *audit_entries(view)], empty="No other risk.")
    return [gates(view.decision.gates), others]


def damage(view: "LoopView") -> Bullets:
    return Bullets([f"{cite(fault.source)}: {fault.problem}" for fault in view.log.damage])


def checklist(items: Iterable[tuple[bool, str]]) -> Bullets:
    return Bullets([f"[{'x' if done else ' '}] {text}" for done, text in items])


def session_id(view: "LoopView") -> str | None:
    """A live generation is named for the event that opened it."""
    log = view.log
    if not log.live or log.config_source is None:
        return log.session
    opened_by_restart = log.rows and log.rows[0].name == "restarted"
    return (log.rows[0].source if opened_by_restart else log.config_source).event[:16]


def lineage(view: "LoopView") -> dict[str, Any]:
    config = with_lineage(view.log.config)
    mode = "restart" if view.generation > 1 else "new"
    return {
        "sessionId": session_id(view),
        "parentSessionId": pick(config, "parentSessionId"),
        "lineageMode": text_of(config, "lineageMode") or mode,
        "generation": pick(config, "generation") or view.generation,
        "continuedFromRun": pick(config, "continuedFromRun"),
    }


def registry_keys(view: "LoopView") -> dict[str, Any]:
    """The keys that the registries of both loops have."""
    closing, seen = view.log.closing, view.graph
    reason = view.stop_reason or (closing and text_of(closing.fields, "stopReason", "reason"))
    stop = {"stopReason": reason or view.next.reason, "totalIterations": view.iterations}
    measured = seen.signals if seen else ()
    return lineage(view) | {
        "status": phase(view),
        "terminalStop": stop if closing else None,
        "blockedStopHistory": blocked_stop_history(view),
        "graphConvergenceScore": sum(s.met for s in measured) / len(measured) if measured else 0,
        "graphDecision": seen.decision if seen else None,
        "graphBlockers": [s.name for s in measured if s.blocking and not s.met],
        "divergence": divergence(view.log),
        "strategyWarnings": [],  # Upstream's are of missing anchors, which are always added here.
        "graphSignals": {s.name: s.value for s in measured},
        "corruptionWarnings": [
            {"file": fault.source.path, "line": fault.source.line, "error": fault.problem}
            for fault in view.log.damage
        ],
    }


def frontier_keys(nodes: Sequence[Node]) -> dict[str, Any]:
    """Only an expansive run has any."""
    active = active_node(nodes)
    listed = [
        node.fields | {"nodeId": node.id, "status": node.status, "visits": len(node.visits)}
        for node in nodes
    ]
    frontier = {
        "nodes": listed,
        "activeNodeId": active.id if active else None,
        "activeNextDimension": next(iter(active.owed), None) if active else None,
    }
    return {"frontier": frontier} if nodes else {}
