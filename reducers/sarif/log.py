"""One version of a SARIF file: its findings, and each reason why some could be missing."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

import msgspec
from msgspec.structs import replace

from loopledger.reducers.findings import Finding, digest
from loopledger.reducers.sarif.descriptors import Descriptors, without_links
from loopledger.reducers.sarif.model import (
    Location,
    Log,
    Reference,
    Result,
    ToolRun,
    Versioned,
    optional,
)
from loopledger.reducers.sarif.results import ResultReader
from loopledger.reducers.sources import Source, SourceFile
from loopledger.reducers.view import Flag, Level
from loopledger.reducers.wording import listed

_UNREADABLE = (msgspec.DecodeError, RecursionError)
# The keys without which an error would read as a warning, or a failed scan as a clean one.
_MISCASED = re.compile(
    rb'"(?=[A-Z])(?i:(level(?="\s*:\s*"error)|default_?configuration|execution_?successful)"\s*:)'
)
_VERSION = "2.1.0"
_ID_CHARS, _FILES_SHOWN = 8, 20
_decode_result = msgspec.json.Decoder(Result).decode


class Scan(msgspec.Struct):
    """`finished` says that some tool reported its results, even if there were none."""

    findings: list[Finding] = []
    problems: list[Flag] = []
    notes: list[Flag] = []
    tools: list[str] = []
    finished: bool = False


def read_scan(file: SourceFile, roots: Sequence[str]) -> Scan:
    scan, content = Scan(), file.text.encode()
    try:
        log = _decode(content)
    except _UNREADABLE as error:
        cause = error if file.is_text else "it is not UTF-8 text"
        return Scan(
            problems=[_malformed(f"{file.path} is not a SARIF log: {cause}", file.source(1))]
        )
    if not isinstance(log, Log) or log.version != _VERSION:
        message = f"{file.path} is SARIF {log.version}, and only {_VERSION} is read"
        return Scan(problems=[_malformed(message, file.source(1))])

    if miscased := _MISCASED.search(content):
        message = f"the key {miscased[1].decode()} is not read: SARIF keys begin in lower case"
        source = file.source(1 + content.count(b"\n", 0, miscased.start()))
        scan.problems.append(_malformed(message, source))

    position, line = 0, 1
    for run in log.runs:
        scan.tools.append(run.tool.driver.name)
        scan.finished = scan.finished or run.results is not None
        reader = ResultReader(run, roots)
        for level, message in _failures(run, reader):
            flags = scan.problems if level == "critical" else scan.notes
            flags.append(Flag("scan_incomplete", level, message, (file.source(1),)))
        for raw in run.results or ():
            start = content.find(raw, position)
            line += content.count(b"\n", position, start)
            source = file.source(line)
            position, line = start + len(raw), line + bytes(raw).count(b"\n")
            try:
                finding = reader.finding(_decode_result(raw), source)
            except _UNREADABLE as error:
                scan.problems.append(_malformed(f"a result cannot be read: {error}", source))
            else:
                scan.findings += filter(None, [finding])
    scan.findings = list(_with_ids(scan.findings))
    return scan


def _decode(content: bytes) -> Versioned:
    """A whole `Log`, or only the version of one that has another shape for that reason."""
    try:
        return msgspec.json.decode(content, type=Log)
    except msgspec.ValidationError:
        if (other := msgspec.json.decode(content, type=Versioned)).version == _VERSION:
            raise
        return other


def _with_ids(findings: list[Finding]) -> Iterator[Finding]:
    """Ids leave out the line, so that they hold when code moves. Duplicates are numbered."""
    seen: Counter[str] = Counter()
    for finding in sorted(findings, key=lambda f: (f.severity, f.file or "", f.line or 0)):
        seen[finding.content_hash] += 1
        yield replace(
            finding, id=digest(finding.content_hash, seen[finding.content_hash])[:_ID_CHARS]
        )


def _failures(run: ToolRun, reader: ResultReader) -> Iterator[tuple[Level, str]]:
    tool = run.tool.driver.name or "the tool"
    if run.results is None or "results" in run.external_property_file_references:
        yield "critical", f"the log does not hold all of the results of {tool}"
    known = Descriptors(
        run, lambda c: c.notifications, lambda i: i.notification_configuration_overrides
    )
    for at, invocation in enumerate(run.invocations):
        if not invocation.execution_successful:
            yield "critical", f"{tool} says that its run failed"
        notes = (
            invocation.tool_execution_notifications + invocation.tool_configuration_notifications
        )
        said: dict[str, list[tuple[str, str | None]]] = {"error": [], "warning": []}
        for note in notes:
            descriptor = known.find(note.descriptor or Reference())
            level = (note.level or known.levels(descriptor, at).pop() or "").lower()
            if level in said:
                text = without_links(known.text(note.message, descriptor))
                said[level].append((text, reader.file_of(optional(note.locations, list[Location]))))
        if errors := said["error"]:
            yield "critical", f"{tool} met an error, so it may have skipped code: {_told(errors)}"
        if warnings := said["warning"]:
            yield "note", f"{tool} warns of its own run: {_told(warnings)}"


def _told(notes: Sequence[tuple[str, str | None]]) -> str:
    """The first, and the files of all: whoever lifts the doubt must know what was skipped."""
    more = f" (and {len(notes) - 1} more)" if len(notes) > 1 else ""
    files = [*dict.fromkeys(file for _, file in notes if file)]
    return notes[0][0] + more + (f", in {listed(files, len(files), _FILES_SHOWN)}" if files else "")


def _malformed(message: str, source: Source) -> Flag:
    return Flag("malformed_line", "critical", message, (source,))
