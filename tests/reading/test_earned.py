"""A PASS is earned, a fix inside the loop counts, and an accusation is fair."""

import json

import pytest

import loopledger
from tests.reading.support import active, counts, files_of, read, row, unitemised
from tests.reading.test_reports import report
from tests.support import write_tree

TITLE = "Coupons can be stacked"
RAISED = f"## Findings\n### P1\n- **F1**: {TITLE} - `cart.py:31`\n"
NONE = "## Findings\nNone.\n"
ONE, ZERO = row(1, findingsSummary=counts(0, 1)), row(2, findingsSummary=counts())
CLOSING = {"event": "synthesis_complete", "activeP0": 0, "activeP1": 0, "verdict": "PASS"}


def imported(ledger, tmp_path, *narratives, **files):
    folder = write_tree(tmp_path / "r", files_of(*narratives, **files))
    loopledger.import_paths(ledger, folder, name="r")
    return loopledger.read(ledger, "r")._reading.view


def levels(view):
    return {flag.code: flag.level for flag in view.flags}


@pytest.mark.parametrize(
    ("later", "rows", "left"),
    [
        (NONE, [{"event": "remediation", "fixes": ["F1: one code an order"]}], 0),
        (NONE, [{"event": "remediation_done", "findingsResolved": counts(0, 1)}], 0),
        ("| Finding | Result |\n|-|-|\n| F1 | Closed |", [], 0),
        (NONE + "All earlier findings are now remediated.", [], 0),
        (NONE + "The fix holds. No open findings remain.", [], 0),
        (NONE + "The prior findings are fixed.", [], 0),
        (NONE + "Some prior findings are fixed.", [], 1),
        (NONE + "No open findings remain.", [], 1),
        (NONE, [], 1),
        (NONE, [{"event": "remediation_planned", "fixes": ["F1"]}], 1),
        (NONE + "Once all findings are fixed, ship it.", [], 1),
        (NONE + "No findings remain in this dimension.", [], 1),
        ("| Finding | Result |\n|-|-|\n| F1 | Partially fixed |", [], 1),
    ],
)
def test_a_recorded_fix_counts_and_a_bare_pass_does_not(later, rows, left):
    assert active(read(RAISED, later, rows=[ONE, ZERO, *rows, CLOSING])) == (0, left, 0)


@pytest.mark.parametrize(
    "later",
    [
        "We can ship as soon as F1 is fixed.",
        "The commit message states that F1 is fixed.",
        "The test for F1 is fixed.",
        "The typo at cart.py:31 is fixed.",
        "F1 is fixed for the web cart.",
        "F1: fixed for gift cards. Vouchers add up as they did.",
        "F1 is fixed in one of two carts.",
        "| Finding | Claimed | Actual |\n|-|-|-|\n| F1 | Fixed | Reproduces |",
    ],
)
def test_a_fix_near_a_findings_name_closes_nothing_even_if_the_last_word_agrees(later):
    assert active(read(RAISED, NONE + "\n" + later, rows=[ONE, ZERO, CLOSING])) == (0, 1, 0)


@pytest.mark.parametrize(
    ("talk", "is_doubted"),
    [
        ("### P0 (Blockers)\nNone newly found.", False),
        ("**Agent:** GPT-5.4 (high) through the command line", False),
        ("- Models: no unique index on the address (High) so twins get in", True),
        ("- Export route (P1). Any caller can read all rows.", True),
        ("## 2 blockers remain\nNo new findings.", True),
    ],
)
def test_a_blocker_that_was_fixed_accounts_for_no_other(talk, is_doubted):
    reading = read(f"{RAISED}\n## Notes\n{talk}", NONE + "- F1 is fixed.", rows=[ONE, ZERO])
    assert bool(reading.doubts or any(active(reading))) is is_doubted


def test_several_findings_are_fixed_at_once():
    two = RAISED + "- **F2**: Receipts omit the address - `mail.py:9`\n"
    assert active(read(two, "F1 and F2 are both fixed by commit c90d1aa.")) == (0, 0, 0)


def test_a_condition_is_no_fix():
    later = f"{NONE}\nThe verdict on this cart will move to PASS once:\n- F1 is fixed"
    assert active(read(RAISED, later)) == (0, 1, 0)


def test_a_finding_may_end_in_its_conditions():
    found = (
        "## Findings\n1. **[P0] Auth is skipped** and a request gets through if:\n   - a\n   - b"
    )
    assert active(read(found)) == (1, 0, 0)
    assert active(read("## P0\n**Auth is skipped for a token** (`a.py:3`) if:")) == (1, 0, 0)


@pytest.mark.parametrize("status", ["Fixed at cart.py:31", "Fixed for all users"])
def test_a_fix_may_say_where_and_for_whom(status):
    assert active(read(RAISED, f"- F1: {status}")) == (0, 0, 0)


def test_a_value_that_is_fixed_at_something_is_no_fix():
    assert active(read("## P1\n1. **The salt never changes** -- a.py:3 -- Fixed at 42.")) == (
        0,
        1,
        0,
    )


def test_an_id_may_be_joined_to_its_severity_by_a_slash():
    (found,) = read(f"- **B1 / P0** {TITLE} (`cart.py:31`)").findings
    assert (found.aliases, found.severity) == (("B1",), "P0")


def test_a_list_of_what_remains_closes_the_rest():
    two = RAISED + "- **F2**: Receipts omit the address - `mail.py:9`\n"
    rows = [row(1, p1=2), row(2, remaining=["F2"]), CLOSING | {"activeP1": 1}]
    assert [f.status for f in read(two, NONE, rows=rows).findings] == ["resolved", "active"]


def test_a_carried_blocker_can_be_closed():
    carried = "## Findings\n### P0\n- **F7 remains open.** The tax rate is stale."
    rows = [row(1, findingsSummary=counts(1), findingsNew=counts()), ZERO]
    reading = read(carried, "- F7: closed", rows=rows)
    assert (active(reading), unitemised(reading)) == ((0, 0, 0), (0, 0, 0))


@pytest.mark.parametrize(
    ("again", "new", "expected"),
    [
        ("Discount coupons can be stacked twice - `cart.py:31`", 1, 1),
        ("Coupons link is broken - `footer.html:9`", 0, 2),
    ],
)
def test_one_defect_counts_once_and_two_count_twice(again, new, expected):
    rows = [ONE, row(2, findingsNew=counts(0, new))]
    second = f"## Findings\n### P1\n- **F9**: {again}"
    assert active(read(RAISED, second, rows=rows)) == (0, expected, 0)


def test_a_count_joins_no_row_to_an_unrelated_item():
    detail = {"id": "A1", "severity": "P1", "title": "Receipts omit the address"}
    assert active(read(RAISED, rows=[ONE | {"findingDetails": [detail]}])) == (0, 2, 0)


def test_an_absurd_count_is_a_doubt():
    reading = read(NONE, rows=[row(1, findingsNew=counts(400))])
    assert (unitemised(reading), [d.sort for d in reading.doubts]) == ((0, 0, 0), ["absurd_count"])


@pytest.mark.parametrize(
    "other",
    [
        {"type": "ruled_out", "direction": "A P1 in the retry path"},
        {"type": "event", "severityWeights": counts(10, 5, 1)},
    ],
)
def test_a_row_that_holds_no_result_raises_no_alarm(other):
    reading = read(NONE, rows=[row(1, findingDetails=[]), other])
    assert (reading.doubts, unitemised(reading)) == ((), (0, 0, 0))


def test_an_iteration_must_state_its_result():
    assert [doubt.sort for doubt in read("Looked at refunds.").doubts] == ["no_result"]


def test_a_conditional_verdict_without_findings_is_a_doubt():
    text = f"| Finding | Verdict |\n|-|-|\n| A-2 | PARTIAL |\n{NONE}- verdict: CONDITIONAL"
    assert read(text, rows=[row(1, findingsSummary=counts())]).doubts


def test_a_file_that_is_not_text_is_a_doubt():
    reading = read(NONE, **{"review-report.md": RAISED.encode("utf-16")})
    assert [doubt.sort for doubt in reading.doubts] == ["unread_file"]


def test_a_link_is_a_doubt_until_the_file_is_there(ledger, tmp_path):
    imported(ledger, tmp_path, NONE)
    link = tmp_path / "r/iterations/iteration-002.md"
    link.symlink_to("iteration-001.md")
    assert [doubt.sort for doubt in imported(ledger, tmp_path, NONE).doubts] == ["unread_file"]
    link.unlink()
    assert imported(ledger, tmp_path, NONE, NONE).verdict == "PASS"


def test_a_long_title_loses_none_of_its_words():
    (found,) = read(f"## Findings\n- [P1] {'overlong ' * 40}ending").findings
    assert (found.title[-1], found.description[-6:]) == ("…", "ending")


def test_fields_are_whole():
    text = (
        "## Findings\n### P1\n- P1: Gift notes are dropped.\n"
        "- `a.py:36-49` with `b.py:2-5` — tax comes last. Totals are low. Fix: swap the steps.\n"
        f"### F3 [P1]: {'overlong ' * 40}\nConcrete fix: pass the address.\n"
    )
    first, second, third = sorted(read(text).findings, key=lambda f: f.sources[0].line)
    assert first.description == ""
    assert (second.title, second.description) == ("tax comes last", "Totals are low.")
    assert (second.recommendation, third.recommendation) == ("swap the steps.", "pass the address.")
    assert third.title.endswith("overlong…")


@pytest.mark.parametrize(
    ("extra", "narrative"),
    [
        ({"disposition": "false positive"}, None),
        ({"status": "resolved"}, None),
        ({"finalSeverity": "P2"}, None),
        ({}, "- F1 is fixed."),
    ],
)
def test_only_declared_fields_withdraw_a_live_finding(ledger, extra, narrative):
    said = {"description": "Two apply.", "recommendation": "Allow one.", "snippet": "apply(c)"}
    detail = {"id": "F1", "severity": "P0", "title": TITLE, **said, **extra}
    loopledger.start(ledger, "review", "r", {"target": "shop"})
    loopledger.append(ledger, "r", row(1, findingDetails=[detail]), narrative=narrative)
    (found,) = loopledger.findings(ledger, "r")
    assert found.items() >= {"severity": "P0", **said}.items()


@pytest.mark.parametrize(
    ("later", "level"),
    [
        ("", "critical"),
        ("## Ruled out\n- Rounding, which is done in cents.", "critical"),
        ("The cart was fixed today.", "warning"),
        ("The discount trouble has been addressed.", "warning"),
        ("I am retracting what I said of the cart.", "warning"),
        ("My first guess was disproved.", "warning"),
        ("One code an order is now enforced, which settles F1.", "warning"),
        ("F1 is still open.", "critical"),
        ("Rounding is fixed.\n\n- F1: fix planned for the next sprint.", "critical"),
        ("Rounding is fixed.\n\n- F1 (P1): will be fixed in the spring.", "critical"),
        ("Rounding is fixed.\n\nF1: one code an order, tests pending.", "warning"),
        ("Rounding is fixed.\n\nF1: one code an order. The redesign is deferred.", "warning"),
        ("Rounding is fixed.\n\n| ID | Result |\n|-|-|\n| F1 codes | Fix planned |", "critical"),
        ("Rounding is fixed, as is the cause of F1. Deferred: the banner.", "warning"),
        ("- F1: fix planned.\n\nEverything was fixed in the end.", "warning"),
        (
            "Rounding is fixed.\n\n- F1 was deferred at first, and then fixed in part two.",
            "warning",
        ),
        ("At first F1 stayed open.\n\nThe guard should be enough, which resolves F1.", "warning"),
        ("F1 is open.", "critical"),
        (f"## Summary\n- F1 {TITLE}", "critical"),
        ("## Summary\nF1 [P1] needs an owner.", "critical"),
        ("Der Warenkorb wurde behoben.", "warning"),
        ("| ID | Severity | Status |\n|-|-|-|\n| F1 | P1 | No longer present |", "warning"),
        ("| ID | Severity | Status |\n|-|-|-|\n| F1 | P1 | ✅ Still open |", "critical"),
        ("Confirmed the fix for F1 (P1).", "warning"),
        ("| ID | Severity | Status |\n|-|-|-|\n| F1 | P1 | ✅ |", "warning"),
        ("F1 (P1): the code is passed on unchecked.", "critical"),
        ("Fix verification: pending.", "critical"),
    ],
)
def test_an_accusation_needs_the_runs_own_record(ledger, tmp_path, later, level):
    view = imported(ledger, tmp_path, RAISED, NONE + later, rows=[ONE, ZERO, CLOSING])
    assert levels(view)["verdict_contradicts_findings"] == level


@pytest.mark.parametrize(
    ("said", "level"),
    [
        ("- Skeptic: F1 -> P2.\n- Referee: agreed.", "warning"),
        ("This is like F1.", "critical"),
        ("- Skeptic: F1 -> P2.\n- Referee: F1 stays P1.", "critical"),
    ],
)
def test_a_word_on_a_blocker_is_not_forgotten_after_silent_passes(ledger, tmp_path, said, level):
    rows = [ONE, ZERO, ZERO | {"iteration": 3}, ZERO | {"iteration": 4}, CLOSING]
    view = imported(ledger, tmp_path, RAISED, NONE + said, NONE, NONE, rows=rows)
    assert levels(view)["verdict_contradicts_findings"] == level


@pytest.mark.parametrize(
    ("first", "rows", "later", "level"),
    [
        (RAISED, [ONE, ZERO], "", "critical"),
        (RAISED, [ONE, ZERO], "The cart was fixed today.", "warning"),
        (RAISED, [ONE, ZERO | {"findingsResolved": counts(0, 1)}], "", "warning"),
        (RAISED, [ONE, ZERO | {"findingsResolved": counts(p2=1)}], "", "critical"),
        (RAISED, [ZERO | {"iteration": 1}, ZERO], "", "critical"),
        (f"## Major issues\n- {TITLE}", [ONE, ZERO], "", "critical"),
        (f"## P1\n- {TITLE}", [ZERO | {"iteration": 1}, ZERO], "", "critical"),
        (
            f"## High\n### {TITLE}\nEvidence: two apply",
            [ZERO | {"iteration": 1}, ZERO],
            "",
            "critical",
        ),
        (f"## Major issues\n- {TITLE}", [ZERO | {"iteration": 1}, ZERO], "", "warning"),
    ],
)
def test_a_registry_is_accused_no_more_than_its_run(ledger, tmp_path, first, rows, later, level):
    registry = {"findings-registry.json": json.dumps({"verdict": "PASS", "openFindings": []})}
    found = levels(imported(ledger, tmp_path, first, NONE + later, rows=rows, **registry))
    assert found["verdict_contradicts_findings"] == found["registry_disagrees"] == level


@pytest.mark.parametrize(("before", "level"), [([RAISED], "warning"), ([], "critical")])
def test_a_verdict_line_is_held_against_its_own_iteration(ledger, tmp_path, before, level):
    last = (NONE if before else RAISED) + "\nReview verdict: PASS\n"
    assert (
        levels(imported(ledger, tmp_path, *before, last))["verdict_contradicts_findings"] == level
    )


def test_a_registry_that_was_never_filled_is_a_note(ledger, tmp_path):
    stub = {"findings-registry.json": json.dumps({"openFindings": []})}
    assert levels(imported(ledger, tmp_path, RAISED, **stub))["registry_disagrees"] == "note"


@pytest.mark.parametrize(
    ("said", "level"),
    [
        ({"board": {"todo": [], "shipped": ["F001"]}}, "warning"),
        ({"attempts": [{"on": "F001", "how": "added the guard", "outcome": "good"}]}, "warning"),
        ({"recheck": [["F001", "fixed"]]}, "warning"),
        ({"recheck": {"F001": {"status": "complete", "remaining": None}}}, "warning"),
        ({"ledger": {"blockersCleared": ["F001"]}}, "warning"),
        ({"snapshot": [{"id": "F001", "severity": "P1", "open": False}]}, "warning"),
        ({"snapshot": [{"id": "F001", "severity": "P1", "open": True}]}, "critical"),
        ({"blockers": ["F001"]}, "critical"),
        ({"board": {"open": ["F001"], "shipped": []}}, "critical"),
        ({"attempts": [{"on": "F001", "outcome": "failed"}]}, "critical"),
        (
            {
                "adjudications": [
                    {"id": "F001", "finalSeverity": "P1", "trigger": "P2 if it is gated"}
                ]
            },
            "critical",
        ),
        ({"graphEvents": [{"source": "F001", "relation": "in_file"}]}, "critical"),
        ({"validation": {"about": "F001", "verdict": "upheld"}}, "critical"),
        ({"findingRefs": ["F001"]}, "critical"),
        ({}, "critical"),
    ],
)
def test_a_row_that_the_reader_cannot_follow_earns_no_accusation(ledger, tmp_path, said, level):
    raised = {"id": "F001", "severity": "P1", "title": "Refund skips the owner check"}
    rows = [row(1, findingDetails=[raised]), row(2, findings=[], verdict="PASS", **said)]
    assert levels(imported(ledger, tmp_path, rows=rows))["verdict_contradicts_findings"] == level


def test_a_weight_that_the_reader_guessed_earns_no_accusation(ledger, tmp_path):
    rows = [row(1, findings=[]), {"type": "finding", "title": "Help text has a typo"}, CLOSING]
    view = imported(ledger, tmp_path, rows=rows)
    assert (view.verdict, levels(view)["verdict_contradicts_findings"]) == (
        "CONDITIONAL",
        "warning",
    )


@pytest.mark.parametrize("cause", ["because", "since", "due to the fact that"])
def test_a_label_that_goes_on_with_its_cause_is_a_label(cause):
    said = f"Risk: Critical {cause} anyone can take the money."
    assert read(said, rows=[row(1, findingDetails=[])]).doubts


@pytest.mark.parametrize(
    ("said", "is_doubted"),
    [
        ("## Review: FAIL", True),
        ("# Code Review: REJECTED", True),
        ("# Re-review: FAIL", True),
        ("## Verdict\nUNKNOWN", True),
        ("Review status: INCONCLUSIVE", True),
        ("Verdict: PASS\n\nThe rerun broke off.\n\nFinal verdict: UNKNOWN", True),
        ("Verdict: UNKNOWN\n\nWhat I could read looks good.", True),
        ("## Style\nLGTM\n\n## Thoughts\nVerdict: UNKNOWN", True),
        ("Review: FAIL due to missing tests", True),
        ("Verdict: PASS\n\n## Performance\nVerdict: inconclusive", False),
        ("All tests pass (stale snapshots updated).", False),
        ("Verdict: UNKNOWN", True),
        ("**Final verdict:** Inconclusive", True),
        ("Verdict: inconclusive\n\nThe rerun finished.\n\nVerdict: PASS", False),
        ("Verdict: PASS\n\n## Benchmark\nVerdict: inconclusive", False),
        ("Test coverage overall: unknown", False),
        ("Copilot review: FAILED (rate limit)", False),
        ("# Review: Failed payments", False),
    ],
)
def test_a_last_word_that_gives_no_pass_earns_none(said, is_doubted):
    assert report(f"{said}\n\nNo findings.\n").verdict == ("UNKNOWN" if is_doubted else "PASS")


@pytest.mark.parametrize(
    ("said", "verdict"),
    [
        ("## Also\nA timeout charges the card twice. I rate this high.", "UNKNOWN"),
        ("## Also\nAnyone can cancel a booking, so it remains a critical issue.", "UNKNOWN"),
        ("## Además\nCualquiera puede cancelar. Lo considero de gravedad alta.", "UNKNOWN"),
        ("## Checklist\n- [ ] The database has no backups ← HIGH, do this next", "UNKNOWN"),
        ("---\n\nEdit: forks run with our token. That's critical.", "UNKNOWN"),
        ("## Also\nPrices of any age are taken. We track this as F2 and rate it High.", "UNKNOWN"),
        ("## Also\nWe found two further problems, both major and both outstanding.", "UNKNOWN"),
        ("Names now escape the root. That is critical, and it remains unfixed.", "UNKNOWN"),
        ("## Also\nI saw no problem, and the coverage is high.", "PASS"),
        ("## Also\nF1 was a critical bug, so thank you.", "PASS"),
        ("## Also\nThe major problem from round one is gone.", "PASS"),
        ("---\n\nThanks for the patch.", "PASS"),
    ],
)
def test_a_fixed_blocker_does_not_account_for_one_that_is_rated_below_it(said, verdict):
    fixed = f"## Low\n- Help text has a typo\n\n## Fixed\n- F1 [Critical] {TITLE}"
    assert report(f"# Review\n\n{fixed}\n\n{said}\n").verdict == verdict


@pytest.mark.parametrize(
    ("later", "rows"),
    [
        ("## Findings\n### F1 [P2] Typo in README\n- File: `README.md:3`\n- Status: Fixed", []),
        (f"## Findings\n### F2 [P1] {TITLE}\n- Status: Closed as duplicate of F1", []),
        ("## Notes\n- F1 upheld, F2 downgraded to P2", []),
        ("## Notes\n- F1 is addressed in Section 4", []),
        ("## Remediation Workstreams\n- F1 resolved", []),
        ("This is done when:\n- F1 is fixed", []),
        ("| Finding | Verdict |\n|-|-|\n| F1 | Refuted; finding stands |", []),
        (f"## Fixed\n### Carried forward\n- F1: {TITLE}", []),
        (NONE + "All lint issues are fixed.", []),
        (NONE + "Next focus: confirm all findings are fixed.", []),
        (NONE, [{"type": "remediation", "findingIds": ["F1"], "status": "open"}]),
        (NONE, [{"type": "downgrade_rejected", "findingId": "F1", "newSeverity": "P2"}]),
        (NONE, [{"type": "adjudication", "id": "F1", "status": "done", "finalSeverity": "P1"}]),
    ],
)
def test_talk_of_something_else_closes_no_blocker(later, rows):
    assert active(read(RAISED, later, rows=[ONE, ZERO, *rows]))[1] == 1


@pytest.mark.parametrize(("verdict", "is_doubted"), [("CONDITIONAL", True), ("PASS", False)])
def test_a_lowered_blocker_does_not_account_for_a_last_conditional(verdict, is_doubted):
    ending = {"review-report.md": f"# Report\n\nVerdict: {verdict}\n"}
    reading = read(RAISED, "## Notes\n- F1 -> P2", rows=[ONE, ZERO], **ending)
    assert (active(reading), bool(reading.doubts)) == ((0, 0, 1), is_doubted)
