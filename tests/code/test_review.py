"""`review`, the end of a drive with open blockers, and the recipe for CI."""

import json
import re
import shutil
import subprocess

import pytest
import yaml

import loopledger
from loopledger.reducers.review.rules import DIMENSIONS
from tests.code.support import CART, finding, iteration
from tests.drive.support import Agent, say
from tests.judging.support import REFUND, Judge
from tests.support import ROOT

BLOCKER = finding("F1", "shop/cart.py:10", "P0")


def answer(*found, **more):
    return say(iteration(1, *found, dimensions=DIMENSIONS, **more))


@pytest.fixture
def agent(tmp_path_factory):
    return lambda *turns: Agent(tmp_path_factory.mktemp("agent") / "it", *turns)


@pytest.fixture
def branch(repo):
    repo.git("switch", "-c", "topic/tax")
    repo.commit({"shop/cart.py": CART + "TAX = 1\n"})
    return repo


def review(repo, *agents, **options):
    return loopledger.review(repo.ledger, *(one.command for one in agents), **options)


def test_an_open_blocker_ends_a_drive_until_the_code_changes(repo, agent):
    reviewer = agent(*[answer(BLOCKER)] * 3, answer(resolvedFindings=["F1"]))
    repo.start()
    for _ in range(2):
        status = loopledger.drive(repo.ledger, "r", reviewer.command)
        assert (status["drive"]["ending"], status["next"]["action"]) == ("finished", "blocked")
        assert (status["verdict"], len(reviewer.briefs)) == ("FAIL", 3)
    assert "adjudication" in reviewer.facts(2)["next"]["advice"]
    assert "Fix or disprove" not in "".join(reviewer.briefs)
    repo.write({"shop/cart.py": CART.replace("* 4\n", "\n")})
    status = loopledger.drive(repo.ledger, "r", reviewer.command)
    assert (status["state"], status["verdict"]) == ("closed", "PASS")


def test_passes_that_still_find_something_go_on(repo, agent):
    more = [finding(f"G{n}", f"shop/cart.py:{n}0", title=t) for n, t in ((3, "Slow"), (5, "Leak"))]
    reviewer = agent(answer(BLOCKER), answer(), answer(more[0]), answer(more[1]), answer())
    repo.start()
    assert loopledger.drive(repo.ledger, "r", reviewer.command)["active"]["P1"] == 2


def test_each_version_of_a_branch_is_reviewed_once(branch, agent):
    reviewer, name = agent(answer(BLOCKER)), f"topic/tax@{branch.git('rev-parse', 'HEAD')[:7]}"
    first = review(branch, reviewer, fail_on="P1")
    assert (first["run"], first["review"]["base"]) == (f"{name}/merged", "main")
    assert first["review"]["failures"] == ["the verdict is FAIL, with 1 P0, 0 P1, 0 P2 open"]
    assert first["next"]["advice"].startswith("Fix the open blockers")
    assert f"{name}/merged" in str(loopledger.read(branch.ledger, name))
    assert reviewer.facts(0)["changed_files"] == ["shop/cart.py"]
    assert review(branch, reviewer)["run"] == first["run"]
    assert len(reviewer.briefs) == 3
    assert review(branch, reviewer, again=True)["run"] == f"{name}.2/merged"
    branch.write({"shop/new.py": "N = 1\n"})
    edited = review(branch, reviewer)
    assert edited["run"].startswith(f"{name}+")
    assert edited["review"]["earlier"] == {"base": None, "branch": f"{name}.2/merged"}
    branch.git("switch", "--detach", branch.commit())
    assert review(branch, reviewer)["run"].startswith("detached@")


def test_a_review_from_a_subfolder_is_of_the_whole_branch(branch, agent, monkeypatch):
    branch.commit({"tools/build.py": "FAST = 1\n"})
    monkeypatch.chdir("tools")
    review(branch, reviewer := agent(answer()))
    assert [name.rpartition("/")[2] for name in reviewer.facts(0)["changed_files"]] == [
        "cart.py",
        "build.py",
    ]


def test_other_executors_never_get_an_old_result(branch, agent):
    lenient, strict = agent(answer()), agent(answer(BLOCKER))
    assert review(branch, lenient)["verdict"] == "PASS"
    assert review(branch, strict)["verdict"] == "FAIL"
    both = review(branch, lenient, strict)
    assert [one["label"] for one in both["lineages"]] == ["agent", "agent-2"]


def test_the_brief_has_what_a_person_dismissed_in_the_changed_files(branch, agent):
    reviewer = agent(answer(BLOCKER, finding("F2", "tools/build.py:1", title="Build is slow")))
    run = review(branch, reviewer)["run"]
    loopledger.dismiss(branch.ledger, run, "F1", "F2", reason="meant")
    branch.commit({"shop/cart.py": CART + "TAX = 2\n"})
    review(branch, reviewer)
    assert reviewer.facts(-1)["dismissed_before"] == [
        {"title": "Defect F1", "file": "shop/cart.py:10", "reason": "tester: meant"}
    ]


def test_with_a_verifier_only_signed_dismissals_count(branch, agent, tmp_path_factory):
    key, reviewer = tmp_path_factory.mktemp("key") / "key", agent(answer(BLOCKER))
    gate = {"fail_on": "P0", "verifiers": loopledger.keygen("example.org/team", out=key)}
    run = review(branch, reviewer)["run"]
    loopledger.dismiss(branch.ledger, run, "F1", reason="meant")
    assert review(branch, reviewer, fail_on="P0")["review"]["failures"] == []
    assert review(branch, reviewer, **gate)["review"]["failures"]
    review(branch, reviewer, again=True, **gate)
    assert "dismissed_before" not in reviewer.facts(-1)


def test_a_review_is_taken_up_again_on_either_store(branch, agent, location):
    reviewer = agent(answer(BLOCKER))
    with loopledger.Ledger(location) as ledger:
        first, second = (loopledger.review(ledger, reviewer.command) for _ in range(2))
    assert (second["run"], second["verdict"], len(reviewer.briefs)) == (first["run"], "FAIL", 3)


def test_a_failed_executor_is_tried_again(branch, agent):
    reviewer = agent(*["exit 7"] * 3, answer())
    assert review(branch, reviewer, fail_on="P0")["review"]["failures"]
    assert review(branch, reviewer, fail_on="P0")["review"]["failures"] == []


def test_a_reviewer_that_mends_the_code_earns_no_pass_for_the_commit(branch, agent):
    mend = "echo 'A = 1' > shop/cart.py; " + answer(resolvedFindings=["F1"])
    reviewer = agent(answer(BLOCKER), mend)
    status = review(branch, reviewer, fail_on="P1")
    assert status["verdict"] == "PASS"
    assert "changed meanwhile: shop/cart.py" in status["review"]["failures"][0]
    branch.git("restore", ".")
    assert not review(branch, reviewer)["review"]["reused"]


def test_with_nothing_to_review_it_says_what_to_give(repo, agent, sh):
    reviewer = agent(answer())
    for options, said in (
        ([], "--target ."),
        (["--base", "nowhere"], "names no commit"),
        (["--target", "shpo"], "not a file or folder"),
    ):
        assert said in sh.run("review", "--executor", "true", *options, code=2).stderr
    assert not sh.location.exists()
    done = sh.run("review", "--executor", reviewer.command, "--target", "shop", "--fail-on", "P1")
    assert "reviewing all of shop" in done.stderr
    assert "PASS" in done.stdout


def test_the_recipe_gates_two_branches_on_one_ledger(repo, sh, tmp_path_factory):
    if not shutil.which("jq"):
        pytest.skip("there is no `jq` on the PATH")
    page = (ROOT / "docs/guide-gate.md").read_text("utf-8")
    steps = yaml.safe_load(re.search(r"```yaml\n(.*?)```", page, re.S)[1])["steps"]
    old = "import os\n\n"
    repo.commit({"src/app.py": old})
    bases = set()
    for name, added, code in (("bad", "print(missing)\n", 1), ("good", "print(1)\n", 0)):
        repo.git("switch", "-c", name, "main")
        repo.commit({"src/app.py": old + added})
        scratch = tmp_path_factory.mktemp("runner")
        env = sh.env | {"BASE": "main", "RUNNER_TEMP": str(scratch)}
        for step, expected in ((steps[0], 0), (steps[-1], code)):
            done = subprocess.run(["bash", "-ec", step["run"]], env=env, capture_output=True)
            assert done.returncode == expected, done.stderr
        assert ("`missing`" in (scratch / "comment.md").read_text()) == bool(code)
        assert json.loads((scratch / "review.sarif").read_text())["runs"][0]["results"]
        bases.add((scratch / "before").read_text())
    assert len(bases) == 1


def test_a_judge_is_asked_before_the_gate_and_false_citations_are_counted(
    branch, agent, tmp_path_factory
):
    advice = answer(finding("F1", "shop/nowhere.py:3", "P2"))
    reviewer = agent(say("Found one P0 in the refund path.") + advice, answer())
    judge = Judge(tmp_path_factory.mktemp("judge")).saying({"findings": [REFUND]})
    status = review(branch, reviewer, judge=judge, fail_on="P0")
    assert status["review"]["failures"] == ["the verdict is FAIL, with 1 P0, 0 P1, 1 P2 open"]
    assert [(one["raised"], one["falsely_cited"]) for one in status["reviewers"]] == [(2, 1)]


def test_the_run_that_was_fanned_out_poses_as_no_review_and_passes_no_gate(
    branch, agent, sh, tmp_path_factory
):
    run = review(branch, agent(answer(), answer()))["run"].removesuffix("/merged")
    row = next(one for one in sh.run("runs").stdout.splitlines() if f"{run} " in one)
    assert "fanned out" in row
    assert sh.run("findings").stderr == ""
    shown = sh.run("status", run, "--fail-on", "P0", code=1).stdout
    assert f"{run}/merged" in shown
    assert "continue" not in shown
    assert f"{run}/merged" in sh.run("dismiss", run, "F1", "--reason", "x", code=2).stderr
    sh.run("report", "--out", site := tmp_path_factory.mktemp("site"))
    pages = "".join(page.read_text("utf-8") for page in site.rglob("*.html"))
    assert f"its result is {run}/merged" in pages
    assert "may hide a blocker" not in pages
    assert "A blocker could be hidden" not in pages


def test_a_dismissal_shows_in_its_run_and_is_recalled_in_the_next(branch, agent, sh):
    reviewer = agent(*[answer(BLOCKER)] * 8)
    run = review(branch, reviewer)["run"]
    loopledger.dismiss(branch.ledger, run, "F1", reason="a constant")
    again = review(branch, reviewer, fail_on="P1")
    assert (again["review"]["failures"], again["next"]["action"]) == ([], "stop")
    assert "Rests on 1 dismissed P0" in " ".join(sh.run("status", run).stdout.split())
    branch.commit({"tools/build.py": "E = 6\n"})
    later = review(branch, reviewer, fail_on="P1")
    (back,) = loopledger.findings(branch.ledger, later["run"])
    assert f"dismiss {later['run']} {back['id']} " in later["review"]["failures"][-1]
    assert "one run" in sh.run("diff", run, run).stderr
