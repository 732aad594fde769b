"""What the commands that run agents share: their executors, signals and progress."""

import re
import signal
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import click

import loopledger
from loopledger.cli.output import warn
from loopledger.driving.executors import LABEL
from loopledger.reading.display import one_line

INTERRUPTED = 130
_EXIT_CODES = {"finished": 0, "failed": 1, "waiting": 1, "paused": 3, "fenced_out": 3}

judge_option = click.option(
    "--judge",
    metavar="[NAME=]CMD",
    callback=lambda _, __, given: None if given is None else team_of([given], {})[0],
    help="An agent that then settles the open questions, as with `judge`.",
)


def exit_code(ending: str) -> int:
    return _EXIT_CODES.get(ending, INTERRUPTED)


def team_of(
    commands: Sequence[str], settings: Mapping[str, Sequence[str]]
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
            raise SystemExit(INTERRUPTED)
        stop.set()

    # Under `nohup`, a hang-up stays ignored.
    hang_up = [signal.SIGHUP] * (signal.getsignal(signal.SIGHUP) != signal.SIG_IGN)
    ending = (signal.SIGINT, signal.SIGTERM, *hang_up)
    before = {number: signal.signal(number, handle) for number in ending}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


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


def warn_of_open_questions(judged: Mapping[str, Any] | None) -> None:
    if judged and judged["open"]:
        warn(
            f"{judged['run']}: questions left open: {judged['open']}; `loopledger judge` asks again"
        )
