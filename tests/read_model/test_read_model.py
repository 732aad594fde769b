"""The read model costs what changed, and nothing that befalls it changes an answer."""

import json
import shutil
import sqlite3
from contextlib import closing

import msgspec
import pytest

import loopledger
from loopledger import Ledger
from loopledger.access.handle import backend
from loopledger.ledger.chain import Chain
from loopledger.projections import cache_file
from loopledger.projections.snapshots import SNAPSHOT_EVERY, code_version
from loopledger.projections.text import json_list_text, json_text
from loopledger.reading.listings import look_up, standings
from tests.faults.support import BLOCKER, finish, iteration, note, obeying_permissions, spawn, sql
from tests.kinds.support import install_example, score
from tests.read_model.support import cache_of, check, fill, statuses
from tests.redaction.support import BLOCKER as PRIVATE_BLOCKER
from tests.redaction.support import holds, redact, review
from tests.support import FIXTURES, Shell, jsonl


def test_only_what_changed_is_replayed(either, replayed):
    fill(either)
    for write, due in (
        (lambda: None, "abcm"),
        (lambda: None, ""),
        (lambda: loopledger.append(either, "a", note()), "a"),
        (lambda: loopledger.append(either, "b", iteration(2, BLOCKER)), "bm"),
        (lambda: review(either, "d"), "d"),
    ):
        write()
        replayed.clear()
        statuses(either)
        assert "".join(replayed) == due
    check(either)


def test_an_earlier_event_uses_the_rows_that_fit_and_spoils_none(either, replayed):
    fill(either)
    at = loopledger.append(either, "b", iteration(2, BLOCKER))["seq"] - 1
    statuses(either)
    replayed.clear()
    assert [one["verdict"] for one in statuses(either, at)] == ["FAIL", "PASS", "PASS", "PASS"]
    assert statuses(either)[1]["verdict"] == "FAIL"
    assert replayed == ["b", "m"]


def test_every_kind_is_kept_whole(ledger, replayed):
    loopledger.import_paths(ledger, FIXTURES)
    check(ledger)
    check(ledger)
    replayed.clear()
    assert statuses(ledger)
    assert loopledger.findings(ledger)
    assert replayed == []


def test_a_merge_from_a_bundle_follows_its_lineages(home, away):
    fill(home.ledger)
    away.take(home, "m")
    check(away.ledger)
    home.append("b", iteration(2, BLOCKER))
    away.take(home, "b")
    check(away.ledger)
    assert statuses(away.ledger)[-1]["moved_on"]


def test_an_old_run_is_read_without_the_later_events(either, monkeypatch):
    fill(either)
    loopledger.append(either, "c", *map(note, map(str, range(50))))
    look_up(either, "a")
    loopledger.append(either, "c", note())
    walked, pointers = [], Chain.pointers

    def noting(self, after, upto):
        walked.append(upto - after)
        return pointers(self, after, upto)

    monkeypatch.setattr(Chain, "pointers", noting)
    assert look_up(either, "a").status()["verdict"] == "FAIL"
    assert sum(walked) == 2  # The event that the heads end on, and the new one.


@pytest.mark.parametrize("kept", [True, False])
def test_an_old_run_that_lost_its_blocker_is_still_damaged(either, location, kept):
    review(either, "r")
    loopledger.append(either, "r", iteration(2, BLOCKER))
    review(either, "later")
    if kept:
        check(either)
    sql(location, "DELETE FROM stored_events WHERE originator_id='run:r' AND originator_version=3")
    with pytest.raises(loopledger.Unavailable, match="damaged"):
        look_up(either, "r")


def in_the_cache(statement):
    def harm(path):
        with closing(sqlite3.connect(path)) as database, database:
            database.execute(statement)

    return harm


def of_a_cleaner_ledger(path):
    with Ledger(path.parent / "other") as other:
        for run in "abc":
            review(other, run)
        loopledger.merge(other, "b", "c", into="m")
        check(other)
        shutil.copy(cache_of(other), path)


HARMS = {
    "empty": lambda path: path.write_bytes(b""),
    "cut": lambda path: path.write_bytes(path.read_bytes()[:6000]),
    "prose": lambda path: path.write_text("Dear diary\n" * 500),
    "edited": lambda path: path.write_bytes(path.read_bytes().replace(b"FAIL", b"PASS")),
    "a folder": lambda path: (path.unlink(), path.mkdir()),
    "in place of its folder": lambda path: (shutil.rmtree(path.parent), path.parent.touch()),
    "no table": in_the_cache("DROP TABLE kept"),
    "no heads": in_the_cache("DELETE FROM kept WHERE name = 'heads'"),
    "no bytes": in_the_cache("UPDATE kept SET value = 7 WHERE name != 'heads'"),
    "another run's row": in_the_cache(
        "UPDATE kept SET value = (SELECT value FROM kept WHERE name = 'runs b') "
        "WHERE name = 'runs a'"
    ),
    "foreign": of_a_cleaner_ledger,
}


@pytest.mark.parametrize("harm", HARMS)
def test_harm_to_the_file_changes_no_answer(either, harm):
    fill(either)
    check(either)
    HARMS[harm](cache_of(either))
    check(either)


def test_a_ledger_that_was_put_back_and_went_another_way(ledger, tmp_path):
    fill(ledger)
    ledger.close()
    backup = (tmp_path / ".loopledger/ledger.db").read_bytes()
    for record in (note(), iteration(2, BLOCKER)):
        (tmp_path / ".loopledger/ledger.db").write_bytes(backup)
        with Ledger(tmp_path / ".loopledger") as restored:
            loopledger.append(restored, "b", record)
            check(restored)


def test_other_code_uses_no_row(either, replayed, monkeypatch):
    fill(either)
    statuses(either)
    monkeypatch.setattr(cache_file, "_CODE", bytes(32))
    statuses(either)
    assert "".join(replayed) == "abcm" * 2


def test_the_key_covers_every_source_and_library(tmp_path, monkeypatch):
    monkeypatch.setattr(loopledger, "__path__", [str(tmp_path)])
    monkeypatch.syspath_prepend(site := tmp_path.with_name(f"{tmp_path.name}-site"))
    keys = set()
    for path in (tmp_path / "a.py", tmp_path / "projections/site/b.py", site / "x-2.dist-info"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        code_version.cache_clear()
        keys.add(cache_file._installed_code())
    assert len(keys) == 3


def test_an_outside_kind_that_changes_or_goes(sh, tmp_path):
    site = install_example(tmp_path / "site")
    env = {"PYTHONPATH": str(site), "PYTHONDONTWRITEBYTECODE": "1"}
    sh.run("start", "sweep", "s", env=env)
    sh.run("append", "s", stdin=jsonl(score("a")), env=env)
    assert sh.json("runs", env=env)[0]["passed"] == 1
    source = site / "eval_sweep.py"
    text = source.read_text()
    source.write_text(text.replace("    return tally", "    tally.passed = 7\n    return tally"))
    assert sh.json("runs", env=env)[0]["passed"] == 7
    source.unlink()
    assert "passed" not in sh.json("runs", env=env)[0]


def test_gates_audits_and_exports_never_open_it(home, monkeypatch):
    fill(home.ledger)
    sh = Shell(home.folder)
    for command, code in (
        (("status", "a", "--fail-on", "P1"), 1),
        (("diff", "b", "a", "--fail-on", "P1"), 1),
    ):
        sh.run(*command, code=code)
    monkeypatch.setattr(cache_file.CacheFile, "__init__", None)
    assert loopledger.read(home.ledger, "a").fails_on("P1")
    assert loopledger.verify(home.ledger)["ok"]
    loopledger.audit(home.ledger)
    loopledger.rebuild(home.ledger, out=home.folder / "out")
    loopledger.report(home.ledger, out=home.folder / "site")
    loopledger.export(home.ledger, "m", key=home.key, out=home.folder / "m.bundle")
    assert BLOCKER["title"] in loopledger.export_findings(home.ledger, format="sarif")
    assert not cache_of(home.ledger).exists()


def test_only_a_status_that_is_no_gate_keeps_heads(ledger, sh):
    fill(ledger)
    loopledger.append(ledger, "c", *map(note, map(str, range(1100))))
    sh.run("status", "a", "--fail-on", "P1", code=1)
    assert not cache_of(ledger).exists()
    sh.run("status", "a")
    assert cache_of(ledger).exists()


def test_a_reader_creates_no_ledger(either, tmp_path):
    for read in (statuses, loopledger.findings, lambda ledger: look_up(ledger, "r")):
        with pytest.raises(loopledger.Unavailable, match="no ledger"):
            read(either)
    assert not backend(either).exists()
    assert not backend(either).cache_folder.exists()
    assert not list(tmp_path.iterdir())


def test_readers_race_while_a_writer_holds_the_lock(either, location, tmp_path):
    fill(either)
    due, sh = [run.status() for run in loopledger.runs(either)], Shell(tmp_path, location)
    with backend(either).gateway.locked():
        for reader in [spawn(sh, "runs", "--json") for _ in range(4)]:
            assert json.loads(finish(reader).stdout) == due
    check(either)


def test_a_reader_that_hangs_holds_up_no_other(ledger):
    fill(ledger)
    check(ledger)
    with closing(sqlite3.connect(cache_of(ledger))) as hung:
        hung.execute("BEGIN EXCLUSIVE")
        check(ledger)


def test_a_cache_that_cannot_be_written(either, location, tmp_path):
    fill(either)
    check(either)
    loopledger.append(either, "b", iteration(2, BLOCKER))
    cache_of(either).chmod(0o400)
    cache_of(either).parent.chmod(0o500)
    done = finish(spawn(Shell(tmp_path, location), "runs", "--json", before=obeying_permissions))
    assert json.loads(done.stdout) == [run.status() for run in loopledger.runs(either)]
    assert not done.stderr
    cache_of(either).parent.chmod(0o700)


def test_a_redacted_text_is_in_no_cache(either):
    at = review(either, "r", PRIVATE_BLOCKER)["seq"]
    check(either)
    assert holds(backend(either).cache_folder)
    redact(either)
    assert not holds(backend(either).cache_folder)
    for moment in (None, at):
        check(either, moment)
    assert not holds(backend(either).cache_folder)


def test_a_listing_that_a_redaction_overtakes_writes_nothing_back(either):
    review(either, "r", PRIVATE_BLOCKER)
    listing = standings(either, None, False)
    assert next(listing)
    redact(either)
    assert list(listing) == []
    assert not cache_of(either).exists()


@pytest.mark.parametrize(
    "use",
    [statuses, lambda ledger: look_up(ledger, "r"), lambda it: loopledger.append(it, "r", note())],
)
def test_another_machine_drops_its_cache_at_its_next_use(cluster, tmp_path, monkeypatch, use):
    address = cluster.address(cluster.new_database())

    def on(machine):
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / machine))
        return Ledger(address)

    with on("theirs") as ledger:
        review(ledger, "r", PRIVATE_BLOCKER)
        loopledger.append(ledger, "r", *map(note, map(str, range(SNAPSHOT_EVERY))))
        check(ledger)
    with on("ours") as ledger:
        redact(ledger)
    assert holds(tmp_path / "theirs")
    with on("theirs") as ledger:
        use(ledger)
        assert not holds(tmp_path / "theirs")
        check(ledger)


@pytest.mark.parametrize("items", [[], [{}], [{"a": ["\u202e", 1.5]}, {"b": {}}]])
def test_a_list_printed_in_pieces_is_the_same_text(items):
    assert "".join(json_list_text([msgspec.json.encode(one) for one in items])) == json_text(items)
