"""Measures loopledger and its peers in turn, and prints each ratio beside its goal.

    python -m benchmarks                       # a million events: minutes, and 6 GB of disk
    python -m benchmarks --events 50000        # a quick look
    python -m benchmarks --corpus specs/ corpus scaling

Four more stand alone, each with its usage at the top: merge_scaling.py, identity_accuracy.py,
kills.py and luck.py.
"""

import argparse
import os
import platform
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks import code, corpus, events, postgres
from benchmarks.measuring import Figure, Shell

Part = Callable[[Path, Shell, argparse.Namespace], Iterator[Figure]]
PARTS: dict[str, Part] = {
    "process": lambda scratch, shell, _: events.append_process(scratch, shell),
    "single": lambda scratch, _, __: events.single_appends(scratch),
    "large": lambda scratch, shell, given: events.large_ledger(scratch, shell, given.events),
    "code": lambda scratch, shell, _: code.tied_review(scratch, shell),
    "postgres": lambda scratch, shell, _: postgres.appends(scratch, shell),
    "corpus": lambda scratch, shell, given: corpus.import_and_audit(scratch, shell, given.corpus),
    "scaling": lambda scratch, shell, given: corpus.ten_times(scratch, shell, given.corpus),
}


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m benchmarks", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="*", help=f"some of: {', '.join(PARTS)} (default: all)")
    parser.add_argument("--events", type=int, default=1_000_000, help="size of the large ledger")
    fixtures = Path(__file__).parent.parent / "fixtures"
    parser.add_argument(
        "--corpus", type=Path, default=fixtures, help="runs to import (default: fixtures/)"
    )
    parser.add_argument(
        "--scratch", type=Path, help="a folder on the disk to measure (default: the temporary one)"
    )
    given = parser.parse_args()
    if unknown := set(given.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)!r}; the parts are {', '.join(PARTS)}")
    if not given.corpus.is_dir():
        parser.error(f"{given.corpus} is not a folder")
    return given


def main() -> None:
    given = _arguments()
    print(
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python "
        f"{platform.python_version()}, SQLite {sqlite3.sqlite_version}, "
        f"load {os.getloadavg()[0]:.1f}"
    )
    with tempfile.TemporaryDirectory(dir=given.scratch) as root:
        shell = Shell(Path(root))
        for name in given.parts or PARTS:
            with tempfile.TemporaryDirectory(dir=root) as scratch:
                for figure in PARTS[name](Path(scratch), shell, given):
                    print(figure, flush=True)


if __name__ == "__main__":
    main()
