from pathlib import Path

import loopledger
from loopledger.cli import options
from loopledger.cli.output import count, print_json, progress, say, warn


@options.command("report")
@options.run_name("runs", nargs=-1)
@options.out_folder
@options.at
def command(
    ledger: loopledger.Ledger, runs: tuple[str, ...], out: Path, at: int | None, as_json: bool
) -> None:
    """Write a site that opens from disk: of the runs named, or of the whole ledger.

    Each review that is named is compared, finding by finding, with the next.

    \b
    Example:
      loopledger report --out report
    """
    with progress("Drawing") as done:
        written = loopledger.report(ledger, *runs, out=out, at=at, progress=done)
    if as_json:
        print_json(written)
    else:
        size = f"{count(written['files'], 'file')}, {written['bytes'] / 1e6:.1f} MB"
        say(f"Wrote {count(written['runs'], 'run')} ({size}). Open {written['index']}")
    if not written["ok"]:
        warn(f"the report holds only the events that verified: {written['problem']}")
        raise SystemExit(1)
