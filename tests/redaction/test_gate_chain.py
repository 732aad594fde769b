"""A gate checks the chain that it relies on, and `audit` the clock."""

from datetime import UTC, datetime, timedelta

import pytest

import loopledger
from loopledger.access.handle import backend
from tests.faults.support import begin, note, sql
from tests.redaction.support import review
from tests.support import Shell


def test_a_blocker_hidden_by_two_statements_passes_no_gate(either, location, tmp_path):
    begin(location)
    review(either, "other")
    chain = "originator_id = 'chain' and originator_version"
    sql(
        location,
        "delete from stored_events where originator_id = 'run:r' and originator_version = 3",
    )
    first = f"select state from stored_events where {chain} = 1"
    sql(location, f"update stored_events set state = ({first}) where {chain} = 4")
    done = Shell(tmp_path, location).run("status", "r", "--fail-on", "P0", code=4)
    assert "event 4 is damaged" in done.stderr
    assert not done.stdout
    with pytest.raises(loopledger.Unavailable):
        loopledger.read(either, "r", at=5).fails_on("P0")
    assert not loopledger.read(either, "r", at=3).fails_on("P0")


@pytest.mark.parametrize(("seconds", "flagged"), [(1, []), (3600, ["b"])])
def test_a_clock_that_went_back_between_runs(ledger, seconds, flagged):
    gateway, now = backend(ledger).gateway, datetime(2026, 3, 1, tzinfo=UTC)
    gateway._clock = lambda: now
    review(ledger, "b")
    review(ledger, "a")
    now -= timedelta(seconds=seconds)
    loopledger.append(ledger, "b", note())
    entries = [entry for entry in loopledger.audit(ledger) if entry["code"] == "clock_went_back"]
    assert [entry["run"] for entry in entries] == flagged
    assert all(entry["sources"][0]["seq"] == 6 for entry in entries)
