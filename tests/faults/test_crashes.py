"""Processes that die or hang, and a server that restarts."""

import json
import os
import resource
import signal
import subprocess
import sys
from contextlib import suppress

import psycopg
import pytest

import loopledger
from tests.faults.storm import Storm
from tests.faults.support import begin, capped, complaint, finish, note, spawn, sql, until, verified
from tests.support import FIXTURES, Shell, jsonl, read_tree

HOLD = """
import loopledger, sys
from loopledger.access.handle import backend
with backend(loopledger.Ledger()).gateway.locked():
    print(flush=True)
    sys.stdin.read()
"""
# Python ignores SIGXFSZ. With its default action, the process dies in the middle of a write.
DIE_WRITING = """
import signal
from loopledger.cli.main import main
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
main()
"""


def test_killed_writers_lose_and_double_nothing(location, tmp_path):
    with Storm(location, tmp_path) as storm:
        storm.wait_for_receipts(5)
        for _ in range(40):
            storm.kill_one()
    figures = storm.check()
    assert figures["kills under the lock"]
    assert figures["reads meanwhile"]


def test_writers_ride_out_a_crash_of_the_server(own_cluster, tmp_path):
    with Storm(own_cluster.address(own_cluster.new_database()), tmp_path) as storm:
        storm.wait_for_receipts(20)
        own_cluster.control("restart", "-m", "immediate")
        storm.wait_for_receipts(20)
    assert storm.check()["batches acknowledged"] >= 40


@pytest.mark.parametrize("mode", ["fast", "immediate"])
def test_a_restart_in_mid_append_says_to_send_it_again(own_cluster, tmp_path, mode):
    sh = Shell(tmp_path, own_cluster.address(own_cluster.new_database()))
    begin(sh.location)
    (tmp_path / "batch").write_text(jsonl(note("a"), note("b")))
    command = ("append", "r", "batch", "--key", "k")
    blocker = psycopg.connect(sh.location)
    blocker.execute("LOCK stored_events IN EXCLUSIVE MODE")  # Reads go on; the insert waits.
    writer = spawn(sh, *command)
    until(lambda: sql(sh.location, "SELECT 1 FROM pg_locks WHERE NOT granted"))
    own_cluster.control("restart", "-m", mode)
    blocker.close()
    assert "again with the same --key" in complaint(finish(writer, 4))
    assert verified(sh.location)["events"] in (4, 6)
    assert sh.json(*command)["seq"] == verified(sh.location)["events"] == 6


def test_a_lock_holder_that_hangs_stops_writers_only(at):
    begin(at.location)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLD], env=at.env, **pipes) as holder:
        holder.stdout.readline()
        done = at.run("pause", "r", env={"LOOPLEDGER_WAIT": "0.2"}, code=4)
        assert "held its lock for 0.2 seconds" in complaint(done)
        assert verified(at.location)["events"] == 4
        holder.kill()
    assert at.json("pause", "r")["seq"] == 5


def test_a_kill_during_rebuild_leaves_no_half_file_and_no_lasting_litter(at, tmp_path):
    with loopledger.Ledger(at.location) as ledger:
        loopledger.import_paths(ledger, FIXTURES / "reviews/cart-api")
        loopledger.rebuild(ledger, out=tmp_path / "whole")
        whole = read_tree(tmp_path / "whole")
        done = subprocess.run(
            [sys.executable, "-B", "-c", DIE_WRITING, "rebuild", "--out", tmp_path / "out"],
            env=at.env,
            cwd=tmp_path,
            preexec_fn=capped(resource.RLIMIT_FSIZE, max(map(len, whole.values())) - 1),
        )
        assert done.returncode == -signal.SIGXFSZ
        (draft,) = (
            name for name, text in read_tree(tmp_path / "out").items() if text != whole.get(name)
        )
        assert draft.endswith(".tmp")
        loopledger.rebuild(ledger, out=tmp_path / "out")
    assert read_tree(tmp_path / "out") == whole


def test_ctrl_c_is_one_line_and_records_nothing(sh):
    begin(sh.location)
    os.mkfifo(sh.folder / "records")
    writer = spawn(
        sh, "append", "r", "records", before=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    with (sh.folder / "records").open("w") as records:  # Returns once the command has opened it.
        print(json.dumps(note()), file=records, flush=True)
        writer.send_signal(signal.SIGINT)
        # Python defers a signal that comes just before a blocking read until that returns.
        with suppress(subprocess.TimeoutExpired):
            writer.wait(20)
        writer.send_signal(signal.SIGINT)
        done = finish(writer, 130)
    assert done.stderr.strip().startswith("loopledger: interrupted")
    assert verified(sh.location)["events"] == 4
