"""Two findings under one title are two, and the fix of one closes no other."""

import pytest

import loopledger
from tests.merging.builders import item, iteration, review
from tests.reading.support import LOG, read, row
from tests.reading.test_reports import report
from tests.support import jsonl, write_tree

TITLE = "The handler trusts the account number in the request"
FIRST, OTHER_FILE, OTHER_LINE = "pay.py:3", "export.py:40", "pay.py:90"


def table(*items):
    rows = (f"| High | `{place}` | {TITLE} | {state} |\n" for place, state in items)
    return "| Severity | File | Issue | Status |\n|---|---|---|---|\n" + "".join(rows)


def bullets(*items):
    return "".join(f"- [High] {TITLE} — `{place}` — {state}\n" for place, state in items)


def headings(*items):
    return "".join(f"### [High] {TITLE}\nFile: {at}\nStatus: {state}\n" for at, state in items)


def open_at(reading):
    return sorted(f"{f.file}:{f.line}" for f in reading.findings if f.status == "active")


forms = pytest.mark.parametrize("form", [table, bullets, headings])
places = pytest.mark.parametrize("second", [OTHER_FILE, OTHER_LINE])


@forms
@places
@pytest.mark.parametrize("states", [("Open", "Open"), ("Fixed", "Open"), ("Open", "Fixed")])
def test_twins_in_a_list_keep_their_own_state_beside_a_summary(form, second, states):
    items = list(zip((FIRST, second), states, strict=True))
    details, summary = f"## Findings\n{form(*items)}\n", f"## Summary\n{table(*items)}\n"
    left = sorted(place for place, state in items if state == "Open")
    for text in (details, details + summary, summary + details):
        assert open_at(report(text)) == left
    rows = [
        {"severity": "P1", "title": TITLE, "file": place, "status": state} for place, state in items
    ]
    assert open_at(read(details, rows=[row(1, findingDetails=rows)])) == left


@forms
@places
@pytest.mark.parametrize("heading", ["Previous findings", "Fixed"])
def test_an_earlier_findings_fix_leaves_its_new_twin_open(form, second, heading):
    fixed = f"## {heading}\n{form((FIRST, 'Fixed'))}\n"
    new = f"## New findings\n{form((second, 'Open'))}\n"
    assert open_at(report(fixed + new)) == open_at(report(new + fixed)) == [second]
    assert len(open_at(read(f"## Findings\n{form((FIRST, 'Open'))}", fixed + new))) == 1


def test_what_is_listed_as_new_after_its_fix_is_open():
    fixed, new = (
        f"## Fixes applied\n- {TITLE} — FIXED\n\n",
        f"## New findings\n- [High] {TITLE}\n\n",
    )
    assert report(fixed + new).verdict == "CONDITIONAL"
    assert report(new + fixed).verdict == "PASS"


def test_a_row_that_resolves_one_id_leaves_open_what_it_lists_under_another():
    first, second = ({"id": alias, "severity": "P1", "title": TITLE} for alias in ("F1", "F2"))
    rows = [
        row(1, findingDetails=[first]),
        row(2, findingDetails=[second], resolvedFindings=["F1"]),
    ]
    assert [finding.status for finding in read(rows=rows).findings].count("active") == 1


def test_twins_with_no_place_differ_by_what_is_said_of_each():
    head = "| Severity | Issue | Detail |\n|---|---|---|\n"
    refund, upload = (
        f"| High | Missing validation | {detail} |\n"
        for detail in ("A refund can be negative", "An upload's name can hold slashes")
    )
    assert report(head + refund + upload).active["P1"] == 2
    assert report(head + refund + refund).active["P1"] == 1


@pytest.mark.parametrize(("query", "status"), [("log", "resolved"), ("search", "active")])
def test_a_title_with_one_word_exchanged_closes_nothing(query, status):
    raised = "## Findings\n- [P1] SQL injection in the login query\n"
    fixed = f"## Findings\n- [P1] SQL injection in the {query} query (FIXED)\n"
    assert read(raised, fixed).findings[0].status == status


@forms
@places
@pytest.mark.parametrize("state", ["Open", "Fixed"])
def test_a_twin_that_is_edited_away_stays_open(ledger, tmp_path, form, second, state):
    for items in ([(FIRST, "Open"), (second, "Open")], [(second, state)]):
        folder = write_tree(tmp_path, {"r.md": f"## Findings\n{form(*items)}"})
        loopledger.import_paths(ledger, folder / "r.md", name="r")
    left = [f for f in loopledger.findings(ledger, "r") if f["status"] == "active"]
    assert {f"{f['file']}:{f['line']}" for f in left} == {FIRST, *[second] * (state == "Open")}


def test_details_that_only_a_summary_rates_do_not_crowd_out_its_other_rows():
    rows = "| A-1 | High | Refunds skip a check | Fixed |\n| A-2 | Low | Help has a typo | Open |\n"
    summary = f"## Overview\n| ID | Severity | Title | Status |\n|---|---|---|---|\n{rows}"
    view = report(f"{summary}\n## A-1 Refunds skip a check\nStatus: fixed\n")
    assert view.active == {"P0": 0, "P1": 0, "P2": 1}


@pytest.mark.parametrize(
    ("alias", "title"), [("F1", "No check"), ("F2", f"{TITLE} body and query")]
)
def test_a_later_row_in_another_file_is_another_finding(alias, title):
    found = {"severity": "P1", "title": title}
    first = found | {"id": "F1", "file": FIRST, "description": "Anyone can list the payments."}
    second = found | {"id": alias, "file": OTHER_FILE, "description": "Exports leak invoices."}
    rows = [row(1, findingDetails=[first]), row(2, findingDetails=[second])]
    assert open_at(read(rows=rows)) == [OTHER_FILE, FIRST]


@pytest.mark.parametrize(
    ("severity", "left"), [("P1", ["export.py"]), ("P0", ["pay.py", "export.py"])]
)
def test_a_record_that_reuses_an_id_closes_the_earlier_unless_it_is_worse(ledger, severity, left):
    review(ledger, "r", item(TITLE, severity, FIRST))
    new = item("An upload can leave its folder", "P1", OTHER_FILE)
    loopledger.append(ledger, "r", iteration(2, new, resolvedFindings=["F1"]))
    assert [one["file"] for one in loopledger.findings(ledger, "r")] == left


def test_a_diff_does_not_pair_a_fixed_finding_with_its_new_twin(ledger):
    loopledger.import_text(ledger, headings((FIRST, "Open")), name="a")
    loopledger.import_text(ledger, headings((FIRST, "Fixed"), (OTHER_LINE, "Open")), name="b")
    changes = loopledger.diff(ledger, "a", "b")
    assert [[one["line"] for one in changes[key]] for key in ("new", "fixed")] == [[90], [3]]


def then_fixed(second, alias="F2", **counted):
    first, later = item(TITLE, file=FIRST), item(TITLE, file=second, alias=alias)
    return (
        iteration(1, first),
        iteration(2, later, **counted),
        iteration(3, resolvedFindings=["F1"]),
    )


@pytest.mark.parametrize("second", [OTHER_LINE, f"legacy/{FIRST}"])
def test_a_later_twin_with_its_own_id_and_place_outlives_the_fix(ledger, second):
    assert open_at(read(rows=then_fixed(second))) == [second]
    loopledger.start(ledger, "review", "r", {"target": "shop"})
    for record in then_fixed(second):
        loopledger.append(ledger, "r", record)
    assert loopledger.read(ledger, "r").status()["active"]["P1"] == 1


@pytest.mark.parametrize(
    "rows",
    [
        then_fixed("pay.py:9"),
        then_fixed(f"/srv/shop/{FIRST}"),
        then_fixed(OTHER_LINE, alias="F1"),
        then_fixed(OTHER_LINE, findingsNew={"P0": 0, "P1": 0, "P2": 0}),
    ],
)
def test_a_finding_that_moved_a_little_kept_its_id_or_is_not_counted_as_new_is_one(rows):
    assert [finding.status for finding in read(rows=rows).findings] == ["resolved"]


@forms
def test_a_list_tells_apart_two_files_of_one_name(form):
    listed = form((FIRST, "Fixed"), (f"legacy/{FIRST}", "Open"))
    assert open_at(report(f"## Findings\n{listed}")) == [f"legacy/{FIRST}"]


def test_a_row_that_repeats_a_resolved_id_does_not_close_its_own_use_of_it():
    first, other = item(TITLE, file=FIRST), item("The export has no limit", file=OTHER_FILE)
    fixed = {"resolvedFindings": ["F1"]}
    rows = [iteration(1, first), iteration(2, **fixed), iteration(3, other, **fixed)]
    assert open_at(read(rows=rows)) == [OTHER_FILE]
    assert open_at(read(rows=[*rows, iteration(4, **fixed)])) == []
    assert open_at(read(rows=[iteration(1, first, **fixed), iteration(2, other, **fixed)])) == []


@pytest.mark.parametrize(("place", "verdict"), [("pay.py:9", "PASS"), (OTHER_LINE, "CONDITIONAL")])
def test_a_dismissal_follows_a_title_into_the_next_session_only_nearby(
    ledger, tmp_path, place, verdict
):
    def session(name, at):
        rows = {"type": "config", "sessionId": name}, iteration(1, item(TITLE, file=at))
        folder = write_tree(tmp_path / "r", {LOG: jsonl(*rows)})
        loopledger.import_paths(ledger, folder, name="r")

    session("monday", FIRST)
    loopledger.dismiss(ledger, "r", "F1", reason="Checked upstream")
    session("friday", place)
    assert loopledger.read(ledger, "r").status()["verdict"] == verdict


@pytest.mark.parametrize("line", ["", " (line 80)"])
def test_a_minor_fix_in_the_same_place_closes_no_blocker(line):
    listed = f"- [High] Refund skips the currency check{line}\n"
    fixed = f"- [Low] Refund log message has a typo{line} — Fixed\n"
    text = f"### shop/refund.py:80\n#### Issues\n{listed}#### Nits\n{fixed}"
    assert report(text).verdict == "CONDITIONAL"


def test_a_fix_may_be_listed_under_the_file_that_it_changed():
    text = f"## Findings\n### pay.py\n- [High] {TITLE}\n## Fixed\n### auth.py\n- {TITLE}\n"
    assert report(text).verdict == "PASS"


REUSED = item("The export has no limit", file=OTHER_FILE)


@pytest.mark.parametrize(
    ("later", "level"),
    [
        (iteration(3, item(TITLE, file=OTHER_LINE, alias="F2")), "warning"),
        (iteration(3, REUSED, resolvedFindings=["F1"]), "warning"),
        (iteration(3, REUSED, fixedFindings=["F1"]), "warning"),
        (iteration(3, REUSED), "critical"),
    ],
)
def test_a_run_is_not_accused_of_what_may_be_what_it_fixed(ledger, tmp_path, later, level):
    fixed = iteration(1, item(TITLE, file=FIRST)), iteration(2, resolvedFindings=["F1"])
    files = {LOG: jsonl(*fixed, later, iteration(4), iteration(5, verdict="PASS"))}
    loopledger.import_paths(ledger, write_tree(tmp_path / "r", files))
    levels = {entry["code"]: entry["level"] for entry in loopledger.audit(ledger)}
    assert levels["verdict_contradicts_findings"] == level
