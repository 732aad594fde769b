"""Under a verifier, nothing unsigned removes a blocker that a person or a judge has made."""

import pytest

import loopledger
from tests.judging.support import REFUND, doubted
from tests.merging.builders import QUERY, item, only, review
from tests.sarif.test_sarif import imported, log, result


@pytest.fixture
def key(tmp_path):
    return tmp_path / "lead.key"


@pytest.fixture
def verdicts(ledger, key):
    verifier = loopledger.keygen("lead", out=key)

    def both(run):
        read = (loopledger.read(ledger, run, verifiers=keys) for keys in ((), verifier))
        return [one.status()["verdict"] for one in read]

    return both


@pytest.mark.parametrize("run", ["r", "m"])
def test_an_agent_cannot_dismiss_what_a_person_rated_a_blocker(ledger, key, verdicts, run):
    loopledger.merge(ledger, review(ledger, "r", item(QUERY, "P2")), into="m")
    loopledger.rerate(ledger, run, "F1", severity="P0", reason="It is public", sign=key)
    told = ("claim", "counterevidenceSought", "alternativeExplanation", "downgradeTrigger")
    ruling = {"type": "adjudication", "findingId": "F1", "finalSeverity": "none", "confidence": 0.9}
    ruling |= dict.fromkeys(told, "Looked again") | {"evidenceRefs": ["db.py:10"]}
    loopledger.append(ledger, "r", ruling)
    loopledger.merge(ledger, "m", into="m", catch_up=True)
    assert verdicts(run) == ["PASS", "FAIL"]
    loopledger.dismiss(ledger, run, "F1", reason="It is right", sign=key)
    assert verdicts(run) == ["PASS", "PASS"]


def test_nor_can_a_suppression(ledger, tmp_path, key, verdicts):
    imported(ledger, tmp_path, log(result(ruleId="R1")))
    loopledger.rerate(ledger, "a.sarif", "R1", severity="P0", reason="It is public", sign=key)
    imported(ledger, tmp_path, log(result(ruleId="R1", suppressions=[{}])))
    assert verdicts("a.sarif") == ["PASS", "FAIL"]


def test_a_judges_finding_takes_a_signed_dismissal(ledger, tmp_path, judge, key, verdicts):
    agent = judge.saying({"findings": [REFUND]})
    loopledger.merge(ledger, doubted(ledger, tmp_path), into="m")
    loopledger.judge(ledger, "m", agent, sign=key)
    loopledger.judge(ledger, "r", agent)
    id = only(ledger, "r")["id"]
    loopledger.dismiss(ledger, "r", id, reason="Unsigned")
    loopledger.merge(ledger, "m", into="m", catch_up=True)
    assert verdicts("m") == ["PASS", "FAIL"]
    loopledger.dismiss(ledger, "m", id, reason="Signed", sign=key)
    assert verdicts("m") == ["PASS", "PASS"]
