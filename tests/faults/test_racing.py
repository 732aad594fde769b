"""Racing writers on PostgreSQL commit before they sync. A crash must still break no promise."""

import psycopg
import pytest

import loopledger
from loopledger import Ledger, Unavailable
from loopledger.access.handle import backend
from loopledger.ledger.stores import postgres
from tests.faults.support import note, sql


@pytest.fixture
def team(own_cluster, monkeypatch):
    """Two racing writers, on a server that is in no hurry to write its log unasked."""
    monkeypatch.setattr(postgres, "_TURN_SECONDS", 3600)
    address = own_cluster.address(own_cluster.new_database())
    with psycopg.connect(address, autocommit=True) as connection:
        connection.execute("ALTER SYSTEM SET wal_writer_delay = '10s'")
        connection.execute("SELECT pg_reload_conf()")
    with Ledger(address) as one, Ledger(address) as other:
        loopledger.start(one, "research", "r", {"topic": "caching"})
        for ledger in (one, other) * 2:
            loopledger.append(ledger, "r", note("warming up"))
        yield one, other, address


def append_and_never_sync(ledger, monkeypatch):
    """As if its process were held up between the commit and the sync."""
    with monkeypatch.context() as patch:
        patch.setattr(backend(ledger)._store, "_sync", [("SELECT", ())])
        return loopledger.append(ledger, "r", note("early"), key="k")


def head_after_a_crash(cluster, ledger):
    cluster.control("restart", "-m", "immediate")
    return loopledger.verify(ledger)["head"]


def test_a_receipt_survives(own_cluster, team):
    one, other, _ = team
    receipt = loopledger.append(one, "r", note("last"))
    assert backend(one)._store._is_unsynced
    assert head_after_a_crash(own_cluster, other) == receipt["hash"]


@pytest.mark.parametrize("promise", ["retry", "checkpoint", "copy"])
def test_what_another_has_vouched_for_survives(own_cluster, team, promise, tmp_path, monkeypatch):
    one, other, _ = team
    loopledger.keygen("auditor", out=tmp_path / "key")
    receipt = append_and_never_sync(one, monkeypatch)
    if promise == "retry":
        assert loopledger.append(other, "r", note("early"), key="k")["replayed"]
    elif promise == "checkpoint":
        assert f"\n{receipt['seq']}\n" in loopledger.checkpoint(other, key=tmp_path / "key")
    else:
        assert loopledger.copy(other, tmp_path / "copy")["head"] == receipt["hash"]
    assert head_after_a_crash(own_cluster, other) == receipt["hash"]


def test_a_writer_does_not_build_on_an_event_that_a_crash_took(own_cluster, team, monkeypatch):
    one, other, address = team
    [(last_row,)] = sql(address, "SELECT max(notification_id) FROM stored_events")
    lost = append_and_never_sync(one, monkeypatch)

    def read_it_and_crash():
        with backend(other).gateway.locked():
            assert backend(other).state("r").version == lost["version"]
            own_cluster.control("restart", "-m", "immediate")

    with pytest.raises(Unavailable):
        read_it_and_crash()
    # The server may have written it after all, with a page of its log that was full.
    sql(address, f"DELETE FROM stored_events WHERE notification_id > {last_row}")
    assert loopledger.append(other, "r", note("next"))["version"] == lost["version"]
    assert loopledger.verify(other)["ok"]


def test_nobody_syncs_late_where_a_reader_could_not_sync(team):
    one, other, address = team
    function = "pg_logical_emit_message"
    for (signature,) in sql(
        address, f"SELECT oid::regprocedure::text FROM pg_proc WHERE proname = '{function}'"
    ):
        sql(address, f"REVOKE EXECUTE ON FUNCTION {signature} FROM PUBLIC")
    one.close()
    for ledger in (one, other, one):
        loopledger.append(ledger, "r", note("again"))
    assert backend(one)._store._sits()
    assert not backend(one)._store._is_unsynced
