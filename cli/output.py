"""Printing. Recorded text passes through here, so that none of it can command a terminal."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from loopledger.reading.display import json_text, one_line, printable, show

if TYPE_CHECKING:
    from loopledger import Run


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
    done = "already recorded" if receipt["replayed"] else done
    say(f"{receipt['run']}: {done} at event {receipt['seq']} (version {receipt['version']})")
    warn_of_masking(receipt["masked"])


def warn_of_masking(masked: int) -> None:
    if masked:
        warn(f"masked {count(masked, 'credential')}; --keep-secrets turns that off")


def print_status(run: "Run", as_json: bool, details: bool = False) -> None:
    from loopledger.reading.runs import summary_of

    if as_json:
        print_json(run.status())
    else:
        show(summary_of(run, details))


@contextmanager
def progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """A callback for `done` of `total`. A bar appears on a terminal once the work is slow.

    Until the callback is used, the bar shows only that time passes. Print nothing inside.
    """
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from loopledger.cli.progress_bar import ProgressBar

    with ProgressBar(label) as bar:
        yield bar.report
