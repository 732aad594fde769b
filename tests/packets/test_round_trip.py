"""What the ledger writes of a run is no better, and no more to blame, in another ledger."""

import pytest

import loopledger
from tests.merging.builders import QUERY, item, iteration, review, status
from tests.support import read_tree

FIXED = iteration(2, resolvedFindings=["F1"])


@pytest.fixture
def again(ledger, tmp_path):
    """Imports the run's rebuilt packet into another ledger, and returns its status there."""

    def imported():
        loopledger.rebuild(ledger, "r", out=tmp_path / "out")
        [run] = loopledger.import_paths(other, tmp_path / "out")["runs"]
        found = loopledger.findings(other, run["run"], status="resolved")
        levels = {entry["level"] for entry in loopledger.audit(other)}
        return status(other, run["run"]) | {"resolved": len(found), "levels": levels}

    with loopledger.Ledger(tmp_path / "other") as other:
        yield imported


def test_a_refused_blocker_that_came_back_keeps_the_packet_from_passing(ledger, again):
    review(ledger, "r", item(QUERY))
    loopledger.append(ledger, "r", FIXED)
    with pytest.raises(loopledger.Refused):
        loopledger.append(ledger, "r", iteration(2, item(QUERY)))
    assert again()["verdict"] == "UNKNOWN"


def test_a_ruling_after_the_close_accuses_nobody_and_adds_no_finding(ledger, again):
    loopledger.close(ledger, review(ledger, "r", item(QUERY)))
    again()
    loopledger.resolve(ledger, "r", "F1", reason="Fixed")
    seen = again()
    assert (seen["resolved"], "critical" in seen["levels"]) == (1, False)


@pytest.mark.parametrize(
    "edit",
    [
        lambda rows: rows[:-2],
        lambda rows: [*(row.replace('"fail"', '"pass"') for row in rows), "\n"],
    ],
)
def test_closing_rows_that_were_removed_or_forged_are_a_rewrite(ledger, tmp_path, edit):
    loopledger.close(ledger, review(ledger, "r"))
    loopledger.rebuild(ledger, "r", out=tmp_path / "out")
    log = tmp_path / "out" / "r" / "deep-review-state.jsonl"
    for lines in (rows := log.read_text().splitlines(keepends=True), edit(rows)):
        log.write_text("".join(lines))
        loopledger.import_paths(ledger, log.parent, name="copy")
    levels = {entry["code"]: entry["level"] for entry in loopledger.audit(ledger, "copy")}
    assert levels["source_rewritten"] == "critical"


@pytest.mark.parametrize(("format", "name"), [("sarif", "r.sarif"), ("markdown", "r.md")])
def test_a_failed_gate_is_not_exported_as_clean(ledger, tmp_path, format, name):
    loopledger.close(ledger, review(ledger, "r"))
    assert status(ledger, "r")["failed_gates"]
    (tmp_path / name).write_text(loopledger.export_findings(ledger, "r", format=format))
    loopledger.import_paths(ledger, tmp_path / name)
    assert status(ledger, name)["verdict"] == "UNKNOWN"


def test_the_files_of_a_stale_merge_say_so(ledger, tmp_path):
    loopledger.merge(ledger, review(ledger, "a"), into="m")
    loopledger.append(ledger, "a", iteration(2, item(QUERY)))
    loopledger.rebuild(ledger, "m", out=tmp_path / "out")
    files = read_tree(tmp_path / "out" / "m")
    assert b"a got worse after the merge" in files["dashboard.md"]
    assert b"PASS (stale)" in files["dashboard.md"]
    assert b'"worsened"' in files["findings-registry.json"]
    (tmp_path / "m.md").write_text(loopledger.export_findings(ledger, "m", format="markdown"))
    loopledger.import_paths(ledger, tmp_path / "m.md", name="comment")
    assert status(ledger, "comment")["verdict"] == "UNKNOWN"


def test_a_dismissed_doubt_refreshes_the_outcome_and_accuses_nobody(ledger, again):
    loopledger.start(ledger, "review", "r", {"target": "shop"})
    loopledger.append(ledger, "r", iteration(1), narrative="Found one P0 in the refund path.")
    loopledger.close(ledger, "r")
    again()
    [doubt] = status(ledger, "r")["doubt_details"]
    loopledger.dismiss(ledger, "r", doubt["id"], reason="It is of another review")
    assert "critical" not in again()["levels"]


@pytest.mark.parametrize(
    "step",
    [
        lambda ledger: loopledger.dismiss(ledger, "r", "F1", reason="It is real", undo=True),
        lambda ledger: loopledger.append(ledger, "r", iteration(1, item(QUERY))),
    ],
)
def test_a_log_that_its_ledger_brought_up_to_date_accuses_nobody(ledger, again, step):
    review(ledger, "r", item(QUERY), status="timeout")
    loopledger.dismiss(ledger, "r", "F1", reason="It is private")
    again()
    step(ledger)
    assert "critical" not in again()["levels"]
