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
    listing = sh.run("--help").stdout.partition("Review a branch:")[2]
    listed = re.findall(r"^  ([a-z]+)  ", listing, re.MULTILINE)
    assert sorted(listed) == group.list_commands(None)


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
