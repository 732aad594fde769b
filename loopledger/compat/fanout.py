"""`fanout-merge`: the lineages are imported and merged, and the result is written beside them."""

from pathlib import Path
from typing import Any

from loopledger.access.handle import Ledger, backend
from loopledger.compat.packet import Imported, masking_warnings
from loopledger.importing.discovery import LINEAGES, Discovery
from loopledger.importing.importer import Importer
from loopledger.kinds import registry
from loopledger.ledger.errors import BadInput
from loopledger.projections import upstream, upstream_merge
from loopledger.projections.layouts.deeploop import REGISTRIES
from loopledger.projections.layouts.packets import PacketView
from loopledger.projections.text import json_text
from loopledger.projections.upstream_merge import Leaf
from loopledger.reading.replay import Replay
from loopledger.reducers.deeploop.recognition import Kind
from loopledger.reducers.research.merge import ResearchMerge
from loopledger.reducers.review.merge import ReviewMerge

_ATTRIBUTION = "fanout-attribution.md"
_OLD_REGISTRY = "deep-research-findings-registry.json"


def import_fanout(ledger: Ledger, folder: Path, keep_secrets: bool) -> Imported | None:
    """Record a fan-out's lineages and their merge. None if no lineage has a log."""
    folder = folder.resolve()
    if not (folder / LINEAGES).is_dir():
        return None
    found = Discovery(registry.recognise)
    found.add(folder)
    for path in (*found.skipped, folder / LINEAGES):
        is_read = path.name == LINEAGES or path.name.endswith(("state.jsonl", "registry.json"))
        if is_read and path.is_symlink():
            raise BadInput(f"{path} is a symbolic link, which is not followed; put the file there")
    fanout = next((one for one in found.fanouts if one.root.folder == folder), None)
    if fanout is None:
        return None
    importer = Importer(ledger, keep_secrets=keep_secrets)
    for lineage in fanout.lineages:
        importer.add(lineage, None, {})
    importer.add_fanout(fanout)
    if importer.errors:
        raise BadInput(importer.errors[0])
    run = importer.runs[folder, ""]["run"]
    return Imported(ledger, run, folder, masking_warnings(importer.masked))


def fanout_merge(
    ledger: Ledger, kind: Kind, folder: Path, keep_secrets: bool = False
) -> dict[str, Any]:
    if not folder.is_dir():
        raise BadInput(f"{folder} is not a folder")
    with backend(ledger).gateway.locked(create=True):
        imported = import_fanout(ledger, folder, keep_secrets)
        if imported is None:
            return {"status": "ok", "message": f"no lineages in {folder}", "merged": 0}
        replay = Replay(ledger)
        view = imported.with_doubts(replay.read(imported.run).view)
        leaves = _leaves(replay, imported)
        names = [REGISTRIES[kind]]
        if kind == "review" and isinstance(view, ReviewMerge):
            registry, verdict = upstream_merge.review(view, leaves), upstream.verdict(view)
            shown = ("active_p0", "active_p1", "failed_required_gate_ids", "complete", "doubts")
            outcome = {"merged_verdict": view.verdict} | {key: verdict[key] for key in shown}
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
        texts = dict.fromkeys(names, json_text(registry))
        texts[_ATTRIBUTION] = upstream_merge.attribution(leaves)
        imported.write_projections(texts, names)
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


def _leaves(replay: Replay, imported: Imported) -> list[Leaf]:
    pins = imported.history.merge.lineages if imported.history.merge else []
    return [
        Leaf(one.label, one.view, replay.history(one.view.run, one.version).packet)
        for one in replay.lineages(pins)
        if isinstance(one.view, PacketView)
    ]
