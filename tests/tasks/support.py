"""Builders of task records, and a handle on one live run."""

import pytest

import loopledger

MINING = {
    "type": "mining",
    "literal": "Export orders",
    "goal": {"goal": "Expense claims", "next_action": "Send the file on"},
    "scope": [{"condition": f"condition {n}", "evidence": "tickets"} for n in range(3)],
    "anti_goals": ["A report builder"],
    "ambiguities": [],
    "understanding": {"misreading": "staff", "weakest_evidence": "tickets", "disputed": "CSV"},
}
SKIP = {"type": "skip_probes", "reason": "nothing is risky"}
PROBE = {"type": "probe", "assumption": "orders fit in memory", "result": "they do"}


def node(id, parent=None, **more):
    return {"id": id, "parent": parent, "goal": f"Goal of {id}", "verification": "tests", **more}


def plan(*nodes):
    return {"type": "plan", "restatement": "Export orders as CSV", "nodes": list(nodes)}


def gate(decision):
    return {"type": "gate", "decision": decision}


def begin(id, method="first way", **more):
    return {"type": "begin", "node": id, "method": method, **more}


def retry(id, method):
    return {"type": "retry", "node": id, "method": method}


def verify(id, passed=True, **more):
    fields = {"type": "verify", "node": id, "passed": passed, "by": "programmatic"}
    return fields | {"evidence": "unit tests"} | more


def finish(*ids):
    return [record for id in ids for record in (begin(id), verify(id))]


def replan(*nodes, **more):
    fields = {"type": "replan", "trigger": "missed_dependency", "change": "more", "reason": "gap"}
    return fields | {"nodes": list(nodes)} | more


def stop(condition, **more):
    return {"type": "stop", "condition": condition, "reason": "cannot go on", **more}


def usage(tokens):
    return {"type": "usage", "tokens": tokens}


def deliver(failing=None):
    axes = ("Complete", "Correct", "Quality", "Usable")
    return {
        "type": "deliver",
        "deliverable": "export.py",
        "integration": {"format": "CSV", "semantics": "one row a line", "units": "cents"},
        "reread": "found nothing",
        "self_check": [{"item": a, "passed": a != failing, "evidence": "tests"} for a in axes],
    }


class Task:
    def __init__(self, ledger, run="t", requirement="Export orders", **settings):
        self.ledger, self.run = ledger, run
        loopledger.start(ledger, "task", run, {"requirement": requirement, **settings})

    def planned(self, *nodes):
        return self.add(SKIP, MINING, plan(*(nodes or map(node, "ABC"))), gate("proceed"))

    def add(self, *records):
        loopledger.append(self.ledger, self.run, *records)
        return self

    def refusal(self, record):
        """The rule that refuses the record, having checked that only the refusal is recorded."""
        before = self.status
        with pytest.raises(loopledger.Refused) as caught:
            self.add(record)
        assert self.status == before | {"version": before["version"] + 1}
        return caught.value.rule

    @property
    def status(self):
        return loopledger.read(self.ledger, self.run).status()

    @property
    def next(self):
        status = self.status
        return status["next"]["action"], status["next"]["reason"], status["next_node"]

    @property
    def marks(self):
        return {node["id"]: node["status"] for node in self.status["nodes"]}

    @property
    def codes(self):
        return {flag["code"] for flag in loopledger.audit(self.ledger, self.run)}
