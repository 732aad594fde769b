"""Several executors, and the merge of their lineages."""

import json
import signal
from datetime import UTC, datetime, timedelta

import pytest

import loopledger
from loopledger.access.handle import backend
from loopledger.driving.driving import drive
from loopledger.driving.executors import Executor
from loopledger.reading.findings import findings
from tests.drive.support import (
    finding,
    hang,
    is_gone,
    iteration,
    outcomes,
    say,
    spawn,
    start_review,
    wait_for,
)
from tests.support import write_tree

BUGGY = """\
import os
import subprocess


def find(db, name):
    return db.execute("SELECT * FROM orders WHERE name = '%s'" % name)


def archive(path):
    subprocess.call("tar cf backup.tar " + path, shell=True)


def total(rule):
    return eval(rule) + shipping
"""
RUFF = "ruff=ruff check --isolated --no-cache --select F,S --output-format sarif shop"
BANDIT = "bandit=bandit -q -r shop -f sarif"
CLEAN = say(iteration())


def test_ruff_and_bandit_merge_to_one_verdict_while_a_third_lineage_hangs(sh, ledger, tmp_path):
    write_tree(tmp_path, {"shop/__init__.py": "", "shop/orders.py": BUGGY})
    sh.run("start", "review", "r", "--target", "shop")
    executors = [f"--executor={one}" for one in (f"stuck={hang('pid')}", RUFF, BANDIT)]
    options = ["--concurrency", 3, "--timeout", "stuck=1", "--model", "stuck=slow"]
    status = sh.json("drive", "r", *executors, *options, code=1)

    assert (status["run"], status["verdict"], status["complete"]) == (
        "r/merged",
        "CONDITIONAL",
        False,
    )
    assert status["doubts"] == ["stuck: no completed iteration"]
    endings = {label: one["ending"] for label, one in status["drive"]["lineages"].items()}
    assert endings == {"stuck": "failed", "ruff": "finished", "bandit": "finished"}
    assert outcomes(ledger, "r/lineages/stuck") == ["timeout"] * 3
    wait_for(lambda: is_gone(tmp_path / "pid"))
    merged = findings(ledger, "r/merged")
    assert {one["file"] for one in merged} == {"shop/orders.py"}
    assert {one["line"] for one in merged if len(one["lineages"]) == 2} >= {6, 10}
    assert any("shipping" in one["title"] and one["lineages"] == ["ruff"] for one in merged)
    assert sh.json("status", "r/lineages/stuck")["settings"]["executor_model"] == "slow"

    assert sh.json("drive", "r", *executors, *options, code=1)["version"] == status["version"]
    assert outcomes(ledger, "r/lineages/ruff") == ["scanned"]


def test_lineages_inherit_the_settings_and_run_at_once(location, agent, tmp_path):
    def meets(own, other):
        wait = f"touch {tmp_path}/{own}; until [ -e {tmp_path}/{other} ]; do sleep 0.02; done\n"
        return Executor(wait + say(iteration(finding("P2"))), own, timeout=30)

    with loopledger.Ledger(location) as ledger:
        start_review(ledger, max_iterations=2, spec_folder=str(tmp_path / "spec"))
        status = drive(ledger, "r", meets("a", "b"), meets("b", "a"), out=tmp_path / "out")
        settings = loopledger.read(ledger, "r/lineages/a").status()["settings"]
        assert [one["lineages"] for one in findings(ledger, "r/merged")] == [["a", "b"]]
    assert (status["verdict"], status["drive"]["ending"]) == ("PASS", "finished")
    assert [(one["executor"], one["iterations"]) for one in status["lineages"]] == [
        ("a", 2),
        ("b", 2),
    ]
    assert (settings["target"], settings["spec_folder"]) == ("shop", None)


def test_a_lineage_that_fails_half_way_keeps_the_merge_from_passing(ledger, agent):
    start_review(ledger)
    good = Executor(CLEAN, "good")
    tired = Executor(agent(CLEAN, "exit 1", "exit 1", "exit 1", CLEAN).command, "tired")
    for team in ((good, tired), (good,)):
        status = drive(ledger, "r", *team)
        assert (status["verdict"], status["drive"]["ending"]) == ("UNKNOWN", "failed")

    loopledger.resume(ledger, "r/lineages/tired")
    assert drive(ledger, "r", good, tired)["verdict"] == "PASS"


def test_a_lineage_that_was_cut_short_keeps_the_merge_from_passing(ledger):
    start_review(ledger)
    status = drive(ledger, "r", Executor(CLEAN, "a"), max_steps=1)
    assert (status["verdict"], status["drive"]["ending"]) == ("UNKNOWN", "waiting")


def test_the_runs_own_findings_are_merged_too(ledger):
    start_review(ledger)
    loopledger.append(ledger, "r", iteration(finding("P0"), iteration=1))
    assert drive(ledger, "r", Executor(CLEAN, "a"))["verdict"] == "FAIL"


@pytest.mark.parametrize("merge", ["r/merged", "outer"])
def test_what_the_run_itself_finds_later_makes_its_merge_stale(ledger, merge):
    start_review(ledger)
    drive(ledger, "r", Executor(CLEAN, "a"))
    loopledger.merge(ledger, "r/merged", into="outer")
    assert not loopledger.read(ledger, merge).fails_on("P0")
    loopledger.append(ledger, "r", iteration(finding("P0"), iteration=1))
    assert loopledger.read(ledger, merge).fails_on("P0")
    assert loopledger.diff(ledger, "r/lineages/a", merge, fail_on="P0")["failures"]
    caught_up = loopledger.merge(ledger, merge, into=merge, catch_up=True).status()
    assert (caught_up["verdict"], caught_up["worsened"]) == ("FAIL", [])


def test_a_merge_is_as_stale_in_a_bundle_that_holds_its_run(ledger, tmp_path):
    start_review(ledger)
    drive(ledger, "r", Executor(CLEAN, "a"))
    loopledger.append(ledger, "r", iteration(finding("P0"), iteration=1))
    verifier = loopledger.keygen("team", out=tmp_path / "key")
    loopledger.export(ledger, "r", "r/merged", key=tmp_path / "key", out=tmp_path / "bundle")
    with loopledger.Ledger(tmp_path / "other") as other:
        loopledger.import_paths(other, tmp_path / "bundle", verifiers=verifier)
        assert loopledger.read(other, "r/merged").fails_on("P0")


def test_a_restart_of_the_run_restarts_its_lineages(ledger):
    start_review(ledger, max_iterations=2)
    assert drive(ledger, "r", Executor(CLEAN, "a"))["verdict"] == "PASS"
    loopledger.restart(ledger, "r")
    assert drive(ledger, "r", Executor(say(iteration(finding("P0"))), "a"))["verdict"] == "FAIL"


def sarif(**run):
    result = {"level": "error", "message": {"text": "Shell injection"}}
    tool = {"tool": {"driver": {"name": "lint"}}, "results": [result]}
    return json.dumps({"version": "2.1.0", "runs": [tool | run]})


@pytest.mark.parametrize(
    "turn",
    [
        say(sarif(invocations=[{"executionSuccessful": False}])),
        say(sarif()[:-10]),
        say(sarif()) + "exit 2",
    ],
)
def test_a_scan_that_did_not_finish_is_no_evidence_and_its_errors_stay(ledger, agent, turn):
    start_review(ledger)
    scanner = agent(turn, say(sarif(results=[])))
    status = drive(ledger, "r", Executor(scanner.command, "lint"))
    assert outcomes(ledger, "r/lineages/lint")[1:] == ["scanned"]
    assert status["verdict"] == "UNKNOWN"


def test_a_clean_scan_passes(ledger):
    start_review(ledger)
    status = drive(ledger, "r", Executor(say(sarif(results=[])), "lint"))
    assert (status["verdict"], status["next"]["action"]) == ("PASS", "stop")


@pytest.mark.parametrize("how", ["interrupt", "pause"])
def test_a_fan_out_that_is_cut_off_goes_on_where_it_was(sh, ledger, agent, tmp_path, how):
    start_review(ledger)
    pid = tmp_path / "pid"
    quick, slow = agent(CLEAN), agent(CLEAN, hang(pid), CLEAN)
    arguments = ["drive", "r", f"--executor=a={quick.command}", f"--executor=b={slow.command}"]
    driver = spawn(sh, *arguments)
    wait_for(lambda: pid.exists() and outcomes(ledger, "r/lineages/a") == ["accepted"] * 2)
    driver.send_signal(signal.SIGINT) if how == "interrupt" else loopledger.pause(ledger, "r")
    driver.communicate()
    assert driver.returncode == (130 if how == "interrupt" else 3)
    assert "r/merged" not in [run.name for run in loopledger.runs(ledger)]

    loopledger.resume(ledger, "r")
    assert sh.json(*arguments)["verdict"] == "PASS"
    assert (len(quick.briefs), len(slow.briefs)) == (2, 3)


def test_research_fans_out(ledger):
    loopledger.start(ledger, "research", "r", {"topic": "ferries", "max_iterations": 1})
    turn = say({"type": "iteration", "status": "complete", "newInfoRatio": 1})
    status = drive(ledger, "r", Executor(turn, "a"), Executor(turn, "b"))
    assert (status["kind"], status["iterations"]) == ("merge", 2)


@pytest.mark.parametrize(
    ("run", "arguments", "message"),
    [
        ("r", ["--executor=a=true", "--executor=true"], "a label of its own"),
        ("r", ["--executor=a=true", "--executor=a=true"], "a label of its own"),
        ("r", ["--executor=a="], "needs a command"),
        ("r", ["--executor=a=true", "--model=b=large"], "no executor has that label"),
        ("r", ["--executor=true", "--timeout=soon"], "whole number of seconds"),
        ("t", ["--executor=a=true"], "only reviews and research fan out"),
    ],
)
def test_bad_usage_records_nothing(sh, ledger, run, arguments, message):
    start_review(ledger)
    loopledger.start(ledger, "task", "t", {"requirement": "Export orders"})
    assert message in sh.run("drive", run, *arguments, code=2).stderr
    assert len(list(loopledger.log(ledger))) == 3


def test_a_variable_before_one_command_is_no_label(sh, ledger):
    start_review(ledger)
    assert sh.json("drive", "r", "--executor", f"DEBUG=1 {CLEAN}")["run"] == "r"


def test_a_second_fan_out_takes_over_every_lineage(sh, ledger, tmp_path):
    start_review(ledger)
    pid = tmp_path / "pid"
    hung = [f"--executor={label}={hang(pid)}" for label in "ab"]
    first = spawn(sh, "drive", "r", *hung, "--concurrency", 1)
    wait_for(pid.exists)
    status = drive(ledger, "r", Executor(CLEAN, "a"), Executor(CLEAN, "b"))
    first.communicate()
    assert (first.returncode, status["verdict"]) == (3, "PASS")


def test_a_lineage_that_hangs_until_its_time_is_up_has_not_finished(ledger, agent):
    start_review(ledger, stop_policy="max-iterations", max_minutes=1)
    late = timedelta(0)

    def let_time_pass(update):
        nonlocal late
        late += timedelta(minutes=update["text"].startswith("step 3"))

    backend(ledger).gateway._clock = lambda: datetime.now(UTC) + late
    tired = Executor(agent(CLEAN, CLEAN, "exit 1").command, "a")
    status = drive(ledger, "r", tired, progress=let_time_pass)
    assert "minutes" in status["drive"]["lineages"]["a"]["reason"]
    assert status["verdict"] == "UNKNOWN"


def test_a_merge_stops_passing_when_a_new_lineage_is_cut_off(sh, ledger, agent, tmp_path):
    start_review(ledger)
    assert drive(ledger, "r", Executor(CLEAN, "x"))["verdict"] == "PASS"
    second = agent(say(iteration(finding("P0"))), hang(tmp_path / "pid"))
    driver = spawn(sh, "drive", "r", "--executor", f"y={second.command}")
    wait_for((tmp_path / "pid").exists)
    driver.kill()
    driver.communicate()
    sh.run("status", "r/merged", "--fail-on", "P0", code=1)
