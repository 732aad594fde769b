"""What every command has in common."""

import os
import pty
import re
import shlex
import subprocess
from contextlib import suppress
from importlib.metadata import version

import click
import pytest

from loopledger.cli.main import group
from tests.support import BIN, FIXTURES


def commands(parent=group, path=()):
    yield path, parent
    if isinstance(parent, click.Group):
        for name in parent.list_commands(None):
            yield from commands(parent.get_command(None, name), (*path, name))


@pytest.mark.parametrize(
    ("path", "command"), list(commands()), ids=lambda v: " ".join(v) if isinstance(v, tuple) else ""
)
def test_help_has_an_example_that_uses_real_options(path, command):
    example = command.help.partition("Example")[2].replace("\\\n", " ")
    calls = re.findall(rf"{' '.join(('loopledger', *path))}\b(.*)", example)
    assert calls
    if not isinstance(command, click.Group):
        known = {flag for param in command.params for flag in param.opts + param.secondary_opts}
        words = shlex.split(re.split(r" (?:&&|\|) ", calls[0])[0].removesuffix("\\"))
        assert {word for word in words if word.startswith("--")} <= known


def test_help_lists_every_command_once_under_a_purpose(sh):
    listing = sh.run("--help").stdout.partition("Start here:")[2]
    listed = re.findall(r"^  ([a-z]+)  ", listing, re.MULTILINE)
    assert sorted(listed) == group.list_commands(None)
    assert listed[:5] == ["review", "import", "status", "findings", "audit"]


def test_start_review_leads_with_five_options_and_lists_the_rest(sh):
    usual, more = sh.run("start", "review", "--help").stdout.split("More options:")
    assert len(re.findall(r"^  --", usual, re.MULTILINE)) == 5
    assert "--stride" in more
    assert "--json" in more


def test_status_keeps_signals_and_gates_for_details(sh):
    sh.run("import", FIXTURES / "reviews/product-search")
    short, whole = (sh.run("status", "scratch", *flag).stdout for flag in ([], ["--details"]))
    for shown in ("CONDITIONAL", "The last page of results is dropped", "Next"):
        assert shown in short
        assert shown in whole
    for detail in ("Signals", "convergenceGate"):
        assert detail not in short
        assert detail in whole
    assert "--details" in short
    assert sh.json("status", "scratch") == sh.json("status", "scratch", "--details")


def test_a_receipt_leaves_the_fence_and_hash_to_json(sh):
    started = sh.run("start", "research", "r", "--topic", "tax").stdout
    assert started == "r: started at event 2 (version 1)\n"
    assert {"fence", "hash"} <= set(sh.json("resume", "r"))


def test_part_of_a_run_name_gets_a_suggestion(sh):
    sh.run("import", FIXTURES / "reviews/product-search")
    assert "product-search/scratch?" in sh.run("status", "product-search", code=2).stderr


def test_version(sh):
    assert version("loopledger") in sh.run("--version").stdout


def test_a_mistyped_command_gets_a_suggestion(sh):
    assert "Did you mean 'status'?" in sh.run("stats", code=2).stderr


@pytest.mark.parametrize(
    ("typed", "offered"), [("ver", "verify"), ("start ta", "task"), ("status r --fa", "--fail-on")]
)
def test_completion(sh, typed, offered):
    asking = {"_LOOPLEDGER_COMPLETE": "bash_complete", "COMP_WORDS": f"loopledger {typed}"}
    done = sh.run(env=asking | {"COMP_CWORD": str(len(typed.split()))})
    assert done.stdout == f"plain,{offered}\n"


@pytest.mark.parametrize("no_color", ["", "1"])
def test_colour_on_a_terminal_unless_no_color_is_set(sh, no_color):
    sh.run("import", FIXTURES / "reviews/checkout-fanout")
    screen, terminal = pty.openpty()
    environment = sh.env | {"TERM": "xterm", "COLUMNS": "200", "NO_COLOR": no_color}
    with subprocess.Popen([BIN / "loopledger", "runs"], stdout=terminal, env=environment):
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # How Linux says that the other end has closed.
            while chunk := os.read(screen, 4096):
                shown += chunk
    os.close(screen)
    assert b"FAIL" in shown
    assert bool(re.search(rb"\x1b\[(\d;)?3\dm", shown)) == (not no_color)
