"""Typed records: the budget, pivots, superseded results, and merges."""

import pytest

import loopledger
from loopledger import BadInput, Refused
from loopledger.recording.merges import merge


def start(ledger, *results, run="e", **settings):
    loopledger.start(
        ledger, "experiment", run, {"metric": "ms", "direction": "minimize"} | settings
    )
    for result in results:
        add(ledger, *result, run=run)


def add(ledger, metric, status, run="e", **more):
    record = {"type": "experiment", "metric": metric, "status": status} | more
    return loopledger.append(ledger, run, record)


def status(ledger):
    return loopledger.read(ledger, "e").status()


def codes(ledger):
    return {entry["code"] for entry in loopledger.audit(ledger)}


def test_the_budget_at_and_past_its_cap(ledger):
    start(ledger, (10, "keep"), (0, "crash"), max_iterations=2)
    assert status(ledger)["next"]["action"] == "continue"
    add(ledger, 9, "keep")
    assert status(ledger)["next"]["reason"] == "budget_spent"
    with pytest.raises(Refused, match="all 2 iterations"):
        add(ledger, 8, "keep")
    assert list(loopledger.log(ledger, "e"))[-1]["type"] == "refusal"
    loopledger.resume(ledger, "e", extend=1)
    add(ledger, 8, "keep")
    assert (status(ledger)["best"], status(ledger)["iterations"]) == (8, 3)
    loopledger.restart(ledger, "e")
    assert (status(ledger)["rows"], status(ledger)["next"]["reason"]) == (0, "no_baseline")


def test_only_a_keep_meets_the_target(ledger):
    start(ledger, (-5, "baseline"), (3, "discard"), direction="maximize", target=0)
    assert status(ledger)["next"]["action"] == "continue"
    add(ledger, 0, "keep")
    assert status(ledger)["next"]["reason"] == "target_met"


def test_pivots_fall_due_and_reset_nothing(ledger, tmp_path):
    start(ledger, (10, "baseline"))
    due = {}
    for streak in range(1, 11):
        add(ledger, *[(11, "discard"), (0, "crash"), (10, "keep")][streak % 3])
        if (action := status(ledger)["next"]["action"]) != "continue":
            due[streak] = action
            loopledger.append(ledger, "e", {"type": "pivot", "strategy": f"plan {streak}"})
            assert (status(ledger)["streak"], status(ledger)["next"]["action"]) == (
                streak,
                "continue",
            )
    assert due == {3: "pivot", 5: "deep_pivot", 10: "deep_pivot"}
    assert "pivot_ignored" not in codes(ledger)
    loopledger.rebuild(ledger, out=tmp_path / "out")
    log = (tmp_path / "out/e/research_log.md").read_text()
    assert "## PIVOT (Level 1) — Iteration 3" in log
    assert "## DEEP PIVOT (Level 2) — Iteration 5" in log


def test_an_ignored_pivot_is_flagged_once_the_loop_goes_on(ledger):
    start(ledger, (10, "baseline"), *[(11, "discard")] * 3)
    assert "pivot_ignored" not in codes(ledger)
    add(ledger, 5, "keep")
    assert "pivot_ignored" in codes(ledger)


def test_the_spread_of_different_ideas_is_not_noise(ledger):
    start(ledger, (100, "baseline"), (110, "discard"), (99, "keep"), (120, "discard"))
    found = status(ledger)
    assert [found[key] for key in ("noise_floor", "confidence", "confidence_band")] == [None] * 3
    assert "noise is unknown" in found["confidence_reason"]
    assert "gain_within_noise" not in codes(ledger)


def test_a_lucky_result_is_superseded(ledger):
    start(ledger, (10, "baseline"), (2, "keep"), max_iterations=1, target=3)
    add(ledger, 11, "discard", supersedes=1)
    assert [status(ledger)[key] for key in ("rows", "best", "kept", "streak")] == [2, 10, 0, 1]
    assert "result_superseded" in codes(ledger)
    with pytest.raises(Refused, match="no iteration 7"):
        add(ledger, 1, "keep", supersedes=7)


def test_retries_by_iteration(ledger):
    start(ledger)
    add(ledger, 10, "baseline", iteration=0)
    assert add(ledger, 10, "baseline", iteration=0)["replayed"]
    with pytest.raises(Refused, match="other content"):
        add(ledger, 9, "baseline", iteration=0)


def test_ideas_are_listed_once(ledger):
    start(ledger, (10, "baseline"))
    add(ledger, 12, "discard", description="Cache  it")
    add(ledger, 11, "discard", description="cache it")
    assert [(i["value"], i["times"]) for i in status(ledger)["tried"]] == [(11, 2)]


@pytest.mark.parametrize(
    "record",
    [
        {"type": "experiment", "metric": "9", "status": "keep"},
        {"type": "experiment", "status": "baseline"},
        {"type": "measured", "metric": 1, "status": "keep"},
        {"type": "pivot"},
    ],
)
def test_bad_records(ledger, record):
    start(ledger)
    with pytest.raises(BadInput):
        loopledger.append(ledger, "e", record)


def test_a_merge_is_a_leaderboard(ledger):
    start(ledger, (100, "baseline"), (50, "keep"), run="slow")
    start(ledger, (50, "baseline"), (40, "keep"), run="fast")
    start(ledger, run="idle")
    merged = merge(ledger, "slow", "fast", "idle", into="all")
    board = merged.status()["leaderboard"]
    assert [(s["rank"], s["run"], s["baseline"], s["change_percent"]) for s in board] == [
        (1, "fast", 50, -20),
        (2, "slow", 100, -50),
        (None, "idle", None, None),
    ]
    assert "| 1 | fast | 50 | 40 |" in str(merged)


@pytest.mark.parametrize("other", [{"metric": "mb"}, {"direction": "maximize"}])
def test_unlike_metrics_are_not_merged(ledger, other):
    start(ledger, (1, "baseline"), run="a")
    start(ledger, (1, "baseline"), run="b", **other)
    with pytest.raises(Refused, match="the metrics differ"):
        merge(ledger, "a", "b", into="all")


@pytest.mark.parametrize(("metric", "status"), [(None, "crash"), (5, "checks_failed")])
def test_a_failure_superseded_by_a_keep_is_flagged(ledger, metric, status):
    loopledger.start(ledger, "experiment", "e", {"metric": "ms", "direction": "minimize"})
    keep = {"type": "experiment", "metric": 5, "status": "keep"}
    failure = keep | {"metric": metric, "status": status}
    loopledger.append(ledger, "e", keep | {"metric": 9}, failure, keep | {"supersedes": 1})
    found = {entry["code"]: entry["level"] for entry in loopledger.audit(ledger)}
    assert found["result_superseded"] == "warning"
