import sys
from contextlib import nullcontext

import click

import loopledger
from loopledger.cli import options
from loopledger.cli.output import progress, say
from loopledger.reading.display import json_text
from loopledger.reading.listings import summarise


@click.command("log")
@click.argument("run", required=False)
@options.as_json
@click.pass_obj
def command(ledger: loopledger.Ledger, run: str | None, as_json: bool) -> None:
    """Print the audit trail of one run, or of the whole ledger.

    \b
    Example:
      loopledger log checkout --json
    """
    # On a terminal or in a pager the lines are their own progress, and a bar would garble them.
    to_file = sys.stdout.seekable() and not sys.stdout.isatty()
    with progress("Writing") if to_file else nullcontext():
        _print(ledger, run, as_json)


def _print(ledger: loopledger.Ledger, run: str | None, as_json: bool) -> None:
    for event in loopledger.log(ledger, run):
        if as_json:
            sys.stdout.write(json_text(event, indent=-1))
            continue
        name = f"{event['run']}: " if event["run"] and not run else ""
        shown = event.get("original", event)
        summary = summarise(shown["type"], shown["payload"])
        say(
            f"{event['seq']:>6}  {event['recorded_at'][:19]}Z  {event['hash'][:8]}  "
            f"{shown['actor']}  {shown['type']:<8} {name}{summary}"
        )
