"""How a later pass rechecks a finding: what closes it, what doubts its fix, and what is new."""

import pytest

from tests.reading.support import active, counts, read, row
from tests.reading.test_earned import CLOSING, ONE, RAISED, TITLE, ZERO

RECEIPTS = "Receipts omit the delivery address"
MINOR = "\n### P2\n- **F9**: The banner is blurred - `banner.css:2`\n"


def after(later, first=RAISED, closing=CLOSING):
    return read(first, f"# Checking the fix\n\n{later}", rows=[row(1), ZERO, closing])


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
def test_what_only_looks_like_a_fix_closes_nothing(later):
    assert active(after(later)) == (0, 1, 0)


def test_a_blocker_that_is_forgotten_while_another_is_fixed_by_name_stays_open():
    first = f"{RAISED}- **F2**: {RECEIPTS} - `mail.py:9`\n{MINOR}"
    reading = after("F1 is fixed.\n\n## Remaining\n- F9", first, CLOSING | {"activeP2": 1})
    assert [one.aliases for one in reading.findings if one.status == "active"] == [("F2",), ("F9",)]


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
        ("Nothing in the kiosk cart still applies each voucher.", False),
        ("The kiosk cart still rejects each stale voucher.", False),
        ("The web cart still applies a valid voucher.", False),
        ("The cart refuses a second code. The banner still loads.", False),
    ],
)
def test_half_a_fix_may_be_told_in_the_findings_own_words(said, is_doubted):
    first = RAISED + "  - Evidence: the web cart and the kiosk cart apply each voucher in turn.\n"
    reading = after(f"| ID | Result | Notes |\n|-|-|-|\n| F1 | Addressed | {said} |", first)
    assert (active(reading), bool(reading.doubts)) == ((0, 0, 0), is_doubted)


@pytest.mark.parametrize(
    ("later", "left"),
    [
        (f"## P1\n- **F1 {TITLE}. RESOLVED.**", 0),
        ("F1 was fixed in iteration 2 and then lost in a merge.", 1),
    ],
)
def test_a_recheck_may_give_the_status_beside_the_id(later, left):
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
    assert active(after(said, RAISED + MINOR)) == (0, 1, 0)


@pytest.mark.parametrize(
    "said",
    ["All findings are fixed (1 P1 and 1 P2).", "All P2 findings are fixed and all P1s are fixed."],
)
def test_all_may_go_on_to_more_that_is_fixed(said):
    assert active(after(said, RAISED + MINOR)) == (0, 0, 0)


def test_a_ticket_does_not_turn_talk_of_a_minor_finding_against_a_fixed_blocker():
    later = "F1 is fixed.\n\n## F9\nStill present, and tracked as SHOP-2291."
    assert not after(later, RAISED + MINOR).doubts


def test_a_row_may_count_what_is_new_under_that_word():
    assert read(rows=[row(1, new=counts(0, 1))]).unitemised == counts(0, 1)


def test_a_recheck_of_blockers_may_name_one_by_any_id():
    later = "## Earlier blockers\n**B1 [P1] — verified fixed.** A second code is refused."
    assert active(read(RAISED.replace("F1", "B1"), later)) == (0, 0, 0)


@pytest.mark.parametrize(
    ("item", "left"),
    [
        ("F1: no change", 1),
        ("F1 (not yet)", 1),
        ("F1, but only for gift cards", 1),
        ("F1: coupons no longer stack, with no change to the API", 0),
    ],
)
def test_an_item_under_a_heading_of_fixes_may_say_that_it_is_none(item, left):
    assert active(after(f"## Fixed\n- {item}")) == (0, left, 0)
