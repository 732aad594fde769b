"""A plain report over its life: piped in, saved oddly, edited, ruled on and overwritten."""

import pytest

import loopledger
from tests.reading.test_reports import A, C, report
from tests.support import Shell, write_tree

BAD = f"## Findings\n\n### [Critical] {A}\nAnyone can call it.\n\n### [Low] {C}\nSee it.\n"
GOOD = "# Review\n\nNo issues found.\n"


@pytest.fixture
def save(ledger, tmp_path):
    def imported(text):
        loopledger.import_paths(ledger, write_tree(tmp_path, {"r.md": text}) / "r.md", name="r")
        return loopledger.read(ledger, "r").status()

    return imported


@pytest.mark.parametrize(
    "printed",
    [
        "Warning: the model is deprecated\nError: 401 Unauthorized",
        "[INFO] Starting the review\nConnection refused",
        "fatal: ambiguous argument 'origin/main': unknown revision",
    ],
)
def test_what_a_failed_command_printed_is_no_result(printed):
    assert report(printed).verdict == "UNKNOWN"


@pytest.mark.parametrize(
    "text", [f"Warning: {C} at help.py:2", f"## Findings\nWarning: {C}", f"**Warning:** {C}"]
)
def test_a_warning_that_is_listed_or_cites_code_is_a_result(text):
    assert (report(text).verdict, report(text).active["P2"]) == ("PASS", 1)


def test_another_encoding_is_a_doubt_at_its_line_until_it_is_saved_again(save):
    text = f"## Bajo\n- {C}\n\n## Crítico\n- {A}\n"
    unread = [
        d for d in save(text.encode("latin-1"))["doubt_details"] if d["sort"] == "unread_file"
    ]
    assert [doubt["source"]["line"] for doubt in unread] == [4]
    status = save(text)
    assert (status["verdict"], status["doubts"]) == ("FAIL", [])


def test_rating_the_findings_lifts_the_doubt(save):
    assert save(f"# Review\n\n## Findings\n\n- {C} (`help.py:2`)\n")["verdict"] == "UNKNOWN"
    assert save(f"# Review\n\n## Findings\n\n- [P2] {C} (`help.py:2`)\n")["verdict"] == "PASS"


@pytest.mark.parametrize(
    ("added", "verdict"),
    [
        ("Checked again in March: still present.", "FAIL"),
        ("**Status:** Reopened", "FAIL"),
        ("The fix persists the owner, also of partial refunds.", "PASS"),
        ("It has not been reintroduced.", "PASS"),
    ],
)
def test_a_resolved_finding_is_raised_again_by_a_line_that_says_so(ledger, save, added, verdict):
    save(BAD)
    blocker = report(BAD).findings[0].id
    loopledger.resolve(ledger, "r", blocker, reason="Fixed")
    assert save(BAD.replace("call it.\n", f"call it.\n{added}\n"))["verdict"] == verdict
    if verdict == "FAIL":
        loopledger.resolve(ledger, "r", blocker, reason="Fixed for good")
        assert loopledger.read(ledger, "r").status()["verdict"] == "PASS"


def test_a_dismissal_does_not_cover_the_next_reviews_verdict(ledger, save):
    review = "## {0}\n\n- [Low] {0} is slow\n\nSee {0}.\n\nVerdict: REQUEST CHANGES\n".format
    for subject in ("The export", "The migration"):
        [doubt] = save(review(subject))["doubt_details"]
        loopledger.dismiss(ledger, "r", doubt["id"], reason="Only nits")
        assert save(review(subject) + "\nThanks.\n")["verdict"] == "PASS"


def test_the_same_words_in_two_places_are_two_doubts(ledger, save):
    text = "## Demo\n\nThis is a critical issue.\n\n## Payments\n\nThis is a critical issue.\n"
    first, second = save(text)["doubt_details"]
    loopledger.dismiss(ledger, "r", first["id"], reason="It is a demo")
    assert loopledger.read(ledger, "r").status()["doubts"] == [second["message"]]


def test_status_says_why_a_clean_report_still_fails(sh):
    for text in (BAD, GOOD):
        sh.run("import", "-", "--name", "r", stdin=text)
    assert "earlier version of the file" in sh.run("status", "r").stdout


def test_a_path_means_the_run_of_that_file(sh):
    write_tree(sh.folder, {"REVIEW.md": GOOD, "api/REVIEW.md": BAD})
    sh.run("import", "REVIEW.md", "api/REVIEW.md")
    below = Shell(sh.folder / "api", sh.location)
    assert "Give ./REVIEW.md" in below.run("status", "REVIEW.md", code=2).stderr
    assert below.json("status", "./REVIEW.md")["run"] == "api/REVIEW.md"
    assert sh.json("status", "REVIEW.md")["run"] == "REVIEW.md"


def test_a_report_that_rates_nothing_is_no_log():
    assert report(f"## Resolved findings\n### 1. {A}\nThe check is in.").verdict == "PASS"


def test_a_fatal_finding_beside_others_is_no_log():
    assert report(f"Critical: {A}\n\nFatal: the migration drops the table").active["P0"] == 2


def test_a_rated_finding_excuses_no_other_of_its_title():
    rated = "- **[Low] Missing input validation**: `help.py:2` takes an empty string."
    other = "- **Missing input validation**: `upload.py:40` allows command injection."
    assert report(f"{rated}\n{other}").verdict == "UNKNOWN"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("Still present in March.", "FAIL"),
        ("**Status:** Unresolved", "FAIL"),
        ("**状态:** 未修复", "FAIL"),
        ("The cause was an unresolved promise.", "PASS"),
    ],
)
def test_a_line_at_the_end_may_raise_a_resolved_finding_again(ledger, save, line, expected):
    text = f"## Findings\n\n### [Critical] {A}\nAnyone can call it.\n"
    save(text)
    loopledger.resolve(ledger, "r", report(text).findings[0].id, reason="Fixed")
    assert save(f"{text}{line}\n")["verdict"] == expected


def test_a_dismissal_of_odd_bytes_outlives_other_edits(ledger, save):
    text = GOOD.encode() + b"It\x92s neat.\n"
    [doubt] = save(text)["doubt_details"]
    loopledger.dismiss(ledger, "r", doubt["id"], reason="It is an apostrophe")
    assert save(text + b"Thanks.\n")["verdict"] == "PASS"


UNLIKE = "Tokens of deleted users still open the admin API"


@pytest.mark.parametrize(
    ("text", "doubted"),
    [
        (f"{BAD}\n## Summary\n- [Critical] {UNLIKE}\n", True),
        (f"{BAD}\n## Strengths\n- [High] {UNLIKE}\n", True),
        (BAD.replace("it.\n", f"it.\n- [High] `auth.py:31`: {UNLIKE}\n", 1), True),
        (f"{BAD}\n## Summary\n- [Critical] {A}\n\nOne critical bug. Do not merge.\n", False),
        (BAD.replace("it.\n", "it.\n- Final severity: P0, since no login is asked\n", 1), False),
    ],
)
@pytest.mark.parametrize("ruling", ["resolve", "dismiss", "rerate"])
def test_a_blocker_that_is_ruled_off_covers_no_other(ledger, save, text, doubted, ruling):
    assert save(text)["doubts"] == []
    (blocker,) = (one for one in loopledger.findings(ledger, "r") if one["severity"] != "P2")
    lowered = {"severity": "P2"} if ruling == "rerate" else {}
    getattr(loopledger, ruling)(ledger, "r", blocker["id"], reason="Seen", **lowered)
    status = loopledger.read(ledger, "r").status()
    assert status["verdict"] == ("UNKNOWN" if doubted else "PASS")
    assert [UNLIKE in doubt["text"] for doubt in status["doubt_details"]] == [True] * doubted


def test_a_status_that_is_set_back_to_open_undoes_a_resolve(ledger, save):
    text = f"## Findings\n\n### [Critical] {A}\nAnyone can call it.\nStatus: {{}}\n".format
    save(text("Open"))
    [blocker] = report(text("Open")).findings
    loopledger.resolve(ledger, "r", blocker.id, reason="Fixed")
    assert save(text("Fixed"))["verdict"] == "PASS"
    assert save(text("Open"))["verdict"] == "FAIL"
    loopledger.resolve(ledger, "r", blocker.id, reason="Fixed for good")
    assert save(text("Open") + "\nThanks.\n")["verdict"] == "PASS"


def test_a_secret_may_be_taken_out_of_a_title_before_it_is_redacted(ledger, save):
    text = "- [P0] Password {} is in the config (`conf.py:8`)\n".format
    save(text("hunter2xyz"))
    assert save(text("[redacted]"))["active"]["P0"] == 1
    loopledger.redact(ledger, "hunter2xyz", reason="A leak")
    assert loopledger.read(ledger, "r").status()["active"]["P0"] == 1


def test_a_finding_that_a_person_rated_worse_may_be_marked_fixed(ledger, save):
    text = f"## Findings\n### [P2] F1: {A}\nAnyone can call it.\n"
    save(text)
    loopledger.rerate(ledger, "r", "F1", severity="P1", reason="It is public")
    assert save(f"{text}Status: fixed\n")["verdict"] == "PASS"


def test_a_dismissal_at_no_place_covers_no_later_finding_at_one(ledger, save):
    save("### [P1] F1: Missing authorization check\nOn the health page.\n")
    loopledger.dismiss(ledger, "r", "F1", reason="It is public")
    later = "### [P1] F1: Missing authorization check\nFile: admin.py:41\n"
    assert save(later)["verdict"] == "CONDITIONAL"


@pytest.mark.parametrize("edit", ["{}\nThanks for the patch.\n", "# Review\n\n{}"])
def test_an_unrelated_edit_does_not_date_a_closure_after_a_worse_rating(ledger, save, edit):
    text = f"## Findings\n### [P2] F1: {A}\nAnyone can call it.\nStatus: fixed\n"
    save(text)
    loopledger.rerate(ledger, "r", "F1", severity="P0", reason="It is public")
    assert [doubt["sort"] for doubt in save(edit.format(text))["doubt_details"]] == ["lost_rating"]


def levels(ledger):
    return {entry["level"] for entry in loopledger.audit(ledger)}


def test_a_report_may_be_edited_to_agree_with_a_lower_rating(ledger, save):
    save(BAD)
    [blocker] = loopledger.findings(ledger, "r", severity="P0")
    loopledger.rerate(ledger, "r", blocker["id"], severity="P2", reason="Only staff can")
    assert (save(BAD.replace("Critical", "Low"))["verdict"], levels(ledger)) == ("PASS", {"note"})


@pytest.mark.parametrize("fixed", [f"## Resolved\n- {A}", f"- [P0] {A} — FIXED\n  File: pay.py:9"])
def test_an_edit_that_records_a_fix_is_not_accused(ledger, save, fixed):
    save(f"## Findings\n- [P0] {A}\n  File: pay.py:8\n")
    save(f"## Findings\n{fixed}\n")
    assert "critical" not in levels(ledger)
