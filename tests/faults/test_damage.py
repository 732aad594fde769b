"""Databases that are cut short, corrupt, somebody else's, or from a later release."""

import json
import random
import shutil
import sqlite3
from contextlib import closing
from itertools import islice

import msgspec
import pytest
from blake3 import blake3

import loopledger
from loopledger import Ledger, Unavailable
from loopledger.access.handle import backend
from loopledger.ledger import codec
from loopledger.sharing.copying import copy
from tests.faults.support import begin, complaint, note, sql, verified
from tests.support import read_tree, write_tree

PAGE, EVENTS = 4096, 154
BLOCKER_ROW = "originator_id = 'run:r' AND originator_version = 3"
BLOCKER_LINK = "originator_id = 'chain' AND originator_version = 4"


def blob(location, content):
    return f"'\\x{content.hex()}'" if isinstance(location, str) else f"x'{content.hex()}'"


def grow(location):
    with Ledger(location) as ledger:
        loopledger.start(ledger, "research", "later", {"topic": "caching"})


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sound") / "ledger"
    begin(folder)
    with Ledger(folder) as ledger:
        for number in range(EVENTS - 4):
            loopledger.append(ledger, "r", note(f"{number} " + "x" * 500))
        return (folder / "ledger.db"), list(loopledger.log(ledger))


def check_salvage(tmp_path, content, events):
    """Whatever `verify` calls sound can be read and copied, and no reader gives an older state."""
    shutil.rmtree(tmp_path / "saved", ignore_errors=True)
    with Ledger(write_tree(tmp_path / "harmed", {"ledger.db": content})) as ledger:
        result = loopledger.verify(ledger)
        count = result["events"]
        assert result["first_bad"] in (None, count + 1)
        assert result["first_bad"] or count == EVENTS or not result["ok"]
        assert copy(ledger, tmp_path / "saved")["events"] == count
        if count:
            assert verified(tmp_path / "saved")["head"] == events[count - 1]["hash"]
            assert list(islice(loopledger.log(ledger), count)) == events[:count]
        if count > 1:
            assert loopledger.read(ledger, "r", at=count).status()["version"] == count - 1
        try:
            version = loopledger.read(ledger, "r").status()["version"]
        except Unavailable:
            version = None
        assert version == EVENTS - 1 or (version is None and not result["ok"])
    return result


def test_a_file_cut_short_gives_all_that_is_left(sound, tmp_path):
    whole = sound[0].read_bytes()
    sizes = [0, 50, PAGE, *range(3 * PAGE, len(whole), 5 * PAGE + 1024), len(whole) - 100]
    results = [check_salvage(tmp_path, whole[:size], sound[1]) for size in sizes]
    assert not any(result["ok"] for result in results)
    counts = [result["events"] for result in results]
    assert counts == sorted(counts)
    assert counts[-1] > EVENTS - 10


def test_a_page_that_is_lost_or_garbled(sound, tmp_path):
    whole, chance = sound[0].read_bytes(), random.Random(0)
    for start in range(PAGE, len(whole), 2 * PAGE):
        filler = chance.choice([bytes(PAGE), chance.randbytes(PAGE)])
        harmed = whole[:start] + filler + whole[start + PAGE :]
        assert not check_salvage(tmp_path, harmed, sound[1])["ok"]


def test_the_commands_on_a_file_cut_short(sound, sh):
    whole = sound[0].read_bytes()
    write_tree(sh.location, {"ledger.db": whole[: len(whole) // 2]})
    before = read_tree(sh.location)
    count = sh.json("verify", code=1)["first_bad"] - 1
    assert count > EVENTS // 3
    assert sh.json("copy", "--to", "saved", code=1)["events"] == count
    for command in (("status", "r"), ("pause", "r")):
        assert "is damaged" in complaint(sh.run(*command, code=4))
    for command in (("log",), ("log", "r")):
        done = sh.run(*command, "--json", code=4)
        assert json.loads(done.stdout.splitlines()[-1])["seq"] == count
        assert f"--at {count} " in complaint(done)
    assert sh.json("runs", "--at", count)[0]["verdict"] == "FAIL"
    assert sh.json("rebuild", "--at", count, "--out", "out")
    assert read_tree(sh.location) == before


def test_an_index_that_omits_the_newest_rows(sh):
    begin(sh.location)
    file = sh.location / "ledger.db"
    ((root,),) = sql(sh.location, "SELECT rootpage FROM sqlite_master WHERE type = 'index'")
    index = slice((root - 1) * PAGE, root * PAGE)
    older = file.read_bytes()[index]
    grow(sh.location)
    content = bytearray(file.read_bytes())
    content[index] = older
    file.write_bytes(content)
    result = sh.json("verify", code=1)
    assert (result["events"], result["first_bad"]) == (5, None)
    assert "damaged" in complaint(sh.run("runs", code=4))
    assert sh.json("copy", "--to", "saved", code=1)["events"] == 5
    assert verified(sh.folder / "saved")["ok"]


def reseal(location):
    """Make the blocker an advisory, with a digest to match."""
    ((stored,),) = sql(location, f"SELECT state FROM stored_events WHERE {BLOCKER_ROW}")
    header, _, payload = stored.partition(b"\n")
    milder = payload.replace(b"P0", b"P2")
    digests = (blake3(content).hexdigest().encode() for content in (payload, milder))
    forged = blob(location, header.replace(*digests) + b"\n" + milder)
    return f"UPDATE stored_events SET state = {forged} WHERE {BLOCKER_ROW}"


HARMS = {
    "event deleted": lambda _: f"DELETE FROM stored_events WHERE {BLOCKER_ROW}",
    "link deleted": lambda _: f"DELETE FROM stored_events WHERE {BLOCKER_LINK}",
    "event null": lambda _: f"UPDATE stored_events SET state = NULL WHERE {BLOCKER_ROW}",
    "link null": lambda _: (
        f"UPDATE stored_events SET state = NULL, topic = NULL WHERE {BLOCKER_LINK}"
    ),
    "event sealed anew": reseal,
}


@pytest.mark.parametrize("newest", [True, False])
@pytest.mark.parametrize("harm", HARMS)
def test_a_harmed_blocker_never_reads_as_a_cleaner_run(location, tmp_path, harm, newest):
    begin(location)
    if not newest:
        grow(location)
    sql(location, HARMS[harm](location))
    with Ledger(location) as ledger:
        assert loopledger.verify(ledger)["first_bad"] == 4
        for at in (None, 4):
            with pytest.raises(loopledger.LedgerError, match=r"damaged|no event 4|index row"):
                loopledger.read(ledger, "r", at=at)
        assert loopledger.read(ledger, "r", at=3).status()["active"]["P0"] == 0
        assert [event["seq"] for event in islice(loopledger.log(ledger), 3)] == [1, 2, 3]
        assert copy(ledger, tmp_path / "saved")["events"] == 3


@pytest.mark.parametrize(
    "rows",
    [f"({BLOCKER_ROW}) OR ({BLOCKER_LINK})", "originator_id = 'runs' AND originator_version = 2"],
)
def test_a_run_or_its_end_cannot_drop_out_of_an_audit(sh, rows):
    begin(sh.location)
    grow(sh.location)
    sql(sh.location, f"DELETE FROM stored_events WHERE {rows}")
    assert "damaged" in complaint(sh.run("audit", "--strict", code=4))


def stranger(path, *statements):
    with closing(sqlite3.connect(path)) as db, db:
        for statement in statements:
            db.execute(statement)


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda path: path.write_bytes(b""), "ledger.db is empty"),
        (lambda path: path.write_text("Dear diary\n" * 500), "not a ledger"),
        (lambda path: stranger(path, "CREATE TABLE guests (name)"), "not a ledger"),
    ],
)
def test_an_empty_or_foreign_file_is_named_and_left_alone(sh, make, said):
    sh.location.mkdir()
    make(sh.location / "ledger.db")
    before = read_tree(sh.location)
    for command in (("runs",), ("start", "research", "r", "--topic", "caching")):
        assert said in complaint(sh.run(*command, code=4))
    assert read_tree(sh.location) == before


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE stored_events SET originator_id = 'order-' || originator_id",
        "ALTER TABLE stored_events RENAME COLUMN state TO body",
        "ALTER TABLE stored_events RENAME COLUMN originator_id TO id",
    ],
)
def test_a_foreign_table_is_neither_read_nor_written(location, change):
    begin(location)
    sql(location, change)
    with Ledger(location) as ledger:
        with pytest.raises(Unavailable, match="not a ledger"):
            list(loopledger.runs(ledger))
        with pytest.raises(Unavailable, match="not a ledger"):
            loopledger.start(ledger, "research", "s", {"topic": "caching"})
    assert sql(location, "SELECT count(*) FROM stored_events") == [(9,)]


def test_a_newer_format_says_to_upgrade(at):
    begin(at.location)
    head = verified(at.location)["head"]
    header = codec.Header(2, 5, head, "r", 4, "record", "", "", blake3(b"{}").hexdigest())
    with Ledger(at.location) as ledger:
        later = codec.seal(msgspec.structs.replace(header, format=3), b"{}")
        event, link = codec.rows_of(header, *later)
        with backend(ledger).gateway.locked():
            backend(ledger)._store.insert([event, (*link[:2], "format-3", link[3])])
        for use in (loopledger.runs, loopledger.log, lambda ledger: loopledger.pause(ledger, "r")):
            with pytest.raises(Unavailable, match="Upgrade"):
                use(ledger)
    assert "format version 3" in complaint(at.run("verify", code=4))
