"""Feeding another reducer from the log, on each store."""

import json
import subprocess
import threading

import pytest

import loopledger
from tests.support import BIN, Shell


def note(text):
    return {"type": "note", "text": text}


@pytest.fixture
def ledger(location):
    """Events 2 and 4 are of run a, and 3 and 5 of run b."""
    with loopledger.Ledger(location) as ledger:
        for run in "ab":
            loopledger.start(ledger, "research", run, {"topic": "caching"})
        for run in "ab":
            loopledger.append(ledger, run, note(run))
        yield ledger


@pytest.mark.parametrize("run", [None, "a"])
def test_after_gives_the_rest_of_the_log(ledger, run):
    whole = list(loopledger.log(ledger, run))
    for after in range(6):
        rest = [event for event in whole if event["seq"] > after]
        assert list(loopledger.log(ledger, run, after=after)) == rest


@pytest.mark.parametrize("after", [6, -1, "2"])
def test_a_place_that_the_ledger_lacks_is_refused(ledger, after):
    with pytest.raises(loopledger.BadInput, match="event"):
        loopledger.log(ledger, after=after, follow=True)


@pytest.mark.parametrize(("run", "after"), [(None, 0), (None, 4), ("b", 3)])
def test_a_follower_misses_and_repeats_nothing(ledger, location, run, after):
    def write():
        with loopledger.Ledger(location) as other:
            for number in range(20):
                loopledger.append(other, "ab"[number % 2], note("one"), note(str(number)))

    stop, seen = threading.Event(), []
    writer = threading.Thread(target=write)
    for event in loopledger.log(ledger, run, after=after, follow=True, stop=stop):
        if not seen:
            writer.start()
        seen.append(event)
        if event["payload"].get("text") == "19":
            stop.set()
    writer.join()
    assert seen == list(loopledger.log(ledger, run, after=after))


def test_the_command_prints_each_event_as_it_comes(ledger, location, tmp_path):
    env = Shell(tmp_path, location).env | {"PYTHONUNBUFFERED": ""}
    command = [BIN / "loopledger", "log", "--json", "--follow", "--after", "4"]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE) as follower:
        try:
            assert json.loads(follower.stdout.readline())["seq"] == 5
            later = loopledger.append(ledger, "a", note("later"))
            assert json.loads(follower.stdout.readline())["hash"] == later["hash"]
        finally:
            follower.kill()


def test_a_follower_stops_when_the_ledger_is_replaced(tmp_path):
    for name in ("mine", "other"):
        with loopledger.Ledger(tmp_path / name) as ledger:
            loopledger.start(ledger, "research", name, {"topic": "caching"})
    with loopledger.Ledger(tmp_path / "mine") as ledger:
        following = loopledger.log(ledger, after=1, follow=True)
        assert next(following)["run"] == "mine"
        ledger.close()
        (tmp_path / "other/ledger.db").replace(tmp_path / "mine/ledger.db")
        with pytest.raises(loopledger.Unavailable, match="lost event 2"):
            next(following)
