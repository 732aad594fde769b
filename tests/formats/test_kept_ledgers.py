"""A ledger written by a release opens whole in every later one. Never edit a kept file."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from blake3 import blake3

import loopledger
from loopledger.ledger import events

HEAD = "af8592fb48cb3f80643842331b0eb23f1a3f57fc1e3e2a7540c7c9b083d05676"
EVENTS = 37


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "kept").mkdir()
    shutil.copy(Path(__file__).with_name("version-1.db"), tmp_path / "kept/ledger.db")
    return tmp_path / "kept"


@pytest.fixture
def kept(folder):
    with loopledger.Ledger(folder) as ledger:
        yield ledger


def test_it_verifies_and_holds_every_type_of_its_format(kept):
    result = loopledger.verify(kept)
    assert (result["ok"], result["events"], result["head"]) == (True, EVENTS, HEAD)
    types = {event["type"] for event in loopledger.log(kept)}
    assert types >= {events.FOREIGN, events.RULING, events.SETTLE, "measured", "attempt"}


@pytest.mark.parametrize(
    ("run", "facts"),
    [
        ("review", {"iterations": 2, "verdict": "CONDITIONAL"}),
        ("live", {"state": "closed", "generation": 2, "active": {"P0": 1, "P1": 0, "P2": 0}}),
        ("merged", {"verdict": "FAIL", "active": {"P0": 1, "P1": 1, "P2": 0}}),
        ("results.tsv", {"direction": "minimize", "baseline": 9, "best": 7}),
        ("measured", {"kind": "experiment", "baseline": 5}),
        ("driven", {"kind": "research", "state": "closed", "iterations": 1}),
        ("claims", {"kind": "claims", "version": 3}),
        ("task", {"kind": "task", "version": 2}),
        ("sent", {"verdict": "CONDITIONAL"}),
    ],
)
def test_its_runs_say_what_they_said(kept, run, facts):
    status = loopledger.read(kept, run).status()
    assert {key: status[key] for key in facts} == facts


def test_its_files_come_back(kept, tmp_path):
    (log,) = loopledger.restore(kept, "review", out=tmp_path / "out")
    assert [json.loads(line)["iteration"] for line in log.read_text().splitlines()] == [1, 2]
    assert loopledger.rebuild(kept, out=tmp_path / "projections")


def test_its_keys_and_rules_still_hold(kept):
    first = next(e for e in loopledger.log(kept, "live") if e["type"] == events.RECORD)
    again = loopledger.append(
        kept, "live", first["payload"], narrative="# Iteration 1\n", key="first"
    )
    assert (again["replayed"], again["hash"]) == (True, first["hash"])
    probe = {"type": "probe", "assumption": "Dates are in UTC", "result": "holds"}
    loopledger.append(kept, "task", probe)
    with pytest.raises(loopledger.Refused):
        loopledger.append(kept, "task", probe | {"assumption": "A third"})
    assert loopledger.verify(kept)["ok"]


def test_the_specification_alone_is_enough_to_check_it(folder):
    with closing(sqlite3.connect(folder / "ledger.db")) as db:
        rows = {(s, v): state for s, v, _, state in db.execute("select * from stored_events")}
    previous = "0" * 64
    for seq in range(1, EVENTS + 1):
        pointed, version, run = rows["chain", seq].decode().split(" ", 2)
        header, payload = rows[f"run:{run}", int(version)].split(b"\n", 1)
        fields = json.loads(header)
        assert (fields["format"], fields["seq"], fields["prev"]) == (1, seq, previous)
        assert (blake3(header).hexdigest(), blake3(payload).hexdigest()) == (
            pointed,
            fields["digest"],
        )
        previous = pointed
    assert previous == HEAD


@pytest.fixture
def redacted(tmp_path):
    (tmp_path / "redacted").mkdir()
    shutil.copy(Path(__file__).with_name("version-2.db"), tmp_path / "redacted/ledger.db")
    return tmp_path / "redacted"


def test_the_redacted_one_verifies_under_its_older_checkpoint_and_goes_on(redacted):
    key = Path(__file__).with_name("version-2.vkey").read_text().strip()
    checkpoint = Path(__file__).with_name("version-2.checkpoint")
    with loopledger.Ledger(redacted) as ledger:
        loopledger.append(ledger, "live", {"type": "note", "text": "And on"})
        result = loopledger.verify(ledger, checkpoint=checkpoint, verifiers=key)
        assert (result["ok"], result["events"], result["redacted"]) == (True, 11, 4)
        for run in list(loopledger.runs(ledger)):
            gated = loopledger.read(ledger, run.name, verifiers=key)
            assert (gated.fails_on("P0"), gated.fails_on("P1")) == (False, True)
            assert loopledger.findings(ledger, run.name)[0]["title"].startswith("Bills of [red")


def test_the_specification_is_enough_for_the_redacted_one_too(redacted):
    with closing(sqlite3.connect(redacted / "ledger.db")) as db:
        table = db.execute("select * from stored_events order by rowid").fetchall()
    rows = {(stream, version): state.split(b"\n", 1) for stream, version, _, state in table}
    # What release 0.1 reads first, and what it reads to find the head.
    assert json.loads(table[0][3].split(b"\n")[0])["format"] == 2
    assert (table[1][0], table[-1][0], table[-1][2]) == ("chain", "chain", "format-2")
    marked = {place: row for place, row in rows.items() if row[-1].startswith(b"redacted ")}
    assert len(marked) == 4
    for (stream, version), (header, payload) in marked.items():
        data = rows[stream, int(payload.split()[1])][1].split(b"\0")[0]
        (change,) = (one for one in json.loads(data)["changes"] if one["version"] == version)
        assert change["hash"] == blake3(header).hexdigest()
        assert change["digest"] == blake3(payload).hexdigest()
