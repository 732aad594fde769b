import json
import re

import pytest

import loopledger
from tests.packets.support import REVIEW_LOG, finding, imported, row
from tests.support import FIXTURES, jsonl, read_tree, write_tree


@pytest.fixture
def rebuilt(ledger, tmp_path):
    def rebuild(run):
        paths = loopledger.rebuild(ledger, run, out=tmp_path / "out")
        return {name: text.decode() for name, text in read_tree(paths[0].parent).items()}

    for folder in ("reviews", "research"):
        loopledger.import_paths(ledger, FIXTURES / folder)
    return rebuild


def anchors(text):
    return re.findall(r"<!-- ANCHOR:(\S+) -->", text)


def test_the_summary_sets_the_verdict_against_the_claim(sh):
    sh.run("import", FIXTURES / "reviews/product-search")
    shown = " ".join(sh.run("status", "scratch", "--details").stdout.split())
    assert "Verdict CONDITIONAL The run says PASS Active 0 P0, 2 P1, 1 P2" in shown
    assert "would have stopped at iteration 2 (maxIterationsReached)" in shown
    assert "dimensionCoverageGate fail 3 of 4" in shown
    assert "Uncovered: 1 of 4 - traceability" in shown


def test_a_review_has_upstreams_anchors_keys_and_sections(rebuilt):
    files = rebuilt("cart-api/review")
    assert " ".join(anchors(files["deep-review-dashboard.md"])) == (
        "overview status dimension-expansion findings-summary progress dimension-coverage "
        "blocked-stops graph-convergence trend corruption-warnings search-debt next-focus "
        "active-risks"
    )
    assert re.findall(r"^## \d\. (.*)", files["review-report.md"], re.MULTILINE) == [
        *("Executive Summary", "Planning Trigger", "Active Finding Registry"),
        *("Remediation Workstreams", "Spec Seed", "Plan Seed", "Traceability Status"),
        *("Deferred Items", "Audit Appendix"),
    ]
    registry = json.loads(files["deep-review-findings-registry.json"])
    (still_open,), (resolved,) = registry["openFindings"], registry["resolvedFindings"]
    assert (still_open["findingId"], still_open["line"], still_open["firstSeen"]) == ("F002", 19, 2)
    assert [(t["iteration"], t["from"]) for t in resolved["transitions"]] == [(1, None), (3, "P1")]
    assert registry["findingsBySeverity"] == {"P0": 0, "P1": 0, "P2": 1}
    assert (registry["status"], registry["sessionId"]) == ("COMPLETE", "cart-api-1")
    assert "| shop/cart/session.py | - | 0 | 0 | 1 |" in files["resource-map.md"]


def test_the_registry_lists_blockers_that_are_only_counted(ledger, tmp_path, rebuilt):
    log = jsonl(row(1, findingsSummary={"P0": 1, "P1": 0, "P2": 0}))
    folder = write_tree(tmp_path / "r", {REVIEW_LOG: log})
    before = imported(ledger, folder)
    name = "deep-review-findings-registry.json"
    written = rebuilt("r")[name]
    registry = json.loads(written)
    assert [f["findingId"] for f in registry["openFindings"]] == ["SUMMARY-P0-001"]
    assert registry["findingsBySeverity"]["P0"] == 1
    after = imported(ledger, write_tree(folder, {name: written}))
    assert (after["active"], after["unitemised"]) == (before["active"], before["unitemised"])


def test_research_keeps_a_persons_strategy_and_cites_its_sources(rebuilt):
    files = rebuilt("image-cache/research")
    assert "must stay on its present host" in files["deep-research-strategy.md"]
    assert len(anchors(files["deep-research-strategy.md"])) == 9
    marker = "description: Auto-generated reducer view over the research packet."
    assert marker in files["deep-research-dashboard.md"]
    metrics = json.loads(files["findings-registry.json"])["metrics"]
    assert (metrics["resolvedQuestions"], metrics["openQuestions"], metrics["keyFindings"]) == (
        2,
        1,
        5,
    )
    assert "Sources: shop/media/views.py:58. From deltas/iter-001.jsonl:2" in files["research.md"]
    assert "| shop/media/storage.py | file | 2 |" in files["resource-map.md"]


def test_a_resource_map_adds_its_gate_and_markup_stays_text(ledger, rebuilt):
    loopledger.start(ledger, "review", "r", {"target": "shop", "resource_map": ["shop/a.py"]})
    hostile = finding("F1", "P0", "<script>\n## 9. Audit Appendix | x")
    loopledger.append(ledger, "r", row(1, findingDetails=[hostile]))
    report = rebuilt("r")["review-report.md"]
    assert re.findall(r"^## (.*)", report, re.MULTILINE)[6:] == [
        *("7. Traceability Status", "Resource Map Coverage Gate"),
        *("8. Deferred Items", "9. Audit Appendix"),
    ]
    assert not re.search(r"(?<!\\)<script", report)
