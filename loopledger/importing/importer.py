"""Importing runs from disk."""

import os
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from loopledger.access.handle import Ledger, backend
from loopledger.compat.annotations import reconcile
from loopledger.importing.contents import changes, check_sizes, read_files, recorded_files
from loopledger.importing.discovery import LINEAGES, Candidate, Discovery, Fanout
from loopledger.kinds import registry
from loopledger.ledger import codec, events
from loopledger.ledger.errors import BadInput
from loopledger.ledger.events import Entry, Merge, Pin
from loopledger.ledger.limits import check_run_name
from loopledger.ledger.proofs import opens_bundle
from loopledger.reading.runs import Progress
from loopledger.reducers.formats import Found, Probe
from loopledger.reducers.history import History, gather
from loopledger.reducers.sources import Packet, SourceFile

# Keys in this scope tie the place of a log to its run. No run can have this name.
_SOURCES = ""


def import_paths(
    ledger: Ledger,
    *paths: str | os.PathLike[str],
    name: str | None = None,
    settings: Mapping[str, Any] | None = None,
    verifiers: str | Iterable[str] = (),
    dry_run: bool = False,
    keep_secrets: bool = False,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Record every run found at these paths; of a run seen before, only what changed.

    A run with an unreadable file is left out and named under `errors`; the others go in.
    `settings` declares what a single-file log does not say, such as its metric and direction.
    A bundle goes in only if one of `verifiers` signed it; one that fails raises CheckFailed.
    """
    found = Discovery(_recognise)
    for path in paths:
        found.add(Path(path))
    candidates = list({(run.folder, run.log): run for run in found.runs}.values())
    fanouts = list({fanout.root.folder: fanout for fanout in found.fanouts}.values())
    if name is not None and len(candidates) + len(fanouts) > 1:
        raise BadInput(f"--name names one run, and {len(candidates) + len(fanouts)} were found")
    bundles = [run.source for run in candidates if _is_bundle(run)]
    if name is not None and bundles:
        raise BadInput("a bundle's runs are named after their origin; leave out --name")
    candidates = [run for run in candidates if run.source not in bundles]

    importer = Importer(ledger, dry_run, keep_secrets)
    importer.errors += found.problems
    if bundles:
        importer.add_bundles(bundles, verifiers)
    for done, candidate in enumerate(candidates, 1):
        importer.add(candidate, name, {} if candidate.whole_folder else settings or {})
        if progress:
            progress(done, len(candidates))
    for fanout in fanouts:
        importer.add_fanout(fanout)
    return {
        "appended": sum(run["appended"] for run in importer.runs.values()),
        "runs": list(importer.runs.values()),
        "masked": importer.masked,
        "skipped": sorted(set(map(str, found.skipped))),
        "warnings": registry.load_failures(),
        "errors": list(dict.fromkeys(importer.errors)),
    }


def _recognise(probe: Probe) -> Found | None:
    # In a folder the name decides what is opened, so that a walk need not read every file.
    if (probe.named or probe.name.lower().endswith(".bundle")) and opens_bundle(probe.head()):
        return Found(whole_folder=False)
    return registry.recognise(probe)


def _is_bundle(candidate: Candidate) -> bool:
    if candidate.whole_folder:
        return False
    try:
        with candidate.source.open("rb") as file:
            return opens_bundle(file.read(64))
    except OSError:  # Reading it as a log reports that.
        return False


class Importer:
    def __init__(self, ledger: Ledger, dry_run: bool = False, keep_secrets: bool = False) -> None:
        self._ledger, self._dry_run, self._keep_secrets = ledger, dry_run, keep_secrets
        self.runs: dict[tuple[Path, str], dict[str, Any]] = {}
        self.errors: list[str] = []
        self.masked = 0

    def add(self, candidate: Candidate, name: str | None, settings: Mapping[str, Any]) -> None:
        self._try(candidate, name, settings, None)

    def add_fanout(self, fanout: Fanout) -> None:
        self._try(fanout.root, None, {}, fanout)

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
        check_sizes(candidate)
        gateway = backend(self._ledger).gateway
        with nullcontext() if self._dry_run else gateway.locked(create=True):
            # Under the lock, or a slower import could record an older log over a newer one.
            contents = list(read_files(candidate))
            identity = self._place(candidate.folder / (candidate.log or ""))
            run, is_known = self._name(candidate, identity, name)
            history = self._history(run)
            known = recorded_files(history.events) if history.packet else None
            contents, known = reconcile(history, contents, known)
            entries, masked = changes(
                candidate.source, candidate.log, contents, known, self._keep_secrets
            )
            kind = "merge" if fanout else _kind(candidate, contents)
            if kind != "merge" and kind not in registry.BUILT_IN:
                settings = {registry.DECLARED_KIND: kind}
            if settings and history.life.settings | dict(settings) != history.life.settings:
                entries.append(Entry.of(events.SETTLE, dict(settings)))
            if fanout and (merge := self._merge(fanout, history)):
                entries.append(Entry.of(events.MERGE, merge))
            if entries and not self._dry_run:
                key = None if is_known else identity
                gateway.append(run, entries, key=key, key_scope=_SOURCES, keep_secrets=True)
        self.masked += masked
        self.runs[candidate.folder, candidate.log] = {
            "run": run,
            "kind": kind,
            "source": str(candidate.source),
            "appended": len(entries),
        }

    def _name(self, candidate: Candidate, identity: str, given: str | None) -> tuple[str, bool]:
        """The run's name, and whether this log was imported under it before."""
        earlier = self._run_from(identity)
        if earlier is not None:
            if given not in (None, earlier):
                raise BadInput(f"it is in the ledger as {earlier!r} already; leave out --name")
            return earlier, True
        # A lineage that had no log at the last import is still the same run once it has one.
        earlier = self.run_of(candidate.folder) if candidate.whole_folder else None
        if earlier is not None and given is None:
            before = self._history(earlier)
            if before.packet and not before.packet.log and not before.merge:
                return earlier, False
        short = self._place(candidate.source)
        long = self._place(candidate.folder / (candidate.log or LINEAGES))
        choices = [long] if candidate.shares_folder or short == "." else [short, long]
        for choice in choices if given is None else [given]:
            check_run_name(choice)
            if not self._history(choice).events:
                return choice, False
        raise BadInput(f"another run is named {choice!r}; give this one a name with --name")

    def run_of(self, path: Path) -> str | None:
        """The run that this log or folder was imported as."""
        return self._run_from(self._place(path))

    def _run_from(self, identity: str) -> str | None:
        if not backend(self._ledger).exists():
            return None
        keyed = backend(self._ledger).chain.keyed(codec.key_digest(_SOURCES, identity))
        return keyed[1].run if keyed else None

    def _history(self, run: str) -> History:
        exists = backend(self._ledger).exists()
        return gather(run, backend(self._ledger).chain.run_events(run) if exists else ())

    def _place(self, path: Path) -> str:
        root = backend(self._ledger).root
        return str(path.relative_to(root) if path.is_relative_to(root) else path)

    def _merge(self, fanout: Fanout, history: History) -> Merge | None:
        """The fan-out's merge, unless it is recorded already. A lineage once pinned stays."""
        names = {pin.run for pin in history.merge.lineages} if history.merge else set()
        missing, changed = [], False
        # A bundle is no lineage by itself, and beside a lineage's log it is just another file.
        logged = {lineage.folder for lineage in fanout.lineages if lineage.whole_folder}
        for lineage in fanout.lineages:
            if imported := self.runs.get((lineage.folder, lineage.log)):
                names.add(imported["run"])
                changed = changed or bool(imported["appended"])
            elif not (_is_bundle(lineage) and lineage.folder in logged):
                missing.append(lineage.folder.name)
        exists = backend(self._ledger).exists()
        heads = filter(
            None, map(backend(self._ledger).chain.last_event, sorted(names) if exists else ())
        )
        merge = Merge([Pin(last.run, last.version, last.hash) for last in heads], missing)
        return merge if changed or merge != history.merge else None


def _kind(candidate: Candidate, contents: list[tuple[str, bytes]]) -> str:
    """What the files read as today."""
    files = {path: SourceFile.unrecorded(path, content) for path, content in contents}
    packet = Packet(str(candidate.source), candidate.log, files)
    return registry.reader_of(packet, among=registry.installed())[0].name
