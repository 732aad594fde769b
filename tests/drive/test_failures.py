"""Failures, interruptions and rivals."""

import json
import signal
import sys

import pytest

import loopledger
from loopledger.access.handle import backend
from loopledger.driving.driving import drive
from loopledger.driving.executors import Executor
from tests.drive.support import (
    finding,
    hang,
    is_gone,
    iteration,
    outcomes,
    payloads,
    say,
    spawn,
    start_review,
    wait_for,
)

KINDS = {
    "review": {"target": "shop", "max_iterations": 1},
    "research": {"topic": "ferries"},
    "experiment": {"metric": "ms", "direction": "minimize"},
    "claims": {"question": "Does it run?"},
    "task": {"requirement": "Export orders"},
}


@pytest.mark.parametrize("kind", KINDS)
def test_three_failures_stop_any_run_even_across_drivers(ledger, agent, kind):
    loopledger.start(ledger, kind, "r", KINDS[kind])
    broken = agent("echo 'no credit left' >&2; exit 7")
    assert drive(ledger, "r", broken.command, max_steps=2)["drive"]["ending"] == "waiting"
    for _ in range(2):
        status = drive(ledger, "r", broken.command)
        assert status["drive"]["ending"] == "failed"
        assert "exited with 7: no credit left" in status["drive"]["reason"]
        assert status["next"]["action"] in ("stop", "blocked")
        assert outcomes(ledger) == ["error"] * 3

    loopledger.resume(ledger, "r")
    drive(ledger, "r", broken.command)
    assert len(broken.briefs) == 6


def test_a_success_resets_the_count_and_failures_spend_no_budget(ledger, agent):
    start_review(ledger, max_iterations=2)
    flaky = agent(*["exit 1", "exit 1", say(iteration())] * 2)
    status = drive(ledger, "r", flaky.command)
    assert (status["iterations"], status["verdict"], len(flaky.briefs)) == (2, "PASS", 6)


def test_bad_output_gets_one_more_try_with_the_error(ledger, agent):
    start_review(ledger)
    sloppy = agent(say(iteration(status="finished")))
    assert drive(ledger, "r", sloppy.command)["verdict"] == "UNKNOWN"
    assert [one["failure"] for one in payloads(ledger, "r", "attempt")] == [False, True] * 3
    assert "# Try again" not in sloppy.briefs[0]
    assert "Invalid enum value 'finished'" in sloppy.briefs[1]
    assert [row["status"] for row in payloads(ledger, "r", "record")] == ["error"] * 3


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("command", ["cat", say({"type": "note", "text": "thinking"})])
def test_an_executor_that_moves_nothing_cannot_go_on_forever(ledger, kind, command):
    loopledger.start(ledger, kind, "r", KINDS[kind])
    assert drive(ledger, "r", command)["drive"]["ending"] == "failed"
    assert outcomes(ledger) == ["rejected"] * 6


def test_an_executor_may_report_its_own_failure(ledger):
    start_review(ledger)
    status = drive(ledger, "r", say(iteration(status="error")))
    assert (status["drive"]["ending"], outcomes(ledger)) == ("failed", ["error"] * 3)


P0 = iteration(finding("P0"))
LOSSES = {
    "invalid": say(P0 | {"status": "finished"}),
    "cut short": say(json.dumps(P0)[:-20]),
    "python": say(repr(P0)),
    "outside the record": say(iteration(), finding("P0")),
    "beside a good record": say(iteration(), json.dumps(P0)[:-1] + ",}"),
    "key twice": say(json.dumps(P0)[:-1] + ', "findingDetails": []}'),
    "two iterations": say(iteration(), P0),
    "too long": say(json.dumps(P0)[:-1] + ', "focus": "')[:-1]
    + " | tr -d '\\n'; head -c 1100000 /dev/zero | tr '\\0' x; echo '\"}'",
    "prose": say("## Findings", "### P0: Refund skips the currency check", "shop/refund.py:88"),
    "crashed": say(P0) + "exit 3",
    "timed out": say(P0) + "sleep 600",
    "with a null": say(P0 | {"focus": None}) + "exit 3",
}


@pytest.mark.parametrize("turn", LOSSES.values(), ids=LOSSES)
def test_a_p0_in_output_that_was_not_taken_never_ends_in_pass(ledger, agent, turn):
    start_review(ledger)
    forgetful = agent(turn, say(iteration()))
    timeout = 3 if "sleep" in turn else None
    status = drive(ledger, "r", Executor(forgetful.command, timeout=timeout))
    assert (status["state"], status["verdict"]) == ("closed", "UNKNOWN")
    assert "Refund skips the currency check" in status["doubts"][0]
    assert forgetful.facts(1)["refused_findings"][0]["severity"] == "P0"


def test_a_corrected_answer_settles_the_doubt(ledger, agent):
    start_review(ledger, max_iterations=2)
    status = drive(ledger, "r", agent(say(json.dumps(P0)[:-1]), say(P0)).command)
    assert (status["verdict"], status["complete"], status["active"]["P0"]) == ("FAIL", True, 1)


@pytest.mark.parametrize(
    "record",
    [
        iteration(status="finished", summary="Critical: refunds skip a check. Do not merge."),
        {"type": "note", "text": "[P0] Refund skips the currency check"},
        {"type": "result", "result": "## Critical\n- [P0] Refund skips the currency check"},
    ],
)
def test_the_alarm_reads_the_records_that_were_not_taken(ledger, agent, record):
    start_review(ledger)
    [doubt] = drive(ledger, "r", agent(say(record), say(iteration())).command)["doubts"]
    assert doubt.startswith("the refused text of event")


LOGGED = {"severity": "ERROR", "message": "quota exceeded"}
REWORDED = iteration(finding("P0", "Currencies are never compared"))


@pytest.mark.parametrize(
    "turns",
    [
        (say(LOGGED) + "exit 1", say(iteration())),
        (say(json.dumps(P0)[:-1]), say(REWORDED)),
    ],
)
def test_a_line_of_a_log_or_a_retry_in_other_words_is_only_a_doubt(ledger, agent, turns):
    start_review(ledger, max_iterations=1)
    status = drive(ledger, "r", agent(*turns).command)
    assert (outcomes(ledger)[-1], status["complete"]) == ("accepted", False)
    assert "critical" not in {entry["level"] for entry in loopledger.audit(ledger, "r")}


def test_prose_without_a_blocker_leaves_no_doubt(ledger, agent):
    start_review(ledger)
    chatty = agent(say("I found no P0 and no P1."), say(iteration()))
    assert drive(ledger, "r", chatty.command)["verdict"] == "PASS"


def test_credentials_in_failed_output_are_masked(ledger):
    start_review(ledger)
    token = "ghp_" + "a1B2" * 9
    drive(ledger, "r", say(f"using {token}") + f"echo {token} >&2; exit 1", max_steps=1)
    stored = list(backend(ledger).chain.run_events("r"))
    assert any(b"using " in event.body for event in stored)
    assert not any(token.encode() in event.data + event.body for event in stored)


def test_a_time_out_ends_the_process_group(ledger, tmp_path):
    start_review(ledger)
    drive(ledger, "r", Executor(hang(tmp_path / "pid"), timeout=3), max_steps=1)
    wait_for(lambda: is_gone(tmp_path / "pid"))
    assert payloads(ledger, "r", "record") == [
        {"type": "iteration", "iteration": 1, "status": "timeout"}
    ]


@pytest.mark.parametrize(
    ("number", "code"),
    [(signal.SIGINT, 130), (signal.SIGTERM, 130), (signal.SIGHUP, 130), (signal.SIGKILL, -9)],
)
def test_the_same_command_goes_on_after_a_signal(sh, ledger, agent, tmp_path, number, code):
    start_review(ledger)
    pid = tmp_path / "pid"
    reviewer = agent(say(iteration(finding("P2"))), hang(pid), say(iteration()))
    driver = spawn(sh, "drive", "r", "--executor", reviewer.command)
    wait_for(pid.exists)
    driver.send_signal(number)
    assert "Traceback" not in driver.communicate()[1]
    assert driver.returncode == code
    wait_for(lambda: is_gone(pid))

    status = drive(ledger, "r", reviewer.command)
    assert (status["verdict"], status["active"]["P2"]) == ("PASS", 1)
    rows = [(row["iteration"], row["status"]) for row in payloads(ledger, "r", "record")]
    assert rows == [(1, "complete"), (2, "complete")]


def test_a_second_driver_fences_out_the_first(sh, ledger, agent, tmp_path):
    start_review(ledger)
    pid = tmp_path / "pid"
    first = spawn(sh, "drive", "r", "--executor", agent(hang(pid)).command)
    wait_for(pid.exists)
    status = drive(ledger, "r", say(iteration()))
    assert "another writer has taken 'r' over" in first.communicate()[1]
    assert (first.returncode, status["verdict"]) == (3, "PASS")
    wait_for(lambda: is_gone(pid))
    assert outcomes(ledger) == ["accepted"] * 2


@pytest.mark.parametrize(("command", "ending"), [("pause", "paused"), ("resume", "fenced_out")])
def test_a_late_answer_is_refused_and_a_pause_stands(sh, ledger, agent, command, ending):
    start_review(ledger)
    meddle = f"{sh.env['PATH'].split(':')[0]}/loopledger --ledger {sh.location} {command} r >&2\n"
    reviewer = agent(say(P0) + meddle)
    status = drive(ledger, "r", reviewer.command)
    assert (status["drive"]["ending"], status["iterations"]) == (ending, 0)
    assert any("refused P0" in doubt for doubt in status["doubts"])
    if command == "pause":
        assert "resume r" in sh.run("drive", "r", "--executor", reviewer.command, code=3).stderr
        assert (sh.json("status", "r")["state"], len(reviewer.briefs)) == ("paused", 1)


def test_confirm_asks_between_steps(sh, ledger, agent):
    start_review(ledger, stop_policy="max-iterations")
    reviewer = agent(say(iteration()))
    done = sh.run("drive", "r", "--executor", reviewer.command, "--confirm", stdin="y\nn\n", code=1)
    assert (done.stderr.count("Go on?"), len(reviewer.briefs)) == (2, 2)
    assert sh.json("status", "r")["state"] == "running"


@pytest.mark.skipif(sys.platform != "linux", reason="other groups are found through /proc")
def test_a_child_in_a_group_of_its_own_ends_with_the_executor(ledger, agent, tmp_path):
    start_review(ledger)
    pid = tmp_path / "pid"
    child = agent(hang(pid)).command
    wrapper = f"timeout 90 {child} & until [ -e {pid} ]; do sleep 0.02; done"
    drive(ledger, "r", wrapper + "; exit 1", max_steps=1)
    wait_for(lambda: is_gone(pid))


def test_the_executor_is_not_told_how_to_reach_the_ledger(location, tmp_path, monkeypatch):
    monkeypatch.setenv("LOOPLEDGER", str(location))
    monkeypatch.setenv("PGPASSWORD", "word")
    seen = tmp_path / "seen"
    command = f'echo "$LOOPLEDGER:$PGPASSWORD" > {seen}; exit 1'
    with loopledger.Ledger() as ledger:
        start_review(ledger)
        drive(ledger, "r", command, max_steps=1, out=tmp_path / "out")
    assert seen.read_text() == (":\n" if "://" in str(location) else ":word\n")
