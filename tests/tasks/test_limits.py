"""Every limit, at its value and just past it."""

import pytest

import loopledger
from tests.tasks.support import (
    PROBE,
    Task,
    begin,
    deliver,
    finish,
    node,
    replan,
    retry,
    stop,
    usage,
    verify,
)


def test_probes(ledger):
    task = Task(ledger).add(PROBE, PROBE)
    assert task.status["brakes"]["probes"] == {"spent": 2, "limit": 2}
    assert task.refusal(PROBE) == "probes_spent"
    assert task.codes == {"brake_held"}


def test_replans(ledger):
    task = Task(ledger).planned().add(replan(node("D")), replan(node("E")))
    assert task.next == ("continue", "begin_node", "A")
    assert task.refusal(replan(node("F"))) == "replans_spent"


def test_splitting_a_parent_again_is_a_replan_and_a_third_is_a_major_conflict(ledger):
    task = Task(ledger).planned(node("P"), node("A", "P"), node("Z"))
    task.add(*finish("A"), verify("P", False))
    assert task.next == ("continue", "split_parent", "P")
    assert task.refusal(verify("P")) == task.refusal(begin("Z")) == "out_of_order"
    for child in "BC":
        task.add(replan(node(child, "P")), *finish(child), verify("P", False))
    assert task.status["brakes"]["retries"] == {}
    assert task.next == ("blocked", "major_conflict", "P")
    assert task.refusal(replan(node("D", "P"))) == "replans_spent"
    task.add({"type": "give_up", "node": "P", "reason": "the user says so"})
    assert task.next == ("continue", "begin_node", "Z")


@pytest.mark.parametrize("limit", [1, 2, 3])
def test_retries(ledger, limit):
    task = Task(ledger, retry=limit).planned().add(begin("A"), verify("A", False))
    for number in range(limit):
        assert task.next == ("continue", "retry_node", "A")
        task.add(retry("A", f"way {number}"), verify("A", False))
    assert task.marks["A"] == "failed"
    assert task.next == ("continue", "begin_node", "B")
    assert task.refusal(retry("A", "one more way")) == "retries_spent"
    assert task.refusal(begin("A")) == task.refusal(verify("A")) == "out_of_order"


def test_a_retry_needs_a_new_method(ledger):
    task = Task(ledger).planned().add(begin("A", "Use a join"), verify("A", False))
    assert task.refusal(verify("A")) == "out_of_order"
    task.add(retry("A", "use a subquery"))
    assert task.refusal(retry("A", " use a  JOIN.")) == "method_repeated"


def test_no_edit_of_the_tree_buys_retries(ledger):
    task = Task(ledger, retry=1).planned().add(begin("A"), retry("A", "other"), verify("A", False))
    task.add(replan(remove=["A"]), replan(node("A"), node("A1", "A")), begin("A1"))
    assert task.refusal(retry("A1", "other")) == "retries_spent"


def test_one_repeated_dispatch_is_free(ledger):
    again = {"type": "redispatch", "node": "A", "reason": "timed out"}
    task = Task(ledger).planned().add(begin("A"), again)
    assert task.status["brakes"]["retries"] == {}
    assert task.refusal(again) == "redispatch_spent"


def test_tokens_let_the_current_node_finish(ledger):
    task = Task(ledger, budget=10_000).planned().add(usage(9_999), begin("A"), usage(1))
    assert task.next == ("continue", "verify_node", "A")
    task.add({"type": "output", "node": "A", "summary": "written"}, verify("A"))
    assert task.status["verdict"] == "Stopped (condition c)"
    assert task.status["recovery"]["resume"] == "loopledger resume t --extend TOKENS"
    assert task.refusal(begin("B")) == task.refusal(replan(node("D"))) == "budget_spent"
    loopledger.resume(ledger, "t")
    assert task.refusal(begin("B")) == "budget_spent"


def test_a_failure_at_the_budget_stops_instead_of_asking_for_a_retry(ledger):
    task = Task(ledger).planned().add(begin("A"), verify("A", False, tokens=80_001))
    assert task.next == ("stop", "budget_spent", "A")
    assert task.refusal(retry("A", "other")) == "budget_spent"


def test_too_few_tokens_for_the_next_node(ledger):
    task = Task(ledger).planned(node("A", estimate=500)).add(usage(79_500))
    assert task.next == ("continue", "begin_node", "A")
    assert task.add(usage(1)).next == ("stop", "budget_spent", "A")
    assert task.refusal(begin("A")) == "budget_spent"


def test_extending_grants_tokens_openly_and_nothing_else(ledger):
    task = Task(ledger).add(PROBE, PROBE).planned().add(replan(node("D")), replan(node("E")))
    task.add(usage(80_000), stop("c"))
    with pytest.raises(loopledger.Refused, match="420,000 at most"):
        loopledger.resume(ledger, "t", extend=420_001)
    loopledger.resume(ledger, "t", extend=420_000)
    assert task.next == ("continue", "begin_node", "A")
    assert "budget_extended" in task.codes
    assert task.refusal(PROBE) == "probes_spent"
    assert task.refusal(replan(node("F"))) == "replans_spent"


def test_a_restart_is_on_the_audit(ledger):
    task = Task(ledger).add(PROBE, PROBE)
    loopledger.restart(ledger, "t")
    assert task.add(PROBE).codes == {"brakes_reset"}


def test_limits_survive_a_snapshot(ledger, tmp_path):
    Task(ledger, retry=1).planned().add(begin("A"), retry("A", "other"), *[usage(1)] * 70)
    with (
        loopledger.Ledger(tmp_path / ".loopledger") as other,
        pytest.raises(loopledger.Refused, match="retry 2 of A"),
    ):
        loopledger.append(other, "t", retry("A", "third"))


@pytest.mark.parametrize(
    ("name", "given", "used"),
    [
        *(("retry", given, used) for given, used in ((0, 1), (1, 1), ("3", 3), (4, 3), ("x", 2))),
        *(("budget", given, 10_000) for given in (9_999, 10_000)),
        *(("budget", given, 500_000) for given in (500_000, 500_001)),
    ],
)
def test_settings_are_clamped(ledger, name, given, used):
    assert Task(ledger, **{name: given}).status["settings"][name] == used


def test_tokens_on_the_record_that_asks_for_work_count_first(ledger):
    task = Task(ledger, budget=10_000).planned()
    assert task.refusal(begin("A", tokens=10_000)) == "budget_spent"
    task.add(begin("A", tokens=9_999), verify("A", passed=False))
    assert task.refusal(retry("A", "another way") | {"tokens": 1}) == "budget_spent"
    task.add(retry("A", "another way"))


@pytest.mark.parametrize(("halt", "extend"), [(loopledger.pause, 0), (loopledger.close, 1)])
def test_a_run_halted_during_a_conflict_can_still_take_its_ruling(ledger, halt, extend):
    task = Task(ledger).planned().add(stop("a", needs=["a choice of format"]))
    halt(ledger, "t")
    assert task.status["recovery"]["resume"].endswith("and resume again")
    loopledger.resume(ledger, "t", extend=extend)
    assert task.status["recovery"]["required_inputs"] == ["a choice of format"]
    assert task.refusal(begin("A")) == "task_stopped"
    task.add({"type": "conflict", "conflict": "CSV or XLSX", "ruling": "CSV", "basis": "the user"})
    loopledger.resume(ledger, "t")
    assert task.next == ("continue", "begin_node", "A")


def test_a_second_delivery_cannot_quietly_pass_what_failed(ledger):
    task = Task(ledger).planned().add(*finish("A", "B", "C"), deliver(), deliver("Correct"))
    assert task.codes == set()
    assert task.add(deliver()).codes == {"self_check_softened"}
