import click

import loopledger
from cli import options
from cli.output import print_receipt


@click.command("close")
@click.argument("run")
@options.reason
@options.fence
@options.as_json
@click.pass_obj
def command(
    ledger: loopledger.Ledger, run: str, reason: str, fence: int | None, as_json: bool
) -> None:
    """End a run, and say whether its record is whole.

    \b
    Example:
      loopledger close checkout
    """
    print_receipt(loopledger.close(ledger, run, reason=reason, fence=fence), as_json, "closed")
