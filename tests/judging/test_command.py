import json
import os
import subprocess

import pytest

import loopledger
from tests.drive.support import finding, iteration, payloads, say, start_review
from tests.judging.support import doubted, pairs
from tests.merging.builders import events, only, status
from tests.merging.test_research import COST, research
from tests.support import BIN

SAME = {"same": True}


@pytest.fixture
def ledger(sh):
    with loopledger.Ledger(sh.folder / ".loopledger") as opened:
        yield opened


def test_pairs_are_counted_bounded_batched_and_asked_once(ledger, judge):
    pairs(ledger, 25)
    before = events(ledger)
    assert loopledger.judge(ledger, "m", dry_run=True)["open_pairs"] == 25
    assert events(ledger) == before
    assert loopledger.judge(ledger, "m", judge.saying(SAME), max_questions=2)["open"] == 23
    assert loopledger.judge(ledger, "m", judge.saying(SAME))["answered"] == 23
    assert (len(judge.briefs), len({one["id"] for one in judge.asked})) == (3, 25)
    assert len(loopledger.findings(ledger, "m")) == 25
    assert '"judge"' in loopledger.export_findings(ledger, "m", format="csv").splitlines()[1]
    log = json.loads(loopledger.export_findings(ledger, "m", format="sarif"))
    assert log["runs"][0]["results"][0]["properties"]["joinedBy"] == ["judge"]


@pytest.mark.parametrize("replies", [[{"same": "yes"}], [{"same": 1}], [SAME, {"same": False}]])
def test_an_unclear_answer_joins_nothing(ledger, judge, replies):
    pairs(ledger)
    assert loopledger.judge(ledger, "m", judge.saying(*replies))["open"] == 1


def test_a_broken_line_costs_only_its_own_question(ledger, judge):
    pairs(ledger, 3)
    result = loopledger.judge(ledger, "m", judge.saying(SAME) + "| sed '2s/true.*//'")
    assert (result["answered"], result["open"]) == (2, 1)


def test_three_failures_in_a_row_end_it_and_no_command_is_stored(ledger):
    pairs(ledger, 70)
    assert loopledger.judge(ledger, "m", "KEY=hunter2 false")["asked"] == 60
    assert "hunter2" not in json.dumps(list(loopledger.log(ledger)))


def test_exit_codes(sh, ledger, judge):
    pairs(ledger)
    assert "--executor" in sh.run("judge", "m", code=2).stderr
    assert sh.run("judge", "m", "--dry-run").stdout.startswith("m: 1 pair open")
    slow = sh.json("judge", "m", "--executor", "sleep 600", "--timeout", "1", code=1)
    assert slow["problem"] == "timed out after 1 s"
    sh.run("judge", "m", "--executor", f"ash={judge.saying(SAME)}")
    assert only(ledger, "m")["joined"][0]["why"] == "ash: so it reads"


def test_a_person_answers_at_a_terminal(sh, ledger, tmp_path):
    pairs(ledger, 3)
    runs = [doubted(ledger, tmp_path, f"Found one P0 in {run}\x1b[2J.\n", run) for run in "xyz"]
    loopledger.merge(ledger, "m", *runs, into="m")
    typed = "n\nold news\ny\nwhat\nP0 Cart is lost\ncart.py:3\n\n\ny\n\nmaybe\ny\none fix\nn\n\nq\n"
    ours, theirs = os.openpty()
    os.write(ours, typed.encode())
    command = [BIN / "loopledger", "judge", "m", "--json"]
    done = subprocess.run(command, cwd=sh.folder, env=sh.env, stdin=theirs, capture_output=True)
    os.close(ours)
    os.close(theirs)
    result = json.loads(done.stdout)
    assert (done.returncode, result["answered"], result["verdict"]) == (1, 4, "FAIL")
    assert (result["open_passages"], result["open_pairs"], b"\x1b" in done.stderr) == (1, 1, False)
    assert [one["action"] for one in payloads(ledger, "m", "ruling")] == [
        "dismiss",
        "link",
        "unlink",
    ]
    assert [one["lifted"]["by"] for one in status(ledger, "m")["lifted_doubts"]] == ["person"] * 2


def test_a_person_can_join_research(ledger):
    research(ledger, "a", [COST], [], ["The proxy caches product images"])
    research(ledger, "b", [COST], [], ["The proxy does not cache product images"])
    loopledger.merge(ledger, "a", "b", into="m")
    assert loopledger.judge(ledger, "m", person=lambda question: SAME)["open"] == 0
    assert [join["by"] for join in only(ledger, "m")["joined"]] == ["person"]


def test_drive_asks_the_judge_before_it_reports(sh, ledger, judge):
    start_review(ledger, max_iterations=1)
    team = [
        f"--executor={label}={say(iteration(finding('P1', title)))}"
        for label, title in (("a", "Refund skips a check"), ("b", "Euros are paid for yen"))
    ]
    result = sh.json("drive", "r", *team, "--judge", judge.saying(SAME), "--out", "out")
    assert (result["active"]["P1"], result["drive"]["judge"]["answered"]) == (1, 1)
    assert "joined by judge" in (sh.folder / result["drive"]["report"] / "dashboard.md").read_text()
    assert [one["executor"] for one in loopledger.reviewers(ledger)] == ["a", "b"]
    assert all(one["seconds"] > 0 and not one["claimed"] for one in result["reviewers"])
