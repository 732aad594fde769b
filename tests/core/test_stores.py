"""Choosing a store, copying between stores, and what is particular to PostgreSQL."""

import sqlite3
from contextlib import closing

import psycopg
import pytest

import loopledger
from loopledger import BadInput, Ledger
from loopledger.access.handle import backend
from loopledger.sharing.copying import copy
from tests.cluster import PASSWORD
from tests.support import FIXTURES, Shell, read_tree, write_tree

NOTE = {"type": "note", "text": "hello"}


def begin(ledger):
    return loopledger.start(ledger, "research", "r", {"topic": "caching"})


def test_a_reader_creates_no_ledger(tmp_path, location):
    sh = Shell(tmp_path, location)
    for command in (["runs"], ["verify"], ["log"], ["pause", "r"], ["copy", "--to", "copy"]):
        assert "no ledger" in sh.run(*command, code=4).stderr
    assert list(tmp_path.iterdir()) == []


def test_the_nearest_ledger_is_the_default_and_git_ignores_it(sh):
    sh.run("start", "research", "r", "--topic", "caching", env={"LOOPLEDGER": ""})
    below = Shell(sh.folder / "a/b")
    assert [run["run"] for run in below.json("runs", env={"LOOPLEDGER": ""})] == ["r"]
    assert (sh.folder / ".loopledger/.gitignore").read_text() == "*\n"


def test_a_folder_in_use_does_not_become_a_ledger(tmp_path):
    write_tree(tmp_path, {".gitignore": "build/\n"})
    with pytest.raises(BadInput, match="other files"):
        begin(Ledger(tmp_path))
    assert read_tree(tmp_path) == {".gitignore": b"build/\n"}


def test_a_copy_there_and_back_has_the_same_events_and_projections(tmp_path, location):
    with Ledger(tmp_path / "first") as first, Ledger(location) as second:
        loopledger.import_paths(first, FIXTURES)
        assert copy(first, location)["head"] == loopledger.verify(first)["head"]
        copy(second, tmp_path / "third")
        loopledger.rebuild(first, out=tmp_path / "out")
        assert loopledger.rebuild(second, out=tmp_path / "out", check=True) == []
        with Ledger(tmp_path / "third") as third:
            assert list(loopledger.log(third)) == list(loopledger.log(first))
            assert loopledger.import_paths(third, FIXTURES)["appended"] == 0


def test_a_second_copy_catches_up_and_a_fork_is_refused(tmp_path, location):
    with Ledger(tmp_path / "source") as source, Ledger(location) as target:
        begin(source)
        copy(source, location)
        loopledger.append(source, "r", NOTE, key="k")
        assert [copy(source, location)["copied"] for _ in range(2)] == [1, 0]
        assert loopledger.append(target, "r", NOTE, key="k")["replayed"]
        loopledger.append(target, "r", NOTE)
        for _ in range(3):  # The target is ahead, then level, then behind.
            with pytest.raises(BadInput, match="holds events"):
                copy(source, location)
            loopledger.pause(source, "r")
        assert loopledger.verify(target)["events"] == 4


def test_the_whole_batches_before_damage_are_copied(ledger, sh, tmp_path):
    begin(ledger)
    loopledger.append(ledger, "r", NOTE)
    loopledger.append(ledger, "r", NOTE, NOTE | {"text": "victim"})
    with closing(sqlite3.connect(tmp_path / ".loopledger/ledger.db")) as db, db:
        db.execute("update stored_events set state=cast(replace(state,'victim','victor') as blob)")
    assert sh.json("copy", "--to", "saved", code=1)["events"] == 3
    assert sh.json("--ledger", "saved", "verify")["ok"]


def test_each_schema_is_a_ledger_of_its_own(cluster):
    address = cluster.address(cluster.new_database())
    with psycopg.connect(address) as admin:
        admin.execute("CREATE SCHEMA team")
    with Ledger(address) as public, Ledger(f"{address}&options=-csearch_path%3Dteam") as team:
        assert begin(public)["seq"] == begin(team)["seq"] == 2


def test_a_handle_outlives_a_dropped_connection(cluster):
    address = cluster.address(cluster.new_database())
    drop = (
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
        "WHERE application_name = 'loopledger' AND datname = current_database()"
    )
    with Ledger(address) as ledger, psycopg.connect(address, autocommit=True) as admin:
        begin(ledger)
        assert admin.execute(drop).fetchall() == [(True,)]
        loopledger.append(ledger, "r", NOTE)
        assert admin.execute(drop).fetchall() == [(True,)]
        assert loopledger.verify(ledger)["events"] == 3


@pytest.mark.parametrize(
    ("password", "database", "code"),
    [
        (PASSWORD, "absent", 4),
        (f"{PASSWORD}x", "postgres", 4),
        (f"a@{PASSWORD}", "postgres", 2),
        (f"a/{PASSWORD}", "postgres", 2),
        (f"{PASSWORD}%zz", "postgres", 2),
    ],
)
def test_no_password_is_printed(cluster, tmp_path, password, database, code):
    done = Shell(tmp_path, cluster.address(database, password=password)).run("runs", code=code)
    assert PASSWORD not in done.stdout + done.stderr
    assert done.stderr.count("\n") == 1


def test_a_commit_empties_the_drives_cache_on_macos(ledger):
    begin(ledger)
    connection = backend(ledger)._store._database.connection(writes=True)
    assert connection.execute("PRAGMA fullfsync").fetchone() == (1,)
    assert connection.execute("PRAGMA synchronous").fetchone() == (2,)
