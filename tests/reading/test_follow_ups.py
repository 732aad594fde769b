"""A later pass may tell of a fix in its own words, if the run's last word agrees."""

import pytest

from tests.reading.support import active, counts, read, row
from tests.reading.test_earned import CLOSING, ONE, RAISED, TITLE, ZERO
from tests.reading.test_reports import report

RECEIPTS = "Receipts omit the delivery address"
MINOR = "\n### P2\n- **F9**: The banner is blurred - `banner.css:2`\n"
NO_IDS = (
    f"## Findings\n1. [P1] {TITLE} - `cart.py:31`\n2. [P1] {RECEIPTS} - `mail.py:9`\n"
    "3. [P2] The banner is blurred - `banner.css:2`\n"
)
REMAINS = "\n\n## What remains\n- [P2] The banner is blurred (`banner.css:2`)\n"


def after(later, first=RAISED, closing=CLOSING, **others):
    return read(first, f"# Checking the fix\n\n{later}", rows=[row(1), ZERO, closing], **others)


TOLD = [
    f"**{TITLE}** — fixed. A second code is refused.",
    f"1. **{TITLE}** -- no longer reproduces.",
    "### Stacked coupons (iteration 1): fixed",
    "The coupon stacking problem is gone. A second code is refused.",
    "A second code is refused now, which resolves F1.",
    "I tried two codes. The P1 from the first pass is resolved.",
    "A second code is refused now. That closes the P1.",
]


@pytest.mark.parametrize("later", TOLD)
def test_a_fix_in_other_words_needs_the_last_word_to_agree(later):
    assert active(after(later)) == (0, 0, 0)
    assert active(after(later, closing=CLOSING | {"activeP1": 1})) == (0, 1, 0)
    assert active(after(later, closing=row(3, findingsSummary=counts()))) == (0, 1, 0)


@pytest.mark.parametrize(
    "later",
    [
        "The test for stacked coupons is fixed.",
        "Half of the coupon stacking is fixed.",
        "The coupon banner colour is fixed.",
        "Coupon stacking is fixed for gift cards.",
        "Coupon stacking is fixed. It is still reproducible with vouchers.",
        "Coupon stacking is fixed. However, vouchers add up in the same way.",
        "- [ ] Coupon stacking is fixed.",
        "We should refuse a second code, which resolves F1.",
        "- F1: verified",
        "- [x] F1: ticket filed for the fix",
        "| Finding | Check | Result |\n|-|-|-|\n| F1 | Evidence cites real lines | PASS |",
        "The typo in the coupon form is fixed.",
        "Ship after the coupon stacking is fixed.",
        "The fix is to refuse a second code, which closes the P1.",
        "Refuse a second code. This fixes F1.",
        "## Next steps\nF1 is fixed.",
        "## Next steps\n- [x] F1: write down the plan",
    ],
)
def test_what_only_looks_like_such_a_fix_closes_nothing(later):
    assert active(after(later)) == (0, 1, 0)


def test_the_p1_means_none_if_there_are_two():
    assert active(after("The P1 from the first pass is resolved.", NO_IDS)) == (0, 2, 1)


@pytest.mark.parametrize(
    ("later", "left"),
    [
        ("Two coupons can no longer be stacked.\n\nReceipts now show the delivery address.", 0),
        ("Two coupons can no longer be stacked.", 1),
        ("Coupons can no longer be stacked.\n\nReceipts omit the delivery address: deferred.", 1),
    ],
)
def test_a_list_of_what_remains_needs_no_ids_and_covers_no_blocker_that_was_passed_over(
    later, left
):
    assert active(after(later + REMAINS, NO_IDS, CLOSING | {"activeP2": 1})) == (0, left, 1)


def test_a_blocker_that_is_forgotten_while_another_is_fixed_by_name_stays_open():
    first = f"{RAISED}- **F2**: {RECEIPTS} - `mail.py:9`\n{MINOR}"
    reading = after("F1 is fixed.\n\n## Remaining\n- F9", first, CLOSING | {"activeP2": 1})
    assert [one.aliases for one in reading.findings if one.status == "active"] == [("F2",), ("F9",)]


@pytest.mark.parametrize(
    ("listing", "fields"),
    [("## Open after this pass\n- F9 (P2): blurred", {}), ("", {"activeFindings": ["F9"]})],
)
def test_a_list_of_what_is_open_closes_only_what_a_pass_says_has_changed(listing, fields):
    rows = [row(1), row(2, findings=[], **fields), CLOSING | {"activeP2": 1}]
    for said, left in (
        ("The cart now refuses the second code of F1.", 0),
        ("F1 needs a fix before the release.", 1),
        ("For now, F1 is with the cart team.", 1),
        ("No fix has landed.", 1),
    ):
        assert active(read(RAISED + MINOR, f"{said}\n\n{listing}", rows=rows)) == (0, left, 1)


def test_the_verdict_of_one_pass_is_not_the_runs_last_word():
    later = "The coupon stacking problem is gone.\n\nReview verdict: PASS"
    assert active(read(RAISED, later, rows=[ONE, ZERO])) == (0, 1, 0)


@pytest.mark.parametrize(("label", "left"), [("P0", 0), ("Blocker", 1)])
def test_a_p1_is_a_blocker_unless_that_word_is_on_the_scale(label, left):
    first = f"{RAISED}\n### {label}\n- **F2**: {RECEIPTS} - `mail.py:9`\n"
    assert active(after("All blockers are fixed.", first)) == (0, left, 0)


def test_the_reason_for_a_rating_is_no_other_finding():
    first = (
        f"## Findings\n### F1 [P1] {TITLE}\n- **severity-rationale**: P1 because it loses money\n"
    )
    assert not after("F1 is fixed.", first).doubts


def test_a_sentence_about_two_numbered_findings_is_no_third():
    later = "## The blockers\nFindings 4 and 5 were left as they are, which is fine for nits."
    assert active(read(RAISED, later)) == (0, 1, 0)


@pytest.mark.parametrize(
    ("said", "is_doubted"),
    [
        ("The web cart refuses a second code. The kiosk cart still applies each voucher.", True),
        ("The web cart refuses a second code. A cart can still apply one voucher.", False),
        ("The cart applies one voucher, and the totals still pass.", False),
        ("The kiosk cart still applies each voucher, now one at a time.", False),
        ("The web cart still applies a valid voucher.", False),
        ("The cart refuses a second code. The banner still loads.", False),
    ],
)
def test_half_a_fix_may_be_told_in_the_findings_own_words(said, is_doubted):
    first = RAISED + "  - Evidence: the web cart and the kiosk cart apply each voucher in turn.\n"
    reading = after(f"| ID | Result | Notes |\n|-|-|-|\n| F1 | Addressed | {said} |", first)
    assert (active(reading), bool(reading.doubts)) == ((0, 0, 0), is_doubted)


@pytest.mark.parametrize(
    ("fields", "left"),
    [
        ({"items": [{"id": "F1", "status": "applied"}]}, 0),
        ({"items": [{"id": "F1", "status": "planned"}]}, 1),
        ({"items": [{"id": "F1"}]}, 1),
    ],
)
def test_a_remediation_row_may_list_its_fixes(fields, left):
    assert active(read(RAISED, rows=[ONE, {"type": "remediation"} | fields])) == (0, left, 0)


@pytest.mark.parametrize(
    ("later", "left"),
    [
        ("### F1\nFixed in `3fa81c2`. A second code is refused.", 0),
        ("## Follow-up on the first pass\nF1 is fixed.", 0),
        (f"## P1\n- **F1 {TITLE}. RESOLVED.**", 0),
        ("### F1\nAddressed in part.", 1),
        ("F1 was fixed in iteration 2 and then lost in a merge.", 1),
        ("### F1\nInvalid, expired or revoked codes are accepted.", 1),
        ("### F1\nFixed in 2.31.0 upstream.", 1),
        ("### F1\nFixed amounts are taken off twice.", 1),
        ("## Earlier blockers\n**F1 [P1] — verified fixed.** A second code is refused.", 0),
    ],
)
def test_a_recheck_may_open_with_the_status(later, left):
    assert active(read(RAISED, later)) == (0, left, 0)


@pytest.mark.parametrize(
    "later",
    [
        "## What remains\n- F1 (P1): there is no new commit, and `cart.py:40` behaves as before.",
        "## Status\n- ID: F1\n  Severity: P1\n  Status: Open\n  Verification: No commit has come.",
    ],
)
def test_a_remark_on_an_open_finding_is_not_another(later):
    assert active(read(RAISED, later, rows=[ONE, ONE | {"iteration": 2}])) == (0, 1, 0)


def test_an_id_may_end_in_a_letter():
    first = f"## Findings\n### PAY-A: {TITLE}\n- Severity: P1\n"
    assert active(read(first, "PAY-A is fixed.")) == (0, 0, 0)
    (port,) = read("## P1\n- USB-C ports lose power in sleep - `usb.c:4`").findings
    assert (port.title, port.aliases) == ("USB-C ports lose power in sleep", ())


@pytest.mark.parametrize(
    "item",
    [
        f"1. **F1 - {TITLE}** (P1, `shop/checkout/cart.py:31`). Each code is applied.",
        f"- **F1** (P1) `shop/checkout/cart.py:31`. {TITLE}. Each code is applied.",
    ],
)
def test_a_severity_and_a_place_may_stand_together(item):
    (found,) = read(f"## Findings\n{item}").findings
    assert (found.severity, found.title, found.line) == ("P1", TITLE, 31)


def test_the_verdict_line_is_no_item_of_the_list_above_it():
    assert active(read(f"## Findings{MINOR}\nReview verdict: PASS")) == (0, 0, 1)
    assert active(read("## Minor\n**F9 [P2] The banner blurs.**\n\nReview verdict: PASS"))[2] == 1


@pytest.mark.parametrize(
    "said",
    ["All P2 findings are fixed and the P1 is next.", "All issues are fixed and one P1 is left."],
)
def test_all_does_not_cover_what_the_next_clause_names(said):
    assert report(f"{RAISED}{MINOR}\n## Update\n{said}").verdict == "CONDITIONAL"
