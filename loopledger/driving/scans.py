"""A scanner's SARIF log as one iteration of a live review."""

import re
from pathlib import Path
from typing import Any

from loopledger.ledger.errors import BadInput
from loopledger.ledger.events import RECORD, Entry
from loopledger.ledger.limits import RECORD_BYTES_MAX
from loopledger.projections.text import location
from loopledger.recording.live import entry_of
from loopledger.reducers.findings import Finding
from loopledger.reducers.sarif.log import Scan, read_scan
from loopledger.reducers.sources import SourceFile

_RUNS = re.compile(r'"runs"\s{0,9}:\s{0,9}\[')
_DRIVER = re.compile(r'"driver"\s{0,9}:\s{0,9}\{')


def is_sarif(text: str) -> bool:
    """Also true of a log that is cut short, once it has named its tool or its schema."""
    is_named = _DRIVER.search(text) or "sarif" in text[:500].lower()
    return bool(text.lstrip().startswith("{") and is_named and _RUNS.search(text))


def read(text: str) -> Scan:
    return read_scan(SourceFile.unrecorded("the output", text.encode()), [str(Path.cwd())])


def iteration(text: str, number: int) -> Entry:
    """It claims no dimension: a scanner checks its rules, which is not to cover a subject."""
    scan = read(text)
    if scan.problems or not scan.finished:
        raise BadInput(scan.problems[0].message if scan.problems else "no tool ran in the log")
    tools = ", ".join(dict.fromkeys(filter(None, scan.tools))) or "a tool without a name"
    row = {"type": "iteration", "iteration": number, "status": "complete"}
    fields = row | {"focus": f"Scan by {tools}", "findingDetails": details(scan)}
    entry = entry_of(RECORD, fields, b"A scan, read from its SARIF log.\n")
    if len(entry.data) > RECORD_BYTES_MAX:
        raise BadInput("the scan's findings are over 1 MiB; `loopledger import` such a log")
    return entry


def details(scan: Scan) -> list[dict[str, Any]]:
    return [_detail(finding) for finding in scan.findings if finding.status == "active"]


def _detail(finding: Finding) -> dict[str, Any]:
    fields = {
        "id": f"{finding.rule or 'S'}-{finding.id}",
        "severity": finding.severity,
        "title": finding.title,
        "file": location(finding.file, finding.line),
        "dimension": finding.dimension,
        "rule": finding.rule,
        "securitySeverity": finding.security_severity,
        "description": finding.description,
        "snippet": finding.snippet,
    }
    return {name: value for name, value in fields.items() if value}
