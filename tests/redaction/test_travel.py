"""Copies and bundles of what was redacted."""

import pytest

import loopledger
from loopledger import CheckFailed, Refused
from tests.faults.support import note, sql, verified
from tests.proofs.support import iteration
from tests.redaction.support import BLOCKER, SECRET, codes, holds, redact, review


def formats(site):
    rows = sql(site.folder / ".loopledger", "select distinct topic from stored_events")
    return {topic for (topic,) in rows if topic.startswith("format-")}


@pytest.mark.parametrize("earlier", [False, True], ids=["new", "earlier copy"])
def test_a_copy_loses_it_too(home, location, earlier):
    review(home.ledger, "r", BLOCKER | {"description": "sesame-4417"})
    if earlier:
        loopledger.copy(home.ledger, location)
    redact(home.ledger)
    redact(home.ledger, "sesame-4417")
    home.append("r", note())
    assert loopledger.copy(home.ledger, location)["ok"]
    assert verified(location) == loopledger.verify(home.ledger)
    assert not holds(location)
    assert not holds(location, "sesame-4417")
    assert loopledger.copy(home.ledger, location)["copied"] == 0


def test_a_bundle_of_a_redacted_run_arrives_and_is_forwarded(home, away, site):
    home.review("r", BLOCKER)
    redact(home.ledger, sign=home.key)
    bundle = home.export("r")
    assert bundle.read_bytes().startswith(b"loopledger/bundle@v2\n")
    assert loopledger.verify_bundle(bundle, home.verifier)["redacted"] == 1
    away.take(home, "r")
    (third := site("third")).take(away, "r")
    assert third.status("r")["verdict"] == "FAIL"
    assert "redacted" in codes(third.ledger)
    assert formats(third) == {"format-1", "format-2"}
    assert not holds(third.folder)
    assert loopledger.verify(third.ledger, verifiers=third.verifier)["ok"]


def test_a_redacted_payload_cannot_be_changed_in_a_bundle(home, away):
    home.review("r", BLOCKER)
    redact(home.ledger, sign=home.key)
    forged = home.save("forged.bundle", home.export("r").read_bytes().replace(b'"P0"', b'"P2"'))
    assert (
        "not the one that a redaction left"
        in (loopledger.verify_bundle(forged, home.verifier)["problem"])
    )
    with pytest.raises(CheckFailed):
        loopledger.import_paths(away.ledger, forged, verifiers=home.verifier)


def test_an_unsigned_redaction_fails_wherever_a_verifier_is_given(home, away):
    home.review("r", BLOCKER)
    redact(home.ledger, sign=away.key)
    assert loopledger.verify(home.ledger)["ok"]
    assert "event 4 redacted" in loopledger.verify(home.ledger, verifiers=home.verifier)["problem"]
    assert not loopledger.verify_bundle(home.export("r"), home.verifier)["ok"]
    assert loopledger.verify_bundle(home.export("r"), [home.verifier, away.verifier])["ok"]


def test_a_redaction_at_home_is_no_fork_and_says_that_the_text_is_still_here(home, away):
    home.review("r", BLOCKER)
    away.take(home, "r")
    assert formats(home) == formats(away) == {"format-1"}
    redact(home.ledger)
    away.take(home, "r")
    (entry,) = (one for one in loopledger.audit(away.ledger) if one["code"] == "redacted")
    assert "redact it here too" in entry["message"]
    redact(away.ledger)
    assert not any("here too" in entry["message"] for entry in loopledger.audit(away.ledger))


def test_it_goes_from_inside_two_layers_and_their_proofs_hold(home, away, site):
    home.review("r", BLOCKER)
    loopledger.pause(home.ledger, "r")
    with pytest.raises(Refused):
        home.append("r", iteration(2), narrative=f"Ask {SECRET}.")
    away.take(home, "r")
    (third := site("third")).take(away, "r")
    assert redact(third.ledger, sign=third.key)["redacted"] == 2
    assert not holds(third.folder / ".loopledger")
    proof = third.save("proof", loopledger.origin_proof(third.ledger, 3))
    assert loopledger.verify_proof(proof, away.verifier, event_hash=away.log()[2]["hash"])["ok"]

    loopledger.resume(home.ledger, "r")
    away.take(home, "r")
    assert third.take(away, "r")["appended"] == 1
    (fourth := site("fourth")).take(third, "r")
    assert fourth.status("r")["verdict"] == "FAIL"
    assert not holds(fourth.folder)
    assert codes(fourth.ledger) == codes(home.ledger) | {"redacted"}
