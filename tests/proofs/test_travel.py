"""Whatever a run went through, it reads the same one and two ledgers away.

A few seeds, such as 25 and 28, meet the one exception, which ends docs/proofs.md: a finding that
a merge resolved reads as open when the lineages arrive out of order.
"""

import random
from contextlib import suppress

import pytest

import loopledger
from loopledger import BadInput, Refused
from loopledger.driving.driving import drive
from loopledger.driving.executors import Executor
from loopledger.reading.findings import findings
from loopledger.recording.merges import merge
from loopledger.recording.rulings import dismiss, rerate, resolve
from tests.compat import builders as compat
from tests.drive import support as driven
from tests.proofs.support import finding, iteration

TITLES = {"auth.py:9": "Token is logged", "db.py:4": "Query has no limit"}


def outcome(site, run):
    status = site.status(run)
    keys = ("verdict", "active", "complete", "iterations", "retracted")
    found = sorted((one["title"], one["severity"]) for one in findings(site.ledger, run))
    codes = sorted(entry["code"] for entry in loopledger.audit(site.ledger, run))
    return [status.get(key) for key in keys], len(status["doubts"]), found, codes


def names(site):
    return [run.name for run in loopledger.runs(site.ledger, retracted=True)]


def assert_same_after_sending(sender, receiver):
    for arrived in receiver.take(sender, *names(sender))["runs"]:
        assert outcome(receiver, arrived["run"]) == outcome(sender, arrived["origin"]["run"])


def act(site, dice):
    """One step, which the ledger may well refuse."""
    ledger, run = site.ledger, dice.choice(names(site))
    step = dice.choice(["find"] * 4 + ["rule"] * 4 + ["merge"] * 3 + ["life"] * 2)
    severity = dice.choice(["P0", "P1", "P2"])
    with suppress(BadInput, Refused):
        if step == "find":
            file, title = dice.choice(list(TITLES.items()))
            number = site.status(run)["iterations"] + dice.choice([1, 1, 1, 3])
            site.append(run, iteration(number, finding(severity, title, file) | {"id": file}))
        elif step == "rule" and (found := list(findings(ledger, run))):
            rule = dice.choice([resolve, resolve, dismiss, rerate])
            more = {"severity": severity} if rule is rerate else {}
            rule(ledger, run, dice.choice(found)["id"], reason="checked", **more)
        elif step == "merge":
            runs, into = dice.sample(names(site), 2), dice.choice(["m", "n"])
            kept = [into] * (into in names(site))
            merge(ledger, *runs, *kept, into=into, catch_up=dice.random() < 0.5)
        elif step == "life" and dice.random() < 0.5:
            dice.choice([loopledger.restart, loopledger.pause, loopledger.resume])(ledger, run)
        elif step == "life":
            loopledger.retract(ledger, run, reason="why", undo="retracted" in site.status(run))


@pytest.mark.parametrize("seed", range(3))
def test_any_history_sent_in_parts_and_out_of_order(home, away, site, seed):
    dice, third, bundles = random.Random(seed), site("third"), []
    home.review("a", finding("P0", TITLES["auth.py:9"]))
    home.review("b")
    for number in range(30):
        act(home, dice)
        if dice.random() < 0.3:
            bundles.append(home.export(dice.choice(names(home)), name=f"{number}.bundle"))
            path = dice.choice(bundles)
            assert not loopledger.import_paths(away.ledger, path, verifiers=home.verifier)["errors"]
            third.take(away, dice.choice(names(away)))
    assert_same_after_sending(home, away)
    for _ in range(8):
        act(away, dice)
    assert_same_after_sending(away, third)


def test_compat_and_driven_runs_with_their_refusals(home, away, site, tmp_path):
    packet = compat.Packet(home.ledger, tmp_path)
    packet.send(compat.CONFIG, compat.iteration(1, compat.MAJOR))
    packet.send(compat.iteration(1, compat.BLOCKER))
    packet.reduce()
    driven.start_review(home.ledger, "driven", max_iterations=2)
    finder = driven.say(driven.iteration(driven.finding("P0")))
    agents = {
        "finds": driven.Agent(tmp_path / "f", finder),
        "dies": driven.Agent(tmp_path / "d", "exit 1"),
    }
    drive(home.ledger, "driven", *[Executor(one.command, name) for name, one in agents.items()])
    assert home.status("driven/merged")["verdict"] == "FAIL"
    assert_same_after_sending(home, away)
    assert_same_after_sending(away, site("third"))
