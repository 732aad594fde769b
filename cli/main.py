"""The entry point: options before the command, and failures as one line with an exit code."""

import io
import sys

import click

import loopledger
from cli.lazy import LazyGroup
from cli.output import warn


@click.group("loopledger", cls=LazyGroup, package="cli.commands")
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
      loopledger import specs/ && loopledger audit
    """
    context.obj = context.with_resource(loopledger.Ledger(location))


def main() -> None:
    # JSON, SARIF and signed notes are UTF-8 whatever the locale, and no text may fail to print.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        group(prog_name="loopledger")
    except loopledger.Refused as refusal:
        warn(f"refused ({refusal.rule}): {refusal}")
        sys.exit(refusal.exit_code)
    except loopledger.LedgerError as error:
        warn(f"error: {error}")
        sys.exit(error.exit_code)
