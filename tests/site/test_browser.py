import re

import pytest
from playwright.sync_api import expect

import loopledger
from loopledger.recording.merges import merge
from loopledger.viewer.site import report
from tests.site.support import Page, finding, iterate, page_of, review, serving

TRAP = '<script>window.sprung=1</script><img src=x onerror="window.sprung=1">\'"</title></svg>'


def names(page):
    return page.locator("tbody tr:visible a.name").all_text_contents()


def test_from_the_overview_to_a_findings_line_and_event(site, page):
    page.goto((site / "index.html").as_uri())
    page.get_by_role("link", name="fixtures/reviews/checkout-fanout", exact=True).click()
    row = page.locator("tr[data-severity=P0]")
    row.locator(".source .to-line").click()
    expect(page.locator(":target")).to_contain_text("without checking its signature")
    expect(page.locator(":target")).to_be_in_viewport()
    expect(page.locator(":target")).not_to_have_css("background-color", "rgba(0, 0, 0, 0)")
    page.go_back()
    row.locator(".source .to-event").click()
    expect(page.locator(":target pre")).to_be_visible()
    expect(page.locator(":target pre")).to_contain_text("iterations/iteration-001.md")


def test_search_filter_and_sort_by_keyboard_survive_a_reload(site, page):
    page.goto((site / "index.html").as_uri())
    page.keyboard.press("/")
    page.keyboard.type("FANOUT lineages")
    assert [name.rpartition("/")[2] for name in names(page)] == ["atlas", "birch", "cedar"]
    page.get_by_role("button", name="P0").press("Enter")
    page.get_by_label("Kind").select_option("review")
    page.reload()
    assert [name.rpartition("/")[2] for name in names(page)] == ["cedar", "atlas", "birch"]
    page.get_by_role("link", name="Claim differs").press("Enter")
    assert "fixtures/reviews/checkout-fanout" in names(page)
    expect(page.locator("tbody tr:visible .claimed")).to_have_count(len(names(page)))


def test_two_runs_side_by_side_from_disk(site, page):
    page.goto((site / "index.html").as_uri())
    for run in ("tune", "strict", "lenient"):
        page.get_by_label(f"Compare {run}", exact=True).check()
    page.locator("#compare-chosen").click()
    expect(page.locator("#sides h2")).to_have_text(["strict", "lenient"])
    expect(page.locator("#sides .picture svg")).to_have_count(4)
    verdicts = page.locator(".differs", has_text="verdict").locator("td")
    expect(verdicts).to_have_text(["verdict ≠", "FAIL", "PASS"])
    expect(page.locator("#unpaired")).to_be_visible()
    alike = page.locator(".versus tbody tr:not(.differs)")
    expect(alike).to_have_count(0)
    page.get_by_label("Only differences").uncheck()
    expect(alike.first).to_have_text("kindreviewreview")


def test_a_report_of_two_reviews_says_what_is_new_fixed_and_persisting(ledger, tmp_path, page):
    lasting = finding("F1", "P1", "Retry has no upper bound")
    review(ledger, "first", lasting, finding("F2", "P2", "A stale comment"))
    review(ledger, "second", lasting | {"severity": "P0"}, finding("F3", "P1", "Tokens leak"))
    report(ledger, "first", "second", out=tmp_path / "out")
    page.goto(f"{(tmp_path / 'out' / 'compare.html').as_uri()}?a=first&b=second")
    rows = [r"new.*Tokens leak", r"persisting.*upper bound.*was P1", r"fixed.*stale comment"]
    expect(page.locator("#changes tbody tr")).to_have_text([re.compile(r, re.S) for r in rows])
    expect(page.locator("#unpaired")).to_be_hidden()


def test_a_live_append_arrives_and_the_reader_keeps_their_place(ledger, tmp_path, page):
    titles = (f"Leak {word} {word * 3}" for word in "abcdefghijklmnopqrstuvwxyz")
    many = [finding(f"F{n}", "P1", title) for n, title in enumerate(titles)]
    review(ledger, "r", *many, finding("G1", "P2", "A stale comment"))
    with serving(tmp_path / ".loopledger") as url:
        page.goto(url + page_of("r"))
        expect(page.locator("#live-status")).to_contain_text("Live")
        page.get_by_label("Search findings").fill("leak")
        summary = page.locator("tr[data-row] summary").nth(15)
        summary.click()
        held = summary.element_handle()
        top = held.bounding_box()["y"]

        iterate(ledger, "r", 2, finding("N1", "P0", "Tokens leak"), finding("N2", "P0", "No lock"))
        expect(page.locator("#stats")).to_contain_text("FAIL")
        expect(page.locator("tr[data-severity=P0]:visible")).to_have_text([re.compile("Tokens")])
        expect(page.get_by_label("Search findings")).to_have_value("leak")
        assert held.evaluate("e => e.parentNode.open && e === document.activeElement")
        assert page.evaluate("scrollY") > 0
        assert held.bounding_box()["y"] == pytest.approx(top, abs=2)

        page.get_by_role("link", name="‹ Earlier").click()
        expect(page.locator("#stats")).to_contain_text("CONDITIONAL")
        page.get_by_role("link", name="Back to the present").click()
        expect(page.locator("#stats")).to_contain_text("FAIL")

        page.goto(url + "?sort=-run&kind=review")
        expect(page.locator("#live-status")).to_contain_text("Live")
        page.get_by_label("Compare r", exact=True).check()
        loopledger.start(ledger, "research", "t", {"topic": "Caching"})
        review(ledger, "s")
        expect(page.locator("tbody tr:visible a.name")).to_have_text(["s", "r"])
        expect(page.get_by_label("Compare r", exact=True)).to_be_checked()
        expect(page.get_by_label("Kind")).to_have_value("review")
        expect(page.get_by_text("Chain verified")).to_be_visible()
    expect(page.locator("#live-status")).to_contain_text("Not following")
    expect(page.get_by_role("alert")).to_contain_text("may be out of date")
    expect(page.get_by_text("Chain verified")).to_be_hidden()


def test_a_title_holding_a_script_does_nothing(ledger, tmp_path, page):
    trapped = finding("F1", "P0", TRAP, description=f"{TRAP} [x](javascript:window.sprung=1)")
    run = "<script>window.sprung=1<script>"
    review(ledger, run, trapped, narrative=TRAP, focus=TRAP)
    review(ledger, "plain")
    merge(ledger, run, "plain", into="both")
    loopledger.start(ledger, "experiment", "e", {"metric": "m", "direction": "minimize"})
    trial = {"type": "experiment", "metric": 1, "status": "keep", "description": TRAP}
    loopledger.append(ledger, "e", trial)
    out = tmp_path / "out"
    report(ledger, "plain", run, "both", "e", out=out)
    slug = page_of(run).split("/")[1]

    def assert_inert():
        assert page.evaluate("window.sprung") is None
        assert page.locator("main :is(script, img, [href^=javascript])").count() == 0

    for path in out.rglob("*.html"):
        parsed = Page(path.read_bytes())
        assert all("assets/" in a.get("src", "") for t, a in parsed.tags if t in ("script", "img"))
        assert not any("javascript:" in address for address in parsed.values("href"))
    page.goto((out / page_of(run)).as_uri())
    expect(page.locator("tr[data-row] summary")).to_contain_text(TRAP)
    assert_inert()
    page.goto(f"{(out / 'compare.html').as_uri()}?a=plain&b={slug}")
    expect(page.locator("#changes tbody")).to_contain_text(TRAP)
    assert_inert()
    page.goto(f"{(out / 'compare.html').as_uri()}?a={slug}&b=e")
    expect(page.locator("#sides h2")).to_have_count(2)
    expect(page.locator("#sides .checks")).to_contain_text(TRAP)
    assert_inert()


def test_the_policy_stops_a_script_that_got_into_a_page(site, tmp_path, page):
    html = (site / "index.html").read_text("utf-8")
    (tmp_path / "index.html").write_text(html.replace("<h1>", TRAP + "<h1>"), "utf-8")
    page.goto((tmp_path / "index.html").as_uri())
    assert page.evaluate("window.sprung") is None
    assert page.faults
    page.faults.clear()


def test_every_kind_of_page_fits_a_phone(site, page):
    page.set_viewport_size({"width": 360, "height": 740})
    imported = ("reviews/cart-api/review", "research/image-cache/research", "tasks/order-export.md")
    runs = ("both", "studies", "tune", "tunes", "ferry", *(f"fixtures/{run}" for run in imported))
    others = ("index.html", "compare.html", "trail/events-1.html", "runs/strict/file-2-1.html")
    for path in (*map(page_of, runs), *others):
        page.goto((site / path).as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path


def test_the_theme_follows_the_system_until_one_is_chosen(site, page):
    def is_dark():
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(re.findall(r"\d+", colour)[0]) < 128

    page.emulate_media(color_scheme="dark")
    page.goto((site / "index.html").as_uri())
    assert is_dark()
    page.locator("#theme").click()
    page.reload()
    assert not is_dark()


def test_a_lone_plot_keeps_its_size_and_the_missing_one_is_explained(ledger, tmp_path, page):
    log = tmp_path / "research" / "deep-research-state.jsonl"
    log.parent.mkdir()
    log.write_text('{"type": "iteration", "iteration": 1, "status": "complete"}\n')
    loopledger.import_paths(ledger, log.parent)
    report(ledger, out=tmp_path / "out")
    [path] = (tmp_path / "out").glob("runs/*/index.html")
    page.goto(path.as_uri())
    assert page.locator(".plot").bounding_box()["width"] < page.viewport_size["width"] / 2
    expect(page.locator("main")).to_contain_text("No iteration reports its share")


def test_a_merged_finding_is_found_by_any_of_its_ids_and_rules(ledger, tmp_path, page):
    for run, rule in (("a", "B324"), ("b", "S324")):
        weak = finding(f"F-{run}7", "P1", "Weak hash in `sign`", file="a.py:3", rule=rule)
        review(ledger, run, weak)
    review(ledger, "c", finding("F9", "P2", "A stale comment"))
    merge(ledger, "a", "b", "c", into="m")
    report(ledger, "m", out=tmp_path / "out")
    for query in ("q=F-b7", "q=hash in `sign`", "rule=B324", "rule=S324"):
        page.goto(f"{(tmp_path / 'out' / page_of('m')).as_uri()}?{query}")
        expect(page.locator("#findings output")).to_have_text("1 of 2")
