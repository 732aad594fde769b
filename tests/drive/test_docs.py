"""The commands and the answer that the manual shows."""

import re
import subprocess
import textwrap

from loopledger.driving.driving import drive
from tests.drive.support import say, start_review
from tests.support import ROOT


def test_the_instructions_for_an_agent_take_a_review_to_its_end(sh):
    page = (ROOT / "docs/agents.md").read_text("utf-8")
    blocks = re.findall(r"^ *```sh\n(.*?)^ *```$", page, re.S | re.M)
    script = "".join(map(textwrap.dedent, blocks))
    env = sh.env | {"TMPDIR": str(sh.folder)}
    done = subprocess.run(["sh", "-ec", script], cwd=sh.folder, env=env, capture_output=True)
    assert done.returncode == 0, done.stderr
    status = sh.json("status", "checkout")
    assert (status["stop_reason"], status["verdict"]) == ("converged", "PASS")


def test_the_example_answer_is_taken(ledger):
    page = (ROOT / "docs/drive.md").read_text("utf-8")
    start_review(ledger)
    status = drive(ledger, "r", say(re.search(r"````text\n(.*?)````", page, re.S)[1]), max_steps=1)
    assert (status["iterations"], status["active"]["P0"]) == (1, 1)
