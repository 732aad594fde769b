from pathlib import Path

import click

import loopledger
from loopledger.cli import options
from loopledger.cli.output import count, print_json, progress, say


@options.command("restore")
@options.run_name("run")
@options.out_folder
@options.at
@click.option("--overwrite", is_flag=True, help="Replace files that exist and differ.")
def command(
    ledger: loopledger.Ledger, run: str, out: Path, at: int | None, overwrite: bool, as_json: bool
) -> None:
    """Write an imported run's files back, byte for byte.

    \b
    Example:
      loopledger restore checkout/review --out restored
    """
    with progress("Restoring"):
        paths = loopledger.restore(ledger, run, out=out, at=at, overwrite=overwrite)
    if as_json:
        print_json(list(map(str, paths)))
    else:
        say(f"Restored {count(len(paths), 'file')} under {out}.")
