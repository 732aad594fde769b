import click

import loopledger
from loopledger.cli import options
from loopledger.cli.output import print_receipt, progress, say


@options.command("check")
@options.run_name("run")
@click.option("--commit", metavar="REV", help="The code to check against. Default: the work tree.")
def command(ledger: loopledger.Ledger, run: str, commit: str | None, as_json: bool) -> None:
    """Hold a run's findings against the code in git. It resolves nothing.

    The first check places each finding, so give it the commit that was reviewed. A later one
    follows them through edits and renames.

    \b
    Example:
      loopledger check checkout && loopledger findings checkout --code found
    """
    with progress("Checking"):
        receipt = loopledger.check(ledger, run, commit=commit)
    print_receipt(receipt, as_json, "checked")
    if not as_json:
        counts = ", ".join(f"{n:,} {state}" for state, n in receipt["states"].items() if n)
        say(f"Active findings: {counts or 'none'}.")
