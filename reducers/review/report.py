"""A plain review report, in Markdown or text, as a run."""

from shlex import quote
from typing import Final

from msgspec.structs import replace

from loopledger.reducers.code.findings import code_flags, run_code, with_code
from loopledger.reducers.code.recorded import Recorded
from loopledger.reducers.doubts import Doubt
from loopledger.reducers.findings import Finding, FindingsView
from loopledger.reducers.formats import Found, Probe
from loopledger.reducers.history import History
from loopledger.reducers.review.audit import verdict_flags
from loopledger.reducers.review.reading.review import read_report
from loopledger.reducers.rulings import as_claimed, split_doubts
from loopledger.reducers.sources import Packet
from loopledger.reducers.view import Next

_SUFFIXES: Final = (".md", ".markdown", ".mdx", ".txt")
_KEPT: Final = (
    "Findings of an earlier version of the file are kept. `resolve` those that are fixed."
)
_UNREAD: Final = (
    "A blocker that is told with no word of severity would be missed. "
    "To have an agent read the whole report: `loopledger judge {} --executor CMD`."
)


class ReportView(FindingsView, frozen=True, kw_only=True):
    """`whole` is all the text of one that lists no open blocker, for a judge to read."""

    whole: Doubt | None = None

    @property
    def for_a_judge(self) -> tuple[Doubt, ...]:
        return self.doubts or tuple(filter(None, [self.whole]))

    def growing_logs(self, history: History) -> list[list[Packet]]:
        """A report is meant to be edited. Only an edit that loses a finding is flagged."""
        return []


def recognise(probe: Probe) -> Found | None:
    """Only a file that the user names, since a folder has many that are no review."""
    is_report = probe.named and probe.name.lower().endswith(_SUFFIXES)
    return Found(whole_folder=False) if is_report else None


def reads(packet: Packet) -> bool:
    return list(packet.files) == [packet.log] and packet.log.lower().endswith(_SUFFIXES)


def view(history: History) -> FindingsView:
    reading, recorded = read_report(history), Recorded(history.events)
    findings = with_code(reading.findings, recorded)
    rewritten = {
        at for flag in reading.flags if flag.code == "source_rewritten" for at in flag.sources
    }
    is_kept = any(f.status == "active" and not rewritten.isdisjoint(f.sources) for f in findings)
    report = ReportView(
        run=history.run,
        kind="review",
        state=history.life.state,
        iterations=1,
        next=Next("stop", "reported", advice=_KEPT if is_kept else ""),
        flags=(*reading.flags, *code_flags(findings, recorded)),
        code=run_code(history, recorded),
        findings=findings,
        has_evidence=True,
        doubts=reading.doubts,
        dismissed_doubts=reading.dismissed_doubts,
        whole=None if any(map(_is_listed_blocker, findings)) else _whole_text(history),
        claimed_verdict=reading.claim.verdict if reading.claim else None,
    )
    if report.verdict == "PASS" and (whole := report.whole) and not is_kept:
        read = whole.lifted and f"A {whole.lifted.by} read the whole report."
        advice = read or _UNREAD.format(quote(history.run))
        report = replace(report, next=replace(report.next, advice=advice))
    if not (claim := reading.claim):
        return report
    contradictions = verdict_flags(claim, as_claimed(report, claim.verdict, claim.source))
    return replace(report, flags=(*report.flags, *contradictions))


def _is_listed_blocker(finding: Finding) -> bool:
    return finding.status == "active" and finding.severity != "P2" and not finding.is_judged


def _whole_text(history: History) -> Doubt:
    """A question for a judge, with any answer. It keeps no report from passing."""
    packet = history.packets[-1]
    file = packet.files[packet.log]
    message = f"{file.path} may tell of a blocker in plain words"
    standing, lifted = split_doubts(
        [Doubt.of("no_result", message, file.source(1), file.text)], history
    )
    return (standing or lifted)[0]
