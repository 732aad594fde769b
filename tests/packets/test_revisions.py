import loopledger
from loopledger.reading.replay import Replay
from loopledger.reducers.deeploop.log import earlier_logs
from loopledger.reducers.review.reading import review as reading
from loopledger.reducers.review.reading.folding import fold
from tests.packets.support import RESEARCH_LOG, REVIEW_LOG, codes, finding, imported, row
from tests.support import jsonl, write_tree

BLOCKER = finding("F1", "P0", "Refund skips the currency check")


def review(session, *findings):
    return {REVIEW_LOG: jsonl(row(1, sessionId=session, findingDetails=findings))}


def test_a_rewrite_in_the_same_session_loses_no_finding(ledger, tmp_path):
    imported(ledger, write_tree(tmp_path / "r", review("one", BLOCKER)))
    assert imported(ledger, write_tree(tmp_path / "r", review("one")))["verdict"] == "FAIL"
    assert "generation_replaced" not in codes(ledger, "r")


def test_dropping_the_session_id_starts_no_generation(ledger, tmp_path):
    imported(ledger, write_tree(tmp_path / "r", review("one", BLOCKER)))
    imported(ledger, write_tree(tmp_path / "r", review(None)))
    assert imported(ledger, write_tree(tmp_path / "r", review("one")))["verdict"] == "FAIL"


def test_a_new_session_is_a_new_generation_and_the_audit_says_so(ledger, tmp_path):
    imported(ledger, write_tree(tmp_path / "r", review("one", BLOCKER)))
    assert imported(ledger, write_tree(tmp_path / "r", review("two")))["verdict"] == "PASS"
    assert {"generation_replaced", "source_rewritten"} & codes(ledger, "r") == {
        "generation_replaced"
    }


def test_a_rewrite_within_a_later_generation_is_flagged(ledger, tmp_path):
    for files in (review("one"), review("two", BLOCKER), review("two")):
        status = imported(ledger, write_tree(tmp_path / "r", files))
    assert status["verdict"] == "FAIL"
    assert "source_rewritten" in codes(ledger, "r")


def test_an_edited_narrative_is_flagged_only_if_a_finding_vanished(ledger, tmp_path):
    listed = "## Findings\n- [P0] Refund skips the currency check\n"
    flagged = []
    for text in (listed, f"# Refunds\n{listed}", "## Findings\nNone.\n"):
        files = review("one") | {"iteration-001.md": text}
        assert imported(ledger, write_tree(tmp_path / "r", files))["verdict"] == "FAIL"
        flagged.append("source_rewritten" in codes(ledger, "r"))
    assert flagged == [False, False, True]


def test_rewritten_dashboards_and_registries_are_not_read_again(ledger, tmp_path):
    for n in range(4):
        derived = {"deep-review-dashboard.md": str(n), "findings-registry.json": f'{{"n": {n}}}'}
        imported(ledger, write_tree(tmp_path / "r", review("one") | derived))
    history = Replay(ledger).history("r")
    assert (len(history.packets), list(earlier_logs(history))) == (4, [])


def test_a_key_finding_outlives_the_rewrite_of_its_narrative(ledger, tmp_path):
    for text in ("Tax is rounded twice.", "The rate follows the address."):
        files = {RESEARCH_LOG: jsonl(row(1)), "iteration-001.md": f"## Findings\n1. {text}\n"}
        status = imported(ledger, write_tree(tmp_path / "r", files))
    assert status["key_findings"] == 2
    assert loopledger.verify(ledger)["ok"]


def test_a_run_imported_after_each_iteration_is_folded_once(ledger, tmp_path, monkeypatch):
    rows = []
    for n in range(1, 6):
        rows.append(row(n, findingDetails=[finding(f"F{n}", "P1", f"Table{n} leaks", f"{n}.py:1")]))
        report = f"# Report {n}\n" + "".join(f"- [P1] Table{k} leaks\n" for k in range(1, n + 1))
        files = {REVIEW_LOG: jsonl(*rows), "review-report.md": report}
        status = imported(ledger, write_tree(tmp_path / "r", files))
    folds = []
    monkeypatch.setattr(reading, "fold", lambda *a, **k: folds.append(1) or fold(*a, **k))
    assert loopledger.read(ledger, "r").status()["active"] == status["active"]
    assert (status["active"]["P1"], len(folds)) == (5, 1)


def test_a_blocker_that_only_a_replaced_report_named_is_not_forgotten(ledger, tmp_path):
    log = jsonl(row(1, findingDetails=[]))
    for report in (
        "# Report\n- [P0] Refunds skip the currency check\n",
        "# Report\nNo findings.\n",
    ):
        files = {REVIEW_LOG: log, "review-report.md": report}
        assert imported(ledger, write_tree(tmp_path / "r", files))["verdict"] != "PASS"
