"""Findings in JSON, the run's own counts, and its claims."""

# One case a line reads best.
# ruff: noqa: E501

import json

import pytest

from tests.reading.support import active, codes, counts, read, row, unitemised
from tests.support import jsonl

REFUND = {"id": "F1", "severity": "P1", "title": "Refund skips the check", "file": "refund.py:88"}
STOCK = {"id": "F2", "severity": "P1", "title": "Stock goes below zero", "file": "stock.py:4"}


def deltas(*rows):
    return {"deltas/iter-001.jsonl": jsonl(*rows)}


@pytest.mark.parametrize(
    "delta",
    [
        {"type": "finding", **REFUND},
        {"event": "new_finding", "finding_id": "F1", "severity": "p1", "summary": "Refund skips the check", "evidenceRefs": ["refund.py:88"]},
        {"findingId": "F1", "severity": "P1", "title": "Refund skips the check", "file": "refund.py", "lines": "88-90"},
        row(1, findingDetails=[REFUND]),
        row(1, newFindings=["F1 [P1] Refund skips the check - refund.py:88"]),
        row(1, findings={"P0": [], "P1": [{"id": "F1", "title": "Refund skips the check", "fileRef": "refund.py:88"}]}),
    ],
)  # fmt: skip
def test_each_row_shape_gives_the_same_finding(delta):
    (found,) = read(rows=[row(1, p1=1)], **deltas(delta)).findings
    assert (found.aliases, found.severity, found.title) == (("F1",), "P1", REFUND["title"])
    assert (found.file, found.line, found.sources[0].line) == ("refund.py", 88, 1)


@pytest.mark.parametrize(
    ("ruling", "expected"),
    [
        (row(2, resolvedFindings=["F1"]), (0, 1, 0)),
        (row(2, findingDetails=[REFUND | {"disposition": "resolved"}]), (0, 1, 0)),
        (row(2, findingDetails=[REFUND | {"severity": "P2"}]), (0, 2, 0)),
        (row(2, adjudications={"F1": "DOWNGRADED P1->P2", "F2": "CONFIRMED P1"}), (0, 1, 1)),
        (row(2, adjudications={"F1": "FALSE POSITIVE"}), (0, 1, 0)),
        (row(2, upgrades=[{"findingRef": "F1", "from": "P1", "to": "P0"}]), (1, 1, 0)),
        (row(2, closure={"closed": ["F1"], "partial": ["F2"]}), (0, 1, 0)),
        ({"type": "resev", "id": "F1", "old": "P1", "new": "P2"}, (0, 1, 1)),
        ({"type": "dedupe", "keptId": "F1", "mergedId": "F2"}, (0, 1, 0)),
        ({"event": "claim_adjudication", "findingId": "F1", "finalSeverity": "none"}, (0, 1, 0)),
    ],
)
def test_rulings_in_rows(ruling, expected):
    reading = read(rows=[row(1, findingDetails=[REFUND, STOCK], p1=2), ruling])
    assert (active(reading), unitemised(reading)) == (expected, (0, 0, 0))


def test_a_minor_finding_that_refines_a_blocker_does_not_replace_it():
    minor = {"id": "F9", "severity": "P2", "title": "Helper is not exported", "refines": "F1"}
    reading = read(rows=[row(1, findingDetails=[REFUND]), row(2, findingDetails=[minor])])
    assert active(reading) == (0, 1, 1)


def test_row_and_narrative_are_one_finding_with_both_sources():
    narrative = "## Findings\n### P1\n1. **Refunds are paid without any check** - `refund.py:90`"
    (found,) = read(narrative, rows=[row(1, findingDetails=[REFUND], p1=1)]).findings
    assert [(source.path[:4], source.line) for source in found.sources] == [
        ("deep", 1),
        ("iter", 3),
    ]


def test_a_finding_that_only_the_narrative_has_is_kept():
    narrative = "## Findings\n### P1\n1. **Tokens never expire** - `auth.py:9`"
    assert active(read(narrative, rows=[row(1, findingDetails=[REFUND])])) == (0, 2, 0)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([row(1, findingsNew=counts(1, 2)), row(2, findingsNew=counts(0, 1))], (1, 3, 0)),
        ([row(1, findingsSummary=counts(0, 2)), row(2, findingsSummary=counts(0, 3))], (0, 3, 0)),
        ([row(1, findingsSummary=counts(0, 3)), row(2, findingsSummary=counts())], (0, 3, 0)),
        ([row(1, findingsNew=[], findingsSummary=counts(1))], (1, 0, 0)),
        ([row(1, findingsNew=["R1-P0-001"])], (1, 0, 0)),
        ([row(1, p0=1), {"event": "synthesis_complete", "activeP0": 0}], (1, 0, 0)),
        ([row(1, p1=2), row(2, p1=1), {"type": "synthesis", "p1": 2}], (0, 2, 0)),
        ([row(1, p1=2, findingDetails=[REFUND])], (0, 1, 0)),
        ([row(1, findingsNew=counts(0, 1)), row(2, findingsNew=counts(), findingDetails=[REFUND])], (0, 0, 0)),
        ([row(1, findingDetails=[REFUND]), row(2, resolvedFindings=["F1"]), {"event": "synthesis_complete", "activeP1": 1}], (0, 1, 0)),
    ],
)  # fmt: skip
def test_what_is_counted_and_not_listed(rows, expected):
    reading = read(rows=rows)
    assert unitemised(reading) == expected
    assert ("findings_unitemised" in codes(reading)) == any(expected)


@pytest.mark.parametrize(
    ("rows", "others", "doubt"),
    [
        ([row(1, p0=0)], {"deltas/iter-001.jsonl": '{"type":"finding","sev'}, "iter-001.jsonl:1"),
        ([row(1, p0=0)], {"iterations/iteration-001.md": "- [P0] x".encode("utf-16")}, "UTF-8"),
        ([row(1, findingsCount=3)], {}, "without a severity"),
        ([{"event": "iteration_completed", "iteration": 1}], {}, "what iteration 1 found"),
    ],
)
def test_where_a_blocker_could_hide(rows, others, doubt):
    (found,) = map(str, read(rows=rows, **others).doubts)
    assert doubt in found


def test_an_unknown_severity_blocks():
    reading = read(rows=[row(1, findingDetails=[REFUND | {"severity": "spicy"}])])
    assert (active(reading), codes(reading)) == ((0, 1, 0), {"severity_off_scale"})


def test_search_debt_and_terminal_gates():
    def searched(**said):
        return [{"bugClass": name, "disposition": word} for name, word in said.items()]

    gates = [{"gateId": "scope", "status": "fail"}, {"gateId": "evidence", "status": "pass"}]
    reading = read(
        rows=[
            row(1, searchLedger=searched(races="deferred", leaks="blocked")),
            row(2, searchLedger=searched(leaks="covered")),
            row(3, status="error", searchLedger=searched(races="covered")),
            {"type": "event", "event": "terminal_gates", "gateResults": gates},
        ]
    )
    assert (reading.search_debt, reading.failed_gates) == (("races",), ("scope",))


@pytest.mark.parametrize(("listed", "flagged"), [([], True), ([REFUND], False)])
def test_the_registry_is_a_claim(listed, flagged):
    registry = {"deep-review-findings-registry.json": json.dumps({"openFindings": listed})}
    reading = read(rows=[row(1, findingDetails=[REFUND])], **registry)
    assert ("registry_disagrees" in codes(reading)) == flagged


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("**Verdict**: **PASS** (with advisories)", "PASS"),
        ("| Verdict | FAIL |", "FAIL"),
        ("- Verdict: `CONDITIONAL`", "CONDITIONAL"),
        ("## 2. Verdict\n\n**CONDITIONAL** until F1 is fixed", "CONDITIONAL"),
        ("The previous verdict was FAIL.\nThe final verdict is PASS.", "PASS"),
        ("## Verdict - PASS / CONDITIONAL / FAIL\nFAIL: one blocker", "FAIL"),
        ("The verdict passes through the gateway.", None),
    ],
)
def test_the_verdict_that_a_report_claims(text, verdict):
    claim = read(**{"review-report.md": text}).claim
    assert (claim and claim.verdict) == verdict


def test_a_blocker_that_only_the_registry_holds_is_unitemised():
    registry = {"findings-registry.json": json.dumps({"openFindings": [REFUND]})}
    reading = read(rows=[row(1, findingDetails=[])], **registry)
    assert unitemised(reading) == (0, 1, 0)
    assert codes(reading) == {"registry_disagrees", "findings_unitemised"}


def test_a_scanners_rules_stay_apart():
    details = [REFUND | {"rule": rule, "snippet": "pay(x)"} for rule in ("S608", "S110")]
    reading = read(rows=[row(number, findingDetails=details) for number in (1, 2)])
    assert [(f.rule, f.snippet) for f in reading.findings] == [
        ("S608", "pay(x)"),
        ("S110", "pay(x)"),
    ]


def test_a_later_snippet_is_not_held_against_the_first_line():
    told = {"id": "F1", "severity": "P1", "title": "Refund skips the owner check"}
    first, moved = told | {"file": "a.py:3"}, told | {"file": "a.py:40", "snippet": "pay(order)"}
    [finding] = read(rows=[row(1, findingDetails=[first]), row(2, findingDetails=[moved])]).findings
    assert (finding.line, finding.snippet) == (3, None)
