from pathlib import Path
from typing import BinaryIO

import click

import loopledger
from loopledger.cli import options
from loopledger.cli.output import print_receipt
from loopledger.recording.streams import append_stream


@click.command("append")
@click.argument("run")
@click.argument("file", type=click.File("rb"), default="-")
@click.option("--key", help="Makes a retry safe: the same key and content is recorded once.")
@click.option("--expect", type=int, metavar="VERSION", help="Refuse if the run has moved on.")
@options.fence
@click.option(
    "--narrative", type=click.Path(path_type=Path), help="A Markdown account of the one record."
)
@options.keep_secrets
@options.as_json
@click.pass_obj
def command(
    ledger: loopledger.Ledger,
    run: str,
    file: BinaryIO,
    key: str | None,
    expect: int | None,
    fence: int | None,
    narrative: Path | None,
    keep_secrets: bool,
    as_json: bool,
) -> None:
    """Record one JSON object, or JSON Lines, all or nothing.

    \b
    Example:
      echo '{"type":"note","text":"rerun after the fix"}' | loopledger append checkout
    """
    receipt = append_stream(ledger, run, file, narrative, key, expect, fence, keep_secrets)
    print_receipt(receipt, as_json)
