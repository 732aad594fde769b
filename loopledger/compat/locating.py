"""Which of the packets under a spec folder a call means."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from loopledger.compat.packet import log_for
from loopledger.importing.discovery import LINEAGES
from loopledger.ledger.errors import BadInput
from loopledger.ledger.reading import read_file
from loopledger.reducers.deeploop.fields import text_of
from loopledger.reducers.deeploop.recognition import Kind
from loopledger.reducers.deeploop.rows import read_document
from loopledger.reducers.sources import SourceFile

_KINDS: tuple[Kind, ...] = ("review", "research")


def log_of_spec(spec: Path, kind: Kind | None) -> Path:
    logs = {
        log_for(folder, one)
        for one in ([kind] if kind else _KINDS)
        for folder in _packets(spec, one, _has_log)
    }
    return _only(sorted(logs), f"{spec} has no state log of its own")


def research_of_spec(spec: Path) -> Path:
    """Its packet, or the root of its fan-out, which has no log."""

    def is_research(folder: Path, kind: Kind) -> bool:
        return (folder / LINEAGES).is_dir() or _has_log(folder, kind)

    return _only(_packets(spec, "research", is_research), f"{spec} has no research of its own")


def config_in(folder: Path, kind: Kind) -> dict[str, Any]:
    path = folder / f"deep-{kind}-config.json"
    file = SourceFile.unrecorded(path.name, read_file(path)) if path.is_file() else None
    return read_document(file) or {}


def _has_log(folder: Path, kind: Kind) -> bool:
    return log_for(folder, kind).is_file()


def _packets(spec: Path, kind: Kind, is_packet: Callable[[Path, Kind], bool]) -> list[Path]:
    """A child spec shares its folder with packets of other specs, so each config must name it."""
    flat = [folder for folder in [log_for(spec, kind).parent] if is_packet(folder, kind)]
    parts = [folder for folder in sorted(spec.glob(f"{kind}/*-pt-*")) if is_packet(folder, kind)]
    named = {folder: text_of(config_in(folder, kind), "specFolder") for folder in (*flat, *parts)}
    own = [folder for folder in parts if named[folder] and _is_spec(named[folder], spec)]
    unclaimed = [folder for folder in flat if not named[folder] or _is_spec(named[folder], spec)]
    if (spec.resolve().parent / "spec.md").is_file() and (spec / kind).is_dir():
        return own[-1:] or unclaimed or [folder for folder in parts if not named[folder]]
    return unclaimed or own[-1:] or flat or parts


def _is_spec(named: str, spec: Path) -> bool:
    """Configs give it from the repository's root, or from the folder of all specs."""
    parts = Path(named).parts
    return Path(named).resolve() == spec.resolve() or spec.resolve().parts[-len(parts) :] == parts


def _only(found: list[Path], lack: str) -> Path:
    if len(found) > 1:
        raise BadInput(f"{found[0]} and {found[1]} both fit; choose with --mode or --artifact-dir")
    if not found:
        raise BadInput(f"{lack}; check the path, or name the packet's own folder")
    return found[0]
