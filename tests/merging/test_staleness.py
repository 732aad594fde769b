"""Nothing stale passes, and what happens after a run does not accuse it."""

import pytest
from msgspec.structs import replace

import loopledger
from loopledger.importing.importer import Importer
from loopledger.projections.listings import audit_report
from loopledger.projections.markdown import render
from loopledger.projections.site.model import overview_row
from loopledger.reading.replay import Replay
from loopledger.reducers.citations import Citations
from tests.merging.builders import COOKIE, QUERY, item, iteration, only, review, scan, status
from tests.support import jsonl, write_tree

LOG, NARRATIVE = "deep-review-state.jsonl", "iterations/iteration-001.md"
TEXT = f"# Iteration 1\n\n## Findings\n\n### P0\n\n- **F1**: {QUERY} - `db.py:10`\n"
ROW = {"type": "iteration", "iteration": 1, "status": "complete"}


@pytest.fixture
def load(ledger, tmp_path):
    return lambda files: loopledger.import_paths(ledger, write_tree(tmp_path / "r", files))


def config(session):
    return {"type": "config", "mode": "review", "sessionId": session}


def closing(verdict, p0=0, p1=0):
    counts = {"activeP0": p0, "activeP1": p1, "activeP2": 0}
    return {"type": "event", "event": "synthesis_complete", "verdict": verdict, **counts}


def codes(ledger, run="r"):
    return {entry["code"] for entry in loopledger.audit(ledger, run)}


@pytest.mark.parametrize("folder", ["", "lineages/a/"])
def test_a_resolve_outlives_edits_until_the_finding_is_raised_again(ledger, load, folder):
    load({folder + LOG: jsonl(ROW), folder + NARRATIVE: TEXT, "review-report.md": "Verdict: FAIL"})
    loopledger.resolve(ledger, "r", "F1", reason="fixed")
    for opening in ("Draft\n\n", "Final\n"):
        load({folder + NARRATIVE: opening + TEXT})
        assert only(ledger, "r", status=())["status"] == "resolved"
    assert "verdict_contradicts_findings" not in codes(ledger)
    assert status(ledger, "r")["disputed_claim"] is None
    load({folder + LOG: jsonl(ROW, iteration(2, item(QUERY, "P0")))})
    assert status(ledger, "r")["verdict"] == "FAIL"


@pytest.mark.parametrize("again", ["Again\n" + TEXT, TEXT])
def test_a_new_generation_raises_its_findings_anew(ledger, load, again):
    load({LOG: jsonl(config("one"), ROW), NARRATIVE: TEXT})
    loopledger.resolve(ledger, "r", "F1", reason="fixed")
    load({LOG: jsonl(config("two"), ROW), NARRATIVE: again})
    assert status(ledger, "r")["verdict"] == "FAIL"


def test_a_later_ruling_does_not_excuse_a_false_verdict_and_an_earlier_one_informs_it(ledger, load):
    load({LOG: jsonl(iteration(1, item(QUERY, "P0"))), "review-report.md": "Verdict: PASS"})
    assert status(ledger, "r")["disputed_claim"] == "PASS"
    loopledger.resolve(ledger, "r", "F1", reason="fixed")
    assert "verdict_contradicts_findings" in codes(ledger)
    load({"review-report.md": "After the fix\n\nVerdict: PASS"})
    assert "verdict_contradicts_findings" not in codes(ledger)


def test_damage_does_not_mark_an_honest_claim(ledger, load):
    load({LOG: jsonl(iteration(1), closing("PASS"))})
    reading = Replay(ledger).read("r")
    row = overview_row(replace(reading, view=replace(reading.view, has_evidence=False)))
    assert (row.verdict, row.claimed) == ("UNKNOWN", None)


def test_an_older_generation_does_not_replace_a_newer(ledger, load):
    old = jsonl(config("old"), iteration(1))
    new = jsonl(config("new"), iteration(1, item(QUERY, "P1")))
    for log in (old, new, old, new):
        load({LOG: log})
        if log == old and status(ledger, "r")["generation"] == 2:
            assert "generation_stale" in codes(ledger)
            assert only(ledger, "r")["title"] == QUERY
    assert status(ledger, "r")["generation"] == 2
    assert not codes(ledger) & {"generation_stale", "source_rewritten"}
    load({LOG: old + jsonl(iteration(2, item(COOKIE, "P0", "web.py:3", "F2")))})
    assert status(ledger, "r")["active"] == {"P0": 1, "P1": 1, "P2": 0}


def test_a_parent_session_that_is_first_seen_late_wipes_nothing(ledger, load):
    new = jsonl(config("new") | {"parentSessionId": "old"}, iteration(1, item(QUERY, "P0")))
    for log in (new, jsonl(config("old"), iteration(1)), new):
        load({LOG: log})
        assert status(ledger, "r")["verdict"] == "FAIL"


def test_a_gate_fails_only_at_the_severity_that_a_lineage_has_since_reached(ledger):
    loopledger.merge(ledger, review(ledger, "a"), review(ledger, "b"), into="m")
    loopledger.append(ledger, "a", iteration(2))
    assert not loopledger.read(ledger, "m").fails_on("P2")
    loopledger.append(ledger, "b", iteration(2, item(QUERY, "P1")))
    merged = loopledger.read(ledger, "m")
    assert [merged.fails_on(severity) for severity in ("P0", "P1")] == [False, True]
    assert merged.status()["worsened"] == ["b"]
    assert "b got worse" in str(merged)
    assert "b got worse" in loopledger.export_findings(ledger, "m", format="sarif")
    assert "lineage_worsened" in codes(ledger, "m")


def test_new_search_debt_fails_no_gate_but_leaves_no_plain_pass(ledger):
    loopledger.merge(ledger, review(ledger, "a"), review(ledger, "b"), into="m")
    loopledger.append(ledger, "b", iteration(2, searchCoverage={"deferred": ["races"]}))
    merged = loopledger.read(ledger, "m")
    assert (merged.status()["worsened"], merged.fails_on("P1")) == (["b"], False)
    assert "would now be CONDITIONAL" in str(merged)


def fan_out(root, *items):
    return {
        LOG: jsonl(root),
        f"lineages/a/{LOG}": jsonl(iteration(1, *items)),
        f"lineages/b/{LOG}": jsonl(iteration(1)),
    }


@pytest.mark.parametrize(
    ("root", "items", "verdict", "disputed"),
    [
        (closing("PASS"), [], "PASS", None),
        (closing("CONDITIONAL", p1=1), [item(QUERY)], "CONDITIONAL", None),
        (closing("PASS"), [item(QUERY)], "CONDITIONAL", "PASS"),
        (closing("FAIL", p0=1), [], "UNKNOWN", None),
        (closing("FAIL"), [], "UNKNOWN", None),
    ],
)
def test_a_closing_row_at_the_root_is_a_claim(ledger, load, root, items, verdict, disputed):
    load(fan_out(root, *items))
    merged = status(ledger, "r")
    assert (merged["kind"], merged["verdict"]) == ("merge", verdict)
    assert (merged["claimed_verdict"], merged["disputed_claim"]) == (root["verdict"], disputed)
    assert [one["label"] for one in merged["lineages"]] == ["a", "b"]
    assert not any(merged["unitemised"].values())
    assert load({})["appended"] == 0


def test_a_root_log_that_is_pinned_already_is_no_lineage(ledger, load, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(Importer, "take_claims", lambda *_: [])
        load(fan_out(closing("PASS")))
    assert load({})["appended"] == 0
    assert (status(ledger, "r")["run"], status(ledger, "r")["verdict"]) == ("r/lineages", "PASS")
    assert loopledger.merge(ledger, "r/lineages", into="m").status()["verdict"] == "PASS"


def test_a_root_log_that_gains_results_becomes_a_lineage(ledger, load):
    load(fan_out(closing("PASS")))
    load({LOG: jsonl(closing("PASS"), ROW), NARRATIVE: TEXT})
    assert (status(ledger, "r")["verdict"], status(ledger, "r")["missing"]) == ("FAIL", [])


BLOCKED = f"# Review\n\nVerdict: FAIL\n\n- [P0] {QUERY} (`db.py:10`)\n"


@pytest.mark.parametrize(
    "root",
    [
        {"review-report.md": BLOCKED},
        {"review-report.md": BLOCKED.encode("utf-16")},
        {LOG: jsonl(closing("PASS") | {"findings": [f"F3 [P0] {QUERY}"]})},
    ],
)
def test_a_blocker_that_only_the_root_tells_of_is_a_doubt(ledger, load, root):
    load(fan_out(closing("PASS")) | root)
    assert status(ledger, "r")["verdict"] == "UNKNOWN"
    assert codes(ledger) & {"blocker_unplaced", "result_unread"}
    assert loopledger.merge(ledger, "r", into="m").status()["verdict"] == "UNKNOWN"
    doubts = [doubt["id"] for doubt in status(ledger, "r")["doubt_details"]]
    loopledger.dismiss(ledger, "r", *doubts, reason="last month's report")
    assert status(ledger, "r")["verdict"] == "PASS"
    assert loopledger.merge(ledger, "m", into="m", catch_up=True).status()["verdict"] == "PASS"


def test_a_root_that_tells_of_a_lineages_blocker_passes_once_that_is_resolved(ledger, load):
    load(fan_out(closing("FAIL", p0=1), item(QUERY, "P0")) | {"review-report.md": BLOCKED})
    loopledger.resolve(ledger, "r", only(ledger, "r")["id"], reason="fixed")
    assert status(ledger, "r")["verdict"] == "PASS"


def test_one_blocker_does_not_account_for_all_that_the_root_counts(ledger, load):
    load(fan_out(closing("FAIL", p0=1, p1=2), item(QUERY, "P0")))
    loopledger.resolve(ledger, "r", only(ledger, "r")["id"], reason="fixed")
    assert status(ledger, "r")["verdict"] == "UNKNOWN"


@pytest.mark.parametrize(
    ("first", "verdict"),
    [(closing("FAIL", p0=1), "UNKNOWN"), (iteration(1, item(QUERY, "P0")), "FAIL")],
)
def test_rewriting_the_root_withdraws_nothing(ledger, load, first, verdict):
    load(fan_out(first))
    load({LOG: jsonl(closing("PASS"))})
    assert status(ledger, "r")["verdict"] == verdict


def test_a_fan_out_that_is_run_again_is_not_held_to_its_earlier_root(ledger, load):
    lineage, failed = f"lineages/a/{LOG}", closing("FAIL", p0=1)
    first = jsonl(config("one"), iteration(1, item(QUERY, "P0")))
    load({LOG: jsonl(failed), lineage: first, "review-report.md": BLOCKED})
    again = {lineage: jsonl(config("two"), iteration(1)), "review-report.md": "Verdict: PASS"}
    load({LOG: jsonl(failed, closing("PASS")), **again})
    assert status(ledger, "r")["verdict"] == "PASS"


def test_a_closing_row_may_rate_itself(ledger, load):
    load(fan_out(closing("PASS") | {"severity": "info"}))
    assert status(ledger, "r")["verdict"] == "PASS"


def test_a_gate_that_failed_at_the_root_fails_every_merge_around_it(ledger, load):
    gates = {"type": "event", "event": "terminal_gates", "failedRequiredGateIds": ["coverage"]}
    load(fan_out(closing("FAIL")) | {LOG: jsonl(gates, closing("FAIL"))})
    loopledger.merge(ledger, "r", review(ledger, "c"), into="m")
    assert loopledger.merge(ledger, "m", into="all").status()["failed_gates"] == ["coverage"]


def test_a_merge_goes_stale_when_one_in_it_gains_a_blocker_or_takes_a_ruling_back(ledger):
    def is_stale_until_it_catches_up(blamed):
        outer = loopledger.read(ledger, "all")
        assert (outer.status()["worsened"], outer.fails_on("P1")) == ([blamed], True)
        assert loopledger.merge(ledger, "all", into="all", catch_up=True).fails_on("P1")
        assert not loopledger.read(ledger, "all").status()["moved_on"]

    loopledger.merge(ledger, review(ledger, "a"), into="m")
    loopledger.merge(ledger, "m", review(ledger, "c"), into="all")
    loopledger.merge(ledger, "m", review(ledger, "b", item(QUERY)), into="m")
    is_stale_until_it_catches_up("b")
    found = only(ledger, "m")["id"]
    loopledger.resolve(ledger, "m", found, reason="fixed")
    assert not loopledger.merge(ledger, "all", into="all", catch_up=True).fails_on("P1")
    loopledger.resolve(ledger, "m", found, reason="it is back", undo=True)
    loopledger.retract(ledger, "m", reason="superseded")
    is_stale_until_it_catches_up("m")


def test_an_audit_of_all_runs_starts_with_the_worst_and_keeps_notes_back():
    entries = [
        {"run": f"run-{level}", "code": "c", "level": level, "message": "m", "sources": []}
        for level in ("note", "warning", "critical")
    ]
    text = render(audit_report(entries, with_summary=True, with_notes=False))
    assert text.index("run-critical") < text.index("run-warning")
    assert "run-note" not in text
    assert "Notes not shown: 1" in text
    summary = audit_report(entries, with_summary=True, with_notes=False).blocks[0]
    assert summary.rows == [("c", "critical", 1, 1), ("c", "warning", 1, 1)]


def test_a_ruling_on_a_scan_outlives_a_better_title_and_a_longer_path(ledger, tmp_path):
    run = scan(ledger, tmp_path / "a.sarif", (QUERY, 3, "x"), (COOKIE, 9, "y"), indent=None)
    found = Replay(ledger).read(run).view.findings
    reread = [replace(one, title=one.title.upper(), file=f"src/{one.file}") for one in found]
    assert [Citations(reread).find(Citations(found).cite(index)) for index in (0, 1)] == [0, 1]


REPORT = (
    f"# Review\n\nOf teh shop.\n\n## Findings\n\n### 1. [P1] {QUERY}\n\n`db.py:10` joins it.\n\n"
    f"### 2. [P2] {COOKIE}\n\n`web.py:3` sets it.\n"
)


@pytest.fixture
def edit(ledger, tmp_path):
    def imported(text):
        loopledger.import_paths(ledger, write_tree(tmp_path, {"R.md": text}) / "R.md", name="r")
        return status(ledger, "r")["verdict"]

    imported(REPORT)
    return imported


def test_a_report_may_be_edited_but_may_not_lose_a_finding(ledger, edit):
    assert edit(REPORT.replace("teh", "the")) == "CONDITIONAL"
    assert "source_rewritten" not in codes(ledger)
    assert edit("# Review\n\nNo findings.\n") == "CONDITIONAL"
    assert "source_rewritten" in codes(ledger)


@pytest.mark.parametrize("mark", [" (FIXED)", " - FIXED", " ✅ Fixed", "\n\nStatus: fixed"])
def test_a_finding_that_was_marked_fixed_may_be_tidied_away(ledger, edit, mark):
    assert edit(REPORT.replace(QUERY, QUERY + mark)) == "PASS"
    assert edit(REPORT[: REPORT.index("### 1")] + REPORT[REPORT.index("### 2") :]) == "PASS"
    assert only(ledger, "r", status=["resolved"])["title"] == QUERY
    assert "source_rewritten" not in codes(ledger)


def test_a_resolve_outlives_new_numbers_and_a_visit_to_an_old_copy(ledger, edit):
    loopledger.resolve(ledger, "r", loopledger.findings(ledger, "r")[0]["id"], reason="fixed")
    renumbered = REPORT.replace("### 2.", "### 3.").replace("### 1.", "### 2.")
    assert edit(renumbered) == "PASS"
    assert [edit(text) for text in (REPORT, renumbered)] == ["PASS", "PASS"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("### 1.", "#### 1."),
        (f"[P1] {QUERY}", f"**[P1] {QUERY}**"),
        (QUERY, f"{QUERY}."),
    ],
)
def test_a_resolve_outlives_new_layout(ledger, edit, before, after):
    loopledger.resolve(ledger, "r", loopledger.findings(ledger, "r")[0]["id"], reason="fixed")
    assert edit(REPORT.replace(before, after, 1)) == "PASS"
    assert "source_rewritten" not in codes(ledger)


@pytest.mark.parametrize("change", [("concatenation", "konkatenation"), ("db.py:10", "db.py:14")])
def test_a_corrected_line_or_title_may_be_another_finding_but_is_no_loss(ledger, edit, change):
    edit(REPORT.replace(*change))
    assert status(ledger, "r")["active"]["P1"] == 2
    assert levels(ledger, "source_rewritten") == ["warning"]


@pytest.mark.parametrize(
    "versions",
    [
        [f"{REPORT}\n## Recheck\n\n- {QUERY}: still present\n"],
        ["# Review\n\nNo findings.\n", REPORT],
    ],
)
def test_a_finding_that_comes_back_undoes_a_resolve(ledger, edit, versions):
    loopledger.resolve(ledger, "r", loopledger.findings(ledger, "r")[0]["id"], reason="fixed")
    assert [*map(edit, versions)][-1] == "CONDITIONAL"


def test_a_recheck_of_another_finding_undoes_no_resolve(ledger, edit):
    loopledger.resolve(ledger, "r", loopledger.findings(ledger, "r")[0]["id"], reason="fixed")
    assert edit(f"{REPORT}\n## Recheck\n\n- {QUERY}: fixed. Cookie: still present\n") == "PASS"


def levels(ledger, code):
    return [entry["level"] for entry in loopledger.audit(ledger, "r") if entry["code"] == code]


def test_a_report_may_leave_out_what_a_person_has_closed(ledger, edit):
    edit("# Review\n\nNo findings.\n")
    for finding in loopledger.findings(ledger, "r"):
        assert levels(ledger, "source_rewritten") == ["critical"]
        loopledger.resolve(ledger, "r", finding["id"], reason="fixed")
    assert levels(ledger, "source_rewritten") == ["note"]


@pytest.mark.parametrize(("day", "verdict"), [("01", "FAIL"), ("03", "PASS"), ("unknown", "PASS")])
def test_an_unseen_lower_generation_is_older_if_it_began_earlier(ledger, load, day, verdict):
    second = config("b") | {"generation": 2, "timestamp": "2026-05-02T08:00:00Z"}
    first = config("a") | {"generation": 1, "timestamp": f"2026-05-{day}T08:00:00Z"}
    load({LOG: jsonl(second, iteration(1, item(QUERY, "P0")))})
    load({LOG: jsonl(first, iteration(1))})
    assert status(ledger, "r")["verdict"] == verdict


@pytest.mark.parametrize(
    "withdrawal",
    [{"resolvedFindings": ["F1"]}, {"adjudications": [{"findingId": "F1", "finalSeverity": "P2"}]}],
)
def test_an_older_copy_does_not_withdraw_what_was_raised_again(ledger, load, withdrawal):
    old = jsonl(iteration(1, item(QUERY, "P0")), iteration(2, **withdrawal))
    new = old + jsonl(iteration(3, item(QUERY, "P0")))
    for log, verdict in ((old, "PASS"), (new, "FAIL"), (old, "FAIL")):
        load({LOG: log})
        assert status(ledger, "r")["verdict"] == verdict


def test_other_line_endings_are_no_rewrite(ledger, load):
    log = jsonl(iteration(1), closing("PASS"))
    for written in (log, log.replace("\n", "\r\n"), log):
        load({LOG: written})
    assert "source_rewritten" not in codes(ledger)


@pytest.mark.parametrize(("end", "level"), [([], "warning"), ([closing("PASS")], "critical")])
def test_a_report_from_before_a_resume_is_no_false_claim(ledger, load, end, level):
    resumed, found = {"type": "event", "event": "resumed"}, iteration(2, item(QUERY, "P0"))
    registry = '{"verdict": "PASS", "openFindings": []}'
    files = {"review-report.md": "Verdict: PASS", "deep-review-findings-registry.json": registry}
    load(files | {LOG: jsonl(iteration(1), closing("PASS"), resumed, found, *end)})
    assert levels(ledger, "verdict_contradicts_findings") == [level]
    assert levels(ledger, "registry_disagrees") == [level]


@pytest.mark.parametrize(("label", "verdict"), [("c", "FAIL"), ("_archive", "PASS")])
def test_a_lineage_that_is_imported_alone_joins_its_fan_out(ledger, load, tmp_path, label, verdict):
    load(fan_out(closing("PASS")))
    late = write_tree(
        tmp_path / "r/lineages" / label, {LOG: jsonl(iteration(1, item(QUERY, "P0")))}
    )
    loopledger.import_paths(ledger, late)
    assert status(ledger, "r")["verdict"] == verdict
    assert load({})["appended"] == 0


def test_a_root_that_alone_says_fail_is_a_doubt_and_no_missing_lineage(ledger, load):
    load(fan_out(closing("FAIL")))
    (doubt,) = status(ledger, "r")["doubt_details"]
    assert (doubt["source"]["path"], "lineage_missing" in codes(ledger)) == (LOG, False)
    loopledger.dismiss(ledger, "r", doubt["id"], reason="the row is wrong")
    assert status(ledger, "r")["verdict"] == "PASS"


def test_a_file_is_not_gated_by_the_run_of_its_namesake(sh):
    write_tree(sh.folder, {"docs/R.md": "No findings.\n"})
    sh.run("import", "docs/R.md")
    sh.run("status", "R.md", "--fail-on", "P1")
    write_tree(sh.folder, {"R.md": REPORT})
    assert "never imported" in sh.run("status", "R.md", "--fail-on", "P1", code=2).stderr


def test_rerating_a_closed_finding_says_that_it_stays_closed(ledger):
    review(ledger, "a", item(QUERY))
    assert not loopledger.rerate(ledger, "a", "F1", severity="P2", reason="rare").get("warnings")
    loopledger.dismiss(ledger, "a", "F1", reason="wrong")
    receipt = loopledger.rerate(ledger, "a", "F1", severity="P0", reason="real after all")
    assert "stays dismissed" in receipt["warnings"][0]


@pytest.mark.parametrize("before", [closing("PASS", p0=1), closing("PASS")])
def test_a_resume_excuses_no_blocker_that_was_there_before(ledger, load, before):
    resumed = {"type": "event", "event": "resumed"}
    log = jsonl(iteration(1, item(QUERY, "P0")), before, resumed, iteration(2))
    load({LOG: log, "review-report.md": "Verdict: PASS"})
    assert levels(ledger, "verdict_contradicts_findings") == ["critical"]


def test_a_worse_rating_that_loses_its_finding_is_a_doubt(ledger):
    review(ledger, "r", item(QUERY, "P2"))
    loopledger.rerate(ledger, "r", "F1", severity="P0", reason="it is public")
    refined = item("Search joins its words to the SQL", "P2", "db.py:40", "F2", refines="F1")
    loopledger.append(ledger, "r", iteration(2, refined))
    (doubt,) = status(ledger, "r")["doubt_details"]
    assert (doubt["sort"], status(ledger, "r")["verdict"]) == ("lost_rating", "UNKNOWN")
    loopledger.rerate(ledger, "r", "F2", severity="P0", reason="it is public")
    loopledger.dismiss(ledger, "r", doubt["id"], reason="rated again")
    assert (status(ledger, "r")["verdict"], status(ledger, "r")["doubts"]) == ("FAIL", [])


@pytest.mark.parametrize("severity", ["P0", "P2"])
def test_an_adjudication_at_p0_undoes_a_resolve(ledger, severity):
    review(ledger, "r", item(QUERY, severity))
    loopledger.resolve(ledger, "r", "F1", reason="fixed")
    told = ("claim", "counterevidenceSought", "alternativeExplanation", "downgradeTrigger")
    upheld = {"type": "adjudication", "findingId": "F1", "finalSeverity": "P0", "confidence": 0.9}
    upheld |= dict.fromkeys(told, "Looked again") | {"evidenceRefs": ["db.py:10"]}
    loopledger.append(ledger, "r", upheld)
    assert status(ledger, "r")["verdict"] == "FAIL"


@pytest.mark.parametrize(
    ("said", "verdict"),
    [
        ("F1 is not fixed: still reproducible.", "FAIL"),
        (f"F1 ({QUERY}) is still present.", "FAIL"),
        ("F1 is still fixed.", "PASS"),
    ],
)
def test_a_narrative_that_says_the_fix_failed_undoes_a_resolve(ledger, said, verdict):
    review(ledger, "r", item(QUERY, "P0"))
    loopledger.resolve(ledger, "r", "F1", reason="fixed")
    loopledger.append(ledger, "r", iteration(2), narrative=said)
    assert status(ledger, "r")["verdict"] == verdict


@pytest.mark.parametrize("is_closed_first", [True, False])
def test_a_worse_rating_is_not_lost_to_an_earlier_closure(ledger, is_closed_first):
    review(ledger, "r", item(QUERY, "P2"))
    acts = [
        lambda: loopledger.rerate(ledger, "r", "F1", severity="P0", reason="it is public"),
        lambda: loopledger.append(ledger, "r", iteration(2, resolvedFindings=["F1"])),
    ]
    for act in acts[::-1] if is_closed_first else acts:
        act()
    assert status(ledger, "r")["verdict"] == ("UNKNOWN" if is_closed_first else "PASS")


def refuse(ledger, record):
    loopledger.pause(ledger, "r")
    with pytest.raises(loopledger.Refused):
        loopledger.append(ledger, "r", record)
    loopledger.resume(ledger, "r")


def test_a_refused_repetition_of_a_resolved_blocker_is_a_doubt(ledger):
    review(ledger, "r", item(QUERY, "P0"))
    loopledger.resolve(ledger, "r", "F1", reason="fixed")
    refuse(ledger, iteration(2, item(QUERY, "P0")))
    assert status(ledger, "r")["verdict"] == "UNKNOWN"
    loopledger.append(ledger, "r", iteration(2, item(QUERY, "P0")))
    loopledger.append(ledger, "r", iteration(3, resolvedFindings=["F1"]))
    assert status(ledger, "r")["verdict"] == "PASS"


@pytest.mark.parametrize(
    ("twins", "verdict"), [([], "PASS"), ([item(QUERY, "P0", "db.py:300")], "UNKNOWN")]
)
def test_a_resent_blocker_may_be_reworded_but_stands_for_one_only(ledger, twins, verdict):
    review(ledger, "r")
    refuse(ledger, iteration(2, item(QUERY, "P0"), *twins))
    title = QUERY if twins else f"{QUERY} in the search of open orders"
    loopledger.append(ledger, "r", iteration(2, item(title, "P0")))
    loopledger.resolve(ledger, "r", only(ledger, "r")["id"], reason="fixed")
    assert status(ledger, "r")["verdict"] == verdict


def test_a_refinement_elsewhere_has_its_own_snippet(ledger):
    review(ledger, "r", item(QUERY, snippet="sql = a + b"))
    moved = item(QUERY, "P1", "db.py:40", "F2", refines="F1", snippet="run(sql)")
    loopledger.append(ledger, "r", iteration(2, moved))
    assert only(ledger, "r")["snippet"] == "run(sql)"


def test_editing_a_note_lifts_no_doubt(ledger, load):
    load({LOG: jsonl(iteration(1)), "notes.md": "Refunds\n\nRisk: Critical\n"})
    load({"notes.md": "Refunds\n"})
    assert status(ledger, "r")["verdict"] == "UNKNOWN"


def test_a_root_is_not_accused_of_what_a_later_lineage_finds(ledger, load):
    load(fan_out(closing("PASS")))
    load({f"lineages/c/{LOG}": jsonl(iteration(1, item(QUERY, "P0")))})
    assert levels(ledger, "verdict_contradicts_findings") == ["warning"]


def test_a_lineage_that_is_run_again_leaves_none_missing(ledger, load):
    lineage = f"lineages/a/{LOG}"
    first = jsonl(config("one"), iteration(1, item(QUERY, "P0")))
    load({LOG: jsonl(closing("FAIL", p0=1)), lineage: first})
    load({lineage: jsonl(config("two"), iteration(1))})
    assert (status(ledger, "r")["verdict"], status(ledger, "r")["missing"]) == ("UNKNOWN", [])


def test_a_refused_blocker_is_not_its_accepted_neighbour(ledger):
    review(ledger, "r")
    refuse(ledger, iteration(2, item("Missing auth check on refunds", "P0")))
    loopledger.append(ledger, "r", iteration(2, item("Missing auth check on exports", "P0")))
    assert [doubt["sort"] for doubt in status(ledger, "r")["doubt_details"]] == ["refused_blocker"]


def test_refused_twins_may_be_resent_under_other_ids(ledger):
    review(ledger, "r")
    refuse(ledger, iteration(2, item(QUERY), item(QUERY, file="db.py:300")))
    loopledger.append(ledger, "r", iteration(2, item(QUERY), item(QUERY, "P1", "db.py:300", "F2")))
    assert status(ledger, "r")["doubts"] == []


def test_a_later_lineage_does_not_excuse_what_the_root_hid_before(ledger, load):
    load(fan_out(closing("PASS"), item(COOKIE, "P1", "web.py:3")))
    load({f"lineages/c/{LOG}": jsonl(iteration(1, item(QUERY, "P0")))})
    assert levels(ledger, "verdict_contradicts_findings") == ["critical"]


def test_a_diff_fails_on_a_merge_whose_lineage_has_traded_one_blocker_for_another(ledger):
    for run in ("before", "a"):
        review(ledger, run, item(QUERY))
    loopledger.merge(ledger, "a", into="m")
    loopledger.append(ledger, "a", iteration(2))
    assert not loopledger.diff(ledger, "before", "m", fail_on="P1")["failures"]
    other = item(COOKIE, file="web.py:3", alias="F2")
    loopledger.append(ledger, "a", iteration(3, other, resolvedFindings=["F1"]))
    [failure] = loopledger.diff(ledger, "before", "m", fail_on="P1")["failures"]
    assert failure.startswith("a got worse")


def test_a_diff_fails_on_a_merge_when_one_in_it_gains_a_blocker(ledger):
    loopledger.merge(ledger, review(ledger, "a"), into="inner")
    loopledger.merge(ledger, "inner", review(ledger, "b"), into="m")
    loopledger.merge(ledger, "inner", review(ledger, "c", item(QUERY)), into="inner")
    [failure] = loopledger.diff(ledger, "a", "m", fail_on="P1")["failures"]
    assert failure.startswith("c got worse")


def test_a_diff_fails_on_a_merge_whose_lineage_has_since_failed_a_gate(ledger):
    loopledger.merge(ledger, review(ledger, "a"), into="m")
    loopledger.close(ledger, "a")
    [failure] = loopledger.diff(ledger, review(ledger, "before"), "m", fail_on="P1")["failures"]
    assert failure.startswith("a got worse")


def test_the_findings_of_all_runs_hold_what_only_a_merge_does(ledger):
    loopledger.merge(ledger, review(ledger, "a", item(QUERY, "P2")), into="m")
    assert [one["run"] for one in loopledger.findings(ledger)] == ["a"]
    loopledger.rerate(ledger, "m", only(ledger, "m")["id"], severity="P0", reason="It is public")
    assert [one["run"] for one in loopledger.findings(ledger, severity="P0")] == ["m"]


def test_the_findings_of_all_runs_warn_of_a_fan_outs_own_doubt(ledger, tmp_path):
    files = {f"lineages/a/{LOG}": jsonl(config("a"), iteration(1))}
    files["review-report.md"] = f"- [P0] {QUERY}"
    loopledger.import_paths(ledger, write_tree(tmp_path / "f", files))
    assert "speaks of a P0" in loopledger.export_findings(ledger, format="markdown")


def test_a_comment_says_what_a_pass_rests_on(ledger):
    loopledger.dismiss(ledger, review(ledger, "r", item(QUERY)), "F1", reason="It is private")
    assert "1 dismissed P1" in loopledger.export_findings(ledger, "r", format="markdown")
    assert "1 dismissed P1" in loopledger.export_diff(ledger, "r", "r")


@pytest.mark.parametrize(("end", "level"), [([], "warning"), ([closing("PASS")], "critical")])
def test_a_registry_that_lags_behind_an_open_run_is_not_accused(ledger, load, end, level):
    rows = [iteration(1), iteration(2, item(QUERY, "P0")), *end]
    for log in (jsonl(rows[0]), jsonl(*rows)):
        load({LOG: log, "findings-registry.json": '{"verdict": "PASS", "openFindings": []}'})
    assert levels(ledger, "verdict_contradicts_findings") == [level]
