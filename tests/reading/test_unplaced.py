"""A blocker that the grammar cannot place is a doubt, and talk of blockers is not."""

import json

import pytest

from tests.reading.support import active, codes, counts, read, row

CLEAN = [row(1, findingsSummary=counts())]
TITLE = "Refund skips the owner check"
LISTED = f"# Iteration 1\n\n## Findings\n\n- [P0] {TITLE} - `refund.py:88`\n"


@pytest.mark.parametrize(
    "line",
    [
        "Found 2 P0 issues in the refund path.",
        "There is one P1 in the exporter.",
        "No tests were run, but a P0 remains.",
        "The fix was incomplete, a P1 is left.",
        "Not fixed: two P0s.",
        "Totals: P0=1, P1=0",
        "| P1 | 3 |",
        "Summary: 2 P0",
        f"See also P0-001: {TITLE}",
        "I found a p0 in the refund path.",
        "We have 1 critical (P0) issue.",
        "Found P0 issues in the refund path.",
        f"P0 issue: {TITLE}",
        f"P0-001 {TITLE}",
        f"### P0\n{TITLE}",
        "P0 " * 2000,
        "The missing owner check is P0.",
        f"P0: {TITLE}",
        f"{'Read the handler. ' * 100}[P0] {TITLE}",
        f"Notes\\n[P1] {TITLE}",
        "```\n\nseverity: P0\n```",
    ],
)
def test_a_blocker_in_prose_is_a_doubt_that_names_its_line(line):
    reading = read(f"# Iteration 1\n\n{line}\n", rows=CLEAN)
    number = 5 if line.startswith("`") else 3
    assert [doubt.message.split()[0] for doubt in reading.doubts] == [
        f"iterations/iteration-001.md:{number}"
    ]
    assert "blocker_unplaced" in codes(reading)


@pytest.mark.parametrize(
    "text",
    [
        "No P0 or P1 findings.",
        "Totals: P0=0 P1=0 P2=0",
        "P0: 0 P1: 0",
        "0 P0, 0 P1 (3 advisories)",
        "0 P0 | 0 P1 | 3 P2",
        "## Findings (P0/P1/P2)\n### P0 - Blockers\nNone.\n### P1: must be fixed\nNone.",
        "**P0**: none found this time",
        "This is not a P1.",
        "## P0\n_None, since the earlier fix holds._",
        "### P0\n\nNo blockers were found.\n### P1\n### P2",
        "Nothing here rises to a P0.",
        "It would be a P0 if the route were public.",
        "The two P1 findings are now fixed.",
        "Checked the previous 3 P1 findings.",
        "- [x] CHK-001 [P0] Requirements are written down",
        "## Ruled out\n- A P0 injection through the search box",
        "Latency at P100 is 3 ms, and a P01 code is returned.",
    ],
)
def test_talk_of_blockers_is_no_doubt(text):
    assert read(f"# Iteration 1\n\n{text}\n", rows=CLEAN).doubts == ()


def test_findings_account_for_as_many_as_they_are():
    assert read(LISTED + "\n## Summary\nFound one P0.").doubts == ()
    assert len(read(LISTED + "\n## Summary\nFound two P0s.").doubts) == 1


@pytest.mark.parametrize("path", ["iterations/security-pass.md", "notes.txt", "iterations/one"])
def test_an_oddly_named_narrative_is_a_doubt_until_its_finding_is_listed(path):
    (doubt,) = read(rows=CLEAN, **{path: LISTED}).doubts
    assert doubt.message.startswith(f"{path}:5 speaks of a P0")
    assert read(LISTED, **{path: LISTED}).doubts == ()
    assert read(LISTED, **{path: "- [P0] Export leaks every address"}).doubts


def test_a_prompt_holds_no_results():
    assert read("None.", rows=CLEAN, **{"prompts/iteration-001.md": LISTED}).doubts == ()


@pytest.mark.parametrize(
    "said", [{"notes": "found one P0"}, {"result": {"bad": [{"severity": "P0", "what": "x"}]}}]
)
def test_a_blocker_anywhere_in_a_row_is_a_doubt(said):
    (doubt,) = read("None.", rows=[CLEAN[0] | said]).doubts
    assert doubt.message.startswith("deep-review-state.jsonl:1 speaks of a P0")


@pytest.mark.parametrize(
    ("key", "bad", "good"),
    [
        ("passed", False, True),
        ("releaseReady", False, True),
        ("outcome", "blocked", "clean"),
        ("verdict", {"result": "FAIL"}, {"result": "PASS"}),
        ("alerts", [{"level": "HIGH"}], [{"level": "LOW"}]),
        ("issues", [TITLE], ["No issues were found here"]),
    ],
)
def test_a_row_that_speaks_against_its_zero_counts_is_a_doubt(key, bad, good):
    assert read("None.", rows=[CLEAN[0] | {key: bad}]).doubts
    assert not read("None.", rows=[CLEAN[0] | {key: good}]).doubts


def test_a_blocker_in_an_init_row_is_a_finding():
    init = {"type": "init", "findings": [{"severity": "P0", "title": TITLE}]}
    assert active(read("None.", rows=[init, *CLEAN])) == (1, 0, 0)
    counted = read("None.", rows=[{"type": "init", "findingsSummary": counts(p1=2)}, *CLEAN])
    assert counted.unitemised["P1"] == 2


@pytest.mark.parametrize(
    ("resolution", "status"),
    [
        ("Fixed by checking the owner first", "active"),
        ("Resolved with an owner check", "active"),
        ("Fixed", "resolved"),
        ("Fixed by commit 3fa81c2", "resolved"),
    ],
)
def test_a_resolution_that_could_be_advice_resolves_nothing(resolution, status):
    narrative = f"## Findings\n### F1 [P0] {TITLE}\n- Resolution: {resolution}\n"
    detail = {"id": "F1", "severity": "P0", "title": TITLE, "resolution": resolution}
    for reading in (read(narrative), read(rows=[row(1, findingDetails=[detail])])):
        assert [finding.status for finding in reading.findings] == [status]


def test_a_narrative_with_escaped_line_breaks_is_read():
    reading = read(json.dumps(LISTED)[1:-1], rows=CLEAN)
    assert [(f.title, f.line, f.sources[0].line) for f in reading.findings] == [(TITLE, 88, 1)]
    assert reading.doubts == ()


def test_a_resolved_blocker_does_not_account_for_another():
    first = f"## Findings\n- F1 [P0] {TITLE}\n"
    rows = [row(1), row(2, resolvedFindings=["F1"], findingsSummary=counts())]
    assert read(first, f"## Summary\nP0: {TITLE}\n", rows=rows).doubts == ()
    assert read(first, "## Summary\nP0: Export leaks every address\n", rows=rows).doubts
