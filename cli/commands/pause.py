import click

import loopledger
from loopledger.cli import options
from loopledger.cli.output import print_receipt


@options.command("pause")
@click.argument("run")
@options.reason
@options.fence
def command(
    ledger: loopledger.Ledger, run: str, reason: str, fence: int | None, as_json: bool
) -> None:
    """Refuse records until the run is resumed.

    \b
    Example:
      loopledger pause checkout
    """
    print_receipt(loopledger.pause(ledger, run, reason=reason, fence=fence), as_json, "paused")
