"""`review-verdict` and `convergence`: the ledger's answers, in spec-driven-loops' format."""

from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from loopledger.access.handle import Ledger, backend
from loopledger.compat import packet as packets
from loopledger.compat.fanout import import_fanout
from loopledger.compat.packet import Imported
from loopledger.compat.reducing import loop_view
from loopledger.ledger.errors import BadInput
from loopledger.ledger.reading import read_file
from loopledger.projections import upstream
from loopledger.projections.layouts.packets import PacketView
from loopledger.reading.replay import Replay, view_of
from loopledger.reducers.deeploop.convergence import Decision
from loopledger.reducers.deeploop.recognition import Kind, prefix_of
from loopledger.reducers.deeploop.rows import read_document
from loopledger.reducers.findings import Counts, FindingsView
from loopledger.reducers.review import gates
from loopledger.reducers.review.progress import Progress
from loopledger.reducers.review.reading.claims import registry_claim, registry_flags
from loopledger.reducers.review.view import ReviewView
from loopledger.reducers.sources import SourceFile


class FixReplay(NamedTuple):
    """A security-sensitive rerun: how many earlier fixes must be checked again, and passed."""

    required: int
    passing: int


def review_verdict(
    ledger: Ledger, registry: Path, log: Path, keep_secrets: bool = False
) -> dict[str, Any]:
    """The registry is only held against the record. Beside `lineages/` it stands for the merge."""
    claim = registry_claim(_document(registry))
    with backend(ledger).gateway.locked(create=True):
        is_beside = log.resolve().is_relative_to(registry.parent.resolve())
        imported = import_fanout(ledger, registry.parent, keep_secrets) if is_beside else None
        imported = imported or packets.import_packet(ledger, log, keep_secrets)
        view = imported.with_doubts(Replay(ledger).read(imported.run).view)
    if not isinstance(view, FindingsView):
        raise BadInput(f"{log} is not the log of a review")
    if claim and claim.counts and _has_unknown_blocker(claim.counts, view):
        doubt = f"{registry} counts a blocker that no row, delta or narrative holds"
        view = view.in_doubt((doubt,))
    differences = [flag.message for flag in registry_flags(claim, view.active, view.unitemised)]
    return upstream.verdict(view) | {"warnings": [*imported.warnings, *differences]}


def _has_unknown_blocker(claimed: Counts, view: FindingsView) -> bool:
    """A stale registry may list what has since been resolved or lowered, but no more."""
    worst = [min([f.severity, *(step.severity for step in f.transitions)]) for f in view.findings]
    ever = sum(s != "P2" for s in worst) + view.unitemised["P0"] + view.unitemised["P1"]
    return claimed["P0"] + claimed["P1"] > ever


def _document(path: Path) -> SourceFile:
    file = SourceFile.unrecorded(path.name, read_file(path))
    if read_document(file) is None:
        raise BadInput(f"{path}: not a JSON object")
    return file


def convergence(
    ledger: Ledger,
    kind: Kind,
    log: Path,
    *,
    config: Path | None = None,
    fix_replay: FixReplay | None = None,
    keep_secrets: bool = False,
) -> dict[str, Any]:
    with backend(ledger).gateway.locked(create=True):
        imported = packets.import_packet(ledger, log, keep_secrets)
    view = _configured(imported, config)
    if view.kind != kind:
        raise BadInput(f"{log} reads as a {view.kind} run; check --loop-type")
    decision = view.decision
    if fix_replay and isinstance(view, ReviewView):
        decision = _sensitive(view, fix_replay)
    if decision.decision != "STOP" and packets.pause_sentinel(log, kind):
        paused = {"stop_reason": "userPaused", "reason_detail": "pause_sentinel", "blocked_by": ()}
        decision = replace(decision, decision="STOP", **paused)
    inputs = {
        "iterationCount": view.iterations,
        "maxIterations": view.policy.max_iterations,
        "minIterations": view.policy.min_iterations,
        "convergenceThreshold": view.policy.threshold,
        "stuckThreshold": view.policy.stuck_threshold,
    }
    signals = view.graph.signals if view.graph else ()
    return {
        "status": "ok",
        "stop_decision": msgspec.to_builtins(decision) | {"inputs": inputs},
        "graph_decision": view.graph.decision if view.graph else None,
        "graph_signals": {signal.name: signal.value for signal in signals},
        "graph_blockers": [signal.name for signal in signals if signal.blocking and not signal.met],
        "run": view.run,
        "warnings": imported.warnings,
    }


def _configured(imported: Imported, config: Path | None) -> PacketView:
    """A config from elsewhere applies to this one decision, and is not recorded."""
    view, name = loop_view(imported), f"{prefix_of(imported.packet.log)}config.json"
    if config is None:
        return view
    settings = _document(config)
    if config.resolve() == imported.folder / name:
        return view
    imported.warnings.append(f"{config} is not the packet's config; `status` goes by {name}")
    configured = view_of(imported.with_files({name: settings}))
    assert isinstance(configured, PacketView)
    return configured


def _sensitive(view: ReviewView, replay: FixReplay) -> Decision:
    progress = Progress(view.log, view.findings, view.unitemised)
    facts = replace(
        progress.facts,
        security_sensitive=True,
        replays_required=replay.required,
        unreplayed=gates.Tally(max(replay.required - replay.passing, 0)),
    )
    return gates.assess(progress.policy, progress.trend, facts)
