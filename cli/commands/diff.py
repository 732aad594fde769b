import sys

import click

import loopledger
from loopledger.cli import options
from loopledger.cli.output import print_json, progress, warn
from loopledger.reading.changes import Comparison
from loopledger.reading.display import show


@options.command("diff")
@options.run_name("before")
@options.run_name("after")
@options.severity(
    "--fail-on",
    help="Exit 1 for a new or worse finding of this severity, or if AFTER could hide one.",
)
@click.option("--format", type=click.Choice(["markdown"]), help="Print a pull request's comment.")
@options.at
@options.trusted
def command(
    ledger: loopledger.Ledger,
    before: str,
    after: str,
    fail_on: str | None,
    format: str | None,
    at: int | None,
    verifiers: tuple[str, ...],
    as_json: bool,
) -> None:
    """Show which findings are new, fixed and persisting from one run to the next.

    \b
    Example:
      loopledger diff main.sarif branch.sarif --fail-on P1 --format markdown
    """
    if as_json and format:
        raise click.UsageError("give --json or --format markdown, not both")
    with progress("Comparing"):
        comparison = Comparison(ledger, before, after, at, fail_on, verifiers)
    changes = comparison.changes
    if as_json:
        print_json(changes)
    elif format:
        sys.stdout.write(comparison.comment())
    else:
        show(comparison.document())
    if comparison.is_one_run:
        warn("both names are one run, so nothing can be new")
    for name, caveat in changes["caveats"].items():
        warn(f"{name} may hold more than it lists ({caveat})")
    for failure in changes.get("failures", ()):
        warn(f"fails at {fail_on}: {failure}")
    if changes.get("failures"):
        raise SystemExit(1)
