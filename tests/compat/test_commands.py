import json

import pytest
from click.testing import CliRunner

from loopledger.cli.main import group
from tests.compat.builders import BLOCKER, CONFIG, iteration
from tests.compat.workflow import compat, run

LOG = "--state-log spec/review/deep-review-state.jsonl"
APPEND = "append-mode-event --run-directory spec --event-json event.json"
VERIFY = "verify-iteration --loop-type review --artifact-dir spec/review --json"
STOP = f"convergence --spec-folder spec --loop-type review --session-id s1 --stop-decision {LOG}"
COUNTS = "review-verdict --active-p0 0 --active-p1 0 --active-p2 1 --search-debt 0"


@pytest.mark.parametrize(
    ("line", "code", "expected"),
    [
        (f"{APPEND} --mode review --policy-id p", 0, {"idempotentReplay": True}),
        (f"{APPEND} --mode review --nonsense 1", 3, {"code": "INPUT_VALIDATION"}),
        (f"{APPEND} --mode council", 1, {"code": "RUNTIME_ERROR", "phase": "runtime"}),
        (APPEND, 1, {"ok": False, "code": "RUNTIME_ERROR"}),
        (f"{APPEND}.gone --mode review", 1, {"code": "INPUT_ERROR", "phase": "input"}),
        ("reduce-state spec --create-missing-anchors", 0, {"openFindingsCount": 1}),
        ("reduce-state spec --mode research", 3, {"status": "error"}),
        ("fanout-merge --loop-type review --artifact-dir spec", 0, {"merged": 0}),
        ("fanout-merge --loop-type review", 3, {"code": "INPUT_VALIDATION"}),
        (f"review-verdict --registry-path event.json {LOG}", 0, {"verdict": "FAIL"}),
        (f"review-verdict --registry-path gone.json {LOG}", 2, {"status": "error"}),
        (f"{VERIFY} --iteration 1", 1, {"ok": False, "reason": "iteration_file_missing"}),
        (f"{VERIFY} --iteration one", 2, {"ok": False}),
        (
            f"{STOP} --security-sensitive-fix-scope --fix-replay-required-rows 1",
            0,
            {"status": "ok"},
        ),
        (f"{STOP} --security-sensitive-fix-scope false", 0, {"status": "ok"}),
        (f"{STOP} --depth-mode bottomless", 3, {"code": "INPUT_VALIDATION"}),
        (f"{COUNTS} --failed-gate-ids []", 0, {"verdict": "PASS", "has_advisories": True}),
        (f'{COUNTS} --failed-gate-ids ["scope"]', 0, {"verdict": "FAIL"}),
        (f"{COUNTS} --failed-gate-ids [] --search-debt 2", 0, {"verdict": "CONDITIONAL"}),
        (f"{COUNTS} --failed-gate-ids scope", 2, {"status": "error"}),
        (f"{COUNTS} --registry-path event.json {LOG}", 2, {"status": "error"}),
        ("reduce-state spec --fanout-resource-map-only", 3, {"status": "error"}),
        ("convergence --loop-type review", 3, {"status": "error"}),
    ],
)
def test_one_line_of_json_and_upstreams_exit_code(
    packet, tmp_path, monkeypatch, line, code, expected
):
    packet.send(CONFIG, iteration(1, BLOCKER))
    monkeypatch.chdir(tmp_path)
    done = CliRunner().invoke(group, ["--ledger", ".loopledger", "compat", *line.split()])
    (printed,) = done.output.splitlines()
    assert done.exit_code == code
    assert json.loads(printed).items() >= expected.items()


def test_another_of_upstreams_modes_is_refused_by_name(in_project):
    answer = compat(*APPEND.split(), "--mode", "ai-council", code=1)
    assert "'ai-council' is not supported" in answer["reason"]


def test_without_json_a_failed_check_goes_to_standard_error(packet, in_project):
    packet.send(CONFIG)
    line = VERIFY.replace("--json", "--iteration 1 --verdict-per-iteration")
    done = run("compat", *line.split(), code=1)
    assert (done.stdout, done.stderr.split()[0]) == ("", "iteration_file_missing")
