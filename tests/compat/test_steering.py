"""The order of the stop decision, and what steers a run besides its iterations."""

import json

import pytest

from tests.compat.unreplaced import load
from tests.compat.workflow import Workflow
from tests.support import jsonl, write_tree

pytestmark = pytest.mark.usefixtures("in_project")

NODES = "frontier-nodes.jsonl"
EXPANSIVE = {"antiConvergence": {"depthMode": "expansive"}}


def reason(flow, *flags):
    return flow.converge(*flags)["stop_decision"]["reasonDetail"]


def clean(**more):
    """A review that may stop, unless something holds it back."""
    flow = Workflow("review").begin(
        **{"reviewDimensions": ["security"], "stuckThreshold": 9} | more
    )
    flow.review("security")
    flow.review("security")
    return flow


def node(name, status="open", **more):
    return {"nodeId": name, "depth": 1, "status": status, "question": f"What is in {name}?"} | more


def logged(flow, event):
    rows = map(json.loads, flow.log.read_text().splitlines())
    return [row for row in rows if row.get("event") == event]


@pytest.mark.parametrize(
    ("config", "flags", "expected"),
    [
        ({}, "", "all_dimensions_clean"),
        ({}, "--convergence-mode divergent", "all_dimensions_clean"),
        ({"stuckThreshold": 2}, "--iteration-count 7", "maxIterationsReached"),
        ({"stuckThreshold": 2}, "--convergence-mode off", "stuckThresholdReached"),
        ({"stopPolicy": "max-iterations"}, "--convergence-mode off", "convergenceModeOff"),
        ({"stopPolicy": "max-iterations"}, "", "stopPolicyMaxIterations"),
        ({"antiConvergence": {"stopPolicy": "max-iterations"}}, "", "stopPolicyMaxIterations"),
        ({"antiConvergence": {"convergenceMode": "off"}}, "", "convergenceModeOff"),
        (
            {"antiConvergence": {"convergenceMode": "off"}},
            "--convergence-mode default",
            "all_dimensions_clean",
        ),
        ({"antiConvergence": {"minIterations": 3}}, "", "minIterationsNotReached"),
        ({}, "--iteration-count 1", "minIterationsNotReached"),
    ],
)
def test_the_first_reason_that_holds_decides(config, flags, expected):
    assert reason(clean(**config), *flags.split()) == expected


def test_a_failed_iteration_is_none_of_the_minimum():
    flow = clean(minIterations=3)
    flow.send({"type": "iteration", "iteration": 3, "status": "timeout"})
    assert reason(flow) == "minIterationsNotReached"


def test_three_failures_stop_the_run():
    flow = clean()
    for number in (3, 4, 5):
        flow.send({"type": "iteration", "iteration": number, "status": "timeout"})
    answer = flow.converge()
    assert answer["stop_decision"]["reasonDetail"] == "consecutiveFailures"
    assert answer["loop_counters_json"]["consecutiveFailureCount"] == 3


def test_a_graphs_signals_hold_a_stop_until_they_are_met():
    flow = clean()
    flow.review("security", graphSignals={"dimensionCoverage": 0.5, "findingStability": 0.1})
    assert flow.converge()["graph_blockers_csv"] == "dimensionCoverage"
    assert flow.decide()["blockedBy"] == ["dimensionCoverage"]
    flow.review("security", graphSignals={"dimensionCoverage": 1})
    flow.decide()
    flow.review("security", graphSignals={"findingStability": 1})
    flow.decide()
    assert flow.reasons == [
        "graphStopBlocked",
        "graph_convergence_continue",
        "all_dimensions_clean",
    ]


def test_a_weak_answer_sends_research_on():
    flow = Workflow("research").begin(["Why?"], minIterations=1)
    flow.iterate("", newInfoRatio=1, answeredQuestions=["Why?"], sources=["a.py:1"])
    stop = flow.decide()
    assert stop["reasonDetail"] == "qualityGuardFailed"
    assert not stop["gates"]["qualityGuards"]["pass"]


def test_the_inputs_say_what_the_search_still_owes():
    flow = clean()
    coverage = {"requiredBugClasses": ["race", "leak"], "covered": ["race"]}
    searched = [
        {"bugClass": "race", "searchActions": [{"evidenceRefs": ["shop/a.py:1"]}]},
        {"bugClass": "leak", "disposition": "deferred"},
    ]
    coverage["graphCoverageMode"] = "graphless_fallback"
    flow.review(
        "security", reviewDepthSchemaVersion=2, searchCoverage=coverage, searchLedger=searched
    )
    stop = flow.decide()
    assert stop["blockedBy"] == ["candidateCoverageGate", "graphlessFallbackGate"]
    inputs = stop["inputs"]["review"]
    assert inputs["candidateCovered"] == inputs["fallbackCoveredBugClasses"] == ["race"]
    assert inputs["searchDebt"] == searched[1:]


def test_an_open_node_holds_the_stop_and_the_pass():
    flow = clean(**EXPANSIVE)
    write_tree(flow.folder, {NODES: jsonl(node("F-1"), node("F-2"), node("F-3", "pruned"))})
    assert reason(flow) == "frontierOpen"
    assert reason(flow, "--depth-mode", "default") == "all_dimensions_clean"
    flow.review("security", frontierNodeId="F-1")
    frontier = load(flow.registry)["frontier"]
    assert (frontier["activeNodeId"], frontier["activeNextDimension"]) == ("F-2", "security")
    assert flow.converge()["loop_counters_json"]["stuckCount"] == 0
    assert (flow.status()["verdict"], flow.status()["search_debt"]) == (
        "CONDITIONAL",
        ["frontier:F-2"],
    )
    flow.review("security", focus="Frontier node F-2: security")
    assert (reason(flow), flow.status()["verdict"]) == ("all_dimensions_clean", "PASS")


@pytest.mark.parametrize("line", [jsonl(node("F-1", "blocked")), '{"nodeId": "F-1", "sta\n'])
def test_a_node_that_was_given_up_or_lost_is_debt(line):
    flow = clean(**EXPANSIVE)
    write_tree(flow.folder, {NODES: line})
    assert (reason(flow), flow.reduce()["verdict"]) == ("all_dimensions_clean", "CONDITIONAL")


def test_a_research_lineage_stops_when_its_nodes_are_answered():
    share = node("F-1")
    settings = EXPANSIVE | {"fanout_lineage_artifact_dir": "a", "minIterations": 1}
    flow = Workflow("research", "a").begin(["What do the others ask?"], **settings)
    write_tree(
        flow.folder, {NODES: jsonl(share), "inbox.jsonl": jsonl({"text": share["question"]})}
    )
    flow.reduce()
    assert flow.next_focus() == "Frontier node F-1 (depth 1): What is in F-1?"
    flow.iterate("", newInfoRatio=1, answeredQuestions=[share["question"]])
    assert reason(flow) == "frontier_drained"


def test_a_pivot_and_then_a_blocked_stop_outrank_the_recommended_focus():
    flow = Workflow("research").begin()
    flow.iterate("## Recommended Next Focus\n- Read the\n  tax rules", newInfoRatio=1)
    assert flow.next_focus() == "Read the tax rules"
    pivot = {"event": "pivot_completed", "pivotId": "pivot-1-ab", "by": "deep-research"}
    pivot |= {"previousFocus": "Tax", "currentFocus": "Shipping"}
    write_tree(flow.folder, {"divergent/pivots/pivot-1-ab/council/state.jsonl": jsonl(pivot)})
    flow.reduce()
    divergence = load(flow.registry)["divergence"]
    assert (divergence["completed"], divergence["saturatedDirections"]) == ([pivot], ["Tax"])
    assert flow.next_focus() == divergence["currentFocus"] == "Shipping"
    blocked = {"type": "event", "event": "blocked_stop", "blockedBy": ["depth"]}
    flow.send(blocked | {"recoveryStrategy": "Cite more."})
    flow.reduce()
    assert flow.next_focus() == "The stop is blocked by depth. Cite more."


def test_the_inbox_adds_questions_and_a_reworded_one_is_noted_once():
    flow = Workflow("research").begin(["Why?"])
    asked = [{"id": "q9", "text": "Who pays?"}, {"id": "q9", "text": "Who is paid?"}, {"id": "q10"}]
    write_tree(flow.folder, {"inbox.jsonl": jsonl(*asked)})
    flow.reduce()
    assert flow.reduce()["warnings"] == ["inbox.jsonl:3 is ignored: it has no `text`"]
    assert flow.status()["questions"]["open"] == ["Why?", "Who pays?", "Who is paid?"]
    (conflict,) = logged(flow, "question_conflict")
    assert (conflict["registryValue"], conflict["inboxValue"]) == ("Who pays?", "Who is paid?")


def test_an_idea_seen_twice_is_promoted_once_unless_it_is_rejected():
    flow = Workflow("research").begin()
    for run, idea in enumerate(["Cache", "Cache", "Shard", "Shard", "Index"]):
        flow.send({"type": "event", "event": "idea_observed", "run": run, "idea": idea})
    flow.send({"type": "event", "event": "idea_rejected", "idea": "shard"})
    flow.reduce()
    assert [idea["idea"] for idea in load(flow.registry)["promotedIdeas"]] == ["Cache"]
    flow.send({"type": "event", "event": "idea_rejected_removed", "idea": "Shard"})
    flow.reduce()
    assert [row["idea"] for row in logged(flow, "idea_promoted")] == ["Cache", "Shard"]
