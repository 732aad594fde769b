"""Records a run that was found: its name, and what has changed since its last import."""

import shlex
from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from loopledger.access.handle import Ledger, backend
from loopledger.compat.annotations import reconcile
from loopledger.importing.contents import (
    changes,
    checked_size,
    lightened,
    read_files,
    recorded_files,
    redaction_warnings,
    rescan_warnings,
)
from loopledger.importing.discovery import LINEAGES, Candidate, Fanout, is_lineage
from loopledger.importing.identity import KEY_SCOPE, Earlier, Sources
from loopledger.kinds import registry
from loopledger.ledger import events
from loopledger.ledger.errors import BadInput
from loopledger.ledger.events import Entry, Merge, Pin
from loopledger.ledger.limits import check_run_name
from loopledger.ledger.proofs import opens_bundle
from loopledger.ledger.reading import read_file
from loopledger.ledger.work_trees import top_of
from loopledger.reducers.deeploop.fanout_root import only_closes
from loopledger.reducers.findings import SEVERITIES, Severity
from loopledger.reducers.history import History, gather
from loopledger.reducers.sarif import recognise as sarif
from loopledger.reducers.sources import Packet, SourceFile

# A run past this is not held twice, as it was recorded and as it is on disk.
_HEAVY_BYTES = 32 << 20


def is_bundle(candidate: Candidate) -> bool:
    if candidate.whole_folder:
        return False
    try:
        with candidate.source.open("rb") as file:
            return opens_bundle(file.read(64))
    except OSError:  # Reading it as a log reports that.
        return False


class Importer:
    def __init__(
        self,
        ledger: Ledger,
        dry_run: bool = False,
        keep_secrets: bool = False,
        max_severity: Severity | None = None,
    ) -> None:
        if max_severity not in (None, *SEVERITIES):
            raise BadInput(f"the severities are P0, P1 and P2, not {max_severity!r}")
        self._max_severity, self._met_scan = max_severity, False
        self._ledger, self._dry_run, self._keep_secrets = ledger, dry_run, keep_secrets
        self.runs: dict[tuple[Path, str], dict[str, Any]] = {}
        self.errors: list[str] = []
        self.warnings: list[str] = []
        self.masked = 0
        self._sources = Sources(ledger)

    def add(self, candidate: Candidate, name: str | None, settings: Mapping[str, Any]) -> None:
        self._try(candidate, name, settings, None)

    def add_content(self, run: str, log: str, content: bytes, settings: Mapping[str, Any]) -> None:
        """A run of one file that has no place on disk, so its name is its identity."""
        root, gateway = backend(self._ledger).root, backend(self._ledger).gateway
        source = root / f"stdin:{log}"
        with nullcontext() if self._dry_run else gateway.locked(create=True):
            history = self._history(run)
            held = Path(history.packet.source).name if history.packet else ""
            if history.origin or (history.events and held != source.name):
                what = "holds another format" if held.startswith("stdin:") else "is another run"
                raise BadInput(f"{run!r} {what}; choose another --name")
            entries, masked, kind = self._changes(history, source, log, [(log, content)], settings)
            if entries and not self._dry_run:
                gateway.append(run, entries, keep_secrets=True)
        self.masked += masked
        self.runs[source, log] = {"run": run, "kind": kind, "source": "-", "appended": len(entries)}

    def take_claims(self, fanout: Fanout) -> list[Candidate]:
        """Take the logs that only close a fan-out from among its lineages."""
        if claims := [run for run in fanout.lineages if self._is_claim(run, fanout.root)]:
            fanout.lineages = [run for run in fanout.lineages if run not in claims]
            fanout.root.shares_folder = any(r.folder == fanout.root.folder for r in fanout.lineages)
        return claims

    def _is_claim(self, candidate: Candidate, root: Candidate) -> bool:
        """Whether a fan-out's own log only closes it. One that is a run already stays a run."""
        log = candidate.folder / candidate.log
        if candidate.folder != root.folder or candidate.problems or self.run_of(log):
            return False
        try:
            contents = dict.fromkeys(candidate.files, b"") | {candidate.log: read_file(log)}
        except BadInput:  # Recording it reports that.
            return False
        return only_closes(_packet(candidate.source, candidate.log, contents.items()))

    def result(self, skipped: Iterable[Path] = ()) -> dict[str, Any]:
        unused = bool(self._max_severity) and not self._met_scan
        warnings = ["--max-severity is for SARIF logs, and none was imported"] * unused
        return {
            "appended": sum(run["appended"] for run in self.runs.values()),
            "runs": list(self.runs.values()),
            "masked": self.masked,
            "skipped": sorted(set(map(str, skipped))),
            "warnings": [*registry.load_failures(), *self.warnings, *warnings],
            "errors": list(dict.fromkeys(self.errors)),
        }

    def add_fanout(self, fanout: Fanout) -> None:
        self._try(fanout.root, None, {}, fanout)

    def add_to_fanout(self, lineage: Candidate) -> None:
        """A new lineage that is imported by itself still counts in the fan-out above it."""
        folder, imported = lineage.folder, self.runs.get((lineage.folder, lineage.log))
        if self._dry_run or not (imported and lineage.whole_folder and is_lineage(folder)):
            return
        gateway = backend(self._ledger).gateway
        with gateway.locked():
            root = self.run_of(above := folder.parent.parent)
            history = self._history(root) if root else None
            if not (history and history.merge) or history.life.retracted:
                return
            known = history.merge.lineages
            if any(pin.run == imported["run"] for pin in known):
                return
            pins = sorted((*known, *self._pins([imported["run"]])), key=lambda pin: pin.run)
            merge = replace(history.merge, lineages=pins)
            gateway.append(history.run, [Entry.of(events.MERGE, merge)])
        self.runs[above, ""] = {"run": root, "kind": "merge", "source": str(above), "appended": 1}

    def add_bundles(self, paths: Iterable[Path], verifiers: str | Iterable[str]) -> None:
        # Most imports meet no bundle, and should not pay for loading the cryptography.
        from loopledger.sharing.bundles import import_bundle
        from loopledger.sharing.proofs import parse_verifiers

        if not verifiers:
            advice = "a bundle is imported only with --verifier VKEY, the key of whoever signed it"
            self.errors += [f"{path}: {advice}" for path in paths]
            return
        keys = parse_verifiers(verifiers)
        for path in paths:
            try:
                for run in import_bundle(self._ledger, path, keys, self._dry_run):
                    self.runs[path, run["run"]] = run
            except BadInput as error:
                self.errors.append(str(error))

    def _try(
        self,
        candidate: Candidate,
        name: str | None,
        settings: Mapping[str, Any],
        fanout: Fanout | None,
    ) -> None:
        if candidate.problems:
            self.errors += candidate.problems
            return
        try:
            self._record(candidate, name, settings, fanout)
        except BadInput as error:
            message = str(error)
            named = str(candidate.folder) in message
            self.errors.append(message if named else f"{candidate.source}: {message}")

    def _record(
        self,
        candidate: Candidate,
        name: str | None,
        settings: Mapping[str, Any],
        fanout: Fanout | None,
    ) -> None:
        is_heavy = checked_size(candidate) > _HEAVY_BYTES
        gateway = backend(self._ledger).gateway
        with nullcontext() if self._dry_run else gateway.locked(create=True):
            with backend(self._ledger).chain.one_by_one() if is_heavy else nullcontext():
                run, is_known = self._name(candidate, name, fanout)
                history = self._history(run, light=is_heavy)
                if is_heavy and history.events and not self._dry_run:
                    backend(self._ledger).state(run)  # Or the append would read them all again.
            # Under the lock, or a slower import could record an older log over a newer one.
            entries, masked, kind = self._changes(
                history,
                candidate.source,
                candidate.log,
                list(read_files(candidate)),
                settings,
                bool(fanout),
                candidate.skipped,
            )
            if entries and entries[0].type == events.IMPORT:
                entries[0] = self._sources.with_repository(entries[0], candidate.folder)
            if fanout and (merge := self._merge(fanout, history)):
                entries.append(Entry.of(events.MERGE, merge))
            if entries and not self._dry_run:
                key = None if is_known else self._sources.free_key(candidate.folder / candidate.log)
                gateway.append(run, entries, key=key, key_scope=KEY_SCOPE, keep_secrets=True)
        if not entries and history.packet and sarif.reads(history.packet):
            self.warnings += rescan_warnings(history, candidate.folder / candidate.log)
        self.masked += masked
        self.runs[candidate.folder, candidate.log] = {
            "run": run,
            "kind": kind,
            "source": str(candidate.source),
            "appended": len(entries),
        }

    def _changes(
        self,
        history: History,
        source: Path,
        log: str,
        contents: list[tuple[str, bytes]],
        settings: Mapping[str, Any],
        is_merge: bool = False,
        skipped: Iterable[str] = (),
    ) -> tuple[list[Entry], int, str]:
        """The entries that bring a run up to date, the credentials masked, and its kind."""
        known = recorded_files(history, contents, self._keep_secrets) if history.packet else None
        contents, known = reconcile(history, contents, known)
        unread = sorted(path.encode(errors="replace").decode() for path in skipped)
        before = [one.path for one in history.packet.skipped] if history.packet else []
        entries, masked = changes(
            source, log, contents, known, self._keep_secrets, None if unread == before else unread
        )
        self.warnings += redaction_warnings(history) if entries else []
        packet = _packet(source, log, contents)
        kind = (
            "merge" if is_merge else registry.reader_of(packet, among=registry.installed())[0].name
        )
        if kind != "merge" and kind not in registry.BUILT_IN:
            settings = {registry.DECLARED_KIND: kind}
        if self._max_severity and sarif.reads(packet):
            settings, self._met_scan = {sarif.MAX_SEVERITY: self._max_severity}, True
        is_changed = history.life.settings | dict(settings) != history.life.settings
        # These are said of a log's last segment, which may be another by now.
        if is_changed or ({"metric", "direction"} & {*settings} and (entries or _grew(history))):
            entry = Entry.of(events.SETTLE, dict(settings))
            entries.append(entry.needing_format_2(sarif.MAX_SEVERITY in settings))
        return entries, masked, kind

    def _name(
        self, candidate: Candidate, given: str | None, fanout: Fanout | None
    ) -> tuple[str, bool]:
        """The run's name, and whether this log was imported under it before."""
        log = candidate.folder / candidate.log
        lineages = self._lineage_runs(fanout) if fanout else set()
        goes_on = partial(self._pins_any, lineages) if fanout else None
        earlier, unclear = self._sources.find(log, goes_on)
        if earlier is not None:
            if given not in (None, earlier):
                raise BadInput(f"it is in the ledger as {earlier!r} already; leave out --name")
            return earlier, True
        if given is not None and given in [one.run for one in unclear]:
            return given, True
        if unclear and given is None and not lineages:
            run, source = unclear[0].run, unclear[0].opening.source
            raise BadInput(
                f"it is unclear whether this is the run {run!r}, imported from {source}. Import it "
                f"alone, with --name {shlex.quote(run)} if it is, or with a new name if it is not"
            )
        # A lineage that had no log at the last import is still the same run once it has one.
        earlier = self.run_of(candidate.folder) if candidate.whole_folder else None
        if earlier is not None and given is None:
            before = self._history(earlier)
            if before.packet and not before.packet.log and not before.merge:
                return earlier, False
        for choice in self._names(candidate) if given is None else [given]:
            check_run_name(choice)
            if not self._history(choice).events:
                return choice, False
        raise BadInput(f"another run is named {choice!r}; give this one a new name with --name")

    def _names(self, candidate: Candidate) -> Iterator[str]:
        """Those that a new run may take, best first."""
        short = self._sources.place(candidate.source)
        long = self._sources.place(candidate.folder / (candidate.log or LINEAGES))
        best = long if candidate.shares_folder or short == "." else short
        yield best
        top, holder = top_of(candidate.folder), self._history(best).packet
        if top and holder and not Path(holder.source).is_relative_to(candidate.folder):
            self.warnings.append(
                f"the run {best!r} is from {holder.source}, so {candidate.source} has another name"
            )
            yield str(top.name / Path(best))
        yield long

    def run_of(self, path: Path) -> str | None:
        """The run that this log or folder was imported as."""
        return self._sources.find(path)[0]

    def _lineage_runs(self, fanout: Fanout) -> set[str]:
        imported = (self.runs.get((lineage.folder, lineage.log)) for lineage in fanout.lineages)
        return {run["run"] for run in imported if run}

    def _pins_any(self, lineages: set[str], earlier: Earlier) -> bool:
        merge = self._history(earlier.run).merge
        return merge is None or any(pin.run in lineages for pin in merge.lineages)

    def _history(self, run: str, light: bool = False) -> History:
        exists = backend(self._ledger).exists()
        recorded = backend(self._ledger).chain.run_events(run) if exists else ()
        history = gather(run, lightened(recorded) if light else recorded)
        # The digests of a redacted file are those of what it was, so it is compared by content.
        return self._history(run) if light and any(e.redacted for e in history.events) else history

    def _merge(self, fanout: Fanout, history: History) -> Merge | None:
        """The fan-out's merge, unless it is recorded already. A lineage once pinned stays."""
        names = {pin.run for pin in history.merge.lineages} if history.merge else set()
        missing = [label for run, label in fanout.gone.items() if run not in names]
        changed = False
        # A bundle is no lineage by itself, and beside a lineage's log it is just another file.
        logged = {lineage.folder for lineage in fanout.lineages if lineage.whole_folder}
        for lineage in fanout.lineages:
            if imported := self.runs.get((lineage.folder, lineage.log)):
                names.add(imported["run"])
                changed = changed or bool(imported["appended"])
            elif not (is_bundle(lineage) and lineage.folder in logged):
                missing.append(lineage.folder.name)
        merge = replace(history.merge or Merge([]), lineages=self._pins(names), missing=missing)
        return merge if changed or merge != history.merge else None

    def _pins(self, runs: Iterable[str]) -> list[Pin]:
        exists = backend(self._ledger).exists()
        heads = map(backend(self._ledger).chain.last_event, sorted(runs) if exists else ())
        return [Pin(last.run, last.version, last.hash) for last in heads if last]


def _grew(history: History) -> bool:
    """Whether files came since its settings were last given."""
    types = (e.type for e in reversed(history.events) if e.type in (events.IMPORT, events.SETTLE))
    return next(types, None) == events.IMPORT


def _packet(source: Path, log: str, contents: Iterable[tuple[str, bytes]]) -> Packet:
    files = {path: SourceFile.unrecorded(path, content) for path, content in contents}
    return Packet(str(source), log, files)
