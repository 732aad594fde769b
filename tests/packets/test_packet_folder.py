import json

import pytest

import loopledger
from loopledger.projections.layouts import packets
from loopledger.recording.packet_folder import refresh
from tests.packets.support import REVIEW_LOG, codes, finding, imported, row
from tests.support import jsonl, read_tree, write_tree

BLOCKER = finding("F1", "P0", "Refund skips the currency check", "shop/refund.py:88")
DIMENSIONS = {"dimensions": ["security"]}


@pytest.fixture
def spec(tmp_path):
    return tmp_path / "spec"


def start(ledger, spec, run="r", **settings):
    given = {"target": "shop", "spec_folder": str(spec)} | DIMENSIONS | settings
    loopledger.start(ledger, "review", run, given)
    return spec / "review"


def test_each_write_refreshes_the_packet(ledger, spec):
    folder = start(ledger, spec)
    claimed = row(1, findingDetails=[BLOCKER], newFindingsRatio=0, timestamp="1999-01-01")
    loopledger.append(ledger, "r", claimed, narrative=b"caf\xe9\r\n")
    files = read_tree(folder)
    assert set(files) == {
        *(f"deep-review-{name}" for name in ("config.json", "state.jsonl", "dashboard.md")),
        *("deep-review-findings-registry.json", "deep-review-strategy.md", "review-report.md"),
        *("resource-map.md", "iterations/iteration-001.md"),
    }
    assert files["iterations/iteration-001.md"] == b"caf\xe9\r\n"
    logged = json.loads(files[REVIEW_LOG].splitlines()[1])
    assert (logged["newFindingsRatio"], logged["claimedNewFindingsRatio"]) == (1, 0)
    assert logged["claimedTimestamp"] == "1999-01-01" != logged["timestamp"]


def test_the_resource_map_can_be_turned_off(ledger, spec):
    folder = start(ledger, spec, resource_map_emit=False)
    assert {path.name for path in folder.glob("re*.md")} == {"review-report.md"}


def test_a_packet_imports_as_the_run_that_it_shows(ledger, spec):
    folder = start(ledger, spec)
    minor = finding("F2", "P2", "Rates are copied into three modules", "shop/rates.py:4")
    loopledger.append(
        ledger, "r", row(1, findingDetails=[BLOCKER, minor], **DIMENSIONS), narrative="One"
    )
    assert imported(ledger, folder)["active"] == {"P0": 1, "P1": 0, "P2": 1}
    loopledger.append(ledger, "r", row(2, resolvedFindings=["F1"], **DIMENSIONS), narrative="Two")
    loopledger.close(ledger, "r")
    status = imported(ledger, folder)
    assert (status["verdict"], status["active"]) == ("PASS", {"P0": 0, "P1": 0, "P2": 1})
    assert codes(ledger, status["run"]) == set()


def test_a_failed_terminal_gate_is_in_the_log(ledger, spec):
    folder = start(ledger, spec)
    loopledger.append(ledger, "r", row(1))
    assert loopledger.close(ledger, "r")["verdict"] == "FAIL"
    assert imported(ledger, folder)["failed_gates"] == ["coverage"]


def test_a_refused_blocker_is_in_the_log(ledger, spec):
    folder = start(ledger, spec, max_iterations=1)
    loopledger.append(ledger, "r", row(1))
    with pytest.raises(loopledger.Refused):
        loopledger.append(ledger, "r", row(2, findingDetails=[BLOCKER]))
    assert imported(ledger, folder)["verdict"] == "FAIL"


@pytest.mark.parametrize(
    ("rulings", "active"),
    [
        (["dismiss"], {"P0": 0, "P1": 0, "P2": 0}),
        (["resolve"], {"P0": 0, "P1": 0, "P2": 0}),
        (["resolve", "resolve --undo"], {"P0": 1, "P1": 0, "P2": 0}),
    ],
)
def test_rulings_are_in_the_log(ledger, spec, sh, rulings, active):
    folder = start(ledger, spec)
    loopledger.append(ledger, "r", row(1, findingDetails=[BLOCKER]))
    for ruling in rulings:
        sh.run(*ruling.split(), "r", "F1", "--reason", "Looked again")
    assert imported(ledger, folder)["active"] == active


def test_a_finding_that_a_person_reopened_is_open_in_the_log(ledger, spec, sh):
    folder = start(ledger, spec)
    loopledger.append(
        ledger, "r", row(1, findingDetails=[BLOCKER]), row(2, resolvedFindings=["F1"])
    )
    sh.run("resolve", "r", "F1", "--undo", "--reason", "The fix misses refunds in euros")
    status = imported(ledger, folder)
    assert (status["verdict"], status["active"]["P0"], status["iterations"]) == ("FAIL", 1, 2)


def test_another_runs_packet_is_left_alone(ledger, spec):
    theirs = read_tree(write_tree(spec / "review", {REVIEW_LOG: jsonl(row(1))}))
    for run in ("one", "two"):
        start(ledger, spec, run)
    loopledger.append(ledger, "one", row(1))
    files = read_tree(spec / "review")
    assert {name: text for name, text in files.items() if "/" not in name} == theirs
    assert [len(files[f"spec-pt-0{n}/{REVIEW_LOG}"].splitlines()) for n in (1, 2)] == [2, 1]


def test_what_a_person_wrote_survives(ledger, spec):
    folder = start(ledger, spec)
    theirs = {"review-report.md": b"Mine", "iterations/iteration-001.md": b"A draft"}
    write_tree(folder, theirs | {"deep-review-strategy.md": b"Caf\xe9 notes\n"})
    with (folder / REVIEW_LOG).open("a") as log:
        log.write(jsonl(row(9)))
    assert len(refresh(ledger, "r")) == 2
    loopledger.append(ledger, "r", row(1), narrative="Recorded")
    files = read_tree(folder)
    assert theirs.items() <= files.items()
    assert files["iterations/iteration-001.ledger.md"] == b"Recorded"
    assert b"Verdict: PASS" in files["review-report.ledger.md"]
    assert files["deep-review-strategy.md"].startswith(b"Caf\xe9 notes\n\n<!-- ANCHOR")
    assert files["deep-review-unrecorded.jsonl"].decode() == jsonl(row(9))
    assert refresh(ledger, "r") == []


def test_a_restart_archives_the_old_generation(ledger, spec):
    folder = start(ledger, spec)
    loopledger.append(ledger, "r", row(1, findingDetails=[BLOCKER]), narrative="One")
    before = read_tree(folder)
    loopledger.restart(ledger, "r")
    del before["deep-review-strategy.md"]
    (archive,) = (spec / "review-archive").iterdir()
    assert read_tree(archive) == before
    assert not (folder / "iterations").exists()
    assert json.loads((folder / "deep-review-config.json").read_text())["generation"] == 2


def test_a_research_packet_imports_as_the_run_that_it_shows(ledger, spec):
    questions = ["Is *tax* rounded | twice?", "Why?"]
    settings = {"topic": "Tax", "questions": questions, "spec_folder": str(spec)}
    loopledger.start(ledger, "research", "r", settings)
    record = row(1, newInfoRatio=1, answeredQuestions=["Why?"])
    loopledger.append(ledger, "r", record, narrative="## Findings\n- It is rounded per line.")
    loopledger.close(ledger, "r")
    live, again = loopledger.read(ledger, "r").status(), imported(ledger, spec)
    assert (again["questions"], again["key_findings"]) == (live["questions"], 1)
    assert codes(ledger, again["run"]) == set()


def test_a_folder_that_cannot_be_written_loses_no_record(ledger, spec):
    spec.write_text("a file")
    start(ledger, spec)
    assert "not refreshed" in loopledger.append(ledger, "r", row(1))["warnings"][0]
    assert loopledger.read(ledger, "r").status()["iterations"] == 1


@pytest.mark.parametrize("seq", [3, 4, 99, [3]])
def test_a_row_that_copies_the_ledgers_keys_is_not_lost(ledger, spec, seq):
    folder = start(ledger, spec)
    loopledger.append(ledger, "r", row(1))
    by_hand = jsonl(row(2, findingDetails=[BLOCKER], ledgerSeq=seq))
    with (folder / REVIEW_LOG).open("a") as log:
        log.write(by_hand)
    assert loopledger.append(ledger, "r", row(2))["warnings"]
    assert (folder / "deep-review-unrecorded.jsonl").read_text() == by_hand


def test_rows_that_the_ledger_revises_are_not_taken_for_anothers(ledger, spec):
    folder = start(ledger, spec)
    loopledger.append(ledger, "r", row(2, findingDetails=[BLOCKER], **DIMENSIONS))
    loopledger.append(ledger, "r", row(1, status="error", newFindingsRatio=0.5))
    loopledger.append(ledger, "r", row(1, findingDetails=[finding("F2", "P1", "Slow", "a.py:1")]))
    loopledger.close(ledger, "r")
    loopledger.resume(ledger, "r", extend=1)
    loopledger.close(ledger, "r")
    loopledger.restart(ledger, "r")
    assert not list(spec.rglob("*unrecorded*")), read_tree(folder).keys()


@pytest.mark.parametrize("name", ["iterations/iteration-001.md", "deltas/iter-001.jsonl"])
def test_results_that_were_left_in_the_folder_are_pointed_out(ledger, spec, name):
    write_tree(start(ledger, spec), {name: jsonl(BLOCKER)})
    (warning,) = loopledger.append(ledger, "r", row(1))["warnings"]
    assert f"{name} is not in the ledger" in warning
    assert "warnings" not in loopledger.append(ledger, "r", row(2))


def test_a_packet_is_drawn_while_others_write_and_never_lands_on_a_newer(
    location, spec, monkeypatch
):
    draw, overtaking = packets.files, [row(2, findingDetails=[BLOCKER])]

    def overtaken(view):
        while overtaking:  # With no wait, this fails if the lock is held.
            with loopledger.Ledger(location, wait=0) as other:
                assert "warnings" not in loopledger.append(other, "r", overtaking.pop())
        return draw(view)

    with loopledger.Ledger(location) as ledger:
        folder = start(ledger, spec)
        monkeypatch.setattr(packets, "files", overtaken)
        assert "warnings" not in loopledger.append(ledger, "r", row(1))
        assert BLOCKER["title"] in (folder / REVIEW_LOG).read_text()
        overtaking.append(row(3))
        with pytest.raises(loopledger.Refused) as refusal:
            loopledger.append(ledger, "r", row(3), fence=99)
        assert not overtaking
        assert "not refreshed" not in refusal.value.message
