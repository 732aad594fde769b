"""Opening `ledger.db`: for writing where that is safe, else for reading all that is there."""

import os
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path

# What a full or read-only disk gives when SQLite sets up the files beside the database.
_NO_ROOM = (
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_READONLY,
)


def error_code(error: BaseException) -> int:
    """SQLite's primary result code. 0 if it has none."""
    return int(getattr(error, "sqlite_errorcode", 0)) & 255


def create_database(file: Path, wait_seconds: float) -> None:
    """With the table of eventsourcing's recorder, through which release 0.1 reads and writes."""
    from eventsourcing.sqlite import SQLiteApplicationRecorder, SQLiteDatastore  # Slow to load.

    recorder = SQLiteApplicationRecorder(SQLiteDatastore(str(file), originator_id_type="text"))
    with closing(_connect(file, wait_seconds, "mode=rwc", "journal_mode=WAL")) as connection:
        for statement in recorder.create_table_statements:
            connection.execute(statement)
        # Closing would do this too, but in silence if the disk is full.
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")


class Database:
    """One connection, opened at need. `unwritable` says why it can only read."""

    def __init__(self, file: Path, wait_seconds: float) -> None:
        self._file, self._connect = file, partial(_connect, file, wait_seconds)
        self._connection: sqlite3.Connection | None = None
        self._unlocked_as: object = None
        self.unwritable: str | None = None
        self.cut_short = False

    def __del__(self) -> None:
        self.close()

    def connection(self, writes: bool) -> sqlite3.Connection:
        if self.is_stale() or (writes and self.unwritable):
            self.close()
        if self._connection is None:
            self._connection = self._open()
        if writes and self.unwritable:
            raise sqlite3.OperationalError(self.unwritable)
        return self._connection

    def is_stale(self) -> bool:
        """Whether someone wrote to a file that is being read without SQLite's locks."""
        return self._unlocked_as is not None and self._unlocked_as != self._fingerprint()

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
        self._connection = self._unlocked_as = None

    def _open(self) -> sqlite3.Connection:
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

    def _open_with(self, *pragmas: str) -> sqlite3.Connection:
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

    def _beside(self, suffix: str) -> Path:
        return Path(f"{self._file}-{suffix}")

    def _fingerprint(self) -> tuple[tuple[int, int] | None, tuple[int, int] | None]:
        return _size_and_time(self._file), _size_and_time(self._beside("wal"))


def _connect(file: Path, wait_seconds: float, options: str, *pragmas: str) -> sqlite3.Connection:
    connection = sqlite3.connect(
        f"{file.as_uri()}?{options}",
        uri=True,
        timeout=max(1, wait_seconds),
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
    return connection


def _size_and_time(path: Path) -> tuple[int, int] | None:
    try:
        stat = path.stat()
    except OSError:
        return None
    return stat.st_size, stat.st_mtime_ns
