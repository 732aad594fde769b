import click

import loopledger
from cli import options
from cli.output import print_receipt


@click.command("restart")
@click.argument("run")
@options.reason
@options.as_json
@click.pass_obj
def command(ledger: loopledger.Ledger, run: str, reason: str, as_json: bool) -> None:
    """Begin a new generation. `status --at` still shows the old one.

    \b
    Example:
      loopledger restart checkout --reason "the target was rewritten"
    """
    print_receipt(loopledger.restart(ledger, run, reason=reason), as_json, "restarted")
