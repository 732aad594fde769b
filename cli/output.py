"""Printing. Recorded text passes through here, so that none of it can command a terminal."""

import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from loopledger._display import json_text, one_line, printable, show

if TYPE_CHECKING:
    from loopledger import Run

_PROGRESS_AFTER_SECONDS = 1.0


def say(text: str) -> None:
    sys.stdout.write(printable(text) + "\n")


def warn(text: str) -> None:
    sys.stderr.write(f"loopledger: {one_line(text)}\n")


def print_json(value: object) -> None:
    sys.stdout.write(json_text(value))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def print_receipt(receipt: Mapping[str, Any], as_json: bool, done: str = "recorded") -> None:
    for warning in receipt.get("warnings", ()):
        warn(warning)
    if as_json:
        print_json(receipt)
        return
    say(
        f"{receipt['run']}: {'already recorded' if receipt['replayed'] else done} at event "
        f"{receipt['seq']} (version {receipt['version']}, "
        + (f"fence {receipt['fence']}, " if receipt.get("fence") else "")
        + f"hash {receipt['hash'][:12]})"
    )
    if receipt["masked"]:
        warn(f"masked {count(receipt['masked'], 'credential')}; --keep-secrets turns that off")


def print_status(run: "Run", as_json: bool) -> None:
    from loopledger._listings import summary_of

    if as_json:
        print_json(run.status())
    else:
        show(summary_of(run))


@contextmanager
def progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """A callback for `done` of `total`. A bar appears on a terminal once the work is slow."""
    due = time.monotonic() + _PROGRESS_AFTER_SECONDS if sys.stderr.isatty() else float("inf")
    bar = None

    def report(done: int, total: int) -> None:
        nonlocal bar
        if bar is None and time.monotonic() >= due:
            from rich.console import Console
            from rich.progress import Progress

            console = Console(stderr=True)
            bar = stack.enter_context(
                Progress(console=console, transient=True, redirect_stdout=False)
            )
            bar.add_task(label)
        if bar is not None:
            bar.update(bar.task_ids[0], completed=done, total=total or None)

    with ExitStack() as stack:
        yield report
