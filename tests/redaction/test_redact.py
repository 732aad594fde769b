import json
import sqlite3
import threading
from contextlib import closing

import psycopg
import pytest

import loopledger
from loopledger import BadInput, Refused, Unavailable
from loopledger.access.handle import backend
from loopledger.ledger import gateway, verification
from loopledger.ledger.spellings import Spellings
from loopledger.projections.site.page_index import run_folder
from loopledger.projections.snapshots import SNAPSHOT_EVERY
from loopledger.viewer.site import Viewer
from tests.faults.support import iteration, note, sql
from tests.redaction.support import (
    BLOCKER,
    SECRET,
    codes,
    holds,
    put_state,
    redact,
    review,
    state_of,
    verdict,
)


def test_the_text_goes_and_all_else_stands(either, location, tmp_path):
    review(either, "r", BLOCKER)
    loopledger.rerate(either, "r", "F1", severity="P1", reason=f"asked {SECRET}")
    loopledger.pause(either, "r")
    with pytest.raises(Refused):
        loopledger.append(either, "r", iteration(2), narrative=f"Called {SECRET}.\n")
    loopledger.resume(either, "r")
    review(either, "other")
    loopledger.merge(either, "r", "other", into="m")
    verifier = loopledger.keygen("example.org/team", out=tmp_path / "key")
    (tmp_path / "before").write_text(loopledger.checkpoint(either, key=tmp_path / "key"))
    hashes = [event["hash"] for event in loopledger.log(either)]

    found = redact(either, dry_run=True)
    assert found["runs"] == [{"run": "r", "events": [3, 4, 6]}]
    assert holds(location)
    assert redact(either, sign=tmp_path / "key")["runs"] == found["runs"]

    assert not holds(location)
    assert [event["hash"] for event in loopledger.log(either)][:-1] == hashes
    checked = loopledger.verify(either, checkpoint=tmp_path / "before", verifiers=verifier)
    assert (checked["ok"], checked["redacted"]) == (True, 3)
    (finding,) = loopledger.findings(either, "m")
    assert (finding["title"], finding["severity"]) == ("Bills of [redacted] leak", "P1")
    assert "redacted" in codes(either, "r")
    assert "redacted" not in codes(either, "other")
    assert verdict(either, "r", at=3) == "FAIL"
    loopledger.append(either, "r", iteration(2))
    assert redact(either)["redacted"] == 0
    assert loopledger.verify(either)["ok"]


@pytest.mark.parametrize("text", ['Zoë "Q" 🙂', "pa\\ss/wörd\\", "<a&b>\tc", "one\ntwo\n\nthree"])
def test_it_is_found_however_json_spells_it(ledger, text):
    review(ledger, "r")
    plain = json.dumps(note(f"a {text} z"))
    spelt = [
        plain,
        json.dumps(note(f"a {text} z"), ensure_ascii=False),
        plain.replace("/", "\\/").replace("<", "\\u003C").replace("\\n", "\\r\\n"),
        json.dumps(note(plain)),
    ]
    loopledger.append(ledger, "r", *(one.encode() for one in spelt))
    assert redact(ledger, text)["redacted"] == 4
    *texts, nested = (event["payload"]["text"] for event in list(loopledger.log(ledger))[3:7])
    gone = "\n".join(line and "[redacted]" for line in text.split("\n"))
    for one in (*texts, json.loads(nested)["text"]):
        assert one.replace("\r", "") == f"a {gone} z"


def test_an_escape_that_runs_into_the_text_is_left_whole():
    assert Spellings("nadia").replace(rb'"a\nadia, C:\\nadia"') == (
        rb'"a\n[redacted], C:\\[redacted]"'
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("P0", "would hide an active P0"),
        ('"severity":"P0"', "break the JSON"),
        ("findingDetails", "structure"),
        ("severity", "cannot be taken out of 'checkout'"),
        (json.dumps(BLOCKER, separators=(",", ":")), "break the JSON"),
        ("complete", "cannot be taken out of 'checkout'"),
        ("checkout", "its run's name"),
        ("tester", "the actor"),
        ("private", "the reason"),
        (" \n", "blank"),
        ("acted", "a part of"),
        ("x" * (16 << 10) + "y", "at most 16 KiB"),
    ],
    ids=lambda value: value[:20],
)
def test_what_it_cannot_do_it_refuses_whole(ledger, text, cause):
    review(ledger, "checkout", BLOCKER)
    before = list(loopledger.log(ledger))
    with pytest.raises(BadInput, match=cause):
        redact(ledger, text)
    assert list(loopledger.log(ledger)) == before


def test_a_title_can_go_and_its_blocker_stays(ledger):
    review(ledger, "r", BLOCKER)
    redact(ledger, BLOCKER["title"])
    assert verdict(ledger, "r") == "FAIL"


@pytest.mark.parametrize("later", ["restart", "rerate"])
def test_no_earlier_verdict_gets_better_either(ledger, later):
    review(ledger, "r", BLOCKER)
    if later == "restart":
        loopledger.restart(ledger, "r")
    else:
        loopledger.append(ledger, "r", iteration(2) | {"resolvedFindings": ["F1"]})
    with pytest.raises(BadInput, match="would hide"):
        redact(ledger, "P0")


def test_a_short_text_leaves_hashes_alone(ledger):
    pinned = review(ledger, "r", BLOCKER)["hash"]
    loopledger.merge(ledger, "r", into="m")
    loopledger.append(ledger, "r", note(f"the code is {pinned[9:17]}"))
    assert [one["run"] for one in redact(ledger, pinned[9:17])["runs"]] == ["r"]
    assert verdict(ledger, "m") == "FAIL"


def test_an_event_is_redacted_twice_and_so_is_a_redaction(either, location, tmp_path):
    verifier = loopledger.keygen("example.org/team", out=tmp_path / "key")
    review(either, "r", BLOCKER | {"description": "with sesame-4417"})
    redact(either, reason="it stood beside sesame-4417", sign=tmp_path / "key")
    once = state_of(location, "r", 2)
    assert redact(either, "sesame-4417", sign=tmp_path / "key")["redacted"] == 2
    assert not holds(location)
    assert not holds(location, "sesame-4417")
    assert loopledger.verify(either, verifiers=verifier)["ok"]
    put_state(location, "r", 2, once)
    assert "is back" in loopledger.verify(either)["problem"]


@pytest.mark.parametrize("harm", ["changed", "restored", "marked", "dropped"])
def test_tampering_with_a_redaction_fails_verify(either, location, harm):
    review(either, "r", BLOCKER)
    first = state_of(location, "r", 2)
    redact(either)
    if harm == "changed":
        put_state(location, "r", 2, state_of(location, "r", 2).replace(b"P0", b"P2"))
    elif harm == "restored":
        put_state(location, "r", 2, first)
    elif harm == "marked":
        put_state(location, "r", 1, state_of(location, "r", 1).replace(b"\n", b"\nredacted 3\n"))
    else:
        sql(location, "delete from stored_events where topic = 'redaction'")
        sql(
            location,
            "delete from stored_events where originator_id = 'chain' and originator_version = 4",
        )
    with loopledger.Ledger(location) as ledger:
        bad = {"changed": 3, "restored": 4, "marked": 2, "dropped": 3}[harm]
        assert loopledger.verify(ledger)["first_bad"] == bad
        with pytest.raises(Unavailable):
            loopledger.read(ledger, "r").fails_on("P0")
        with pytest.raises(Unavailable):
            redact(ledger, "Bills")


def test_many_changes_verify_in_stretches(ledger, monkeypatch):
    monkeypatch.setattr(verification, "STRETCH_ROWS", 10)
    monkeypatch.setattr(gateway, "_CHANGES_MAX", 12)
    review(ledger, "r")
    loopledger.append(ledger, "r", *[note(SECRET)] * 30)
    redact(ledger)
    spread = verification._verify_in_stretches(
        backend(ledger)._store, None, lambda jobs: (job() for job in jobs)
    )
    assert (spread.events, spread.redacted) == (36, 30)
    assert spread == backend(ledger).verify()


def test_a_redaction_during_a_verification_is_no_damage(ledger):
    review(ledger, "r", BLOCKER)
    loopledger.append(ledger, "r", *[note()] * 80, note(SECRET))
    sound = backend(ledger).sound_events()
    read = [next(sound) for _ in range(4)]
    redact(ledger)
    assert len([*read, *sound]) == 85


@pytest.mark.parametrize("key", [None, "once"])
def test_a_retry_stores_nothing_with_the_text_or_without(either, location, key):
    loopledger.start(either, "review", "r", {"target": "shop"})
    first = loopledger.append(either, "r", iteration(1, BLOCKER), key=key)
    redact(either)
    for title in (BLOCKER["title"], "Bills of [redacted] leak"):
        again = loopledger.append(either, "r", iteration(1, BLOCKER | {"title": title}), key=key)
        assert (again["replayed"], again["hash"]) == (True, first["hash"])
    assert not holds(location)
    with pytest.raises(Refused):
        loopledger.append(either, "r", iteration(1), key=key)


def test_no_snapshot_keeps_it_or_brings_it_back(ledger, tmp_path):
    folder, notes = tmp_path / ".loopledger", [note()] * SNAPSHOT_EVERY
    with loopledger.Ledger(folder) as writer:
        loopledger.start(writer, "review", "r", {"target": SECRET})
        loopledger.append(writer, "r", *notes)
        assert holds(folder / "cache")
        redact(ledger)
        assert not holds(folder)
        loopledger.append(writer, "r", *notes)
        assert list((folder / "cache").iterdir())
        assert not holds(folder)


def test_free_pages_are_wiped_by_a_second_try(ledger, tmp_path):
    folder = tmp_path / ".loopledger"
    review(ledger, "r")
    loopledger.append(ledger, "r", iteration(2), narrative=f"Ask {SECRET}.\n" * 2000)
    with closing(sqlite3.connect(folder / "ledger.db")) as reader:
        reader.execute("begin")
        reader.execute("select count(*) from stored_events").fetchall()
        with loopledger.Ledger(folder, wait=0) as hasty, pytest.raises(Unavailable, match="again"):
            redact(hasty)
    assert holds(folder)
    assert loopledger.verify(ledger)["redacted"] == 1
    assert redact(ledger)["redacted"] == 0
    assert not holds(folder)


def test_followers_and_viewers_go_on_without_it(either):
    review(either, "r", BLOCKER)
    stop, viewer = threading.Event(), Viewer(either)
    following = loopledger.log(either, after=2, follow=True, stop=stop)
    assert next(following)["seq"] == 3
    page = f"at/3/{run_folder('r')}/index.html"
    assert SECRET.encode() in viewer.answer(page, {}).content
    redact(either)
    assert b"Bills of [redacted] leak" in viewer.answer(page, {}).content
    assert next(following)["type"] == "redaction"
    viewer.close()


def test_postgres_needs_the_owner_and_says_what_is_left(cluster):
    name = cluster.new_database()
    address = cluster.address(name)
    with loopledger.Ledger(address) as owner:
        review(owner, "r", BLOCKER)
        with psycopg.connect(address) as admin:
            admin.execute("CREATE ROLE inserter LOGIN PASSWORD 'inserter'")
            admin.execute("GRANT SELECT, INSERT ON stored_events TO inserter")
            admin.execute("GRANT USAGE ON ALL SEQUENCES IN SCHEMA public TO inserter")
        with loopledger.Ledger(cluster.address(name, "inserter", "inserter")) as agent:
            with pytest.raises(Unavailable, match="owner"):
                redact(agent)
            assert loopledger.verify(agent)["events"] == 3
            assert holds(address)
            assert "ANALYZE) public.stored_events" in redact(owner)["left"][0]
            loopledger.append(agent, "r", note())
            assert loopledger.verify(agent)["ok"]


def test_the_command_takes_a_file_as_an_editor_saves_it(ledger, sh):
    review(ledger, "r", BLOCKER)
    (sh.folder / "text").write_bytes(f"\ufeff{SECRET}\r\n".encode())
    done = sh.run("redact", "--text-file", "text", "--reason", "private")
    assert done.stdout.startswith("Redacted 1 event:\n  r: 3\n")
    assert not holds(sh.location)
