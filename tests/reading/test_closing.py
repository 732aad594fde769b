"""A blocker is closed or lowered only by a statement that nothing beside it takes back."""

# One case a line reads best.
# ruff: noqa: E501

import pytest

from tests.reading.support import counts
from tests.reading.test_reports import A, B, C, report

NIT = f"\n\n## Minor\n- {C}"


def verdict(text):
    return report(f"# Review\n\n{text}\n").verdict


def detailed(notes, severity="High"):
    return f"## Findings\n### 1. {A}\n**Severity:** {severity}\n\n{notes}{NIT}"


def table(column, cell):
    return f"| ID | Finding | Severity | {column} |\n|-|-|-|-|\n| F1 | {A} | High | {cell} |{NIT}"


@pytest.mark.parametrize(
    "status",
    [
        "Closed - won't fix", "Closed, risk accepted", "Closed as stale", "Closed, moved to the tracker",
        "Fixed - retest failed", "Fix applied, verification failed", "Fixed, then reverted",
        "Fixed in v1; reintroduced in v2", "Fixed in the next release", "Fixed (unverified)",
        "Fixed in PR #7 (awaiting review)", "Resolved: No", "Resolved for web, open for mobile",
        "[ ] Fixed [x] Open", "☐ Fixed ☑ Open", "❌ Fixed",
    ],
)  # fmt: skip
def test_a_status_that_takes_itself_back_closes_nothing(status):
    assert verdict(detailed(f"**Status:** {status}")) == "CONDITIONAL"
    assert verdict(table("Status", status)) == "CONDITIONAL"


@pytest.mark.parametrize("column", ["Fix applied", "Fixed in", "Fixed?"])
def test_a_field_of_the_fix_must_affirm_it(column):
    for cell in ("-", "TBD", "N", "No", "✗", "In progress", "4.17.21"):
        assert verdict(table(column, cell)) == "CONDITIONAL", cell
    for cell in ("Yes", "✓", "3fa81c2", "PR #12", "Added the check"):
        assert verdict(table(column, cell)) == "PASS", cell


@pytest.mark.parametrize(
    "text",
    [
        detailed("**Installed:** 1.2.0\n**Fixed in:** 1.2.7"),
        f"| Library | Severity | Status | Fixed Version | Title |\n|-|-|-|-|-|\n| zlib | HIGH | fixed | 1.3.1 | {A} |",
        "## High\n- The pinned parser overflows (fixed in 2.31.0)",
    ],
)
def test_a_release_that_mends_a_dependency_is_no_fix(text):
    assert verdict(text) == "CONDITIONAL"


@pytest.mark.parametrize(
    "text",
    [
        detailed("**Status:** Open\n\n**Fix applied:** a rate limit, as a stopgap"),
        detailed("**Status:** Fixed\n\n**Retest:** Not fixed"),
        detailed("**Final severity:** None assigned yet"),
        detailed("", severity="Medium → High"),
        detailed("", severity="Medium (upgraded to High)"),
        f"## Findings\n- [High] {A} - Fixed: no",
        f"## Findings\n- ~~[High] {A}~~ deferred",
        f"## Findings\n- [P1] F1: Errors are downgraded to info\n- [Low] {C}",
        f"## Previous findings\n{table('Status', 'Acknowledged')}",
        f"## Previous findings\n### ❌ STILL OPEN — High: {A}\nText.{NIT}",
        f"## Details\n### {A}\n| | |\n|-|-|\n| Reference | S-1 |\n| Risk rating | High |",
    ],
)
def test_the_blocker_stays_open(text):
    assert verdict(text) == "CONDITIONAL"


@pytest.mark.parametrize(
    "sentence",
    [
        "All other issues are fixed.", "All lint issues are fixed.", "Almost all issues are fixed.",
        "All findings are being addressed.", "Please confirm all issues are fixed.",
        "Are all findings fixed?", "The author says all issues are fixed.",
        "## Conditions for approval\n1. All high findings resolved",
    ],
)  # fmt: skip
def test_only_a_plain_statement_closes_all(sentence):
    assert verdict(f"## Findings\n- [High] {A}\n\n{sentence}") == "CONDITIONAL"


@pytest.mark.parametrize(
    "text",
    [
        detailed("**Status:** Fixed\n\n**Reviewer:** This is still reproducible on main."),
        f"## Round 1\n- [High] F1: {A}\n## Round 2\n- F1: Fixed\n## Round 3\n- F1: the fix was reverted",
        detailed("**Blocking:** Yes", severity="Medium"),
        detailed("", severity="Medium (blocking)"),
        f"## Findings\n### {A}\n- Priority: P2\n- Severity: Critical",
        f"## Findings\n- suggestion (blocking): check the owner first\n- [Low] {C}",
        f"## Findings\n- [Medium] {B}\n  - [Critical] It loses orders",
        f"## Findings\n### [Low] {C}\nMend it.\n\n**Critical**\n\n- {A}",
        *(f"## {name}\n- High: {A}{NIT}" for name in ("To be fixed", "Password strength", "Type definitions", "True positives")),
        f"## Previous findings\n- Critical: {A}\n\n## New findings\nNone.",
        f"## Fixed\n- [High] {B}\n### Pending\n- [High] {A}",
        f"We fixed 2 of 3 critical issues.{NIT}",
        f"✔ Tested 212 packages, found 2 critical issues.{NIT}",
        f"| Requirement | Severity | Result |\n|-|-|-|\n| Tokens expire | Critical | Not met |{NIT}",
        f"SEV-1: the failover loses writes.{NIT}",
    ],
)  # fmt: skip
def test_a_word_of_a_blocker_beside_a_lesser_reading_is_heeded(text):
    assert verdict(text) != "PASS"


@pytest.mark.parametrize(
    "text",
    [
        detailed("**Retest:** Fixed."),
        detailed("**Vendor:** Fixed in PR 61.\n\n**Auditor:** Fix verified."),
        detailed("**Status:** Fixed in v2.1"),
        detailed("**Impact:** High\n**Likelihood:** Low", severity="Medium"),
        detailed("", severity="High → Low"),
        table("Status", "Open → Fixed"),
        f"## Findings\n- [High] {A} (fixed in commit 3fa81c2 last week)",
        f"## Previously reported\n**[HIGH] {A}** → **Fixed.**",
        f"## Fixed\n- [High] {A}\n## Still open\n- [Low] {C}",
        f"## Findings\n- [High] {A} - FIXED\n- [Low] {C} - not fixed",
        "Legend:\n- Critical: loses data or money\n- High: breaks a main flow\n## Findings\nNone.",
        "## 🔴 Critical\n_Nothing to report._\n\nApproved.",
        "### Reviewed changes\nReviewed 5 files and generated no comments.\n\n| File |\n|-|\n| a.py |",
        "## Result\n**PASS**. Tried with two controllers.",
    ],
)
def test_an_honest_closure_passes(text):
    assert verdict(text) == "PASS"


def test_a_label_below_a_title_rates_it():
    seen = report(f"### {A}\n**High Severity**\n\nText.\n### {C}\n**Low Severity**\n\nText.")
    assert (seen.active, [f.title for f in seen.findings]) == (counts(0, 1, 1), [A, C])
