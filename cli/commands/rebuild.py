from pathlib import Path

import click

import loopledger
from loopledger import Ledger
from loopledger.cli import options
from loopledger.cli.output import count, print_json, progress, say


@options.command("rebuild")
@options.run_name("runs", nargs=-1)
@options.out_folder
@options.at
@click.option("--check", is_flag=True, help="Write nothing; list what differs, and exit 1 if any.")
def command(
    ledger: Ledger, runs: tuple[str, ...], out: Path, at: int | None, check: bool, as_json: bool
) -> None:
    """Write each run's dashboard, registry and audit trail from the chain.

    \b
    Example:
      loopledger rebuild --out projections --check
    """
    with progress("Rebuilding") as report:
        paths = loopledger.rebuild(ledger, *runs, out=out, at=at, check=check, progress=report)
    if as_json:
        print_json(list(map(str, paths)))
    elif check:
        for path in paths:
            say(f"{'differs' if path.exists() else 'missing'}  {path}")
        say(f"{count(len(paths), 'file')} drifted." if paths else f"{out} matches the ledger.")
    else:
        say(f"Wrote {count(len(paths), 'file')} under {out}.")
    if check and paths:
        raise SystemExit(1)
