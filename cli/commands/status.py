import click

import loopledger
from loopledger.cli import options
from loopledger.cli.output import print_status, progress, warn
from loopledger.reading.listings import look_up


@options.command("status")
@options.run_name("run")
@click.option("--details", is_flag=True, help="Also show signals, gates and how reviewers compare.")
@options.at
@click.option(
    "--fail-on",
    type=click.Choice(["P0", "P1", "P2"]),
    help="Exit 1 at this severity or worse, on FAIL, and when a blocker could be hidden.",
)
@click.option(
    "--commit", metavar="REV", help="With --fail-on: also exit 1 unless the run saw this code."
)
@options.trusted
def command(
    ledger: loopledger.Ledger,
    run: str,
    details: bool,
    at: int | None,
    fail_on: str | None,
    commit: str | None,
    verifiers: tuple[str, ...],
    as_json: bool,
) -> None:
    """Show a run's verdict, what is open, and what to do next.

    \b
    Example:
      loopledger status checkout --fail-on P1
    """
    if commit is not None and fail_on is None:
        raise click.UsageError("--commit goes with --fail-on")
    with progress("Reading"):
        if fail_on or verifiers:
            found = loopledger.read(ledger, run, at=at, verifiers=verifiers)
        else:
            found = look_up(ledger, run, at)
    fails = fail_on is not None and found.fails_on(fail_on)
    differences = [] if commit is None else found.differs_from(commit)
    print_status(found, as_json, details)
    for difference in differences:
        warn(difference)
    if fails or differences:
        raise SystemExit(1)
