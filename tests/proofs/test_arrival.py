"""A run that came in a bundle reads as it did at home, and is never live."""

import shutil
from functools import partial

import pytest

import loopledger
from loopledger import BadInput, CheckFailed, Refused
from loopledger.access.handle import backend
from loopledger.measuring.evaluator import measure
from loopledger.measuring.setup import start_experiment
from loopledger.reading.findings import findings
from loopledger.recording.merges import merge
from loopledger.recording.rulings import dismiss, rerate, resolve
from loopledger.sharing.bundles import export
from loopledger.sharing.proofs import checkpoint, origin_proof
from loopledger.sharing.verifying import verify_proof
from tests.proofs.support import finding, iteration, note
from tests.support import FIXTURES, read_tree

TOKEN = finding("P0", "Token is logged")
QUERY = finding("P1", "Query has no limit", "db.py:4")


def name_of(site, run):
    return f"@{site.log()[0]['payload']['id'][:12]}/{run}"


def active(site, run):
    return [one["title"] for one in findings(site.ledger, run)]


def rule(site, action, run, title):
    [id] = [one["id"] for one in findings(site.ledger, run) if one["title"] == title]
    action(site.ledger, site.status(run)["run"], id, reason="checked")


def test_a_run_arrives_with_its_origin(home, away):
    away.review("mine")
    home.review("r", TOKEN)
    [arrived] = away.take(home, "r")["runs"]
    name = name_of(home, "r")
    assert (arrived["run"], arrived["kind"], arrived["appended"]) == (name, "review", 2)
    assert [run.name for run in loopledger.runs(away.ledger)] == [name, "mine"]
    status = away.status("r")
    assert (status["verdict"], status["origin"]["signers"]) == ("FAIL", [home.verifier])
    assert status["origin"]["ledger"] == home.log()[0]["payload"]["id"]
    assert [event["original"] for event in away.log("r")] == home.log("r")
    [source] = findings(away.ledger, "r")[0]["sources"]
    assert source["seq"] == away.log("r")[-1]["seq"] != home.log("r")[-1]["seq"]
    proof = away.save("proof", origin_proof(away.ledger, source["seq"]))
    assert verify_proof(proof, home.verifier, event_hash=home.log("r")[-1]["hash"])["ok"]
    assert loopledger.verify(away.ledger)["ok"]


def test_every_sample_run_reads_as_at_home(home, away, tmp_path):
    def summary(site, run):
        status = site.status(run)
        keys = ("kind", "state", "iterations", "verdict", "active", "complete", "best")
        codes = sorted(entry["code"] for entry in loopledger.audit(site.ledger, run))
        return [status.get(key) for key in keys], status["next"]["reason"], codes

    names = [run["run"] for run in loopledger.import_paths(home.ledger, FIXTURES)["runs"]]
    away.take(home, *names)
    assert len(names) > 3
    for number, run in enumerate(names):
        assert summary(away, name_of(home, run)) == summary(home, run)
        loopledger.restore(home.ledger, run, out=tmp_path / f"a/{number}")
        loopledger.restore(away.ledger, name_of(home, run), out=tmp_path / f"b/{number}")
    assert read_tree(tmp_path / "a") == read_tree(tmp_path / "b")
    assert loopledger.rebuild(away.ledger, out=tmp_path / "out")


def test_only_new_events_are_added(home, away):
    home.review("r")
    older = home.export("r", name="older.bundle")
    assert away.take(home, "r", dry_run=True)["appended"] == 2
    assert not (away.folder / ".loopledger").exists()
    assert [away.take(home, "r")["appended"] for _ in range(2)] == [2, 0]
    away.append(name_of(home, "r"), note("seen here"))
    home.append("r", iteration(2, TOKEN))
    assert away.take(home, "r")["appended"] == 1
    assert loopledger.import_paths(away.ledger, older, verifiers=home.verifier)["appended"] == 0
    assert active(away, "r") == [TOKEN["title"]]


@pytest.mark.parametrize("rolled_back", [False, True])
def test_a_fork_is_refused_whole_and_leaves_a_doubt(home, away, site, rolled_back):
    home.review("r")
    copy = site("copy", copy_of=home)
    home.append("r", note("all is well"))
    away.take(home, "r")
    copy.review("another")
    if not rolled_back:
        copy.append("r", iteration(2, TOKEN))
    before = away.log()
    with pytest.raises(Refused, match="disagree about run 'r'"):
        away.take(copy, "another", "r", dry_run=True)
    assert (away.log(), away.status("r")["verdict"]) == (before, "PASS")
    with pytest.raises(Refused, match="disagree about run 'r'"):
        away.take(copy, "another", "r")
    assert [event["type"] for event in away.log()[len(before) :]] == ["refusal"]
    assert "origin_forked" in [entry["code"] for entry in loopledger.audit(away.ledger)]
    assert away.status("r")["verdict"] == "UNKNOWN"
    assert merge(away.ledger, "r", into="all").status()["verdict"] == "UNKNOWN"


def test_a_damaged_bundle_brings_nothing(home, away):
    home.review("a")
    home.review("b", TOKEN)
    path = home.export("a", "b")
    path.write_bytes(path.read_bytes().replace(b'"P0"', b'"P2"'))
    with pytest.raises(CheckFailed, match="version 2 of run 'b'"):
        loopledger.import_paths(away.ledger, path, verifiers=home.verifier)
    assert not (away.folder / ".loopledger").exists()


def test_a_bundle_in_a_folder_needs_a_verifier_too(home, away):
    home.review("r")
    path = home.export("r", name="inbox/r.bundle")
    (path.parent / "git.bundle").write_text("# v2 git bundle\n")
    [error] = loopledger.import_paths(away.ledger, path.parent)["errors"]
    assert error.startswith(f"{path}: a bundle is imported only with --verifier")
    assert (
        loopledger.import_paths(away.ledger, path.parent, verifiers=home.verifier)["appended"] == 2
    )
    with pytest.raises(BadInput, match="leave out --name"):
        loopledger.import_paths(away.ledger, path, name="x", verifiers=home.verifier)


def test_a_ledger_takes_nothing_from_its_own_bundle_but_does_from_a_copys(home, site):
    home.review("r")
    assert [(run["run"], run["appended"]) for run in home.take(home, "r")["runs"]] == [("r", 0)]
    copy = site("copy", copy_of=home)
    copy.review("s", TOKEN)
    assert home.take(copy, "s")["appended"] == 2


def test_it_is_not_live(home, away):
    home.review("r")
    name = away.take(home, "r")["runs"][0]["run"]
    life = backend(away.ledger).state(name).life
    assert (life.state, life.kind, life.settings) == ("imported", None, {})
    with pytest.raises(BadInput, match="not live"):
        away.append(name, iteration(2))
    for step in (loopledger.pause, loopledger.resume, loopledger.restart, loopledger.close):
        with pytest.raises(BadInput, match="not live"):
            step(away.ledger, name)
    assert "fence" not in away.status("r")


def test_its_evaluator_is_never_run(home, away, tmp_path):
    (folder := tmp_path / "bench").mkdir()
    settings = {"metric": "loss", "direction": "minimize"}
    settings["evaluator"] = "touch ran; echo METRIC loss=3"
    start_experiment(home.ledger, "tune", settings, folder=folder)
    measure(home.ledger, "tune")
    (folder / "ran").unlink()
    name = away.take(home, "tune")["runs"][0]["run"]
    assert away.status("tune")["baseline"] == 3
    with pytest.raises(BadInput, match="only an experiment started here"):
        measure(away.ledger, name)
    assert not (folder / "ran").exists()


def test_its_spec_folder_is_never_written(home, away, tmp_path):
    (folder := tmp_path / "spec").mkdir()
    loopledger.start(home.ledger, "review", "r", {"target": "shop", "spec_folder": str(folder)})
    home.append("r", iteration(1, TOKEN))
    assert read_tree(folder)
    shutil.rmtree(folder)
    name = away.take(home, "r")["runs"][0]["run"]
    away.append(name, note("seen here"))
    rule(away, dismiss, "r", TOKEN["title"])
    assert not folder.exists()


def test_a_run_that_has_the_name_is_left_alone(home, away):
    home.review("r")
    away.review(name_of(home, "r"))
    result = loopledger.import_paths(away.ledger, home.export("r"), verifiers=home.verifier)
    assert (result["appended"], "another run is named" in result["errors"][0]) == (0, True)


def test_the_longest_names_still_fit_and_stay_apart(home, away):
    names = [f"{first}{'é' * 253}/last" for first in "ab"]
    for name in names:
        home.review(name)
    arrived = {run["run"] for run in away.take(home, *names)["runs"]}
    assert len(arrived) == 2
    assert all(len(name.encode()) <= 512 and name.endswith("/last") for name in arrived)


def test_secrets_that_were_kept_keep_their_hashes(home, away):
    home.review("r")
    home.append("r", note("ghp_" + "a" * 36), keep_secrets=True)
    away.take(home, "r")
    assert away.log("r")[-1]["original"] == home.log("r")[-1]


def test_a_retraction_here_outlasts_later_bundles(home, away):
    home.review("r")
    away.take(home, "r")
    loopledger.retract(away.ledger, name_of(home, "r"), reason="sent by mistake")
    loopledger.retract(home.ledger, "r", reason="wrong")
    loopledger.retract(home.ledger, "r", reason="right after all", undo=True)
    away.take(home, "r")
    assert list(loopledger.runs(away.ledger)) == []


def test_rulings_from_both_ledgers_apply_and_travel_on(home, away, site):
    home.review("r", TOKEN, QUERY | {"id": "F2"})
    rule(home, dismiss, "r", QUERY["title"])
    away.take(home, "r")
    assert active(away, "r") == [TOKEN["title"]]
    rule(away, resolve, "r", TOKEN["title"])
    third = site("third")
    [arrived] = third.take(away, "r")["runs"]
    assert arrived["run"] == name_of(away, name_of(home, "r"))
    assert third.status("r")["verdict"] == away.status("r")["verdict"] == "PASS"
    assert third.status("r")["origin"]["signers"] == [away.verifier]


def test_it_merges_with_local_runs_and_the_merge_travels(home, away, site):
    home.review("theirs", TOKEN)
    away.review("ours", QUERY)
    away.take(home, "theirs")
    merge(away.ledger, "ours", "theirs", into="all")
    home.append(
        "theirs", iteration(2, finding("P2", "Comes after the pin", "x.py:1") | {"id": "F9"})
    )
    away.take(home, "theirs")
    third = site("third")
    assert len(third.take(away, "all")["runs"]) == 3
    for one in (away, third):
        assert active(one, "all") == [TOKEN["title"], QUERY["title"]]
        assert len(one.status("all")["moved_on"]) == 1
    merge(third.ledger, "all", into="again", catch_up=True)
    assert len(active(third, "again")) == 3


@pytest.mark.parametrize("lineages_first", [False, True])
@pytest.mark.parametrize("raised_again", [False, True])
def test_a_merges_ruling_keeps_its_place_in_time(home, away, site, lineages_first, raised_again):
    for number in range(9):  # So that no seq means the same in both ledgers.
        home.review(f"other-{number}")
    home.review("a", TOKEN)
    home.review("b")
    merge(home.ledger, "a", "b", into="inner")
    rule(home, resolve, "inner", TOKEN["title"])
    home.append("a", iteration(2, TOKEN) if raised_again else note("nothing new"))
    merge(home.ledger, "inner", "a", into="outer")
    expected = [TOKEN["title"]] * raised_again
    assert active(home, "outer") == expected
    if lineages_first:
        away.take(home, "a", "b")
    away.take(home, "inner", "outer")
    merge(away.ledger, "inner", "a", into="local")
    third = site("third")
    third.take(away, "outer", "local")
    assert active(away, "inner") == []
    assert [active(one, run) for one in (away, third) for run in ("outer", "local")] == [
        expected
    ] * 4


def test_a_ruling_that_a_merge_took_over_stays_before_its_own_later_one(home, away, site):
    home.review("a", QUERY)
    for into, severity in (("inner", "P2"), ("outer", "P0")):
        merge(home.ledger, "a", into=into)
        rule(home, partial(rerate, severity=severity), into, QUERY["title"])
    merge(home.ledger, "outer", "inner", into="outer")
    home.append("a", note("after both rulings, and the first to arrive"))
    away.take(home, "a")
    away.take(home, "outer")
    third = site("third")
    third.take(away, "outer")
    assert [one.status("outer")["verdict"] for one in (home, away, third)] == ["FAIL"] * 3


def test_rulings_that_arrived_together_keep_their_order_in_a_new_merge(home, away):
    home.review("a", TOKEN)
    merge(home.ledger, "a", into="all")
    [id] = [one["id"] for one in findings(home.ledger, "all")]
    for turn in range(8):
        resolve(home.ledger, "all", id, reason=str(turn), undo=bool(turn % 2))
    home.append("a", note("after the rulings, and the first to arrive"))
    away.take(home, "a")
    away.take(home, "all")
    assert merge(away.ledger, "all", into="here").status()["verdict"] == "FAIL"
    carried = [event["payload"]["reason"] for event in away.log("here")[1:]]
    assert carried == list("01234567")


def test_an_import_that_stopped_halfway_does_not_pass(home, away):
    home.review("a")
    merge(home.ledger, "a", into="all")
    home.append("a", iteration(2, TOKEN))
    away.take(home, "all")
    halfway = loopledger.read(away.ledger, "a", at=away.log("all")[-1]["seq"])
    assert halfway.status()["verdict"] == "UNKNOWN"
    assert (away.status("a")["verdict"], away.status("all")["verdict"]) == ("FAIL", "PASS")


def test_bundles_go_into_and_out_of_either_store(home, away, location):
    home.review("r", TOKEN)
    with loopledger.Ledger(location) as shared:
        loopledger.import_paths(shared, home.export("r"), verifiers=home.verifier)
        signed = home.save("checkpoint", checkpoint(shared, key=home.key))
        assert loopledger.verify(shared, checkpoint=signed, verifiers=home.verifier)["ok"]
        path = export(shared, "r", key=home.key, out=home.folder / "on.bundle")["path"]
    loopledger.import_paths(away.ledger, path, verifiers=home.verifier)
    assert active(away, "r") == [TOKEN["title"]]


def test_another_key_extends_a_run_only_beside_the_key_that_sent_it(home, away, site):
    home.review("r", TOKEN)
    away.take(home, "r")
    copy, stranger = site("copy", copy_of=home), site("stranger")
    rule(copy, resolve, "r", TOKEN["title"])
    path = copy.folder / "later.bundle"
    export(copy.ledger, "r", key=stranger.key, out=path)
    before = away.log()
    with pytest.raises(CheckFailed, match="another key"):
        loopledger.import_paths(away.ledger, path, verifiers=stranger.verifier)
    assert away.log() == before
    loopledger.import_paths(away.ledger, path, verifiers=[home.verifier, stranger.verifier])
    assert active(away, "r") == []
