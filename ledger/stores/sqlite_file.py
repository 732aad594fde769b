"""Opening `ledger.db`: for writing where that is safe, else for reading all that is there."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from eventsourcing.sqlite import SQLiteConnection, SQLiteDatastore

# What a full or read-only disk gives when SQLite sets up the files beside the database.
_NO_ROOM = (
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_READONLY,
)


def error_code(error: BaseException) -> int:
    """SQLite's primary result code, also from inside the recorder's wrapping. 0 if it has none."""
    wrapped = getattr(error.__cause__, "sqlite_errorcode", 0)
    return int(getattr(error, "sqlite_errorcode", wrapped)) & 255


class Database(SQLiteDatastore):
    """The recorder's datastore, on one connection in place of a pool.

    The pool would switch any file that it meets to WAL, a stranger's too, and cannot open one
    that is read-only or cut short. `unwritable` says why this connection can only read.
    """

    def __init__(self, file: Path, wait_seconds: float, create: bool = False) -> None:
        super().__init__(str(file), originator_id_type="text")
        self._file, self._wait_seconds = file, wait_seconds
        self._connection: SQLiteConnection | None = None
        self._unlocked_as: object = None
        self.unwritable: str | None = None
        self.cut_short = False
        if create:
            self._connection = self._connect("mode=rwc", "journal_mode=WAL")

    @contextmanager
    def get_connection(self, *, commit: bool) -> Iterator[SQLiteConnection]:
        if self.is_stale() or (commit and self.unwritable):
            self.close()
        if self._connection is None:
            self._connection = self._open()
        if commit and self.unwritable:
            raise sqlite3.OperationalError(self.unwritable)
        yield self._connection

    def is_stale(self) -> bool:
        """Whether someone wrote to a file that is being read without SQLite's locks."""
        return self._unlocked_as is not None and self._unlocked_as != self._fingerprint()

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
        self._connection = self._unlocked_as = None

    def _open(self) -> SQLiteConnection:
        self.unwritable, self.cut_short = None, False
        try:
            return self._open_with()
        except sqlite3.Error as error:
            if error_code(error) != sqlite3.SQLITE_CORRUPT:
                raise
        # Only with `writable_schema` does SQLite read a file that is shorter than its header says.
        self.unwritable = "it is damaged; `loopledger copy` saves what is sound"
        self.cut_short = True
        return self._open_with("writable_schema=ON", "query_only=ON")

    def _open_with(self, *pragmas: str) -> SQLiteConnection:
        writable = os.access(self._file, os.W_OK) and os.access(self._file.parent, os.W_OK)
        cause = "it is read-only"
        try:
            if writable:
                return self._connect("mode=rw", *pragmas)
            self.unwritable = self.unwritable or cause
            if self._beside("wal").exists() and self._beside("shm").exists():
                return self._connect("mode=ro", *pragmas)
        except sqlite3.Error as error:
            if error_code(error) not in _NO_ROOM:
                raise
            self.unwritable = self.unwritable or f"{error}; is the disk full?"
        self._unlocked_as = _, log = self._fingerprint()
        if log and log[0]:
            # `immutable` would miss the events in the WAL. This keeps the WAL's index in memory.
            return self._connect("mode=ro&vfs=unix-none", "locking_mode=EXCLUSIVE", *pragmas)
        return self._connect("immutable=1", *pragmas)

    def _connect(self, options: str, *pragmas: str) -> SQLiteConnection:
        connection = sqlite3.connect(
            f"{self._file.as_uri()}?{options}",
            uri=True,
            timeout=max(1, self._wait_seconds),
            isolation_level=None,
            check_same_thread=False,
        )
        try:
            # On macOS only `fullfsync` empties the drive's cache. The last one also reads the
            # file's header and schema.
            for pragma in (*pragmas, "fullfsync=ON", "synchronous=FULL"):
                connection.execute(f"PRAGMA {pragma}")
        except sqlite3.Error:
            connection.close()
            raise
        connection.row_factory = sqlite3.Row
        return SQLiteConnection(connection, max_age=None)

    def _beside(self, suffix: str) -> Path:
        return Path(f"{self._file}-{suffix}")

    def _fingerprint(self) -> tuple[tuple[int, int] | None, tuple[int, int] | None]:
        return _size_and_time(self._file), _size_and_time(self._beside("wal"))


def _size_and_time(path: Path) -> tuple[int, int] | None:
    try:
        stat = path.stat()
    except OSError:
        return None
    return stat.st_size, stat.st_mtime_ns
