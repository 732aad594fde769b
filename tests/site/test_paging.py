"""Long lists show a page at a time, while search and links reach every row."""

import json
from random import Random

import pytest
from playwright.sync_api import expect

import loopledger
from loopledger.recording.merges import merge
from loopledger.viewer.site import report
from tests.site.support import finding, page_of, review, serving
from tests.tasks.support import Task, node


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


LONGEST = """() => Math.max(...[...document.querySelectorAll("main *:not(svg *, select)")].map(
  (parent) => [...parent.children].filter((row) => row.offsetHeight && row.matches("tr, li")).length
))"""


@pytest.fixture
def long_runs(ledger, tmp_path):
    """A report in which every sort of list is longer than a page."""
    numbers, chance = range(1, 211), Random(0)
    words = [" ".join("".join(chance.sample("klmnpqrtvwxz", 8)) for _ in "abc") for _ in range(211)]
    state = tmp_path / "r" / "deep-review-state.jsonl"
    (state.parent / "iterations").mkdir(parents=True)
    with state.open("w") as log:
        for n in numbers:
            found = [finding(f"F{n}", "P1", words[n])]
            row = {"type": "iteration", "iteration": n, "status": "complete"}
            print(json.dumps(row | {"findingDetails": found}), file=log)
            (state.parent / "iterations" / f"iteration-{n:03}.md").write_text(f"# Iteration {n}\n")
    loopledger.import_paths(ledger, state.parent, name="r")
    review(ledger, "clean")
    loopledger.start(ledger, "claims", "c", {"question": "Does it sail?"})
    source = {"type": "source", "url": "https://example.org/a", "text": "It sails."}
    loopledger.append(ledger, "c", *(source | {"name": f"raw/a-{n}.md"} for n in numbers))
    task = Task(ledger).planned(*(node(f"N{n}") for n in numbers))
    task.add(*({"type": "unverified", "item": words[n], "reason": "no data"} for n in numbers))
    for run in ("s1", "s2"):
        loopledger.start(ledger, "research", run, {"topic": "Caching"})
        row = {"type": "iteration", "iteration": 1, "status": "complete", "newInfoRatio": 1}
        loopledger.append(ledger, run, row | {"keyFindings": words, "ruledOut": words})
    merge(ledger, "s1", "s2", into="s")
    report(ledger, "r", "clean", "c", "t", "s", out=tmp_path / "out")
    return (tmp_path / "out").as_uri()


def test_every_long_list_is_paged_and_each_by_itself(long_runs, page):
    for path in (*map(page_of, ("r", "c", "t", "s1", "s")), "compare.html?a=r&b=clean"):
        page.goto(f"{long_runs}/{path}")
        page.evaluate("document.querySelector('#audit')?.setAttribute('open', '')")
        expect(page.locator(".row-pager:visible").nth(3)).to_be_visible()
        assert page.evaluate(LONGEST) == 200, path

    page.goto(f"{long_runs}/{page_of('s')}")
    page.locator("#ruled-out").get_by_role("button", name="Next").first.click()
    page.reload()
    expect(page.locator("#ruled-out [data-row]:visible")).to_have_count(11)
    expect(page.locator("#findings [data-row]:visible")).to_have_count(200)
    page.goto(f"{long_runs}/{page_of('r')}#iteration-205")
    expect(page.locator(":target")).to_be_in_viewport()
    expect(page.locator("#findings [data-row]:visible")).to_have_count(200)
