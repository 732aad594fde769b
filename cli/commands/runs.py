import click

import loopledger
from loopledger.cli import options
from loopledger.cli.output import print_json, progress
from loopledger.reading.display import show
from loopledger.reading.listings import runs_table, standings


@options.command("runs")
@click.option("--all", "retracted", is_flag=True, help="Include retracted runs.")
@options.at
def command(ledger: loopledger.Ledger, retracted: bool, at: int | None, as_json: bool) -> None:
    """List every run with its recomputed result.

    \b
    Example:
      loopledger runs
    """
    with progress("Reading") as report:
        runs = standings(ledger, at, retracted, report)
    if as_json:
        print_json([status for status, _ in runs])
    else:
        show(runs_table(runs))
