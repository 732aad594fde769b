"""The entry point: options before the command, and failures as one line with an exit code."""

import gc
import io
import os
import re
import sys
from typing import Any, TextIO

import click

import loopledger
from loopledger.cli.lazy import LazyGroup
from loopledger.cli.output import warn
from loopledger.reading.display import printable

_UNAVAILABLE = 4
# More would wait on the one process that reads the store, and each takes about 25 MB.
_WORKERS_MAX = 4
# As a shell reports the signals.
_INTERRUPTED, _PIPE_CLOSED = 130, 141
_PURPOSES = {
    "Start here": "review import status findings audit",
    "Look back": "runs log retract",
    "Work with findings": "check diff merge reviewers link unlink resolve dismiss rerate",
    "See and write out": "report serve rebuild restore",
    "Run a loop": "start append schema pause resume restart close measure",
    "Hand a loop to agents": "drive judge mcp compat",
    "Prove and move": "verify keygen checkpoint prove export copy redact",
}


class _Commands(LazyGroup):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for purpose, names in _PURPOSES.items():
            self.format_section(ctx, formatter, purpose, names.split())


@click.group(
    "loopledger",
    cls=_Commands,
    package="loopledger.cli.commands",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Exit codes: 0 done, 1 a check said no, 2 bad usage or input, 3 refused by a rule, "
    "4 ledger missing or unavailable.",
)
@click.option(
    "--ledger",
    "location",
    metavar="PATH|URL",
    help="A ledger folder or postgresql:// address. Default: $LOOPLEDGER, else the nearest "
    ".loopledger/.",
)
@click.version_option(package_name="loopledger")
@click.pass_context
def group(context: click.Context, location: str | None) -> None:
    """A tamper-evident ledger for agent loops.

    \b
    Example:
      loopledger review --executor 'claude -p' --fail-on P1
      loopledger import REVIEW.md specs/ && loopledger audit
    """
    context.obj = context.with_resource(loopledger.Ledger(location, workers=_workers()))


def _workers() -> int:
    given = os.environ.get("LOOPLEDGER_WORKERS")
    if given and not (re.fullmatch("[0-9]{1,3}", given) and int(given)):
        raise loopledger.BadInput(f"LOOPLEDGER_WORKERS must be from 1 to 999, not {given!r}")
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return int(given or min(cores, _WORKERS_MAX))


class _OutputFailed(BaseException):
    """Not an OSError, which click and rich would turn into exit code 1: that of a failed check."""


class _Stream(io.FileIO):
    """Standard output fails once and then discards. Standard error has nobody to tell."""

    failed = False

    def write(self, data: Any) -> int:
        try:
            if not self.failed:
                return super().write(data)
        except OSError as error:
            self.failed = True
            if self.name == 1:
                raise _OutputFailed(error.strerror) from error
        return len(data)


def _reopened(stream: TextIO | None) -> TextIO:
    raw = _Stream(stream.fileno(), "w", closefd=False) if stream else _Stream(os.devnull, "w")
    at_once = isinstance(stream, io.TextIOWrapper) and (
        stream.line_buffering or stream.write_through
    )
    # JSON, SARIF and signed notes are UTF-8 whatever the locale, and no text may fail to print.
    return io.TextIOWrapper(
        io.BufferedWriter(raw), "utf-8", "backslashreplace", line_buffering=at_once
    )


def main() -> None:
    gc.set_threshold(50_000)  # Loading modules and reading runs make many objects and few cycles.
    sys.stdout, sys.stderr = _reopened(sys.stdout), _reopened(sys.stderr)
    try:
        try:
            code = _run()
        finally:
            sys.stdout.flush()
    except _OutputFailed as error:
        if isinstance(error.__cause__, BrokenPipeError):
            sys.exit(_PIPE_CLOSED)
        warn(f"error: cannot write to standard output: {error}. What was recorded stays recorded")
        code = _UNAVAILABLE
    except (click.Abort, KeyboardInterrupt):
        warn("interrupted; a batch is recorded whole or not at all")
        code = _INTERRUPTED
    gc.freeze()  # Spares the interpreter a last collection, a tenth of an append's time.
    sys.exit(code)


def _run() -> int:
    try:
        code = group.main(prog_name="loopledger", standalone_mode=False)
    except click.ClickException as error:
        _show(error)
        return error.exit_code
    except loopledger.Refused as refusal:
        warn(f"refused ({refusal.rule}): {refusal}")
        return refusal.exit_code
    except loopledger.LedgerError as error:
        warn(f"error: {error}")
        return error.exit_code
    except MemoryError:
        warn("error: out of memory; a batch is recorded whole or not at all")
        return _UNAVAILABLE
    except OSError as error:
        warn(f"error: {error}")
        return _UNAVAILABLE
    return code if isinstance(code, int) else 0


def _show(error: click.ClickException) -> None:
    """Click repeats what was typed, which may hold an escape sequence or a misplaced address."""
    said = io.StringIO()
    error.show(said)
    text = re.sub(r"(?<=://)\S+(?=@)|(?<=password=)[^\s&]+", "[masked]", said.getvalue())
    sys.stderr.write(printable(text))
