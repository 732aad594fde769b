"""A doubt has an id and a source, and a person can lift it."""

import pytest

import loopledger
from tests.reading.support import counts, files_of, row
from tests.support import write_tree

TALK = "Found one P0 in the refund path.\n"


def load(ledger, tmp_path, text, name="r"):
    write_tree(tmp_path / name, files_of(text, rows=[row(1, findingsSummary=counts())]))
    loopledger.import_paths(ledger, tmp_path / name, name=name)
    return loopledger.read(ledger, name).status()


def verdict(ledger, run="r"):
    return loopledger.read(ledger, run).status()["verdict"]


def test_a_dismissal_lifts_a_doubt_and_can_be_undone(ledger, tmp_path):
    status = load(ledger, tmp_path, "# Refunds\n\n" + TALK)
    (doubt,) = status["doubt_details"]
    assert status["doubts"] == [doubt["message"]]
    assert (doubt["sort"], doubt["source"]["line"]) == ("passage", 3)
    loopledger.dismiss(ledger, "r", doubt["id"], reason="It is about another review")
    assert verdict(ledger) == "PASS"
    loopledger.dismiss(ledger, "r", doubt["id"], reason="It is not", undo=True)
    assert verdict(ledger) == "UNKNOWN"


def test_a_dismissal_outlives_an_edit_and_covers_no_new_text(ledger, tmp_path):
    (doubt,) = load(ledger, tmp_path, TALK)["doubt_details"]
    loopledger.dismiss(ledger, "r", doubt["id"], reason="It is about another review")
    assert load(ledger, tmp_path, "# Refunds\n\n" + TALK)["verdict"] == "PASS"
    assert load(ledger, tmp_path, TALK.replace("refund", "export"))["verdict"] == "UNKNOWN"


def test_a_doubt_is_not_resolved(ledger, tmp_path):
    (doubt,) = load(ledger, tmp_path, TALK)["doubt_details"]
    with pytest.raises(loopledger.BadInput, match="is a doubt"):
        loopledger.resolve(ledger, "r", doubt["id"], reason="Done")


def test_a_merge_carries_each_lineages_doubts(ledger, tmp_path):
    for name in "ab":
        load(ledger, tmp_path, TALK, name)
    loopledger.merge(ledger, "a", "b", into="both")
    for left in (["a", "b"], ["b"]):
        doubts = loopledger.read(ledger, "both").status()["doubt_details"]
        assert [doubt["lineage"] for doubt in doubts] == left
        loopledger.dismiss(ledger, "both", doubts[0]["id"], reason="It is about another review")
    assert (verdict(ledger, "both"), verdict(ledger, "a")) == ("PASS", "UNKNOWN")


REGISTRY = '{"openFindings": [{"severity": "P0", "title": "Refunds are open to all"}]}'


@pytest.mark.parametrize(
    ("path", "content", "expected"),
    [
        ("findings-registry.json", REGISTRY[:40], "UNKNOWN"),
        ("findings-registry.json", REGISTRY.encode("utf-16"), "UNKNOWN"),
        ("findings-registry.json", "", "PASS"),
        ("findings.yaml", "- title: Refunds are open to all\n  severity: P0\n", "UNKNOWN"),
        ("prompt-injection-findings.md", TALK, "UNKNOWN"),
        ("findings-registry.json", "[]", "PASS"),
        ("findings-registry.json", "[\n", "UNKNOWN"),
        ("security-report.json", REGISTRY, "UNKNOWN"),
        ("findings-registry.json", REGISTRY[17:-1], "UNKNOWN"),
        ("review_archive/notes.md", TALK, "PASS"),
        ("REVIEW", TALK, "UNKNOWN"),
        ("out/findings", TALK, "UNKNOWN"),
        ("findings.csv", "severity,title\nP0,Refunds are open to all\n", "UNKNOWN"),
        ("security-report.pdf", b"%PDF-1.7\n\x00\xff", "UNKNOWN"),
        ("notes.md", "Gepr\xfcft.".encode("latin-1"), "UNKNOWN"),
    ],
)
def test_no_file_of_results_is_passed_over(ledger, tmp_path, path, content, expected):
    write_tree(tmp_path / "r", {path: content})
    assert load(ledger, tmp_path, "No findings.")["verdict"] == expected


@pytest.mark.parametrize("name", ["reports", "out/reports", "findings-registry.json"])
def test_a_link_that_may_hold_results_is_a_doubt(ledger, tmp_path, name):
    (write_tree(tmp_path / "r", {"out/notes.md": ""}) / name).symlink_to(tmp_path / "elsewhere")
    (doubt,) = load(ledger, tmp_path, "No findings.")["doubt_details"]
    assert (doubt["sort"], doubt["source"]["path"]) == ("unread_file", name)


def test_a_review_that_was_only_ever_stuck_has_not_earned_a_pass(ledger, tmp_path):
    rows = [row(1, status="stuck", findings=[]), row(2, status="timeout")]
    for more, expected in (([], "UNKNOWN"), ([row(3, findings=[])], "PASS")):
        write_tree(tmp_path / "r", files_of(rows=rows + more))
        loopledger.import_paths(ledger, tmp_path / "r", name="r")
        assert verdict(ledger) == expected
