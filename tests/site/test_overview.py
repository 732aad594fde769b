"""No result looks better, or better founded, than it is."""

import re
import shutil

import pytest
from playwright.sync_api import expect

import loopledger
from loopledger.recording.merges import merge
from loopledger.viewer.site import report
from tests.site.support import experiment, finding, iterate, page_of, review
from tests.support import FIXTURES


@pytest.fixture
def show(ledger, tmp_path, page):
    def opened(path="index.html"):
        report(ledger, out=tmp_path / "out")
        page.goto((tmp_path / "out" / path).as_uri())

    return opened


def names(page):
    return page.locator("tbody tr:visible a.name").all_text_contents()


def test_a_result_that_rests_on_a_dismissal_says_so(ledger, show, page):
    for run in ("dismissed", "lowered", "fixed", "later"):
        review(ledger, run, finding("F1", "P0", "Tokens never expire"))
    review(ledger, "trifle", finding("F1", "P2", "A stale comment"))
    review(ledger, "doubted", narrative="There is a critical hole in the login.")
    merge(ledger, "later", "trifle", into="ruled-here")
    [doubt] = loopledger.read(ledger, "doubted").status()["doubt_details"]
    [blocker] = (f for f in loopledger.findings(ledger, "ruled-here") if f["severity"] == "P0")
    rulings = {"dismissed": "F1", "trifle": "F1", "doubted": doubt["id"]}
    for run, id in (rulings | {"ruled-here": blocker["id"]}).items():
        loopledger.dismiss(ledger, run, id, reason="accepted")
    loopledger.rerate(ledger, "lowered", "F1", severity="P2", reason="internal only")
    loopledger.resolve(ledger, "fixed", "F1", reason="mended")
    for run in ("dismissed", "doubted", "lowered"):
        merge(ledger, run, "trifle", into=f"{run}-merged")
    show()
    page.get_by_label("Verdict").select_option(label="rests on a dismissal")
    notes = {"dismissed": "1 dismissed P0", "doubted": "1 lifted doubt", "lowered": "1 lowered P0"}
    notes |= {f"{run}-merged": note for run, note in notes.items()}
    notes["ruled-here"] = "1 dismissed P0"
    assert names(page) == sorted(notes)
    for run, note in notes.items():
        expect(page.locator(f"#run-{run} .result")).to_contain_text(f"✓ PASS rests on {note}")
    show(page_of("dismissed"))
    expect(page.locator("#stats")).to_contain_text("rests on 1 dismissed P0")


def test_counted_findings_are_told_from_listed_ones(ledger, tmp_path, show, page):
    log = tmp_path / "counted" / "deep-review-state.jsonl"
    log.parent.mkdir()
    log.write_text(
        '{"type":"iteration","iteration":1,"status":"complete",'
        '"findingsSummary":{"P0":0,"P1":2,"P2":0}}\n'
    )
    loopledger.import_paths(ledger, log.parent, name="counted")
    review(ledger, "listed", finding("F1", "P1", "No bound"), finding("F2", "P1", "Tokens leak"))
    show()
    expect(page.locator("td[data-label=P1]")).to_have_text(["2 2 not listed", "2"])


def test_sorting_by_result_puts_the_worst_first(ledger, show, page):
    titles = ("Tokens never expire", "Retry has no bound", "Refunds skip the currency check")
    worst_first = {"e": "001", "d": "011", "f": "0", "c": "11", "b": "1", "g": "2", "a": ""}
    for run, levels in worst_first.items():
        review(ledger, run, *(finding(f"F{n}", f"P{p}", titles[n]) for n, p in enumerate(levels)))
    loopledger.start(ledger, "research", "1-study", {"topic": "Caching"})
    experiment(ledger, "2-tune", 9)
    show()
    page.get_by_role("button", name="Result").click()
    assert names(page)[:-2] == list(worst_first)
    page.get_by_role("button", name="Result").click()
    assert names(page)[:-2] == list(worst_first)[::-1]


def test_scans_can_be_filtered_and_so_can_their_rules(ledger, tmp_path, show, page):
    log = shutil.copy(FIXTURES / "scanners/shoplint.sarif", tmp_path)
    loopledger.import_paths(ledger, log, name="lint")
    review(ledger, "read")
    show()
    for kind, run in (("review", "read"), ("scan", "lint")):
        page.get_by_label("Kind").select_option(kind)
        assert names(page) == [run]
    page.get_by_role("link", name="lint").click()
    [rule] = page.get_by_label("Rule").select_option(index=1)
    expect(page.locator("[data-row]:visible")).to_have_text([re.compile(re.escape(rule))])


def test_histories_have_dates(ledger, show, page):
    review(ledger, "r", finding("F1", "P1", "Retry has no bound"))
    iterate(ledger, "r", 2, finding("F1", "P0", "Retry has no bound"))
    experiment(ledger, "e", 9, 7)
    times = {e["seq"]: e["recorded_at"][:16].replace("T", " ") for e in loopledger.log(ledger)}
    for run, where, seqs in (
        *(("r", ".history", (3, 4)), ("r", "#iterations", (3, 4))),
        ("e", "#trials", (6, 7)),
    ):
        show(page_of(run))
        expect(page.locator(f"{where} time")).to_have_text([f"{times[seq]} UTC" for seq in seqs])
