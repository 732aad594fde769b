from typing import Any

import click

import loopledger
from loopledger.cli import options
from loopledger.cli.start_options import kind_command, loop_options, start_run


@kind_command("research")
@click.option("--topic", metavar="TEXT", help="What to research. The one required setting.")
@options.repeatable("--question", "questions", metavar="TEXT", help="A key question. Repeatable.")
@click.option("--max-iterations", type=int, metavar="N", help="The budget. [10]")
@click.option("--min-iterations", type=int, metavar="N", help="Do not converge sooner. [3]")
@click.option("--convergence", type=float, metavar="RATIO", help="The threshold. [0.05]")
@click.option("--stuck-threshold", type=int, metavar="N", help="Idle iterations allowed. [3]")
@loop_options
def command(ledger: loopledger.Ledger, /, run: str, **given: Any) -> None:
    """Open a research run, which stops when it learns little that is new.

    \b
    Example:
      loopledger start research caching --topic "HTTP caching" --question "What does Vary cost?"
    """
    start_run(ledger, "research", run, **given)
