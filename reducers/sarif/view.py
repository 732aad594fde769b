"""A SARIF log as a review run."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from loopledger.reducers.code.findings import code_flags, run_code, with_code
from loopledger.reducers.code.recorded import Recorded
from loopledger.reducers.deeploop.wording import counted, first_sources
from loopledger.reducers.doubts import Doubt
from loopledger.reducers.findings import (
    SEVERITIES,
    Finding,
    FindingsView,
    Severity,
    Transition,
    active_findings,
    worst_first,
)
from loopledger.reducers.history import History
from loopledger.reducers.rulings import apply_rulings, lost_ratings, split_doubts
from loopledger.reducers.sarif.log import Scan, read_scan
from loopledger.reducers.sarif.recognise import MAX_SEVERITY
from loopledger.reducers.sources import Packet
from loopledger.reducers.view import Flag, Next


class ScanView(FindingsView, frozen=True, kw_only=True):
    """`blockers` has, by id, the worst that any version of the log held against a finding."""

    blockers: dict[str, Finding]

    def status(self) -> dict[str, Any]:
        return super().status() | {"executor": self.executor}

    def growing_logs(self, history: History) -> list[list[Packet]]:
        """Each scan is a fresh look. Only one that loses a finding is flagged."""
        return []

    def upheld(self) -> tuple[Finding, ...]:
        """Whoever is gated can write a suppression, or import the log again with a lower level."""
        return tuple(one if _is_ruled_down(one) else self._upheld(one) for one in self.findings)

    def known(self) -> tuple[Finding, ...]:
        return tuple(self._upheld(f) if _is_suppressed(f) else f for f in self.findings)

    def _upheld(self, finding: Finding) -> Finding:
        if finding.id not in self.blockers and not _is_suppressed(finding):
            return finding
        held = self.blockers.get(finding.id, finding)
        rated = [s.severity for s in finding.transitions if s.ruled and s.change == "rerated"]
        severity = rated[-1] if rated else held.severity
        if severity == "P2" or (finding.status == "active" and finding.severity <= severity):
            return finding
        why = "the log's own word is no signed ruling"
        steps = (*finding.transitions, Transition("reopened", severity, held.sources[0], 1, why))
        return replace(finding, severity=severity, status="active", transitions=steps)


def _is_ruled_down(finding: Finding) -> bool:
    ruled = [s.change for s in finding.transitions if s.ruled and s.change != "rerated"]
    return finding.status != "active" and bool(ruled) and ruled[-1] != "reopened"


def _is_suppressed(finding: Finding) -> bool:
    return any(step.change == "dismissed" and not step.ruled for step in finding.transitions)


def view(history: History) -> ScanView:
    scans = [_read(history.run, packet) for packet in history.packets]
    latest = scans[-1]
    # A finding that a rewritten log no longer lists stays as it was last seen.
    by_id: dict[str, Finding] = {}
    for scan in scans:
        by_id |= {finding.id: finding for finding in scan.findings}
    ordered = sorted(by_id.values(), key=lambda f: (f.severity, f.file or "", f.line or 0, f.id))
    declared = history.life.settings.get(MAX_SEVERITY)
    limit = next((severity for severity in SEVERITIES if severity == declared), SEVERITIES[0])
    capped = [_capped(finding, limit) for finding in ordered]
    held = (_capped(f, limit) for scan in scans for f in scan.findings if f.status != "resolved")
    blockers = {f.id: f for f in worst_first(held)[::-1] if f.severity != "P2"}
    recorded = Recorded(history.events)
    findings, flags = apply_rulings(with_code(capped, recorded), history, rescanned=True)
    flags += (*code_flags(findings, recorded), *latest.notes, *_vanished(findings, scans))
    unread = (
        Doubt.of("unread_file", p.message, next(iter(p.sources), None)) for p in latest.problems
    )
    doubts, dismissed = split_doubts((*unread, *lost_ratings(findings, history)), history)
    return ScanView(
        run=history.run,
        kind="review",
        state=history.life.state,
        iterations=int(latest.finished),
        next=Next("stop", "scanned" if latest.finished else "error"),
        flags=(*latest.problems, *_off_scale(findings), *_lowered(ordered, limit), *flags),
        code=run_code(history, recorded),
        findings=tuple(findings),
        blockers=blockers,
        has_evidence=latest.finished,
        doubts=doubts,
        dismissed_doubts=dismissed,
        executor=", ".join(dict.fromkeys(filter(None, latest.tools))) or None,
    )


def _vanished(findings: Sequence[Finding], scans: Sequence[Scan]) -> Iterator[Flag]:
    earlier = (f for scan in scans[:-1] for f in active_findings(scan.findings))
    was = {f.id: f.severity for f in worst_first(earlier)[::-1]}
    if not was:
        return
    now = {f.id: f.severity for f in active_findings(scans[-1].findings)}
    lost = {id for id, severity in was.items() if id not in now or now[id] > severity}
    if gone := [f for f in findings if f.id in lost and not _is_ruled_down(f)]:
        message = (
            f"a later scan no longer has {counted(len(gone), 'finding')} open, or not at the same "
            "severity. `resolve` what is fixed, or write each scan to a new file and `diff` them"
        )
        yield Flag(
            "source_rewritten", "warning", message, first_sources(f.sources[0] for f in gone)
        )


def _capped(finding: Finding, limit: Severity) -> Finding:
    if finding.severity >= limit:
        return finding
    step = Transition("rerated", limit, finding.sources[0], 1, f"imported as {limit} at most")
    return replace(finding, severity=limit, transitions=(*finding.transitions, step))


def _lowered(findings: Sequence[Finding], limit: Severity) -> Iterator[Flag]:
    if above := [f for f in findings if f.severity < limit and f.status == "active"]:
        message = (
            f"--max-severity {limit} lowers {len(above)} of the results, "
            f"the worst from {above[0].severity}"
        )
        yield Flag("severity_capped", "note", message, above[0].sources[:1])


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
