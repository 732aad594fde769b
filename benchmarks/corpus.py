"""Importing and reading a folder of real runs, and ten copies of it."""

import json
import shutil
import sys
from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path

from benchmarks.events import FLOOR
from benchmarks.measuring import Figure, Shell, in_turn, time_ratio

ROUNDS, COPIES = 3, 10


def import_and_audit(scratch: Path, shell: Shell, corpus: Path) -> Iterator[Figure]:
    """Against the least that a Node script for each run could cost."""
    if not shutil.which("node"):
        print("The comparison with Node is left out: `node` is not on the PATH.")
        return
    ledgers = (scratch / f"ledger-{n}" for n in count())

    def ours() -> int:
        ledger = next(ledgers)
        imported = json.loads(shell.loopledger(ledger, "import", corpus, "--json"))
        shell.loopledger(ledger, "audit", "--json")
        return len(imported["runs"])

    def node() -> None:
        for _ in range(runs):
            shell.run("node", "-e", "0")

    runs = ours()
    times = in_turn([ours, node], ROUNDS)
    yield time_ratio(f"import and audit: time against {runs} Node starts", *times, at_most=0.5)


def ten_times(scratch: Path, shell: Shell, corpus: Path) -> Iterator[Figure]:
    small, large, copies = scratch / "small", scratch / "large", scratch / "copies"
    for number in range(COPIES):
        shutil.copytree(corpus, copies / str(number), symlinks=True)
    shell.loopledger(small, "import", copies / "0")
    shell.loopledger(large, "import", copies)
    sites = (scratch / f"site-{n}" for n in count())

    def read(ledger: Path, command: str) -> None:
        where = ("--out", next(sites)) if command == "report" else ()
        shell.loopledger(ledger, command, *where, "--json")

    shell.loopledger(large, "start", "research", "live", "--topic", "caching")
    append = partial(shell.loopledger, large, "append", "live", stdin=b'{"type":"note","text":"x"}')
    floor = partial(shell.run, sys.executable, "-c", FLOOR)
    for command in ("runs", "findings"):
        read(large, command)
        _, ours, theirs = in_turn([append, partial(read, large, command), floor], 5)
        yield time_ratio(f"{command} after an append: time against the imports", ours, theirs, None)

    for command in ("audit", "report"):
        read(small, command)
        times = in_turn([partial(read, ledger, command) for ledger in (large, small)], 1)
        yield time_ratio(f"{command}: time on ten copies against one", *times, at_most=12)
    times = in_turn([partial(read, small, "report"), floor], ROUNDS)
    yield time_ratio("report of one copy: time against the imports", *times, None)
