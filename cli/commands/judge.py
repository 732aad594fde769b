import sys
import threading
from collections.abc import Mapping
from functools import partial
from typing import Any

import click

import loopledger
from loopledger.cli import options
from loopledger.cli.executors import INTERRUPTED, signals_set, step_progress, team_of
from loopledger.cli.interview import ask
from loopledger.cli.output import count, print_json, say


@options.command("judge")
@options.run_name("run")
@click.option(
    "--executor",
    metavar="[NAME=]CMD",
    help="A line of sh that reads a brief and prints its answers. Default: ask at the terminal.",
)
@click.option("--model", metavar="NAME", help="Recorded, and passed as $LOOPLEDGER_MODEL.")
@click.option("--timeout", metavar="SECONDS", help="For each batch. Default: 900.")
@click.option("--max-questions", type=click.IntRange(1), metavar="N", help="Ask no more than this.")
@click.option("--dry-run", is_flag=True, help="Only count the open questions.")
@options.sign
def command(
    ledger: loopledger.Ledger, /, run: str, executor: str | None, as_json: bool, **how: Any
) -> None:
    """Put what rules cannot settle to an agent, or to you.

    It asks what the passages behind a review's doubts say, and which findings of a merge are one
    defect. Exit code 1 says that a question is still open.

    \b
    Example:
      loopledger judge checkout/merged --executor 'claude -p'
      loopledger judge REVIEW.md
    """
    settings = {name: [given] for name in ("model", "timeout") if (given := how.pop(name))}
    stop = threading.Event()
    if executor is None:
        person = partial(ask, stop=stop) if sys.stdin and sys.stdin.isatty() else None
        result = loopledger.judge(ledger, run, person=person, stop=stop, **how)
    else:
        (agent,) = team_of([executor], settings)
        with signals_set(stop), step_progress(live=sys.stderr.isatty()) as report:
            result = loopledger.judge(ledger, run, agent, progress=report, stop=stop, **how)
    if as_json:
        print_json(result)
    else:
        say(_summary(result))
    if result["open"] and not how["dry_run"]:
        raise SystemExit(INTERRUPTED if executor and stop.is_set() else 1)


def _summary(result: Mapping[str, Any]) -> str:
    left = [count(n, noun) for noun in ("passage", "pair") if (n := result[f"open_{noun}s"])]
    parts = (
        result["asked"]
        and f"{result['answered']} of {count(result['asked'], 'question')} answered",
        f"{' and '.join(left)} open" if left else "no question is open",
        result["verdict"] and f"the verdict is {result['verdict']}",
    )
    return f"{result['run']}: {'; '.join(filter(None, parts))}"
