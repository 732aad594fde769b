"""Slow work shows progress on a terminal, and nowhere else."""

import os
import pty
import select
import subprocess

import loopledger
from loopledger.access.handle import backend
from tests.support import BIN


def read_until(terminal, wanted):
    seen = b""
    while wanted not in seen:
        assert select.select([terminal], [], [], 60)[0], seen
        seen += os.read(terminal, 4096)
    return seen


def test_a_command_that_waits_shows_a_bar_and_then_only_its_result(ledger, sh):
    loopledger.start(ledger, "review", "r", {"target": "shop"})
    terminal, its_end = pty.openpty()
    command = [BIN / "loopledger", "merge", "r", "--json", "--into"]
    piped = {"env": sh.env | {"TERM": "xterm"}, "stdout": subprocess.PIPE}
    with backend(ledger).gateway.locked():
        unseen = subprocess.Popen([*command, "a"], stderr=subprocess.PIPE, **piped)
        seen = subprocess.Popen([*command, "b"], stderr=its_end, **piped)
        assert b"Merging" in read_until(terminal, b"2 s")
    assert unseen.communicate(timeout=60)[1] == b""
    assert seen.communicate(timeout=60)[0].startswith(b'{\n  "run": "b"')
    read_until(terminal, b"\x1b[?25h")  # The cursor is shown again.
    os.close(terminal)
    os.close(its_end)
