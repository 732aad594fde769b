"""Finds the runs in the paths or the text that a user gives, and has them imported."""

import os
from codecs import BOM_UTF8
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, BinaryIO

from loopledger.access.handle import Ledger
from loopledger.importing.discovery import HEAD_BYTES, Discovery
from loopledger.importing.importer import Importer, is_bundle
from loopledger.kinds import registry
from loopledger.ledger.errors import BadInput
from loopledger.ledger.limits import FILE_BYTES_MAX, check_run_name
from loopledger.ledger.proofs import opens_bundle
from loopledger.reading.runs import Progress
from loopledger.reducers.findings import Severity
from loopledger.reducers.formats import Found, Probe
from loopledger.reducers.sources import is_binary


def import_paths(
    ledger: Ledger,
    *paths: str | os.PathLike[str],
    name: str | None = None,
    settings: Mapping[str, Any] | None = None,
    verifiers: str | Iterable[str] = (),
    dry_run: bool = False,
    keep_secrets: bool = False,
    max_severity: Severity | None = None,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Record every run found at these paths; of a run seen before, only what changed.

    A run with an unreadable file is left out and named under `errors`; the others go in.
    `settings` gives what a log does not say: `metric`, `direction`, `columns`, `keep`.
    `max_severity` is the worst that the results of the SARIF logs among them count as.
    A bundle goes in only if one of `verifiers` signed it; one that fails raises CheckFailed.
    """
    found = Discovery(_as_table if settings and settings.get("columns") else _recognise)
    for path in paths:
        found.add(Path(path))
    candidates = list({(run.folder, run.log): run for run in found.runs}.values())
    fanouts = list({fanout.root.folder: fanout for fanout in found.fanouts}.values())
    if name is not None and len(candidates) + len(fanouts) > 1:
        raise BadInput(f"--name names one run, and {len(candidates) + len(fanouts)} were found")
    bundles = [run.source for run in candidates if is_bundle(run)]
    if name is not None and bundles:
        raise BadInput("a bundle's runs are named after their origin; leave out --name")
    candidates = [run for run in candidates if run.source not in bundles]

    importer = Importer(ledger, dry_run, keep_secrets, max_severity)
    for fanout in fanouts:
        if claims := importer.take_claims(fanout):
            candidates = [run for run in candidates if run not in claims]
    importer.errors += found.problems
    if bundles:
        importer.add_bundles(bundles, verifiers)
    for done, candidate in enumerate(candidates, 1):
        importer.add(candidate, name, {} if candidate.whole_folder else settings or {})
        if progress:
            progress(done, len(candidates))
    for fanout in fanouts:
        importer.add_fanout(fanout)
    walked = {lineage.folder for fanout in fanouts for lineage in fanout.lineages}
    for candidate in (run for run in candidates if run.folder not in walked):
        importer.add_to_fanout(candidate)
    return importer.result(found.skipped)


def import_text(
    ledger: Ledger,
    text: str | bytes | BinaryIO,
    *,
    name: str,
    settings: Mapping[str, Any] | None = None,
    dry_run: bool = False,
    keep_secrets: bool = False,
    max_severity: Severity | None = None,
) -> dict[str, Any]:
    """Record a review report, or a log of a known format, as the run `name`; again, update it."""
    check_run_name(name)
    given = text.encode(errors="replace") if isinstance(text, str) else text
    content = given if isinstance(given, bytes) else given.read(FILE_BYTES_MAX + 1)
    if len(content) > FILE_BYTES_MAX:
        raise BadInput("a source file is at most 64 MiB")
    if not content.strip():
        raise BadInput("the input is empty, so there is nothing to import")
    if opens_bundle(content[:HEAD_BYTES]):
        raise BadInput("a bundle is imported from a file, with --verifier")
    importer = Importer(ledger, dry_run, keep_secrets, max_severity)
    importer.add_content(name, _file_name(content[:HEAD_BYTES]), content, settings or {})
    return importer.result()


def _file_name(head: bytes) -> str:
    """Prose may quote any format, so the first line must look like data too."""
    first = head.removeprefix(BOM_UTF8).lstrip().partition(b"\n")[0]
    names = ["log.json", "state.jsonl"] if first.startswith(b"{") else []
    names += ["log.tsv"] * (b"\t" in first) + ["log.csv"] * (b"," in first and b" " not in first)
    probes = () if is_binary(head) else (Probe(name, "", True, lambda: head) for name in names)
    return next((probe.name for probe in probes if registry.recognise(probe)), "report.md")


def _recognise(probe: Probe) -> Found | None:
    # In a folder the name decides what is opened, so that a walk need not read every file.
    if (probe.named or probe.name.lower().endswith(".bundle")) and opens_bundle(probe.head()):
        return Found(whole_folder=False)
    return registry.recognise(probe)


def _as_table(probe: Probe) -> Found | None:
    """A file whose columns the user names need not look like a log."""
    if not probe.named:
        return _recognise(probe)
    if not probe.name.lower().endswith((".tsv", ".csv", ".tab")):
        raise BadInput("--columns is for a file whose name ends in .tsv, .csv or .tab")
    return Found(whole_folder=False)
