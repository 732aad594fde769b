"""Reviews as bots post them and as tools print them."""

import json

import pytest

from tests.reading.support import read
from tests.reading.test_reports import A, B, C, report


def thread(*comments):
    return "".join(f"author:\tbot\nassociation:\tnone\n--\n{one}\n--\n" for one in comments)


def titles(view, status="active"):
    return [(f.severity, f.title) for f in view.findings if f.status == status]


@pytest.mark.parametrize("heading", ["Resolved", "Strengths", "Reviewed changes", "Low"])
def test_a_heading_ends_with_its_comment(heading):
    view = report(thread(f"## {heading}\n\nNone.", f"Critical: {A}", f"Thanks, {B.lower()} too."))
    assert titles(view) == [("P0", A)]


def test_a_badge_rates_the_paragraph_below_it():
    badges = (f"![{word}](https://example.com/{word}.svg)" for word in ("high", "medium"))
    text = "".join(f"{badge}\n\n{said}.\n\n" for badge, said in zip(badges, (A, C), strict=True))
    assert titles(report(text)) == [("P1", A), ("P2", C)]


@pytest.mark.parametrize(
    ("note", "status"),
    [
        ("✅ Addressed in commit 6e2d1fa", "resolved"),
        ("✅ Addressed in commits 6e2d1fa to b03c977", "resolved"),
        ("✅ Addressed in commit 6e2d1fa, but only for cards", "active"),
    ],
)
def test_a_bots_note_of_the_commit_that_addressed_it(note, status):
    view = report(f"_🔴 Critical_\n\n**{A}**\n\nAnyone can call it.\n\n{note}\n")
    assert titles(view, status) == [("P0", A)]


def test_a_summarys_rating_of_the_change_is_a_doubt_and_no_finding():
    view = report(f"## Summary\n\n**High Risk**\n\nIt moves the session.\n\n## Low\n- {C}\n")
    assert (view.verdict, titles(view)) == ("UNKNOWN", [("P2", C)])


def test_a_review_that_is_all_json():
    place = {"absolute_file_path": "/shop/pay.py", "line_range": {"start": 4, "end": 6}}
    found = {"title": A, "body": "Anyone can call it.", "priority": 1, "code_location": place}
    (one,) = report(json.dumps({"findings": [found]}, indent=2)).findings
    assert (one.severity, one.file, one.line) == ("P1", "/shop/pay.py", 4)
    assert one.description.startswith(found["body"])


@pytest.mark.parametrize("frame", ["{}", "## Findings\n```json\n{}\n```\n"])
@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    ("rest", "verdict"),
    [({}, "PASS"), ({"blockers": [B]}, "UNKNOWN"), ({"approved": False}, "UNKNOWN")],
)
def test_findings_in_json_do_not_account_for_the_rest_of_it(frame, indent, rest, verdict):
    findings = [
        {"severity": "high", "title": A, "status": "fixed"},
        {"severity": "low", "title": C},
    ]
    text = frame.format(json.dumps({"findings": findings} | rest, indent=indent))
    assert report(text).verdict == verdict


def test_an_audits_number_in_a_final_report_raises_the_alarm():
    assert read("No findings.", **{"review-report.md": f"[H-01] {A}\n"}).doubts
    assert not read("No findings.", **{"review-report.md": f"[L-01] {C}\n"}).doubts


def test_a_doubt_quotes_the_words_that_raised_it():
    text = "Counts: **0 P0, 1 P2**. The handlers and their tests were all read with care. "
    (doubt,) = report(text + "There is one P0 in the refund path.").doubts
    assert "one P0 in the refund path" in doubt.message


@pytest.mark.parametrize(
    ("heading", "severity"),
    [
        ("🟡 Should fix before merge", "P1"),
        ("Should fix", "P2"),
        ("Low (should fix before 2.0)", "P2"),
    ],
)
def test_what_should_be_fixed_before_the_merge_holds_it_up(heading, severity):
    assert titles(report(f"## {heading}\n\n- **{A}**\n")) == [(severity, A)]


def test_a_fix_under_another_title_closes_nothing():
    other = "**Rename the helper**\n\n✅ Addressed in commit 6e2d1fa"
    assert titles(report(f"### [Critical] {A}\nAnyone can call it.\n\n{other}\n")) == [("P0", A)]
