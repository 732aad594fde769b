import click

import loopledger
from loopledger.cli import options
from loopledger.cli.output import print_receipt


@click.command("resume")
@click.argument("run")
@click.option(
    "--extend",
    type=click.IntRange(1),
    metavar="N",
    help="Grant N more iterations (a task: tokens; claims: rounds). This also reopens a closed "
    "run.",
)
@options.reason
@options.as_json
@click.pass_obj
def command(
    ledger: loopledger.Ledger, run: str, extend: int | None, reason: str, as_json: bool
) -> None:
    """Take over a paused or running run, and raise its fence.

    \b
    Example:
      loopledger resume checkout --extend 3
    """
    print_receipt(
        loopledger.resume(ledger, run, extend=extend or 0, reason=reason), as_json, "resumed"
    )
