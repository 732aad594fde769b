"""Writes, listings and harm to the cache, in any order: every listing equals a fresh replay."""

import shutil
from contextlib import suppress
from itertools import count

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

import loopledger
from loopledger.access.handle import backend
from tests.faults.support import iteration, note, sql
from tests.read_model.support import cache_of, check
from tests.redaction.support import SECRET, redact
from tests.support import jsonl, write_tree

LIVE = st.sampled_from(["a", "b"])
ANY = st.sampled_from(["a", "b", "m"])
SEVERITY = st.sampled_from(["P0", "P1", "P2"])


class Machine(RuleBasedStateMachine):
    def __init__(self, location, folder):
        super().__init__()
        self.ledger, self.folder, self.log = loopledger.Ledger(location), folder, ""
        self.numbers, self.earlier = count(1), None
        for run in ("a", "b"):
            loopledger.start(self.ledger, "review", run, {"target": "shop", "max_iterations": 99})
            self.iterate(run, "P2")
        self.merge()

    def teardown(self):
        self.ledger.close()

    def attempt(self, write, *arguments, **options):
        with suppress(loopledger.Refused, loopledger.BadInput):
            write(self.ledger, *arguments, **options)

    def row(self, number, severity):
        n = next(self.numbers)
        title = f"{SECRET} leaks from table{n}"
        found = {"id": f"F{n}", "severity": severity, "title": title, "file": f"{n}.py:1"}
        return iteration(number, found)

    @rule(run=LIVE, severity=SEVERITY)
    def iterate(self, run, severity):
        done = loopledger.read(self.ledger, run).status()["iterations"]
        self.attempt(loopledger.append, run, self.row(done + 1, severity))

    @rule(run=LIVE)
    def add_a_note(self, run):
        self.attempt(loopledger.append, run, note())

    @rule(severity=SEVERITY)
    def grow_and_import(self, severity):
        self.log += jsonl(self.row(self.log.count("\n") + 1, severity))
        packet = write_tree(self.folder / "review", {"deep-review-state.jsonl": self.log})
        loopledger.import_paths(self.ledger, packet)

    @rule()
    def merge(self):
        self.attempt(loopledger.merge, "a", "b", into="m")

    @rule(run=ANY)
    def dismiss(self, run):
        for found in loopledger.findings(self.ledger, run)[:1]:
            self.attempt(loopledger.dismiss, run, found["id"], reason="by design")

    @rule(run=ANY, undo=st.booleans())
    def retract(self, run, undo):
        self.attempt(loopledger.retract, run, reason="a mistake", undo=undo)

    @rule(run=LIVE)
    def restart(self, run):
        self.attempt(loopledger.restart, run)

    @rule()
    def redact(self):
        self.attempt(redact)

    @rule()
    def bring_an_older_cache_back(self):
        now = cache_of(self.ledger).read_bytes()
        cache_of(self.ledger).write_bytes(self.earlier or now)
        self.earlier = self.earlier or now

    @rule(chance=st.randoms(use_true_random=False))
    def flip_bits(self, chance):
        content = bytearray(cache_of(self.ledger).read_bytes())
        for _ in range(8):
            content[int(chance.random() * (len(content) - 1))] ^= 1 << chance.randrange(8)
        cache_of(self.ledger).write_bytes(content)

    @rule(back=st.integers(0, 12))
    def look_back(self, back):
        check(self.ledger, max(1, backend(self.ledger).chain.head()[0] - back))

    @invariant()
    def equals_a_replay(self):
        check(self.ledger)
        if not cache_of(
            self.ledger
        ).exists():  # A damaged one is removed, and made at the next use.
            check(self.ledger)


def test_the_read_model_equals_a_fresh_replay(location, tmp_path):
    def afresh():
        if isinstance(location, str):  # The last example's cache stays, as a foreign one.
            sql(location, "DROP TABLE IF EXISTS stored_events")
        shutil.rmtree(tmp_path, ignore_errors=True)
        return Machine(location, tmp_path)

    examples = 3 if isinstance(location, str) else 10
    quick = settings(max_examples=examples, stateful_step_count=12)
    run_state_machine_as_test(afresh, settings=quick)
