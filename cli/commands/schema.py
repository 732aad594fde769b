import click

import loopledger
from loopledger.cli import options
from loopledger.cli.output import print_json


@click.command("schema")
@click.argument("kind")
@options.as_json
def command(kind: str, as_json: bool) -> None:
    """Print the JSON Schema of the records that a KIND of run accepts.

    \b
    Example:
      loopledger schema review
    """
    print_json(loopledger.schema(kind))
