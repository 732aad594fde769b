import json
import posixpath
import re
import shutil
import subprocess
import sys
from urllib.parse import urlsplit

import pytest

import loopledger
from loopledger.projections.site.markup import citation, inline, markdown
from loopledger.projections.site.page_index import EVENTS_PER_PAGE, LINES_PER_PAGE
from loopledger.projections.site.plots import Plot, Point, Series
from loopledger.recording.merges import merge
from loopledger.reducers.sources import Source
from loopledger.reducers.task.records import NODES_MAX
from loopledger.viewer.site import report
from tests.code.support import Project
from tests.proofs.support import Site as Machine
from tests.site.support import Page, finding, iterate, page_of, review, scripted, tamper
from tests.support import FIXTURES, read_tree
from tests.tasks.support import MINING, PROBE, node, plan


def shown(folder, path):
    return Page((folder / path).read_text("utf-8"))


def assert_links_lead_somewhere(folder):
    tree = read_tree(folder)
    pages = {path: Page(content) for path, content in tree.items() if path.endswith(".html")}
    ids = {path: page.values("id") for path, page in pages.items()}
    for path, page in pages.items():
        assert len(set(ids[path])) == len(ids[path]), path
        for address in map(urlsplit, page.values("href", "src")):
            if not address.scheme:
                relative = posixpath.join(posixpath.dirname(path), address.path)
                target = posixpath.normpath(relative) if address.path else path
                assert target in tree, (path, address)
                assert not address.fragment or address.fragment in ids[target], (path, address)


def test_every_link_and_anchor_leads_somewhere(site):
    assert_links_lead_somewhere(site)


def test_no_citation_is_left_without_a_link(site):
    for path in site.glob("runs/*/index.html"):
        for cited in re.findall(r'<span class="cite">.*', path.read_text("utf-8")):
            assert not re.match(r'<span class="cite">(<a [^>]*>[^<]*</a> )?<span>', cited), path


def test_every_page_has_the_policy_and_nothing_that_it_forbids(site):
    for path in site.rglob("*.html"):
        page = Page(path.read_bytes())
        assert page.values("content")[0].startswith("default-src 'none'; script-src 'self';")
        assert ("meta", {"http-equiv": "X-DNS-Prefetch-Control", "content": "off"}) in page.tags
        assert not page.values("style")
        assert all("src" in attrs for tag, attrs in page.tags if tag in ("script", "style"))


@pytest.mark.parametrize(
    ("run", "expected"),
    [
        ("fixtures/reviews/cart-api/review", ["threshold 0.1", "p0ResolutionGate", "resolved as"]),
        ("fixtures/research/image-cache/research", ["threshold", "Questions and answers"]),
        ("fixtures/tasks/order-export.md", ["Retries of N4 2 of 2 spent", "Tax is split by rate"]),
        ("both", ["lineages disagree", "1. lenient", "2. strict"]),
        (
            "tune",
            ["best so far", "the noise is unknown", "3 of 20", "pivot", "no result", "discarded"],
        ),
        ("tunes", ["Leaderboard", "try 7"]),
        ("ferry", ["The ferry sails", "It sails."]),
        ("new-review", ["UNKNOWN", "no completed iteration"]),
    ],
)
def test_each_kind_shows_its_own_facts(site, run, expected):
    text = shown(site, page_of(run)).text
    assert [words for words in expected if words not in text] == []


def test_the_same_events_give_the_same_bytes(site, sh, tmp_path):
    shutil.copytree(site.parent / ".loopledger", tmp_path / ".loopledger")
    run = sh.run("report", "--out", "again", env={"TZ": "Asia/Tokyo", "PYTHONHASHSEED": "7"})
    assert str(tmp_path / "again" / "index.html") in run.stdout
    assert read_tree(tmp_path / "again") == read_tree(site)


def test_a_report_of_one_run_discloses_no_other_even_in_a_used_folder(ledger, tmp_path):
    for run in ("a", "b", "private"):
        review(ledger, run, finding("F1", "P1", f"Fault in {run}"))
    merge(ledger, "a", "b", into="ab")
    out = tmp_path / "out"
    report(ledger, out=out)
    (out / "notes.txt").write_text("mine")
    assert report(ledger, "ab", out=out)["runs"] == 3
    files = read_tree(out)
    assert files["notes.txt"] == b"mine"
    assert [path for path, content in files.items() if b"private" in content] == []
    assert not (out / "runs" / "private").exists()
    assert_links_lead_somewhere(out)


def test_a_killed_report_leaves_nothing_behind_a_later_one(ledger, sh):
    review(ledger, "a")
    for run in ("hidden", "private"):
        review(ledger, run, finding("F1", "P1", "A private fault"))
    die_before_a_page_is_in_place = """
import loopledger, os, pathlib
replace = pathlib.Path.replace
pathlib.Path.replace = lambda a, b: os._exit(9) if "private" in b.parts[-2] else replace(a, b)
loopledger.report(loopledger.Ledger(), out="out")
"""
    command = [sys.executable, "-c", die_before_a_page_is_in_place]
    assert subprocess.run(command, cwd=sh.folder, env=sh.env).returncode == 9
    assert b"private fault" in read_tree(sh.folder / "out")["runs/private/.loopledger-draft.tmp"]
    for out in ("out", "fresh"):
        report(ledger, "a", out=sh.folder / out)
    assert read_tree(sh.folder / "out") == read_tree(sh.folder / "fresh")
    assert [path.name for path in (sh.folder / "out/runs").iterdir()] == ["a"]


def test_a_report_of_named_runs_shows_no_path_of_its_author(tmp_path, monkeypatch):
    project = Project(tmp_path / "ada's home" / "shop", None)
    shutil.copytree(FIXTURES / "reviews/cart-api", project.folder / "specs")
    project.git("init")
    project.commit({"src/a.py": "A = 1\n"})
    monkeypatch.chdir(project.folder)
    with loopledger.Ledger(".loopledger") as ledger:
        project.ledger = ledger
        loopledger.import_paths(ledger, "specs")
        cited = finding("F1", "P1", "In /api/orders") | {"file": f"{project.folder}/src/a.py:1"}
        project.review(cited, target=str(project.folder / "src"), spec_folder="live")
        loopledger.start(
            ledger,
            "experiment",
            "e",
            {"metric": "m", "direction": "minimize", "folder": str(project.folder)},
        )
        report(ledger, "specs/review", "r", "e", out=tmp_path / "out")
    pages = b"".join(read_tree(tmp_path / "out").values()).decode()
    assert re.findall(rf".{{0,60}}(?:s home|{tmp_path.name}).{{0,30}}", pages) == []
    assert "…/src/a.py" in pages
    assert "In /api/orders" in pages


def test_a_run_named_by_an_absolute_path_shows_it_nowhere(tmp_path):
    shop = tmp_path / "lovelace/shop"
    for name in ("one", "two"):
        shutil.copytree(FIXTURES / "reviews/cart-api/review", shop / name)
    with loopledger.Ledger(tmp_path / "elsewhere/.loopledger") as ledger:
        runs = [one["run"] for one in loopledger.import_paths(ledger, shop)["runs"]]
        loopledger.merge(ledger, *runs, into="both")
        report(ledger, *runs, "both", out=tmp_path / "out")
    pages = read_tree(tmp_path / "out")
    assert runs[0].startswith("/")
    assert re.findall(".{0,40}lovelace.{0,40}", str(pages)) == []
    links = re.findall(r'href="(runs/[^"#]+)', pages["index.html"].decode())
    assert len(set(links)) >= 3
    assert set(links) <= set(pages)


def test_another_site_is_not_overwritten(ledger, tmp_path):
    review(ledger, "r")
    (tmp_path / "index.html").write_text("mine")
    for _ in range(2):
        with pytest.raises(loopledger.BadInput, match="not part of a report"):
            report(ledger, out=tmp_path)
    assert (tmp_path / "index.html").read_text() == "mine"


def test_a_report_at_an_earlier_event(ledger, tmp_path):
    before = review(ledger, "r")["seq"]
    iterate(ledger, "r", 2, finding("F1", "P0", "Came later"))
    report(ledger, out=tmp_path / "out", at=before)
    assert not any(b"Came later" in content for content in read_tree(tmp_path / "out").values())


def test_a_damaged_chain_is_said_on_every_page_and_nothing_passes(ledger, sh, tmp_path):
    review(ledger, "r")
    assert loopledger.read(ledger, "r").status()["verdict"] == "PASS"
    review(ledger, "s")
    merge(ledger, "r", "s", into="both")
    bad = iterate(ledger, "r", 2, finding("F1", "P0", "Tokens never expire"))["seq"]
    tamper(tmp_path / ".loopledger", b'"P0"', b'"P2"')
    assert sh.json("report", "--out", "out", code=1)["ok"] is False
    for path in (tmp_path / "out").rglob("*.html"):
        text = Page(path.read_bytes()).text
        assert f"event {bad} is damaged" in text
        assert "Chain verified" not in text
        assert "✓ PASS" not in text


def test_long_trails_and_files_are_paged(ledger, tmp_path):
    loopledger.start(ledger, "review", "r", {"target": "shop"})
    loopledger.append(ledger, "r", *({"type": "note", "text": "x"},) * EVENTS_PER_PAGE)
    narrative = "\n" * LINES_PER_PAGE + "## Findings\n### P1\n- **F1**: Far down — `shop/F1.py:7`\n"
    seq = iterate(ledger, "r", 1, finding("F1", "P1", "Far down"), narrative=narrative)["seq"]
    report(ledger, out=tmp_path / "out")
    links = " ".join(shown(tmp_path / "out", page_of("r")).values("href"))
    assert f"-2.html#L{LINES_PER_PAGE + 3}" in links
    assert f"events-2.html#e{seq}" in links
    assert_links_lead_somewhere(tmp_path / "out")


def test_a_rewritten_file_keeps_both_versions(ledger, tmp_path):
    packet = shutil.copytree(FIXTURES / "reviews" / "cart-api", tmp_path / "cart")
    loopledger.import_paths(ledger, packet)
    (packet / "review" / "iterations" / "iteration-002.md").write_text("# Nothing to see\n")
    loopledger.import_paths(ledger, packet)
    report(ledger, out=tmp_path / "out")
    texts = [Page(path.read_bytes()).text for path in (tmp_path / "out").glob("runs/*/file-*")]
    versions = [text for text in texts if text.startswith("iterations/iteration-002.md")]
    assert sorted(("earlier version" in t, "Cart expiry" in t) for t in versions) == [
        (False, False),
        (True, True),
    ]
    assert_links_lead_somewhere(tmp_path / "out")


def test_a_retracted_run_is_only_named_in_the_overview(ledger, tmp_path):
    review(ledger, "mistake")
    loopledger.retract(ledger, "mistake", reason="wrong target")
    report(ledger, out=tmp_path / "out")
    overview = shown(tmp_path / "out", "index.html")
    assert "Retracted: mistake" in overview.text
    assert not overview.values("data-row")


@pytest.mark.parametrize(
    "values",
    [[0], [5, 5, 5], [1e150, -1e150, 1], [1e-300, 2e-300], [1, 1 + 1e-15], [1e99, 1], [-3, -1e6]],
)
def test_any_numbers_can_be_plotted(ledger, tmp_path, values):
    loopledger.start(ledger, "experiment", "e", {"metric": "m", "direction": "maximize"})
    for value in values:
        trial = {"type": "experiment", "metric": value, "status": "keep", "description": "x"}
        loopledger.append(ledger, "e", trial)
    report(ledger, out=tmp_path / "out")
    page = shown(tmp_path / "out", page_of("e"))
    marks = [href for href in page.values("href") if href.startswith("#trial-")]
    assert len(marks) == len(values)
    assert b'"axis-title">Iteration<' in (tmp_path / "out" / page_of("e")).read_bytes()
    assert not re.search("nan|inf", " ".join(page.values("d")))


@pytest.mark.parametrize(
    "text",
    [
        "<img src=x onerror=alert(1)>",
        "[a](javascript:alert(1))",
        "[a](JaVa&#x73;cript:alert(1))",
        "[a](data:text/html,x) <file:///etc/hosts> [b](//example.org) [c](../x)",
        "[a]\n\n[a]: vbscript:x",
        "| a |\n|:-:|\n| <b> |",
        "`</code><script>`",
    ],
)
def test_markdown_makes_no_raw_html_and_no_unsafe_link(text):
    harmless = {"p", "code", "table", "thead", "tbody", "tr", "th", "td"}
    for html in (markdown(text), inline(text)):
        assert all(tag in harmless and not attrs for tag, attrs in Page(html).tags)


def test_markdown_keeps_safe_links_and_names_but_loads_no_image():
    page = Page(markdown("**See** ![x](https://example.org/x.png) in __init__.py"))
    assert [tag for tag, _ in page.tags] == ["p", "strong", "a"]
    assert "__init__.py" in page.text


def test_front_matter_is_not_a_heading():
    assert markdown("---\nby: <me>\n---\nText") == "<pre>by: &lt;me&gt;</pre><p>Text</p>\n"


def test_a_refused_blocker_links_to_what_was_offered(ledger, tmp_path):
    review(ledger, "r")
    loopledger.pause(ledger, "r")
    narrative = "## Findings\n### P0\n- **F1**: Tokens never expire — `shop/F1.py:7`\n"
    with pytest.raises(loopledger.Refused):
        iterate(ledger, "r", 2, finding("F1", "P0", "Tokens never expire"), narrative=narrative)
    report(ledger, out=tmp_path / "out")
    page = shown(tmp_path / "out", page_of("r"))
    assert "offered and refused" in page.text
    assert "../../runs/r/file-4-1.html#L3" in page.values("href")
    assert_links_lead_somewhere(tmp_path / "out")


def test_runs_from_a_bundle_say_so_and_keep_their_links(tmp_path):
    home, away = Machine(tmp_path / "home"), Machine(tmp_path / "away")
    with home.ledger, away.ledger:
        loopledger.import_paths(home.ledger, FIXTURES / "reviews" / "checkout-fanout")
        [name, *_] = sorted(run["run"] for run in away.take(home, "checkout-fanout")["runs"])
        report(away.ledger, out=tmp_path / "out")
    page = shown(tmp_path / "out", page_of(name))
    assert "From a bundle" in page.text
    assert {"to-line", "to-event"} <= set(page.values("class"))
    assert_links_lead_somewhere(tmp_path / "out")


def test_what_qualifies_a_verdict_stands_beside_it_wherever_it_is_shown(ledger, tmp_path):
    for run in ("a", "b", "paused"):
        review(ledger, run)
    merge(ledger, "a", "b", into="a; b")
    blocker = finding("F1", "P0", "Tokens never expire")
    iterate(ledger, "a", 2, blocker)
    iterate(ledger, "paused", 2, finding("F2", "P1", "Retry has no upper bound"))
    loopledger.pause(ledger, "paused")
    with pytest.raises(loopledger.Refused):
        iterate(ledger, "paused", 3, blocker)
    loopledger.retract(ledger, "b", reason="wrong target")
    out = tmp_path / "out"
    report(ledger, out=out)
    overview = shown(out, "index.html").text
    assert "In doubt2" in overview
    for run, words in (
        ("a; b", "PASS ! stale: a lineage got worse since the merge"),
        ("paused", "! may hide a blocker"),
    ):
        assert words in overview
        assert words in scripted((out / page_of(run, "side.js")).read_text("utf-8")).text
    assert "! retracted" in scripted((out / page_of("b", "side.js")).read_text("utf-8")).text
    assert "loopledger merge a --into 'a; b-1'" in shown(out, page_of("a; b")).text


def test_a_side_of_a_comparison_counts_the_findings_that_are_not_listed(ledger, tmp_path):
    log = tmp_path / "review" / "deep-review-state.jsonl"
    log.parent.mkdir()
    row = {"type": "iteration", "iteration": 1, "status": "complete"}
    log.write_text(json.dumps(row | {"findingsSummary": {"P0": 2, "P1": 0, "P2": 0}}) + "\n")
    loopledger.import_paths(ledger, log.parent)
    report(ledger, out=tmp_path / "out")
    [side] = (tmp_path / "out").glob("runs/*/side.js")
    assert "P02 counted, not listed" in scripted(side.read_text("utf-8")).text


def test_the_deepest_tree_can_be_drawn(ledger, tmp_path):
    loopledger.start(ledger, "task", "t", {"requirement": "Export orders"})
    chain = (node(f"N{n}", f"N{n - 1}" if n else None) for n in range(NODES_MAX))
    loopledger.append(ledger, "t", PROBE, MINING, plan(*chain))
    report(ledger, out=tmp_path / "out")
    html = (tmp_path / "out" / page_of("t")).read_text("utf-8")
    assert html.count('id="node-') == NODES_MAX
    assert html.count("<ul") == html.count("</ul>")


@pytest.mark.parametrize(
    ("ys", "whole_numbers", "labels"),
    [
        ((0, 1), False, "0 0.2 0.4 0.6 0.8 1"),
        ((0, 3), True, "0 1 2 3"),
        ((0.3, 0.7), False, "0.3 0.4 0.5 0.6 0.7"),
        ((-12, 31), False, "-10 0 10 20 30"),
        ((5, 5), False, "4.6 4.8 5 5.2 5.4"),
    ],
)
def test_an_axis_has_round_ticks_and_spans_its_points(ys, whole_numbers, labels):
    points = [Point(x, y) for x, y in enumerate(ys, 1)]
    x, y = Plot("", "", "", [Series("", "", points)], whole_numbers=whole_numbers).axes()
    assert " ".join(x.ticks.values()) == "1 2"
    assert " ".join(y.ticks.values()) == labels
    assert y.start >= float(y.at(ys[0])) >= float(y.at(ys[1])) >= y.end


def test_a_cited_file_name_stays_text():
    source = Source(7, "notes/<img src=x>.md", 3, "run", "hash")
    assert citation(source, 'a"b.html', None) == (
        '<span class="cite"><a class="to-line" href="a&quot;b.html">&lt;img src=x&gt;.md:3</a> '
        "<span>event 7</span></span>"
    )
