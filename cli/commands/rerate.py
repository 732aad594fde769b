from typing import Literal

import click

import loopledger
from loopledger.cli import options
from loopledger.cli.output import print_receipt


@click.command("rerate")
@click.argument("run")
@click.argument("ids", nargs=-1, required=True, metavar="FINDING...")
@options.required_reason
@click.option(
    "--to",
    "severity",
    required=True,
    type=click.Choice(["P0", "P1", "P2"], case_sensitive=False),
    metavar="P0|P1|P2",
    help="The new severity.",
)
@options.as_json
@click.pass_obj
def command(
    ledger: loopledger.Ledger,
    run: str,
    ids: tuple[str, ...],
    reason: str,
    severity: Literal["P0", "P1", "P2"],
    as_json: bool,
) -> None:
    """Give findings another severity.

    \b
    Example:
      loopledger rerate checkout F003 --to P2 --reason "only an admin can reach it"
    """
    receipt = loopledger.rerate(ledger, run, *ids, reason=reason, severity=severity)
    print_receipt(receipt, as_json, f"rated {severity}")
