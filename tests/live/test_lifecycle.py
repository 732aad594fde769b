"""Budgets, retries, closing and the packet's refresh."""

import json
from datetime import UTC, datetime, timedelta

import jsonschema
import pytest

import loopledger
from loopledger.access.handle import backend
from loopledger.reducers.review.scope import Scope
from tests.live.runs import COVERED, Live, adjudication, finding, iteration
from tests.support import jsonl


def refusal(action, *args, **options):
    with pytest.raises(loopledger.Refused) as caught:
        action(*args, **options)
    return caught.value.rule


def test_the_budget_refuses_until_it_is_extended(ledger):
    run = Live(ledger, max_iterations=1).append(iteration(1))
    assert refusal(run.append, iteration(2)) == "over_budget"
    run.resume(extend=1).append(iteration(2))
    assert refusal(run.append, iteration(3)) == "over_budget"
    assert "over_budget" not in run.audit


def test_a_completed_iteration_is_final_and_a_failed_one_is_not(ledger):
    run = Live(ledger, max_iterations=1).append(iteration(1, status="timeout"))
    first = run.append(iteration(1)).receipt
    assert not first["replayed"]
    assert run.append(iteration(1)).receipt == first | {"replayed": True}
    assert refusal(run.append, iteration(1, focus="other")) == "conflicting_retry"
    assert "iteration_duplicate" not in run.audit


def test_three_failed_attempts_stop_the_run_until_it_is_resumed(ledger):
    run, failed = Live(ledger), iteration(1, status="error")
    assert run.append(failed, failed).step[0] == "continue"
    assert run.append(failed).step == ("stop", "error")
    assert run.resume().step[0] == "continue"


@pytest.mark.parametrize(("minutes", "action"), [(119, "continue"), (120, "stop")])
def test_the_time_limit_is_read_from_the_ledgers_clock(ledger, minutes, action):
    began = datetime(2026, 3, 1, tzinfo=UTC)
    backend(ledger).gateway._clock = lambda: began
    run = Live(ledger)
    backend(ledger).gateway._clock = lambda: began + timedelta(minutes=minutes)
    assert run.append(iteration(1)).step[0] == action
    assert run.resume().step[0] == "continue"


def test_a_pause_refuses_iterations(ledger):
    run = Live(ledger)
    loopledger.pause(ledger, "r")
    assert run.step == ("stop", "userPaused")
    assert refusal(run.append, iteration(1)) == "run_paused"


def test_a_restart_begins_afresh_and_keeps_the_old_generation(ledger):
    run = Live(ledger, max_iterations=1).append(iteration(1, finding("F1", "P0")))
    old = run.close()["seq"]
    loopledger.restart(ledger, "r")
    now = run.append(iteration(1)).status()
    assert (now["generation"], now["verdict"], list(now["terminal_gates"])) == (2, "PASS", [])
    assert run.status(at=old)["active"]["P0"] == 1


def test_closing_a_whole_converged_review(ledger):
    run = Live(ledger).append(iteration(1, finding("F1", "P0"), **COVERED), narrative="# One")
    run.append(adjudication("F1", "P0"))
    run.append(iteration(2, resolvedFindings=["F1"]), narrative="# Two")
    ending = run.close()
    assert (ending["verdict"], ending["stop_reason"], ending["whole"]) == (
        "PASS",
        "converged",
        True,
    )
    assert refusal(run.append, iteration(3)) == "run_closed"
    assert run.resume(extend=1).step == ("continue", "extended")


def test_closing_names_each_gap(ledger):
    run = Live(ledger).append(iteration(1, finding("F1", "P0"), finding("F2", "P2", file=None)))
    ending = run.close()
    assert (ending["whole"], ending["stop_reason"]) == (False, "manualStop")
    assert [gap["message"] for gap in ending["gaps"]] == [
        "no narrative for iteration 1",
        "no file and line for F2",
        "no adjudication of P0 F1",
    ]


@pytest.mark.parametrize(
    ("first", "gate"),
    [
        (iteration(1, finding("F1", "P1", file="shop/a.py"), **COVERED), "evidence"),
        (iteration(1, finding("F1", "P2", file="shopping/a.py:1"), **COVERED), "scope"),
        (iteration(1, dimensions=["security"]), "coverage"),
    ],
)
def test_a_failed_terminal_gate_fails_the_review_only_once_closed(ledger, first, gate):
    run = Live(ledger).append(first, iteration(2))
    assert run.status()["verdict"] != "FAIL"
    assert run.close()["verdict"] == "FAIL"
    assert list(run.status()["failed_gates"]) == [gate]


def test_terminal_gates_stand_until_the_next_close(ledger):
    run = Live(ledger).append(iteration(1))
    run.close()
    run.resume(extend=2).append(iteration(2, **COVERED), iteration(3))
    assert run.status()["verdict"] == "FAIL"
    assert run.close()["verdict"] == "PASS"


def test_a_run_closed_empty_is_unknown(ledger):
    assert Live(ledger).close()["verdict"] == "UNKNOWN"


@pytest.mark.parametrize(
    ("target", "files", "path", "inside"),
    [
        ("./shop/", [], "shop/a.py", True),
        ("shop", [], "shop/../bank/a.py", False),
        ("shop", [], "/srv/app/shop/a.py", True),
        ("shop", [], "/srv/app/bank/a.py", False),
        ("/srv/app", [], "shop/a.py", True),
        ("/srv/app", [], "/srv/other/a.py", False),
        (".", [], "a.py", True),
        (".", [], "../a.py", False),
        ("the refund change", [], "bank/a.py", True),
        ("shop", ["lib/*.py"], "lib\\a.py", True),
        ("shop", ["lib/*.py"], "shop/a.py", False),
    ],
)
def test_scope(target, files, path, inside):
    assert Scope(target, files).holds(path) is inside


@pytest.mark.parametrize(
    "record",
    [
        {"type": "iteration", "status": "complete"},
        iteration(0),
        iteration(1, status="done"),
        iteration(1, {"title": "No severity"}),
        iteration(1, coverage=[{"cell": "security", "evidence": " "}]),
        {"type": "adjudication", "findingId": "F1", "finalSeverity": "none"},
        {"type": "event", "event": "terminal_gates"},
    ],
)
def test_the_schema_and_the_gateway_reject_the_same_records(ledger, record):
    schema = loopledger.schema("review")
    jsonschema.validate(iteration(1, finding("F1", "P0"), extra=1, **COVERED), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(record, schema)
    with pytest.raises(loopledger.BadInput):
        Live(ledger).append(record)


def test_the_packet_follows_appends_and_refusals(ledger, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = Live(ledger, spec_folder="spec", max_iterations=1)
    monkeypatch.chdir(tmp_path.parent)
    assert "warnings" not in run.append(iteration(1)).receipt
    packet = tmp_path / "spec/review"
    rows = map(json.loads, (packet / "deep-review-state.jsonl").read_text().splitlines())
    assert [row["iteration"] for row in rows if row["type"] == "iteration"] == [1]
    assert "UNKNOWN" not in (packet / "deep-review-dashboard.md").read_text()
    refusal(run.append, iteration(2, finding("F1", "P0")))
    assert "UNKNOWN" in (packet / "deep-review-dashboard.md").read_text()


def test_a_failed_refresh_is_not_a_failed_append(ledger, tmp_path):
    (tmp_path / "spec").write_text("a file, not a folder")
    run = Live(ledger, spec_folder=str(tmp_path / "spec")).append(iteration(1))
    assert "not refreshed" in run.receipt["warnings"][0]
    assert run.status()["iterations"] == 1


def test_the_receipt_says_when_rows_bypassed_the_gateway(ledger, tmp_path):
    run = Live(ledger, spec_folder=str(tmp_path))
    with (tmp_path / "review/deep-review-state.jsonl").open("a") as log:
        log.write(jsonl(iteration(1, finding("F1", "P0"))))
    assert "not in the ledger" in run.append(iteration(1)).receipt["warnings"][0]


def test_close_prints_the_ending(sh):
    sh.run("start", "review", "r", "--target", "shop")
    sh.run("append", "r", stdin=jsonl(iteration(1, finding("F1", "P0"))))
    printed = sh.run("close", "r").stdout
    for line in ("Verdict: FAIL", "Gate coverage FAILED", "not whole", "no adjudication of P0 F1"):
        assert line in printed
