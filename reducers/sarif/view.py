"""A SARIF log as a review run."""

from collections.abc import Iterator, Sequence
from typing import Any

from loopledger.reducers.findings import Finding, FindingsView
from loopledger.reducers.history import History
from loopledger.reducers.rulings import apply_rulings
from loopledger.reducers.sarif.log import Scan, read_scan
from loopledger.reducers.sources import Packet
from loopledger.reducers.view import Flag, Next


class ScanView(FindingsView, frozen=True, kw_only=True):
    def status(self) -> dict[str, Any]:
        return super().status() | {"executor": self.executor}


def view(history: History) -> ScanView:
    scans = [_read(history.run, packet) for packet in history.packets]
    latest = scans[-1]
    # A finding that a rewritten log no longer lists stays as it was last seen.
    by_id: dict[str, Finding] = {}
    for scan in scans:
        by_id |= {finding.id: finding for finding in scan.findings}
    ordered = sorted(by_id.values(), key=lambda f: (f.severity, f.file or "", f.line or 0, f.id))
    findings, flags = apply_rulings(ordered, history)
    return ScanView(
        run=history.run,
        kind="review",
        state=history.life.state,
        iterations=int(latest.finished),
        next=Next("stop", "scanned" if latest.finished else "error"),
        flags=(*latest.problems, *_off_scale(findings), *flags),
        findings=tuple(findings),
        has_evidence=latest.finished,
        doubts=tuple(dict.fromkeys(problem.message for problem in latest.problems)),
        executor=", ".join(dict.fromkeys(filter(None, latest.tools))) or None,
    )


def _off_scale(findings: Sequence[Finding]) -> Iterator[Flag]:
    for level, finding in {f.original_severity: f for f in reversed(findings)}.items():
        if level:
            message = f"SARIF has no level {level!r}; its results count as errors"
            yield Flag("severity_off_scale", "note", message, finding.sources[:1])


def _read(run: str, packet: Packet) -> Scan:
    # A run named by its relative path shows where the project's root was.
    project = packet.source.removesuffix(run) if packet.source.endswith(f"/{run}") else ""
    beside = packet.source.rpartition("/")[0]
    log = packet.files.get(packet.log)
    return read_scan(log, (project, beside)) if log else Scan()
