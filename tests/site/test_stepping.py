"""The past is only ever shown as it was: in whole batches, and with the reader's choices."""

import re

import pytest
from playwright.sync_api import expect

import loopledger
from loopledger.viewer.site import report
from tests.site.support import finding, iterate, page_of, review, serving, tamper
from tests.support import FIXTURES

BLOCKER = {"type": "iteration", "iteration": 3, "status": "complete"} | {
    "findingDetails": [finding("F1", "P0", "Tokens never expire")]
}
CLEAN = {"type": "iteration", "iteration": 2, "status": "complete", "findingDetails": []}


@pytest.mark.parametrize(
    ("source", "kind"),
    [("tasks/order-export.md", "task"), ("experiments/tile-cache/results.tsv", "experiment")],
)
def test_earlier_leads_to_an_earlier_import_or_nowhere(location, tmp_path, page, source, kind):
    file, text = tmp_path / source.rpartition("/")[2], (FIXTURES / source).read_text("utf-8")
    file.write_text("".join(text.splitlines(keepends=True)[:-2]), "utf-8")
    with loopledger.Ledger(location) as ledger:
        loopledger.import_paths(ledger, file, name="r")
        with serving(location) as url:
            page.goto(url + page_of("r"))
            assert page.get_by_role("link", name="Earlier").count() == 0
            file.write_text(text, "utf-8")
            loopledger.import_paths(ledger, file, name="r")
            page.get_by_role("link", name="Earlier").click()
            expect(page.locator("#travel")).to_contain_text(re.compile(r"Step 1 of 2\s+20\d\d-"))
            expect(page.locator(".meta .tag").first).to_have_text(kind)
            assert page.get_by_role("link", name="Earlier").count() == 0
            page.goto(f"{url}at/2/{page_of('r')}")
            expect(page.locator("#pinned")).to_contain_text("at event 3.")
            expect(page.locator(".meta .tag").first).to_have_text(kind)


def test_an_event_inside_a_batch_stands_for_the_whole_batch(ledger, sh, tmp_path):
    inside = review(ledger, "r")["seq"] + 1
    end = loopledger.append(ledger, "r", CLEAN, BLOCKER)["seq"]
    iterate(ledger, "r", 4)
    assert sh.json("status", "r", "--at", inside) == sh.json("status", "r", "--at", end)
    assert sh.json("runs", "--at", inside)[0]["verdict"] == "FAIL"
    sh.run("status", "r", "--at", inside, "--fail-on", "P0", code=1)
    assert report(ledger, out=tmp_path / "out", at=inside)["events"] == end


def test_a_damaged_batch_is_left_out_whole_and_passes_no_gate(ledger, sh, tmp_path):
    before = review(ledger, "r")
    loopledger.append(ledger, "r", CLEAN, BLOCKER)
    tamper(tmp_path / ".loopledger", b'"P0"', b'"P2"')
    inside = before["seq"] + 1
    assert sh.json("status", "r", "--at", inside)["version"] == before["version"]
    sh.run("status", "r", "--at", inside, "--fail-on", "P0", code=4)
    for at in (None, inside):
        assert report(ledger, out=tmp_path / "out", at=at)["events"] == before["seq"]


@pytest.fixture
def stepping(ledger, tmp_path, page):
    review(ledger, "r", finding("F1", "P1", "Retry has no bound"), finding("F2", "P2", "A typo"))
    iterate(ledger, "r", 2, finding("F3", "P0", "Tokens never expire"))
    with serving(tmp_path / ".loopledger") as url:
        page.goto(url + page_of("r"))
        yield url


def test_the_slider_agrees_with_its_label_after_back(stepping, ledger, page):
    slider = page.get_by_role("slider")
    slider.fill("2")
    page.get_by_role("button", name="Go").click()
    expect(page.locator("#stats")).to_contain_text("CONDITIONAL")
    page.go_back()
    expect(page.locator("#stats")).to_contain_text("FAIL")
    assert (slider.input_value(), page.locator("#travel output").inner_text()) == ("3", "3")
    iterate(ledger, "r", 3)
    expect(page.locator("#travel")).to_contain_text("4 of 4")
    assert slider.input_value() == "4"
    slider.fill("1")
    iterate(ledger, "r", 4)
    expect(page.locator("#travel")).to_contain_text("1 of 5")


def test_every_way_through_time_keeps_the_filter(stepping, page):
    def assert_filtered(address):
        expect(page).to_have_url(f"{stepping}{address}?severity=P1")
        expect(page.locator("[data-row]:visible")).to_have_text([re.compile("Retry")])

    page.get_by_label("Severity").select_option("P1")
    for link, at in (("Earlier", "at/3/"), ("Later", "at/4/"), ("Back to the present", "")):
        page.get_by_role("link", name=link).click()
        assert_filtered(at + page_of("r"))
    page.get_by_role("slider").fill("2")
    page.get_by_role("button", name="Go").click()
    assert_filtered("at/3/" + page_of("r"))

    page.goto(stepping)
    page.get_by_label("Search runs").fill("a & b")
    page.get_by_label("As at event").fill("3")
    page.get_by_role("button", name="Go").click()
    expect(page.locator("#pinned")).to_be_visible()
    expect(page.get_by_label("Search runs")).to_have_value("a & b")
