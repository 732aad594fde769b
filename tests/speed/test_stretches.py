"""Verifying in stretches gives what the one pass gives, wherever the damage and the cuts fall."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from msgspec.structs import replace

import loopledger
from loopledger.access.handle import backend
from loopledger.ledger import codec, verification

NOTE = {"type": "note", "text": "hello"}
EVENTS, ROWS = 15, 36


def in_process(jobs):
    return (job() for job in jobs)


def fill(ledger):
    for run in "ab":
        loopledger.start(ledger, "research", run, {"topic": "t"})
    for number, run in enumerate("abab"):
        loopledger.append(ledger, run, NOTE, NOTE, NOTE, key=str(number))


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sound") / "ledger"
    with loopledger.Ledger(folder) as ledger:
        fill(ledger)
        assert backend(ledger)._store.last_row()[4] == ROWS
    return folder


@pytest.fixture(autouse=True)
def short_stretches(monkeypatch):
    monkeypatch.setattr(verification, "STRETCH_ROWS", 5)


def both_ways(sound, copy, damage):
    shutil.copytree(sound, copy)
    with closing(sqlite3.connect(copy / "ledger.db")) as db, db:
        damage(db)
    with loopledger.Ledger(copy) as ledger:
        result = verification.verify(backend(ledger)._store)
        assert verification.verify(backend(ledger)._store, spread=in_process) == result
    return result


def test_workers_verify_a_sound_ledger_stretch_by_stretch(location):
    reports = []
    with loopledger.Ledger(location, workers=2) as ledger:
        fill(ledger)
        result = loopledger.verify(ledger, progress=lambda *counts: reports.append(counts))
    with loopledger.Ledger(location) as ledger:
        assert result == loopledger.verify(ledger)
    assert result["ok"]
    # The one pass reports nothing of so short a chain.
    assert len(reports) >= 4
    assert reports[-1] == (EVENTS, EVENTS)


@pytest.mark.parametrize(
    "statement",
    [
        "delete from stored_events where rowid=?",
        "update stored_events set state=cast(state || ' ' as blob) where rowid=?",
        "update stored_events set originator_id='run:' || rowid where rowid=?",
        "update stored_events set originator_id=null where rowid=?",
        "update stored_events set rowid=-rowid where rowid=? and rowid>1 or rowid=2",
        "update stored_events set rowid=1000000000000 where rowid=? and rowid<36 or rowid=0",
    ],
)
def test_damage_to_any_row(sound, tmp_path, statement):
    for row in range(1, ROWS):
        result = both_ways(sound, tmp_path / str(row), lambda db, n=row: db.execute(statement, [n]))
        assert not result.ok


def test_a_chain_cut_in_a_batch(sound, tmp_path):
    cut = f"delete from stored_events where rowid>{ROWS - 3}"
    assert both_ways(sound, tmp_path / "cut", lambda db: db.execute(cut)).first_bad == EVENTS


def reseal_from(db, first, change):
    """Changes each header from `first` on, and seals all anew, so that only one seam shows it."""
    query = "select state from stored_events where originator_id like 'run:%' order by rowid"
    states = [state for (state,) in db.execute(query)]
    db.execute("delete from stored_events")
    prev = codec.NO_HASH
    for state in states:
        header, _, payload = codec.unseal(state)
        header = replace(header, prev=prev)
        header = change(header, header.seq == first) if header.seq >= first else header
        prev, stored = codec.seal(header, payload)
        rows = codec.rows_of(header, prev, stored)
        db.executemany("insert into stored_events values (?,?,?,?)", rows)


@pytest.mark.parametrize(
    "change",
    [
        lambda header, is_first: replace(header, prev="f" * 64) if is_first else header,
        lambda header, _: replace(header, seq=header.seq + 1),
        lambda header, _: replace(header, version=header.version + 1),
    ],
    ids=["prev", "seq", "version"],
)
def test_stretches_that_are_sound_but_do_not_meet(sound, tmp_path, change):
    for first in range(1, EVENTS + 1):
        copy = tmp_path / str(first)
        result = both_ways(sound, copy, lambda db, n=first: reseal_from(db, n, change))
        assert result.first_bad == first


def test_a_fault_beneath_the_rows(sound, tmp_path):
    def add_an_empty_index(db):
        db.execute("create index lacking on stored_events (topic) where 0")
        db.execute("pragma writable_schema=on")
        db.execute("update sqlite_master set sql=replace(sql, 'where 0', '') where name='lacking'")

    result = both_ways(sound, tmp_path / "copy", add_an_empty_index)
    assert (result.ok, result.events, result.first_bad) == (False, EVENTS, None)
