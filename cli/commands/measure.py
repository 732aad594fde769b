from typing import Any

import click

import loopledger
from loopledger.cli import options
from loopledger.cli.output import count, print_json, say, warn


@options.command("measure")
@click.argument("run")
@click.option("-m", "--description", default="", metavar="TEXT", help="What was changed.")
@click.option("--hypothesis", default="", metavar="TEXT", help="Why it should help.")
@click.option("--again", is_flag=True, help="Measure the last keep again, and replace its result.")
@click.option("--noise-runs", type=int, metavar="N", help="More runs than were fixed at the start.")
@click.option("--undo", is_flag=True, help="Undo a change that is not kept, in the write set.")
@options.fence
def command(ledger: loopledger.Ledger, /, run: str, as_json: bool, **how: Any) -> None:
    """Run an experiment's evaluator, and record the result.

    A discard or a crash is a result like any other, and exits 0. In a git repository, the files
    of each keep are held under refs/loopledger/.

    \b
    Example:
      loopledger measure faster-sort -m "merge short runs first" --undo
    """
    result = loopledger.measure(ledger, run, **how)
    status = loopledger.read(ledger, run, at=result["seq"]).status()
    if result["masked"]:
        warn(f"masked {count(result['masked'], 'credential')}")
    if as_json:
        print_json(status | {"measurement": result})
        return
    value = "" if result["value"] is None else f"{status['metric']} {result['value']:.10g}, "
    say(f"{run}: {result['outcome']} ({value}{result['reason']}) at event {result['seq']}")
    if result["undone"]:
        say(f"Undone: {', '.join(result['undone'])}")
    say(f"Next: {status['next']['action']}. {status['next']['advice']}")
