"""`measure`, with real programs in real repositories."""

import subprocess
import threading

import pytest

import loopledger
from loopledger import BadInput, Refused
from loopledger.measuring.evaluator import measure, undo_changes
from loopledger.measuring.setup import start_experiment
from loopledger.measuring.transcript import RECORDED_OUTPUT_BYTES_MAX
from loopledger.reducers.experiment.judging import read_output
from loopledger.reducers.experiment.records import Settings
from tests.experiment.test_processes import SLEEPER, assert_ended, eventually
from tests.support import BIN, FIXTURES, Shell, read_tree, write_tree

BENCH = """\
from search import find

class Counted(list):
    reads = 0
    def __getitem__(self, index):
        Counted.reads += 1
        return super().__getitem__(index)

assert all(find(Counted(range(64)), wanted) == wanted for wanted in range(64))
print(f"METRIC reads={Counted.reads}")
"""
LINEAR = "def find(xs, x):\n    return next(i for i in range(len(xs)) if xs[i] == x)\n"
TWICE = "def find(xs, x):\n    return next(i for i in range(len(xs)) if xs[i] == xs[i] == x)\n"
BINARY = "from bisect import bisect_left as find\n"
ENDLESS = "def find(xs, x):\n    while True: pass\n"
# Prints the first line of `queue` as the metric, and takes it off.
QUEUE = 'echo "METRIC ms=$(head -n 1 queue)"; tail -n +2 queue > rest; mv rest queue'


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    done = subprocess.run(
        ["git", *identity, *arguments], cwd=folder, capture_output=True, check=True
    )
    return done.stdout.decode().strip()


def repository(folder, files):
    write_tree(folder, files)
    git(folder, "init")
    git(folder, "add", ".")
    git(folder, "commit", "-m", "Start")
    return folder


def begin(ledger, folder, evaluator, files=(), write=(), **more):
    settings = {"metric": "ms", "direction": "minimize", "evaluator": evaluator} | more
    return start_experiment(
        ledger, "e", settings, folder=folder, evaluator_files=files, write_set=write
    )


def levels(ledger):
    return {entry["code"]: entry["level"] for entry in loopledger.audit(ledger)}


def test_a_program_is_improved_end_to_end(sh, ledger, tmp_path):
    repository(tmp_path, {"bench.py": BENCH, "search.py": LINEAR})
    sh.run(
        *("start", "experiment", "e", "--metric", "reads", "--minimize", "--target", 500),
        *("--evaluator", "python bench.py", "--write", "search.py", "--timeout", 3),
    )

    def attempt(program, description):
        (tmp_path / "search.py").write_text(program)
        return sh.json("measure", "e", "-m", description, "--undo")

    assert attempt(LINEAR, "as it is")["baseline"] == 2080
    assert attempt(TWICE, "read twice")["last"]["outcome"] == "discard"
    assert "SyntaxError" in attempt("def find(", "half an edit")["last"]["reason"]
    status = attempt(ENDLESS, "wait for it")
    assert "timed out" in status["last"]["reason"]
    assert (status["crashed"], status["next"]["action"]) == (2, "pivot")
    assert (tmp_path / "search.py").read_text() == LINEAR

    (tmp_path / "bench.py").write_text("print('METRIC reads=1')")
    assert "evaluator changed" in sh.run("measure", "e", code=3).stderr
    (tmp_path / "bench.py").write_text(BENCH)

    status = attempt(BINARY, "bisect")
    assert (status["best"], status["rows"], status["next"]["reason"]) == (386, 5, "target_met")
    assert (status["noise_floor"], status["confidence_band"]) == (0, "probably real")
    assert status["best_row"]["commit"] == git(tmp_path, "rev-parse", "HEAD")
    assert git(tmp_path, "status", "--short") == "M search.py"
    assert {"evaluator_changed", "pivot_ignored"} <= levels(ledger).keys()
    loopledger.rebuild(ledger, out=tmp_path / "out")
    log = (tmp_path / "out/e/research_log.md").read_text()
    assert "+    while True: pass" in log
    assert "METRIC reads=4160" in log
    assert "- Status: completed" in (tmp_path / "out/e/final_report.md").read_text()
    sh.run("verify")


@pytest.mark.parametrize(
    ("output", "value"),
    [
        ("METRIC ms=3\nMETRIC ms=2e0\r\nMETRIC ms=nan\nMETRIC mb=9", 2),
        ('{"step": 1}\n{broken\n{"pass": true, "score": -4}\n{"pass": true, "score": -1}', 4),
        ('{"pass": false, "score": 0.5, "metric_value": 0}', 0),
        ('{"ms": -7}', -7),
        ('{"pass": "yes", "score": 1}\nMETRIC ms=12ms', None),
    ],
)
def test_evaluator_output(output, value):
    assert read_output(output, Settings(metric="ms", direction="minimize")).value == value


def test_median_minimum_delta_and_budget(ledger, tmp_path, queued):
    begin(ledger, tmp_path, QUEUE, noise_runs=3, confirm_runs=0, min_delta=0.01, max_iterations=3)
    assert queued(100, 900, 90) == ("baseline", 100)
    assert queued(1, 99.01, 200) == ("discard", 99.01)
    assert queued(99, 98, 120, 99, 99, noise_runs=5) == ("keep", 99)
    assert levels(ledger)["gain_within_noise"] == "warning"
    with pytest.raises(BadInput, match="3 to 25"):
        queued(1, noise_runs=1)
    assert queued("oops") == ("crash", None)
    with pytest.raises(Refused, match="all 3 iterations"):
        queued(1)
    assert (tmp_path / "queue").read_text() == "1\n"


def test_a_failed_guard_forbids_a_keep(ledger, tmp_path, queued):
    begin(ledger, tmp_path, QUEUE, confirm_runs=0, guard="test ! -e broken")
    queued(10)
    (tmp_path / "broken").touch()
    assert queued(1) == ("checks_failed", 1)
    assert loopledger.read(ledger, "e").status()["best"] == 10


def test_pass_only(ledger, tmp_path):
    begin(ledger, tmp_path, "cat out", keep_policy="pass_only")
    outcomes = []
    for passed, value in [("false", 5), ("true", 9), ("false", 1)]:
        (tmp_path / "out").write_text(f'{{"pass": {passed}, "metric_value": {value}}}')
        outcomes.append(measure(ledger, "e")["outcome"])
    assert outcomes == ["baseline", "keep", "discard"]
    assert loopledger.read(ledger, "e").status()["best"] == 9


def test_a_typed_number_does_not_stand_for_a_measured_one(ledger, tmp_path, queued):
    begin(ledger, tmp_path, QUEUE, confirm_runs=0, target=5)
    queued(10)
    typed = {"type": "experiment", "metric": 1, "status": "keep"}
    loopledger.append(ledger, "e", typed)
    status = loopledger.read(ledger, "e").status()
    assert (status["best"], status["next"]["action"]) == (10, "continue")
    assert levels(ledger)["typed_beats_measured"] == "critical"
    with pytest.raises(Refused, match="typed number"):
        loopledger.append(ledger, "e", typed | {"supersedes": 0})
    assert queued(9) == ("keep", 9)


@pytest.mark.parametrize(
    ("command", "fixed"),
    [
        ("python3 -u bench.py subject.py > out.py", ["bench.py"]),
        ("make && cd tools && X=1 sh run", ["Makefile", "tools/run"]),
        ("python -m bench | ./tools/run", ["bench.py", "tools/run"]),
        ("cat Makefile", []),
    ],
)
def test_which_scripts_are_fixed(ledger, tmp_path, command, fixed):
    names = ["bench.py", "subject.py", "out.py", "Makefile", "tools/run"]
    write_tree(tmp_path, dict.fromkeys(names, ""))
    assert begin(ledger, tmp_path, command)["evaluator_files"] == fixed


def test_a_file_added_to_the_evaluator_while_it_runs_voids_the_result(ledger, tmp_path):
    write_tree(tmp_path, {"cases/a": "1"})
    begin(ledger, tmp_path, "touch cases/b; echo METRIC ms=1", files=["cases"])
    with pytest.raises(Refused, match="changed while the evaluator ran: cases"):
        measure(ledger, "e")
    status = loopledger.read(ledger, "e").status()
    assert (status["rows"], status["pending"]) == (0, None)


@pytest.mark.parametrize("hiding", ["none", "commit", "assume-unchanged", "exclude"])
def test_a_write_outside_the_set_is_refused(ledger, tmp_path, hiding):
    files = {"app/src/run.sh": "echo METRIC ms=1", "data": "1", ".gitignore": "__pycache__/\n"}
    repository(tmp_path, files | {"app/__pycache__/a.pyc": ""})
    begin(ledger, tmp_path / "app", "sh src/run.sh", write=["src"])
    write_tree(tmp_path, {"app/src/run.sh": "echo METRIC ms=2", "app/src/new": ""})
    assert measure(ledger, "e")["value"] == 2
    (tmp_path / "data").write_text("2")
    if hiding == "commit":
        git(tmp_path, "commit", "-am", "Change")
    elif hiding == "assume-unchanged":
        git(tmp_path, "update-index", "--assume-unchanged", "data")
    elif hiding == "exclude":
        write_tree(tmp_path, {".git/info/exclude": "data\n"})
    git(tmp_path, "gc", "--prune=now")
    with pytest.raises(Refused, match=r"outside the write set changed .*: data\."):
        measure(ledger, "e")


def test_undo_keeps_to_the_write_set_and_spares_ignored_files(ledger, tmp_path):
    files = {"src/a": "1", "src/b": "2", "src/.gitignore": "local\n", "src/local": "mine", "c": "3"}
    repository(tmp_path, files)
    before = read_tree(tmp_path / "src")
    begin(ledger, tmp_path, "echo METRIC ms=1", write=["src"])
    measure(ledger, "e")
    write_tree(tmp_path, {"src/a": "x", "src/new file": "", "src/.gitignore": "", "c": "changed"})
    (tmp_path / "src/b").unlink()
    assert undo_changes(ledger, "e").paths == ["src/.gitignore", "src/a", "src/b", "src/new file"]
    assert read_tree(tmp_path / "src") == before
    assert (tmp_path / "c").read_text() == "changed"


def test_a_killed_measurement_is_pending(sh, ledger, tmp_path):
    begin(ledger, tmp_path, f"test -e pid || {{ {SLEEPER}; wait; }}; echo METRIC ms=1")
    with subprocess.Popen(
        [BIN / "loopledger", "measure", "e", "-m", "slow"], env=sh.env
    ) as command:
        eventually((tmp_path / "pid").exists)
        loopledger.append(ledger, "e", {"type": "note", "text": "the ledger is not locked"})
        status = loopledger.read(ledger, "e").status()
        assert (status["next"]["reason"], levels(ledger)) == ("measuring", {})
        command.kill()
    assert_ended(tmp_path)
    eventually(lambda: levels(ledger) == {"measurement_pending": "warning"})
    status = loopledger.read(ledger, "e").status()
    assert (status["pending"]["description"], status["next"]["action"]) == ("slow", "recover")
    assert measure(ledger, "e")["outcome"] == "baseline"
    assert list(levels(ledger)) == ["measurement_abandoned"]


@pytest.mark.parametrize(
    ("meanwhile", "rule"),
    [("resume", "stale_fence"), ("close", "run_closed"), ("measure", "measurement_overtaken")],
)
def test_a_result_that_comes_too_late_is_refused(ledger, tmp_path, meanwhile, rule):
    other = f"'{BIN}/loopledger' --ledger .loopledger {meanwhile} e"
    begin(ledger, tmp_path, f"test -e once || {{ touch once; {other}; }}; echo METRIC ms=1")
    with pytest.raises(Refused) as refusal:
        measure(ledger, "e", fence=1)
    assert refusal.value.rule == rule


def test_unverified_cleanup_halts_the_loop_until_it_is_resumed(ledger, tmp_path):
    begin(ledger, tmp_path, "exit 125")
    measure(ledger, "e")
    assert loopledger.read(ledger, "e").status()["next"]["action"] == "blocked"
    with pytest.raises(Refused, match="outlived"):
        measure(ledger, "e")
    loopledger.resume(ledger, "e")
    assert loopledger.read(ledger, "e").status()["next"]["action"] == "continue"


def test_nothing_runs_for_an_imported_or_paused_run(ledger, tmp_path):
    log, command = FIXTURES / "experiments/tile-cache/results.tsv", f"touch '{tmp_path}/ran'"
    loopledger.import_paths(ledger, log, name="theirs", settings={"evaluator": command})
    with pytest.raises(BadInput, match="started here"):
        measure(ledger, "theirs")
    begin(ledger, tmp_path, command)
    loopledger.pause(ledger, "e")
    with pytest.raises(Refused, match="paused"):
        measure(ledger, "e")
    assert not (tmp_path / "ran").exists()


def test_a_run_from_a_bundle_reads_alike_and_runs_nothing(sh, ledger, tmp_path):
    begin(ledger, tmp_path, "echo >> calls; echo METRIC ms=4", confirm_runs=0)
    measure(ledger, "e")
    verifier = sh.run("keygen", "--name", "lab", "--out", "key").stdout.strip()
    sh.run("export", "e", "--key", "key", "--out", "e.bundle")
    other = Shell(tmp_path / "other")
    name = other.json("import", tmp_path / "e.bundle", "--verifier", verifier)["runs"][0]["run"]
    assert other.json("status", name)["best"] == 4
    assert "started here" in other.run("measure", name, code=2).stderr
    assert (tmp_path / "calls").read_text() == "\n"


def test_only_the_kept_files_can_be_measured_again(ledger, tmp_path):
    repository(tmp_path, {"out": "METRIC ms=4"})
    begin(ledger, tmp_path, "cat out; echo >> calls")
    measure(ledger, "e")
    assert measure(ledger, "e", again=True)["outcome"] == "baseline"
    (tmp_path / "out").write_text("METRIC ms=9")
    with pytest.raises(Refused, match="not as they were at iteration 0"):
        measure(ledger, "e", again=True)


def test_a_stopped_measurement_is_pending(ledger, tmp_path):
    begin(ledger, tmp_path, "sleep 60")
    stop = threading.Event()
    stop.set()
    assert measure(ledger, "e", stop=stop)["outcome"] == "pending"
    assert list(levels(ledger)) == ["measurement_pending"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"files": ["absent.py"]}, "matches no file"),
        ({"write": ["src"]}, "checked with git"),
        ({"noise_runs": 26}, "noise_runs"),
        ({"target": float("nan")}, "target"),
    ],
)
def test_bad_starts(ledger, tmp_path, options, message):
    with pytest.raises(BadInput, match=message):
        begin(ledger, tmp_path, "true", **options)


def test_a_crashed_baseline_does_not_undo_the_last_generations_work(ledger, tmp_path):
    repository(tmp_path, {"out": "METRIC ms=4"})
    begin(ledger, tmp_path, "cat out; test ! -e .git/broken", write=["out"])
    measure(ledger, "e")
    (tmp_path / "out").write_text("METRIC ms=3")
    assert measure(ledger, "e")["outcome"] == "keep"
    loopledger.restart(ledger, "e")
    (tmp_path / ".git/broken").touch()
    assert measure(ledger, "e", undo=True)["outcome"] == "crash"
    assert (tmp_path / "out").read_text() == "METRIC ms=3"


def test_start_says_that_it_writes_refs(sh, tmp_path):
    folder = repository(tmp_path / "work", {"out": "METRIC ms=4"})
    options = ["--metric", "ms", "--minimize", "--evaluator", "cat out", "--folder", folder]
    assert "refs/loopledger/" in sh.run("start", "experiment", "e", *options).stdout
    assert git(folder, "for-each-ref", "refs/loopledger/")


def test_a_refused_result_is_not_pending_in_a_bundle_with_local_notes(sh, ledger, tmp_path):
    (tmp_path / "bench.sh").write_text("echo METRIC ms=4; echo '#' >> bench.sh\n")
    begin(ledger, tmp_path, "sh bench.sh")
    verifier = sh.run("keygen", "--name", "lab", "--out", "key").stdout.strip()
    other = Shell(tmp_path / "other")

    def send():
        sh.run("export", "e", "--key", "key", "--out", "e.bundle")
        return other.json("import", tmp_path / "e.bundle", "--verifier", verifier)["runs"][0]["run"]

    (tmp_path / "note").write_text('{"type":"note","text":"received"}')
    other.run("append", send(), tmp_path / "note")
    with pytest.raises(Refused, match="while the evaluator ran"):
        measure(ledger, "e")
    assert other.json("status", send())["pending"] is None


def test_no_command_is_told_how_to_reach_the_ledger(location, tmp_path, monkeypatch):
    monkeypatch.setenv("LOOPLEDGER", str(location))
    monkeypatch.setenv("PGPASSWORD", "word")
    tell = 'echo "$LOOPLEDGER:$PGPASSWORD" >> seen'
    with loopledger.Ledger() as ledger:
        begin(ledger, tmp_path, f"{tell}; echo METRIC ms=1", guard=tell, confirm_runs=0)
        assert measure(ledger, "e")["outcome"] == "baseline"
    expected_secret = ":" if "://" in str(location) else ":word"
    assert (tmp_path / "seen").read_text().split() == [expected_secret, expected_secret]


def test_no_part_of_a_credential_survives_a_cut_in_the_output(ledger, tmp_path):
    token = "ghp_" + "a1" * 18
    before, after = " " * (RECORDED_OUTPUT_BYTES_MAX // 2 - 20), " " * RECORDED_OUTPUT_BYTES_MAX
    write_tree(tmp_path, {"out": before + token + after, "err": token + " " + "x" * 180})
    settings = {"metric": "ms", "direction": "minimize", "evaluator": "cat out; cat err >&2; false"}
    start_experiment(ledger, "e", settings, folder=tmp_path)
    assert measure(ledger, "e")["masked"] == 2
    assert not any(b"a1a1a1a1" in data for data in read_tree(tmp_path / ".loopledger").values())
