import click

import loopledger
from loopledger.cli import options
from loopledger.cli.output import print_receipt


@click.command("resolve")
@click.argument("run")
@click.argument("ids", nargs=-1, required=True, metavar="FINDING...")
@options.required_reason
@click.option("--undo", is_flag=True, help="Make the findings active again.")
@options.as_json
@click.pass_obj
def command(
    ledger: loopledger.Ledger,
    run: str,
    ids: tuple[str, ...],
    reason: str,
    undo: bool,
    as_json: bool,
) -> None:
    """Record that findings are fixed. One that is raised again later reopens.

    \b
    Example:
      loopledger resolve checkout F003 --reason "fixed in 4be1c07"
    """
    receipt = loopledger.resolve(ledger, run, *ids, reason=reason, undo=undo)
    print_receipt(receipt, as_json, "reopened" if undo else "resolved")
