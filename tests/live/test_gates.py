"""A review's gates, ratios and coverage, through the gateway."""

import pytest

import loopledger
from tests.live.runs import COVERED, DIMENSIONS, Live, adjudication, checks, finding, iteration
from tests.support import jsonl, write_tree

CONVERGED = ("stop", "converged")


def settled(ledger, *findings, first=None, **settings):
    """Everything covered in the first iteration, then two quiet ones."""
    opening = iteration(1, *findings, **COVERED | (first or {}))
    return Live(ledger, **settings).append(opening, iteration(2), iteration(3))


def test_the_ratio_divides_by_all_findings_so_far(ledger):
    run = Live(ledger).append(
        iteration(1),
        iteration(2, finding("F1", "P1")),
        iteration(3, finding("F1", "P1"), finding("F2", "P2"), newFindingsRatio=0.0),
        iteration(4, finding("F1", "P1", refines="F1", title="Refund ignores the currency")),
        iteration(5, finding("F3", "P1"), resolvedFindings=["F1"]),
    )
    assert run.ratios == pytest.approx([0, 1, 1 / 6, 2.5 / 6, 5 / 11], abs=1e-6)
    assert run.status()["ratios"][2]["claimed"] == 0
    assert "ratio_disagrees" in run.audit


def test_a_new_p0_makes_the_ratio_at_least_a_half(ledger):
    run = Live(ledger).append(
        iteration(1, finding("F1", "P0"), finding("F2", "P0")),
        iteration(2, finding("F3", "P0"), newFindingsRatio=0.5),  # 10 / 30
    )
    assert run.ratios == [1, 0.5]
    assert "ratio_disagrees" not in run.audit


def test_coverage_needs_every_dimension_both_protocols_and_one_more_pass(ledger):
    run = Live(ledger, stuck_threshold=9).append(iteration(1, dimensions=DIMENSIONS[:3]))
    assert run.uncovered == ["maintainability"]
    assert "maintainability" in run.advice
    run.append(iteration(2, **COVERED))
    assert "stabilisation pass 1 of 1" in run.advice
    run.append(iteration(3, status="thought"))
    assert not run.passes("dimensionCoverageGate")
    assert run.append(iteration(4)).step == CONVERGED


@pytest.mark.parametrize(
    ("results", "covered"),
    [
        ({"spec_code": "pass"}, True),
        ({"spec_code": "pass", "checklist_evidence": "partial"}, False),
        ({"spec_code": "blocked", "checklist_evidence": "pass"}, False),
        ({"spec_code": "pass", "checklist_evidence": "pass", "overlay": "fail"}, False),
        ({"spec_code": "pass", "checklist_evidence": "notApplicable"}, True),
    ],
)
def test_traceability(ledger, results, covered):
    run = settled(ledger, first={"traceabilityChecks": checks(**results)})
    assert run.passes("dimensionCoverageGate") is covered


def test_an_advisory_protocol_or_an_unconfigured_dimension_does_not_hold_coverage(ledger):
    failing = checks(spec_code="fail", checklist_evidence="pass")
    first = {"traceabilityChecks": failing}
    assert settled(ledger, first=first, name="a", dimensions=["security"]).step == CONVERGED
    failing["results"][0]["gateClass"] = "advisory"
    assert settled(ledger, first=first, name="b").step == CONVERGED


def test_a_failed_attempt_covers_nothing_but_its_findings_stay(ledger):
    run = Live(ledger).append(iteration(1, finding("F1", "P0"), status="error", **COVERED))
    run.append(iteration(1))
    assert run.uncovered == DIMENSIONS
    assert run.status()["verdict"] == "FAIL"


@pytest.mark.parametrize(
    "said", [{"resolvedFindings": ["F1"]}, {"adjudications": [adjudication("F1", "none")]}]
)
def test_a_failed_attempt_clears_no_blocker(ledger, said):
    run = Live(ledger).append(iteration(1, finding("F1", "P0")))
    assert run.append(iteration(2, status="error", **said)).status()["verdict"] == "FAIL"
    assert run.append(iteration(2)).status()["verdict"] == "FAIL"


def test_p0_resolution(ledger):
    run = settled(ledger, finding("F1", "P0")).append(adjudication("F1", "P0"))
    assert (run.step, run.blocked_by) == (("blocked", "blockedStop"), ["p0ResolutionGate"])
    assert "F1 (Refund skips the currency check)" in run.advice
    assert run.append(iteration(4, resolvedFindings=["F1"])).step == CONVERGED


@pytest.mark.parametrize(
    ("severity", "file", "passed"),
    [
        ("P1", "shop/a.py:3", True),
        ("P1", "shop/a.py", False),
        ("P1", None, False),
        ("P2", None, True),
    ],
)
def test_evidence_density(ledger, severity, file, passed):
    run = settled(ledger, finding("F1", severity, file=file))
    assert run.passes("evidenceDensityGate") is passed
    assert run.status()["active"][severity] == 1


@pytest.mark.parametrize(
    ("final", "verdict"), [("P1", "CONDITIONAL"), ("P2", "PASS"), ("none", "PASS")]
)
def test_claim_adjudication(ledger, final, verdict):
    run = settled(ledger, finding("F1", "P1"))
    assert run.blocked_by == ["claimAdjudicationGate"]
    assert run.append(adjudication("F1", final)).step == CONVERGED
    assert run.status()["verdict"] == verdict


def test_an_iteration_may_carry_its_adjudications(ledger):
    first = {"adjudications": [adjudication("F1", "P1")]}
    assert settled(ledger, finding("F1", "P1"), first=first).step == CONVERGED


@pytest.mark.parametrize(
    ("signals", "action", "blocked_by"),
    [
        ({"hotspotSaturation": 0.6}, "stop", []),
        ({"hotspotSaturation": 0.59}, "blocked", ["hotspotSaturationGate"]),
        ({"dimensionCoverage": 0.79}, "blocked", ["graphConvergence"]),
        ({"findingStability": 0.69}, "continue", []),
    ],
)
def test_a_supplied_graph_counts(ledger, signals, action, blocked_by):
    run = settled(ledger, first={"graphSignals": signals})
    assert (run.step[0], run.blocked_by) == (action, blocked_by)


def replay(name, result="pass"):
    return [{"findingId": name, "result": result, "evidence": "tests/test_refund.py:12"}]


def test_a_security_sensitive_review_needs_two_passes(ledger):
    run = Live(ledger, security_sensitive=True).append(iteration(1, **COVERED), iteration(2))
    assert not run.passes("dimensionCoverageGate")
    assert run.append(iteration(3)).step == CONVERGED


def test_a_security_sensitive_review_replays_each_fix(ledger):
    findings = finding("F1", "P1"), finding("F2", "P2", dimension="security")
    other = finding("F3", "P2", dimension="maintainability")
    early = {"fixReplay": replay("F1")}
    run = settled(ledger, *findings, other, first=early, security_sensitive=True, max_iterations=9)
    run.append(iteration(4, resolvedFindings=["F1", "F2", "F3"]))
    assert run.blocked_by == ["fixCompletenessReplayGate"]
    assert run.advice.endswith("F1, F2.")
    assert run.status()["verdict"] == "UNKNOWN"
    run.append(iteration(5, fixReplay=replay("F1") + replay("F2", "fail")))
    assert run.advice.endswith(": F2.")
    assert run.append(iteration(6, fixReplay=replay("F2"))).step == CONVERGED
    assert run.status()["verdict"] == "PASS"


def search(scope="standard", ledger=(), **coverage):
    return {
        "reviewDepthSchemaVersion": 2,
        "reviewDepthApplicability": {"scopeClass": scope},
        "searchCoverage": {"requiredBugClasses": ["race"], **coverage},
        "searchLedger": list(ledger),
    }


DEFERRED = {"bugClass": "leak", "disposition": "deferred"}
UNCITED = {"bugClass": "race", "disposition": "covered"}
CITED = UNCITED | {"searchActions": [{"evidenceRefs": ["shop/cart.py:9"]}]}


@pytest.mark.parametrize(
    ("fields", "passed"),
    [
        (search(), False),
        (search(covered=["race"]), True),
        (search(ruledOut=["race"]), True),
        (search(covered=["race"], ledger=[DEFERRED]), False),
        (search("trivial"), True),
        (search() | {"reviewDepthSchemaVersion": 1}, True),
    ],
)
def test_candidate_coverage(ledger, fields, passed):
    assert settled(ledger, first=fields).passes("candidateCoverageGate") is passed


@pytest.mark.parametrize(
    ("mode", "entry", "passed"),
    [
        ("graph", UNCITED, True),
        ("graphless_fallback", CITED, True),
        ("graphless_fallback", UNCITED, False),
        ("unavailable_blocked", CITED, False),
    ],
)
def test_graphless_fallback(ledger, mode, entry, passed):
    run = settled(ledger, first=search(ledger=[entry], graphCoverageMode=mode))
    assert run.passes("graphlessFallbackGate") is passed


def test_every_kind_of_cell_needs_evidence(ledger):
    run = settled(
        ledger,
        first={"filesReviewed": ["./shop/cart.py:1-40"]},
        stride=["POST /refund"],
        checklist={"licence": "A licence is stated"},
        resource_map=["shop/cart.py", "shop/tax.py"],
    )
    cells = run.uncovered
    assert len(cells) == 8
    assert cells[0] == "stride:POST /refund:spoofing"
    assert cells[6:] == ["checklist:licence", "file:shop/tax.py"]
    evidence = [{"cell": cell, "evidence": "read it"} for cell in ["checklist:typo", *cells[1:]]]
    run.append(iteration(4, coverage=evidence))
    assert run.uncovered == cells[:1]
    assert "cell_unknown" in run.audit
    run.append(iteration(5, coverage=[{"cell": cells[0], "evidence": "shop/auth.py:4"}]))
    assert run.step != CONVERGED
    assert run.append(iteration(6)).step == CONVERGED


def test_a_recovery_record_resets_the_streak(ledger):
    run = Live(ledger).append(iteration(1), iteration(2))
    assert run.step == ("recover", "stuckRecovery")
    run.append({"type": "recovery", "strategy": "Start from the tests"}, iteration(3))
    assert run.step[0] == "continue"
    assert run.append(iteration(4)).step[0] == "recover"


def imported(ledger, folder, *rows):
    write_tree(folder, {"review/deep-review-state.jsonl": jsonl(*rows)})
    loopledger.import_paths(ledger, folder / "review")
    return loopledger.read(ledger, "review").status()


def test_an_import_shows_where_the_rules_would_have_stopped(ledger, tmp_path):
    status = imported(
        ledger,
        tmp_path,
        {"type": "config", "maxIterations": 9, "reviewDimensions": ["D1 Security"]},
        iteration(1, finding("F1", "P0"), dimensions=["D1"]),
        iteration(2),
        iteration(3, resolvedFindings=["F1"]),
        iteration(4, finding("F2", "P0")),
    )
    assert status["would_have_stopped"] == {"iteration": 3, "reason": "converged"}
    assert status["verdict"] == "FAIL"


@pytest.mark.parametrize("passed", [True, False])
def test_an_import_is_held_by_its_own_failed_adjudication(ledger, tmp_path, passed):
    event = {"type": "event", "event": "claim_adjudication", "run": 1, "passed": passed}
    rows = iteration(1, finding("F1", "P1"), **COVERED), event, iteration(2)
    status = imported(ledger, tmp_path, *rows)
    assert list(status["next"]["blocked_by"]) == ([] if passed else ["claimAdjudicationGate"])
    assert (status["would_have_stopped"] is not None) is passed


def test_blockers_that_are_only_counted_hold_the_gates(ledger, tmp_path):
    counted = {"findingsSummary": {"P0": 1, "P1": 0, "P2": 0}}
    rows = iteration(1, **COVERED, **counted), iteration(2, **counted)
    status = imported(ledger, tmp_path, *rows)
    assert "p0ResolutionGate" in status["next"]["blocked_by"]
    assert status["would_have_stopped"] is None
