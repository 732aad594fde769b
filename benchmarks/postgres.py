"""Appending to PostgreSQL: one writer, eight together, and the whole command."""

import json
import multiprocessing
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

import psycopg

import loopledger
from benchmarks.events import PROCESS_ROUNDS, iteration_appender
from benchmarks.measuring import Figure, Shell, in_turn, speed_ratio, steady, time_ratio
from benchmarks.records import notes
from tests.cluster import Cluster, find_binaries

FLOOR = "import click, msgspec, blake3, eventsourcing.persistence, psycopg"
WRITERS = 8
ROUNDS, APPENDS_A_ROUND = 21, 400


def appends(scratch: Path, shell: Shell) -> Iterator[Figure]:
    """On a cluster of its own, over a Unix socket, with every commit synced."""
    binaries = find_binaries()
    if binaries is None:
        print("PostgreSQL is left out: its initdb is not installed.")
        return
    os.environ["XDG_CACHE_HOME"] = str(scratch)
    with ExitStack() as stack:
        cluster = Cluster(binaries)
        stack.callback(cluster.destroy)
        address = cluster.address(cluster.new_database())
        bare = stack.enter_context(psycopg.connect(address, autocommit=True))
        teams = [["alone"], [f"run-{n}" for n in range(WRITERS)], ["shared"] * WRITERS]
        works = [_bare_inserts(bare), *(_writers(stack, address, runs) for runs in teams)]
        in_turn(works, 1)  # Connects, and loads the rules.
        inserts, one, apart, together = map(steady, in_turn(works, ROUNDS))
        ratio = partial(speed_ratio, events=ROUNDS * APPENDS_A_ROUND)
        yield ratio(
            "PostgreSQL: one writer against bare inserts", ours=one, theirs=inserts, at_least=0.3
        )
        yield ratio(
            "PostgreSQL: eight writers, a run each, against one", ours=apart, theirs=one, at_least=1
        )
        yield ratio(
            "PostgreSQL: eight writers of one run against one",
            ours=together,
            theirs=one,
            at_least=1,
        )

        commands = [
            iteration_appender(shell, address),
            partial(shell.run, sys.executable, "-c", FLOOR),
        ]
        ours, floor = in_turn(commands, PROCESS_ROUNDS)
        yield time_ratio("PostgreSQL: append command against its imports", ours, floor, 1.3)


def _bare_inserts(connection: psycopg.Connection) -> Callable[[], None]:
    """The limit: JSON in one indexed table, prepared, with no lock, hash, rule or check."""
    connection.execute("CREATE TABLE bare (version bigserial PRIMARY KEY, data text)")
    records = notes(APPENDS_A_ROUND)

    def insert() -> None:
        for record in records:
            connection.execute("INSERT INTO bare (data) VALUES (%s)", [json.dumps(record)])

    return insert


def _writers(stack: ExitStack, address: str, runs: list[str]) -> Callable[[], None]:
    """Starts a process for each of `runs`. Each call has them share one round's appends."""
    with loopledger.Ledger(address) as ledger:
        for run in set(runs):
            loopledger.start(ledger, "research", run, {"topic": "caching"})
    context, pipes = multiprocessing.get_context("spawn"), []
    for run in runs:
        near, far = context.Pipe()
        writer = context.Process(target=_write, args=(address, run, len(runs), far))
        writer.start()
        far.close()
        stack.callback(writer.join)
        pipes.append(stack.enter_context(closing(near)))

    def append() -> None:
        for pipe in pipes:
            pipe.send(None)
        for pipe in pipes:
            pipe.recv()

    return append


def _write(address: str, run: str, writers: int, pipe: Connection) -> None:
    records = notes(APPENDS_A_ROUND // writers)
    with loopledger.Ledger(address) as ledger, suppress(EOFError):
        while True:
            pipe.recv()
            for record in records:
                loopledger.append(ledger, run, record)
            pipe.send(None)
