import click

import loopledger
from loopledger.cli import options
from loopledger.cli.output import print_status, progress


@options.command("merge")
@options.run_name("runs", nargs=-1, required=True, metavar="RUN...")
@click.option("--into", required=True, metavar="NAME", help="The merge to record or add to.")
@click.option("--catch-up", is_flag=True, help="Include what has changed since the merge.")
def command(
    ledger: loopledger.Ledger, runs: tuple[str, ...], into: str, catch_up: bool, as_json: bool
) -> None:
    """Merge runs of one kind: each defect once, who found it, and the strictest verdict.

    \b
    Example:
      loopledger merge agent-review ruff.sarif bandit.sarif --into checkout
    """
    with progress("Merging"):
        merged = loopledger.merge(ledger, *runs, into=into, catch_up=catch_up)
    print_status(merged, as_json)
