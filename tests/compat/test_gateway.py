import json
import resource
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import loopledger
from loopledger.compat.gateway import exit_code
from loopledger.compat.packet import log_for, write_row
from loopledger.reducers.deeploop.upstream_events import translate
from loopledger.reducers.deeploop.upstream_stems import STEMS
from tests.compat.builders import BLOCKER, CONFIG, MAJOR, Packet, iteration
from tests.support import BIN, jsonl


def stem(name, kind="review", **data):
    """An event with every required key, and these values."""
    known = STEMS[kind][name]
    scope = dict.fromkeys(known.scope.split(), "s1")
    scope |= {k: v for k, v in {"iterationId": "iter-003", "iteration": 3}.items() if k in scope}
    filled = dict.fromkeys(known.data.split()) | data
    return {"stem": f"deep_{kind}.{name}", "scope": scope, "data": filled}


def test_a_retry_gets_the_first_receipt(packet):
    first = packet.send(CONFIG, iteration(1, BLOCKER))
    packet.send(iteration(2))
    again = packet.send(dict(reversed(iteration(1, BLOCKER).items())))
    assert again == first | {"idempotentReplay": True}
    assert first["receipt"]["eventType"] == "deep-review.ledger.iteration-recorded"
    assert packet.rows() == [CONFIG, iteration(1, BLOCKER), iteration(2)]


def test_a_reused_key_conflicts_and_the_refused_blocker_is_no_pass(packet):
    def keyed(row, **envelope):
        return stem("iteration_recorded", record=row) | {"idempotency_key": "k"} | envelope

    packet.send(keyed(iteration(1)))
    assert packet.send(keyed(iteration(1), eventId="other"))["idempotentReplay"]
    assert packet.status()["verdict"] == "PASS"
    refused = packet.send(keyed(iteration(2, BLOCKER)))
    assert (refused["code"], exit_code(refused)) == ("IDEMPOTENCY_CONFLICT", 2)
    assert packet.numbers() == [1]
    assert packet.status()["verdict"] == "UNKNOWN"


def test_the_four_shapes_give_one_row():
    row = iteration(1, BLOCKER, timestamp="2026-01-01T00:00:00Z")
    event = stem("iteration_recorded", record=row)
    envelope = {"event_type": "deep-review.ledger.iteration-recorded", "payload": event}
    prepared = {"canonicalDigest": "", "canonicalBytes": [], "identity": {}, "envelope": envelope}
    for shape in (prepared, event, envelope, row):
        assert translate("review", shape, "now").row == row


@pytest.mark.parametrize(
    ("event", "expected"),
    [
        (stem("run_initialized", maxIterations=4), {"type": "config", "topic": "s1"}),
        (stem("run_resumed", continuedFromRunId="run-4"), {"continuedFromRun": 4}),
        (stem("run_restarted", restartReason="r"), {"event": "restarted", "reason": "r"}),
        (stem("iteration_error", iteration=2), {"type": "iteration", "status": "error"}),
        (stem("graph_convergence_evaluated", decision="blocked"), {"decision": "STOP_BLOCKED"}),
        (stem("blocked_stop_recorded", blockedGateIds=["g"]), {"blockedBy": ["g"], "run": 3}),
        (stem("pause_recorded", sentinelCause="c"), {"event": "userPaused", "reason": "c"}),
        (stem("recovery_started", fromIterationId="i-2"), {"fromIteration": 2}),
        (stem("migration"), {"event": "migration", "stem": "deep_review.migration"}),
    ],
)
def test_a_stem_becomes_upstreams_row(event, expected):
    row = translate("review", event, "now").row
    assert row.items() >= (expected | {"timestamp": "now"}).items()


@pytest.mark.parametrize("kind", STEMS)
def test_every_stem_is_recorded_and_read(ledger, tmp_path, kind):
    packet = Packet(ledger, tmp_path, kind)
    for name in STEMS[kind]:
        assert packet.send(stem(name, kind, record=iteration(1, kind=kind)))["ok"]
    assert len(packet.rows()) == len(STEMS[kind])
    assert packet.reduce()["status"] == "ok"
    assert packet.status()["kind"] == kind


def test_a_failed_terminal_gate_fails_the_review(packet):
    packet.send(iteration(1), stem("terminal_gates_recorded", failedRequiredGateIds=["scope"]))
    assert packet.status()["verdict"] == "FAIL"


@pytest.mark.parametrize(
    ("event", "code"),
    [
        (b'{"type":"iter', "INPUT_ERROR"),
        (b"[1]", "INPUT_ERROR"),
        (b'{"type":"a","type":"b"}', "INPUT_ERROR"),
        ('{"type":"a"}'.encode("utf-16"), "INPUT_ERROR"),
        ({"hello": 1}, "RUNTIME_ERROR"),
        (stem("migration") | {"stem": "deep_review.nonsense"}, "RUNTIME_ERROR"),
        (stem("migration") | {"data": {}}, "RUNTIME_ERROR"),
        (stem("iteration_recorded", record=3), "RUNTIME_ERROR"),
        (stem("idea_promoted", "research"), "RUNTIME_ERROR"),
    ],
)
def test_bad_input_leaves_nothing(packet, tmp_path, event, code):
    answer = packet.send(event)
    assert (answer["ok"], answer["code"], exit_code(answer)) == (False, code, 1)
    assert [path.name for path in tmp_path.iterdir()] == ["event.json"]


def test_an_event_file_as_editors_save_it(packet):
    text = json.dumps(iteration(1, BLOCKER), indent=2).replace("\n", "\r\n")
    packet.send(b"\xef\xbb\xbf" + text.encode())
    assert packet.rows() == [iteration(1, BLOCKER)]


@pytest.mark.parametrize(
    ("given", "folder"),
    [
        ("spec", "spec/review"),
        ("spec/review/", "spec/review"),
        ("spec/review/spec-pt-01", "spec/review/spec-pt-01"),
        ("out/lineages/a", "out/lineages/a"),
    ],
)
def test_where_the_log_goes(tmp_path, given, folder):
    assert log_for(tmp_path / given, "review") == tmp_path / folder / "deep-review-state.jsonl"


def test_rules_flag_and_do_not_refuse(packet):
    packet.write({".deep-review-pause": ""})
    answer = packet.send(CONFIG | {"maxIterations": 1}, iteration(1), iteration(2, BLOCKER))
    assert answer["ok"]
    assert "pauses the run" in answer["warnings"][0]
    assert "over_budget" in packet.codes()
    assert packet.status()["verdict"] == "FAIL"


def test_a_packet_is_imported_with_rows_written_straight_to_its_log(packet, ledger):
    packet.write({packet.log.name: jsonl(CONFIG, iteration(1, MAJOR)).rstrip()})
    packet.send(iteration(2))
    packet.write_row(iteration(3))
    packet.write({"deltas/iter-003.jsonl": jsonl({"type": "finding"} | BLOCKER)})
    assert packet.send(iteration(3))["idempotentReplay"]
    packet.send(iteration(4))
    assert packet.numbers() == [1, 2, 3, 4]
    assert packet.status()["active"] == {"P0": 1, "P1": 1, "P2": 0}
    assert "source_rewritten" not in packet.codes()
    assert loopledger.import_paths(ledger, packet.folder)["appended"] == 0


@pytest.mark.parametrize("imported", [False, True])
@pytest.mark.parametrize("left", ["nothing", "half", "other", "other, then it"])
def test_a_crash_between_chain_and_log_loses_and_doubles_nothing(packet, ledger, left, imported):
    packet.send(CONFIG, iteration(1))
    before = packet.log.read_text()
    first = packet.send(iteration(2, BLOCKER))
    row, other = packet.log.read_text().removeprefix(before), jsonl(iteration(3, MAJOR))
    rest = {"nothing": "", "half": row[:40], "other": other, "other, then it": other + row}[left]
    packet.log.write_text(before + rest)
    if imported:
        loopledger.import_paths(ledger, packet.folder)
    assert packet.send(iteration(2, BLOCKER))["receipt"] == first["receipt"]
    assert packet.log.read_text() == before + row + other * ("other" in left)
    assert packet.status()["active"] == {"P0": 1, "P1": int("other" in left), "P2": 0}
    assert not packet.codes() & {"source_rewritten", "iteration_duplicate", "malformed_line"}


def test_a_log_that_cannot_grow_gets_the_row_at_the_next_call(sh, packet):
    packet.write({packet.log.name: jsonl(CONFIG | {"topic": "x" * 500_000})})
    loopledger.import_paths(packet.ledger, packet.folder)
    packet.ledger.close()
    (sh.folder / "row.json").write_text(json.dumps(iteration(1, BLOCKER)))
    limit = packet.log.stat().st_size + 20
    flags = ("--mode", "review", "--run-dir", "spec", "--event-json", "row.json")
    done = subprocess.run(
        [BIN / "loopledger", "compat", "append-mode-event", *flags],
        capture_output=True,
        cwd=sh.folder,
        env=sh.env,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    answer = json.loads(done.stdout)
    assert (done.returncode, answer["code"]) == (2, "PROJECTION_FAILED")
    assert packet.status()["verdict"] == "FAIL"
    assert packet.send(iteration(1, BLOCKER))["receipt"] == answer["receipt"]
    assert packet.numbers() == [1]


def test_placing_a_row_loses_none_that_another_writer_appends(tmp_path):
    log, done, count = tmp_path / "log", threading.Event(), 0
    log.touch()

    def append():
        nonlocal count
        while not done.wait(0.0002):
            with log.open("ab") as file:
                file.write(b"theirs %d\n" % count)
            count += 1

    writer, at = threading.Thread(target=append), 0
    writer.start()
    ours = [b"ours %d\n" % n for n in range(100)]
    try:
        for row in ours:
            write_row(log, at, row)
            at += len(row)
    finally:
        done.set()
        writer.join()
    assert log.read_bytes() == b"".join([*ours, *(b"theirs %d\n" % n for n in range(count))])


def test_an_edit_of_the_last_row_is_a_rewrite(packet):
    packet.send(CONFIG, iteration(1, BLOCKER))
    packet.log.write_text(jsonl(CONFIG, iteration(1)))
    packet.send(iteration(2))
    assert "source_rewritten" in packet.codes()
    assert packet.status()["verdict"] == "FAIL"


def test_a_deleted_log_is_restored(packet):
    packet.write({"deep-review-config.json": json.dumps(CONFIG)})
    packet.send(CONFIG, iteration(1, BLOCKER))
    packet.log.unlink()
    assert "restored" in packet.send(iteration(2))["warnings"][0]
    assert packet.numbers() == [1, 2]


@pytest.mark.parametrize("rows", [[], [iteration(1, BLOCKER)]])
def test_after_a_restart_the_same_row_is_no_retry(packet, tmp_path, rows):
    packet.send(CONFIG, *rows)
    packet.folder.rename(tmp_path / "spec/review-archive")
    answer = packet.send(CONFIG | {"sessionId": "s2"}, iteration(1, BLOCKER))
    assert "idempotentReplay" not in answer
    assert packet.rows() == [CONFIG | {"sessionId": "s2"}, iteration(1, BLOCKER)]
    assert (packet.status()["generation"], packet.status()["active"]["P0"]) == (2, 1)


def test_credentials_stay_out_of_the_chain(packet, tmp_path):
    token = "ghp_" + "a1" * 20
    packet.write({packet.log.name: jsonl(iteration(1, focus=token))})
    first = packet.send(iteration(2, focus=token))
    packet.log.write_text(jsonl(iteration(1, focus=token)))
    assert packet.send(iteration(2, focus=token))["receipt"] == first["receipt"]
    assert [row["focus"] for row in packet.rows()] == [token, "[masked]"]
    assert "source_rewritten" not in packet.codes()
    assert all(token.encode() not in p.read_bytes() for p in tmp_path.glob(".loopledger/*.db*"))


def test_parallel_processes_make_one_log(sh, packet):
    def send(number):
        (sh.folder / f"{number}.json").write_text(json.dumps(iteration(number % 3 + 1)))
        flags = ("--mode", "deep-review", "--run-dir", "spec", "--event-json-path")
        return json.loads(sh.run("compat", "append-mode-event", *flags, f"{number}.json").stdout)

    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(send, range(6)))
    assert sum("idempotentReplay" in answer for answer in answers) == 3
    assert sorted(packet.numbers()) == [1, 2, 3]
    assert loopledger.verify(packet.ledger)["ok"]
