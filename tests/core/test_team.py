"""PostgreSQL as a team runs it: roles, schemas, a pooler, and a server that falls silent."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psycopg
import pytest
from eventsourcing.persistence import StoredEvent
from eventsourcing.postgres import PostgresApplicationRecorder, PostgresDatastore

import loopledger
from loopledger import Ledger, Unavailable
from loopledger.access.handle import backend
from loopledger.ledger.stores import postgres_locking
from loopledger.ledger.stores.postgres_connection import Connection
from tests.cluster import PASSWORD
from tests.support import ROOT, Shell

NOTE = {"type": "note", "text": "hello"}
WRITE_AND_HOLD = """
import loopledger, sys
from loopledger.access.handle import backend
ledger = loopledger.Ledger(sys.argv[1])
with backend(ledger).gateway.locked():
    loopledger.append(ledger, "r", {"type": "note", "text": "held"})
    print(flush=True)
    sys.stdin.read()
"""


def begin(address):
    with Ledger(address) as ledger:
        loopledger.start(ledger, "research", "r", {"topic": "caching"})
    return address


def administer(address, *statements):
    with psycopg.connect(address, autocommit=True) as connection:
        for statement in statements:
            connection.execute(statement)


@pytest.fixture
def database(cluster):
    return cluster.new_database()


@pytest.fixture
def pooler(cluster):
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    if program is None:
        pytest.skip("PgBouncer is not installed")
    return lambda mode, size=2: cluster.pooler(program, mode, size)


@pytest.fixture
def racing(monkeypatch):
    """However slow the machine, a writer counts as appending without pause."""
    monkeypatch.setattr(postgres_locking, "PAUSE_SECONDS", 3600)


def test_the_documented_role_can_append_and_cannot_alter(cluster, database, tmp_path):
    manual = (ROOT / "docs/stores.md").read_text()
    grants, policy = re.findall(r"```sql\n(.*?)```", manual, re.DOTALL)
    administer(cluster.address(database), "CREATE SCHEMA team")
    administer(begin(f"{cluster.address(database)}&options=-csearch_path%3Dteam"), grants, policy)
    address = cluster.address(database, "loop_agent", "change-me")
    with Ledger(address, actor="owner") as agent:
        loopledger.append(agent, "r", NOTE)
        assert loopledger.verify(agent)["events"] == 3
        assert [event["role"] for event in loopledger.log(agent)] == ["owner"] * 2 + ["loop_agent"]
    assert "owner (role loop_agent)" in Shell(tmp_path, address).run("log").stdout
    posing = (
        "INSERT INTO stored_events SELECT 'run:s', 1, topic, state FROM stored_events "
        "WHERE originator_id = 'run:r' AND originator_version = 1"
    )
    for harm in ("UPDATE stored_events SET topic=''", "DELETE FROM stored_events", posing):
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            administer(address, harm)
    administer(cluster.address(database), "REVOKE USAGE ON SCHEMA team FROM loop_agent")
    with Ledger(address) as agent, pytest.raises(Unavailable, match="GRANT USAGE"):
        loopledger.verify(agent)


@pytest.mark.parametrize("schema", ['"shop-audits"', '"Odd ""one"" {0} %s $1"'])
def test_a_schema_may_have_any_name(cluster, database, schema):
    address = cluster.address(database)
    path = f"ALTER DATABASE {database} SET search_path = {schema}"
    administer(address, f"CREATE SCHEMA {schema}", path)
    with Ledger(begin(address)) as ledger:
        loopledger.append(ledger, "r", NOTE)
        assert loopledger.verify(ledger)["events"] == 3
    administer(address, f"SELECT FROM {schema}.stored_events")


def test_eventsourcing_can_write_to_the_table_as_the_first_release_does(cluster, database):
    begin(cluster.address(database))
    where = (database, str(cluster.folder), 5432, "owner", PASSWORD)
    with PostgresDatastore(*where, originator_id_type="text") as datastore:
        recorder = PostgresApplicationRecorder(datastore)
        assert recorder.insert_events([StoredEvent("other", 1, "topic", b"state")]) == [6]


def test_an_append_is_two_round_trips_whatever_others_wrote(cluster, database, monkeypatch):
    address, trips, run = begin(cluster.address(database)), [], Connection.run
    monkeypatch.setattr(Connection, "run", lambda *given: trips.append(1) or run(*given))
    with Ledger(address) as one, Ledger(address) as other:
        for ledger in (one, other):
            loopledger.append(ledger, "r", NOTE)
        trips.clear()
        versions = [loopledger.append(each, "r", NOTE)["version"] for each in (one, other, other)]
    assert (versions, len(trips)) == ([4, 5, 6], 6)


def test_an_append_is_not_planned_anew_once_the_table_has_statistics(cluster, database):
    with Ledger(address := begin(cluster.address(database))) as ledger:
        loopledger.append(ledger, "r", *[NOTE] * 3000)
        administer(address, "ANALYZE")
        for _ in range(10):
            loopledger.append(ledger, "r", NOTE)
        asked = "SELECT max(custom_plans), max(generic_plans) FROM pg_prepared_statements"
        [[(anew, kept)]] = backend(ledger)._store._connection.run([(asked, ())])
    assert anew == 0 < kept


def test_a_batch_of_many_statements_is_whole_or_absent(cluster, database):
    address = begin(cluster.address(database))
    with Ledger(address) as ledger:
        loopledger.append(ledger, "r", *[NOTE] * 300)
        administer(address, "ALTER TABLE stored_events ADD CHECK (originator_version < 600)")
        with pytest.raises(Unavailable, match="check constraint"):
            loopledger.append(ledger, "r", *[NOTE] * 300)
        assert loopledger.append(ledger, "r", NOTE, narrative="x" * (9 << 20))["seq"] == 303
        assert loopledger.verify(ledger)["ok"]


@pytest.mark.parametrize("mode", ["transaction", "session"])
def test_writers_take_turns_through_a_pooler_and_past_it(cluster, database, pooler, mode, racing):
    direct = cluster.address(database)
    administer(direct, f"ALTER DATABASE {database} SET default_transaction_isolation=serializable")

    def write(address):
        with Ledger(address, wait=20) as ledger:
            for _ in range(10):
                loopledger.append(ledger, "r", NOTE)
                with backend(ledger).gateway.locked():
                    first, second = (loopledger.append(ledger, "r", NOTE) for _ in range(2))
                assert second["seq"] == first["seq"] + 1

    with pooler(mode) as (server, _), ThreadPoolExecutor(6) as threads:
        pooled = begin(f"{server}/{database}")
        list(threads.map(write, [pooled] * 5 + [direct]))
        with Ledger(pooled) as ledger:
            assert loopledger.verify(ledger)["events"] == 2 + 6 * 30
        with psycopg.connect(pooled) as later:
            assert later.execute("SHOW lock_timeout").fetchone() == ("0",)
            assert not later.execute("SELECT FROM pg_prepared_statements").fetchall()


def test_racing_writers_wait_for_a_seat_and_the_lock_within_one_limit(cluster, database, racing):
    address = begin(cluster.address(database))
    waited_for = "SELECT count(DISTINCT classid) FROM pg_locks WHERE NOT granted"
    with ExitStack() as stack:
        # Waits that added up would outlast the limit on silence, and be blamed on the server.
        team = [stack.enter_context(Ledger(f"{address}&connect_timeout=2", wait=3)) for _ in "abcd"]
        holder, threads = stack.enter_context(Ledger(address)), ThreadPoolExecutor(len(team))
        watcher = stack.enter_context(psycopg.connect(address, autocommit=True))
        for ledger in team * 2:
            loopledger.append(ledger, "r", NOTE)
        with backend(holder).gateway.locked(), threads:
            tries, queues = [], 0
            for ledger in team:
                tries.append(threads.submit(loopledger.append, ledger, "r", NOTE))
                time.sleep(0.2)
                queues = max(queues, watcher.execute(waited_for).fetchone()[0])
        assert queues > 1
        assert all("held its lock" in str(one.exception()) for one in tries)
        assert [loopledger.append(ledger, "r", NOTE)["seq"] for ledger in team] == [11, 12, 13, 14]


def test_a_writer_killed_behind_a_pooler_leaves_no_lock(cluster, database, pooler):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with pooler("transaction") as (server, _):
        pooled = begin(f"{server}/{database}")
        with subprocess.Popen([sys.executable, "-c", WRITE_AND_HOLD, pooled], **pipes) as holder:
            holder.stdout.readline()
            with Ledger(pooled, wait=0.1) as ledger:
                assert loopledger.verify(ledger)["events"] == 3
                with pytest.raises(Unavailable, match="held its lock"):
                    loopledger.append(ledger, "r", NOTE)
            holder.kill()
        for seq, address in enumerate([cluster.address(database), pooled], 4):
            with Ledger(address, wait=10) as ledger:
                assert loopledger.append(ledger, "r", NOTE)["seq"] == seq


def test_a_pooler_in_statement_mode_is_refused(database, pooler):
    with pooler("statement") as (server, _), pytest.raises(Unavailable, match="statement pooling"):
        begin(f"{server}/{database}")


def test_the_wait_for_a_silent_server_ends(database, pooler):
    with pooler("transaction") as (server, process):
        address = begin(f"{server}/{database}") + "?connect_timeout=2"
        with Ledger(address, wait=0.5) as ledger:
            with ExitStack() as lock:
                lock.enter_context(backend(ledger).gateway.locked())
                process.send_signal(signal.SIGSTOP)
                with pytest.raises(Unavailable, match=r"answered for 2.5 seconds.*whole or absent"):
                    loopledger.append(ledger, "r", NOTE)
                process.send_signal(signal.SIGCONT)
                with pytest.raises(Unavailable):  # The lock went with the connection.
                    loopledger.append(ledger, "r", NOTE)
                with pytest.raises(Unavailable):
                    lock.close()
            assert loopledger.append(ledger, "r", NOTE)["seq"] == 3
