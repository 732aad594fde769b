"""Any changed, dropped or reordered row fails `verify` at the right event."""

import shutil
import sqlite3
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import loopledger

EVENTS = 7
ROWS = 2 * EVENTS + 2 + 2  # An event row and a chain row each; two runs; two keys.
rows = st.integers(1, ROWS)


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sound") / "ledger"
    note = {"type": "note", "text": "hello"}
    with loopledger.Ledger(folder) as ledger:
        loopledger.start(ledger, "research", "a", {"topic": "t"})
        loopledger.append(ledger, "a", note, narrative="# Notes\n", key="one")
        loopledger.start(ledger, "research", "b", {"topic": "t"})
        loopledger.append(ledger, "b", note, note, note, key="two")
        assert loopledger.verify(ledger)["events"] == EVENTS
    return folder


@contextmanager
def damaged(sound, row):
    """Yields a copy's database, then expects `verify` to blame the event that owns `row`."""
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(sound, Path(scratch) / "copy")
        with closing(sqlite3.connect(copy / "ledger.db")) as db, db:
            assert db.execute("select count(*) from stored_events").fetchone() == (ROWS,)
            owners = (
                "select count(*) from stored_events where originator_id like 'run:%' and rowid<=?"
            )
            (seq,) = db.execute(owners, (row,)).fetchone()
            yield db
        with loopledger.Ledger(copy) as ledger:
            result = loopledger.verify(ledger)
    assert (result["ok"], result["first_bad"], result["events"]) == (False, seq, seq - 1)


@settings(max_examples=200)
@given(rows, st.integers(0, 10_000), st.integers(0, 7))
def test_a_flipped_bit(sound, row, place, bit):
    with damaged(sound, row) as db:
        state = bytearray(
            *db.execute("select state from stored_events where rowid=?", (row,)).fetchone()
        )
        state[place % len(state)] ^= 1 << bit
        db.execute("update stored_events set state=? where rowid=?", (bytes(state), row))


@pytest.mark.parametrize(
    "change",
    [
        "originator_id = originator_id || 'x'",
        "originator_version = originator_version + 100",
        "topic = 'other'",
        "state = null",
        "state = cast(state as text)",
        """state = cast(replace(state, '"format":1', '"format":2') || ' ' as blob)""",
    ],
)
def test_a_changed_column(sound, change):
    for row in range(1, ROWS + 1):
        with damaged(sound, row) as db:
            db.execute(f"update stored_events set {change} where rowid=?", (row,))


@pytest.mark.parametrize("row", range(1, ROWS + 1))
def test_a_dropped_row(sound, row):
    with damaged(sound, row) as db:
        db.execute("delete from stored_events where rowid=?", (row,))


@given(st.sets(rows, min_size=2, max_size=2))
def test_two_rows_swapped(sound, pair):
    first, second = sorted(pair)
    with damaged(sound, first) as db:
        for old, new in ((first, -1), (second, first), (-1, second)):
            db.execute("update stored_events set rowid=? where rowid=?", (new, old))


def test_half_a_batch(sound):
    with damaged(sound, ROWS) as db:
        db.execute("delete from stored_events where rowid>?", (ROWS - 3,))


def test_a_reader_refuses_a_changed_payload(sound, tmp_path):
    copy = shutil.copytree(sound, tmp_path / "copy")
    with closing(sqlite3.connect(copy / "ledger.db")) as db, db:
        db.execute("update stored_events set state=cast(replace(state,'hello','jello') as blob)")
    with loopledger.Ledger(copy) as ledger, pytest.raises(loopledger.Unavailable, match="verify"):
        loopledger.read(ledger, "b")
