import click

import loopledger
from cli import options
from cli.output import print_receipt


@click.command("research")
@click.argument("run")
@click.option("--topic", required=True)
@click.option("--max-iterations", type=int)
@click.option("--convergence", type=float)
@click.option("--question", "questions", multiple=True)
@options.as_json
@click.pass_obj
def command(ledger: loopledger.Ledger, run: str, as_json: bool, **flags: object) -> None:
    """Open a live research run.

    \b
    Example:
      loopledger start research checkout --topic checkout
    """
    given = {name: value for name, value in flags.items() if value is not None}
    print_receipt(loopledger.start(ledger, "research", run, given), as_json, "started")
