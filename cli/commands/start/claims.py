from typing import Any

import click

import loopledger
from loopledger.cli import options
from loopledger.cli.start_options import kind_command, start_run


@kind_command("claims")
@click.option("--question", required=True, help="What the research is to answer.")
@click.option(
    "--depth",
    type=click.Choice(["quick", "standard", "exhaustive"], case_sensitive=False),
    help="Allows 0, 1 or 3 follow-up rounds.  [default: standard]",
)
@click.option(
    "--precision",
    type=click.Choice(["day", "week", "month", "year"], case_sensitive=False),
    help="How exact in time the answer must be.  [default: month]",
)
@options.repeatable("--dimension", "dimensions", help="A side of the question. May be repeated.")
def command(ledger: loopledger.Ledger, /, run: str, **given: Any) -> None:
    """Research in which every claim points into a stored source.

    \b
    Example:
      loopledger start claims ferry --question "Does the ferry run in winter?" --depth quick
    """
    start_run(ledger, "claims", run, **given)
