import shlex

import click

import loopledger
from loopledger.cli import options
from loopledger.cli.output import print_receipt, say


@options.command("restart")
@click.argument("run")
@options.reason
@options.sign
def command(
    ledger: loopledger.Ledger, run: str, reason: str, sign: str | None, as_json: bool
) -> None:
    """Begin a new generation. `status --at` still shows the old one.

    \b
    Example:
      loopledger restart checkout --reason "the target was rewritten"
    """
    receipt = loopledger.restart(ledger, run, reason=reason, sign=sign)
    print_receipt(receipt, as_json, "restarted")
    if not as_json:
        at = receipt["seq"] - 1
        say(f"The old generation: loopledger status {shlex.quote(run)} --at {at}")
