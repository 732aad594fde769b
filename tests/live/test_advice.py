"""A stop must be earned, and following the advice must lead to one."""

import json
import re

import pytest

import loopledger
from tests.live.runs import COVERED, Live, adjudication, finding, iteration
from tests.live.test_gates import CONVERGED, imported, replay, settled


def test_a_late_low_number_is_not_stabilised_by_what_came_before(ledger):
    run = Live(ledger).append(iteration(1, status="error"), iteration(2), iteration(1, **COVERED))
    assert not run.passes("dimensionCoverageGate")
    assert run.append(iteration(3)).step == CONVERGED


def test_failed_iterations_do_not_make_up_the_minimum(ledger):
    run = Live(ledger, "research", questions=["What does Vary cost?"])
    run.append(iteration(1, newInfoRatio=0.5, answeredQuestions=["Q1"]))
    run.append(iteration(2, status="error"), iteration(3, status="timeout"))
    assert run.step == ("continue", "below_min_iterations")
    assert run.append(*(iteration(n, newInfoRatio=0.5) for n in (2, 3))).step == CONVERGED


def test_a_missed_graph_signal_is_not_met_by_leaving_it_out(ledger):
    run = settled(ledger, first={"graphSignals": {"p0ResolutionRate": 0.5}})
    run.append(iteration(4, graphSignals={"findingStability": 1}))
    assert run.blocked_by == ["graphConvergence"]
    assert "`graphSignals`" in run.advice
    assert run.append(iteration(5, graphSignals={"p0ResolutionRate": 0.9})).step == CONVERGED


def test_a_graph_that_blocked_by_its_word_may_take_it_back(ledger, tmp_path):
    def graph(decision):
        return {"type": "event", "event": "graph_convergence", "decision": decision}

    rows = iteration(1, **COVERED), iteration(2), graph("STOP_BLOCKED")
    assert imported(ledger, tmp_path, *rows)["next"]["action"] == "blocked"
    status = imported(ledger, tmp_path, *rows, iteration(3), graph("STOP_ALLOWED"))
    assert status["next"]["reason"] == "converged"


def test_advice_names_a_finding_by_an_id_that_no_other_has(ledger):
    run = settled(ledger, finding("F1", "P0")).append(iteration(4, finding("F2", "P1", id="F1")))
    name = re.search(r"each active P0: (\S+)", run.advice)[1]
    run.append(iteration(5, resolvedFindings=[name]))
    assert run.status()["active"] == {"P0": 0, "P1": 1, "P2": 0}


@pytest.mark.parametrize("file", [None, "shop/", "shop/a.py"])
def test_a_location_given_as_advised_opens_the_gate(ledger, file):
    run = settled(ledger, finding("F1", "P1", file=file)).append(adjudication("F1", "P1"))
    assert "`refines`" in run.advice
    run.append(iteration(4, finding("F1", "P1", file="shop/a.py:3", refines="F1")))
    assert run.passes("evidenceDensityGate")
    assert run.status()["active"]["P1"] == 1


@pytest.mark.parametrize("key", ["findingsSummary", "findingsNew"])
def test_a_counted_blocker_listed_as_advised_can_be_resolved(ledger, key):
    run = settled(ledger, first={key: {"P0": 1, "P1": 0, "P2": 0}})
    advised = json.loads("{" + re.search(r'`("findingsNew".*)`', run.advice)[1] + "}")
    assert run.advice.count("only counted") == 1
    run.append(iteration(4, finding("F1", "P0"), **advised), iteration(5, resolvedFindings=["F1"]))
    assert (run.step, run.status()["verdict"]) == (CONVERGED, "PASS")


def test_advice_names_the_key_that_covers_a_cell(ledger):
    run = Live(ledger, stride=["GET /"], resource_map=["shop/a.py"])
    assert "`dimensions` or `coverage` or `filesReviewed`" in run.advice


def test_advice_to_close_tells_of_a_terminal_gate_that_would_fail(ledger):
    run = settled(ledger, finding("F1", "P2", file="docs/a.md:1"))
    assert run.step == CONVERGED
    assert "FAIL by the terminal gate scope" in run.advice
    assert "FAIL" not in run.append(adjudication("F1", "none")).advice
    assert run.close()["verdict"] == "PASS"


@pytest.mark.parametrize(
    ("follow_up", "verdict"),
    [
        ({"fixReplay": replay("F1")}, "PASS"),
        ({"findingDetails": [finding("F1", "P0")]}, "FAIL"),
        ({}, "UNKNOWN"),
    ],
)
def test_a_fix_that_failed_its_replay_is_no_pass(ledger, tmp_path, follow_up, verdict):
    rows = (
        iteration(1, finding("F1", "P0"), **COVERED),
        iteration(2, resolvedFindings=["F1"]),
        iteration(3, fixReplay=replay("f1", "fail")),
        iteration(4, **follow_up),
    )
    assert Live(ledger).append(*rows).close()["verdict"] == verdict
    assert imported(ledger, tmp_path, *rows)["verdict"] == verdict


def test_a_thought_alone_is_no_pass(ledger):
    assert Live(ledger).append(iteration(1, status="thought")).status()["verdict"] == "UNKNOWN"


def test_close_names_an_iteration_that_failed_for_good(ledger):
    run = settled(ledger).append(iteration(4, status="timeout"))
    ending = run.close()
    assert ending["verdict"] == "PASS"
    assert "iteration_failed" in [gap["code"] for gap in ending["gaps"]]


def test_a_failed_iteration_does_not_score_as_converged(ledger, tmp_path):
    Live(ledger).append(iteration(1, finding("F1", "P1")), iteration(2, status="error"))
    loopledger.rebuild(ledger, out=tmp_path / "out")
    registry = next((tmp_path / "out").rglob("*registry.json")).read_text()
    assert '"convergenceScore": 0.0,' in registry
