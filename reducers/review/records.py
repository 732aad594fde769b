"""The records that a live review takes. Their keys are those of spec-driven-loops' state log."""

from typing import Annotated, Literal

import msgspec

from loopledger.reducers.deeploop.live_rules import IterationBase, Ratio, Recovery
from loopledger.reducers.records import Text

_Lines = Annotated[str, msgspec.Meta(pattern=r"^\d{1,8}(-\d{1,8})?$")]


class _Part(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    pass


class FindingDetail(_Part, frozen=True, kw_only=True):
    """`severity` is P0, P1 or P2; other words are mapped by impact. `file` is `path:line`.

    `description` says what goes wrong and why, `recommendation` how to fix it, and `snippet`
    quotes the cited code exactly. `refines` is the id of an earlier finding that this one replaces;
    leave it out for one that is only related. `rule` and `securitySeverity` are a scanner's.
    """

    severity: Text
    title: Text
    id: str | int | None = None
    file: str | None = None
    line: int | _Lines | None = None
    dimension: str | None = None
    refines: str | None = None
    description: str | None = None
    recommendation: str | None = None
    snippet: str | None = None
    rule: str | None = None
    security_severity: float | str | None = None


class Packet(_Part, frozen=True, kw_only=True):
    """A second look at a finding. `finalSeverity` re-rates it, and `none` dismisses it."""

    finding_id: Text
    final_severity: Literal["P0", "P1", "P2", "none"]
    claim: Text
    evidence_refs: Annotated[list[Text], msgspec.Meta(min_length=1)]
    counterevidence_sought: Text
    alternative_explanation: Text
    confidence: Ratio
    downgrade_trigger: Text


class Adjudication(Packet, frozen=True, kw_only=True, tag_field="type", tag="adjudication"):
    """A second look at a finding. `finalSeverity` re-rates it, and `none` dismisses it."""


class Protocol(_Part, frozen=True, kw_only=True):
    protocol_id: Text
    status: Literal["pass", "partial", "fail", "blocked", "notApplicable"]
    gate_class: Literal["hard", "advisory"] = "hard"
    applicable: bool = True


class Traceability(_Part, frozen=True, kw_only=True):
    results: tuple[Protocol, ...] = ()


class CellEvidence(_Part, frozen=True, kw_only=True):
    """What was examined for one coverage cell. `status` lists the cells by id."""

    cell: Text
    evidence: Text


class FixReplay(_Part, frozen=True, kw_only=True):
    """A resolved finding, checked again against the fixed code."""

    finding_id: Text
    result: Literal["pass", "fail"]
    evidence: Text


class Search(_Part, frozen=True, kw_only=True):
    bug_class: Text
    disposition: Text


class Iteration(IterationBase, frozen=True, kw_only=True, tag="iteration", rename="camel"):
    """One pass over the target. `newFindingsRatio` is kept as a claim; the ledger computes it."""

    dimensions: tuple[Text, ...] | None = None
    files_reviewed: tuple[Text, ...] | None = None
    finding_details: tuple[FindingDetail, ...] | None = None
    resolved_findings: tuple[Text | int, ...] | None = None
    adjudications: tuple[Packet, ...] | None = None
    traceability_checks: Traceability | None = None
    coverage: tuple[CellEvidence, ...] | None = None
    fix_replay: tuple[FixReplay, ...] | None = None
    search_ledger: tuple[Search, ...] | None = None
    new_findings_ratio: Ratio | None = None


AnyRecord = Iteration | Adjudication | Recovery
