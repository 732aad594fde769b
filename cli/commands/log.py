import sys
from contextlib import nullcontext
from typing import Any

import click

import loopledger
from loopledger.cli import options
from loopledger.cli.output import progress, say
from loopledger.reading.display import json_text
from loopledger.reading.listings import summarise


@options.command("log")
@options.run_name("run", required=False)
@click.option("--after", type=int, default=0, metavar="SEQ", help="Only the events after this one.")
@click.option("--follow", is_flag=True, help="Wait for new events, and print them as they come.")
def command(
    ledger: loopledger.Ledger, run: str | None, after: int, follow: bool, as_json: bool
) -> None:
    """Print the audit trail of one run, or of the whole ledger.

    \b
    Example:
      loopledger log checkout --json
      loopledger log --after 120 --follow --json
    """
    # On a terminal or in a pager the lines are their own progress, and a bar would garble them.
    to_file = sys.stdout.seekable() and not sys.stdout.isatty() and not follow
    with progress("Writing") if to_file else nullcontext():
        for event in loopledger.log(ledger, run, after=after, follow=follow):
            _print(event, as_json, with_run=not run)
            if follow:
                sys.stdout.flush()


def _print(event: dict[str, Any], as_json: bool, with_run: bool) -> None:
    if as_json:
        sys.stdout.write(json_text(event, indent=-1))
        return
    name = f"{event['run']}: " if event["run"] and with_run else ""
    shown = event.get("original", event)
    role = f" (role {shown['role']})" if "role" in shown else ""
    summary = summarise(shown["type"], shown["payload"])
    say(
        f"{event['seq']:>6}  {event['recorded_at'][:19]}Z  {event['hash'][:8]}  "
        f"{shown['actor']}{role}  {shown['type']:<8} {name}{summary}"
    )
