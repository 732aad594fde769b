"""A ledger folder: one SQLite file, guarded by `flock`."""

import fcntl
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from loopledger.ledger.codec import StoredRow, event_zero
from loopledger.ledger.errors import BadInput, Unavailable, Unreadable
from loopledger.ledger.stores.base import NewState, NumberedRow, Store, lock_timed_out
from loopledger.ledger.stores.sqlite_file import Database, create_database, error_code

DATABASE_NAME = "ledger.db"
_POLL_SECONDS_MAX = 0.005
_COLUMNS = "originator_id, originator_version, topic, state"
_INSERT = "INSERT INTO stored_events VALUES (?, ?, ?, ?)"
T = TypeVar("T")


class SQLiteStore(Store):
    def __init__(self, folder: Path, wait_seconds: float) -> None:
        self.label = str(folder)
        self._folder = folder
        self._file = folder / DATABASE_NAME
        self._wait_seconds = wait_seconds
        self._database = Database(self._file, wait_seconds)
        self._exists = False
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
            return self._exists or self._file.is_file()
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
    ) -> Sequence[StoredRow]:
        within, bounds = _within("originator_version", ">", after, upto)
        return self._fetch(
            f"SELECT {_COLUMNS} FROM stored_events WHERE originator_id = ?{within} "
            f"ORDER BY originator_version {'DESC' if newest_first else 'ASC'} LIMIT ?",
            (stream, *bounds, limit),
        )

    def numbered(self, first: int | None, final: int | None, limit: int) -> Sequence[NumberedRow]:
        within, bounds = _within("rowid", ">=", first, final)
        return self._fetch(
            f"SELECT {_COLUMNS}, rowid FROM stored_events WHERE 1{within} ORDER BY rowid LIMIT ?",
            (*bounds, limit),
        )

    def last_row(self) -> NumberedRow | None:
        query = f"SELECT {_COLUMNS}, rowid FROM stored_events ORDER BY rowid DESC LIMIT 1"
        return next(iter(self._fetch(query)), None)

    def insert(self, rows: Iterable[StoredRow], unlock: bool = False) -> None:
        self._commit((_INSERT, rows))

    def structural_fault(self) -> str | None:
        try:
            answer = str(self._fetch("PRAGMA integrity_check(1)")[0][0]).splitlines()[-1]
        except Unreadable as error:
            return error.cause
        if self._database.cut_short:
            return f"{DATABASE_NAME} is shorter than its header says"
        return None if answer == "ok" or self._database.is_stale() else answer

    def rewrite(self, rows: Sequence[StoredRow], redacted: Sequence[NewState]) -> None:
        zero = f"INSERT OR IGNORE INTO stored_events ({_COLUMNS}, rowid) VALUES (?, ?, ?, ?, ?)"
        update = (
            "UPDATE stored_events SET state = ? WHERE originator_id = ? AND originator_version = ?"
        )
        self._commit(
            (zero, [(*row, id) for id, row in enumerate(event_zero(), -1)]),
            (_INSERT, rows),
            (update, [(state, stream, version) for stream, version, state in redacted]),
        )

    def scrub(self) -> list[str]:
        """Old bytes stay in free pages, in the unused parts of pages, and in the log."""
        self._fetch("VACUUM", writes=True)
        if self._fetch("PRAGMA wal_checkpoint(TRUNCATE)", writes=True)[0][0]:
            raise self._unavailable("another program holds it open in a transaction")
        return []

    def close(self) -> None:
        with self._in_use:
            self._database.close()
            self._exists = False

    def _fetch(self, query: str, values: Sequence[object] = (), writes: bool = False) -> list[Any]:
        return self._use(lambda connection: connection.execute(query, values).fetchall(), writes)

    def _commit(self, *changes: tuple[str, Iterable[Sequence[object]]]) -> None:
        """One transaction, which runs each statement for each of its rows of values."""

        def change(connection: sqlite3.Connection) -> None:
            with connection:
                connection.execute("BEGIN")
                for statement, rows in changes:
                    connection.executemany(statement, rows)

        self._use(change, writes=True)

    def _use(self, work: Callable[[sqlite3.Connection], T], writes: bool) -> T:
        """One thread at a time on the connection, and its errors as one line."""
        with self._in_use:
            if not self._exists:
                self._require()
                self._exists = True
            try:
                return work(self._database.connection(writes))
            except (sqlite3.Error, UnicodeDecodeError) as error:
                raise self._explain(error) from error

    def _explain(self, error: Exception) -> Unavailable:
        code, said = error_code(error), str(error)
        if self._database.is_stale():
            return self._unavailable("it is read-only here and changed while being read; try again")
        if "no such table" in said and not self._file.stat().st_size:
            return Unreadable(self.label, f"{DATABASE_NAME} is empty")
        garbled = isinstance(error, UnicodeDecodeError) or said.startswith("Could not decode")
        if code == sqlite3.SQLITE_CORRUPT or garbled or (self._database.cut_short and code):
            return Unreadable(self.label, f"{DATABASE_NAME} is cut short or corrupt")
        if code in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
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
            create_database(draft, self._wait_seconds)
            draft.rename(self._file)
        except (OSError, sqlite3.Error) as error:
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


def _within(column: str, above: str, low: int | None, high: int | None) -> tuple[str, list[int]]:
    """An open end has no condition, so that a value which is no number is met, and named."""
    clauses, bounds = "", []
    for sign, bound in ((above, low), ("<=", high)):
        if bound is not None:
            clauses += f" AND {column} {sign} ?"
            bounds.append(bound)
    return clauses, bounds
