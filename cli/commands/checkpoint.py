import sys

import click

import loopledger
from loopledger.cli import options
from loopledger.cli.output import print_json, progress


@options.command("checkpoint")
@click.option("--key", required=True, metavar="FILE", help="The signing key, from keygen.")
def command(ledger: loopledger.Ledger, key: str, as_json: bool) -> None:
    """Verify the ledger, then print a signed checkpoint of it.

    Kept elsewhere, it shows later whether the tail was cut off or the chain rewritten.

    \b
    Example:
      loopledger checkpoint --key ~/team.key > friday.checkpoint
    """
    with progress("Verifying"):
        note = loopledger.checkpoint(ledger, key=key)
    if as_json:
        print_json({"checkpoint": note})
    else:
        sys.stdout.buffer.write(note.encode())  # The signature is over UTF-8, in any locale.
