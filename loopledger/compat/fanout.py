"""`fanout-merge`: the lineages are imported and merged, and the result is written beside them."""

from pathlib import Path
from typing import Any

from loopledger.access.handle import Ledger, backend
from loopledger.compat.locating import config_in, research_of_spec
from loopledger.compat.packet import Imported, import_fanout, import_packet, log_for
from loopledger.compat.reducing import MAP_SKIPPED, emits_map, loop_view, map_name
from loopledger.ledger.errors import BadInput
from loopledger.projections import upstream, upstream_merge
from loopledger.projections.layouts import packets
from loopledger.projections.layouts.deeploop import REGISTRIES
from loopledger.projections.layouts.packets import PacketView
from loopledger.projections.text import json_text
from loopledger.projections.upstream_closeout import with_repeats
from loopledger.projections.upstream_merge import Leaf
from loopledger.reading.replay import Replay
from loopledger.reducers.deeploop.recognition import Kind
from loopledger.reducers.identity.lineages import UNNAMED
from loopledger.reducers.research.merge import ResearchMerge
from loopledger.reducers.review.merge import ReviewMerge

_ATTRIBUTION = "fanout-attribution.md"
_OLD_REGISTRY = "deep-research-findings-registry.json"


def fanout_merge(
    ledger: Ledger, kind: Kind, folder: Path, keep_secrets: bool = False
) -> dict[str, Any]:
    if not folder.is_dir():
        raise BadInput(f"{folder} is not a folder")
    with backend(ledger).gateway.locked(create=True):
        imported = import_fanout(ledger, folder, keep_secrets)
        if imported is None:
            nothing = upstream.merged_counts(upstream.NO_RUN) if kind == "review" else {}
            return {"status": "ok", "message": f"no lineages in {folder}", "merged": 0} | nothing
        replay = Replay(ledger)
        view = replay.read(imported.run).view
        leaves = _leaves(replay, imported)
        names = [REGISTRIES[kind]]
        if kind == "review" and isinstance(view, ReviewMerge):
            registry, outcome = upstream_merge.review(view, leaves), upstream.merged_counts(view)
        elif kind == "research" and isinstance(view, ResearchMerge):
            registry = upstream_merge.research(view, leaves)
            names.append(_OLD_REGISTRY)
            outcome = {
                "key_findings": len(view.key_findings),
                "compatibility_registry_path": str(imported.folder / _OLD_REGISTRY),
                "doubts": view.doubts,
            }
        else:
            raise BadInput(f"the lineages in {folder} are not {kind} runs; check --loop-type")
        registry = with_repeats(registry, kind, [leaf.view.log for leaf in leaves])
        texts = dict.fromkeys(names, json_text(registry))
        texts[_ATTRIBUTION] = upstream_merge.attribution(leaves)
        # The registry that is overwritten stays a claim while it may hold what no lineage does.
        is_claim = isinstance(view, ReviewMerge) and UNNAMED in view.missing
        imported.write_projections(texts, () if is_claim else names)
    replay.check_chain()
    return {
        "status": "ok",
        "loop_type": kind,
        "merged_lineages": len(leaves),
        "skipped_no_registry": 0,
        "merged_registry_path": str(imported.folder / names[0]),
        "attribution_path": str(imported.folder / _ATTRIBUTION),
        **outcome,
        "run": imported.run,
        "warnings": imported.warnings,
    }


def resource_map_only(ledger: Ledger, spec: Path, keep_secrets: bool = False) -> dict[str, Any]:
    """`reduce-state` at a research fan-out's root. Workflows call it in a lineage too."""
    folder = research_of_spec(spec)
    if not emits_map(config_in(folder, "research")):
        return {"status": "ok"} | MAP_SKIPPED
    with backend(ledger).gateway.locked(create=True):
        if imported := import_fanout(ledger, folder, keep_secrets):
            leaves = _leaves(Replay(ledger), imported)
            text = upstream_merge.resource_map(leaves)
            imported.warnings += [
                f"lineage {leaf.label} reads as a review, so the map leaves it out"
                for leaf in leaves
                if leaf.view.kind == "review"
            ]
        else:
            imported = import_packet(ledger, log_for(folder, "research"), keep_secrets)
            text = packets.files(loop_view(imported))["resource-map.md"]
        name = map_name(imported)
        imported.write_projections({name: text}, ())
    written = {"resourceMapPath": str(imported.folder / name), "warnings": imported.warnings}
    return {"status": "ok", "run": imported.run} | written


def _leaves(replay: Replay, imported: Imported) -> list[Leaf]:
    pins = imported.history.merge.lineages if imported.history.merge else []
    return [
        Leaf(one.label, one.view, replay.history(one.view.run, one.version).packet)
        for one in replay.lineages(pins)
        if isinstance(one.view, PacketView)
    ]
