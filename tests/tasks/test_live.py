"""The order of steps, the stops, and the verdict of a live run."""

import jsonschema
import pytest

import loopledger
from tests.support import jsonl
from tests.tasks.support import (
    MINING,
    PROBE,
    SKIP,
    Task,
    begin,
    deliver,
    finish,
    gate,
    node,
    plan,
    replan,
    retry,
    stop,
    verify,
)


def test_next_leads_through_a_whole_run(ledger):
    task, schema = Task(ledger), loopledger.schema("task")
    tree = plan(node("X", priority="enhance"), node("P"), node("A", "P"), node("B", "P"))
    for expected, record in [
        (("continue", "probe", None), PROBE),
        (("continue", "mine", None), MINING),
        (("continue", "plan", None), plan(node("Q"))),
        (("blocked", "confirm_plan", "Q"), gate("adjust")),
        (("continue", "adjust_plan", "Q"), tree),
        (("blocked", "confirm_plan", "A"), gate("proceed")),
        (("continue", "begin_node", "A"), begin("A")),
        (("continue", "verify_node", "A"), {"type": "output", "node": "A", "summary": "done!"}),
        (("continue", "verify_node", "A"), verify("A")),
        (("continue", "begin_node", "B"), begin("B")),
        (("continue", "verify_node", "B"), verify("B")),
        (("continue", "parent_gate", "P"), verify("P")),
        (("continue", "begin_node", "X"), begin("X")),
        (("continue", "verify_node", "X"), verify("X")),
        (("continue", "deliver", None), deliver()),
    ]:
        assert (task.next, task.status["verdict"]) == (expected, None)
        jsonschema.validate(record, schema)
        task.add(record)
    assert task.next == ("stop", "completed", None)
    assert loopledger.close(ledger, "t")["verdict"] == "Completed"
    assert task.codes == set()


def test_planning_goes_in_order(ledger):
    task = Task(ledger)
    assert task.refusal(MINING) == task.refusal(gate("proceed")) == "out_of_order"
    task.add(SKIP, MINING | {"ambiguities": None})
    assert task.refusal(plan(node("A"))) == "mining_incomplete"
    task.add({"type": "mining", "ambiguities": []})
    for cites in ("", "scope.4", "scope.0", "ambiguities", "hunch"):
        assert task.refusal(plan(node("A", high_risk=True, cites=cites))) == "risk_uncited"
    task.add(plan(node("A", high_risk=True, cites="scope.3")))
    assert task.refusal(begin("A")) == task.refusal(deliver()) == "out_of_order"
    assert task.add(gate("proceed")).refusal(plan(node("B"))) == "out_of_order"


def test_auto_skips_the_gate(ledger):
    assert Task(ledger, auto=True).add(SKIP, MINING, plan(node("A"))).next[1] == "begin_node"


def test_work_goes_in_order(ledger):
    task = Task(ledger).planned(node("P"), node("A", "P"), node("X", "P", priority="boundary"))
    assert task.refusal(begin("X")) == "priority_order"
    assert task.refusal(begin("Q")) == "unknown_node"
    assert task.refusal(verify("P")) == "parent_gate"
    for record in (begin("P"), verify("A"), retry("A", "other"), deliver()):
        assert task.refusal(record) == "out_of_order"
    assert task.add(begin("A")).refusal(begin("X")) == "out_of_order"


def test_a_failed_child_fails_its_parent_and_the_verdict(ledger):
    task = Task(ledger).planned(node("P"), node("A", "P"), node("B", "P"))
    task.add({"type": "give_up", "node": "A", "reason": "no data"}, *finish("B"), deliver())
    assert task.marks == {"P": "failed", "A": "failed", "B": "done"}
    closed = loopledger.close(ledger, "t")
    assert (closed["verdict"], closed["unfinished"]) == ("Partially Completed", ["P", "A"])


def test_a_failed_self_check_is_not_completed(ledger):
    task = Task(ledger).planned().add(*finish(*"ABC"), deliver(failing="Usable"))
    assert task.status["verdict"] == "Partially Completed"


def test_a_replan_reopens_what_was_verified_above_it(ledger):
    task = Task(ledger).planned(node("P"), node("A", "P"), node("Z"))
    task.add(*finish("A"), verify("P"), replan(node("B", "P")))
    assert task.marks == {"P": "pending", "A": "done", "B": "pending", "Z": "pending"}
    assert task.status["nodes"][0]["conclusion"] is None


def test_children_inherit_constraints(ledger):
    nodes = node("P", constraints="no SQL"), node("Q", "P", constraints="fast"), node("A", "Q")
    assert Task(ledger).planned(*nodes).status["nodes"][2]["inherited"] == ["no SQL", "fast"]


def test_a_stop_shows_its_card_and_resumes_at_the_first_unfinished_node(ledger):
    task = Task(ledger, retry=1).planned()
    task.add(*finish("A"), begin("B"), retry("B", "other"), verify("B", False))
    task.add({"type": "give_up", "node": "B", "reason": "no rates", "needs": ["rates"]}, stop("b"))
    card = task.status["recovery"]
    assert (card["breakpoint"], card["completed_branches"]) == ("B", ["A"])
    assert card["required_inputs"] == ["rates"]
    assert (task.next, task.codes) == (("blocked", "input_missing", "C"), set())
    assert task.refusal(begin("C")) == "task_stopped"
    loopledger.resume(ledger, "t")
    assert (task.next, task.status["recovery"]) == (("continue", "begin_node", "C"), None)


def test_a_major_conflict_waits_for_a_ruling(ledger):
    task = Task(ledger).planned().add(stop("a"))
    with pytest.raises(loopledger.Refused, match="ruling"):
        loopledger.resume(ledger, "t")
    task.add({"type": "conflict", "conflict": "CSV or PDF", "ruling": "CSV", "basis": "the user"})
    loopledger.resume(ledger, "t")
    assert task.next == ("continue", "begin_node", "A")


def test_a_correction_rebuilds_one_subtree_of_a_halted_run(ledger):
    task = Task(ledger).planned().add(*finish("A", "B"))
    correction = replan(node("B1", "B"), type="correction", node="B")
    assert task.refusal(correction) == "out_of_order"
    task.add(stop("d"))
    assert task.refusal(correction | {"nodes": [node("A", "B")]}) == "outside_subtree"
    assert task.refusal(correction | {"nodes": [node("D")]}) == "outside_subtree"
    task.add(correction)
    assert task.marks == {"A": "done", "B": "pending", "B1": "pending", "C": "pending"}
    assert (task.status["brakes"]["replans"]["spent"], task.codes) == (0, {"user_correction"})


@pytest.mark.parametrize(
    "halt",
    [loopledger.pause, loopledger.close, lambda *run: loopledger.append(*run, gate("cancel"))],
)
def test_the_user_halts(ledger, halt):
    task = Task(ledger).add(SKIP, MINING, plan(node("A")))
    halt(ledger, "t")
    assert task.status["verdict"] == "Stopped (condition d)"
    assert task.status["recovery"]["breakpoint"] == "phase plan"


def chain(length):
    return [node(f"N{n}", f"N{n - 1}" if n else None) for n in range(length)]


@pytest.mark.parametrize(
    ("nodes", "records", "codes"),
    [
        ([*map(node, "ABCDEFGH")], [], set()),
        ([*map(node, "ABCDEFGHI")], [], {"tree_large"}),
        ([*map(node, "ABCDEFGH"), node("I", justification="law")], [], set()),
        (chain(2), [], {"tree_small"}),
        (chain(3), [], set()),
        (chain(4), [], {"tree_deep"}),
        ([], [{"type": "cut", "node": "A", "constraint": "no licence"}], {"cut_not_enhance"}),
        ([], [replan(node("D"), remove=["A"])], {"node_dropped"}),
        ([], [stop("b", needs=["a key"])], {"stop_unfounded"}),
        ([], [begin("A"), verify("A", by="self_check")], {"self_check_weak"}),
        ([], [replan(node("A", code=True)), *finish("A")], {"reviewer_missing"}),
        ([], [{"type": "mining", "anti_goals": []}], {"mining_thin"}),
        ([], [{"type": "assumption", "assumption": "UTF-8"}], {"alternatives_missing"}),
    ],
)
def test_other_breaches_are_only_flagged(ledger, nodes, records, codes):
    note = {"type": "note", "text": "changes nothing"}
    assert Task(ledger).planned(*nodes).add(note, *records).codes == codes


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (plan(node("A"), node("A")), "twice"),
        (plan(node("A", "B"), node("B", "A")), "lies below it"),
        (plan(node("A\n")), "id"),
        (plan(*(node(f"N{n}") for n in range(501))), "500"),
        (replan(node("D", "Q")), "not in the tree"),
        (replan(remove=[*"ABC"]), "leaves 0"),
        (replan(), "needs `nodes`"),
        (deliver() | {"self_check": []}, "Complete, Correct"),
        ({"type": "usage", "tokens": -1}, "tokens"),
    ],
)
def test_bad_input_records_nothing(ledger, record, cause):
    task = Task(ledger).planned()
    before = task.status
    with pytest.raises(loopledger.BadInput, match=cause):
        task.add(record)
    assert task.status == before


def test_through_the_command(sh):
    start = ("start", "task", "t", "--requirement", "Export orders")
    assert "so 3 is used" in sh.run(*start, "--retry", "9", "--auto").stderr
    sh.run(*start, code=3)
    sh.run("append", "t", stdin=jsonl(SKIP, MINING, plan(node("A")), stop("d")))
    shown = sh.run("status", "t").stdout
    assert "Recovery Card" in shown
    assert "loopledger resume t" in shown
