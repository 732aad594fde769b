"""A command's whole process group ends with it."""

import signal
import subprocess
import sys
import threading
import time

import pytest

from loopledger.ledger.errors import BadInput
from loopledger.processes.commands import run

SLEEPER = "sleep 60 & echo $! > pid.new; mv pid.new pid"


def eventually(check):
    deadline = time.monotonic() + 30
    while not check():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def assert_ended(folder):
    ps = ["ps", "-o", "stat=", "-p", (folder / "pid").read_text().strip()]
    eventually(lambda: subprocess.run(ps, capture_output=True).stdout.strip()[:1] in (b"", b"Z"))


def test_input_environment_and_exit_code(tmp_path):
    done = run("cat; echo $A >&2; exit 3", timeout_seconds=60, stdin=b"x" * 200_000, env={"A": "b"})
    assert (done.exit_code, len(done.stdout), done.stderr) == (3, 200_000, b"b\n")
    assert run("kill -9 $$", timeout_seconds=60).exit_code == 137
    with pytest.raises(BadInput, match="cannot run"):
        run("true", timeout_seconds=60, cwd=tmp_path / "absent")


def test_long_output_keeps_its_start_and_end():
    done = run(
        "printf a; head -c 100000 /dev/zero; printf z", timeout_seconds=60, output_bytes_max=2
    )
    assert (done.stdout, done.clipped) == (b"a\n[100000 bytes left out]\nz", ("stdout",))


def test_a_time_out_ends_children_that_ignore_sigterm(tmp_path):
    done = run(f"trap '' TERM; {SLEEPER}; wait", timeout_seconds=1, cwd=tmp_path)
    assert (done.ending, done.exit_code) == ("timed_out", 124)
    assert_ended(tmp_path)


def test_children_do_not_outlive_a_normal_exit(tmp_path):
    assert run(SLEEPER, timeout_seconds=60, cwd=tmp_path).ending == "exited"
    assert_ended(tmp_path)


def test_another_thread_can_stop_it(tmp_path):
    stop = threading.Event()
    threading.Thread(target=lambda: (eventually((tmp_path / "pid").exists), stop.set())).start()
    assert (
        run(f"{SLEEPER}; wait", timeout_seconds=None, cwd=tmp_path, stop=stop).ending == "stopped"
    )
    assert_ended(tmp_path)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_the_group_ends_with_the_caller(tmp_path, number):
    code = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"from loopledger.processes.commands import run; run('{SLEEPER}; wait', timeout_seconds=60)"
    )
    with subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path) as caller:
        eventually((tmp_path / "pid").exists)
        caller.send_signal(number)
    assert_ended(tmp_path)


def test_nothing_runs_if_the_caller_dies_before_the_watchdog_stands(tmp_path):
    code = (
        "import os, sys\n"
        "from loopledger.processes.commands import run\n"
        "def die(event, arguments):\n"
        "    if event == 'subprocess.Popen' and 'kill' in arguments[1][2]:\n"
        "        open('pid', 'w').write(arguments[1][3]); os._exit(9)\n"
        "sys.addaudithook(die); run('touch ran; sleep 60', timeout_seconds=60)"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == 9
    assert_ended(tmp_path)
    assert not (tmp_path / "ran").exists()
