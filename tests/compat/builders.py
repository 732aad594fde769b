"""A packet that is driven through the compat functions, as a workflow would drive it."""

import json

import loopledger
from loopledger.compat.gateway import append_mode_event
from loopledger.compat.reducing import reduce_state
from tests.support import jsonl, write_tree

BLOCKER = {"id": "F1", "severity": "P0", "title": "Refund skips currency", "file": "refund.py:8"}
MAJOR = {"id": "F2", "severity": "P1", "title": "Coupon can be used twice", "file": "coupon.py:3"}
CONFIG = {"type": "config", "mode": "review", "sessionId": "s1", "maxIterations": 7}


def iteration(number, *findings, kind="review", **more):
    proof = {
        "mode": kind,
        "target_agent": f"deep-{kind}",
        "agent_definition_loaded": True,
        "resolved_route": "native",
    }
    row = {"type": "iteration", "iteration": number, "status": "complete"}
    return row | proof | ({"findingDetails": list(findings)} if kind == "review" else {}) | more


class Packet:
    def __init__(self, ledger, root, kind="review", folder=None):
        self.ledger, self.root, self.kind = ledger, root, kind
        self.folder = folder or root / "spec" / kind
        self.log = self.folder / f"deep-{kind}-state.jsonl"

    def send(self, *events):
        for event in events:
            path = self.root / "event.json"
            path.write_bytes(event if isinstance(event, bytes) else json.dumps(event).encode())
            answer = append_mode_event(self.ledger, self.kind, self.folder, path)
        return answer

    def write(self, files):
        write_tree(self.folder, files)

    def write_row(self, row):
        with self.log.open("a") as file:
            file.write(jsonl(row))

    def rows(self):
        return [json.loads(line) for line in self.log.read_text().splitlines()]

    def numbers(self):
        return [row["iteration"] for row in self.rows() if row["type"] == "iteration"]

    def reduce(self, **options):
        return reduce_state(self.ledger, self.folder, **options)

    def status(self):
        (run,) = loopledger.runs(self.ledger)
        return run.status()

    def codes(self):
        return {entry["code"] for entry in loopledger.audit(self.ledger)}

    def events(self):
        return len(list(loopledger.log(self.ledger)))
