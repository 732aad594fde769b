import sys

import click

import loopledger
from loopledger.cli import options
from loopledger.cli.output import progress
from loopledger.reading.display import json_list_text, show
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
        runs = list(standings(ledger, at, retracted, report))
    if as_json:
        sys.stdout.writelines(json_list_text([run.status for run in runs]))
    else:
        show(runs_table(runs))
