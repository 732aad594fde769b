from pathlib import Path
from typing import Any, BinaryIO

import click

import loopledger
from loopledger.cli import options
from loopledger.cli.output import print_receipt
from loopledger.recording.streams import append_stream


@options.command("append")
@click.argument("run")
@click.argument("file", type=click.File("rb"), default="-")
@click.option("--key", help="Makes a retry safe: the same key and content is recorded once.")
@click.option("--expect", type=int, metavar="VERSION", help="Refuse if the run has moved on.")
@options.fence
@click.option(
    "--narrative", type=click.Path(path_type=Path), help="A Markdown account of the one record."
)
@options.keep_secrets
def command(
    ledger: loopledger.Ledger, /, run: str, file: BinaryIO, as_json: bool, **how: Any
) -> None:
    """Record one JSON object, or JSON Lines, all or nothing.

    \b
    Example:
      echo '{"type":"note","text":"rerun after the fix"}' | loopledger append checkout
    """
    print_receipt(append_stream(ledger, run, file, **how), as_json)
