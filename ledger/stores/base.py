"""A store: rows on an eventsourcing recorder, and a lock between processes."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from eventsourcing.persistence import ApplicationRecorder, Notification, StoredEvent

from ledger.codec import Row

PAGE_ROWS = 512


class Store(ABC):
    """`label` names the store in messages, without a password."""

    label: str

    @property
    @abstractmethod
    def root(self) -> Path:
        """The folder that the names of imported runs are relative to."""

    @property
    @abstractmethod
    def cache_folder(self) -> Path:
        """Where disposable snapshots may go."""

    @abstractmethod
    def exists(self) -> bool: ...

    @abstractmethod
    def lock(self, create: bool) -> AbstractContextManager[None]:
        """Keep other writers out, with a bounded wait. With `create`, make an empty store."""

    @abstractmethod
    def recorder(self) -> AbstractContextManager[ApplicationRecorder]:
        """The recorder, with the database's errors turned into Unavailable."""

    @abstractmethod
    def close(self) -> None: ...

    def select(
        self,
        stream: str,
        after: int | None = None,
        upto: int | None = None,
        limit: int = PAGE_ROWS,
        newest_first: bool = False,
    ) -> Sequence[StoredEvent]:
        with self.recorder() as recorder:
            return recorder.select_events(
                stream, gt=after, lte=upto, desc=newest_first, limit=limit
            )

    def stream(self, stream: str, after: int = 0, upto: int | None = None) -> Iterator[StoredEvent]:
        """Ends on a short page, which one transaction read, so never in the middle of a batch."""
        while True:
            page = self.select(stream, after, upto)
            yield from page
            if len(page) < PAGE_ROWS:
                return
            after = page[-1].originator_version

    def scan(self) -> Iterator[Notification]:
        """Every row, in the order of insertion."""
        start = None
        while True:
            with self.recorder() as recorder:
                page = recorder.select_notifications(start, PAGE_ROWS)
            yield from page
            if len(page) < PAGE_ROWS:
                return
            start = page[-1].id + 1

    def insert(self, rows: Sequence[Row]) -> None:
        """All or nothing, and durable on return. Only the gateway calls this."""
        with self.recorder() as recorder:
            recorder.insert_events([StoredEvent(*row) for row in rows])
