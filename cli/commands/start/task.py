from typing import Any

import click

import loopledger
from loopledger.cli.output import warn
from loopledger.cli.start_options import kind_command, start_run


@kind_command("task")
@click.option("--requirement", required=True, metavar="TEXT", help="The request, unaltered.")
@click.option("--retry", metavar="N", help="Retries per subtree, held to 1..3.  [default: 2]")
@click.option(
    "--budget", type=int, metavar="TOKENS", help="Held to 10000..500000.  [default: 80000]"
)
@click.option("--auto", is_flag=True, help="Do not wait for the user to confirm the plan.")
@click.option("--check", metavar="COMMAND", help="Run by the ledger to verify $LOOPLEDGER_NODE.")
@click.option("--check-timeout", type=float, metavar="SECONDS", help="Per check.  [default: 300]")
def command(ledger: loopledger.Ledger, /, run: str, auto: bool, **given: Any) -> None:
    """Open a task tree, and set its limits.

    \b
    Example:
      loopledger start task export --requirement "Let shoppers export their orders"
    """
    receipt = start_run(ledger, "task", run, auto=auto or None, **given)
    if limits := [name for name in ("retry", "budget") if given[name] is not None]:
        settings = loopledger.read(ledger, run, at=receipt["seq"]).status()["settings"]
        for name in limits:
            if str(given[name]) != str(settings[name]):
                warn(f"--{name} {given[name]} is not in its range, so {settings[name]} is used")
