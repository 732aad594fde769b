"""A ledger folder: one SQLite file, guarded by `flock`."""

import fcntl
import os
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from eventsourcing.persistence import Notification, PersistenceError, StoredEvent
from eventsourcing.sqlite import SQLiteApplicationRecorder

from loopledger.ledger.codec import StoredRow, event_zero
from loopledger.ledger.errors import BadInput, Unavailable, Unreadable
from loopledger.ledger.stores.base import NewState, Store, lock_timed_out
from loopledger.ledger.stores.sqlite_file import Database, error_code

DATABASE_NAME = "ledger.db"
_POLL_SECONDS_MAX = 0.005


class SQLiteStore(Store):
    def __init__(self, folder: Path, wait_seconds: float) -> None:
        self.label = str(folder)
        self._folder = folder
        self._file = folder / DATABASE_NAME
        self._wait_seconds = wait_seconds
        self._database = Database(self._file, wait_seconds)
        self._recorder: SQLiteApplicationRecorder | None = None
        self._in_use = threading.RLock()

    @property
    def root(self) -> Path:
        return self._folder.parent

    @property
    def cache_folder(self) -> Path:
        return self._folder / "cache"

    def __reduce__(self) -> tuple[type[Store], tuple[object, float]]:
        return SQLiteStore, (self._folder, self._wait_seconds)

    def exists(self) -> bool:
        try:
            return self._recorder is not None or self._file.is_file()
        except OSError as error:
            raise self._unavailable(error.strerror) from None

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

    def select(
        self,
        stream: str,
        after: int | None = None,
        upto: int | None = None,
        limit: int = 1,
        newest_first: bool = False,
    ) -> Sequence[StoredEvent]:
        with self.recorder() as recorder:
            return recorder.select_events(
                stream, gt=after, lte=upto, desc=newest_first, limit=limit
            )

    def numbered(self, first: int | None, final: int | None, limit: int) -> Sequence[Notification]:
        with self.recorder() as recorder:
            return recorder.select_notifications(first, limit, final)

    def last_row(self) -> Notification | None:
        with self.recorder() as recorder:
            newest = recorder.max_notification_id()
            return next(iter(recorder.select_notifications(newest, 1)), None) if newest else None

    def insert(self, rows: Iterable[StoredRow], unlock: bool = False) -> None:
        # The recorder's own `insert_events` wants all the rows in memory at once.
        with self.recorder() as recorder, self._database.transaction(commit=True) as cursor:
            for row in rows:
                cursor.execute(recorder.insert_events_statement, row)

    @contextmanager
    def recorder(self) -> Iterator[SQLiteApplicationRecorder]:
        """The recorder, with the database's errors turned into Unavailable."""
        with self._in_use:
            if self._recorder is None:
                self._require()
                self._recorder = SQLiteApplicationRecorder(self._database)
            try:
                yield self._recorder
            except (PersistenceError, sqlite3.Error, IndexError, UnicodeDecodeError) as error:
                raise self._explain(error) from error

    def structural_fault(self) -> str | None:
        try:
            with self.recorder(), self._database.transaction(commit=False) as cursor:
                cursor.execute("PRAGMA integrity_check(1)")
                answer = str(cursor.fetchone()[0]).splitlines()[-1]
        except Unreadable as error:
            return error.cause
        if self._database.cut_short:
            return f"{DATABASE_NAME} is shorter than its header says"
        return None if answer == "ok" or self._database.is_stale() else answer

    def rewrite(self, rows: Sequence[StoredRow], redacted: Sequence[NewState]) -> None:
        into = "INTO stored_events (rowid, originator_id, originator_version, topic, state)"
        with self.recorder(), self._database.transaction(commit=True) as cursor:
            for id, row in enumerate(event_zero(), -1):
                cursor.execute(f"INSERT OR IGNORE {into} VALUES (?, ?, ?, ?, ?)", (id, *row))
            cursor.executemany(f"INSERT {into} VALUES (NULL, ?, ?, ?, ?)", rows)
            cursor.executemany(
                "UPDATE stored_events SET state = ? "
                "WHERE originator_id = ? AND originator_version = ?",
                [(state, stream, version) for stream, version, state in redacted],
            )

    def scrub(self) -> list[str]:
        """Old bytes stay in free pages, in the unused parts of pages, and in the log."""
        with self.recorder(), self._database.get_connection(commit=True) as connection:
            cursor = connection.cursor()
            cursor.execute("VACUUM")
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            if cursor.fetchone()[0]:
                raise self._unavailable("another program holds it open in a transaction")
        return []

    def close(self) -> None:
        with self._in_use:
            self._database.close()
            self._recorder = None

    def _explain(self, error: Exception) -> Unavailable:
        code, said = error_code(error), str(error)
        if self._database.is_stale():
            return self._unavailable("it is read-only here and changed while being read; try again")
        if "no such table" in said and not self._file.stat().st_size:
            return Unreadable(self.label, f"{DATABASE_NAME} is empty")
        garbled = isinstance(error, UnicodeDecodeError) or said.startswith("Could not decode")
        if code == sqlite3.SQLITE_CORRUPT or garbled or (self._database.cut_short and code):
            return Unreadable(self.label, f"{DATABASE_NAME} is cut short or corrupt")
        # The recorder raises IndexError where a table of this name has other columns.
        if code in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR) or isinstance(error, IndexError):
            return self._unavailable(f"{DATABASE_NAME} is not a ledger's database ({said})")
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            return self._unavailable(f"{said}. If the disk is full, make room and try again")
        return self._unavailable(said)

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
            for left_over in self._folder.glob(f"{draft.name}*"):
                left_over.unlink()
            with closing(Database(draft, self._wait_seconds, create=True)) as database:
                SQLiteApplicationRecorder(database).create_table()
                # Closing would do this too, but in silence if the disk is full.
                with database.get_connection(commit=True) as connection:
                    connection.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)")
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
                    raise self._unavailable(lock_timed_out(self._wait_seconds)) from None
                time.sleep(pause)
                pause = min(pause * 2, _POLL_SECONDS_MAX)
            except OSError as error:
                raise self._unavailable(f"it cannot be locked: {error.strerror}") from None

    def _require(self) -> None:
        if not self.exists():
            raise Unavailable(
                f"no ledger at {self._folder}. `loopledger import` or `loopledger start` creates "
                "one, and --ledger chooses another folder"
            )
