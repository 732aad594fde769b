import click

import loopledger
from loopledger.cli import options
from loopledger.cli.output import print_json, progress, warn
from loopledger.reading.display import show
from loopledger.reading.findings import diff_report


@options.command("diff")
@click.argument("before")
@click.argument("after")
@options.at
def command(
    ledger: loopledger.Ledger, before: str, after: str, at: int | None, as_json: bool
) -> None:
    """Show which findings are new, fixed and persisting from one run to the next.

    \b
    Example:
      loopledger diff main.sarif branch.sarif
    """
    with progress("Comparing"):
        changes = loopledger.diff(ledger, before, after, at=at)
    if as_json:
        print_json(changes)
    else:
        show(diff_report(changes))
    for name, caveat in changes["caveats"].items():
        warn(f"{name} may hold more than it lists ({caveat})")
