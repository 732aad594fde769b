import click

import loopledger
from loopledger.cli import options
from loopledger.cli.output import print_receipt


@options.command("resume")
@click.argument("run")
@click.option(
    "--extend",
    type=click.IntRange(1),
    metavar="N",
    help="Grant N more iterations (a task: tokens; claims: rounds). This also reopens a closed "
    "run.",
)
@options.reason
def command(
    ledger: loopledger.Ledger, run: str, extend: int | None, reason: str, as_json: bool
) -> None:
    """Take over a paused or running run, and raise its fence.

    \b
    Example:
      loopledger resume checkout --extend 3
    """
    receipt = loopledger.resume(ledger, run, extend=extend or 0, reason=reason)
    print_receipt(receipt, as_json, "resumed")
