"""Appends, retries, stale fences, pauses and restarts in any order, against a plain model."""

import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

import loopledger
from loopledger.access.handle import backend
from loopledger.kinds.registry import rules_of
from loopledger.projections.snapshots import SNAPSHOT_EVERY
from loopledger.reading.replay import Replay
from loopledger.reducers.run import RunRules, RunState
from tests.live.runs import finding, iteration

BUDGET = 3
CONTENT = st.builds(
    lambda number, status, blocker: iteration(
        number, *[finding("F1", "P0")] * blocker, status=status
    ),
    st.integers(1, 6),
    st.sampled_from(["complete", "complete", "error"]),
    st.booleans(),
)


class Machine(RuleBasedStateMachine):
    """Two long-lived writers, each with its own cached state, share one run."""

    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.writers = [loopledger.Ledger(self.folder), loopledger.Ledger(self.folder)]
        self.ledger = self.writers[0]
        loopledger.start(self.ledger, "review", "r", {"target": "shop", "max_iterations": BUDGET})
        self.state, self.fence, self.seen = "running", 1, {}
        self.folded = RunState("r")
        self.begin_generation()

    def begin_generation(self):
        self.budget, self.numbers, self.completed = BUDGET, set(), {}
        self.has_blocker = self.refused_blocker = False

    def teardown(self):
        try:
            assert loopledger.verify(self.ledger)["ok"]
            for seq, status in self.seen.items():
                assert loopledger.read(self.ledger, "r", at=seq).status() == status
        finally:
            for writer in self.writers:
                writer.close()
            shutil.rmtree(self.folder)

    def expected_refusal(self, record, stale):
        number = record["iteration"]
        if number in self.completed:
            return None if self.completed[number][0] == record else "conflicting_retry"
        if stale:
            return "stale_fence"
        if self.state != "running":
            return f"run_{self.state}"
        return "over_budget" if len(self.numbers | {number}) > self.budget else None

    @rule(record=CONTENT, stale=st.sampled_from([False, False, True]), writer=st.integers(0, 1))
    def append(self, record, stale, writer):
        number, blocker = record["iteration"], "findingDetails" in record
        sent = self.writers[writer], "r", record
        if refusal := self.expected_refusal(record, stale):
            with pytest.raises(loopledger.Refused) as caught:
                loopledger.append(*sent, fence=self.fence - stale)
            assert caught.value.rule == refusal
            self.refused_blocker |= blocker
            return
        receipt = loopledger.append(*sent, fence=self.fence - stale)
        assert receipt["replayed"] == (number in self.completed)
        self.numbers.add(number)
        self.has_blocker |= blocker
        if record["status"] == "complete":
            assert (
                self.completed.setdefault(number, (record, receipt["hash"]))[1] == receipt["hash"]
            )

    @precondition(lambda self: self.completed)
    @rule(data=st.data(), writer=st.integers(0, 1))
    def retry(self, data, writer):
        number = data.draw(st.sampled_from(sorted(self.completed)))
        self.append(self.completed[number][0], False, writer)

    @precondition(lambda self: self.state == "running")
    @rule()
    def cause_a_snapshot(self):
        loopledger.append(self.ledger, "r", *[{"type": "note", "text": "."}] * SNAPSHOT_EVERY)
        assert list(self.folder.rglob("*.state"))

    @precondition(lambda self: self.state != "closed")
    @rule(state=st.sampled_from(["paused", "paused", "closed"]))
    def halt(self, state):
        (loopledger.pause if state == "paused" else loopledger.close)(self.ledger, "r")
        self.state = state

    @rule(extend=st.integers(0, 1))
    def resume(self, extend):
        extend = extend or int(self.state == "closed")
        self.state, self.fence, self.budget = "running", self.fence + 1, self.budget + extend
        assert loopledger.resume(self.writers[1], "r", extend=extend)["fence"] == self.fence

    @rule()
    def restart(self):
        self.state, self.fence = "running", self.fence + 1
        assert loopledger.restart(self.writers[1], "r")["fence"] == self.fence
        self.begin_generation()

    @invariant()
    def every_copy_of_the_state_matches_a_fresh_replay(self):
        rules, replayed = RunRules(rules_of), RunState("r")
        events = Replay(self.ledger).history("r").events
        for event in events:
            replayed = rules.evolve(replayed, event)
        for event in events[self.folded.version :]:
            self.folded = rules.evolve(self.folded, event)
        assert self.folded == replayed
        with loopledger.Ledger(self.folder) as newcomer:
            assert backend(newcomer).state("r") == replayed
        assert backend(self.ledger).state("r") == replayed

    @invariant()
    def the_status_matches_the_model(self):
        status = loopledger.read(self.ledger, "r").status()
        self.seen[Replay(self.ledger).at] = status
        assert (status["state"], status["iterations"]) == (self.state, len(self.numbers))
        assert status["max_iterations"] == self.budget
        assert status["active"]["P0"] == self.has_blocker
        if self.has_blocker or self.refused_blocker or not self.completed:
            assert status["verdict"] in ("FAIL", "UNKNOWN")


TestMachine = Machine.TestCase
TestMachine.settings = settings(max_examples=25, stateful_step_count=25)
