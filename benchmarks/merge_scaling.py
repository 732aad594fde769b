"""How the time of a merge grows with its findings: 16 lineages of 2,000 against 16 of 200.

    python benchmarks/merge_scaling.py

Times the whole of `merge`, from reading the chain to the verdict, in processor seconds. Exits 1
if ten times the findings take more than 15 times as long.
"""

import json
import random
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import loopledger
from loopledger.recording.merges import merge

LINEAGES, SIZES, RATIO_MAX, REPEATS = 16, (200, 2000), 15, 3
PLACES: dict[str, Callable[[int], str]] = {
    "ten defects a file": lambda defect: f"src/module{defect // 10}.py:{defect % 10 * 40 + 1}",
    "all in one file": lambda defect: f"src/app.py:{defect * 3 + 1}",
    "all on one line": lambda defect: "dist/app.min.js:1",
}
FAULTS = ("is never closed", "is read without a lock", "is not validated", "leaks into the log")
SUBJECTS = ("cursor", "session token", "upload path", "order total", "retry counter")
WORDINGS = (
    "The {subject} in `{name}` {fault}",
    "`{name}`: {subject} {fault}",
    "In `{name}` the {subject} {fault} on errors",
)


def write_lineage(folder: Path, number: int, size: int, place: Callable[[int], str]) -> None:
    """Each lineage finds half of all the defects, and words them in one of three ways."""
    rng = random.Random(number)
    found = [
        {
            "id": f"F{index}",
            "severity": rng.choice(("P1", "P2")),
            "title": rng.choice(WORDINGS).format(
                subject=SUBJECTS[defect % 5], name=f"handler{defect}", fault=FAULTS[defect % 4]
            ),
            "file": place(defect),
        }
        for index, defect in enumerate(rng.sample(range(2 * size), size))
    ]
    row = {"type": "iteration", "iteration": 1, "status": "complete", "findingDetails": found}
    (folder / str(number)).mkdir()
    (folder / str(number) / "deep-review-state.jsonl").write_text(json.dumps(row) + "\n")


def measure(size: int, place: Callable[[int], str]) -> tuple[float, int]:
    """The best time, and the number of merged findings."""
    with tempfile.TemporaryDirectory() as name, loopledger.Ledger(f"{name}/.loopledger") as ledger:
        for number in range(LINEAGES):
            write_lineage(Path(name), number, size, place)
        runs = [run["run"] for run in loopledger.import_paths(ledger, name)["runs"]]
        times = []
        for attempt in range(REPEATS):
            started = time.process_time()
            status = merge(ledger, *runs, into=f"merge-{attempt}").status()
            times.append(time.process_time() - started)
    return min(times), sum(status["active"].values())


def main() -> int:
    ratios = []
    for layout, place in PLACES.items():
        (small, few), (large, many) = (measure(size, place) for size in SIZES)
        ratios.append(large / small)
        print(
            f"{layout}: {small:.2f} s for {few} defects, {large:.2f} s for {many}; "
            f"ratio {ratios[-1]:.1f}",
            flush=True,
        )
    return int(max(ratios) > RATIO_MAX)


if __name__ == "__main__":
    sys.exit(main())
