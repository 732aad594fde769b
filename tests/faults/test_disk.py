"""A disk that is full or read-only. A limit on the size of files stands in for a full one."""

import json
import os
import random
import resource
import shutil
import subprocess
import sys

import pytest

import loopledger
from tests.faults.support import (
    begin,
    capped,
    complaint,
    finish,
    note,
    obeying_permissions,
    spawn,
    verified,
)
from tests.support import Shell, jsonl, read_tree

FOLLOW = """
import loopledger, sys
ledger = loopledger.Ledger()
for _ in sys.stdin:
    print(loopledger.verify(ledger)["events"], flush=True)
"""


def room(size):
    return capped(resource.RLIMIT_FSIZE, size)


def large_append(sh, size):
    (sh.folder / "record").write_text(jsonl(note()))
    (sh.folder / "narrative").write_bytes(random.Random(0).randbytes(size))
    return "append", "r", "record", "--narrative", "narrative", "--key", "k"


@pytest.mark.parametrize("size", [0, 100_000])
def test_a_full_disk_refuses_an_append_and_can_still_be_read(sh, size):
    begin(sh.location)
    command = large_append(sh, 200_000)
    assert "full" in complaint(finish(spawn(sh, *command, before=room(size)), 4))
    assert "Verified 4 events" in finish(spawn(sh, "verify", before=room(size))).stdout
    assert sh.json(*command)["seq"] == 5


def test_a_commit_that_cannot_leave_the_log_is_kept(sh):
    begin(sh.location)
    with loopledger.Ledger(sh.location) as ledger:
        loopledger.append(ledger, "r", note(), narrative="x" * 300_000)
    tight = room((sh.location / "ledger.db").stat().st_size + 1000)
    finish(spawn(sh, *large_append(sh, 100_000), before=tight))
    assert (sh.location / "ledger.db-wal").stat().st_size > 100_000
    assert "Verified 6 events" in finish(spawn(sh, "verify", before=room(0))).stdout
    assert verified(sh.location)["events"] == 6


@pytest.mark.parametrize("size", [0, 5000])
def test_a_ledger_that_could_not_be_created_can_be_later(sh, size):
    command = ("start", "research", "r", "--topic", "caching")
    complaint(finish(spawn(sh, *command, before=room(size)), 4))
    assert sh.json(*command)["seq"] == 2


def test_a_full_disk_under_the_server(own_cluster, tmp_path):
    sh = Shell(tmp_path, own_cluster.address(own_cluster.new_database()))
    begin(sh.location)
    command = large_append(sh, 17 << 20)
    own_cluster.control("restart", before=room(16 << 20))  # The size of a WAL segment.
    try:
        assert "File too large" in complaint(sh.run(*command, code=4))
        assert verified(sh.location)["events"] == 4
    finally:
        own_cluster.control("restart")
    assert sh.json("pause", "r")["seq"] == 5


def test_a_full_disk_under_rebuild_leaves_nothing_behind(sh):
    begin(sh.location)
    done = finish(spawn(sh, "rebuild", "--out", "out", before=room(10)), 4)
    assert "cannot write out/r/" in complaint(done)
    assert read_tree(sh.folder / "out") == {}


@pytest.mark.parametrize("command", [("status", "r"), ("pause", "r", "--json"), ("--help",)])
def test_standard_output_on_a_full_disk(sh, command):
    begin(sh.location)
    with (sh.folder / "output").open("w") as output:
        output.truncate(1 << 20)
        output.seek(1 << 20)
        done = finish(spawn(sh, *command, stdout=output, before=room(1 << 20)), 4)
    assert "cannot write to standard output" in complaint(done)


def test_the_exit_code_outlives_standard_error(sh):
    with (sh.folder / "errors").open("w") as errors:
        finish(spawn(sh, "runs", stderr=errors, before=room(0)), 4)


@pytest.mark.parametrize("command", [("log",), ("status", "r", "--fail-on", "P0")])
def test_a_closed_pipe_is_silent_and_no_success(sh, command):
    begin(sh.location)
    reading, writing = os.pipe()
    os.close(reading)
    assert finish(spawn(sh, *command, stdout=writing), 141).stderr == ""
    os.close(writing)


def protect(folder, folder_mode=0o555, file_mode=0o444):
    for path in folder.glob("ledger.db*"):
        path.chmod(file_mode)
    folder.chmod(folder_mode)


@pytest.mark.parametrize("folder_mode", [0o555, 0o755])
@pytest.mark.parametrize("beside", ["nothing", "wal", "wal and shm"])
def test_a_read_only_copy_is_read_whole_and_left_as_it_was(sh, tmp_path, beside, folder_mode):
    source = tmp_path / "source"
    begin(source)
    with loopledger.Ledger(source) as ledger:
        loopledger.append(ledger, "r", note())
        if beside == "nothing":
            ledger.close()
        shutil.copytree(source, sh.location)
    assert (sh.location / "ledger.db-wal").exists() == (beside != "nothing")
    if beside == "wal":
        (sh.location / "ledger.db-shm").unlink()
    protect(sh.location, folder_mode)
    before = read_tree(sh.location)
    done = finish(spawn(sh, "verify", "--json", before=obeying_permissions))
    assert json.loads(done.stdout)["events"] == 5
    assert "read-only" in complaint(finish(spawn(sh, "pause", "r", before=obeying_permissions), 4))
    assert read_tree(sh.location) == before


def test_a_reader_without_the_right_to_write_sees_later_events(sh):
    begin(sh.location)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    follow = [sys.executable, "-c", FOLLOW]
    with subprocess.Popen(follow, env=sh.env, preexec_fn=obeying_permissions, **pipes) as reader:
        for events in (4, 5):
            protect(sh.location)
            print(file=reader.stdin)
            assert int(reader.stdout.readline()) == events
            protect(sh.location, 0o755, 0o644)
            with loopledger.Ledger(sh.location) as ledger:
                loopledger.append(ledger, "r", note())


def test_a_read_only_database(cluster, tmp_path):
    address = cluster.address(cluster.new_database())
    begin(address)
    sh = Shell(tmp_path, f"{address}&options=-cdefault_transaction_read_only%3Don")
    assert verified(sh.location)["events"] == 4
    assert "read-only" in complaint(sh.run("pause", "r", code=4))
