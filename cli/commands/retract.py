import click

import loopledger
from loopledger.cli import options
from loopledger.cli.output import print_receipt


@options.command("retract")
@options.run_name("run")
@options.required_reason
@click.option("--undo", is_flag=True, help="Put a retracted run back.")
def command(ledger: loopledger.Ledger, run: str, reason: str, undo: bool, as_json: bool) -> None:
    """Take a mistaken run out of listings. Its events stay, and `audit` names it.

    \b
    Example:
      loopledger retract scratch/review --reason "a copy of another run"
    """
    receipt = loopledger.retract(ledger, run, reason=reason, undo=undo)
    print_receipt(receipt, as_json, "put back" if undo else "retracted")
