"""The executor changes files; the ledger measures them, and undoes what it may."""

import subprocess

import pytest

import loopledger
from loopledger.driving.driving import drive
from loopledger.measuring.setup import start_experiment
from tests.drive.support import hang, outcomes, say, spawn, wait_for
from tests.support import write_tree

# It hangs once, if asked to by a file outside the repository.
BENCH = """\
if [ -e ../slow ] && grep -q 4 src/cost; then rm ../slow; sleep 600; fi
echo "METRIC ms=$(cat src/cost)"
"""


@pytest.fixture
def repo(tmp_path):
    folder = write_tree(tmp_path / "repo", {"src/cost": "10\n", "bench.sh": BENCH, "notes": "a\n"})
    subprocess.run(["git", "init", "-q"], cwd=folder, check=True)
    commit(folder)
    return folder


def commit(folder):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for arguments in (["add", "."], [*identity, "commit", "-qm", "Work"]):
        subprocess.run(["git", *arguments], cwd=folder, check=True)


def start(ledger, repo, **more):
    settings = {"metric": "ms", "direction": "minimize", "target": 5, "evaluator": "sh bench.sh"}
    start_experiment(ledger, "r", settings | more, folder=repo, write_set=["src"])


def change(cost, *before):
    described = {"type": "change", "description": f"cost {cost}", "metric": 0}
    return f"echo {cost} > src/cost\n" + say(*before, described)


def test_changes_are_measured_and_discards_undone(ledger, repo, agent):
    start(ledger, repo)
    pivot = {"type": "pivot", "strategy": "cache"}
    worker = agent(
        change(8),
        "touch src/junk\n" + change(9),
        change(11),
        change("oops"),
        "cat src/cost > ../found; ls src >> ../found\n" + change(4),
        change(4, pivot),
    )
    news = []
    status = drive(ledger, "r", worker.command, progress=news.append)
    steps = [one["text"] for one in news if one["stage"] == "done"]
    assert steps[1:3] == [
        "step 2 kept: ms 8, better than 10, confirmed",
        "step 3 discarded: ms 9, no better than 8",
    ]
    assert steps[4].startswith("step 5 crashed: the evaluator printed neither")
    assert (status["baseline"], status["best"], status["rows"]) == (10, 4, 6)
    assert (status["kept"], status["crashed"], status["pivots"]) == (2, 1, 1)
    assert status["drive"]["reason"] == "target_met"
    assert (repo.parent / "found").read_text() == "8\ncost\n"
    assert [idea["outcome"] for idea in worker.facts(3)["tried"]] == ["keep", "discard", "discard"]
    assert "a pivot is due" in worker.briefs[5]


def held(repo, news, path):
    ref = next(one["text"].split()[-1] for one in news if "git keeps" in one["text"])
    return subprocess.check_output(["git", "show", f"{ref}:{path}"], cwd=repo, text=True)


def test_undoing_goes_back_to_the_uncommitted_work_that_the_baseline_saw(ledger, repo, agent):
    (repo / "src/draft").write_text("mine")
    start(ledger, repo, max_iterations=1)
    drive(ledger, "r", agent("rm src/draft\n" + change(12)).command)
    assert [(repo / "src" / name).read_text() for name in ("cost", "draft")] == ["10\n", "mine"]


def test_work_since_the_last_keep_is_held_and_nothing_is_undone(ledger, repo, agent):
    start(ledger, repo, max_iterations=1)
    loopledger.measure(ledger, "r")
    (repo / "src/draft").write_text("mine")
    worker, news = agent("rm src/draft\n" + change(12)), []
    drive(ledger, "r", worker.command, progress=news.append)
    assert (repo / "src/cost").read_text() == "12\n"
    assert "not as last kept" in news[0]["text"]
    assert "Nothing is undone for you" in worker.briefs[0]
    assert held(repo, news, "src/draft") == "mine"


def test_no_executor_is_told_to_put_back_a_persons_edit(ledger, repo, agent):
    start(ledger, repo)
    loopledger.measure(ledger, "r")
    (repo / "notes").write_text("mine")
    worker = agent(change(1))
    with pytest.raises(loopledger.BadInput, match=r"nothing was driven.*: notes"):
        drive(ledger, "r", worker.command)
    assert worker.briefs == []


def test_what_an_executor_is_told_to_put_back_is_held_first(ledger, repo, agent):
    start(ledger, repo)
    worker = agent("echo meanwhile > notes\n" + change(1), "git restore notes\n" + change(1))
    news = []
    assert drive(ledger, "r", worker.command, progress=news.append)["best"] == 1
    assert held(repo, news, "notes") == "meanwhile\n"


def test_a_keep_leaves_the_tree_clean_for_the_next_driver_and_a_persons_edit_does_not(
    ledger, repo, agent
):
    start(ledger, repo)
    worker = agent(change(8), change(9))
    drive(ledger, "r", worker.command, max_steps=2)
    drive(ledger, "r", worker.command, max_steps=1)
    assert (repo / "src/cost").read_text() == "8\n"
    (repo / "src/draft").write_text("mine")
    drive(ledger, "r", worker.command, max_steps=1)
    assert (repo / "src/draft").read_text() == "mine"


def test_a_write_outside_the_set_goes_back_to_the_executor_and_is_left_alone(ledger, repo, agent):
    start(ledger, repo)
    worker = agent("echo b > notes\n" + change(1))
    status = drive(ledger, "r", worker.command)
    assert (status["drive"]["ending"], status["best"]) == ("failed", 10)
    assert "outside the write set" in worker.briefs[1]
    assert ((repo / "notes").read_text(), (repo / "src/cost").read_text()) == ("b\n", "10\n")


def test_a_baseline_that_cannot_be_measured_fails_the_run(ledger, repo, agent):
    start(ledger, repo, evaluator="exit 9")
    worker = agent(change(1))
    assert drive(ledger, "r", worker.command)["drive"]["ending"] == "failed"
    assert (outcomes(ledger), worker.briefs) == (["error"] * 3, [])


def kill_when(sh, worker, condition):
    driver = spawn(sh, "drive", "r", "--executor", worker.command)
    wait_for(condition)
    driver.kill()
    driver.communicate()


def test_a_measurement_that_was_killed_is_taken_again_without_the_executor(sh, ledger, repo, agent):
    start(ledger, repo)
    slow, worker = repo.parent / "slow", agent(change(4))
    slow.touch()
    kill_when(sh, worker, lambda: not slow.exists())
    status = drive(ledger, "r", worker.command)
    assert (status["best"], status["rows"], len(worker.briefs)) == (4, 2, 1)
    assert status["last"]["description"] == "cost 4"


def test_the_half_made_change_of_a_killed_driver_is_held_and_undone(sh, ledger, repo, agent):
    start(ledger, repo)
    pid = repo.parent / "pid"
    worker, news = agent("echo half > src/half\n" + hang(pid), change(4)), []
    kill_when(sh, worker, pid.exists)
    assert drive(ledger, "r", worker.command, progress=news.append)["best"] == 4
    assert not (repo / "src/half").exists()
    held = f"{news[0]['text'].split()[-1]}:src/half"
    assert subprocess.check_output(["git", "show", held], cwd=repo) == b"half\n"
    assert loopledger.verify(ledger)["ok"]


def test_a_commit_since_the_last_keep_is_not_reverted(ledger, repo, agent):
    start(ledger, repo)
    worker = agent(change(12))
    drive(ledger, "r", worker.command, max_steps=1)
    (repo / "src/draft").write_text("mine")
    commit(repo)
    assert drive(ledger, "r", worker.command, max_steps=1)["rows"] == 2
    assert (repo / "src/draft").read_text() == "mine"


def test_an_edit_while_the_question_waits_is_not_undone(ledger, repo, agent):
    start(ledger, repo, max_iterations=1)
    worker, draft = agent(change(12)), repo / "src/draft"
    drive(ledger, "r", worker.command, confirm=lambda _: draft.write_text("mine") > 0)
    assert draft.read_text() == "mine"
    assert "Nothing is undone for you" in worker.briefs[0]


def test_git_keeps_what_is_undone_without_a_measurement(ledger, repo):
    start(ledger, repo)
    news = []
    drive(ledger, "r", "echo half > src/half; exit 1", max_steps=2, progress=news.append)
    [warning] = [one["text"] for one in news if one["stage"] == "warning"]
    assert not (repo / "src/half").exists()
    held = f"{warning.split()[-1]}:src/half"
    assert subprocess.check_output(["git", "show", held], cwd=repo) == b"half\n"


def test_after_a_kill_edits_that_reach_outside_the_set_are_a_persons(sh, ledger, repo, agent):
    start(ledger, repo)
    pid = repo.parent / "pid"
    worker = agent(hang(pid), "exit 1")
    kill_when(sh, worker, pid.exists)
    write_tree(repo, {"src/draft": "mine", "notes": "mine"})
    with pytest.raises(loopledger.BadInput, match="outside the write set"):
        drive(ledger, "r", worker.command, max_steps=1)
    assert (repo / "src/draft").read_text() == "mine"
