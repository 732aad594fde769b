import re
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

import loopledger
from loopledger.cli import options
from loopledger.cli.output import print_json, print_status, say, warn
from loopledger.driving.driver import STEPS_MAX
from loopledger.driving.driving import CONCURRENCY, REPORTS
from loopledger.driving.executors import LABEL, SETTINGS
from loopledger.reading.display import one_line

_EXIT_CODES = {"finished": 0, "failed": 1, "waiting": 1, "paused": 3, "fenced_out": 3}
_INTERRUPTED = 130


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
    if as_json:
        print_json(status)
    elif result["report"]:
        print_status(loopledger.read(ledger, status["run"]), as_json=False)
        say(f"Report: {result['report']}")
    raise SystemExit(exit_code(result["ending"]))


def exit_code(ending: str) -> int:
    return _EXIT_CODES.get(ending, _INTERRUPTED)


def team_of(
    commands: Sequence[str], settings: dict[str, tuple[str, ...]]
) -> list[loopledger.Executor]:
    pairs = list(map(_labelled, commands))
    if len(pairs) == 1 and (pairs[0][0] or "").isupper():  # As in `DEBUG=1 ./agent`.
        pairs = [(None, commands[0])]
    chosen: dict[str | None, dict[str, Any]] = {label: {} for label in (None, *dict(pairs))}
    for name, values in settings.items():
        flag = "--" + name.replace("_", "-")
        for label, value in map(_labelled, values):
            if label not in chosen:
                raise loopledger.BadInput(f"{flag} names {label!r}, and no executor has that label")
            if name == "timeout" and not re.fullmatch(r"[0-9]{1,9}", value):
                raise loopledger.BadInput(f"{flag} is a whole number of seconds, not {value!r}")
            chosen[label][name] = int(value) if name == "timeout" else value.strip() or None
    return [
        loopledger.Executor(line, label, **chosen[None] | chosen[label]) for label, line in pairs
    ]


def _labelled(given: str) -> tuple[str | None, str]:
    match = re.fullmatch(rf"({LABEL})=(.*)", given, re.DOTALL)
    return (match[1], match[2]) if match else (None, given)


@contextmanager
def signals_set(stop: threading.Event) -> Iterator[None]:
    """The first signal ends the drive in good order. A second ends it at once."""

    def handle(*_: object) -> None:
        if stop.is_set():
            raise SystemExit(_INTERRUPTED)
        stop.set()

    before = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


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


@contextmanager
def step_progress(live: bool) -> Iterator[Callable[[dict[str, str]], None]]:
    """A line for each piece of news. On a terminal, the steps under way are rows with a clock."""
    if not live:
        yield lambda news: warn(f"{news['run']}: {news['text']}")
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TaskID, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    rows: dict[str, TaskID] = {}
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as display:

        def show(news: dict[str, str]) -> None:
            run = news["run"]
            line = one_line(f"{run}: {news['text']}")
            if run in rows:
                display.remove_task(rows.pop(run))
            if news["stage"] == "begun":
                rows[run] = display.add_task(line, total=None)
            else:
                console.print(line, markup=False, highlight=False, emoji=False)

        yield show
