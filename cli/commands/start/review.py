import click

import loopledger
from cli import options
from cli.output import print_receipt


@click.command("review")
@click.argument("run")
@click.option("--target", required=True)
@click.option("--max-iterations", type=int)
@click.option("--convergence", type=float)
@click.option("--stop-policy")
@options.as_json
@click.pass_obj
def command(ledger: loopledger.Ledger, run: str, as_json: bool, **flags: object) -> None:
    """Open a live review run.

    \b
    Example:
      loopledger start review checkout --target checkout
    """
    given = {name: value for name, value in flags.items() if value is not None}
    print_receipt(loopledger.start(ledger, "review", run, given), as_json, "started")
