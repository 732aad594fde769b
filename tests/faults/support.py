"""Real processes under limits, and direct access to a ledger's rows."""

import ctypes
import os
import resource
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

import psycopg

import loopledger
from tests.support import BIN

_PR_CAPBSET_DROP, _CAP_DAC_OVERRIDE = 24, 1
BLOCKER = {"id": "F1", "severity": "P0", "title": "Token is logged", "file": "auth.py:9"}


def note(text="hello"):
    return {"type": "note", "text": text}


def iteration(number, *findings):
    return {
        "type": "iteration",
        "iteration": number,
        "status": "complete",
        "findingDetails": list(findings),
    }


def begin(location):
    """Events 1 to 3 are a review that passes. Event 4 is its blocker."""
    with loopledger.Ledger(location) as ledger:
        loopledger.start(ledger, "review", "r", {"target": "shop"})
        loopledger.append(ledger, "r", iteration(1))
        loopledger.append(ledger, "r", iteration(2, BLOCKER))


def verified(location):
    with loopledger.Ledger(location) as ledger:
        return loopledger.verify(ledger)


def sql(location, statement):
    if isinstance(location, Path):
        with closing(sqlite3.connect(location / "ledger.db")) as db, db:
            return db.execute(statement).fetchall()
    with psycopg.connect(location) as db:
        cursor = db.execute(statement)
        return cursor.fetchall() if cursor.description else []


def spawn(sh, *args, before=None, **streams):
    """The real command. `before` runs in the child, to limit it."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(
        [BIN / "loopledger", *map(str, args)],
        cwd=sh.folder,
        env=sh.env,
        encoding="utf-8",
        preexec_fn=before,
        **pipes | streams,
    )


def finish(process, code=0):
    with process:
        try:
            out, err = process.communicate(timeout=120)
        finally:
            process.kill()
    assert process.returncode == code, f"{out}{err}"
    return subprocess.CompletedProcess(process.args, code, out, err)


def complaint(done):
    """The one line that a failure prints."""
    (line,) = done.stderr.splitlines()
    assert line.startswith("loopledger: ")
    return line


def capped(kind, most):
    return lambda: resource.setrlimit(kind, (most, most))


def obeying_permissions():
    """Root ignores file modes, unless it gives up the capability to."""
    if os.geteuid() == 0:
        assert ctypes.CDLL(None).prctl(_PR_CAPBSET_DROP, _CAP_DAC_OVERRIDE, 0, 0, 0) == 0


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)
