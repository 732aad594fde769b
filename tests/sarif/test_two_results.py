"""Two results that read alike stay two, and nobody lifts a doubt without knowing its cause."""

import json
import os
import time

import pytest
from msgspec.structs import replace

import loopledger
from loopledger.reducers.citations import Citations
from tests.sarif.test_sarif import imported, log, result, scan
from tests.support import write_tree


def flagged(uri="db.py", line=3, text="Query is built from a string", snippet="", hashed=None):
    found = result(text, uri, line, ruleId="R1", level="error")
    found["locations"][0]["physicalLocation"]["region"]["snippet"] = {"text": snippet}
    return found | {"partialFingerprints": {"primaryLocationLineHash": hashed}}


def secret(line, tail):
    return flagged(line=line, snippet=f"key = 'AKIA{tail * 8}'")


RULES = [{"id": "R1", "shortDescription": {"text": "Overflow in the decoder"}}]
TWO = [
    (flagged(text="Package: zip\nVersion: 2"), flagged(text="Package: tar\nVersion: 2")),
    (flagged("db.py"), flagged("api/db.py")),
    (flagged(line=3, hashed="a1:1"), flagged(line=400, hashed="b2:1")),
    (secret(3, "QW"), secret(400, "ZX")),
]
ONE = [
    (flagged(line=3), flagged(line=400)),
    (flagged(line=3, hashed="a1:1"), flagged(line=400, hashed="a1:2")),
    (flagged(line=3, hashed="a1:1"), flagged(line=5, hashed="b2:1")),
    (flagged(snippet="run(q)", hashed="a1"), flagged(line=400, snippet="run(q)", hashed="b2")),
    (secret(3, "QW"), secret(5, "QW")),
]


@pytest.mark.parametrize(("before", "after"), [*TWO, *ONE])
def test_a_diff_and_a_dismissal_cover_only_the_same_result(ledger, tmp_path, before, after):
    is_new = (before, after) in TWO
    imported(ledger, tmp_path, log(before, rules=RULES))
    write_tree(tmp_path, {"b.sarif": json.dumps(log(after, rules=RULES))})
    loopledger.import_paths(ledger, tmp_path / "b.sarif")
    assert len(loopledger.diff(ledger, "a.sarif", "b.sarif")["new"]) == is_new
    loopledger.dismiss(ledger, "a.sarif", "R1", reason="Only in tests")
    assert imported(ledger, tmp_path, log(after, rules=RULES))["active"]["P1"] == is_new


def test_an_absolute_path_still_meets_its_end(ledger, tmp_path):
    paths = {"a.sarif": "/ci/job/api/db.py", "b.sarif": "api/db.py"}
    write_tree(tmp_path, {name: json.dumps(log(flagged(uri))) for name, uri in paths.items()})
    loopledger.import_paths(ledger, tmp_path)
    assert not loopledger.diff(ledger, *paths)["new"]


def under(base):
    place = {"artifactLocation": {"uri": "db.py", "uriBaseId": base}}
    return result() | {"locations": [{"physicalLocation": place}]}


@pytest.mark.parametrize(
    ("bases", "files"),
    [
        ({"A": "file:///api/", "B": "file:///web/"}, ["/api/db.py", "/web/db.py"]),
        ({"REPO_ROOT": "file:///api/", "B": "file:///web/"}, ["/web/db.py", "db.py"]),
        ({"A": "file:///api/", "B": "file:///api/v2/"}, ["db.py", "v2/db.py"]),
        ({"ROOTPATH": "file:///"}, ["db.py"]),
    ],
)
def test_files_under_two_bases_keep_two_paths(bases, files):
    declared = {name: {"uri": uri} for name, uri in bases.items()}
    found = scan(log(*map(under, bases), originalUriBaseIds=declared)).findings
    assert [finding.file for finding in found] == files


def test_a_scan_of_one_service_is_placed_in_the_project():
    ran = [{"workingDirectory": {"uri": "file:///shop/api/"}}]
    document = log(flagged("file:///shop/api/src/../db.py"), invocations=ran)
    assert scan(document, ["/shop/"]).findings[0].file == "api/db.py"


@pytest.mark.parametrize("uri", ["file:///c%3A/app/A.cs", "C:\\app\\A.cs"])
def test_a_drive_is_spelled_in_one_way(uri):
    document = log(flagged(uri), originalUriBaseIds={"SRC": {"uri": "file:///C:/app/"}})
    assert scan(document).findings[0].file == "A.cs"


def notified(level, *files):
    notes = [result("Cannot parse the file", file) | {"level": level} for file in files]
    return log(invocations=[{"toolExecutionNotifications": notes}])


def test_the_doubt_names_each_file_that_was_skipped(ledger, tmp_path):
    [doubt] = imported(ledger, tmp_path, notified("error", "old.py", "app.py"))["doubts"]
    assert doubt.endswith("(and 1 more), in old.py, app.py")


def test_a_tools_warning_of_its_own_run_is_a_note(ledger, tmp_path):
    assert imported(ledger, tmp_path, notified("warning", "big.py"))["verdict"] == "PASS"
    [entry] = loopledger.audit(ledger, "a.sarif")
    assert (entry["code"], entry["level"]) == ("scan_incomplete", "note")


def test_a_log_with_odd_parts_that_decide_nothing_is_read():
    note = {"locations": [{"physicalLocation": None}]}
    ran = [{"toolExecutionNotifications": [note]}]
    document = log(flagged() | {"partialFingerprints": []}, invocations=ran)
    document["runs"][0]["tool"]["driver"]["rules"] = None
    assert len(scan(document).findings) == 1


def test_an_older_version_is_named_whatever_its_shape():
    [problem] = scan({"version": "1.0.0", "runs": [{"tool": {"name": "csc"}}]}).problems
    assert "is SARIF 1.0.0" in problem.message


def test_a_log_in_utf_16_is_not_passed_over(ledger, tmp_path):
    write_tree(tmp_path, {"scans/a.json": json.dumps(log(flagged())).encode("utf-16")})
    [run] = loopledger.import_paths(ledger, tmp_path / "scans")["runs"]
    assert "not UTF-8" in str(loopledger.read(ledger, run["run"]).status()["doubts"])


def test_a_rescan_with_the_same_bytes_warns_of_a_resolve(ledger, tmp_path):
    imported(ledger, tmp_path, log(flagged()))
    loopledger.resolve(ledger, "a.sarif", "R1", reason="Escaped")
    assert not loopledger.import_paths(ledger, tmp_path / "a.sarif")["warnings"]
    os.utime(tmp_path / "a.sarif", (time.time() + 60,) * 2)
    [warning] = loopledger.import_paths(ledger, tmp_path / "a.sarif")["warnings"]
    assert "resolve --undo" in warning


@pytest.mark.parametrize("title", ["Overflow in the decoder", "Package: zip"])
def test_a_ruling_under_an_earlier_title_outlives_a_rescan(title):
    found = scan(log(TWO[0][0], rules=RULES)).findings
    citations = Citations(found)
    assert citations.find(replace(citations.cite(0), event="earlier", title=title)) == 0
