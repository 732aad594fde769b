"""Going on until a command passes."""

import pytest

import loopledger
from loopledger import BadInput, Refused, measure, start_experiment
from tests.experiment.test_measure import levels, repository

TEST = 'echo "has $(wc -l < v) lines"; [ $(wc -l < v) -ge 6 ]\n'


def test_changes_stay_until_the_command_passes(sh, ledger, tmp_path):
    repo = repository(tmp_path / "repo", {"test.sh": TEST, "v": ""})
    sh.run("start", "experiment", "e", "--until", "sh test.sh", "--write", "v", "--folder", repo)
    step = """cat > ../brief; echo >> v; echo '{"type":"change","description":"a line"}'"""
    news = []
    status = loopledger.drive(ledger, "e", step, progress=news.append)
    assert (status["drive"]["ending"], status["iterations"]) == ("finished", 6)
    assert (repo / "v").read_text() == "\n" * 6
    assert "has 5 lines" in (tmp_path / "brief").read_text()
    assert news[-2]["text"] == "step 7 kept: the command passed"
    assert levels(ledger) == {}


def test_the_check_is_fixed_and_undo_leaves_a_failing_change(ledger, tmp_path):
    repository(tmp_path, {"test.sh": TEST, "v": ""})
    start_experiment(ledger, "e", {"until": "sh test.sh"}, folder=tmp_path, write_set=["v"])
    measure(ledger, "e")
    (tmp_path / "v").write_text("\n")
    assert measure(ledger, "e", undo=True)["undone"] == []
    loopledger.append(ledger, "e", {"type": "experiment", "metric": 1, "status": "keep"})
    assert loopledger.read(ledger, "e").status()["next"]["action"] == "continue"
    (tmp_path / "test.sh").write_text("true")
    with pytest.raises(Refused, match="evaluator changed"):
        measure(ledger, "e")


def test_a_wide_write_set_does_not_free_the_check(ledger, tmp_path):
    repository(tmp_path, {"check.sh": TEST, "v": ""})
    for run, write_set, fixed in (("a", ["."], ["check.sh"]), ("b", ["./check.sh"], [])):
        settings = {"until": "sh check.sh"}
        receipt = start_experiment(ledger, run, settings, folder=tmp_path, write_set=write_set)
        assert receipt["evaluator_files"] == fixed


def test_a_drive_that_leaves_the_command_failing_has_not_finished(sh, ledger, tmp_path):
    repo = repository(tmp_path / "repo", {"test.sh": TEST, "v": ""})
    start_experiment(ledger, "e", {"until": "sh test.sh", "max_iterations": 1}, folder=repo)
    step = """echo >> v; echo '{"type":"change","description":"a line"}'"""
    ended = loopledger.drive(ledger, "e", step)["drive"]
    assert (ended["ending"], "--extend" in ended["reason"]) == ("waiting", True)
    sh.run("resume", "e", "--extend", "9")
    assert loopledger.drive(ledger, "e", step)["drive"]["ending"] == "finished"


def test_a_pass_with_no_change_is_flagged(ledger, tmp_path):
    repo = repository(tmp_path / "repo", {"v": ""})
    start_experiment(ledger, "e", {"until": "test -e ../luck"}, folder=repo, write_set=["v"])
    assert [measure(ledger, "e")["outcome"] for _ in range(2)] == ["baseline", "discard"]
    (tmp_path / "luck").touch()
    measure(ledger, "e")
    assert loopledger.read(ledger, "e").status()["next"]["action"] == "stop"
    assert levels(ledger) == {"keep_unchanged": "warning"}
    (tmp_path / "luck").unlink()
    measure(ledger, "e")
    assert loopledger.read(ledger, "e").status()["next"]["action"] == "continue"


def test_it_takes_no_metric(ledger):
    with pytest.raises(BadInput, match="no `metric`"):
        start_experiment(ledger, "e", {"until": "true", "metric": "ms"})
