import re

import pytest
from playwright.sync_api import expect

import loopledger
from loopledger.viewer.site import report
from tests.site.support import page_of
from tests.tasks.support import Task, begin

FILLER = "Nothing of note here.\n" * 90


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("It “sails daily” now.", 1),
        (f"{FILLER}It “sails daily” now.\n{FILLER}", 91),
        (f"{FILLER}It “sails\n   daily” now.", 91),
        (f"{'word ' * 900}It “sails daily” now. {'word ' * 900}", 1),
        (f"{FILLER}{'word ' * 900}It “sails\ndaily” now. {'word ' * 900}", 91),
    ],
    ids=["short", "late", "wrapped", "long line", "all at once"],
)
def test_a_quote_is_shown_and_its_excerpt_holds_it(ledger, tmp_path, page, text, line):
    loopledger.start(ledger, "claims", "c", {"question": "Does it sail?"})
    pointer = f"raw/a-1.md#L1-{len(text.splitlines())}"
    loopledger.append(
        ledger,
        "c",
        {"type": "source", "name": "raw/a-1.md", "url": "https://example.org/a", "text": text},
        {"type": "claim", "id": "f1", "claim": "Yes", "pointer": pointer, "quote": '"sails daily"'},
        {"type": "verdict", "claim": "f1", "verdict": "Supported"}
        | {"pointer": pointer, "quote": "now."},
    )
    report(ledger, out=tmp_path / "out")
    page.goto((tmp_path / "out" / page_of("c")).as_uri())
    expect(page.locator(".passage blockquote")).to_have_text(['"sails daily"', "now."])
    excerpt = page.locator(".passage .lines").first
    lines = excerpt.locator("li").all_text_contents()
    assert re.search(r"“sails\s+daily”", "\n".join(lines))
    assert "“sails" in lines[line - int(excerpt.get_attribute("start"))]


def test_dangling_claims_can_be_filtered(site, page):
    run = "fixtures/claims/deep-research-skarvik-ferry"
    with loopledger.Ledger(site.parent / ".loopledger") as ledger:
        dangling = loopledger.read(ledger, run).status()["dangling"]
    page.goto((site / page_of(run)).as_uri())
    page.get_by_label("Mark").select_option("dangling")
    assert dangling
    expect(page.locator(".claim:visible > div > p:first-child code")).to_have_text(dangling)


def test_a_failed_check_says_what_failed_and_not_the_goal(ledger, sh, tmp_path, page):
    Task(ledger).planned().add(begin("A"))
    sh.run("measure", "t", "--check", "exit 3")
    report(ledger, out=tmp_path / "out")
    page.goto((tmp_path / "out" / page_of("t")).as_uri())
    summary = page.locator("#tree summary").first.inner_text()
    assert summary.count("Goal of A") == 1
    assert "failed: exit 3: the check" in summary


def test_a_tasks_decisions_keep_their_column_names(site, page):
    page.goto((site / page_of("fixtures/tasks/order-export.md")).as_uri())
    table = page.locator("#decisions table", has_text="CSV is enough")
    expect(table.locator("th")).to_have_text(["Assumption", "Rejected alternatives", "Source"])
    expect(table.locator("td").nth(1)).to_contain_text("XLSX")
