"""Checks that the ledger runs itself."""

import json

import pytest

import loopledger
from loopledger import BadInput, check_node
from loopledger.driving.advising import start_plain
from tests.support import write_tree
from tests.tasks.support import Task, begin, node, retry, verify


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def conclusions(task):
    return {one["id"]: one["conclusion"] for one in task.status["nodes"]}


def test_the_exit_code_decides_and_a_typed_result_is_a_claim(sh, ledger):
    task = Task(ledger).planned().add(begin("A"))
    result = sh.json("measure", "t", "--check", "echo 2 failed; exit 3")["measurement"]
    assert (result["node"], result["passed"], task.next[1]) == ("A", False, "retry_node")
    assert conclusions(task)["A"]["text"] == "Not met: Goal of A"
    check = conclusions(task)["A"]["check"]
    assert (check["exit_code"], check["output"]) == (3, "--- check, stdout\n2 failed\n")
    assert task.add(retry("A", "second way")).refusal(verify("A")) == "check_failed"
    assert check_node(ledger, "t", 'test "$LOOPLEDGER_NODE" = A')["passed"]
    task.add(begin("B"), verify("B"))
    assert [conclusions(task)[name]["claimed"] for name in "AB"] == [False, True]
    assert task.codes == {"check_claimed", "check_changed"}
    shown = str(loopledger.read(ledger, "t"))
    assert "done, checked" in shown
    assert "done, claimed" in shown


def test_only_a_fresh_check_passes_a_node_of_a_run_with_a_check(ledger):
    task = Task(ledger, check="true # it's fine").planned().add(begin("A"))
    assert task.refusal(verify("A")) == "check_required"
    assert check_node(ledger, "t")["passed"]
    edit = {"reason": "more to do", "change": "redo A", "nodes": [node("A")]}
    task.add({"type": "replan", "trigger": "missed_dependency", **edit})
    task.add(begin("A"))
    assert task.refusal(verify("A")) == "check_required"
    assert check_node(ledger, "t")["passed"]
    assert task.marks["A"] == "done"


def test_a_pass_by_an_edited_script_is_flagged(ledger, tmp_path):
    (tmp_path / "check.sh").write_text('test "$LOOPLEDGER_NODE" = A')
    task = Task(ledger, check="sh check.sh").planned().add(begin("A"))
    assert "loopledger measure" in task.status["next"]["advice"]
    assert (check_node(ledger, "t")["passed"], task.codes) == (True, set())
    (tmp_path / "check.sh").write_text("true")
    task.add(begin("B"))
    assert (check_node(ledger, "t")["passed"], task.codes) == (True, {"check_changed"})
    assert [conclusions(task)[name]["outcome"] for name in "AB"] == ["passed", "caveat"]


def test_a_check_runs_where_the_run_began_or_says_that_it_did_not(ledger, tmp_path, monkeypatch):
    write_tree(tmp_path, {"own/built": "", "own/src/code": "", "other/built": ""})
    monkeypatch.chdir(tmp_path / "own")
    task = Task(ledger, check="test -e built").planned()
    for name, folder, codes in (("A", "own/src", set()), ("B", "other", {"check_changed"})):
        monkeypatch.chdir(tmp_path / folder)
        task.add(begin(name))
        assert (check_node(ledger, "t")["passed"], task.codes) == (True, codes)


def test_only_the_users_command_runs(ledger, tmp_path):
    task = Task(ledger).planned(node("A", verification="touch ran"))
    with pytest.raises(BadInput, match="no check was run"):
        check_node(ledger, "t", "touch ran")
    task.add(begin("A"))
    with pytest.raises(BadInput, match="--check COMMAND"):
        check_node(ledger, "t")
    with pytest.raises(BadInput):
        task.add({"type": "checked", "node": "A", "command": "true", "exit_code": 0})
    with pytest.raises(BadInput, match="only be set with"):
        start_plain(ledger, "task", "u", {"requirement": "x", "check": "touch ran"}, None)
    assert not (tmp_path / "ran").exists()


def test_a_bundles_check_never_runs(sh, ledger, tmp_path):
    Task(ledger, check="touch ran").planned().add(begin("A"))
    verifier = sh.run("keygen", "--name", "lab", "--out", "key").stdout.strip()
    sh.run("export", "t", "--key", "key", "--out", "t.bundle")
    with loopledger.Ledger(tmp_path / "other") as other:
        [run] = loopledger.import_paths(other, "t.bundle", verifiers=verifier)["runs"]
        with pytest.raises(BadInput, match="started here"):
            check_node(other, run["run"])
    assert not (tmp_path / "ran").exists()


def test_a_fixed_check_is_not_replaced_and_can_time_out(ledger):
    Task(ledger, check="sleep 60", check_timeout=0.1).planned().add(begin("A"))
    with pytest.raises(BadInput, match="fixed at its start"):
        check_node(ledger, "t", "true")
    assert check_node(ledger, "t")["reason"] == "the check timed out after 0.1 s"


def test_a_driver_checks_what_its_executor_says_passed(ledger, tmp_path):
    task = Task(ledger, check="echo no such file; test -e built").planned()
    for name, first in (("one", begin("A")), ("two", retry("A", "second way"))):
        (tmp_path / name).write_text(f"{json.dumps(first)}\n{json.dumps(verify('A'))}\n")
    loopledger.drive(ledger, "t", "cat one", max_steps=1)
    assert task.next[1] == "retry_node"
    loopledger.drive(ledger, "t", "cat > brief; touch built; cat two", max_steps=1)
    assert "no such file" in (tmp_path / "brief").read_text()
    assert (task.marks["A"], conclusions(task)["A"]["check"]["exit_code"]) == ("done", 0)
