"""A later pass may tell of a fix in its own words, if the run's last word agrees."""

import pytest

from tests.reading.support import active, counts, read, row
from tests.reading.test_earned import CLOSING, NONE, ONE, RAISED, TITLE, ZERO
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
    "- [x] F1: a second code is refused",
    f"## Verification\n- [x] **{TITLE}** (P1, round 1). A second code is refused.",
    "| Finding | How I checked | Result |\n|-|-|-|\n| F1 | Sent two codes | PASS |",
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
        "- [ ] Coupon stacking is fixed.",
        "We should refuse a second code, which resolves F1.",
        "- F1: verified",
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
        ("Coupons can be stacked no more.\n\nReceipts omit the delivery address: deferred.", 1),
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
def test_a_list_of_what_is_open_is_one_of_what_remains_if_the_pass_tells_of_a_fix(listing, fields):
    rows = [row(1), row(2, findings=[], **fields), CLOSING | {"activeP2": 1}]
    for said, left in (("With the patch a second code is refused.", 0), ("I read the docs.", 1)):
        assert active(read(RAISED + MINOR, f"{said}\n\n{listing}", rows=rows)) == (0, left, 1)


def test_a_rows_summary_may_open_with_a_fix():
    for summary, left in (("F1 fixed and verified; nothing new", 0), ("F1 fixed in part", 1)):
        rows = [ONE, ZERO | {"summary": summary}, CLOSING]
        assert active(read(RAISED, NONE, rows=rows)) == (0, left, 0)


def test_a_sentence_about_two_numbered_findings_is_no_third():
    later = "## The blockers\nFindings 4 and 5 were left as they are, which is fine for nits."
    assert active(read(RAISED, later)) == (0, 1, 0)


def test_a_final_report_may_close_a_finding_by_its_title():
    fixed = {"review-report.md": f"## Fixed during review\n1. [P1] {TITLE}.\n"}
    assert active(after(NONE, NO_IDS, **fixed)) == (0, 1, 1)


@pytest.mark.parametrize(
    ("said", "is_doubted"),
    [
        ("The web cart refuses a second code. The kiosk cart still applies each voucher.", True),
        ("The web cart refuses a second code. A cart can still apply one voucher.", False),
        ("The cart applies one voucher, and the totals still pass.", False),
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
        ({"addresses": ["F1"]}, 0),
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
        "## Open at the end\n- F1 (P1): gift vouchers are not refused.",
        "## Status\n- ID: F1\n  Severity: P1\n  Status: Open\n  Verification: No commit has come.",
    ],
)
def test_a_remark_on_an_open_finding_is_not_another(later):
    assert active(read(RAISED, later, rows=[ONE, ONE | {"iteration": 2}])) == (0, 1, 0)


def test_an_id_may_end_in_a_letter():
    first = f"## Findings\n### CART-A: {TITLE}\n- Severity: P1\n"
    assert active(read(first, "CART-A is fixed.")) == (0, 0, 0)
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
