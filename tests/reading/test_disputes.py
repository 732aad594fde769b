"""What is said of a blocker after its fix can keep a run from passing. History cannot."""

import pytest

from tests.packets.support import imported
from tests.reading.support import active, files_of, read, row
from tests.reading.test_closing import CLEAN, FIRST, FIXING, RAISED, event, passes, verdict
from tests.reading.test_reports import A, B, C
from tests.support import jsonl, write_tree

LATER = [FIXING, row(3, findings=[])]


def in_each_place(text):
    """Whether the run passes with the text in a later narrative, a later row and the report."""
    return {
        passes(CLEAN, CLEAN + text, rows=LATER),
        passes(CLEAN, CLEAN, rows=[FIXING, row(3, findings=[], notes=text)]),
        passes(CLEAN, rows=[FIXING], **{"review-report.md": text}),
    }


@pytest.mark.parametrize(
    "text",
    [
        "The merge reverts the patch for F001. The suite passed.",
        "F001 is back on the release branch.",
        "The guard for F001 only covers the web form.",
        "On a second look F001 was never really fixed.",
        "The change for F001 does not hold under load.",
        "Retest of F001 in staging: FAIL.",
        "F001 was closed too early.",
        "The unit test for F001 passed, yet a stranger gets the refund as before.",
        "F001 is unfixed in effect. The log level is low.",
        "F001 is resolved everywhere except in the admin tool.",
    ],
)
def test_a_fix_that_is_taken_back_in_plain_words_is_a_doubt(text):
    assert in_each_place(text) == {False}


@pytest.mark.parametrize(
    "text",
    [
        "F001 has a regression test now.",
        "The test for F001 still passes.",
        "F001 has not come back.",
        "With the guard for F001 removed the test fails, as it should.",
        "The test for F001 fails without the fix.",
        "I tried to reproduce F001 and could not.",
        "The first patch for F001 was incomplete, and the second closed it.",
        "Orders placed before the change for F001 still load.",
        "We searched for refunds made while F001 was open.",
        "F001 was removed by reverting the shortcut.",
        "Ran the test for F001 again.",
        "The exploit for F001 does not work any more.",
        "F001 came from insufficient checks and is now fixed.",
        "F001 is fixed (revert of 3fa81c2).",
        "F001 is fixed as expected.",
        "The linter was reverted to its old version.",
    ],
)
def test_other_talk_of_a_fixed_blocker_is_none(text):
    assert in_each_place(text) == {True}


def test_a_dispute_reopens_nothing_and_points_at_its_line():
    reading = read(RAISED, CLEAN, CLEAN + "F001 is back.", rows=[FIRST, *LATER])
    [doubt] = reading.doubts
    assert active(reading) == (0, 0, 0)
    assert (doubt.source.path, doubt.source.line) == ("iterations/iteration-003.md", 4)


def test_a_later_pass_needs_no_id_if_nothing_else_is_open():
    assert not passes(CLEAN, CLEAN + "The earlier fix was reverted.", rows=LATER)
    minor = f"## Findings\n### F002 [P2] {C}"
    assert passes(minor, CLEAN + "The help text is not fixed yet.", rows=LATER)


def test_an_open_minor_finding_may_be_called_open_and_may_name_a_fixed_one():
    minor = {"id": "F002", "severity": "P2", "title": "The test for F001 does not cover refunds"}
    later = [FIXING, row(3, findingDetails=[minor], notes="F001 is fixed; F002 is still open.")]
    assert passes(CLEAN, CLEAN, rows=later, **{"review-report.md": minor["title"]})


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"findingDetails": [{"id": "F001", "severity": "P1", "status": "confirmed"}]}, False),
        ({"adjudications": [{"id": "F001", "finalSeverity": "P1", "verdict": "upheld"}]}, False),
        ({"regressions": ["F001"]}, False),
        ({"newBlockers": 1}, False),
        ({"findingDetails": [{"id": "F001", "severity": "P1", "resolution": "fixed"}]}, True),
        ({"findingDetails": [{"id": "F001", "severity": "P1", "status": "verified"}]}, True),
        ({"regressions": [{"id": "F001", "regressed": False}]}, True),
        ({"adjudications": [{"id": "F001", "finalSeverity": "P1"}]}, True),
        ({"regressions": [], "newBlockers": 0}, True),
    ],
)
def test_a_later_row_may_uphold_a_fixed_blocker(fields, expected):
    assert passes(CLEAN, CLEAN, rows=[FIXING, row(3, findings=[], **fields)]) is expected


@pytest.mark.parametrize("text", ["The P1 has not regressed.", "Cumulative: 1 P1 raised, 0 open."])
def test_a_later_pass_may_speak_of_a_fixed_blocker(text):
    assert passes(CLEAN, CLEAN + text, CLEAN, rows=[*LATER, row(4, findings=[])])


def test_a_later_list_of_what_is_open_may_hold_a_fixed_blocker():
    listed = f"{CLEAN}## Active findings\n| ID | Severity | Title | Status |\n|-|-|-|-|\n"
    assert not passes(CLEAN, f"{listed}| F001 | P1 | {A} | |", rows=LATER)
    assert passes(CLEAN, f"{listed}| F001 | P1 | {A} | Fixed |", rows=LATER)


@pytest.mark.parametrize(("check", "expected"), [("FAILED", False), ("FAIL", False), ("OK", True)])
def test_a_closure_table_may_fail_its_own_check(check, expected):
    table = f"| ID | Status | Verification |\n|-|-|-|\n| F001 | Fixed | {check} |"
    assert passes(CLEAN, rows=[row(2, findings=[])], **{"review-report.md": table}) is expected


def test_a_fixed_blocker_does_not_account_for_a_new_one():
    assert not passes(CLEAN, "One new problem came up, which I rate P1.", rows=LATER)
    assert passes(CLEAN, "No new problem came up, and the P1 stays fixed.", rows=LATER)


@pytest.mark.parametrize(
    "raised",
    [f"# Pass 1\n\nRF-1 (P1): {A.lower()}.", "## Findings\n1. [P1] RF-1 `refund` is open to all"],
)
def test_a_finding_keeps_the_id_by_which_it_is_later_closed_or_lowered(raised):
    rows = [FIRST, row(2, findings=[])]
    assert [f.aliases for f in read(raised, rows=[FIRST]).findings] == [("RF-1",)]
    assert active(read(raised, "RF-1 is fixed.", rows=rows)) == (0, 0, 0)
    assert active(read(raised, "RF-1: P1 -> P2. Only staff reach it.", rows=rows)) == (0, 0, 1)
    assert active(read(raised, "RF-1: P1 -> P2 if only staff reach it.", rows=rows)) == (0, 1, 0)


def test_a_line_below_its_heading_is_about_the_finding():
    assert not passes(CLEAN, "## Recheck\n### F001\nThe guard is ineffective.", rows=LATER)
    assert passes(CLEAN, "## Recheck\n### F001\nThe owner had not been verified.", rows=LATER)


def test_an_unticked_retest_is_a_doubt():
    assert not passes(CLEAN, CLEAN + "- [ ] Refund as a stranger (F001)", rows=LATER)
    assert passes(CLEAN, CLEAN + "- [x] Refund as a stranger (F001)", rows=LATER)


def test_a_row_may_name_the_finding_in_one_key_and_dispute_it_in_another():
    assert not passes(CLEAN, rows=[FIXING, event("fix_reverted", findingId="F001")])


def test_what_is_said_before_the_fix_is_history():
    other = f"{RAISED}\n### F002 [P1] {B}"
    second = "F002 is fixed.\n\nF001 is still open, since its patch was reverted."
    rows = [row(1), row(2, findings=[]), row(3, resolvedFindings=["F001"])]
    reading = read(other, second, CLEAN, rows=rows)
    assert (active(reading), reading.doubts) == ((0, 0, 0), ())


def test_a_title_that_is_repeated_disputes_nothing():
    raised = "## Findings\n### F001 [P1] Login fails when the token is not verified"
    report = {"review-report.md": "History: F001, login fails when the token is not verified."}
    assert read(raised, CLEAN, rows=[FIRST, FIXING], **report).doubts == ()


def test_a_plain_report_is_read_in_the_order_of_its_lines():
    fixed, retest = f"## Findings\n- [High] F1: {A} (fixed)", "## Retest\nI can reproduce F1."
    assert verdict(fixed) == "PASS"
    assert verdict(f"{fixed}\n\n{retest}") == "UNKNOWN"


@pytest.mark.parametrize(
    ("text", "closes"),
    [
        ("Verified that F001 is fixed.", True),
        ("I can confirm F001 is fixed.", True),
        ("Verified that F001 is fixed with my local patch.", False),
        ("Verify that F001 is fixed.", False),
        ("Confirm F001 is fixed.", False),
        ("Confirmed that F001 is not fixed.", False),
    ],
)
def test_a_fix_may_be_confirmed_in_a_sentence(text, closes):
    assert passes(CLEAN + text, rows=[row(2, findings=[])]) is closes


@pytest.mark.parametrize(
    ("first", "expected"),
    [
        ("F001 is fixed.\n\nThe bug is still exploitable through the API.", "UNKNOWN"),
        ("F001 is still open.", "PASS"),
    ],
)
def test_a_rewritten_report_is_history_unless_it_disputed_its_own_fix(
    ledger, tmp_path, first, expected
):
    for text in (first, "F001 is fixed."):
        files = files_of(RAISED, rows=[FIRST], **{"review-report.md": text})
        status = imported(ledger, write_tree(tmp_path / "r", files))
    assert status["verdict"] == expected


@pytest.mark.parametrize(
    "check",
    [
        {"fixVerification": {"F001": "FAIL"}},
        {"fixVerification": {"F001": False}},
        {"recheck": {"F001": "still failing"}},
        {"checks": [{"id": "F001", "status": "failed"}]},
        {"testRuns": [{"name": "test_owner", "covers": "F001", "result": "failed"}]},
        {"probes": [{"about": "F001", "stillAffected": True}]},
        {"outcomes": [{"id": "F001", "comment": "It still happens for gift cards."}]},
        {"recheck": {"F001": "not_verified"}},
        {"revertedFixes": ["F001"]},
        {"regressionDetected": {"finding": "F001"}},
        {"recheck": [["F001", "failed"]]},
        {"verification": {"results": [{"findingId": "F001", "verified": False}]}},
    ],
)
def test_a_failed_check_in_a_row_disputes_a_fix_that_was_made_by_then(check):
    assert not passes(CLEAN, rows=[FIXING | check])
    assert not passes(CLEAN, CLEAN, rows=[FIXING, row(3, findings=[], **check)])
    assert passes(CLEAN, CLEAN, rows=[row(2, findings=[], **check), FIXING | {"iteration": 3}])
    remedy = event("remediation_complete", findingIds=["F001"])
    assert passes(CLEAN, rows=[row(2, findings=[], **check), remedy])


def test_a_row_of_its_own_may_fail_a_fix_that_a_narrative_told():
    for result, holds in (("fail", False), ("pass", True)):
        rows = [row(2, findings=[]), event("fix_verification", findingId="F001", result=result)]
        assert passes(CLEAN + "F001 is fixed.", rows=rows) is holds


@pytest.mark.parametrize(
    "check",
    [
        {"recheck": {"F001": "STILL_FIXED"}},
        {"recheck": {"F001": "fixed, no regression"}},
        {"recheck": {"F001": "no longer fails"}},
        {"recheck": [{"id": "F001", "oldStatus": "unresolved", "exploitSucceeded": False}]},
        {"regressions": {"F001": False}},
        {"searchLedger": [{"linkedFindingId": "F001", "note": "A refund is rolled back"}]},
        {"regressionTests": ["F001"]},
        {"stillReproduces": {"F001": False}},
        {"verification": {"before": {"F001": "FAIL"}, "after": {"F001": "PASS"}}},
        {"tests": [{"covers": "F001", "resultBefore": "failed", "result": "passed"}]},
        {"tests": [{"covers": "F001", "kind": "regression", "flaky": False}]},
        {"findingRefs": ["F001"], "converged": False, "result": "incomplete coverage"},
    ],
)
def test_a_row_may_speak_of_a_fix_that_holds(check):
    assert passes(CLEAN, CLEAN, rows=[FIXING, row(3, findings=[], **check)])


@pytest.mark.parametrize(
    ("later", "holds"),
    [
        (row(4, findings=[], fixVerification={"F001": "PASS"}), True),
        (row(4, findings=[], fixVerification={"F001": "skipped"}), False),
        (row(4, findings=[], lint={"F001": "PASS"}), False),
        (event("synthesis_complete", verdict="PASS", resolved=["F001"]), False),
    ],
)
def test_a_failed_check_stands_until_it_is_passed(later, holds):
    failed = row(3, findings=[], fixVerification={"F001": "FAIL"})
    assert passes(CLEAN, rows=[FIXING, failed, later]) is holds


def test_a_failed_check_of_something_else_disputes_no_fix():
    assert passes(CLEAN, rows=[FIXING | {"checks": {"CHK-4": "fail", "lint": False}}])
    dismissal = {"adjudications": [{"findingId": "F001", "finalSeverity": "none"}]}
    assert passes(CLEAN, rows=[row(2, findings=[], selfCheck={"F001": False}, **dismissal)])


def test_a_deltas_copy_of_a_failed_check_is_no_later_than_its_row():
    failed = row(2, findings=[], recheck={"F001": "FAIL"})
    rows = [failed, event("remediation_complete", findingIds=["F001"])]
    assert passes(CLEAN, rows=rows, **{"deltas/iter-002.jsonl": jsonl(failed)})
