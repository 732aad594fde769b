"""`review-verdict` and `convergence`: the ledger's answers, in spec-driven-loops' format."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from loopledger.access.handle import Ledger, backend
from loopledger.compat import packet as packets
from loopledger.compat.packet import Imported, import_fanout
from loopledger.compat.reducing import loop_view
from loopledger.ledger.errors import BadInput
from loopledger.ledger.reading import read_file
from loopledger.projections import upstream, upstream_convergence
from loopledger.projections.layouts import research_registry
from loopledger.projections.layouts.packets import PacketView
from loopledger.projections.upstream_convergence import FixReplay as FixReplay
from loopledger.reading.replay import Replay, view_of
from loopledger.reducers.deeploop.convergence import Decision
from loopledger.reducers.deeploop.recognition import Kind, prefix_of
from loopledger.reducers.deeploop.rows import read_document
from loopledger.reducers.deeploop.upstream_frontier import frontier
from loopledger.reducers.deeploop.upstream_stop import Branch, Stop
from loopledger.reducers.deeploop.upstream_stop import Overrides as Overrides
from loopledger.reducers.findings import Counts, FindingsView
from loopledger.reducers.review import gates
from loopledger.reducers.review.audit import registry_flags
from loopledger.reducers.review.progress import Progress
from loopledger.reducers.review.reading.claims import registry_claim
from loopledger.reducers.review.view import ReviewView
from loopledger.reducers.sources import SourceFile

_LIMITS = {
    "sliding-window": "sliding-window decides as default does: no graph novelty is measured",
    "expansive": "expansive depth has no budget per depth here: nodes stay open up to the cap",
}


def review_verdict(
    ledger: Ledger, registry: Path, log: Path, keep_secrets: bool = False
) -> dict[str, Any]:
    """The registry is only held against the record. Beside `lineages/` it stands for the merge."""
    claim = registry_claim(_document(registry))
    with backend(ledger).gateway.locked(create=True):
        is_beside = log.resolve().is_relative_to(registry.parent.resolve())
        imported = import_fanout(ledger, registry.parent, keep_secrets) if is_beside else None
        imported = imported or packets.import_packet(ledger, log, keep_secrets)
        replay = Replay(ledger)
        view = replay.read(imported.run).view
    replay.check_chain()
    if not isinstance(view, FindingsView):
        raise BadInput(f"{log} is not the log of a review")
    if claim and claim.counts and _has_unknown_blocker(claim.counts, view):
        doubt = f"{registry} counts a blocker that no row, delta or narrative holds"
        view = view.in_doubt((doubt,))
    differences = [flag.message for flag in registry_flags(claim, view.active, view.unitemised)]
    return upstream.verdict(view) | {"warnings": [*imported.warnings, *differences]}


def verdict_of_counts(p0: int, p1: int, p2: int, debt: int, gate_ids: str) -> dict[str, Any]:
    """At a fan-out's root, from what `fanout-merge` printed. Nothing is read or recorded."""
    try:
        failed = msgspec.json.decode(gate_ids.encode(errors="replace"), type=list[str])
    except msgspec.DecodeError as error:
        raise BadInput(f"--failed-gate-ids must be a JSON array of names: {error}") from None
    return upstream.verdict_of_counts({"P0": p0, "P1": p1, "P2": p2}, debt, failed)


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
    overrides: Overrides | None = None,
    fix_replay: FixReplay | None = None,
    keep_secrets: bool = False,
) -> dict[str, Any]:
    with backend(ledger).gateway.locked(create=True):
        imported = packets.import_packet(ledger, log, keep_secrets)
    view = _configured(imported, config)
    if view.kind != kind:
        raise BadInput(f"{log} reads as a {view.kind} run; check --loop-type")
    replay = fix_replay or FixReplay(sensitive=False)
    stop = _stop(view, replay, overrides or Overrides())
    branch = stop.branch()
    if branch.decision != "STOP" and packets.pause_sentinel(log, kind):
        branch = Branch("STOP", "userPaused", "pause_sentinel")
    imported.warnings += [_LIMITS[mode] for mode in (stop.mode, stop.depth) if mode in _LIMITS]
    if isinstance(view, ReviewView):
        answer = upstream_convergence.answer(
            stop, branch, *upstream_convergence.review_parts(view, stop, replay)
        )
    else:
        guards = upstream_convergence.research_gates(stop)
        answer = upstream_convergence.answer(stop, branch, guards, None)
    return answer | {"run": view.run, "warnings": imported.warnings}


def _stop(view: PacketView, replay: FixReplay, overrides: Overrides) -> Stop:
    if isinstance(view, ReviewView):
        own = _sensitive(view, replay) if replay.sensitive else view.decision
        nodes = frontier(view.log)
        fruitful = [step.number for step in view.steps if any(step.new.values())]
    else:
        own, nodes, fruitful = view.decision, research_registry.nodes(view), []
    return Stop(view.log, view.policy, own, view.graph, nodes, fruitful, overrides)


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
