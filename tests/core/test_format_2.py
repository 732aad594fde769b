"""A ledger leaves format 1 only for what a reader of that format would misread."""

import pytest

import loopledger
from loopledger.access.handle import backend
from tests.tasks.support import Task, begin


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def format_of(ledger):
    return backend(ledger).chain.end().format


def test_an_until_run(ledger):
    plain = {"metric": "ms", "direction": "minimize", "evaluator": "echo 1"}
    loopledger.start_experiment(ledger, "plain", plain)
    assert format_of(ledger) == 1
    loopledger.start_experiment(ledger, "until", {"until": "true"})
    assert format_of(ledger) == 2


def test_a_failed_check_even_if_its_output_is_masked(ledger, tmp_path):
    task = Task(ledger).planned().add(begin("A"))
    loopledger.check_node(ledger, "t", "true")
    assert format_of(ledger) == 1
    task.add(begin("B"))
    (tmp_path / "log").write_text("ghp_" + "aB3dE6gH9" * 4)
    assert loopledger.check_node(ledger, "t", "cat log; false")["masked"]
    assert format_of(ledger) == 2


@pytest.mark.parametrize(("cap", "expected"), [(None, 1), ("P2", 2)])
def test_a_capped_scan(ledger, tmp_path, cap, expected):
    scan = '{"version":"2.1.0","runs":[{"tool":{"driver":{"name":"lint"}},"results":[]}]}'
    (tmp_path / "scan.sarif").write_text(scan)
    loopledger.import_paths(ledger, "scan.sarif", max_severity=cap)
    assert format_of(ledger) == expected


def test_a_task_with_a_check(ledger):
    loopledger.start(ledger, "task", "t", {"requirement": "Export orders", "check": "true"})
    assert format_of(ledger) == 2
