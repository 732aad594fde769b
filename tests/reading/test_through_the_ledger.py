"""Live records, refusals and rewritten sources, read from a real ledger."""

import pytest

import loopledger
from loopledger.recording.rulings import dismiss
from tests.reading.support import counts, files_of, row
from tests.support import write_tree

BLOCKER = {"id": "F1", "severity": "P0", "title": "Refund skips the check", "file": "refund.py:88"}
TYPO = {"id": "F1", "severity": "P2", "title": "Typo in the help text", "file": "help.py:2"}
TOLD = "## Findings\n### P0\n- **F1**: Refund skips the check - `refund.py:88`\n"


def found(number, *details, **fields):
    return row(number, findingDetails=list(details), **fields)


def review(ledger, *records, budget=9):
    loopledger.start(ledger, "review", "r", {"target": "shop", "max_iterations": budget})
    for record in records:
        loopledger.append(ledger, "r", record)
    return view(ledger)


def view(ledger, run="r"):
    return loopledger.read(ledger, run)._reading.view


def refuse(ledger, record, **options):
    with pytest.raises(loopledger.Refused):
        loopledger.append(ledger, "r", record, **options)


def test_a_blocker_in_prose_stays_a_doubt_until_it_is_listed(ledger):
    review(ledger)
    loopledger.append(ledger, "r", row(1), narrative="Found one P0 in the refund path.")
    assert view(ledger).verdict == "UNKNOWN"
    loopledger.append(ledger, "r", found(2, BLOCKER))
    loopledger.append(ledger, "r", found(3, resolvedFindings=["F1"]))
    assert view(ledger).verdict == "PASS"


def test_editing_away_a_blocker_in_prose_lifts_no_doubt(ledger, tmp_path):
    for narrative in ("Found one P0 in the refund path.", "All is well."):
        write_tree(tmp_path / "p", files_of(narrative, rows=[row(1, findingsSummary=counts())]))
        loopledger.import_paths(ledger, tmp_path / "p", name="p")
        assert view(ledger, "p").verdict == "UNKNOWN"


def changes(finding):
    return [(step.change, step.iteration) for step in finding.transitions]


@pytest.mark.parametrize("still_listed", [[], ["F1"]])
def test_the_same_finding_reopens(ledger, still_listed):
    again = found(3, BLOCKER, resolvedFindings=still_listed)
    seen = review(ledger, found(1, BLOCKER), found(2, resolvedFindings=["F1"]), again)
    assert changes(*seen.findings) == [("raised", 1), ("resolved", 2), ("reopened", 3)]


def test_duplicates_keep_the_highest_severity(ledger):
    lower = BLOCKER | {"severity": "P2"}
    seen = review(ledger, found(1, lower), found(2, BLOCKER | {"id": "F7"}), found(3, lower))
    assert [(f.severity, f.aliases) for f in seen.findings] == [("P0", ("F1", "F7"))]


def test_a_refinement_rewrites_a_finding_and_keeps_its_id(ledger):
    (before,) = review(ledger, found(1, BLOCKER)).findings
    narrower = {"id": "F2", "severity": "P1", "title": "Only gift cards skip it", "refines": "F1"}
    loopledger.append(ledger, "r", found(2, narrower))
    (after,) = view(ledger).findings
    assert (after.id, after.severity, after.title) == (before.id, "P1", narrower["title"])


def test_a_minor_finding_in_another_file_does_not_replace_a_blocker(ledger):
    related = TYPO | {"id": "F2", "title": "Refund check logs nothing", "refines": "F1"}
    assert review(ledger, found(1, BLOCKER), found(2, related)).active == counts(1, 0, 1)


def test_two_refinements_of_one_finding_are_two_findings(ledger):
    parts = [
        {"id": "F2", "severity": "P0", "title": "Gift cards skip it", "refines": "F1"},
        {"id": "F3", "severity": "P2", "title": "The log omits it", "refines": "F1"},
    ]
    assert review(ledger, found(1, BLOCKER), found(2, *parts)).active == counts(1, 0, 1)


@pytest.mark.parametrize("left", [{"title": "Partial refunds skip it", "refines": "F1"}, {}])
def test_a_record_that_resolves_one_id_leaves_open_what_it_lists_under_another(ledger, left):
    partly = found(2, BLOCKER | {"id": "F2"} | left, resolvedFindings=["F1"])
    assert review(ledger, found(1, BLOCKER), partly).active == counts(1)


@pytest.mark.parametrize(
    ("said", "left"),
    [
        ("F1 (mitigated, still open)", 1),
        ("F1 (partially)", 1),
        ("F1: only for euros", 1),
        ("F1 - partial fix only", 1),
        ("F1 (regression test added)", 0),
        ("F1: only owners may refund now", 0),
        ("F1: Refund skips the check", 0),
    ],
)
def test_a_resolved_id_with_a_hedge_resolves_nothing(ledger, said, left):
    seen = review(ledger, found(1, BLOCKER), found(2, resolvedFindings=[said]))
    assert seen.active == counts(left)


@pytest.mark.parametrize(
    "second",
    [{"description": "Of gift cards."}, {"file": "tests/refund.py:88"}, {"file": None}],
)
def test_a_record_may_tell_apart_two_findings_of_one_title(ledger, second):
    both = found(1, BLOCKER, BLOCKER | {"id": "F2"} | second)
    assert review(ledger, both, found(2, resolvedFindings=["F2"])).active == counts(1)


@pytest.mark.parametrize(("snippet", "expected"), [("send(card)", 2), ("    return pay(order)", 1)])
def test_a_finding_that_moved_keeps_its_code(ledger, snippet, expected):
    first = found(1, BLOCKER | {"snippet": "pay(order)"})
    later = found(2, BLOCKER | {"file": "refund.py:200", "snippet": snippet})
    assert review(ledger, first, later).active == counts(expected)


def adjudged(severity):
    texts = ("claim", "counterevidenceSought", "alternativeExplanation", "downgradeTrigger")
    said = {"findingId": "F1", "finalSeverity": severity, "evidenceRefs": ["refund.py:88"]}
    return {"adjudications": [said | {"confidence": 0.9} | dict.fromkeys(texts, "Looked again.")]}


@pytest.mark.parametrize("closed", [adjudged("none"), {"resolvedFindings": ["F1"]}])
def test_an_adjudication_that_upholds_a_closed_blocker_reopens_it(ledger, closed):
    seen = review(ledger, found(1, BLOCKER), found(2, **closed), found(3, **adjudged("P0")))
    assert seen.active == counts(1)


def test_an_adjudication_beside_a_passed_replay_reopens_nothing(ledger):
    replay = [{"findingId": "F1", "result": "pass", "evidence": "The test passes."}]
    later = found(3, fixReplay=replay, **adjudged("P0"))
    assert (
        review(ledger, found(1, BLOCKER), found(2, resolvedFindings=["F1"]), later).active
        == counts()
    )


def test_the_ledgers_id_resolves_a_finding_that_the_record_lists_again(ledger):
    [finding] = review(ledger, found(1, BLOCKER)).findings
    loopledger.append(ledger, "r", found(2, BLOCKER, resolvedFindings=[finding.id]))
    assert view(ledger).active == counts()


def test_only_a_note_after_the_fix_disputes_it(ledger):
    note = {"type": "note", "text": "F1 is still reproducible."}
    assert review(ledger, found(1, BLOCKER), note, found(2, resolvedFindings=["F1"])).doubts == ()
    loopledger.append(ledger, "r", note)
    assert view(ledger).verdict == "UNKNOWN"


def retry_clean(ledger, refused_narrative):
    review(ledger)
    loopledger.pause(ledger, "r")
    refuse(ledger, row(1), narrative=refused_narrative)
    loopledger.resume(ledger, "r")
    loopledger.append(ledger, "r", found(1))


def test_what_a_failed_executor_logged_raises_no_alarm(ledger):
    retry_clean(ledger, "[ERROR] rate limit reached, try again later")
    assert view(ledger).verdict == "PASS"


def test_a_recap_of_a_downgrade_does_not_undo_it(ledger):
    review(ledger, found(1, BLOCKER), found(2, **adjudged("P2")))
    recap = f"## Findings\n- **F1 (P0)** {BLOCKER['title']} - downgraded to P2"
    loopledger.append(ledger, "r", found(3), narrative=recap)
    assert view(ledger).active == counts(0, 0, 1)


def test_a_finding_that_got_worse_says_why(ledger):
    minor = BLOCKER | {"severity": "P2", "description": "Cosmetic."}
    seen = review(ledger, found(1, minor), found(2, BLOCKER | {"description": "It loses money."}))
    assert [f.description for f in seen.findings] == ["It loses money.\n\nCosmetic."]


@pytest.mark.parametrize(
    ("text", "verdict"),
    [("P0: SQL injection at api.py:2. Do not merge.", "UNKNOWN"), ("No blockers so far.", "PASS")],
)
def test_a_note_raises_the_alarm(ledger, text, verdict):
    assert review(ledger, found(1), {"type": "note", "text": text}).verdict == verdict


def test_a_refused_narrative_raises_the_alarm_until_a_finding_accounts_for_it(ledger):
    retry_clean(ledger, "There is a critical flaw in the refund. Do not merge.")
    [doubt] = view(ledger).doubts
    assert doubt.message.startswith("the refused text of event ")
    assert doubt.unread == ()
    loopledger.append(ledger, "r", found(2, BLOCKER))
    assert view(ledger).doubts == ()


@pytest.mark.parametrize(
    "other",
    [
        TYPO,
        BLOCKER | {"file": "payout.py:88"},
        BLOCKER | {"title": "Refund skips the audit log", "file": "refund.py:120"},
    ],
)
def test_resolving_one_holder_of_an_id_leaves_the_other(ledger, other):
    resolving = [found(number, resolvedFindings=["F1"]) for number in (3, 4)]
    seen = review(ledger, found(1, BLOCKER), found(2, other), *resolving)
    assert [f.status for f in seen.findings] == ["active", "resolved"]
    assert "id_reused" in {flag.code for flag in seen.flags}


def test_an_ambiguous_id_never_closes_the_worse_finding(ledger):
    seen = review(ledger, found(1, TYPO), found(2, BLOCKER), found(3, resolvedFindings=["F1"]))
    assert seen.active == counts(1, 0, 1)
    loopledger.append(ledger, "r", found(4, resolvedFindings=[seen.findings[1].id]))
    assert view(ledger).active == counts(0, 0, 1)


@pytest.mark.parametrize(
    ("final", "left"), [("P0", counts(1)), ("P2", counts(p2=1)), ("none", counts())]
)
def test_an_adjudication_rerates_or_dismisses(ledger, final, left):
    packet = {
        "type": "adjudication",
        "findingId": "F1",
        "finalSeverity": final,
        "claim": "A second refund is paid",
        "evidenceRefs": ["refund.py:88"],
        "counterevidenceSought": "Looked for a guard in the caller",
        "alternativeExplanation": "The bank may refuse it",
        "confidence": 0.9,
        "downgradeTrigger": "A guard in the bank's client",
    }
    seen = review(ledger, found(1, BLOCKER), packet)
    assert (seen.active, seen.findings[0].adjudicated) == (left, True)


def test_a_live_narrative_is_read(ledger):
    review(ledger)
    receipt = loopledger.append(ledger, "r", found(1), narrative=TOLD)
    (source,) = view(ledger).findings[0].sources
    assert (source.event, source.line) == (receipt["hash"], 3)


@pytest.mark.parametrize(
    ("record", "narrative"),
    [(found(2, BLOCKER), None), (found(2), TOLD), (found(2, findingsNew=counts(1)), None)],
)
def test_a_refused_blocker_is_a_doubt_until_dismissed(ledger, record, narrative):
    review(ledger, found(1), budget=1)
    refuse(ledger, record, narrative=narrative)
    seen = view(ledger)
    assert seen.verdict == "UNKNOWN"
    assert "blocker_refused" in {flag.code for flag in seen.flags}
    dismiss(ledger, "r", seen.refused[0].id, reason="The bank checks it")
    assert view(ledger).verdict == "PASS"
    assert not {"blocker_refused", "ruling_orphaned"} & {flag.code for flag in view(ledger).flags}


@pytest.mark.parametrize(("accepted", "doubts"), [("P0", 0), ("P2", 1)])
def test_a_refused_blocker_must_be_accepted_at_its_severity(ledger, accepted, doubts):
    review(ledger, found(1))
    refuse(ledger, found(1, BLOCKER))
    loopledger.append(ledger, "r", found(2, BLOCKER | {"severity": accepted}))
    loopledger.append(ledger, "r", found(3, resolvedFindings=["F1"]))
    assert len(view(ledger).doubts) == doubts


def test_a_refused_return_of_a_resolved_blocker_is_a_doubt(ledger):
    review(ledger, found(1, BLOCKER), found(2, resolvedFindings=["F1"]), budget=2)
    refuse(ledger, found(3, BLOCKER, TYPO | {"id": "F2"}))
    assert [f.title for f in view(ledger).refused] == [BLOCKER["title"]]


@pytest.mark.parametrize(
    "rewritten",
    ["## Findings\nNone.\n", TOLD.replace("P0", "P2"), "## Findings\n- [P2] F1: Typo in the help"],
)
def test_rewriting_a_source_withdraws_nothing(ledger, tmp_path, rewritten):
    for text in (TOLD, rewritten, rewritten + "\nDone."):
        folder = write_tree(tmp_path / "review", files_of(text))
        loopledger.import_paths(ledger, folder, name="r")
        assert view(ledger).active["P0"] == 1


def test_rewriting_a_source_doubles_nothing(ledger, tmp_path):
    for text in (TOLD, "# Iteration 1\n" + TOLD):
        loopledger.import_paths(ledger, write_tree(tmp_path / "review", files_of(text)), name="r")
    assert len(view(ledger).findings) == 1


def test_rewriting_a_count_withdraws_nothing(ledger, tmp_path):
    for count in (1, 0):
        folder = write_tree(tmp_path / "review", files_of(rows=[row(1, p0=count)]))
        loopledger.import_paths(ledger, folder, name="r")
    assert view(ledger).unitemised == counts(1)


@pytest.mark.parametrize(
    "said",
    [
        {"resolvedFindings": ["F1"]},
        {"findingDetails": [BLOCKER | {"status": "resolved"}]},
        {"findingDetails": [BLOCKER | {"finalSeverity": "P2"}]},
        {"findingDetails": [BLOCKER | {"id": "F2", "severity": "P2", "refines": "F1"}]},
    ],
)
def test_a_failed_iteration_clears_nothing(ledger, said):
    seen = review(ledger, found(1, BLOCKER), row(2, status="error", **said), found(2))
    assert seen.active == counts(1)


def test_a_failed_iteration_still_raises(ledger):
    worse = BLOCKER | {"id": "F2", "refines": "F1"}
    seen = review(ledger, found(1, TYPO), found(2, worse, status="timeout"))
    assert seen.active == counts(1)


@pytest.mark.parametrize(("result", "verdict"), [("fail", "UNKNOWN"), ("pass", "PASS")])
def test_a_failed_replay_that_was_refused_is_a_doubt(ledger, result, verdict):
    review(ledger, found(1, BLOCKER), found(2, resolvedFindings=["F1"]), budget=2)
    refuse(ledger, found(3, fixReplay=[{"findingId": "F1", "result": result, "evidence": "Ran"}]))
    assert view(ledger).verdict == verdict


@pytest.mark.parametrize(("failing", "verdict"), [(1, "PASS"), (3, "UNKNOWN")])
def test_a_failing_verdict_is_history_only_before_the_fix(ledger, failing, verdict):
    review(ledger)
    nit = {"id": "F2", "severity": "P2", "title": "Help has a typo", "file": "help.py:2"}
    for record in (found(1, BLOCKER), found(2, resolvedFindings=["F1"]), found(3, nit)):
        told = "## Findings\n- [P2] Help has a typo\n\n" * (record["iteration"] == 3)
        said = f"{told}Review verdict: FAIL\n" if record["iteration"] == failing else None
        loopledger.append(ledger, "r", record, narrative=said)
    assert view(ledger).verdict == verdict


@pytest.mark.parametrize(
    ("number", "said", "verdict"),
    [
        (2, "**Verdict:** do not merge. `pay.py:88` charges the card twice.", "UNKNOWN"),
        (2, "Final review verdict: FAIL (F1 is still open)", "PASS"),
        (3, "Review verdict: UNKNOWN", "PASS"),
        (4, "Review verdict: UNKNOWN", "UNKNOWN"),
        (4, "No new findings.\n\nReview verdict: FAIL", "UNKNOWN"),
        (4, "No new findings.\n\nReview verdict: PASS", "PASS"),
    ],
)
def test_only_a_bare_verdict_is_dated_by_the_fix(ledger, number, said, verdict):
    review(ledger)
    for record in (found(1, BLOCKER), found(2), found(3, resolvedFindings=["F1"]), found(4)):
        told = said if record["iteration"] == number else None
        loopledger.append(ledger, "r", record, narrative=told)
    assert view(ledger).verdict == verdict


@pytest.mark.parametrize("said", ["FAIL", "UNKNOWN"])
def test_the_last_verdict_of_a_live_run_is_heeded_beside_its_fix(ledger, said):
    review(ledger, found(1, BLOCKER))
    fixed = found(2, resolvedFindings=["F1"])
    loopledger.append(ledger, "r", fixed, narrative=f"Review verdict: {said}")
    assert view(ledger).verdict == "UNKNOWN"


def test_a_blocker_that_a_person_closed_does_not_account_for_another_in_a_note(ledger):
    review(ledger, found(1, BLOCKER))
    loopledger.resolve(ledger, "r", "F1", reason="Fixed")
    loopledger.append(ledger, "r", {"type": "note", "text": "P0: Login takes any password"})
    assert view(ledger).verdict == "UNKNOWN"
