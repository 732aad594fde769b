"""Long lists show a page at a time, while search and links reach every row."""

from playwright.sync_api import expect

import loopledger
from tests.site.support import page_of, serving


def test_a_long_list_is_paged(ledger, tmp_path, page):
    def trials(numbers):
        tried = {"type": "experiment", "status": "discard"}
        return [tried | {"metric": n, "description": f"idea-{n}-x"} for n in numbers]

    settings = {"metric": "loss", "direction": "minimize", "max_iterations": 500}
    loopledger.start(ledger, "experiment", "e", settings)
    loopledger.append(ledger, "e", *trials(range(1, 451)))
    rows, pager = page.locator("[data-row]:visible"), page.locator(".row-pager").first
    with serving(tmp_path / ".loopledger") as url:
        page.goto(url + page_of("e"))
        expect(pager).to_contain_text("1–200 of 450")
        expect(rows).to_have_count(200)
        pager.get_by_role("button", name="Next").click()
        page.reload()
        pager.get_by_role("button", name="Next").click()
        expect(rows).to_have_count(50)
        loopledger.append(ledger, "e", *trials([451]))
        expect(pager).to_contain_text("401–451 of 451")
        expect(rows).to_have_count(51)
        page.locator("[data-search]").fill("idea-7-x")
        expect(rows).to_have_count(1)
        expect(pager).to_be_hidden()
        last = page.locator("[data-row]").last.get_attribute("id")
        page.goto(f"{url}{page_of('e')}#{last}")
        expect(page.locator(":target")).to_be_in_viewport()
