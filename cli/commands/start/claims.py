import click

import loopledger
from loopledger.cli import options
from loopledger.cli.output import print_receipt


@click.command("claims")
@click.argument("run")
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
@click.option(
    "--dimension", "dimensions", multiple=True, help="A side of the question. May be repeated."
)
@options.start_key
@options.keep_secrets
@options.as_json
@click.pass_obj
def command(
    ledger: loopledger.Ledger,
    /,
    run: str,
    key: str | None,
    keep_secrets: bool,
    as_json: bool,
    **given: str | tuple[str, ...] | None,
) -> None:
    """Research in which every claim points into a stored source.

    \b
    Example:
      loopledger start claims ferry --question "Does the ferry run in winter?" --depth quick
    """
    settings = {name: value for name, value in given.items() if value not in (None, ())}
    receipt = loopledger.start(ledger, "claims", run, settings, key=key, keep_secrets=keep_secrets)
    print_receipt(receipt, as_json, "started")
