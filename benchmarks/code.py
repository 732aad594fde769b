"""What git adds to a review, in a repository of 20,000 files."""

import json
from collections.abc import Iterator
from contextlib import chdir
from itertools import count
from pathlib import Path
from statistics import median

from benchmarks.measuring import LOOPLEDGER, Figure, Shell, Work, in_turn, seconds

_FILES, _FINDINGS, _ROUNDS = 20_000, 2_000, 15


def tied_review(scratch: Path, shell: Shell) -> Iterator[Figure]:
    ledger, paths = scratch / ".loopledger", [_path(n) for n in range(_FILES)]
    for number, path in enumerate(paths):
        (scratch / path).parent.mkdir(parents=True, exist_ok=True)
        (scratch / path).write_text("".join(f"value_{n} = {number}\n" for n in range(10)))

    def appender(run: str, target: str) -> Work:
        shell.loopledger(ledger, "start", "review", run, "--target", target, "--max-iterations", 99)
        numbers = count(1)
        return lambda: shell.loopledger(ledger, "append", run, stdin=_row(next(numbers), paths[:5]))

    with chdir(scratch):
        who = ("-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.org")
        for command in (("init",), ("add", "."), ("-c", "gc.auto=0", "commit", "-qm", "All")):
            shell.run("git", *who, *command)
        works = [appender("tied", "src"), appender("untied", "some prose")]
        works.append(lambda: shell.run("git", "status"))
        yield _append_figure("clean", works)
        Path(paths[0]).write_text("uncommitted = True\n" * 10)
        yield _append_figure("dirty", works)
        Path("src/untracked.py").write_text("new = True\n")
        yield _append_figure("a new file too", works)

        shell.loopledger(ledger, "append", "tied", stdin=_row(99, paths[:_FINDINGS]))
        for path in map(Path, paths[:_FINDINGS]):
            path.write_text("import os\n" + path.read_text())
        trace = scratch / ".git/trace"
        took = seconds(
            lambda: shell.run(
                "env", f"GIT_TRACE={trace}", LOOPLEDGER, "--ledger", ledger, "check", "tied"
            )
        )
        started = f"{trace.read_text().count('trace: built-in: git')} git processes"
        yield Figure(
            f"`check` of {_FINDINGS:,} findings, each in an edited file", took, "s", started
        )


def _append_figure(state: str, works: list[Work]) -> Figure:
    in_turn(works, 4)  # Until git trusts the times of the new files.
    tied, untied, status = in_turn(works, _ROUNDS)
    ratio = median(t / (u + 2 * s) for t, u, s in zip(tied, untied, status, strict=True))
    times = [f"{median(each) * 1e3:.0f} ms" for each in (tied, untied, status)]
    work = f"Tied append, {state} / (untied + twice `git status`)"
    return Figure(work, ratio, "x", "{} against {} and twice {}".format(*times), at_most=1)


def _path(number: int) -> str:
    return f"src/package_{number // 500}/part_{number // 20}/module_{number}.py"


def _row(number: int, paths: list[str]) -> bytes:
    found = [{"severity": "P2", "title": f"Unused in {p}", "file": f"{p}:3"} for p in paths]
    row = {"type": "iteration", "iteration": number, "status": "complete", "findingDetails": found}
    return json.dumps(row).encode()
