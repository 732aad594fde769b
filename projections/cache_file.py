"""The read model's file: values by name, each under a checksum. No fault of it is an error.

It has no journal and is never synced, since a value that is torn or lost is only computed again.
"""

import os
import sqlite3
import sys
from contextlib import suppress
from pathlib import Path

from blake3 import blake3

from loopledger.projections.snapshots import code_version

_NAME = "read-model.db"
_WAIT_SECONDS = 0.5
_BATCH_BYTES = 1 << 20


def _installed_code() -> bytes:
    """This package's sources, and the versions of Python and of every library."""
    libraries: set[str] = set()
    for folder in sys.path:
        with suppress(OSError):
            libraries.update(n for n in os.listdir(folder) if n.endswith(".dist-info"))  # noqa: PTH208
    sources = code_version(*sys.modules["loopledger"].__path__)
    return blake3(repr((sys.version, sorted(libraries))).encode(), key=sources).digest()


# Taken now, so that a server that outlives an upgrade does not write in the new code's name.
_CODE = _installed_code()


class CacheFile:
    """It writes only to the file that it opened, so nothing comes back once that is removed."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / _NAME
        self._pending: list[tuple[str, bytes]] = []
        self._pending_bytes = 0
        self._database: sqlite3.Connection | None = None
        with suppress(sqlite3.Error, UnicodeDecodeError):
            self._connect()

    def get(self, name: str) -> bytes | None:
        if self._database is None:
            return None
        try:
            row = self._database.execute("SELECT value FROM kept WHERE name = ?", [name]).fetchone()
        except (sqlite3.Error, UnicodeDecodeError):
            self._discard()
            return None
        stored = row[0] if row and isinstance(row[0], bytes) else b""
        return stored[32:] if stored[:32] == _checksum(name, stored[32:]) else None

    def put(self, name: str, value: bytes) -> None:
        self._pending.append((name, _checksum(name, value) + value))
        self._pending_bytes += len(value)
        if self._pending_bytes >= _BATCH_BYTES:
            self.flush()

    def flush(self) -> None:
        pending, self._pending, self._pending_bytes = self._pending, [], 0
        if self._database and pending:
            try:
                with self._database:
                    self._database.executemany("REPLACE INTO kept VALUES (?, ?)", pending)
            except (sqlite3.Error, UnicodeDecodeError):
                self._discard()

    def start_anew(self) -> bool:
        """Whether an empty file could be made."""
        self._discard()
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.touch(0o600, exist_ok=False)
            self._connect().execute("CREATE TABLE kept (name TEXT PRIMARY KEY, value BLOB)")
        except (OSError, sqlite3.Error):
            self.close()
        return self._database is not None

    def close(self) -> None:
        self.flush()
        if self._database:
            self._database.close()
        self._database = None

    def _connect(self) -> sqlite3.Connection:
        address = f"{self._path.absolute().as_uri()}?mode=rw"
        self._database = sqlite3.connect(address, _WAIT_SECONDS, uri=True)
        self._database.executescript("PRAGMA journal_mode=MEMORY; PRAGMA synchronous=OFF")
        return self._database

    def _discard(self) -> None:
        """Also a file that is locked for long: its holder may be suspended."""
        self._pending = []
        self.close()
        with suppress(OSError):
            self._path.unlink()


def _checksum(name: str, value: bytes) -> bytes:
    return blake3(b"%b\0%b" % (name.encode(), value), key=_CODE).digest()
