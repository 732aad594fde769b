import click

import loopledger
from loopledger.cli import options
from loopledger.cli.output import print_receipt, warn


@click.command("task")
@click.argument("run")
@click.option("--requirement", required=True, metavar="TEXT", help="The request, unaltered.")
@click.option("--retry", metavar="N", help="Retries per subtree, held to 1..3.  [default: 2]")
@click.option(
    "--budget", type=int, metavar="TOKENS", help="Held to 10000..500000.  [default: 80000]"
)
@click.option("--auto", is_flag=True, help="Do not wait for the user to confirm the plan.")
@options.start_key
@options.keep_secrets
@options.as_json
@click.pass_obj
def command(
    ledger: loopledger.Ledger,
    run: str,
    requirement: str,
    retry: str | None,
    budget: int | None,
    auto: bool,
    key: str | None,
    keep_secrets: bool,
    as_json: bool,
) -> None:
    """Open a task tree, and set its limits.

    \b
    Example:
      loopledger start task export --requirement "Let shoppers export their orders"
    """
    offered = {"requirement": requirement, "retry": retry, "budget": budget, "auto": auto or None}
    given = {name: value for name, value in offered.items() if value is not None}
    receipt = loopledger.start(ledger, "task", run, given, key=key, keep_secrets=keep_secrets)
    print_receipt(receipt, as_json, "started")
    if retry is not None or budget is not None:
        settings = loopledger.read(ledger, run, at=receipt["seq"]).status()["settings"]
        for name in ("retry", "budget"):
            if name in given and str(given[name]) != str(settings[name]):
                warn(f"--{name} {given[name]} is not in its range, so {settings[name]} is used")
