"""Both workflows and both fan-outs, from the first call to the last."""

import json
from pathlib import Path

import pytest

from tests.compat.unreplaced import load
from tests.compat.workflow import CORE, SPEC, Workflow, compat, run
from tests.support import write_tree

pytestmark = pytest.mark.usefixtures("in_project")

COUPON = {"id": "F1", "severity": "P1", "title": "A coupon is used twice", "file": "shop/a.py:3"}
REFUND = {"id": "F2", "severity": "P0", "title": "Refunds skip currency", "file": "shop/b.py:8"}
QUESTIONS = ["How long does a cart live?", "Where is a cart stored?", "Who may read a cart?"]


def accusations():
    entries = json.loads(run("audit", "--json").stdout)
    return [entry for entry in entries if entry["level"] == "critical"]


def test_a_clean_review_passes():
    flow = Workflow("review").begin()
    assert flow.review_to_the_end()["verdict"] == "PASS"
    stuck, none = "stuckThresholdReached", "noStopCandidate"
    assert flow.reasons == [none, none, stuck, none, stuck, "all_dimensions_clean"]
    assert (flow.status()["verdict"], accusations()) == ("PASS", [])
    assert (flow.folder / "resource-map.md").is_file()


def test_a_finding_under_two_names_counts_once_and_satisfies_the_closeout():
    again = COUPON | {"id": "F7"}
    unnamed = {key: COUPON[key] for key in ("severity", "file")} | {
        "title": "A coupon is used twice."
    }
    flow = Workflow("review").begin()
    verdict = flow.review_to_the_end([[COUPON], [again], [unnamed]])
    assert (verdict["verdict"], verdict["active_p1"]) == ("CONDITIONAL", 1)
    assert accusations() == []


def test_a_blocker_holds_the_review_to_its_cap():
    flow = Workflow("review").begin(stuckThreshold=9)
    assert flow.review_to_the_end([[REFUND]])["verdict"] == "FAIL"
    assert flow.reasons[-2:] == ["p0ResolutionGate", "maxIterationsReached"]
    assert flow.converge()["stop_decision"]["blockedBy"] == ["p0ResolutionGate"]


def test_an_unfinished_protocol_fails_the_coverage_gate():
    flow = Workflow("review").begin(maxIterations=5)
    verdict = flow.review_to_the_end(traced="partial")
    assert (verdict["verdict"], verdict["failed_required_gate_ids"]) == ("FAIL", ["coverage"])
    traced = load(flow.registry)["traceability"]
    assert (traced["summary"]["gatingFailures"], traced["unfinishedCoreProtocols"]) == (2, CORE)


def lineages(**findings):
    for label, found in findings.items():
        flow = Workflow("review", label).begin(reviewDimensions=["security"])
        flow.review_to_the_end([found])
    return Workflow("review")


@pytest.mark.parametrize(
    ("findings", "expected"),
    [
        ({"a": [], "b": []}, ("PASS", 0)),
        ({"a": [COUPON], "b": [COUPON | {"id": "R1-P1-001"}]}, ("CONDITIONAL", 1)),
    ],
)
def test_a_review_fan_out(findings, expected):
    root = lineages(**findings)
    verdict = root.merge_reviews()
    assert (verdict["verdict"], verdict["active_p1"]) == expected
    assert (root.status()["verdict"], accusations()) == (expected[0], [])
    again = root.merge()
    assert (again["merged_verdict"], again["merged_lineages"]) == (expected[0], 2)


@pytest.mark.parametrize("event", ["synthesis_complete", "synthesis_incomplete"])
def test_a_fan_outs_closing_row_is_a_claim_about_the_merge(event):
    root = lineages(a=[COUPON])
    own = {"severity": "warning"} if event == "synthesis_incomplete" else {}
    for _ in range(2):
        root.emit(event, verdict="PASS", activeP0=0, activeP1=0, activeP2=0, **own)
    assert len(root.log.read_text().splitlines()) == 1
    assert (root.merge()["merged_lineages"], root.status()["verdict"]) == (1, "CONDITIONAL")
    assert [entry["run"] for entry in accusations()] == [str(root.folder)]


def test_the_counts_of_a_merge_in_doubt_are_no_pass():
    root = lineages(a=[])
    (root.folder / "lineages/dead").mkdir()
    assert root.merge_reviews()["verdict"] == "UNKNOWN"


def test_a_merge_of_nothing_is_no_pass():
    root = Workflow("review")
    root.folder.mkdir(parents=True)
    assert root.merge()["failed_required_gate_ids"] == ["ledger-doubt"]


def research(flow, listing):
    """Answers the next question in each iteration. `listing` gives a row's findings."""
    while flow.decide()["decision"] != "STOP":
        question = load(flow.registry).get("openQuestions", [{"text": QUESTIONS[0]}])[0]["text"]
        found = [f"Carts differ by **region** {flow.count}", "A cart is a row in one table"]
        cited = [f"{text} [SOURCE: shop/cart{n}.py:1]" for n, text in enumerate(found)]
        numbered = "".join(f"{n}. {text}\n" for n, text in enumerate(cited, 1))
        narrative = f"## Findings\n{numbered}\n## Recommended Next Focus\nRead step {flow.count}."
        fields = {"newInfoRatio": 0.8, "answeredQuestions": [question], "findingsCount": 2}
        flow.iterate(narrative, **fields, **listing(cited, flow))
        assert flow.next_focus() == f"Read step {flow.count - 1}."
    flow.reduce("--emit-resource-map")
    flow.close()


LISTINGS = {
    "counted": lambda found, flow: {},
    "strings": lambda found, flow: {"keyFindings": found},
    "labels": lambda found, flow: {
        "findings": [
            {"id": f"f-{flow.label}-{flow.count}-{n}", "label": f"In short: {n}"} for n in (1, 2)
        ]
    },
}


@pytest.mark.parametrize("listing", LISTINGS)
def test_research(listing):
    flow = Workflow("research").begin(QUESTIONS)
    research(flow, LISTINGS[listing])
    assert flow.reasons[-1] == "all_questions_answered"
    assert list(flow.converge()["stop_decision"]["gates"]) == ["qualityGuards"]
    assert (flow.status()["questions"]["answered"], accusations()) == (3, [])


@pytest.mark.parametrize("listing", LISTINGS)
def test_a_research_fan_out(listing):
    for label in "ab":
        research(Workflow("research", label).begin(QUESTIONS), LISTINGS[listing])
    root = Workflow("research")
    assert root.merge()["merged_lineages"] == 2
    before = set(root.folder.iterdir())
    answer = compat("reduce-state", SPEC, "--emit-resource-map", "--fanout-resource-map-only")
    assert set(root.folder.iterdir()) - before == {root.folder / "resource-map.md"}
    assert "| shop/cart0.py | a, b |" in Path(answer["resourceMapPath"]).read_text()
    root.close()
    assert (root.status()["questions"]["answered"], accusations()) == (3, [])


@pytest.mark.parametrize(
    "config", [{"resource_map": {"emit": False}}, {"resource_map.emit": False}]
)
def test_a_config_can_turn_the_resource_map_off(config):
    flow = Workflow("research", "a").begin(**config)
    assert flow.reduce("--emit-resource-map")["resourceMapSkipped"]
    write_tree(Path(SPEC), {"research/deep-research-config.json": json.dumps(config)})
    compat("reduce-state", SPEC, "--emit-resource-map", "--fanout-resource-map-only")
    assert not list(Path(SPEC).rglob("resource-map*"))


def test_the_map_alone_can_be_asked_of_a_lineage():
    flow = Workflow("research", "a").begin()
    before = set(Path(SPEC).rglob("*"))
    flow.reduce("--emit-resource-map", "--fanout-resource-map-only")
    assert set(Path(SPEC).rglob("*")) - before == {flow.folder / "resource-map.md"}


def test_lineages_with_deltas_alone_are_mapped():
    for label, text in (("a", "Carts expire"), ("b", "Carts merge"), ("c", "A P0 leak")):
        found = {"type": "finding", "iteration": 1, "label": text, "sources": [f"{label}.py:3"]}
        delta = f"research/lineages/{label}/deltas/iter-001.jsonl"
        write_tree(Path(SPEC), {delta: json.dumps(found)})
    answer = compat("reduce-state", SPEC, "--emit-resource-map", "--fanout-resource-map-only")
    assert Path(answer["resourceMapPath"]).read_text().endswith("| a.py | a |\n| b.py | b |\n")
    assert answer["warnings"] == ["lineage c reads as a review, so the map leaves it out"]


@pytest.mark.parametrize(("severity", "verdict"), [("P0", "FAIL"), ("P2", "UNKNOWN")])
def test_a_finding_counts_though_no_lineage_has_a_log(severity, verdict):
    found = {"type": "finding", "severity": severity, "title": "Carts leak", "file": "a.py:1"}
    write_tree(Path(SPEC), {"review/lineages/a/deltas/iter-001.jsonl": json.dumps(found)})
    merged = Workflow("review").merge()
    assert (merged["merged_verdict"], merged[f"active_{severity.lower()}"]) == (verdict, 1)
