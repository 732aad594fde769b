"""Timing work in turn, running commands, and the figures that come of it."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

Work = Callable[[], object]
LOOPLEDGER = str(Path(sys.executable).with_name("loopledger"))

# A child's peak starts at its parent's size, so a small parent has to start the command.
_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Figure(NamedTuple):
    """A value with its goal, if it has one. `behind` gives the measurements that it comes from."""

    work: str
    value: float
    unit: str
    behind: str = ""
    at_least: float | None = None
    at_most: float | None = None

    def __str__(self) -> str:
        goal = ""
        if self.at_least is not None:
            goal = f">= {self.at_least:g} {'met' if self.value >= self.at_least else 'MISSED'}"
        elif self.at_most is not None:
            goal = f"<= {self.at_most:g} {'met' if self.value <= self.at_most else 'MISSED'}"
        return f"{self.work:<56} {self.value:>6.2f}{self.unit:<3} {goal:<15} {self.behind}"


def seconds(work: Work) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def in_turn(works: Sequence[Work], rounds: int) -> list[list[float]]:
    """Each work's time in each round. Taking turns spreads the machine's moods over all alike."""
    by_round = [[seconds(work) for work in works] for _ in range(rounds)]
    return [list(times) for times in zip(*by_round, strict=True)]


def steady(times: list[float]) -> float:
    """Their sum, had each been the median. One stall of the disk can outlast several rounds."""
    return median(times) * len(times)


def time_ratio(work: str, ours: list[float], theirs: list[float], at_most: float | None) -> Figure:
    """How many times as long ours takes: the median of the rounds' ratios."""
    ratio = median(mine / other for mine, other in zip(ours, theirs, strict=True))
    behind = f"{median(ours) * 1e3:,.0f} ms against {median(theirs) * 1e3:,.0f} ms"
    return Figure(work, ratio, "x", behind, at_most=at_most)


def speed_ratio(
    work: str, events: int, ours: float, theirs: float, at_least: float | None = None
) -> Figure:
    """How many times as fast ours is, from the seconds that each took for these events."""
    behind = f"{events / ours:,.0f} events/s against {events / theirs:,.0f}"
    return Figure(work, theirs / ours, "x", behind, at_least=at_least)


class Shell:
    """Runs commands with their bytecode cached, as it is in an installed wheel."""

    def __init__(self, scratch: Path) -> None:
        # Node reads the extra certificates as it starts, which can treble its time.
        dropped = ("PYTHONDONTWRITEBYTECODE", "NODE_EXTRA_CA_CERTS")
        self._environment = {k: v for k, v in os.environ.items() if k not in dropped}
        self._environment["XDG_CACHE_HOME"] = str(scratch / "cache")
        self._environment["PYTHONPYCACHEPREFIX"] = str(scratch / "bytecode")

    def run(self, *command: object, stdin: bytes = b"") -> bytes:
        words = list(map(str, command))
        done = subprocess.run(words, input=stdin, capture_output=True, env=self._environment)
        if done.returncode:
            sys.exit(f"{' '.join(words)} failed:\n{done.stderr.decode(errors='replace')}")
        return done.stdout

    def loopledger(self, ledger: Path | str, *arguments: object, stdin: bytes = b"") -> bytes:
        return self.run(LOOPLEDGER, "--ledger", ledger, *arguments, stdin=stdin)

    def peak_megabytes(self, ledger: Path, *arguments: object) -> float:
        """The resident size of the command's largest process."""
        peak = self.run(sys.executable, "-c", _PEAK, LOOPLEDGER, "--ledger", ledger, *arguments)
        return int(peak) * (1 if sys.platform == "darwin" else 1024) / 1e6
