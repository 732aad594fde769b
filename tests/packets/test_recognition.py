import pytest

import loopledger
from loopledger.reducers.deeploop.recognition import kind_of
from tests.packets.support import RESEARCH_LOG, REVIEW_LOG, log_of, packet_of, row
from tests.support import FIXTURES, jsonl, write_tree

NARRATIVE = "iterations/iteration-001.md"
BOTH_RATIOS = row(1, newFindingsRatio=1, newInfoRatio=1)
SET_UP = {"deep-research-config.json": {"research_topic": "Ferries"}}


def found(ledger, folder):
    result = loopledger.import_paths(ledger, folder, dry_run=True)
    return {run["run"]: run["kind"] for run in result["runs"]}


@pytest.mark.parametrize(
    ("log", "rows", "files", "kind"),
    [
        (REVIEW_LOG, [row(1)], {}, "review"),
        (RESEARCH_LOG, [row(1)], {}, "research"),
        (RESEARCH_LOG, [row(1, mode="review")], {}, "review"),
        (RESEARCH_LOG, [{"type": "config", "functional_mode": "REVIEW"}], {}, "review"),
        (RESEARCH_LOG, [row(1)], {"deep-research-config.json": {"mode": "review"}}, "review"),
        (RESEARCH_LOG, [row(1, newFindingsRatio=0.5)], {}, "review"),
        (RESEARCH_LOG, [row(1, focus='why "mode":"review" leaks', code="review")], {}, "research"),
        (RESEARCH_LOG, [BOTH_RATIOS], {}, "research"),
        (RESEARCH_LOG, [BOTH_RATIOS], {NARRATIVE: "- P1: totals drift"}, "review"),
        (RESEARCH_LOG, [BOTH_RATIOS], {"review-report.md": "Totals drift."}, "review"),
        (RESEARCH_LOG, [BOTH_RATIOS], SET_UP | {NARRATIVE: "- P1: an insight"}, "research"),
        (RESEARCH_LOG, [BOTH_RATIOS], SET_UP | {NARRATIVE: "- P0: data is lost"}, "review"),
        (RESEARCH_LOG, [BOTH_RATIOS | {"findingsSummary": {"P1": 1}}], SET_UP, "review"),
        (RESEARCH_LOG, [row(1, filesReviewed=["a.py"])], {}, "research"),
        (REVIEW_LOG, [BOTH_RATIOS], SET_UP, "review"),
        (REVIEW_LOG, [row(1, mode="research")], {}, "research"),
        ("state.jsonl", [row(1, newInfoRatio=0.5)], {}, "research"),
        ("state.jsonl", [row(1, findingsSummary={"P0": 1})], {}, "review"),
        ("state.jsonl", [{"stem": "deep_review.run_initialized"}], {}, "review"),
        ("state.jsonl", [{"door": "open"}], {}, None),
        ("results.jsonl", [row(1, newInfoRatio=0.5)], {}, None),
        ("", [], {"invocation-metadata.json": {}}, "review"),
        ("", [], {"deep-research-config.json": {}}, "research"),
        ("", [], {"deep-research-config.json": {"mode": "review"}}, "review"),
    ],
)
def test_rows_outrank_the_config_and_both_the_name(log, rows, files, kind):
    assert kind_of(packet_of(rows, files, log)) == kind


def test_a_bare_state_log_is_taken_only_for_its_content(ledger, tmp_path):
    files = {"old/state.jsonl": jsonl(row(1, newInfoRatio=1)), "app/state.jsonl": jsonl({"a": 1})}
    assert found(ledger, write_tree(tmp_path, files)) == {"old": "research"}


def test_an_adopted_log_is_no_second_run(ledger, tmp_path):
    log = jsonl(row(1, newFindingsRatio=1))
    write_tree(tmp_path / "r", {REVIEW_LOG: log, "deep-review-state.legacy.jsonl": log})
    assert found(ledger, tmp_path) == {"r": "review"}


def test_two_logs_in_one_folder_each_keep_their_own_files(ledger, tmp_path):
    write_tree(tmp_path / "r", {REVIEW_LOG: jsonl(row(1)), RESEARCH_LOG: jsonl(row(1))})
    assert found(ledger, tmp_path) == {f"r/{REVIEW_LOG}": "review", f"r/{RESEARCH_LOG}": "research"}

    both = {REVIEW_LOG: [row(1)], RESEARCH_LOG: [row(1)], "findings-registry.json": {}}
    both["deep-research-config.json"] = {"maxIterations": 9}
    review, research = (log_of([], both, log) for log in (REVIEW_LOG, RESEARCH_LOG))
    assert (review.budget, review.registry) == (None, None)
    assert (research.budget, research.registry.path) == (9, "findings-registry.json")


def test_the_samples_read_as_they_were_written(ledger):
    for folder in ("reviews", "research"):
        loopledger.import_paths(ledger, FIXTURES / folder)
    outcomes = {
        "checkout-fanout": ("FAIL", "CONDITIONAL", {"P0": 1, "P1": 2, "P2": 3}),
        "cart-api/review": ("PASS", "PASS", {"P0": 0, "P1": 0, "P2": 1}),
        # Its claim stands in a report one folder up.
        "product-search/scratch": ("CONDITIONAL", "PASS", {"P0": 0, "P1": 2, "P2": 1}),
    }
    for run, expected in outcomes.items():
        status = loopledger.read(ledger, run).status()
        assert (status["verdict"], status["claimed_verdict"], status["active"]) == expected
    assert loopledger.audit(ledger, "cart-api/review", "image-cache/research") == []
    assert loopledger.read(ledger, "sales-tax/research").status()["iterations"] == 3
