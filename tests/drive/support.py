"""A real executor program that plays a script, and a handle on what it was told."""

import json
import os
import re
import shlex
import subprocess
import sys
import time

import loopledger
from tests.support import BIN

# Turn N is a line of `sh`; the last is played again. Each brief is kept.
PLAYER = """\
turn=$(ls "$0.briefs" | wc -l | tr -d ' ')
cat > "$0.briefs/$turn"
[ -e "$0.turns/$turn" ] || turn=last
. "$0.turns/$turn"
"""


class Agent:
    def __init__(self, folder, *turns):
        folder.mkdir(parents=True)
        self._script = folder / "agent"
        self._script.write_text(PLAYER)
        self._briefs = folder / "agent.briefs"
        self._briefs.mkdir()
        (folder / "agent.turns").mkdir()
        for name, turn in (*enumerate(turns), ("last", turns[-1])):
            (folder / "agent.turns" / str(name)).write_text(turn)
        self.command = f"sh {shlex.quote(str(self._script))}"

    @property
    def briefs(self):
        return [p.read_text() for p in sorted(self._briefs.iterdir(), key=lambda p: int(p.name))]

    def facts(self, turn):
        return json.loads(re.search(r"^```json\n(.*?)^```", self.briefs[turn], re.S | re.M)[1])


def say(*parts):
    text = "\n".join(part if isinstance(part, str) else json.dumps(part) for part in parts)
    return f"printf '%s\\n' {shlex.quote(text)}\n"


def hang(pid_file):
    """Waits on a child, so that only the end of the whole group ends both."""
    return f"sleep 600 & echo $! > {pid_file}.new; mv {pid_file}.new {pid_file}; wait\n"


def iteration(*findings, **more):
    row = {"type": "iteration", "status": "complete", "dimensions": ["security"]}
    return row | {"findingDetails": list(findings)} | more


def finding(severity, title="Refund skips the currency check", id="F1"):
    return {"id": id, "severity": severity, "title": title, "file": "shop/refund.py:88"}


def start_review(ledger, run="r", **settings):
    loopledger.start(
        ledger, "review", run, {"target": "shop", "dimensions": ["security"], **settings}
    )


def payloads(ledger, run, type):
    return [event["payload"] for event in loopledger.log(ledger, run) if event["type"] == type]


def outcomes(ledger, run="r"):
    return [attempt["outcome"] for attempt in payloads(ledger, run, "attempt")]


def spawn(sh, *args):
    return subprocess.Popen(
        [BIN / "loopledger", *map(str, args)],
        cwd=sh.folder,
        env=sh.env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def is_gone(pid_file):
    pid = int(pid_file.read_text())
    try:
        os.kill(pid, 0)
        if sys.platform == "linux":  # A container's first process may never reap it.
            with open(f"/proc/{pid}/stat") as stat:  # noqa: PTH123
                return stat.read().rpartition(")")[2].split()[0] == "Z"
    except (ProcessLookupError, FileNotFoundError):
        return True
    return False
