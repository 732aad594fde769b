"""The contract of the gateway, on each store."""

import json
import math
from concurrent.futures import ThreadPoolExecutor

import pytest

import loopledger
from loopledger import BadInput, Refused
from loopledger.access.handle import backend
from loopledger.ledger import limits
from loopledger.projections.snapshots import SNAPSHOT_EVERY, States
from loopledger.reducers.run import RunRules
from tests.support import Shell, jsonl


def note(text):
    return {"type": "note", "text": text}


def iteration(number):
    return {"type": "iteration", "iteration": number, "status": "complete", "newInfoRatio": 0.8}


@pytest.fixture
def ledger(location):
    with loopledger.Ledger(location, actor="tester") as ledger:
        loopledger.start(ledger, "research", "r", {"topic": "caching", "max_iterations": 2})
        yield ledger


def types(ledger):
    return [event["type"] for event in loopledger.log(ledger, "r")]


def test_a_receipt_names_the_last_event_of_its_batch(ledger):
    receipt = loopledger.append(ledger, "r", note("a"), note("b"))
    *_, last = loopledger.log(ledger)
    assert (receipt["seq"], receipt["version"], receipt["replayed"]) == (4, 3, False)
    assert (last["hash"], last["payload"], last["actor"]) == (receipt["hash"], note("b"), "tester")


def test_equal_records_without_a_key_are_two_events(ledger):
    assert loopledger.append(ledger, "r", note("a")) != loopledger.append(ledger, "r", note("a"))


@pytest.mark.parametrize("key", ["k", "", "with\0nul", "long" * 5000])
def test_a_key_replays_the_same_content_and_refuses_other(ledger, key):
    first = loopledger.append(ledger, "r", note("a"), note("b"), key=key)
    respaced = b'{ "text": "a", "type": "note" }'
    assert loopledger.append(ledger, "r", respaced, note("b"), key=key) == first | {
        "replayed": True
    }
    with pytest.raises(Refused, match="other content"):
        loopledger.append(ledger, "r", note("b"), key=key)
    assert types(ledger) == ["start", "record", "record", "refusal"]


def test_a_key_holds_within_its_run(ledger):
    loopledger.start(ledger, "research", "s", {"topic": "queues"})
    loopledger.append(ledger, "r", note("a"), key="k")
    assert not loopledger.append(ledger, "s", note("b"), key="k")["replayed"]


def test_a_retry_is_answered_even_after_the_run_closed(ledger):
    first = loopledger.append(ledger, "r", iteration(1))
    loopledger.close(ledger, "r")
    assert loopledger.append(ledger, "r", iteration(1))["hash"] == first["hash"]


def test_a_batch_that_overlaps_what_is_recorded_adds_the_rest(ledger):
    loopledger.append(ledger, "r", iteration(1))
    assert not loopledger.append(ledger, "r", iteration(1), iteration(2))["replayed"]
    assert types(ledger) == ["start", "record", "record"]
    assert loopledger.verify(ledger)["ok"]


def test_a_refused_batch_records_only_the_refusal_with_all_that_was_offered(ledger):
    batch = [note("a"), iteration(1), iteration(2), iteration(3)]
    with pytest.raises(Refused):
        loopledger.append(ledger, "r", *batch)
    _, refusal = loopledger.log(ledger, "r")
    assert [item["data"] for item in refusal["payload"]["offered"]] == batch
    assert not loopledger.append(ledger, "r", iteration(1))["replayed"]


def test_bad_input_outranks_a_rule_and_records_nothing(ledger):
    loopledger.pause(ledger, "r")
    with pytest.raises(BadInput, match="record 2"):
        loopledger.append(ledger, "r", iteration(1), {"type": "note"})
    assert types(ledger) == ["start", "pause"]


def test_a_refusal_does_not_outdate_an_expected_version(ledger):
    version = loopledger.append(ledger, "r", note("a"))["version"]
    for stale in (version - 1, version + 5):
        with pytest.raises(Refused, match="was expected"):
            loopledger.append(ledger, "r", note("b"), expect=stale)
    loopledger.append(ledger, "r", note("b"), note("c"), expect=version)


def nested(levels):
    return b'{"type":"note","text":"x","a":' + b"[" * (levels - 1) + b"]" * (levels - 1) + b"}"


def sized(size):
    return json.dumps(note("x" * (size - len(json.dumps(note("")))))).encode()


@pytest.mark.parametrize(
    ("make", "limit", "named"),
    [(nested, limits.RECORD_DEPTH_MAX, "64 levels"), (sized, limits.RECORD_BYTES_MAX, "1 MiB")],
)
def test_a_record_at_and_past_its_limits(ledger, make, limit, named):
    loopledger.append(ledger, "r", make(limit))
    with pytest.raises(BadInput, match=named):
        loopledger.append(ledger, "r", make(limit + 1))


def test_a_run_name_at_and_past_its_limit(ledger):
    loopledger.start(ledger, "research", "é" * 256, {"topic": "t"})
    with pytest.raises(BadInput, match="512 bytes"):
        loopledger.start(ledger, "research", "é" * 256 + "x", {"topic": "t"})


@pytest.mark.parametrize(
    "record",
    [
        b'{"type":"note","text":"a","text":"b"}',
        b'{"type":"note","text":"\\u003a","x":1,"x":2}',
        b'{"type":"note","text":"a","x":NaN}',
        b'{"type":"note","text":"\\ud800"}',
        b'{"type":"note","text":"\xff"}',
        b"[]",
        note("a") | {"x": math.nan},
        note("a") | {"x": object()},
    ],
)
def test_what_readers_could_disagree_on_is_bad_input(ledger, record):
    with pytest.raises(BadInput):
        loopledger.append(ledger, "r", record)
    assert types(ledger) == ["start"]


def test_a_record_is_stored_as_it_was_written(ledger):
    written = b'{"type": "note",\n "text": "a", "x": 0.12345678901234567890123}'
    assert (
        backend(ledger).chain.event_at(loopledger.append(ledger, "r", written)["seq"]).data
        == written
    )


def test_a_second_handle_sees_what_the_first_wrote(ledger, location):
    with loopledger.Ledger(location) as other:
        loopledger.append(other, "r", note("a"))
        loopledger.pause(ledger, "r")
        with pytest.raises(Refused, match="paused"):
            loopledger.append(other, "r", note("b"))


def test_threads_may_share_a_handle(ledger):
    with ThreadPoolExecutor(8) as pool:
        receipts = list(pool.map(lambda n: loopledger.append(ledger, "r", note(str(n))), range(40)))
    assert sorted(receipt["seq"] for receipt in receipts) == list(range(3, 43))


def test_processes_that_race_to_create_a_ledger_make_one_chain(tmp_path, location):
    sh = Shell(tmp_path, location)

    def write(lane):
        sh.run("start", "research", f"lane{lane}", "--topic", "caching")
        return sh.json("append", f"lane{lane}", stdin=jsonl(note("a"), note("b")))["seq"]

    with ThreadPoolExecutor(6) as pool:
        assert len(set(pool.map(write, range(6)))) == 6
    assert sh.json("verify")["events"] == 1 + 6 * 3


@pytest.mark.parametrize("harm", ["none", "garbage", "another chain"])
def test_a_snapshot_never_changes_a_decision(ledger, location, tmp_path, harm):
    loopledger.append(ledger, "r", iteration(1), *(note("a") for _ in range(SNAPSHOT_EVERY)))
    (snapshot,) = backend(ledger)._store.cache_folder.glob("*.state")
    if harm == "garbage":
        snapshot.write_bytes(snapshot.read_bytes().replace(b"running", b"closed"))
    if harm == "another chain":
        with loopledger.Ledger(tmp_path / "other") as other:
            loopledger.start(other, "research", "r", {"topic": "caching"})
            loopledger.append(other, "r", *(note("b") for _ in range(SNAPSHOT_EVERY + 1)))
        snapshot.write_bytes((tmp_path / "other/cache" / snapshot.name).read_bytes())
    with loopledger.Ledger(location) as fresh:
        assert loopledger.append(fresh, "r", iteration(1))["replayed"]
        assert not loopledger.append(fresh, "r", iteration(2))["replayed"]


def test_of_several_writers_of_a_run_one_saves_its_snapshot(ledger, location, monkeypatch):
    saved = []
    monkeypatch.setattr(States, "_save", lambda _, state, __: saved.append(state.version))
    with loopledger.Ledger(location) as other:
        for writer in (ledger, other) * (SNAPSHOT_EVERY * 2):
            loopledger.append(writer, "r", note("a"))
    assert saved == [SNAPSHOT_EVERY * n for n in range(1, 5)]


def test_a_writer_far_behind_goes_on_from_anothers_snapshot(ledger, location, monkeypatch):
    loopledger.append(ledger, "r", note("a"))
    with loopledger.Ledger(location) as other:
        loopledger.append(other, "r", iteration(1), *[note("b")] * (2 * SNAPSHOT_EVERY))
        last = loopledger.append(other, "r", note("c"))
    replayed, replay = [], RunRules.replay
    monkeypatch.setattr(RunRules, "replay", lambda *given: replayed.append(1) or replay(*given))
    assert loopledger.append(ledger, "r", iteration(2))["version"] == last["version"] + 1
    assert len(replayed) == 1
    assert loopledger.append(ledger, "r", iteration(1))["replayed"]


def test_a_kept_state_catches_up_with_another_writer(ledger, location):
    loopledger.append(ledger, "r", note("hello"), key="once")
    with loopledger.Ledger(location) as other:
        loopledger.resume(other, "r")
        assert loopledger.append(ledger, "r", note("hello"), key="once")["fence"] == 2
        loopledger.append(ledger, "r", note("hello"))
        loopledger.pause(other, "r")
    with pytest.raises(loopledger.Refused, match="paused"):
        loopledger.append(ledger, "r", note("hello"))
