import signal
import sys
import threading
from pathlib import Path
from typing import Any

import click

import loopledger
from loopledger.cli import options
from loopledger.cli.executors import (
    exit_code,
    judge_option,
    signals_set,
    step_progress,
    team_of,
    warn_of_open_questions,
)
from loopledger.cli.output import print_json, print_status, say, warn
from loopledger.driving.driver import STEPS_MAX
from loopledger.driving.driving import CONCURRENCY, REPORTS
from loopledger.driving.executors import SETTINGS


def _setting(flag: str, value: str, help: str) -> options.Decorator:
    return options.repeatable(flag, metavar=f"[LABEL=]{value}", help=help)


def _limit(flag: str, default: int, help: str) -> options.Decorator:
    help += f" Default: {default}."
    return click.option(flag, type=click.IntRange(1), default=default, metavar="N", help=help)


@options.command("drive")
@click.argument("run")
@options.repeatable(
    "--executor",
    "commands",
    required=True,
    metavar="[LABEL=]CMD",
    help="A line of sh that reads a brief and prints its answer. With labels, each runs a lineage.",
)
@_setting("--model", "NAME", "Recorded, and passed as $LOOPLEDGER_MODEL.")
@_setting("--reasoning", "LEVEL", "Recorded, and passed as $LOOPLEDGER_REASONING.")
@_setting("--service-tier", "TIER", "Recorded, and passed as $LOOPLEDGER_SERVICE_TIER.")
@_setting("--timeout", "SECONDS", "For each process. Default: the run's, else 900.")
@_limit("--concurrency", CONCURRENCY, "Lineages that run at once.")
@_limit("--max-steps", STEPS_MAX, "Stop after this many steps of a run.")
@judge_option
@click.option("--confirm", is_flag=True, help="Ask between steps.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help=f"Where the report goes. Default: {REPORTS}/, beside the ledger.",
)
def command(
    ledger: loopledger.Ledger, /, run: str, confirm: bool, as_json: bool, **how: Any
) -> None:
    """Run a started loop to its end, with a fresh process for each step.

    After Ctrl-C or a kill, the same command goes on. Exit code 0 says that the loop finished,
    whatever its verdict: gate on that with `status --fail-on`.

    \b
    Example:
      loopledger drive checkout --executor 'claude -p'
      loopledger drive checkout --executor 'agent=claude -p' \\
        --executor 'ruff=ruff check --output-format sarif shop'
    """
    team = team_of(how.pop("commands"), {name: how.pop(name) for name in SETTINGS})
    stop = threading.Event()
    ask = (lambda run: _ask(run, stop)) if confirm else None
    with signals_set(stop), step_progress(live=sys.stderr.isatty() and not confirm) as report:
        status = loopledger.drive(
            ledger, run, *team, confirm=ask, progress=report, stop=stop, **how
        )
    result = status["drive"]
    if team[0].label:
        warn(f"{run}: {result['ending']}: {result['reason']}")
    warn_of_open_questions(result["judge"])
    if as_json:
        print_json(status)
    elif result["report"]:
        print_status(loopledger.read(ledger, status["run"]), as_json=False)
        say(f"Report: {result['report']}")
    raise SystemExit(exit_code(result["ending"]))


def _ask(run: loopledger.Run, stop: threading.Event) -> bool:
    warn(f"{run.name}: next: {run.status()['next']['advice']}")
    sys.stderr.write("Go on? [y/N] ")
    sys.stderr.flush()
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return sys.stdin.readline().strip().lower() in ("y", "yes")
    except KeyboardInterrupt:
        stop.set()
        return False
    finally:
        signal.signal(signal.SIGINT, before)
