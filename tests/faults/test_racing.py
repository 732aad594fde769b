"""Racing writers on PostgreSQL commit before they sync. A crash must still break no promise."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

import loopledger
from loopledger import Ledger, Unavailable
from loopledger.access.handle import backend
from loopledger.ledger.stores import postgres_locking
from tests.faults.support import note, sql


@pytest.fixture
def team(own_cluster, monkeypatch):
    """Two racing writers, on a server that is in no hurry to write its log unasked."""
    monkeypatch.setattr(postgres_locking, "PAUSE_SECONDS", 3600)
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
        patch.setattr(postgres_locking, "SYNC_WRITTEN", "SELECT")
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


def test_a_checkpoint_syncs_while_another_thread_holds_the_lock(
    own_cluster, team, tmp_path, monkeypatch
):
    one, other, _ = team
    loopledger.keygen("auditor", out=tmp_path / "key")
    receipt = append_and_never_sync(one, monkeypatch)
    with backend(other).gateway.locked(), ThreadPoolExecutor(1) as thread:
        thread.submit(loopledger.checkpoint, other, key=tmp_path / "key").result()
        assert head_after_a_crash(own_cluster, one) == receipt["hash"]


def test_a_retry_that_could_not_sync_gets_no_receipt(team, monkeypatch):
    one, other, _ = team
    append_and_never_sync(one, monkeypatch)

    def retry_and_lose_the_connection():
        with backend(other).gateway.locked(once=True):
            assert loopledger.append(other, "r", note("early"), key="k")["replayed"]
            other.close()

    with pytest.raises(Unavailable):
        retry_and_lose_the_connection()


@pytest.mark.parametrize("replaced", [False, True])
def test_a_writer_does_not_build_on_an_event_that_was_lost(team, replaced):
    one, other, address = team
    [(last_row,)] = sql(address, "SELECT max(notification_id) FROM stored_events")
    lost = loopledger.pause(one, "r")
    assert backend(other).state("r").version == lost["version"]
    sql(address, f"DELETE FROM stored_events WHERE notification_id > {last_row}")
    if replaced:
        with Ledger(address) as third:
            loopledger.append(third, "r", note("in its place"))
    assert loopledger.pause(other, "r")["version"] == lost["version"] + replaced
    assert loopledger.verify(other)["ok"]


def test_writers_go_on_when_the_right_to_sync_is_revoked(own_cluster, team):
    one, _, address = team
    for statement in (
        "CREATE ROLE racer LOGIN PASSWORD 'go'",
        "GRANT ALL ON stored_events, stored_events_notification_id_seq TO racer",
        "REVOKE SELECT ON pg_proc FROM PUBLIC",
    ):
        sql(address, statement)
    [(database,)] = sql(address, "SELECT current_database()")
    with Ledger(own_cluster.address(database, "racer", "go")) as racer:
        for ledger in (racer, one) * 2:
            loopledger.append(ledger, "r", note("before"))
        named = "SELECT oid::regprocedure::text FROM pg_proc WHERE proname ~ 'logical_emit_message'"
        for (signature,) in sql(address, named):
            sql(address, f"REVOKE EXECUTE ON FUNCTION {signature} FROM PUBLIC")
        with pytest.raises(Unavailable, match="same --key"):
            loopledger.append(racer, "r", note("during"), key="k")
        assert loopledger.append(racer, "r", note("during"), key="k")["replayed"]
        for ledger in (one, racer) * 2:
            receipt = loopledger.append(ledger, "r", note("after"))
        assert head_after_a_crash(own_cluster, racer) == receipt["hash"]
