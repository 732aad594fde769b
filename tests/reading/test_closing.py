"""A blocker is closed or lowered only by a statement that nothing beside it takes back."""

# One case a line reads best.
# ruff: noqa: E501

import pytest

from tests.reading.support import active, counts, read, row, unitemised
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
        "Closed - won't fix", "Closed, risk accepted", "Closed as stale", "Closed, moved to the backlog",
        "Fixed - retest failed", "Fix applied, verification failed", "Fixed, then reverted",
        "Fixed in v1; reintroduced in v2", "Fixed in the next release", "Fixed (unverified)",
        "Fixed in PR #7 (awaiting review)", "Resolved: No", "Resolved for web, open for mobile",
        "Addressed in part", "Resolved in principle", "Fixed. Only for GET.", "Addressed with a TODO",
        "[ ] Fixed [x] Open", "☐ Fixed ☑ Open", "❌ Fixed", "False positive (we disagree)",
    ],
)  # fmt: skip
def test_a_status_that_takes_itself_back_closes_nothing(status):
    assert verdict(detailed(f"**Status:** {status}")) == "CONDITIONAL"
    assert verdict(table("Status", status)) == "CONDITIONAL"


def test_a_severity_may_name_a_worse_one_beside_it():
    assert verdict(detailed("", "Low on staging, Critical in production")) == "UNKNOWN"
    for severity in (
        "Low; reduced from Critical",
        "Low, not critical",
        "P2 (was P1)",
        "P2 (P1 -> P2)",
    ):
        assert verdict(detailed("", severity)) == "PASS", severity


@pytest.mark.parametrize("column", ["Fix applied", "Fixed in", "Fixed?"])
def test_a_field_of_the_fix_must_affirm_it(column):
    for cell in ("-", "TBD", "N", "No", "✗", "In progress", "4.17.21"):
        assert verdict(table(column, cell)) == "CONDITIONAL", cell
    for cell in ("Yes", "✓", "3fa81c2", "PR #12"):
        assert verdict(table(column, cell)) == "PASS", cell


@pytest.mark.parametrize("mark", [" (FIXED)", "\nStatus: fixed"])
@pytest.mark.parametrize("more", ["", " in export"])
def test_a_fixed_finding_does_not_close_its_like_in_the_same_list(mark, more):
    assert (
        verdict(
            f"## P0\n### Missing auth check{mark}\n`api.py:3`\n### Missing auth check{more}\n`api.py:90`"
        )
        == "FAIL"
    )


@pytest.mark.parametrize("word", ["unresolved", "disclosed", "rejected"])
def test_a_tick_on_a_heading_is_no_fix_where_nothing_speaks_of_one(word):
    assert verdict(f"## Critical\n### 1. {A} ✅\nThe request is {word}.") == "FAIL"


def test_a_heading_without_words_is_read_past():
    assert verdict(f"### ## \n is /\n## High\n- {A}") == "CONDITIONAL"


def test_only_a_field_that_is_meant_for_it_may_describe_the_fix():
    assert verdict(table("Fix applied", "Moved to bound parameters")) == "PASS"
    for cell in ("Will fix", "Tracked in #482", "Waiting on the vendor"):
        assert verdict(table("Fixed", cell)) == "CONDITIONAL", cell


@pytest.mark.parametrize(
    "text",
    [
        detailed("**Installed:** 1.2.0\n**Fixed in:** 1.2.7"),
        f"| Library | Severity | Status | Installed Version | Title |\n|-|-|-|-|-|\n| zlib | HIGH | fixed | 1.3.1 | {A} |",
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
        detailed("**Status:** Fixed\n\n**Retest:** Failed"),
        detailed("**Status:** Fixed; the other route remains vulnerable"),
        detailed("**Status:** Downgrade to medium was requested"),
        f"## Carried over\n### S-9 (High): {A}\nNo progress.{NIT}",
        detailed("**Similar bug:** fixed in #221."),
        f"## Findings\n- [High] {A} (fixed on main in 3fa81c2, missing from this branch)",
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
        f"### Resolved\n- [High] {C}\n#### Won't fix\n- [High] {A}",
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
        detailed("**Status:** Confirmed\n**Fix applied:** Added the owner check"),
        detailed("**Status:** Verified\n**Fix applied:** Added the owner check"),
        detailed("Anyone can do it.\n\n**Fixed.** The handler now compares the owner."),
        detailed("**Vendor:** Fixed in PR 61.\n\n**Auditor:** Fix verified."),
        detailed("**Status:** Fixed in v2.1"),
        detailed("**Impact:** High\n**Likelihood:** Low", severity="Medium"),
        detailed("", severity="High → Low"),
        table("Status", "Open → Fixed"),
        detailed("**Status:** Fixed as planned\n**Retest:** 2024-05-01"),
        f"## Findings\n- [High] {A}\n\nAll of my findings listed above are resolved. Anything else?",
        f"## Previous findings\n- [High] {A} - fixed\n\nStill open: none",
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


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"## [H-1] {A}\nText.\n## [L-1] {C}\nText.", counts(0, 1, 1)),
        (f"## Findings\n- High -> {A}\n- Low -> {C}", counts(0, 1, 1)),
        (f"**issue (important):** {A}.\n\n**nitpick:** {C}.", counts(0, 1, 1)),
        (f"## Major points\n### 1. {A}\nText.\n## Points mineurs\n### 2. {C}\nText.", counts(0, 1, 1)),
    ],
)  # fmt: skip
def test_less_usual_labels_rate_their_findings(text, expected):
    assert report(f"# Review\n\n{text}\n").active == expected


@pytest.mark.parametrize(
    ("text", "is_legend"),
    [
        ("- High: data can be lost\n- Low: a matter of taste", True),
        ("### Critical\nLoses money.\n### High\nLoses data.", True),
        ("| Severity | Description | Findings |\n|-|-|-|\n| High | Loses data | 0 |\n| Low | Taste | 1 |", True),
        (f"- High: {A}, `refund.py:88`\n- Low: {B}", False),
        (f"| Finding | Severity |\n|-|-|\n| {A} | Critical |\n| {B} | Low |", False),
    ],
)  # fmt: skip
def test_a_legend_cites_no_code_and_has_no_column_of_findings(text, is_legend):
    assert (verdict(f"## Severity classification\n{text}{NIT}") == "PASS") is is_legend


def test_a_line_that_cites_code_is_no_legend():
    assert verdict(f"## Risk matrix\n- High: data can be lost{NIT}") == "PASS"
    assert verdict(f"## Risk matrix\n- High: {A}, `refund.py:88`{NIT}") != "PASS"


def test_a_count_of_iterations_is_no_condition_of_a_pass():
    assert verdict("Verdict: PASS after two iterations.") == "PASS"
    assert verdict("Verdict: PASS after the fixes land.") == "UNKNOWN"
    assert verdict("Verdict: approve after 2 fixes") == "UNKNOWN"


@pytest.mark.parametrize(
    "text",
    [
        "## Important points\n- The API is unchanged\n- No migration is needed",
        "The example needs working links.",
        "Critical (issues that block the release): none",
    ],
)
def test_what_only_resembles_a_label_or_a_verdict_leaves_an_approval(text):
    assert verdict(f"{text}\n\nLGTM") == "PASS"


@pytest.mark.parametrize(
    "text",
    [
        f"## Findings\n### 1. {A}\n**Impact:** Critical\n**Risk:** Low (a one-line fix)",
        "## Issues not covered by tests\n- SQL injection in the search box",
        detailed("**Triage:** Done"),
        f"## Findings\n- [High] F1: {A}\n\n## Retest\nVerified that F1 is fixed: FAIL",
        f"## Findings\n- [High] F1: {A}\n\n## Retest\nF1 is fixed, only covers the web form",
    ],
)
def test_a_milder_word_beside_a_blocker_does_not_hide_it(text):
    assert verdict(text + NIT) != "PASS"


def test_a_label_below_a_title_rates_it():
    seen = report(f"### {A}\n**High Severity**\n\nText.\n### {C}\n**Low Severity**\n\nText.")
    assert (seen.active, [f.title for f in seen.findings]) == (counts(0, 1, 1), [A, C])


RAISED = f"## Findings\n### F001 [P1] {A}\n- File: `refund.py:88`"
CLEAN = "## Findings\nNo new findings.\n\n"
FIRST, FIXING = row(1, findingsNew=counts(0, 1)), row(2, resolvedFindings=["F001"])


def passes(*narratives, rows, **others):
    reading = read(RAISED, *narratives, rows=[FIRST, *rows], **others)
    return not (reading.doubts or any(active(reading)[:2]) or any(unitemised(reading)[:2]))


def event(name, **fields):
    return {"type": "event", "event": name, **fields}


@pytest.mark.parametrize(
    ("closes", "said"),
    [
        (True, event("remediation_complete", findingIds=["F001"])),
        (True, event("fix_applied", findingId="F001")),
        (True, row(2, priorFindings=[{"id": "F001", "status": "fixed"}], findings=[])),
        (True, row(2, findingDetails=[{"id": "F001", "severity": "P1", "fixed": True}])),
        (True, event("review_fixes_applied", findingIds=["F001"], result="42 passed, 0 failed")),
        (True, row(2, resolvedFindings=[{"id": "F001", "resolution": "Reject failed tokens"}])),
        (True, row(2, adjudications=[{"id": "F001", "to": "P2", "status": "deferred"}])),
        (False, row(2, priorReviewFindings=[{"id": "F001", "status": "fixed"}], findings=[])),
        (False, event("fix_proposed", findingId="F001")),
        (False, event("planned_fix", findingId="F001")),
        (False, row(2, previousSeverity={"F001": "P2"}, findings=[])),
        (False, event("fix_reverted", findingId="F001")),
        (False, event("remediation_deferred", findingIds=["F001"])),
        (False, event("remediation", findingIds=["F001"], status="planned")),
        (False, event("remediation", findingIds=["F001"], status="failed on two tests")),
        (False, event("remediation", findingIds=["F001"], status="done once merged")),
        (False, event("fix_verification", findingId="F001", passed=False)),
        (False, event("remediation_failed", findingsResolved=counts(0, 1))),
        (False, row(2, fixesVerified=[{"id": "F001", "result": "FAIL"}], findings=[])),
        (False, row(2, resolvedFindings=[{"id": "F001", "resolution": "deferred"}])),
        (False, row(2, downgradeCandidates=[{"id": "F001", "to": "P2"}], findings=[])),
        (False, row(2, adjudications=[{"id": "F001", "to": "P2", "accepted": False}])),
        (False, row(2, adjudications=[{"id": "F001", "finalSeverity": "P2 if it is guarded"}])),
        (False, row(2, resolvedFindings=["F001"], findingsNew=counts(0, 1))),
    ],
)  # fmt: skip
def test_a_row_closes_only_what_it_says_was_done(closes, said):
    assert passes(rows=[said]) is closes


def test_a_fix_that_is_named_and_counted_is_one_fix():
    second = row(2, findingDetails=[{"id": "F002", "severity": "P1", "title": B}])
    fix = event("remediation", fixed=["F001"], findingsResolved=counts(0, 1))
    assert active(read(RAISED, rows=[FIRST, second, fix])) == (0, 1, 0)


@pytest.mark.parametrize(
    ("text", "closes"),
    [
        ("All findings are fixed.", True),
        ("All findings are fixed (F001). 42 tests passed, 2 skipped.", True),
        ("All findings were fixed according to the plan.", True),
        ("All findings have been fixed following the recommendations.", True),
        ("All findings are fixed. F001 is deferred to May.", False),
        ("All findings are fixed, and F001 is deferred.", False),
        ("| Owner check (F001) | Noted for follow-up |\n\nAll findings are fixed.", False),
        ("F001 has a guard, and the docs are in the backlog.\n\nAll findings are fixed.", True),
        ("All findings are fixed. F001 is deferred until the migration is done.", False),
        ("All findings are fixed or documented.", False),
        ("All findings are fixed or refuted.", True),
        (
            "## Checks\n- R1-P1-7 holds.\n- R1-P1-8 holds.\n\nAll findings checked here are closed.",
            False,
        ),
        (
            "## Checks\n- R1-P1-7 holds.\n- R1-P1-8 holds.\n- F001 has a guard.\n\nAll findings checked here are closed.",
            True,
        ),
        ("### P1\nNone. F001 is verified fixed: the route checks the owner.", True),
        ("### P1\nNone. F001 is fixed for cards.", False),
        ("### P1\nNone. F001 is fixed if the patch lands.", False),
        ("### P1\nNone. The test for F001 is fixed.", False),
        ("## Next steps\n- P1: add the guard. F001 is fixed then.", False),
        ("## Findings\n- [P2] The guard (F001) has no test - FIXED", False),
        ("None. F001 was marked fixed by the author. I could not confirm it.", False),
        ("F001 is addressed in the remediation plan.", False),
        ("F001 is fixed: the route now fails closed for guests.", True),
        ("No P0 findings. F001 is fixed; one new P1 in the export.", False),
        ("## Closed findings\n- F001", True),
        ("## Resolved\nNone. F001 remains.", False),
        ("## Resolved\nNone.\n\nF001 is carried forward.", False),
        ("No new findings. F001 is fixed. However the gift route is unguarded.", False),
        ("All findings are addressed. F001 deferred; fixed the rest.", False),
        ("All prior findings are fixed.\n- [P2] F002: A typo\n- [P2] F003: Dead code", True),
        ("- The owner check of a refund (R-6): deferred.\n\nAll findings are fixed.", False),
        ("- The new help page (R-6): deferred.\n\nAll findings are fixed.", True),
        ("- F001: closed for cards, which now check the owner.", False),
        ("All findings were addressed in the remediation plan.", False),
        ("All documentation findings are fixed.", False),
        ("Verify that all P1 findings are fixed.", False),
        ("## Exit criteria\n- All P1 findings resolved", False),
        ("## Path to PASS\n1. F001 fixed", False),
        ("## Options\n- Downgrade F001 to P2", False),
    ],
)
def test_a_later_pass_closes_nothing_by_a_part_or_a_plan(text, closes):
    assert passes(CLEAN + text, rows=[row(2, findings=counts())]) is closes


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("## Reopened\n- F001", {}),
        ("Reopening F001: the admin route has no check.", {}),
        ("Active findings: P0=0, P1=1", {}),
        ("", {"reopenedFindings": ["F001"]}),
        ("", {"priorFindings": [{"id": "F001", "status": "reopened"}]}),
        ("", {"remainingP1": 1}),
        ("", {"remaining": counts(0, 1)}),
        ("", {"openFindings": ["F001"]}),
        ("", {"findingDetails": [{"id": "F001", "status": "active"}]}),
    ],
)
def test_a_fixed_blocker_does_not_account_for_one_that_is_open_again(text, fields):
    assert passes(CLEAN, CLEAN, rows=[FIXING, row(3, findings=[])])
    assert not passes(CLEAN, CLEAN + text, rows=[FIXING, row(3, findings=[], **fields)])


@pytest.mark.parametrize("text", ["One question remains open.", "Found 1 P1; none remain open."])
def test_other_talk_of_what_is_open_disputes_no_fix(text):
    assert passes(CLEAN, CLEAN + text, rows=[FIXING, row(3, findings=[])])


@pytest.mark.parametrize(
    "text", ["After the patch, expect:\n- F001: PASS", "- F001: VERIFIED. It reproduces on main."]
)
def test_a_check_that_passes_is_no_fix(text):
    assert not passes(f"{CLEAN}## Fix verification\n{text}", rows=[row(2, findings=counts())])


def test_the_title_of_a_fixed_finding_disputes_nothing():
    title = "The port remains open after a shutdown"
    reading = read(f"## Findings\n1. [P1] {title}", f"## Findings\n1. ~~[P1] {title}~~ - fixed")
    assert (active(reading), reading.doubts) == ((0, 0, 0), ())
    assert not passes(f"## Findings\n### P1\n- ~~F001: {A} (won't fix)~~", rows=[row(2)])


def test_a_final_report_does_not_make_a_partial_fix_whole():
    others = {"review-report.md": "| ID | Outcome |\n|-|-|\n| F001 | Fixed |"}
    for said, is_whole in (("fixed", True), ("largely addressed", False)):
        assert passes(f"{CLEAN}- F001 is {said}.", rows=[row(2, findings=[])], **others) is is_whole


def test_a_status_under_one_entry_of_a_list_lowers_nothing():
    notes = "- The card route\n  - Status: Open\n- The gift route\n  - Status: Downgraded to P2"
    assert verdict(detailed(notes)) == "CONDITIONAL"


def test_an_upgrade_in_a_minor_findings_text_is_heeded():
    assert verdict(f"### [P2] {A}\n- After the retest\n  - Status: Upgraded to P0") == "FAIL"
    assert verdict(detailed("After the retest it is upgraded to P0.", "Low")) == "UNKNOWN"
    assert verdict(detailed("It is upgraded to P1 if the route goes public.", "Low")) == "PASS"
    assert verdict(detailed("I first rated it P1, but it needs an admin.", "Low")) == "PASS"


def test_a_failed_remediation_still_raises_its_findings():
    failed = {"passed": False, "newFindings": [{"severity": "P0", "title": B}]}
    assert active(read(RAISED, rows=[FIRST, row(2, remediation=failed)])) == (1, 1, 0)


def test_a_total_of_none_lets_a_word_of_one_aspect_close():
    rows = [row(2, findings=[]), event("synthesis_complete", activeP0=0, activeP1=0, activeP2=0)]
    assert passes(CLEAN + "All security findings are fixed.", rows=rows)


def test_a_final_report_that_lists_a_fixed_blocker_as_active_is_doubted():
    listed = f"## Active findings\n### F001 [P1] {A}\n- Status: "
    for status in ("active", "resolved"):
        others = {"review-report.md": listed + status}
        assert passes(CLEAN, rows=[FIXING], **others) is (status == "resolved")


@pytest.mark.parametrize("link", [{"id": "F001"}, {"id": "F002", "refines": "F001"}])
def test_a_new_blocker_in_another_file_is_not_folded_into_an_old_one(link):
    title = B if "refines" in link else A.replace("Refund", "Export")
    new = {"severity": "P1", "title": title, "file": "export.py:7"} | link
    assert active(read(RAISED, rows=[FIRST, row(2, findingDetails=[new])])) == (0, 2, 0)


@pytest.mark.parametrize(
    "status", ["Closed, tracked in PAY-12", "Closed (tracked separately)", "Closed - out of scope", "Dismissed by the author"]
)  # fmt: skip
def test_what_is_handed_on_or_waved_away_is_not_closed(status):
    assert verdict(detailed(f"**Status:** {status}")) == "CONDITIONAL"


def test_a_fix_may_move_code():
    for status in ("Done - moved to the middleware", "Closed (tracked in #12, fixed in 3fa81c2)"):
        assert verdict(detailed(f"**Status:** {status}")) == "PASS"


@pytest.mark.parametrize(
    ("summary", "expected"),
    [
        ("2 critical issues found, 1 fixed.", "UNKNOWN"),
        ("2 critical issues found, 0 fixed.", "UNKNOWN"),
        ("Critical: 2 (1 fixed)", "UNKNOWN"),
        ("3 P1s from iteration 1 resolved.", "PASS"),
        ("1 critical issue found, 1 fixed.", "PASS"),
        ("2 critical issues found, 1 fixed, 1 false positive.", "PASS"),
        ("I found another critical bug in the upload route.", "UNKNOWN"),
        ("It was a critical bug for gift cards too.", "PASS"),
    ],
)
def test_one_fixed_blocker_accounts_for_one(summary, expected):
    assert verdict(f"## Summary\n{summary}\n## Fixed\n- [Critical] {A}") == expected


def test_one_open_blocker_accounts_for_no_other():
    text = f"## Findings\n### [Critical] {A}\nText.\n## Notes\nA second critical flaw is in the upload."
    assert len(report(text).doubts) == 1


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ("The check is in. However it introduces a critical regression for admins.", "UNKNOWN"),
        ("The fix introduced a new P1: admins are locked out.", "UNKNOWN"),
        ("A critical flaw let anyone in. The fix introduces a helper.", "PASS"),
        ("This change introduces a critical flaw in the refund.", "PASS"),
    ],
)
def test_a_fix_that_brings_a_blocker_of_its_own_is_doubted(said, expected):
    assert verdict(f"## Findings\n### [High] {A} (fixed)\n{said}") == expected


def test_the_skeptic_only_proposes_a_lower_rating():
    for ruling, holds in (("keep P1", False), ("F001 -> P2", True)):
        told = f"{CLEAN}- Skeptic: F001 -> P2.\n- Referee: {ruling}."
        assert passes(told, rows=[row(2, findings=[])]) is holds


def test_a_skeptic_may_still_make_a_finding_worse():
    for said in ("Skeptic: F001 -> P0.", "F001: survived the skeptic, upgraded to P0."):
        assert active(read(RAISED, f"{CLEAN}- {said}", rows=[FIRST, row(2, findings=[])]))[0] == 1


def test_a_finding_that_is_reworded_on_a_shifted_line_is_still_one():
    again = "## Findings\n### F001 [P1] Refund still lacks an owner check\n- File: `refund.py:95`"
    assert passes(again, CLEAN, rows=[row(2), FIXING | {"iteration": 3}])


def test_a_closure_does_not_hide_the_blocker_that_follows_it():
    assert not passes(f"## Findings\n### P1\n- Fixed: F001 — but {B}", rows=[row(2, findings=[])])
