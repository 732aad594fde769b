"""Each listing through the read model, and from a replay that has no part in it."""

import json

import loopledger
from loopledger.access.handle import backend
from loopledger.driving import advising
from loopledger.projections.site.model import overview_row
from loopledger.reading.findings import Filter, Selection
from loopledger.reading.listings import look_up, standings
from loopledger.reading.runs import reading_of
from loopledger.viewer.index import EventIndex, ServedLedger
from tests.faults.support import BLOCKER
from tests.redaction.support import review


def statuses(ledger, at=None, retracted=False):
    return [json.loads(one.status) for one in standings(ledger, at, retracted)]


def check(ledger, at=None):
    """That every listing is what a fresh replay gives."""
    runs = list(loopledger.runs(ledger, at=at, retracted=True))
    listed = [run for run in runs if not run.status().get("retracted")]
    assert statuses(ledger, at) == [run.status() for run in listed]
    assert statuses(ledger, at, retracted=True) == [run.status() for run in runs]
    assert [look_up(ledger, run.name, at).status() for run in runs] == statuses(ledger, at, True)
    kept, fresh = (Selection(ledger, None, Filter(()), at, None, export) for export in (0, 1))
    assert (kept.entries(), kept.caveats) == (fresh.entries(), fresh.caveats)
    served = ServedLedger(EventIndex(ledger, backend(ledger).verify()), at)
    assert served.rows() == [overview_row(reading_of(run)) for run in runs]
    if at is None:
        assert advising.outlines(ledger) == list(map(advising.outline, listed))


def fill(ledger):
    review(ledger, "a", BLOCKER)
    review(ledger, "b")
    review(ledger, "c")
    loopledger.merge(ledger, "b", "c", into="m")


def cache_of(ledger):
    return backend(ledger).cache_folder / "read-model.db"
