import click

import loopledger
from loopledger.cli import options
from loopledger.cli.output import print_status, progress


@options.command("status")
@click.argument("run")
@options.at
@click.option(
    "--fail-on",
    type=click.Choice(["P0", "P1", "P2"]),
    help="Exit 1 at this severity or worse, on FAIL, and when a blocker could be hidden.",
)
def command(
    ledger: loopledger.Ledger, run: str, at: int | None, fail_on: str | None, as_json: bool
) -> None:
    """Show where a run stands, and what should happen next.

    \b
    Example:
      loopledger status checkout --fail-on P1
    """
    with progress("Reading"):
        found = loopledger.read(ledger, run, at=at)
    fails = fail_on is not None and found.fails_on(fail_on)
    print_status(found, as_json)
    if fails:
        raise SystemExit(1)
