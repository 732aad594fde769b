"""Appends, imports, redactions and kills in any order: the ledger verifies, and nothing softens."""

import os
import shutil
import signal
import sqlite3
import tempfile
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

import loopledger
from loopledger.ledger.stores.postgres_connection import Connection
from tests.faults.support import iteration
from tests.redaction.support import holds, redact
from tests.support import jsonl, write_tree

SECRETS = ("Marlow Quay", 'sésame "4417"')
TEXTS = st.sampled_from([*SECRETS, *SECRETS, "P0", "P1", "complete", "leak", "severity"])
SEVERITY = st.sampled_from(["P0", "P1", "P2"])
RUNS = ("live", "review")


def kill_at_statement(number):
    """Die by SIGKILL as SQLite begins that statement, counted from the first write."""
    connect, counter = sqlite3.connect, count()
    writing = False

    def trace(statement):
        nonlocal writing
        writing = writing or statement.startswith(("INSERT", "VACUUM"))
        if writing and next(counter) == number:
            os.kill(os.getpid(), signal.SIGKILL)

    def traced(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(trace)
        return connection

    sqlite3.connect = traced


def killed_redacting(location, text, statement):
    """Whether the redaction was cut short."""
    if not (child := os.fork()):
        try:
            kill_at_statement(statement)
            redact(loopledger.Ledger(location), text)
        finally:
            os._exit(0)
    return os.WIFSIGNALED(os.waitpid(child, 0)[1])


class Machine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.location = self.folder / ".loopledger"
        self.ledger = loopledger.Ledger(self.location)
        loopledger.start(self.ledger, "review", "live", {"target": "shop", "max_iterations": 99})
        self.raised, self.log = {run: [] for run in RUNS}, ""
        self.grow_and_import("P2", SECRETS[0])

    def teardown(self):
        self.ledger.close()
        shutil.rmtree(self.folder)

    def row(self, run, severity, secret):
        self.raised[run].append(severity)
        n = len(self.raised[run])
        title = f"{secret} can leak from table{n}"
        return iteration(
            n, {"id": f"F{n}", "severity": severity, "title": title, "file": f"{n}.py:1"}
        )

    @rule(severity=SEVERITY, secret=st.sampled_from(SECRETS))
    def append(self, severity, secret):
        loopledger.append(self.ledger, "live", self.row("live", severity, secret))

    @rule(severity=SEVERITY, secret=st.sampled_from(SECRETS))
    def grow_and_import(self, severity, secret):
        self.log += jsonl(self.row("review", severity, secret))
        packet = write_tree(self.folder / "review", {"deep-review-state.jsonl": self.log})
        assert loopledger.import_paths(self.ledger, packet)["errors"] == []

    @rule(text=TEXTS)
    def redact(self, text):
        if text in SECRETS:
            redact(self.ledger, text)
            assert not holds(self.location, text)
        else:
            with suppress(loopledger.BadInput):
                redact(self.ledger, text)

    @rule(text=st.sampled_from(SECRETS), statement=st.integers(0, 14), again=st.booleans())
    def kill(self, text, statement, again):
        self.ledger.close()  # A connection must not cross a fork.
        killed_redacting(self.location, text, statement)
        if again:
            self.redact(text)

    @invariant()
    def it_verifies_and_nothing_is_softer(self):
        assert loopledger.verify(self.ledger)["ok"]
        for run, raised in self.raised.items():
            active = loopledger.read(self.ledger, run).status()["active"]
            assert active["P0"] == raised.count("P0")
            assert active["P0"] + active["P1"] >= len(raised) - raised.count("P2")
        assert "source_rewritten" not in {entry["code"] for entry in loopledger.audit(self.ledger)}


Machine.TestCase.settings = settings(max_examples=12, stateful_step_count=10)
TestMachine = Machine.TestCase
pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def test_a_kill_at_every_statement_leaves_all_or_nothing(tmp_path):
    with loopledger.Ledger(tmp_path / "first") as ledger:
        for run in RUNS:
            loopledger.start(ledger, "review", run, {"target": SECRETS[0]})
    seen = set()
    for statement in count():
        location = shutil.copytree(tmp_path / "first", tmp_path / str(statement))
        if not killed_redacting(location, SECRETS[0], statement):
            break
        with loopledger.Ledger(location) as ledger:
            checked = loopledger.verify(ledger)
            seen.add((checked["ok"], checked["redacted"]))
            redact(ledger, SECRETS[0])
            assert not holds(location, SECRETS[0])
    assert seen == {(True, 0), (True, 2)}


def killed_at_exchange(address, number):
    """Die by SIGKILL as that statement is about to go to the server, counted from the first."""
    if not (child := os.fork()):
        try:
            run, counter = Connection.run, count()

            def counted(statements):
                for statement in statements:
                    if next(counter) == number:
                        yield None
                    yield statement

            def cut_short(self, statements):
                waiting = list(counted(statements))
                if None not in waiting:
                    return run(self, waiting)
                if sent := waiting[: waiting.index(None)]:
                    run(self, sent)
                return os.kill(os.getpid(), signal.SIGKILL)

            Connection.run = cut_short
            redact(loopledger.Ledger(address), SECRETS[0])
        finally:
            os._exit(0)
    return os.WIFSIGNALED(os.waitpid(child, 0)[1])


def test_a_kill_at_every_statement_on_postgres(cluster):
    address = cluster.address(cluster.new_database())
    with loopledger.Ledger(address) as ledger:
        for run in RUNS:
            loopledger.start(ledger, "review", run, {"target": SECRETS[0]})
    seen = set()
    for statement in count():
        was_killed = killed_at_exchange(address, statement)
        with loopledger.Ledger(address) as ledger:
            checked = loopledger.verify(ledger)
        seen.add((was_killed, checked["ok"], checked["redacted"], holds(address, SECRETS[0])))
        if not was_killed:
            break
    assert seen == {(True, True, 0, True), (True, True, 2, False), (False, True, 2, False)}
