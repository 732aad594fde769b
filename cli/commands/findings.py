import sys

import click

import loopledger
from loopledger.cli import options
from loopledger.cli.output import print_json, progress, warn
from loopledger.reading.display import show
from loopledger.reading.findings import STATES, STATUSES, Filter, Selection

_CAVEATS_SHOWN = 3


@options.command("findings")
@options.run_name("run", required=False)
@click.option("--all", "any_status", is_flag=True, help="Resolved and dismissed findings too.")
@options.repeatable(
    "--status",
    type=click.Choice(STATUSES, case_sensitive=False),
    help="Only this status. Repeatable.",
)
@options.severity("--severity", multiple=True, help="Only this severity. Repeatable.")
@click.option("--file", metavar="PATH", help="Only in this file or folder. It may be a glob.")
@click.option("--text", metavar="WORDS", help="Only with all these words in an id or a text.")
@options.repeatable(
    "--code",
    type=click.Choice(STATES),
    help="Only where the cited code is in this state; see `check`. Repeatable.",
)
@click.option("--details", is_flag=True, help="Each finding in full, with its history.")
@click.option(
    "--format", type=click.Choice(["sarif", "csv", "markdown"]), help="Print this, not a table."
)
@options.at
def command(
    ledger: loopledger.Ledger,
    run: str | None,
    any_status: bool,
    status: tuple[str, ...],
    severity: tuple[str, ...],
    file: str | None,
    text: str | None,
    code: tuple[str, ...],
    details: bool,
    format: str | None,
    at: int | None,
    as_json: bool,
) -> None:
    """List the active findings of one run, or of every review in the ledger.

    A research run lists its key findings.

    \b
    Example:
      loopledger findings --severity P0 --file 'src/*.py'
    """
    if as_json and format in ("csv", "markdown"):
        raise click.UsageError(f"give --json or --format {format}, not both")
    if any_status and status:
        raise click.UsageError("give --all or --status, not both")
    wanted = Filter(() if any_status else status or ("active",), severity, file, text, code)
    with progress("Reading") as report:
        selection = Selection(ledger, run, wanted, at, report, for_export=bool(format))
    if format:
        sys.stdout.write(selection.formatted(format))
    elif as_json:
        print_json(selection.entries())
    else:
        show(selection.document(details))
    for warning in selection.warnings:
        warn(f"warning: {warning}")
    if len(selection.caveats) > _CAVEATS_SHOWN:
        warn(f"{len(selection.caveats)} runs may hold more than they list; see `loopledger audit`")
    else:
        for name, caveat in selection.caveats.items():
            warn(f"{name} may hold more than it lists ({caveat})")
