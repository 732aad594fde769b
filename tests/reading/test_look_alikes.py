"""Words that resemble a withdrawal, a new finding or none, and are not."""

import pytest

from tests.reading.support import active, counts, read, row, unitemised

REFUND, CACHE = "Refund skips the owner check", "Cache key omits the locale"
BLOCKER = f"## Findings\n### P0-001: {REFUND}\n`refund.py:3`\n"
TWO = f"## Findings\n### P1-001: {REFUND}\n`refund.py:3`\n### P1-002: {CACHE}\n"
NONE_NEW = [row(1, findingsNew=counts())]


@pytest.mark.parametrize(
    "later",
    [
        "- P0-001 is resolved by adding a check.",
        "- P0-001: fixed in the web handler; the API handler is still open.",
        "- P0-001 is marked resolved in tasks.md. The code does not have the fix.",
        "## Exit criteria\n- P0-001 resolved",
        "## Next steps\n- Resolved: P0-001",
        "- [ ] P0-001 fixed",
        "- Downgrade P0-001 to P2: rejected, the route is public.",
        "- P0-001 → P2: no, the route is public.",
        "- P0-001: PASS",
    ],
)
def test_advice_and_denials_clear_no_blocker(later):
    assert active(read(BLOCKER, later)) == (1, 0, 0)


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        ("P1-001 and P1-002 are now resolved.", (0, 0, 0)),
        ("Resolved: P1-001, P1-002.", (0, 0, 0)),
        ("Fixed P1-001, P1-002 is open.", (0, 1, 0)),
        ("P1-001 is fixed. P1-002 is still open.", (0, 1, 0)),
        ("**P1-001**, **P1-002**: downgraded to P2", (0, 0, 2)),
        (f"## Findings\n- ~~**P1-001**: {REFUND}~~ (resolved)", (0, 1, 0)),
        ("On a second look, P1-001 is downgraded to P2.", (0, 1, 1)),
        ("Unless P1-001 is downgraded to P2, we cannot ship.", (0, 2, 0)),
        ("## Second look\n### P1-001\n- **Adjudication**: DOWNGRADE to P2", (0, 1, 1)),
        ("## Second look\n### P1-001\n- Verdict: P2=0", (0, 2, 0)),
        ("| ID | Original | Final |\n|-|-|-|\n| P1-001 | P1 | P2 |", (0, 1, 1)),
        ("| ID | Before | After |\n|-|-|-|\n| P1-001 | P1 | P2 |", (0, 1, 1)),
        ("| ID | Result |\n|-|-|\n| P1-001 | False positive |", (0, 1, 0)),
        (f"## Findings\n### P2-001 (was P1-001): {REFUND}", (0, 1, 1)),
        ("## Findings\n### P2-004: Refund owner (downgraded from P1-001)", (0, 1, 1)),
    ],
)
def test_rulings_in_lists_tables_and_new_ids(later, expected):
    assert active(read(TWO, later)) == expected


@pytest.mark.parametrize(
    ("later", "required"),
    [
        ("## Findings\n### P1\n- P1-001 (carried forward): anyone can get money back", 2),
        ("## Findings\n### [P1] Carry-forward: anyone can get money back\n`refund.py:3`", 2),
        ("## Findings - Carried Forward\n- [P1] Anyone gets money back (`refund.py:3`)", 2),
        ("## Refined Findings\n### P1-001: Gift cards are affected too\nSeverity: P1", 2),
        ("## Findings\n- **P1-001**: Still unguarded for partial payments — `refund.py:3`", 2),
        (f"## Findings\n### [P1] {REFUND}\n`refund.py:7`", 2),
        ("## Consolidated findings\n### [P1] Anyone gets money back\n`refund.py:3`", 2),
        ("## Findings\n### P1-001 (carried): Export drops the last row\n`export.py:9`", 3),
        ("## Findings\n### P1-001: Export drops the last row\n`export.py:9`", 3),
        ("## Findings\n### P1-007 (carried forward): Export drops the last row", 3),
    ],
)
def test_what_is_carried_forward_is_not_raised_twice(later, required):
    assert active(read(TWO, later)) == (0, required, 0)


@pytest.mark.parametrize(
    "text",
    [
        f"## Verification of refunds\n### Findings\n#### P0\n- **F009**: {REFUND}",
        f"## Unresolved Findings\n- [P0] {REFUND}",
        f"## Verified Findings\n- [P0] {REFUND}",
        f"## Information disclosure\n- [P0] {REFUND}",
        f"## Unknown callers\n- [P0] {REFUND}",
        f"## Session cleanup\n- [P0] {REFUND}",
        f"## Security checks\n- [P0] {REFUND} (`refund.py:3`)",
        f"## Findings\n```\n[P0] {REFUND}\n```",
        f"## Findings\n<details><summary>P0: {REFUND}</summary>\n</details>",
        f"## Findings\n- [P2] {CACHE}\n  - [P0] {REFUND} (`refund.py:3`)",
        f"## Findings\n### P2-001: {CACHE}\nText.\n\n- [P0] {REFUND} (`refund.py:3`)",
        f"## Findings\n### P0 - 1 finding\n- {REFUND}",
        f"##Findings\n###P0\n- {REFUND}",
        f"    ## Findings\n    ### P0\n    - {REFUND}",
        f"## Findings\n### P0\n- {REFUND}".replace(" ", "\xa0"),
        f"## Findings\n### P0-001: {REFUND}\n\nVerdict: PASS",
    ],
)
def test_a_blocker_is_found_wherever_it_stands(text):
    assert active(read(text))[0] == 1


@pytest.mark.parametrize(
    "text",
    [
        f"## Findings\n### R1-P0-001: {REFUND} — PASS\n`refund.py:3`",
        f"## Findings\n### R1-P1-002: {CACHE}\n**Status**: PASS",
        f"## Fix Verification\n### [P1] {CACHE}\nNow keyed by locale at `cache.py:3`.",
        f"## Closure\n### F-001 (P0): {REFUND}\n- Evidence: refund.py:3",
        f"## Status of original findings\n### F-001 [P0] {REFUND}\nNow guarded at refund.py:3.",
        f"## Requirements\n### REQ-001 (P0): {REFUND}\nImplemented at refund.py:3",
        "## Work\n| ID | Priority | Description |\n|-|-|-|\n| T004 | P1 | Write the manual |",
        "## Focus\nP0 hunt in `refund.py:3`",
        "## P0 Escalation Check\n- Considered `refund.py:3`; only admins reach it.",
        "## Findings\n### P1\n- No required fixes.",
        "## Findings\n### P2\n- The tests in `test_refund.py:3` are adequate.",
        "## Severity scale\n- P0: blocks the release\n- P1: must be fixed",
    ],
)
def test_checks_and_legends_raise_nothing_that_the_run_does_not_count(text):
    reading = read(text, rows=NONE_NEW)
    assert (active(reading), unitemised(reading), reading.doubts) == ((0, 0, 0), (0, 0, 0), ())


@pytest.mark.parametrize(
    "rows",
    [
        [row(1, findingsNew=counts(), findingDetails=[{"id": "F1", "severity": "P0"}])],
        [row(1, findingRefs=["P0-001"])],
        [row(1, findingsNew=["P0-001"]), row(2, findingRefs=["P0-001"])],
        [row(1, findings=[{"id": "F1", "sev": "P0", "title": REFUND}])],
        [row(1, blockers=[{"severity": "P0", "title": REFUND}])],
        [row(1, p0=1, results=[{"severity": "P1", "title": CACHE, "status": "pass"}])],
        [row(1), {"type": "finding", "finding": {"id": "F1", "severity": "P0", "title": REFUND}}],
        [row(1, findingsNew=counts()), {"event": "wave_complete", "findings": counts(1)}],
    ],
)
def test_a_blocker_in_an_unusual_row_counts_once(rows):
    reading = read("Notes.", rows=rows)
    assert [a + b for a, b in zip(active(reading), unitemised(reading), strict=True)] == [1, 0, 0]


def test_counts_under_an_unknown_key_are_a_doubt():
    assert read("No findings.", rows=[row(1, issues_by_level=counts(1))]).doubts


def test_what_an_item_says_of_a_worse_severity_is_no_finding():
    remarks = "- P0 if `routes.py:3` is public\n- **P0 ruled out**: `auth.py:3` guards it"
    assert active(read(f"## Findings\n### P1-001: {REFUND}\n{remarks}")) == (0, 1, 0)


def test_a_restatement_gives_the_line_that_was_missing():
    found = {"id": "F1", "severity": "P1", "title": REFUND}
    files = enumerate(["refund.py", "refund.py:3"], 1)
    rows = [row(n, findingDetails=[found | {"file": file}]) for n, file in files]
    assert [finding.line for finding in read(rows=rows).findings] == [3]


def test_an_id_that_is_described_later_is_one_finding():
    rows = [row(1, findingDetails=[{"id": "P0-001", "severity": "P0"}]), row(2)]
    (finding,) = read("Notes.", BLOCKER, rows=rows).findings
    assert finding.title == REFUND


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("iterations/iteration-001/findings.md", BLOCKER),
        ("review-iteration-001.md", BLOCKER),
        ("iterations/iteration-001.json", '{"findings": [{"severity": "P0", "title": "Leak"}]}'),
    ],
)
def test_results_under_other_file_names_are_read(path, content):
    assert active(read(rows=[row(1)], **{path: content})) == (1, 0, 0)


@pytest.mark.parametrize(
    ("text", "fields", "doubt"),
    [
        ("Anyone can take a refund.\n\nVerdict: CONDITIONAL", {}, "says 'CONDITIONAL'"),
        ("Notes.", {"verdict": "FAIL", "findingsNew": counts()}, "says 'FAIL'"),
        (f"## Findings\n### F001: {REFUND}\n`refund.py:3`", {}, "without a severity"),
    ],
)
def test_what_cannot_be_weighed_is_a_doubt(text, fields, doubt):
    assert doubt in read(text, rows=[row(1, **fields)]).doubts[0].message


def test_conditional_over_counted_advisories_is_no_doubt():
    rows = [row(1, verdict="CONDITIONAL", findingsNew=counts(0, 0, 1))]
    assert read(f"## Findings\n- [P2] {CACHE}", rows=rows).doubts == ()


def test_a_chain_of_merges_keeps_every_id_and_source():
    listed = [{"id": f"F{n}", "severity": "P1", "title": f"Fault w{n}"} for n in range(50)]
    merges = [{"type": "dedupe", "keptId": f"F{n + 1}", "mergedId": f"F{n}"} for n in range(49)]
    (kept,) = read(rows=[row(1, findingDetails=listed), row(2), *merges]).findings
    assert sorted(kept.aliases) == sorted(one["id"] for one in listed)
    assert kept.sources[0].line == 1
