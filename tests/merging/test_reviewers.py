import pytest

import loopledger
from tests.merging.builders import COOKIE, QUERY, RETRY, item, iteration, status
from tests.support import read_tree

KEYS = ("runs", "raised", "alone", "confirmed", "dismissed", "seconds")
SHARED, OWN = item(QUERY), item(COOKIE, file="web.py:4", alias="F2")


def review(ledger, run, executor, *items, **more):
    loopledger.start(ledger, "review", run, {"target": "shop", "executor": executor})
    loopledger.append(ledger, run, iteration(1, *items, **more))


def figures(ledger, run=None):
    found = loopledger.reviewers(ledger, run)
    return {one["lineage"] or one["executor"]: tuple(one[key] for key in KEYS) for one in found}


@pytest.fixture
def merged(ledger):
    review(ledger, "a", "ash", SHARED, OWN, durationMs=90_000)
    review(ledger, "b", "elm", SHARED)
    loopledger.merge(ledger, "a", "b", into="m")
    loopledger.dismiss(ledger, "m", "a:F2", reason="set by the proxy")
    return ledger


def test_a_merge_has_a_row_for_each_lineage(merged, tmp_path):
    assert figures(merged, "m") == {"a": (1, 2, 1, 1, 1, 90), "b": (1, 1, 0, 1, 0, None)}
    assert status(merged, "m")["reviewers"] == loopledger.reviewers(merged, "m")
    loopledger.report(merged, out=tmp_path / "site")
    site = read_tree(tmp_path / "site")
    pages = (site[path].decode() for path in ("index.html", "runs/m/index.html"))
    for shown in (*pages, str(loopledger.read(merged, "m"))):
        assert "0:01:30 (claimed)" in shown
    with pytest.raises(loopledger.BadInput, match="not a merge"):
        loopledger.reviewers(merged, "a")


def test_a_lineage_in_several_merges_counts_once(merged):
    before = figures(merged)
    loopledger.merge(merged, "m", into="again")
    loopledger.dismiss(merged, "a", "F2", reason="here too")
    assert figures(merged) == before == {"ash": (1, 2, 1, 1, 1, 90), "elm": (1, 1, 0, 1, 0, None)}


def test_only_another_executor_confirms_and_only_a_merge_tells(merged):
    review(merged, "c", "ash", OWN)
    review(merged, "d", "oak", item(RETRY))
    loopledger.merge(merged, "a", "c", into="twice")
    found = figures(merged)
    assert (found["ash"], found["oak"]) == ((2, 3, 2, 1, 1, 90), (1, 1, 0, 0, 0, None))
    loopledger.retract(merged, "d", reason="a trial")
    assert "oak" not in figures(merged)


def test_advice_for_a_worsened_lineage_that_is_retracted_does_not_catch_up(merged):
    loopledger.append(merged, "b", iteration(2, item(RETRY, "P0", "net.py:3", "F9")))
    loopledger.retract(merged, "b", reason="a trial")
    (flag,) = (f for f in loopledger.audit(merged, "m") if f["code"] == "lineage_worsened")
    assert "--undo" in flag["message"]
    assert "--catch-up" not in str(loopledger.read(merged, "m"))
