"""Ours and its peers behind one interface. Every store syncs to disk at each commit."""

import json
import os
import sqlite3
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Protocol
from uuid import UUID

from blake3 import blake3
from eventsourcing.application import Application
from eventsourcing.domain import Aggregate, event

import loopledger

Record = dict[str, Any]
_PAGE = 1000


class Peer(Protocol):
    def start(self, run: str) -> None: ...

    def append(self, run: str, records: Sequence[Record]) -> None:
        """One durable transaction."""

    def replay(self) -> int:
        """Rebuild the state of every run from its stored events, and count the records."""


class Ours:
    """The public API, with every rule and check."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder / "ours"
        self.ledger = loopledger.Ledger(self.folder)

    def start(self, run: str) -> None:
        loopledger.start(self.ledger, "research", run, {"topic": "caching"})

    def append(self, run: str, records: Sequence[Record]) -> None:
        loopledger.append(self.ledger, run, *records)

    def replay(self) -> int:
        return sum(run.status()["version"] - 1 for run in loopledger.runs(self.ledger))


def _link(previous: str, record: Record) -> str:
    return blake3(f"{previous}{json.dumps(record, sort_keys=True)}".encode()).hexdigest()


class StockRun(Aggregate):
    def __init__(self) -> None:
        self.records = 0
        self.head = ""

    @event("Recorded")
    def record(self, record: Record, previous: str, link: str) -> None:
        self.records += 1
        self.head = link


class Stock:
    """An eventsourcing `Application` as its manual builds one, with a hash chain in each run.

    It keeps its aggregates in memory between appends, and checks nothing that it is given.
    """

    def __init__(self, folder: Path) -> None:
        file = str(folder / "stock.db")
        settings = {"PERSISTENCE_MODULE": "eventsourcing.sqlite", "SQLITE_DBNAME": file}
        self._application: Application[UUID] = Application(settings)
        self._runs: dict[str, StockRun] = {}

    def start(self, run: str) -> None:
        self._runs[run] = StockRun()
        self._application.save(self._runs[run])

    def append(self, run: str, records: Sequence[Record]) -> None:
        aggregate = self._runs[run]
        for record in records:
            aggregate.record(record, aggregate.head, _link(aggregate.head, record))
        self._application.save(aggregate)

    def replay(self) -> int:
        stored: Iterable[StockRun] = (
            self._application.repository.get(run.id) for run in self._runs.values()
        )
        return sum(run.records for run in stored)

    def verify(self) -> None:
        heads: dict[UUID, str] = {}
        start = 1
        while page := self._application.recorder.select_notifications(start, _PAGE):
            for notification in page:
                stored: Any = self._application.mapper.to_domain_event(notification)
                if stored.originator_version > 1:
                    head = heads.get(stored.originator_id, "")
                    if (stored.previous, stored.link) != (head, _link(head, stored.record)):
                        raise ValueError(f"the stock chain is broken at {notification.id}")
                    heads[stored.originator_id] = stored.link
            start = page[-1].id + 1


class Raw:
    """The limit: JSON in one indexed table, with no hash, rule or check."""

    def __init__(self, folder: Path) -> None:
        self._connection = sqlite3.connect(folder / "raw.db")
        self._connection.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL;"
            "CREATE TABLE events (run TEXT, version INTEGER, data TEXT, PRIMARY KEY (run, version))"
        )
        self._versions: dict[str, int] = {}

    def start(self, run: str) -> None:
        self._versions[run] = 0

    def append(self, run: str, records: Sequence[Record]) -> None:
        rows = enumerate(map(json.dumps, records), self._versions[run] + 1)
        with self._connection:
            self._connection.executemany(
                "INSERT INTO events VALUES (?, ?, ?)", ((run, *row) for row in rows)
            )
        self._versions[run] += len(records)

    def replay(self) -> int:
        rows = self._connection.execute("SELECT data FROM events ORDER BY run, version")
        return sum(1 for (data,) in rows if json.loads(data))


class MLflow:
    """`log_metric` on SQLite. It stores one number where the others store the whole record."""

    def __init__(self, folder: Path) -> None:
        os.environ |= {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true"}
        os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "WARNING")
        from mlflow import MlflowClient

        self._client = MlflowClient(f"sqlite:///{folder / 'mlflow.db'}")
        self._experiment = self._client.create_experiment("bench", str(folder / "artifacts"))
        self._runs: dict[str, str] = {}

    def start(self, run: str) -> None:
        self._runs[run] = self._client.create_run(self._experiment).info.run_id

    def append(self, run: str, records: Sequence[Record]) -> None:
        for record in records:
            step, score = record["step"], record["score"]
            self._client.log_metric(self._runs[run], "score", score, step=step, synchronous=True)
