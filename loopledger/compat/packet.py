"""Finding a packet's log, bringing its folder into the chain, and writing files back."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from blake3 import blake3
from msgspec.structs import replace

from loopledger.access.handle import Ledger, backend
from loopledger.compat.annotations import CompatImport, projections_of, unwritten_row, with_row
from loopledger.importing.discovery import HEAD_BYTES, LINEAGES, Discovery
from loopledger.importing.importer import Importer
from loopledger.kinds import registry
from loopledger.ledger import events
from loopledger.ledger.errors import BadInput
from loopledger.ledger.events import Entry
from loopledger.ledger.reading import read_file
from loopledger.projections import output
from loopledger.reading.replay import view_of
from loopledger.reducers.deeploop import files
from loopledger.reducers.deeploop.recognition import Kind, kind_of
from loopledger.reducers.findings import FindingsView
from loopledger.reducers.history import History, gather
from loopledger.reducers.sources import Packet, SourceFile

_OLD_LOGS = ("deep-research-state.jsonl", "state.jsonl")


class Imported:
    """A run whose folder has just been recorded. Use it under the gateway's lock."""

    def __init__(self, ledger: Ledger, run: str, folder: Path, warnings: list[str]) -> None:
        self._ledger, self.run, self.folder = ledger, run, folder
        self.history = history_of(ledger, run)
        assert self.history.packet is not None
        self.packet = self.history.packet
        self.warnings = warnings + [
            f"{link.path} is a symbolic link, which is not read; put the file there"
            for link in files.skipped_in(self.packet)
        ]

    def with_files(self, changed: Mapping[str, SourceFile | None]) -> History:
        """The run as if these files were different or gone."""
        kept = {path: file for path, file in {**self.packet.files, **changed}.items() if file}
        packets = [*self.history.packets[:-1], replace(self.packet, files=kept)]
        return replace(self.history, packets=packets)

    def write_projections(self, texts: Mapping[str, str], superseded: Iterable[str]) -> None:
        """Note the digests, then write the files. `superseded` are the run's own, now replaced."""
        contents = {name: text.encode(errors="surrogateescape") for name, text in texts.items()}
        digests = {(name, blake3(content).hexdigest()) for name, content in contents.items()}
        written = dict(sorted(digests - projections_of(self.history)))
        removed = sorted(self.packet.files.keys() & superseded)
        if written or removed:
            note = CompatImport(self.packet.source, self.packet.log, removed, written=written)
            backend(self._ledger).gateway.append(self.run, [Entry.of(events.IMPORT, note)])
        for name, content in contents.items():
            output.write_under(self.folder, name, content)


def history_of(ledger: Ledger, run: str) -> History:
    return gather(run, backend(ledger).chain.run_events(run))


def log_in(folder: Path, kind: Kind) -> Path | None:
    """The log of this kind in a folder, under today's name or an old one."""
    if (path := folder / f"deep-{kind}-state.jsonl").is_file():
        return path
    for path in (folder / name for name in _OLD_LOGS):
        if path.is_file():
            head = SourceFile.unrecorded(path.name, read_file(path)[:HEAD_BYTES])
            if kind_of(Packet("", path.name, {path.name: head})) == kind:
                return path
    return None


def log_for(directory: Path, kind: Kind) -> Path:
    """Where spec-driven-loops keeps a run directory's log, whether or not it exists yet."""
    folder = Path(os.path.normpath(directory.absolute()))
    is_packet = kind in (folder.name, folder.parent.name) or folder.parent.name == LINEAGES
    home = folder if is_packet else folder / kind
    return log_in(home, kind) or log_in(folder, kind) or home / f"deep-{kind}-state.jsonl"


def import_packet(ledger: Ledger, log: Path, keep_secrets: bool, create: bool = False) -> Imported:
    """Record what changed in the log's folder. With `create`, a missing log is begun."""
    _refuse_link(log)
    log, warnings = Path(os.path.realpath(log)), []
    importer = Importer(ledger, keep_secrets=keep_secrets)
    run = importer.run_of(log)
    if run and (repaired := _repair_log(history_of(ledger, run), log)):
        warnings.append(repaired)
    is_new = create and not log.exists()
    if is_new:
        log.parent.mkdir(parents=True, exist_ok=True)
        log.touch()
    found = Discovery(registry.recognise)
    found.add(log)
    if not found.runs or not found.runs[0].whole_folder:
        raise BadInput(next(iter(found.problems), f"{log} is not a review or research state log"))
    candidate = found.runs[0]
    if is_new:  # What an earlier log at this path held is not due in this one.
        candidate.files.remove(log.name)
    importer.add(candidate, None, {})
    if importer.errors:
        raise BadInput(importer.errors[0])
    warnings += importer.warnings + masking_warnings(importer.masked)
    return Imported(ledger, importer.runs[log.parent, log.name]["run"], log.parent, warnings)


def import_fanout(ledger: Ledger, folder: Path, keep_secrets: bool) -> Imported | None:
    """Record a fan-out's lineages and their merge. None if no lineage has a log or a delta."""
    folder = folder.resolve()
    if not (folder / LINEAGES).is_dir():
        return None
    recorded = dict(_recorded_lineages(ledger, folder))
    repairs = [_repair_log(history, log) for log, history in recorded.items()]
    found = Discovery(registry.recognise)
    found.add(folder)
    for path in (*found.skipped, folder / LINEAGES):
        if path.name == LINEAGES or path.name.endswith(("state.jsonl", "registry.json")):
            _refuse_link(path)
    fanout = next((one for one in found.fanouts if one.root.folder == folder), None)
    if fanout is None:
        return None
    importer = Importer(ledger, keep_secrets=keep_secrets)
    importer.take_claims(fanout)
    gone = ((log.parent, one) for log, one in recorded.items() if not log.parent.exists())
    fanout.gone = {one.run: home.name for home, one in gone if _has_blocker(one)}
    for lineage in fanout.lineages:
        importer.add(lineage, None, {})
    importer.add_fanout(fanout)
    if importer.errors:
        raise BadInput(importer.errors[0])
    run = importer.runs[folder, ""]["run"]
    warnings = [*filter(None, repairs), *masking_warnings(importer.masked)]
    return Imported(ledger, run, folder, warnings)


def _recorded_lineages(ledger: Ledger, folder: Path) -> Iterator[tuple[Path, History]]:
    """Those of this fan-out, each with its log."""
    runs = backend(ledger).chain.runs() if backend(ledger).exists() else ()
    for history in (history_of(ledger, run) for run in runs if f"{LINEAGES}/" in run):
        packet = None if history.life.retracted or history.origin else history.packet
        if packet and packet.log and Path(packet.source).parent == folder / LINEAGES:
            yield Path(packet.source, packet.log), history


def _has_blocker(history: History) -> bool:
    view = view_of(history)
    return isinstance(view, FindingsView) and view.worst in ("P0", "P1")


def _refuse_link(path: Path) -> None:
    if path.is_symlink():
        raise BadInput(f"{path} is a symbolic link, which is not followed; put the file there")


def restore_log(ledger: Ledger, log: Path) -> list[str]:
    """Put back a log that is gone from a recorded packet. Returns the warning about that."""
    if os.path.lexists(log) or not backend(ledger).exists():
        return []
    with backend(ledger).gateway.locked():
        run = Importer(ledger).run_of(log := Path(os.path.realpath(log)))
        return list(filter(None, [run and _repair_log(history_of(ledger, run), log)]))


def masking_warnings(count: int) -> list[str]:
    return [f"credentials masked: {count}; --keep-secrets turns that off"] if count else []


def _repair_log(history: History, log: Path) -> str | None:
    """Give the log back what the chain has and it lacks."""
    packet = history.packet
    if packet is None or log.name not in packet.files:
        return None
    if log.exists():
        if due := unwritten_row(history, read_file(log)):
            write_row(log, *due)
            return f"{log} lacked the last row that was recorded; it is back in its place"
    elif _is_still_there(packet, log.parent):
        output.write_under(log.parent, log.name, packet.files[log.name].content)
        return f"{log} was missing; it is restored from the ledger"
    return None


def _is_still_there(packet: Packet, folder: Path) -> bool:
    """A restart moves the config and the narratives away with the log."""
    return any(
        output.holds(folder / path, file.content)
        for path, file in packet.files.items()
        if path.endswith("config.json") or files.narrative_number(path) is not None
    )


def write_row(log: Path, at: int, row: bytes) -> None:
    """Put a recorded row at its offset, ahead of any that others have appended since.

    The file grows only by appending, and is never replaced, so that no other writer loses a row.
    """
    with log.open("ab") as end, log.open("r+b") as file:
        file.seek(at)
        rest = file.read()
        if row not in rest:
            end.write(row[len(rest) :] if row.startswith(rest) else row)
            end.flush()
            file.seek(at)
            rest = file.read()
        if not rest.startswith(row) and row in rest:
            file.seek(at)
            file.write(with_row(rest[: rest.index(row) + len(row)], 0, row))
            file.flush()
        os.fsync(file.fileno())


def pause_sentinel(log: Path, kind: str) -> Path | None:
    names = (f".deep-{kind}-pause", f".{log.name.removesuffix('state.jsonl')}pause")
    return next((log.parent / name for name in names if (log.parent / name).exists()), None)
