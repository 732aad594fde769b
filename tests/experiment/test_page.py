"""What the page of an experiment shows."""

import pytest

import loopledger
from tests.experiment.test_live import add, start
from tests.site.test_report import page_of, shown
from tests.support import jsonl, write_tree


@pytest.fixture
def text(ledger, tmp_path):
    def text(run):
        loopledger.report(ledger, out=tmp_path / "site")
        return shown(tmp_path / "site", page_of(run)).text

    return text


def test_a_live_run(ledger, text):
    start(
        ledger, (2.9689330701, "baseline"), (2.9689349548, "keep"), direction="maximize", target=2e6
    )
    add(ledger, None, "timeout")
    add(ledger, 5, "keep")
    add(ledger, 1234567, "keep", supersedes=3)
    page = text("e")
    expected = ["2.9689330701", "2.9689349548", "1234567", "+41600000%", "Target2000000"]
    expected += ["Budget3 of 20", "0 crashed, 1 failed", "supersedes 5", "3 ✓ keep"]
    assert [words for words in expected if words not in page] == []


def test_the_figures_are_of_one_segment(ledger, tmp_path, text):
    keeps = [{"metric": value, "status": "keep"} for value in (9, 8, 7)]
    first, second = ({"type": "config", "name": name, "metricName": "ms"} for name in ("a", "b"))
    write_tree(tmp_path, {"log.jsonl": jsonl(first, *keeps, second, keeps[0])})
    loopledger.import_paths(ledger, tmp_path / "log.jsonl")
    page = text("log.jsonl")
    assert "last segment, 2 of 2: b" in page
    assert "Kept1 of 1" in page
