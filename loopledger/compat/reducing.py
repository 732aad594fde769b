"""`reduce-state`: a packet's registry, dashboard and strategy, from the chain."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from loopledger.access.handle import Ledger, backend
from loopledger.compat import packet as packets
from loopledger.compat.gateway import append_row
from loopledger.compat.locating import log_of_spec
from loopledger.compat.packet import Imported
from loopledger.ledger.errors import BadInput
from loopledger.ledger.reading import read_file
from loopledger.projections.layouts import packets as layout
from loopledger.projections.layouts.deeploop import GENERATED, REGISTRIES
from loopledger.projections.layouts.packets import PacketView
from loopledger.projections.text import cite, json_text
from loopledger.projections.upstream_closeout import with_repeats
from loopledger.reading.replay import view_of
from loopledger.reducers.deeploop.fields import as_dict
from loopledger.reducers.deeploop.recognition import Kind, kind_of
from loopledger.reducers.deeploop.upstream_steering import rows_due, unread_lines
from loopledger.reducers.research.view import ResearchView
from loopledger.reducers.review.view import ReviewView

_MAP = "resource-map.md"
MAP_SKIPPED = {"resourceMapSkipped": True, "resourceMapSkipReason": "resource_map.emit is false"}


def reduce_state(
    ledger: Ledger,
    spec: Path,
    *,
    kind: Kind | None = None,
    artifact_dir: Path | None = None,
    lenient: bool = False,
    resource_map: bool = False,
    keep_secrets: bool = False,
) -> dict[str, Any]:
    """spec-driven-loops' summary, whose `status` is `error` for a corrupt line or no config."""
    folder = artifact_dir or spec
    restored = packets.restore_log(ledger, packets.log_for(folder, kind)) if kind else []
    log = log_of_spec(folder, kind)
    with backend(ledger).gateway.locked(create=True):
        imported = _import_with_rows_due(ledger, log, keep_secrets)
        view, superseded = _view_without_own_registry(imported)
        imported.warnings += (*restored, *unread_lines(view.log))
        fault = None if lenient else _fault(view)
        if fault and view.kind == "research":
            return fault
        strategy, has_map = view.log.strategy, resource_map and emits_map(view.log.config)
        names = {
            "registryPath": REGISTRIES[view.kind],
            "dashboardPath": f"deep-{view.kind}-dashboard.md",
            "strategyPath": strategy.path if strategy else f"deep-{view.kind}-strategy.md",
        } | ({"resourceMapPath": map_name(imported)} if has_map else {})
        registry = _registry(view, log)
        texts = _texts(imported, view, registry, names)
        imported.write_projections(texts, superseded)
    paths = {key: str(imported.folder / name) for key, name in names.items()}
    counted = ("openFindingsCount", "resolvedFindingsCount", "convergenceScore", "verdict")
    figures = registry.get("metrics") or {key: registry[key] for key in counted}
    rest = {"corruptionCount": len(view.log.unreadable), "warnings": imported.warnings}
    rest |= MAP_SKIPPED if resource_map and not has_map else {}
    return {"status": "ok", "run": view.run} | paths | figures | rest | (fault or {})


def _import_with_rows_due(ledger: Ledger, log: Path, keep_secrets: bool) -> Imported:
    """Research's reducer promotes ideas, and notes where the inbox rewords a question."""
    imported = packets.import_packet(ledger, log, keep_secrets)
    view = loop_view(imported) if kind_of(imported.packet) == "research" else None
    if isinstance(view, ResearchView) and not _fault(view):
        warnings = imported.warnings
        for row in rows_due(view.log, {one.id: one.text for one in view.reading.questions}):
            append_row(ledger, imported, "research", row)
            imported = packets.import_packet(ledger, log, keep_secrets)
        imported.warnings = warnings
    return imported


def emits_map(config: Mapping[str, Any]) -> bool:
    emit = as_dict(config.get("resource_map")).get("emit", config.get("resource_map.emit"))
    return emit not in (False, "false")


def loop_view(imported: Imported, *without: str) -> PacketView:
    view = view_of(imported.with_files(dict.fromkeys(without)))
    if not isinstance(view, PacketView):
        raise BadInput(f"{imported.folder} holds a {view.kind} run, not a review or research")
    return view


def _view_without_own_registry(imported: Imported) -> tuple[PacketView, list[str]]:
    """The registry that is overwritten stops being a claim, unless results stand only in it."""
    view = loop_view(imported)
    own = REGISTRIES[view.kind]
    if own not in imported.packet.files:
        return view, []
    bare = loop_view(imported, own)
    if _results(bare) != _results(view):
        return view, []
    return bare, [own]


def _results(view: PacketView) -> object:
    if isinstance(view, ReviewView):
        return view.findings, view.unitemised, view.verdict
    questions = [replace(one, source=None) for one in view.reading.questions]
    return questions, view.reading.key_findings, view.reading.ruled_out


def _fault(view: PacketView) -> dict[str, str] | None:
    if lost := view.log.unreadable:
        problem, code = f"{cite(lost[0].source)}: {lost[0].problem}", "STATE_CORRUPTION"
    elif view.log.config_source is None:
        problem, code = f"deep-{view.kind}-config.json is missing", "CONFIG_MISSING"
    else:
        return None
    return {"status": "error", "error": f"{problem}. Fix it, or pass --lenient", "code": code}


def _registry(view: PacketView, log: Path) -> dict[str, Any]:
    registry = with_repeats(layout.registry(view), view.log.kind, [view.log])
    is_paused = packets.pause_sentinel(log, view.kind) and not view.log.closing
    return registry | {"status": "PAUSED"} if is_paused else registry


def map_name(imported: Imported) -> str:
    """A resource map that someone wrote is input, and stays."""
    own = imported.packet.files.get(_MAP)
    is_replaceable = own is None or own.text.startswith(GENERATED)
    if is_replaceable and not (imported.folder / _MAP).is_symlink():
        return _MAP
    other = "resource-map.ledger.md"
    imported.warnings.append(f"{_MAP} is not the ledger's, so it stays; see {other} beside it")
    return other


def _texts(
    imported: Imported, view: PacketView, registry: dict[str, Any], names: dict[str, str]
) -> dict[str, str]:
    rendered, strategy = layout.files(view), imported.folder / names["strategyPath"]
    # Bytes that are not UTF-8 pass through unchanged.
    before = read_file(strategy).decode(errors="surrogateescape") if strategy.is_file() else None
    return {
        names["registryPath"]: json_text(registry),
        names["dashboardPath"]: rendered[names["dashboardPath"]],
        names["strategyPath"]: layout.updated_strategy(view, before),
    } | ({names["resourceMapPath"]: rendered[_MAP]} if "resourceMapPath" in names else {})
