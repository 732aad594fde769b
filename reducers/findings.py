"""Findings, and the one rule that turns them into a verdict."""

from collections.abc import Iterable
from typing import Any, Literal, Self

import msgspec
from blake3 import blake3
from msgspec.structs import replace

from loopledger.reducers.code.model import Code, RunCode
from loopledger.reducers.doubts import Doubt
from loopledger.reducers.sources import Source
from loopledger.reducers.view import View

Severity = Literal["P0", "P1", "P2"]
SEVERITIES: tuple[Severity, ...] = ("P0", "P1", "P2")  # Worst first, so `min` is the worst.
JUDGED = "J-"  # Opens the id of a finding that came in an answer on a passage.
_MOVED_LINES_MAX = 20
Counts = dict[Severity, int]
Standing = Literal["active", "resolved", "dismissed"]
Verdict = Literal["PASS", "CONDITIONAL", "FAIL", "UNKNOWN"]
Change = Literal["raised", "refined", "rerated", "merged", "resolved", "dismissed", "reopened"]


class Ruled(msgspec.Struct, frozen=True):
    """Who made a ruling, and when. `signer` is the verifier key that signed it.

    A ruling that a merge took over from another has neither time nor signature.
    """

    actor: str
    recorded_at: str | None
    signer: str | None


class Transition(msgspec.Struct, frozen=True):
    """One step in a finding's life, with the severity that it had afterwards."""

    change: Change
    severity: Severity
    source: Source
    iteration: int | None = None
    reason: str = ""
    ruled: Ruled | None = None


class BeforeRuling(msgspec.Struct, frozen=True):
    """A finding as its run left it. `seq` is the event of the first ruling on it."""

    severity: Severity
    status: Standing
    seq: int


class Finding(msgspec.Struct, frozen=True, kw_only=True):
    """One defect. `id` is the reducer's; the run's own ids are `aliases`.

    `sources[0]` is where it was raised. `original_severity` keeps an off-scale word.
    `line_hash` tells apart a scanner's results where it quotes no code, or only a masked secret.
    `last_raised_seq` is set where rewritten files make the sources look newer or older than that.
    """

    id: str
    severity: Severity
    title: str
    file: str | None = None
    line: int | None = None
    status: Standing = "active"
    lineages: tuple[str, ...] = ()
    sources: tuple[Source, ...] = ()
    aliases: tuple[str, ...] = ()
    end_line: int | None = None
    description: str = ""
    recommendation: str = ""
    dimension: str | None = None
    rule: str | None = None
    rule_summary: str = ""
    snippet: str | None = None
    original_severity: str | None = None
    content_hash: str = ""
    line_hash: str | None = None
    security_severity: float | None = None
    before_ruling: BeforeRuling | None = None
    last_raised_seq: int | None = None
    adjudicated: bool = False
    transitions: tuple[Transition, ...] = ()
    code: Code | None = None

    @property
    def worst_ever(self) -> Severity:
        return min((self.severity, *(step.severity for step in self.transitions)))

    @property
    def is_judged(self) -> bool:
        """Whether it was read out of a passage by a judge or a person, and not by a rule."""
        return self.id.startswith(JUDGED)


class TimeSpent(msgspec.Struct, frozen=True):
    """`claimed` is true where it is the run's own word, and not what `drive` measured."""

    seconds: float
    claimed: bool


def digest(*parts: object) -> str:
    """A hash of JSON values, for ids and content hashes that depend on content alone."""
    return blake3(msgspec.json.encode(parts)).hexdigest()


def no_counts() -> Counts:
    return dict.fromkeys(SEVERITIES, 0)


def count_active(findings: Iterable[Finding]) -> Counts:
    counts = no_counts()
    for finding in findings:
        counts[finding.severity] += finding.status == "active"
    return counts


def counts_text(counts: Counts) -> str:
    return ", ".join(f"{counts[severity]} {severity}" for severity in SEVERITIES)


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: finding.severity)


def active_findings(findings: Iterable[Finding]) -> list[Finding]:
    """Worst first."""
    return worst_first(finding for finding in findings if finding.status == "active")


class FindingsView(View, frozen=True, kw_only=True):
    """A run with a verdict: a review, a scanner's log, or a merge of them.

    `doubts` gives each reason why a blocker could be hidden. `has_evidence` says that an
    iteration completed. `failed_gates` holds recorded terminal gates only. `refused` holds
    blockers that were offered and turned away, so that a person can name one to dismiss it.
    `not_counted` names the unsigned acts that would have softened it, where signatures are asked.
    A run that was `fanned_out` did no work of its own, and its result is its lineages' merge.
    """

    findings: tuple[Finding, ...] = ()
    refused: tuple[Finding, ...] = ()
    unitemised: Counts = msgspec.field(default_factory=no_counts)
    has_evidence: bool = False
    doubts: tuple[Doubt, ...] = ()
    dismissed_doubts: tuple[Doubt, ...] = ()
    search_debt: tuple[str, ...] = ()
    failed_gates: tuple[str, ...] = ()
    claimed_verdict: Verdict | None = None
    executor: str | None = None
    time_spent: TimeSpent | None = None
    code: RunCode = RunCode()
    not_counted: tuple[str, ...] = ()
    fanned_out: bool = False

    @property
    def active(self) -> Counts:
        return count_active(self.findings)

    @property
    def outstanding(self) -> Counts:
        """The active findings, and those that were counted and not listed."""
        return {severity: n + self.unitemised[severity] for severity, n in self.active.items()}

    @property
    def all_doubts(self) -> tuple[Doubt, ...]:
        idle = () if self.has_evidence else (Doubt.of("incomplete", "no completed iteration"),)
        return (*idle, *self.doubts)

    @property
    def for_a_judge(self) -> tuple[Doubt, ...]:
        return self.doubts

    @property
    def complete(self) -> bool:
        return self.has_evidence and not self.doubts

    @property
    def worst(self) -> Severity | None:
        return next((severity for severity, count in self.outstanding.items() if count), None)

    @property
    def verdict(self) -> Verdict:
        worst = self.worst
        if not self.has_evidence and worst is None:
            return "UNKNOWN"
        if worst == "P0" or self.failed_gates:
            return "FAIL"
        if worst == "P1" or self.search_debt:
            return "CONDITIONAL"
        return "PASS" if self.complete else "UNKNOWN"

    @property
    def disputed_claim(self) -> Verdict | None:
        """The run's own verdict, if it differs and a ruling or later damage is not the cause."""
        flagged = any(flag.code == "verdict_contradicts_findings" for flag in self.flags)
        return self.claimed_verdict if flagged and self.claimed_verdict != self.verdict else None

    def upheld(self) -> tuple[Finding, ...]:
        """The findings, as they would stand had the run not withdrawn any blocker itself."""
        return self.findings

    def known(self) -> tuple[Finding, ...]:
        """The findings, for a later run that is compared with this one and read by `upheld`."""
        return self.findings

    def fails_on(self, severity: Severity) -> bool:
        worst = self.worst
        reached = worst is not None and worst <= severity
        return reached or self.verdict == "FAIL" or not self.complete

    def status(self) -> dict[str, Any]:
        return super().status() | {
            "verdict": self.verdict,
            "complete": self.complete,
            "active": self.active,
            "unitemised": self.unitemised,
            "claimed_verdict": self.claimed_verdict,
            "disputed_claim": self.disputed_claim,
            "doubts": tuple(doubt.message for doubt in self.all_doubts),
            "doubt_details": [doubt.details() for doubt in self.all_doubts],
            "lifted_doubts": [doubt.details() for doubt in self.dismissed_doubts],
            "search_debt": self.search_debt,
            "failed_gates": self.failed_gates,
            "code": self.code.status(),
            **({"not_counted": self.not_counted} if self.not_counted else {}),
        }

    def in_doubt(self, reasons: tuple[str, ...]) -> Self:
        known = {doubt.message for doubt in self.doubts}
        more = (Doubt.of("incomplete", reason) for reason in reasons if reason not in known)
        return replace(self, doubts=(*self.doubts, *more))

    def headline(self) -> str:
        return "fanned out" if self.fanned_out else self.verdict


def is_far(line: int | None, other: int | None) -> bool:
    """Whether one title at both is likelier to be two defects than one that an edit has moved."""
    return bool(line and other and abs(line - other) > _MOVED_LINES_MAX)
