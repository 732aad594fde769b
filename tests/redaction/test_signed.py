"""Signed acts, and gates that ask for them."""

import json

import pytest

import loopledger
from loopledger.access.handle import backend
from loopledger.ledger.events import Entry
from loopledger.projections.site.page_index import run_folder
from loopledger.reading.replay import Replay
from loopledger.recording.live import write
from loopledger.reducers import trust
from tests.faults.support import iteration, note
from tests.redaction.support import BLOCKER, codes, redact, review
from tests.support import jsonl, write_tree

LOG = "deep-review-state.jsonl"
REASONS = ("claim", "counterevidenceSought", "alternativeExplanation", "downgradeTrigger")


class Key:
    def __init__(self, folder, name):
        self.file = folder / f"{name}.key"
        self.verifier = loopledger.keygen(f"example.org/{name}", out=self.file)

    def fails(self, ledger, run, severity="P1", **options):
        return loopledger.read(ledger, run, verifiers=self.verifier, **options).fails_on(severity)


@pytest.fixture
def lead(tmp_path):
    return Key(tmp_path, "lead")


@pytest.fixture
def agent(tmp_path):
    return Key(tmp_path, "agent")


def second_look(severity):
    look = {"type": "adjudication", "findingId": "F1", "finalSeverity": severity, "confidence": 1}
    return look | dict.fromkeys(REASONS, "None.") | {"evidenceRefs": ["log.py:3"]}


def restart_clean(ledger, run, sign):
    loopledger.restart(ledger, run, sign=sign)
    loopledger.append(ledger, run, iteration(1))


ACTS = {
    "dismiss": lambda ledger, run, sign: loopledger.dismiss(
        ledger, run, "F1", reason="x", sign=sign
    ),
    "resolve": lambda ledger, run, sign: loopledger.resolve(
        ledger, run, "F1", reason="x", sign=sign
    ),
    "rerate": lambda ledger, run, sign: loopledger.rerate(
        ledger, run, "F1", severity="P2", reason="x", sign=sign
    ),
    "restart": restart_clean,
}


@pytest.mark.parametrize("act", ACTS)
def test_only_a_trusted_key_softens_a_run_or_its_merge(either, lead, agent, act):
    for run, key in (("unsigned", None), ("stranger", agent.file), ("signed", lead.file)):
        review(either, run, BLOCKER)
        ACTS[act](either, run, key)
        loopledger.merge(either, run, into=f"{run}-merged")
        for name in (run, f"{run}-merged"):
            assert not loopledger.read(either, name).fails_on("P1")
            status = loopledger.read(either, name, verifiers=lead.verifier).status()
            assert lead.fails(either, name) == ("not_counted" in status) == (run != "signed")
            assert status["active"]["P0"] == (run != "signed")


@pytest.mark.parametrize("severity", ["none", "P2"])
def test_a_run_cannot_withdraw_its_own_blocker(ledger, lead, severity):
    review(ledger, "r", BLOCKER)
    loopledger.append(ledger, "r", second_look(severity))
    assert not loopledger.read(ledger, "r").fails_on("P1")
    assert "blocker_withdrawn" in codes(ledger)
    assert lead.fails(ledger, "r", "P0")
    review(ledger, "base")
    assert len(loopledger.diff(ledger, "base", "r", verifiers=lead.verifier)["new"]) == 1
    loopledger.dismiss(ledger, "r", "F1", reason="agreed")
    loopledger.rerate(ledger, "r", "F1", severity="P2", reason="agreed")
    assert lead.fails(ledger, "r", "P0")
    loopledger.rerate(ledger, "r", "F1", severity="P2", reason="agreed", sign=lead.file)
    assert not lead.fails(ledger, "r")


def test_a_blocker_is_not_lost_as_the_duplicate_of_an_advisory(ledger, lead, tmp_path):
    minor = {"id": "F2", "severity": "P2", "title": "Dead import", "file": "cart.py:1"}
    rows = jsonl(iteration(1, BLOCKER, minor), second_look("P2") | {"iteration": 1}, iteration(2))
    files = {LOG: rows, "iterations/iteration-002.md": "- F1 is a duplicate of F2.\n"}
    loopledger.import_paths(ledger, write_tree(tmp_path / "review", files))
    assert [one["severity"] for one in loopledger.findings(ledger, "review")] == ["P2"]
    assert lead.fails(ledger, "review", "P0")


def test_a_withdrawn_advisory_and_what_was_never_held_need_no_signature(ledger, lead, tmp_path):
    review(ledger, "minor", BLOCKER | {"severity": "P2"})
    loopledger.append(ledger, "minor", second_look("none"))
    text = "## P0 candidates\n\n### S1 - Stale lock file - **RULED OUT**\n\nSee `lock.py:3`.\n"
    files = {LOG: jsonl(iteration(1)), "iterations/iteration-001.md": text}
    loopledger.import_paths(ledger, write_tree(tmp_path / "review", files))
    (tried,) = loopledger.findings(ledger, "review", status=())
    assert (tried["severity"], tried["status"]) == ("P0", "dismissed")
    assert not any(lead.fails(ledger, run, "P2") for run in ("review", "minor"))
    assert "blocker_withdrawn" not in codes(ledger)


RAISED, LESSER = (f"### F1 [{s}] Stale lock file\n\nSee `lock.py:3`.\n" for s in ("P0", "P2"))
RULED_OUT = " - **RULED OUT**\n\n"
CLOSED = "\n## Ruled out\n\n- F1 is a false positive.\n"


@pytest.mark.parametrize(
    "versions",
    [
        (RAISED, RAISED.replace("\n\n", RULED_OUT)),
        (RAISED, LESSER.replace("\n\n", RULED_OUT)),
        (RAISED, LESSER),
        (RAISED + CLOSED, LESSER),
        (RAISED + CLOSED, "None.\n"),
    ],
)
def test_a_blocker_is_not_withdrawn_by_editing_its_file(ledger, lead, tmp_path, versions):
    for text in versions:
        files = {LOG: jsonl(iteration(1)), "iterations/iteration-001.md": f"## Findings\n\n{text}"}
        loopledger.import_paths(ledger, write_tree(tmp_path / "review", files))
        assert loopledger.read(ledger, "review", verifiers=lead.verifier).status()["active"]["P0"]
    loopledger.dismiss(ledger, "review", "F1", reason="x", sign=lead.file)
    assert not lead.fails(ledger, "review")


def test_a_fix_needs_no_signature_and_only_a_tied_one_fits_a_commit(repo, ledger, lead):
    repo.commit({"src/log.py": "a\nb\nprint(bill)\n"})
    for run, target in (("tied", "src"), ("untied", "the billing service")):
        loopledger.start(ledger, "review", run, {"target": target})
        loopledger.append(ledger, run, iteration(1, BLOCKER))
    repo.commit({"src/log.py": "a\nb\npass\n"})
    for run in ("tied", "untied"):
        loopledger.append(ledger, run, iteration(2) | {"resolvedFindings": ["F1"]})
        assert not loopledger.read(ledger, run).fails_on("P1")
        assert not lead.fails(ledger, run)
        assert bool(loopledger.read(ledger, run).differs_from("HEAD")) == (run == "untied")
    assert "blocker_withdrawn" not in codes(ledger)


def scan(ledger, name, *suppressed):
    results = [
        {"ruleId": rule, "level": "error", "message": {"text": rule}}
        | {"suppressions": [{"kind": "inSource"}]}
        for rule in suppressed
    ]
    log = {"version": "2.1.0", "runs": [{"tool": {"driver": {"name": "lint"}}, "results": results}]}
    loopledger.import_text(ledger, json.dumps(log), name=name)


def test_a_suppressed_blocker_needs_a_signature_and_is_new_only_once(ledger, lead):
    for name, rules in (("base", ["sql"]), ("same", ["sql"]), ("more", ["sql", "shell"])):
        scan(ledger, name, *rules)
        assert not loopledger.read(ledger, name).fails_on("P1")
        assert lead.fails(ledger, name)
    for key in (None, lead.file):
        loopledger.dismiss(ledger, "base", "sql", reason="a constant", sign=key)
        assert lead.fails(ledger, "base") == (key is None)
        for name, new in (("same", []), ("more", ["shell"])):
            changes = loopledger.diff(ledger, "base", name, fail_on="P1", verifiers=lead.verifier)
            assert [one["rule"] for one in changes["new"]] == new
            assert bool(changes["failures"]) == bool(new)


def test_an_unsigned_act_still_hardens(ledger, lead):
    review(ledger, "r", BLOCKER)
    loopledger.dismiss(ledger, "r", "F1", reason="x", sign=lead.file)
    loopledger.dismiss(ledger, "r", "F1", reason="x", undo=True)
    assert lead.fails(ledger, "r")


def test_every_generation_since_the_last_signed_restart_counts(ledger, lead):
    review(ledger, "r")
    for _ in range(2):
        loopledger.restart(ledger, "r")
        loopledger.append(ledger, "r", iteration(1, BLOCKER))
        loopledger.dismiss(ledger, "r", "F1", reason="x")
    restart_clean(ledger, "r", None)
    assert lead.fails(ledger, "r")
    restart_clean(ledger, "r", lead.file)
    assert not lead.fails(ledger, "r")


@pytest.mark.parametrize("live", [True, False], ids=["live", "imported"])
def test_what_an_unsigned_restart_left_can_be_ruled_on(ledger, lead, tmp_path, live):
    if live:
        review(ledger, "review", BLOCKER)
        restart_clean(ledger, "review", None)
    for session, found in () if live else (("a", [BLOCKER]), ("b", [])):
        rows = jsonl(
            {"type": "config", "mode": "review", "sessionId": session}, iteration(1, *found)
        )
        loopledger.import_paths(ledger, write_tree(tmp_path / "review", {LOG: rows}))
    assert not loopledger.read(ledger, "review").fails_on("P1")
    assert lead.fails(ledger, "review")
    loopledger.dismiss(ledger, "review", "F1", reason="x", sign=lead.file)
    assert not lead.fails(ledger, "review")


def test_only_a_signed_dismissal_lifts_a_doubt(ledger, lead):
    review(ledger, "r")
    loopledger.append(ledger, "r", iteration(2), narrative="There may be a P0 in here somewhere.")
    (doubt,) = loopledger.read(ledger, "r").status()["doubt_details"]
    for key in (None, lead.file):
        loopledger.dismiss(ledger, "r", doubt["id"], reason="read it", sign=key)
        assert not loopledger.read(ledger, "r").fails_on("P1")
        assert lead.fails(ledger, "r") == (key is None)


def test_a_ruling_on_a_merge_needs_a_signature_too(ledger, lead):
    review(ledger, "r", BLOCKER)
    loopledger.merge(ledger, "r", into="m")
    (finding,) = loopledger.findings(ledger, "m")
    for key in (None, lead.file):
        loopledger.dismiss(ledger, "m", finding["id"], reason="x", sign=key)
        assert lead.fails(ledger, "m") == (key is None)


@pytest.mark.parametrize("act", ["none", "raised", "resolved", "withdrawn"])
def test_no_unsigned_act_in_the_base_excuses_a_finding(ledger, lead, act):
    review(ledger, "base", BLOCKER | {"severity": "P2" if act == "raised" else "P0"})
    review(ledger, "r", BLOCKER)
    if act == "raised":
        loopledger.rerate(ledger, "base", "F1", severity="P0", reason="x")
    elif act == "resolved":
        loopledger.resolve(ledger, "base", "F1", reason="x")
    elif act == "withdrawn":
        loopledger.append(ledger, "base", second_look("none"))
        loopledger.dismiss(ledger, "base", "F1", reason="x")
    changes = loopledger.diff(ledger, "base", "r", fail_on="P1", verifiers=lead.verifier)
    assert bool(changes["failures"]) == (act != "none")


def test_a_later_cap_on_a_scan_softens_nothing(ledger, lead, tmp_path):
    result = {"ruleId": "sql", "level": "error", "message": {"text": "Query is built from input"}}
    log = {
        "version": "2.1.0",
        "runs": [{"tool": {"driver": {"name": "lint"}}, "results": [result]}],
    }
    write_tree(tmp_path, {"late.sarif": json.dumps(log), "first.sarif": json.dumps(log)})
    loopledger.import_paths(ledger, tmp_path / "late.sarif")
    loopledger.import_paths(ledger, *tmp_path.glob("*.sarif"), max_severity="P2")
    assert not loopledger.read(ledger, "late.sarif").fails_on("P1")
    assert [lead.fails(ledger, run) for run in ("first.sarif", "late.sarif")] == [False, True]


def test_an_event_of_a_type_to_come_counts_only_if_signed(ledger, lead):
    review(ledger, "r")
    for key in (None, lead.file):
        write(ledger, "r", [Entry.of("pardon", {})], sign=key)
    history = Replay(ledger).history("r")
    types = [event.type for event in trust.signed_only(history, history.signers).current]
    assert types == ["start", "record", trust.UNSIGNED, "pardon"]


@pytest.mark.parametrize("act", ["dismiss", "restart"])
def test_a_signature_cannot_be_moved_or_used_again(ledger, lead, tmp_path, act):
    review(ledger, "r", BLOCKER)
    loopledger.copy(ledger, tmp_path / "fork")
    ACTS[act](ledger, "r", lead.file)
    signed = backend(ledger).chain.event("r", 3)
    review(ledger, "other", BLOCKER)
    with loopledger.Ledger(tmp_path / "fork") as fork:
        loopledger.append(fork, "r", note())
        for place, run in ((ledger, "r"), (ledger, "other"), (fork, "r")):
            moved = write(place, run, [Entry(signed.type, signed.data, signed.body)])
            assert moved["hash"] not in Replay(place).history(run).signers
        assert lead.fails(fork, "r")
    assert lead.fails(ledger, "other")


def test_an_unsigned_redaction_fails_the_gate_at_any_pin(ledger, lead):
    review(ledger, "r", BLOCKER | {"severity": "P2"})
    loopledger.merge(ledger, "r", into="m")
    redact(ledger, "Bills", sign=lead.file)
    assert not lead.fails(ledger, "m")
    redact(ledger)
    assert not loopledger.read(ledger, "m").fails_on("P1")
    assert all(lead.fails(ledger, run, at=at) for run in "rm" for at in (None, 4))


def test_a_signed_ruling_outlives_a_redaction_and_a_bundle(home, away, lead):
    home.review("r", BLOCKER)
    loopledger.dismiss(home.ledger, "r", "F1", reason="x", sign=lead.file)
    assert redact(home.ledger, sign=home.key)["redacted"] == 2
    away.take(home, "r")
    redact(away.ledger, "Bills", sign=away.key)
    for site, keys in ((home, [home.verifier]), (away, [home.verifier, away.verifier])):
        assert not loopledger.read(site.ledger, "r", verifiers=[lead.verifier, *keys]).fails_on(
            "P1"
        )
        assert loopledger.read(site.ledger, "r", verifiers=keys).fails_on("P1")


def test_findings_and_pages_say_who_ruled_when_and_whether_signed(ledger, lead, sh, tmp_path):
    review(ledger, "r", BLOCKER)
    loopledger.rerate(ledger, "r", "F1", severity="P1", reason="rare")
    sh.run(
        "dismiss", "r", "F1", "--reason", "x", "--sign", lead.file, env={"LOOPLEDGER_ACTOR": "ana"}
    )
    sh.run("status", "r", "--fail-on", "P1", "--verifier", lead.verifier)
    at = list(loopledger.log(ledger))[-1]["recorded_at"]
    (finding,) = loopledger.findings(ledger, "r", status=())
    ruled = {"actor": "ana", "recorded_at": at, "signer": lead.verifier}
    assert finding["transitions"][-1]["ruled"] == ruled
    loopledger.report(ledger, out=tmp_path / "site")
    page = (tmp_path / "site" / run_folder("r") / "index.html").read_text()
    for text in (page, " ".join(sh.run("findings", "r", "--all", "--details").stdout.split())):
        assert f"by ana on {at[:10]} at {at[11:16]} UTC, signed by example.org/lead+" in text
        assert "UTC, unsigned" in text


def test_a_redaction_is_signed_afterwards_and_only_the_one_that_is_named(either, lead, agent):
    def accepted():
        ok = loopledger.verify(either, verifiers=lead.verifier)["ok"]
        assert ok != lead.fails(either, "r")
        return ok

    review(either, "r", BLOCKER | {"severity": "P2"})
    redact(either)
    redact(either, "Bills")
    loopledger.pause(either, "r")
    assert "--approve 4,5`" in loopledger.verify(either, verifiers=lead.verifier)["problem"]
    for seqs, key, dry_run in (((4, 5), agent, False), ((4, 5), lead, True), ((4,), lead, False)):
        loopledger.approve_redactions(either, *seqs, reason="x", sign=key.file, dry_run=dry_run)
        assert not accepted()
    loopledger.approve_redactions(either, 5, reason="asked Odile", sign=lead.file)
    assert accepted()
    redact(either, "Odile", sign=lead.file)
    assert accepted()
    for seq in (0, 3, 10**30):
        with pytest.raises(loopledger.BadInput, match="is no redaction"):
            loopledger.approve_redactions(either, seq, reason="x", sign=lead.file)


def test_an_approval_signs_no_ruling_that_the_redaction_changed(ledger, lead):
    review(ledger, "r", BLOCKER)
    loopledger.dismiss(ledger, "r", "F1", reason="x", sign=lead.file)
    redact(ledger)
    loopledger.approve_redactions(ledger, 5, reason="x", sign=lead.file)
    assert lead.fails(ledger, "r")
    loopledger.dismiss(ledger, "r", "F1", reason="x", sign=lead.file)
    assert not lead.fails(ledger, "r")


def test_an_approval_travels_and_can_be_given_away_from_home(home, away):
    home.review("r", BLOCKER | {"severity": "P2"})
    redact(home.ledger)
    away.take(home, "r")
    for site in (away, home):
        (seq,) = (e["seq"] for e in loopledger.log(site.ledger) if "redaction" in str(e))
        assert loopledger.read(site.ledger, "r", verifiers=site.verifier).fails_on("P1")
        loopledger.approve_redactions(site.ledger, seq, reason="x", sign=site.key)
        assert not loopledger.read(site.ledger, "r", verifiers=site.verifier).fails_on("P1")
    bundle = home.key.with_name("again.bundle")
    loopledger.export(home.ledger, "r", key=home.key, out=bundle)
    assert loopledger.verify_bundle(bundle, home.verifier)["ok"]
    away.take(home, "r")
    assert not loopledger.read(away.ledger, "r", verifiers=home.verifier).fails_on("P1")


def test_the_command_approves(ledger, lead, sh):
    review(ledger, "r", BLOCKER)
    redact(ledger)
    approve = ("redact", "--reason", "mine", "--approve")
    sh.run(*approve, "4", code=2)
    sh.run(*approve, "4,x", "--sign", lead.file, code=2)
    assert "changed 1 event of r: private" in sh.run(*approve, "4", "--sign", lead.file).stdout
    sh.run("verify", "--verifier", lead.verifier)


def test_an_empty_key_is_an_error_and_no_way_round(ledger):
    review(ledger, "r")
    with pytest.raises(loopledger.BadInput, match="verifier"):
        loopledger.read(ledger, "r", verifiers="")
    with pytest.raises(loopledger.BadInput, match="verifier"):
        loopledger.verify(ledger, verifiers="")


@pytest.mark.parametrize("edit", [{"level": "note"}, {"baselineState": "absent"}])
@pytest.mark.parametrize("act", ["dismiss", "resolve", "rerate"])
def test_a_scan_that_is_imported_again_withdraws_no_blocker(ledger, lead, edit, act):
    first = {"ruleId": "F1", "level": "error", "message": {"text": "Query is built from input"}}
    for result in (first, first | edit):
        run = {"tool": {"driver": {"name": "lint"}}, "results": [result]}
        loopledger.import_text(ledger, json.dumps({"version": "2.1.0", "runs": [run]}), name="s")
    assert not loopledger.read(ledger, "s").fails_on("P1")
    for key in (None, lead.file):
        ACTS[act](ledger, "s", key)
        assert lead.fails(ledger, "s") == (key is None)
