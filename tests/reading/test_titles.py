"""A title may hold any word that the reader knows. No word in it makes its finding pass."""

import pytest

from tests.reading.test_reports import C, report

SHAPES = [
    "## Findings\n\n### [Critical] {}\n\nSee the handler.",
    "**HIGH: {}.**\n\nSee the handler.",
    "## Critical\n\n- {}",
    "## Critical issues\n\n1. **{}**\n   See the handler.",
    "## Critical issues\n\n### {}\n\nSee the handler.",
    "- [P0] {}",
    "## P0\n\n- **F1**: {} — `pay.py:3` — see the handler.",
    "## Findings\n\n### F1: {}\n\n- **Severity:** High\n- **File:** `pay.py:3`",
    "| # | Severity | Issue |\n|-|-|-|\n| 1 | Critical | {} |",
]
READ = [
    "No per-user spending limit",
    "Medium risk customers skip the screening",
    "False positive in the allowlist admits any domain",
    "Ok(()) is returned after a partial flush",
    "__init__ opens the socket twice",
    "No red flag is raised for sanctioned payees",
    "Token lookup returns None on timeout",
    "SQL injection vulnerability in search, input is not escaped",
    "已关闭的订单仍可重复退款",
]
AT_LEAST_DOUBTED = [
    "No problems are reported by the probe while the database is down",
    "Nothing found in the cache is treated as consent",
]


def reports(title):
    return (report(f"# Review\n\n{shape.format(title)}\n\n## Low\n\n- {C}\n") for shape in SHAPES)


@pytest.mark.parametrize("title", READ)
def test_it_is_one_blocker_with_its_whole_title(title):
    for seen in reports(title):
        blockers = [(f.title, f.status) for f in seen.findings if f.severity != "P2"]
        assert blockers == [(title, "active")]


@pytest.mark.parametrize("title", AT_LEAST_DOUBTED)
def test_one_that_reads_like_a_denial_does_not_pass(title):
    assert "PASS" not in {seen.verdict for seen in reports(title)}


NONE_SHAPES = ["## Critical issues\n\n{}", "## Critical\n\n- {}", "**Critical:** {}"]


@pytest.mark.parametrize(
    ("said", "verdict"),
    [
        ("Not applicable.", "PASS"),
        ("Critical issues: none", "PASS"),
        ("None of my comments are blocking.", "UNKNOWN"),
        ("Having read the diff, I have no serious concerns.", "UNKNOWN"),
        ("Happily, none.", "UNKNOWN"),
    ],
)
def test_an_unfamiliar_way_of_saying_none_is_no_blocker(said, verdict):
    texts = (f"# Review\n\n{shape.format(said)}\n\n## Low\n\n- {C}\n" for shape in NONE_SHAPES)
    assert {report(text).verdict for text in texts} == {verdict}
