"""A fork, an unfinished import or a change of key shows on every kind of run, and travels on."""

import re

import pytest

import loopledger
from loopledger import CheckFailed, Refused
from loopledger.access.handle import backend
from loopledger.ledger.proofs import bundles, files
from loopledger.recording.merges import merge
from loopledger.sharing.bundles import _Arrival, export
from tests.proofs.support import finding, iteration, note
from tests.support import FIXTURES

TOKEN = finding("P0", "Token is logged")


def codes(site, run):
    return [entry["code"] for entry in loopledger.audit(site.ledger, run)]


def fork(home, away, site, *runs):
    """Let `away` hold these runs, and return a copy of `home` in which they went another way."""
    copy = site("copy", copy_of=home)
    for run in runs:
        home.append(run, note("one way"))
        copy.append(run, note("another way"))
    away.take(home, *runs)
    return copy


def offer(away, copy, *runs):
    with pytest.raises(Refused, match="disagree"):
        away.take(copy, *runs)


def import_only(site, sender, path, count):
    """What an import leaves that is killed after its first batches."""
    with path.open("rb") as file, backend(site.ledger).gateway.locked(create=True):
        arrival = _Arrival(bundles.Reader(file, [files.read_key(sender.key).verifier]))
        for run, entries in list(arrival.batches(dict.fromkeys(arrival.runs, 0)))[:count]:
            backend(site.ledger).gateway.append(run, entries, keep_secrets=True)


def test_every_run_that_a_bundle_contradicts_is_in_doubt(home, away, site, tmp_path):
    task = (FIXTURES / "tasks/search-typos.md").read_text()
    done = home.save(
        "done.md", re.sub(r"(?m)^- . N[23] .*\n|^replan: .*\n", "", task).replace("⚠️", "✅")
    )
    runs = [run["run"] for run in loopledger.import_paths(home.ledger, FIXTURES, done)["runs"]]
    copy, third = fork(home, away, site, *runs), site("third")
    before = [run.status() for run in loopledger.runs(away.ledger)]
    assert "Completed" in [status.get("verdict") for status in before]
    assert any(status["kind"] == "claims" and status["complete"] for status in before)
    offer(away, copy, *runs)
    third.take(away, *(status["run"] for status in before))
    for run in (*loopledger.runs(away.ledger), *loopledger.runs(third.ledger)):
        status = run.status()
        assert (status["next"]["action"], status["next"]["reason"]) == ("blocked", "origin_forked")
        assert status.get("verdict") not in ("PASS", "Completed")
        assert not status.get("complete")
        assert "another history" in str(run)
    assert loopledger.rebuild(away.ledger, out=tmp_path / "out")


def test_a_fork_by_another_key_leaves_no_mark_unless_the_first_is_given_too(home, away, site):
    home.review("r")
    copy, stranger = fork(home, away, site, "r"), site("stranger")
    path = export(copy.ledger, "r", key=stranger.key, out=copy.folder / "fork.bundle")["path"]
    before = away.log()
    with pytest.raises(CheckFailed, match="another key"):
        loopledger.import_paths(away.ledger, path, verifiers=stranger.verifier)
    assert (away.log(), away.status("r")["verdict"]) == (before, "PASS")
    with pytest.raises(Refused, match="disagree"):
        loopledger.import_paths(away.ledger, path, verifiers=[home.verifier, stranger.verifier])
    assert away.status("r")["verdict"] == "UNKNOWN"


def test_a_second_key_shows_even_after_the_first_has_signed_again(home, away, site):
    home.review("r")
    away.take(home, "r")
    assert "signer_changed" not in codes(away, "r")
    home.append("r", note("by the second"))
    second = site("second")
    path = export(home.ledger, "r", key=second.key, out=home.folder / "second.bundle")["path"]
    loopledger.import_paths(away.ledger, path, verifiers=[home.verifier, second.verifier])
    home.append("r", note("by the first"))
    away.take(home, "r")
    assert "signer_changed" in codes(away, "r")
    status = away.status("r")
    assert status["origin"]["signers"] == [home.verifier, second.verifier]
    assert status["verdict"] == "PASS"


def test_only_the_missing_events_finish_an_import(home, away, site):
    home.review("a")
    merge(home.ledger, "a", into="all")
    home.append("a", note("all is well"))
    older = home.export("a", name="older.bundle")
    home.append("a", iteration(2, TOKEN))
    import_only(away, home, home.export("all"), 2)
    third = site("third")
    third.take(away, "a")
    assert loopledger.import_paths(away.ledger, older, verifiers=home.verifier)["appended"] == 1
    for one in (away, third):
        assert (one.status("a")["verdict"], codes(one, "a")[0]) == ("UNKNOWN", "import_unfinished")
    away.take(home, "all")
    third.take(away, "a")
    for one in (away, third):
        assert (one.status("a")["verdict"], one.status("a")["origin"]["whole"]) == ("FAIL", True)


def test_a_run_that_was_put_back_stays_so_when_it_is_forwarded(home, away, site):
    home.review("r", TOKEN)
    name = away.take(home, "r")["runs"][0]["run"]
    loopledger.retract(away.ledger, name, reason="sent by mistake")
    loopledger.retract(away.ledger, name, reason="it was meant", undo=True)
    loopledger.retract(home.ledger, "r", reason="unwelcome")
    away.take(home, "r")
    third = site("third")
    third.take(away, "r")
    for one in (away, third):
        assert [run.status()["verdict"] for run in loopledger.runs(one.ledger)] == ["FAIL"]


def test_a_fork_reaches_a_merge_that_was_made_before_it_showed(home, away, site):
    home.review("review")
    loopledger.import_paths(home.ledger, FIXTURES / "research/sales-tax", name="research")
    copy = fork(home, away, site, "review", "research")
    for run in ("review", "research"):
        merge(away.ledger, run, into=f"all-{run}")
    assert away.status("all-review")["verdict"] == "PASS"
    offer(away, copy, "review", "research")
    assert away.status("all-review")["verdict"] == "UNKNOWN"
    for run in ("all-review", "all-research"):
        assert "origin_forked" in codes(away, run)
        assert sum("another history" in doubt for doubt in away.status(run)["doubts"]) == 1
