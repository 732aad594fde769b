"""Builders for live runs."""

import loopledger

DIMENSIONS = ["correctness", "security", "traceability", "maintainability"]


def checks(**statuses):
    results = [{"protocolId": name, "status": status} for name, status in statuses.items()]
    return {"results": results}


COVERED = {
    "dimensions": DIMENSIONS,
    "traceabilityChecks": checks(spec_code="pass", checklist_evidence="pass"),
}
_TITLES = {
    "F1": "Refund skips the currency check",
    "F2": "Retry has no upper bound",
    "F3": "Log line names a stale flag",
    "F4": "Cart total rounds twice",
}


def finding(alias, severity, **more):
    place = f"shop/{alias.lower()}.py:7"
    return {"id": alias, "severity": severity, "title": _TITLES[alias], "file": place} | more


def iteration(number, *findings, status="complete", **more):
    row = {"type": "iteration", "iteration": number, "status": status}
    return row | ({"findingDetails": list(findings)} if findings else {}) | more


def adjudication(alias, severity):
    return {
        "type": "adjudication",
        "findingId": alias,
        "finalSeverity": severity,
        "claim": "The check is missing on the refund path.",
        "evidenceRefs": ["shop/refund.py:88"],
        "counterevidenceSought": "Looked for the check in the callers.",
        "alternativeExplanation": "The payment provider might reject it.",
        "confidence": 0.9,
        "downgradeTrigger": "A caller that checks.",
    }


class Live:
    """A started run, driven through the Python API."""

    def __init__(self, ledger, kind="review", name="r", **settings):
        self.ledger, self.name = ledger, name
        subject = {"target": "shop"} if kind == "review" else {"topic": "caching"}
        self.receipt = loopledger.start(ledger, kind, name, subject | settings)

    def append(self, *records, **options):
        self.receipt = loopledger.append(self.ledger, self.name, *records, **options)
        return self

    def close(self):
        return loopledger.close(self.ledger, self.name)

    def resume(self, **options):
        loopledger.resume(self.ledger, self.name, **options)
        return self

    def status(self, at=None):
        return loopledger.read(self.ledger, self.name, at=at).status()

    @property
    def step(self):
        step = self.status()["next"]
        return step["action"], step["reason"]

    @property
    def advice(self):
        return self.status()["next"]["advice"]

    @property
    def blocked_by(self):
        return list(self.status()["next"]["blocked_by"])

    @property
    def ratios(self):
        return [ratio["computed"] for ratio in self.status()["ratios"]]

    @property
    def uncovered(self):
        return self.status()["coverage"]["uncovered"]

    @property
    def audit(self):
        return {entry["code"] for entry in loopledger.audit(self.ledger, self.name)}

    def passes(self, gate):
        return next(one for one in self.status()["gates"] if one["name"] == gate)["passed"]
