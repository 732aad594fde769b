"""Imported files: their parts, and what a later import makes of them."""

import pytest

import loopledger
from loopledger import BadInput
from loopledger.importing import contents, importer
from loopledger.reading.replay import Replay
from tests.compat import builders
from tests.faults.support import iteration
from tests.redaction.support import BLOCKER, SECRET, codes, holds, redact, verdict
from tests.support import jsonl, read_tree, write_tree

LOG = "deep-review-state.jsonl"
FIRST = jsonl(iteration(1, BLOCKER))
CLEANED = FIRST.replace(SECRET, "[redacted]")
SECOND = jsonl(iteration(2))


@pytest.fixture
def bring(ledger, tmp_path):
    def bring(files, **options):
        return loopledger.import_paths(ledger, write_tree(tmp_path / "review", files), **options)

    return bring


def test_a_text_across_three_parts_of_a_file(ledger, bring, tmp_path):
    whole = f"Ask {SECRET} today.\n"
    for size in (7, 12, len(whole)):
        bring({LOG: SECOND, "notes.md": whole[:size]})
    assert redact(ledger)["redacted"] == 3
    loopledger.restore(ledger, "review", out=tmp_path / "out")
    assert (tmp_path / "out/notes.md").read_text() == "Ask [redacted] today.\n"
    assert bring({})["appended"] == 0


@pytest.mark.parametrize("on_disk", [FIRST, CLEANED], ids=["as it was", "cleaned"])
def test_a_redacted_log_goes_on(ledger, bring, tmp_path, on_disk):
    bring({LOG: FIRST})
    redact(ledger)
    assert bring({LOG: on_disk})["appended"] == 0
    assert "may hold it again" in bring({LOG: on_disk + SECOND})["warnings"][0]
    assert bring({})["appended"] == 0
    assert loopledger.read(ledger, "review").status()["iterations"] == 2
    assert "source_rewritten" not in codes(ledger)
    assert not holds(tmp_path / ".loopledger")


def test_an_edited_file_does_not_bring_it_back(ledger, bring, tmp_path):
    bring({LOG: SECOND, "notes.md": f"Old\nAsk {SECRET}.\n"})
    redact(ledger)
    (error,) = bring({"notes.md": f"New\n\nAsk {SECRET}.\n"})["errors"]
    assert "notes.md:3 may hold a text that was redacted" in error
    assert bring({"notes.md": "New\n"})["errors"] == []
    assert not holds(tmp_path / ".loopledger")


@pytest.mark.parametrize("severity", ["P0", "P2"])
def test_only_cleaning_a_log_is_no_rewrite(ledger, bring, severity):
    bring({LOG: FIRST})
    redact(ledger)
    bring({LOG: FIRST.replace(SECRET, "XXXX").replace("P0", severity)}, keep_secrets=True)
    assert ("source_rewritten" in codes(ledger)) == (severity == "P2")
    assert verdict(ledger, "review") == "FAIL"


def test_a_whole_finding_of_a_narrative_cannot_go(ledger, bring):
    line = f"- **F1 (P0)**: Bills of {SECRET} leak, in `log.py:3`"
    row = {"type": "iteration", "iteration": 1, "status": "complete"}
    bring({LOG: jsonl(row), "iterations/iteration-001.md": f"## Findings\n\n{line}\n"})
    assert verdict(ledger, "review") == "FAIL"
    with pytest.raises(BadInput, match="would hide"):
        redact(ledger, line)
    redact(ledger)
    assert verdict(ledger, "review") == "FAIL"


def test_a_row_of_a_log_is_not_broken(ledger, bring):
    bring({LOG: jsonl(iteration(1) | {"pin": 90210417}) + SECOND})
    with pytest.raises(BadInput, match="break the JSON"):
        redact(ledger, "90210417")


def test_an_experiment_keeps_its_result(ledger, tmp_path):
    rows = f"commit\tms\tstatus\tdescription\na\t9\tkeep\tbase\nb\t7.25\tkeep\t{SECRET}\n"
    write_tree(tmp_path, {"results.tsv": rows})
    settings = {"metric": "ms", "direction": "minimize"}
    loopledger.import_paths(ledger, tmp_path / "results.tsv", settings=settings)
    with pytest.raises(BadInput, match="outcome"):
        redact(ledger, "7.25")
    assert redact(ledger)["redacted"] == 1


def test_a_live_packet_loses_it_at_once_and_nothing_is_set_aside(ledger, tmp_path):
    loopledger.start(ledger, "review", "r", {"target": "shop", "spec_folder": str(tmp_path / "s")})
    loopledger.append(ledger, "r", iteration(1, BLOCKER), narrative=f"Asked {SECRET}.\n")
    loopledger.close(ledger, "r")
    files = read_tree(tmp_path / "s").keys()
    assert redact(ledger)["warnings"] == []
    assert not holds(tmp_path / "s")
    assert read_tree(tmp_path / "s").keys() == files


def test_a_generation_that_was_replaced_keeps_its_blocker(ledger, bring):
    for session, rows in (("a", FIRST), ("b", jsonl(iteration(1)))):
        bring({LOG: jsonl({"type": "config", "mode": "review", "sessionId": session}) + rows})
    with pytest.raises(BadInput, match="would hide"):
        redact(ledger, "P0")


def test_a_log_that_is_written_through_compat_goes_on(ledger, tmp_path):
    packet = builders.Packet(ledger, tmp_path)
    packet.send(builders.CONFIG, builders.iteration(1, BLOCKER))
    redact(ledger)
    assert packet.send(builders.iteration(2))["ok"]
    assert packet.numbers() == [1, 2]
    assert (packet.status()["verdict"], packet.status()["iterations"]) == ("FAIL", 2)
    assert "source_rewritten" not in packet.codes()
    assert not holds(tmp_path / ".loopledger")


def test_it_goes_from_the_code_that_a_tied_review_cites(repo, ledger, tmp_path):
    repo.commit({"shop/log.py": f'print("{SECRET}")\n'})
    loopledger.start(ledger, "review", "r", {"target": "shop"})
    cited = BLOCKER | {"file": "shop/log.py:1", "snippet": f'print("{SECRET}")'}
    loopledger.append(ledger, "r", iteration(1, cited))
    loopledger.check(ledger, "r")
    redact(ledger)
    assert not any(holds(tmp_path / ".loopledger", word) for word in SECRET.split()[::2])
    (finding,) = loopledger.findings(ledger, "r")
    assert (finding["code"]["state"], finding["code"]["text"]) == ("found", 'print("[redacted]")')


@pytest.mark.parametrize("redacted", [False, True])
def test_a_large_file_with_a_kept_credential_grows_and_brings_nothing_back(
    ledger, tmp_path, monkeypatch, redacted
):
    monkeypatch.setattr(importer, "_HEAVY_BYTES", 0)
    monkeypatch.setattr(contents, "_LARGE_BYTES", 100)
    text = ""
    for part in (f"{SECRET}, DB_PASSWORD=a1B2c3D4e5F6g7\n", "x" * 200 + "\n", "end\n"):
        text += part
        folder = write_tree(tmp_path / "review", {LOG: FIRST, "dump.txt": text})
        if redacted and part == "end\n":
            redact(ledger)
        loopledger.import_paths(ledger, folder, keep_secrets=part != "end\n")
    held = Replay(ledger).history("review").packet.files["dump.txt"]
    assert held.lines[1:] == ["x" * 200, "end"]
    assert holds(tmp_path / ".loopledger") != redacted
