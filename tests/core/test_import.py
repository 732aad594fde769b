import os

import pytest

import loopledger
from loopledger import BadInput
from loopledger.ledger.limits import FILE_BYTES_MAX
from tests.support import jsonl, read_tree, write_tree

LOG = "deep-review-state.jsonl"
TOKEN = "ghp_" + "a1" * 18


def row(number, *findings):
    details = [{"id": f"F{n}", "severity": s, "title": t, "file": "a.py:1"} for n, s, t in findings]
    return {
        "type": "iteration",
        "iteration": number,
        "status": "complete",
        "findingDetails": details,
    }


CLEAN, BLOCKED = jsonl(row(1)), jsonl(row(1, (1, "P0", "Refund skips the currency check")))


def names(result):
    return [run["run"] for run in result["runs"]]


def status(ledger, run):
    return loopledger.read(ledger, run).status()


def test_files_come_back_byte_for_byte(ledger, tmp_path):
    files = {
        LOG: CLEAN,
        "iterations/é 1.md": b"\xff\0\r\n",
        "empty": b"",
        ".deep-review-pause": "x",
    }
    packet = write_tree(tmp_path / "spec/review", files)
    (found,) = loopledger.import_paths(ledger, tmp_path)["runs"]
    assert (found["run"], found["kind"], found["source"]) == ("spec/review", "review", str(packet))
    loopledger.restore(ledger, "review", out=tmp_path / "out")
    assert read_tree(tmp_path / "out") == read_tree(packet)


def test_a_log_is_one_run_however_its_path_is_typed(ledger, tmp_path):
    packet = write_tree(tmp_path / "spec/review", {LOG: CLEAN, "review-report.md": "# Report\n"})
    (tmp_path / "alias").symlink_to(packet)
    loopledger.import_paths(ledger, packet, name="mine")
    again = loopledger.import_paths(ledger, tmp_path / "alias", packet / LOG, packet / "../review")
    assert (again["appended"], names(again)) == (0, ["mine"])
    assert "already" in loopledger.import_paths(ledger, packet, name="other")["errors"][0]


def test_a_project_that_moved_is_the_same_runs(tmp_path):
    write_tree(tmp_path / "old/review", {LOG: CLEAN})
    with loopledger.Ledger(tmp_path / "old/.loopledger") as ledger:
        loopledger.import_paths(ledger, tmp_path / "old")
    moved = (tmp_path / "old").rename(tmp_path / "new")
    with loopledger.Ledger(moved / ".loopledger") as ledger:
        assert loopledger.import_paths(ledger, moved)["appended"] == 0


def test_of_a_grown_file_only_the_new_bytes_are_stored(ledger, tmp_path):
    loopledger.import_paths(ledger, write_tree(tmp_path / "review", {LOG: CLEAN, "a.md": "a"}))
    more = jsonl(row(2))
    assert (
        loopledger.import_paths(ledger, write_tree(tmp_path / "review", {LOG: CLEAN + more}))[
            "appended"
        ]
        == 2
    )
    *_, last = loopledger.log(ledger)
    assert (last["payload"]["offset"], last["body_bytes"]) == (len(CLEAN), len(more))
    assert status(ledger, "review")["iterations"] == 2


def test_a_rewritten_log_keeps_both_versions_and_its_blocker(ledger, tmp_path):
    loopledger.import_paths(ledger, write_tree(tmp_path / "review", {LOG: BLOCKED}))
    before = loopledger.verify(ledger)["events"]
    loopledger.import_paths(ledger, write_tree(tmp_path / "review", {LOG: CLEAN}))
    assert status(ledger, "review")["verdict"] == "FAIL"
    assert "source_rewritten" in {entry["code"] for entry in loopledger.audit(ledger)}
    loopledger.restore(ledger, "review", out=tmp_path / "then", at=before)
    assert (tmp_path / "then" / LOG).read_text() == BLOCKED
    with pytest.raises(BadInput, match="differs"):
        loopledger.restore(ledger, "review", out=tmp_path / "then")


def test_nested_packets_and_two_logs_in_a_folder(ledger, tmp_path):
    research = jsonl({"type": "iteration", "run": 1, "newInfoRatio": 0.5})
    files = {f"a/{LOG}": CLEAN, f"a/old/{LOG}": CLEAN, f"b/{LOG}": CLEAN}
    write_tree(tmp_path, files | {"b/deep-research-state.jsonl": research})
    found = names(loopledger.import_paths(ledger, tmp_path))
    assert found == ["a", "a/old", "b/deep-research-state.jsonl", f"b/{LOG}"]
    assert loopledger.restore(ledger, "a", out=tmp_path / "out") == [tmp_path / "out" / LOG]


def test_an_unreadable_file_keeps_its_packet_out_and_the_rest_go_in(sh):
    write_tree(sh.folder, {f"a/{LOG}": CLEAN, "a/huge.md": "", f"b/{LOG}": CLEAN})
    os.truncate(sh.folder / "a/huge.md", FILE_BYTES_MAX + 1)
    done = sh.run("import", ".", "nowhere", code=2)
    assert "huge.md: a source file is at most 64 MiB" in done.stderr
    assert "nowhere: No such file" in done.stderr
    assert [run["run"] for run in sh.json("runs")] == ["b"]


def test_a_dry_run_tells_the_truth_and_creates_nothing(ledger, tmp_path):
    write_tree(tmp_path, {f"f/lineages/a/{LOG}": CLEAN, f"f/lineages/b/{LOG}": BLOCKED})
    planned = loopledger.import_paths(ledger, tmp_path, dry_run=True)
    assert not (tmp_path / ".loopledger").exists()
    assert planned == loopledger.import_paths(ledger, tmp_path)
    assert loopledger.import_paths(ledger, tmp_path, dry_run=True)["appended"] == 0


@pytest.mark.parametrize("fault", ["no log", "unreadable", "link"])
def test_a_broken_lineage_keeps_a_fanout_from_passing_until_it_is_mended(ledger, tmp_path, fault):
    lineages = write_tree(tmp_path / "f/lineages", {f"a/{LOG}": CLEAN})
    if fault == "link":
        (lineages / "b").symlink_to(write_tree(tmp_path / "elsewhere", {LOG: BLOCKED}))
    else:
        write_tree(lineages / "b", {"out.txt": ""} | ({LOG: CLEAN} if fault != "no log" else {}))
        os.truncate(lineages / "b/out.txt", (FILE_BYTES_MAX + 1) * (fault == "unreadable"))
    loopledger.import_paths(ledger, tmp_path / "f")
    assert status(ledger, "f")["verdict"] == "UNKNOWN"

    if fault == "link":
        (lineages / "b").unlink()
    write_tree(lineages / "b", {LOG: CLEAN, "out.txt": ""})
    loopledger.import_paths(ledger, tmp_path / "f")
    assert status(ledger, "f")["verdict"] == "PASS"
    assert [run.name for run in loopledger.runs(ledger)] == ["f", "f/lineages/a", "f/lineages/b"]


def test_links_are_named_and_not_followed(ledger, tmp_path):
    packet = write_tree(tmp_path / "review", {LOG: CLEAN})
    (packet / "notes.md").symlink_to(write_tree(tmp_path, {"private": "not this"}) / "private")
    assert loopledger.import_paths(ledger, packet)["skipped"] == [str(packet / "notes.md")]
    assert not any(b"not this" in data for data in read_tree(tmp_path / ".loopledger").values())


def test_a_credential_is_masked_once(ledger, tmp_path):
    packet = write_tree(tmp_path / "review", {LOG: CLEAN, "a.md": f"token {TOKEN}\n"})
    assert loopledger.import_paths(ledger, packet)["masked"] == 1
    assert loopledger.import_paths(ledger, packet)["appended"] == 0
    loopledger.restore(ledger, "review", out=tmp_path / "out")
    assert (tmp_path / "out/a.md").read_text() == "token [masked]\n"


def test_a_retracted_run_leaves_listings_and_keeps_its_events(ledger, tmp_path):
    loopledger.import_paths(ledger, write_tree(tmp_path / "review", {LOG: BLOCKED}))
    loopledger.retract(ledger, "review", reason="a copy")
    assert list(loopledger.runs(ledger)) == []
    assert [entry["code"] for entry in loopledger.audit(ledger)] == ["run_retracted"]
    assert status(ledger, "review")["verdict"] == "FAIL"
    loopledger.retract(ledger, "review", reason="not a copy", undo=True)
    assert [run.name for run in loopledger.runs(ledger)] == ["review"]


def test_a_short_name_must_be_unique(ledger, tmp_path):
    loopledger.import_paths(
        ledger, write_tree(tmp_path, {f"{n}/review/{LOG}": CLEAN for n in "ab"})
    )
    assert loopledger.read(ledger, "./a/review/").name == "a/review"
    with pytest.raises(BadInput, match="fits 2 runs"):
        loopledger.read(ledger, "review")
