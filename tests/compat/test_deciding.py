import json
import shutil
from pathlib import Path

import pytest

import loopledger
from loopledger.compat.deciding import FixReplay, convergence, review_verdict
from loopledger.compat.fanout import fanout_merge
from loopledger.compat.verifying import verify_iteration
from loopledger.ledger.errors import Damaged
from tests.compat.builders import BLOCKER, CONFIG, MAJOR, iteration
from tests.site.support import tamper
from tests.support import FIXTURES, jsonl

NARRATIVE, DELTA = "iterations/iteration-001.md", "deltas/iter-001.jsonl"
COVERED = {
    "dimensions": ["correctness", "security", "traceability", "maintainability"],
    "traceabilityChecks": {
        "results": [
            {"protocolId": name, "status": "pass", "gateClass": "hard"}
            for name in ("spec_code", "checklist_evidence")
        ]
    },
}


def verdict(packet, registry, folder=None):
    path = (folder or packet.folder) / "deep-review-findings-registry.json"
    path.write_text(json.dumps(registry))
    return review_verdict(packet.ledger, path, packet.log)


def test_an_edited_registry_or_log_hides_no_blocker(packet):
    packet.send(CONFIG, iteration(1, BLOCKER), iteration(2))
    packet.log.write_text(jsonl(CONFIG, iteration(1), iteration(2)))
    answer = verdict(packet, {"verdict": "PASS", "openFindings": []})
    assert (answer["verdict"], answer["active_p0"]) == ("FAIL", 1)
    assert "the registry has 0 P0" in answer["warnings"][0]


def test_a_blocker_that_only_the_registry_has_is_no_pass(packet):
    packet.send(CONFIG, iteration(1))
    assert verdict(packet, {"openFindings": [BLOCKER]}, packet.root)["verdict"] == "UNKNOWN"
    packet.send(iteration(2, BLOCKER), iteration(3, resolvedFindings=["F1"]))
    assert verdict(packet, {"openFindings": [BLOCKER]})["verdict"] == "PASS"


def test_a_fanouts_registry_stands_for_the_merge(ledger, tmp_path):
    root = shutil.copytree(FIXTURES / "reviews/checkout-fanout", tmp_path / "review")
    registry, log = root / "deep-review-findings-registry.json", root / "deep-review-state.jsonl"
    assert review_verdict(ledger, registry, log)["verdict"] == "FAIL"


def test_no_verdict_rests_on_a_damaged_ledger(packet, tmp_path):
    loopledger.start(packet.ledger, "research", "other", {"topic": "caching"})
    packet.send(CONFIG, iteration(1))
    root = shutil.copytree(FIXTURES / "reviews/checkout-fanout", tmp_path / "fanout")
    assert verdict(packet, {})["verdict"] == "PASS"
    tamper(tmp_path / ".loopledger", b"caching", b"cashing")
    with pytest.raises(Damaged):
        verdict(packet, {})
    with pytest.raises(Damaged):
        fanout_merge(packet.ledger, "review", root)


def decide(packet, **options):
    return convergence(packet.ledger, packet.kind, packet.log, **options)["stop_decision"]


def test_the_stop_decision(packet, tmp_path):
    packet.send(CONFIG | {"stuckThreshold": 9}, iteration(1, **COVERED))
    assert decide(packet)["decision"] == "CONTINUE"
    (tmp_path / "short.json").write_text('{"stuckThreshold": 1}')
    assert decide(packet, config=tmp_path / "short.json")["decision"] == "STUCK_RECOVERY"
    packet.write({".deep-review-pause": ""})
    assert decide(packet)["stopReason"] == "userPaused"
    packet.send(iteration(2, **COVERED))
    assert decide(packet)["stopReason"] == "converged"


def test_a_security_sensitive_rerun_needs_two_passes_and_its_replays(packet):
    packet.send(CONFIG | {"stuckThreshold": 9}, iteration(1, **COVERED), iteration(2, **COVERED))
    assert decide(packet, fix_replay=FixReplay(2, 2))["decision"] != "STOP"
    packet.send(iteration(3, **COVERED))
    assert decide(packet, fix_replay=FixReplay(2, 2))["decision"] == "STOP"
    assert list(decide(packet, fix_replay=FixReplay(2, 1))["blockedBy"]) == [
        "fixCompletenessReplayGate"
    ]


def leave(packet, row, line):
    """What a leaf leaves behind."""
    number = row["iteration"]
    narrative = f"# Iteration\r\n\r\nreview verdict: {line}\r\n\r\n"
    packet.write({f"iterations/iteration-{number:03}.md": narrative})
    packet.write({f"deltas/iter-{number:03}.jsonl": jsonl(row)})
    packet.send(row)


def reason(packet, number=1):
    return verify_iteration(packet.ledger, packet.kind, packet.folder, number)["reason"]


@pytest.mark.parametrize("line", ["PASS", "CONDITIONAL", "FAIL"])
@pytest.mark.parametrize(
    ("findings", "too_mild"), [([], ""), ([MAJOR], "PASS"), ([BLOCKER], "PASS CONDITIONAL")]
)
def test_the_verdict_line_is_no_milder_than_the_findings(packet, findings, too_mild, line):
    leave(packet, iteration(1, *findings), line)
    assert reason(packet) == ("iteration_verdict_contradicts" if line in too_mild else None)


def test_the_verdict_line_speaks_for_its_own_iteration(packet):
    leave(packet, iteration(1, BLOCKER), "FAIL")
    leave(packet, iteration(2), "PASS")
    answer = verify_iteration(packet.ledger, "review", packet.folder, 2)
    assert answer["ok"]
    assert "an earlier P0 keeps the run at FAIL" in answer["warnings"][0]


def test_a_summary_that_grows_counts_against_the_verdict_line(packet):
    summary = {"P0": 0, "P1": 1, "P2": 0}
    leave(packet, iteration(1, findingsSummary=summary), "PASS")
    assert reason(packet) == "iteration_verdict_contradicts"
    leave(packet, iteration(2, findingsSummary=summary), "PASS")
    assert reason(packet, 2) is None
    leave(packet, iteration(3, findingsSummary=summary | {"P0": 1}), "CONDITIONAL")
    assert reason(packet, 3) == "iteration_verdict_contradicts"


def test_a_summary_may_total_what_an_earlier_row_did_not_count(packet):
    leave(packet, iteration(1), "CONDITIONAL")
    leave(packet, iteration(2, findingsSummary={"P0": 0, "P1": 1, "P2": 0}), "PASS")
    assert reason(packet, 2) is None


def test_a_blocker_outlives_the_error_row_of_a_failed_check(packet):
    leave(packet, iteration(1, BLOCKER), "PASS")
    packet.send(iteration(1, status="error"), iteration(2))
    assert packet.status()["verdict"] == "FAIL"


def test_verifying_restores_a_log_that_is_gone(packet):
    leave(packet, iteration(1), "PASS")
    packet.log.unlink()
    assert reason(packet) is None


def test_an_executor_that_is_not_native_must_be_named(packet):
    packet.send(CONFIG | {"executor": {"kind": "cli"}})
    packet.send({"type": "iteration_start", "iteration": 2, "executor": {"kind": "cli"}})
    for number in (1, 2):
        leave(packet, iteration(number), "PASS")
    leave(packet, iteration(3, executor="cli"), "PASS")
    assert [reason(packet, n) for n in (1, 2, 3)] == ["executor_missing", None, None]
    packet.write({"invocation-metadata.json": '{"effectiveConfig": {"kind": "cli"}}'})
    assert reason(packet) is None


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({NARRATIVE: "", "dispatch-receipts/i1.json": '{"signal": "SIGKILL"}'}, "dispatch_failed"),
        (
            {NARRATIVE: " \n", "dispatch-receipts/i1.json": '{"exitCode": 0}'},
            "iteration_file_missing",
        ),
        ({NARRATIVE: "Review verdict: PASS\nMore."}, "iteration_verdict_missing"),
        ({NARRATIVE: "Review verdict: PASS\n" * 2}, "iteration_verdict_missing"),
        ({"deep-review-state.jsonl": "{torn\n"}, "state_log_malformed"),
        ({"deep-review-state.jsonl": jsonl(CONFIG)}, "state_record_missing"),
        ({DELTA: "{torn\n"}, "delta_file_malformed"),
        ({DELTA: '{"type": "observation"}'}, "delta_file_missing"),
    ],
)
def test_the_first_missing_piece_is_named(packet, files, expected):
    whole = {NARRATIVE: "Review verdict: PASS", DELTA: jsonl(iteration(1))}
    packet.write(whole | {packet.log.name: jsonl(iteration(1))} | files)
    assert reason(packet) == expected


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"findingsNew": {"P1": 2}}, "findings_not_enumerated"),
        ({"resolved_route": ""}, "route_proof_missing"),
        ({"target_agent": "general"}, "route_proof_mismatch"),
    ],
)
def test_a_row_must_list_its_findings_and_prove_its_route(packet, change, expected):
    leave(packet, iteration(1) | change, "PASS")
    assert reason(packet) == expected


def test_research_must_list_what_it_counts(research):
    leave(
        research, iteration(1, kind="research", findingsCount=1, findings=["Tax is per line"]), ""
    )
    leave(research, iteration(2, kind="research", findingsCount=2), "")
    for number, count in ((3, 2), (4, 1)):
        row = iteration(number, kind="research", findingsCount=count, findings=["Tax is per line"])
        leave(research, row, "")
    short = "findings_not_enumerated"
    assert [reason(research, n) for n in (1, 2, 3, 4)] == [None, short, short, None]


def test_without_a_log_nothing_is_recorded(packet, tmp_path):
    packet.write({NARRATIVE: "Review verdict: PASS"})
    assert [reason(packet, n) for n in (1, 2)] == ["state_record_missing", "iteration_file_missing"]
    assert not (tmp_path / ".loopledger").exists()


@pytest.mark.parametrize("link", [DELTA, NARRATIVE, "deltas", "frontier-nodes.jsonl"])
def test_results_behind_a_symbolic_link_prevent_a_pass(packet, tmp_path, link):
    packet.send(CONFIG, iteration(1))
    assert packet.reduce()["verdict"] == "PASS"
    (packet.folder / link).parent.mkdir(exist_ok=True)
    (packet.folder / link).symlink_to(tmp_path / "elsewhere")
    reduced = packet.reduce()
    answer = review_verdict(packet.ledger, Path(reduced["registryPath"]), packet.log)
    assert (reduced["verdict"], answer["verdict"]) == ("UNKNOWN", "UNKNOWN")
    assert f"{link} is a symbolic link" in packet.send(iteration(2))["warnings"][0]
