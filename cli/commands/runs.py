import click

import loopledger
from cli import options
from cli.output import print_json
from loopledger._display import show
from loopledger._listings import runs_table


@click.command("runs")
@click.option("--all", "retracted", is_flag=True, help="Include retracted runs.")
@options.at
@options.as_json
@click.pass_obj
def command(ledger: loopledger.Ledger, retracted: bool, at: int | None, as_json: bool) -> None:
    """List every run with its recomputed result.

    \b
    Example:
      loopledger runs
    """
    runs = loopledger.runs(ledger, at=at, retracted=retracted)
    if as_json:
        print_json([run.status() for run in runs])
    else:
        show(runs_table(runs))
