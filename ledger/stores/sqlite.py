"""A ledger folder: one SQLite file, guarded by `flock`."""

import fcntl
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from eventsourcing.persistence import PersistenceError
from eventsourcing.sqlite import SQLiteApplicationRecorder, SQLiteDatastore

from ledger.errors import BadInput, Unavailable
from ledger.stores.base import Store

DATABASE_NAME = "ledger.db"
_POLL_SECONDS_MAX = 0.005


class SQLiteStore(Store):
    def __init__(self, folder: Path, wait_seconds: float) -> None:
        self.label = str(folder)
        self._folder = folder
        self._file = folder / DATABASE_NAME
        self._wait_seconds = wait_seconds
        self._recorder: SQLiteApplicationRecorder | None = None

    @property
    def root(self) -> Path:
        return self._folder.parent

    @property
    def cache_folder(self) -> Path:
        return self._folder / "cache"

    def exists(self) -> bool:
        return self._recorder is not None or self._file.is_file()

    @contextmanager
    def lock(self, create: bool) -> Iterator[None]:
        if not create:
            self._require()
        try:
            if not self.exists():
                self._folder.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(self._folder, os.O_RDONLY | os.O_DIRECTORY)
        except OSError as error:
            raise self._unavailable(error.strerror) from None
        try:
            self._take(descriptor)
            if not self.exists():
                self._create()
            yield
        finally:
            os.close(descriptor)

    @contextmanager
    def recorder(self) -> Iterator[SQLiteApplicationRecorder]:
        try:
            if self._recorder is None:
                self._require()
                self._recorder = self._connect(self._file, "rw")
            yield self._recorder
        except (PersistenceError, sqlite3.Error) as error:
            raise self._unavailable(error) from error

    def close(self) -> None:
        if self._recorder is not None:
            self._recorder.datastore.close()
            self._recorder = None

    def _connect(self, file: Path, mode: str) -> SQLiteApplicationRecorder:
        datastore = SQLiteDatastore(
            f"{file.as_uri()}?mode={mode}",
            lock_timeout=max(1, round(self._wait_seconds)),
            pool_size=1,
            max_overflow=0,
            pool_timeout=self._wait_seconds,
            originator_id_type="text",
        )
        with datastore.get_connection(commit=False) as connection:
            connection.cursor().execute("PRAGMA synchronous=FULL")
        return SQLiteApplicationRecorder(datastore)

    def _create(self) -> None:
        """The file appears whole or not at all, so an empty `ledger.db` is always damage."""
        draft = self._folder / f"{DATABASE_NAME}.new"
        ignore = self._folder / ".gitignore"
        try:
            for path in self._folder.iterdir():
                ours = path == ignore and path.read_bytes() in (b"", b"*\n")
                if not (ours or path == self.cache_folder or path.name.startswith(draft.name)):
                    raise BadInput(
                        f"{self._folder} holds no ledger, but other files such as {path.name}. "
                        "Give --ledger a new or empty folder"
                    )
            ignore.write_bytes(b"*\n")
            recorder = self._connect(draft, "rwc")
            recorder.create_table()
            recorder.datastore.close()
            draft.rename(self._file)
        except (OSError, PersistenceError, sqlite3.Error) as error:
            raise self._unavailable(error) from error

    def _take(self, descriptor: int) -> None:
        deadline, pause = time.monotonic() + self._wait_seconds, 0.0002
        while True:
            try:
                return fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise self._unavailable(
                        f"another writer has held its lock for {self._wait_seconds:g} seconds"
                    ) from None
                time.sleep(pause)
                pause = min(pause * 2, _POLL_SECONDS_MAX)

    def _require(self) -> None:
        if not self.exists():
            raise Unavailable(
                f"no ledger at {self._folder}. `loopledger import` or `loopledger start` creates "
                "one, and --ledger chooses another folder"
            )

    def _unavailable(self, cause: object) -> Unavailable:
        return Unavailable(f"cannot use the ledger at {self._folder}: {cause}")
