"""Appending, replaying and verifying events, beside the peers."""

import json
import sys
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from itertools import count
from pathlib import Path

import loopledger
from benchmarks.measuring import (
    Figure,
    Shell,
    Work,
    in_turn,
    seconds,
    speed_ratio,
    steady,
    time_ratio,
)
from benchmarks.peers import MLflow, Ours, Peer, Raw, Record, Stock
from benchmarks.records import notes

FLOOR = "import click, msgspec, blake3, eventsourcing.sqlite"
PROCESS_ROUNDS = 41
SINGLE_ROUNDS, SINGLES_A_ROUND = 20, 100
RUNS, BATCH = 10, 1000


def append_process(scratch: Path, shell: Shell) -> Iterator[Figure]:
    works = [
        iteration_appender(shell, scratch / "ledger"),
        partial(shell.run, sys.executable, "-c", FLOOR),
    ]
    ours, floor = in_turn(works, PROCESS_ROUNDS)
    yield time_ratio("append command: time against its imports", ours, floor, 1.5)


def iteration_appender(shell: Shell, ledger: Path | str) -> Work:
    """The whole command, with a review's rules: each record is an iteration with findings."""
    numbers = count(1)
    shell.loopledger(ledger, "start", "review", "r", "--target", "shop", "--max-iterations", 99)
    findings = [
        {"severity": "P1", "title": note["focus"] * 2, "file": f"{note['files'][0]}:7"}
        for note in notes(4)
    ]

    def append() -> None:
        record = {"type": "iteration", "iteration": next(numbers), "status": "complete"}
        line = json.dumps(record | {"findingDetails": findings})
        shell.loopledger(ledger, "append", "r", "--json", stdin=line.encode())

    return append


def single_appends(scratch: Path) -> Iterator[Figure]:
    """One record a transaction, in process."""
    peers: list[tuple[str, Peer | MLflow, float | None]] = [
        ("ours", Ours(scratch), None),
        ("stock", Stock(scratch), 1),
        ("raw sqlite3", Raw(scratch), None),
    ]
    if find_spec("mlflow"):
        peers.append(("MLflow", MLflow(scratch), 10))
    else:
        print("MLflow is left out: it comes with the extra `bench`.")
    records = notes(SINGLE_ROUNDS * SINGLES_A_ROUND)

    def append(peer: Peer | MLflow, left: Iterator[Record]) -> None:
        for _ in range(SINGLES_A_ROUND):
            peer.append("r", [next(left)])

    for _, peer, _ in peers:
        peer.start("r")
    works = [partial(append, peer, iter(records)) for _, peer, _ in peers]
    ours, *others = map(steady, in_turn(works, SINGLE_ROUNDS))
    for (name, _, goal), theirs in zip(peers[1:], others, strict=True):
        yield speed_ratio(f"single append: speed against {name}", len(records), ours, theirs, goal)


def large_ledger(scratch: Path, shell: Shell, events: int) -> Iterator[Figure]:
    """Fills each store with ten equal runs, then reads them."""
    ours, stock = Ours(scratch), Stock(scratch)
    ours.start("oldest")
    peers: list[Peer] = [ours, stock, Raw(scratch)]
    runs, batches = [f"run-{n}" for n in range(RUNS)], max(1, events // RUNS // BATCH)
    records, events = notes(BATCH), RUNS * batches * BATCH

    def replay(peer: Peer) -> None:
        if peer.replay() != events:
            raise ValueError(f"{type(peer).__name__} replayed the wrong number of records")

    writing = [0.0] * len(peers)
    for run in runs:
        for peer in peers:
            peer.start(run)
        rounds = in_turn([partial(peer.append, run, records) for peer in peers], batches)
        writing = [total + sum(times) for total, times in zip(writing, rounds, strict=True)]
    yield speed_ratio("batch append: speed against stock", events, *writing[:2], at_least=1.5)
    yield speed_ratio("batch append: speed against raw sqlite3", events, writing[0], writing[2])
    reading = [seconds(partial(replay, peer)) for peer in peers]
    yield speed_ratio("replay: speed against stock", events, *reading[:2], at_least=2.5)
    yield speed_ratio("replay: speed against raw sqlite3", events, reading[0], reading[2])
    ours.ledger.close()

    verifying = in_turn([partial(shell.loopledger, ours.folder, "verify"), stock.verify], 1)
    yield speed_ratio("verify command: speed against stock", events, *map(sum, verifying), 3)
    yield from _appends_at_size(shell, ours.folder, runs[0], events)
    yield _status_at_size(shell, ours.folder, events)
    for command in (["verify"], ["log", "--json"], ["copy", "--to", scratch / "copy"]):
        peak = shell.peak_megabytes(ours.folder, *command)
        yield Figure(f"{command[0]} command: peak memory", peak, " MB", at_most=100)


def _appends_at_size(shell: Shell, large: Path, long_run: str, events: int) -> Iterator[Figure]:
    empty, line = large.with_name("empty"), json.dumps(notes(1)[0]).encode()
    for ledger in (large, empty):
        shell.loopledger(ledger, "start", "research", "new", "--topic", "caching")
    length = events // RUNS
    _fill_with_iterations(large.with_name("iterations"), length)
    targets = [
        (empty, "new"),
        (large, long_run),
        (large, "new"),
        (large.with_name("iterations"), "r"),
    ]
    works = [partial(shell.loopledger, at, "append", run, stdin=line) for at, run in targets]
    to_empty, *others = in_turn(works, PROCESS_ROUNDS)
    names = (f"a run of {length:,} notes", f"a ledger of {events:,}", f"{length:,} iterations")
    for name, times in zip(names, others, strict=True):
        yield time_ratio(f"append to {name}: time against empty", times, to_empty, 1.25)


def _fill_with_iterations(folder: Path, length: int) -> None:
    """Unlike notes, each iteration leaves an entry in the state that an append loads."""
    record = {"type": "iteration", "status": "complete", "newInfoRatio": 0.5}
    with loopledger.Ledger(folder) as ledger:
        loopledger.start(ledger, "research", "r", {"topic": "caching", "max_iterations": length})
        loopledger.append(ledger, "r", *(record | {"iteration": n + 1} for n in range(length)))


def _status_at_size(shell: Shell, large: Path, events: int) -> Figure:
    """A run is compared with every chain row since its start, so its age is what costs."""
    works = [partial(shell.loopledger, large, "status", run, "--json") for run in ("oldest", "new")]
    oldest, newest = in_turn(works, 3)
    return time_ratio(f"status, {events:,} events on: time against a new run", oldest, newest, None)
