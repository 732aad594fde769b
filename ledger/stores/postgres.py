"""A ledger in a PostgreSQL schema, guarded by an advisory lock."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psycopg
from blake3 import blake3
from eventsourcing.persistence import OperationalError, PersistenceError
from eventsourcing.postgres import PostgresApplicationRecorder, PostgresDatastore
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import DictRow, dict_row
from psycopg.types.composite import register_composite

from loopledger.ledger.errors import BadInput, Unavailable, Unreadable
from loopledger.ledger.stores.base import Store, lock_timed_out

Connection = psycopg.Connection[DictRow]

# A machine that vanishes without a word is noticed in about a minute, not in hours: the server by
# the writer, and the writer by the server, which would otherwise keep its lock.
_DEFAULTS = {
    "application_name": "loopledger",
    "client_encoding": "utf8",
    "connect_timeout": 10,
    "keepalives_idle": 30,
    "keepalives_interval": 10,
    "keepalives_count": 3,
    "tcp_user_timeout": 60_000,
}
_SESSION = """
    SELECT current_schema() AS schema, set_config('lock_timeout', %s, false), set_config(
        'synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), false
    ), set_config('tcp_keepalives_idle', '30', false),
    set_config('tcp_keepalives_interval', '10', false),
    set_config('tcp_keepalives_count', '3', false)
"""
_CORRUPT = (psycopg.errors.DataCorrupted, psycopg.errors.IndexCorrupted)
# How another program's `stored_events` fails: by its columns, or by UUIDs for names.
_FOREIGN = (KeyError, psycopg.errors.UndefinedColumn, psycopg.errors.InvalidTextRepresentation)
_LOCK_KEY = "hashtext('loopledger'), hashtext(current_schema())"


class _BinaryCursor(psycopg.Cursor[DictRow]):
    """As text, a recorded file would arrive in hex, at twice its size."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.format = psycopg.pq.Format.BINARY


class _PinnedDatastore(PostgresDatastore):
    """The recorder's datastore, on the store's one connection in place of a pool.

    Whoever loses the lock then loses the power to insert too, and a failure to connect keeps
    its cause, which a pool would turn into a time-out.
    """

    def __init__(self, store: "PostgresStore", schema: str) -> None:
        super().__init__("", "", "", "", "", schema=schema, originator_id_type="text")
        self._store = store

    @contextmanager
    def get_connection(self) -> Iterator[Connection]:
        connection = self._store.connection()
        for info in self.psycopg_type_adapters.values():
            if not connection.adapters.types.get(info.oid):
                register_composite(info, connection)
        try:
            yield connection
        except psycopg.Error as error:
            # The recorder retries an OperationalError. That is safe for a read outside the lock.
            if connection.closed and not self._store.holds_lock:
                raise OperationalError(error) from error
            raise


class PostgresStore(Store):
    def __init__(self, address: str, wait_seconds: float) -> None:
        self._address, self._parameters = address, _parse(address)
        user, port = self._parameters.get("user"), self._parameters.get("port")
        self.label = (
            f"postgresql://{f'{user}@' if user else ''}{self._parameters.get('host', '')}"
            f"{f':{port}' if port else ''}/{self._parameters.get('dbname', '')}"
        )
        self.holds_lock = False
        self._wait_seconds = wait_seconds
        self._schema = ""
        self._connection: Connection | None = None
        self._recorder: PostgresApplicationRecorder | None = None
        self._in_use = threading.RLock()

    @property
    def root(self) -> Path:
        here = Path.cwd()
        return next((f for f in (here, *here.parents) if (f / ".git").exists()), here)

    @property
    def cache_folder(self) -> Path:
        caches = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
        place = f"{self.label} {self._parameters.get('options')}"
        return Path(caches, "loopledger", blake3(place.encode()).hexdigest(8))

    def __reduce__(self) -> tuple[type[Store], tuple[object, float]]:
        return PostgresStore, (self._address, self._wait_seconds)

    def exists(self) -> bool:
        if self._recorder is not None:
            return True
        table = "format('%I.stored_events', current_schema())"
        return self._ask(f"SELECT to_regclass({table}) IS NOT NULL AS answer") is True

    @contextmanager
    def lock(self, create: bool) -> Iterator[None]:
        if not create:
            self._require()
        self._ask(f"SELECT pg_advisory_lock({_LOCK_KEY}) AS answer")
        self.holds_lock = True
        try:
            if not self.exists():
                with self._guarded():
                    self._new_recorder().create_table()
            yield
        finally:
            # A connection that broke has given up its lock already.
            with suppress(Unavailable):
                self._ask(f"SELECT pg_advisory_unlock({_LOCK_KEY}) AS answer")
            self.holds_lock = False

    @contextmanager
    def recorder(self) -> Iterator[PostgresApplicationRecorder]:
        with self._guarded():
            if self._recorder is None:
                self._require()
                self._recorder = self._new_recorder()
            try:
                yield self._recorder
            except TypeError as error:  # The recorder calls bytes() on every state.
                raise Unreadable(self.label, "a row has no content") from error
            except _CORRUPT as error:
                raise Unreadable(self.label, _first_line(error)) from error
            except _FOREIGN as error:
                raise self._unavailable("its table stored_events is not a ledger's") from error

    def structural_fault(self) -> str | None:
        return None  # Checking an index takes `amcheck`, and rights that a writer should not have.

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
        self._connection = self._recorder = None

    def connection(self) -> Connection:
        """Connects again after a break, but never under the lock, which the break released."""
        if self._connection is None or (self._connection.closed and not self.holds_lock):
            parameters: dict[str, Any] = _DEFAULTS | self._parameters
            connection = psycopg.connect(
                autocommit=True, row_factory=dict_row, cursor_factory=_BinaryCursor, **parameters
            )
            wait = f"{max(1, round(self._wait_seconds * 1000))}ms"
            self._connection = connection
            self._schema = connection.execute(_SESSION, [wait]).fetchall()[0]["schema"]
        if not self._schema:
            raise Unavailable(
                f"{self.label} has no schema on its search path that this role may use"
            )
        return self._connection

    def _new_recorder(self) -> PostgresApplicationRecorder:
        self.connection()
        recorder = PostgresApplicationRecorder(_PinnedDatastore(self, self._schema))
        # The advisory lock orders inserts. A table lock would need the right to update or delete.
        recorder.lock_table_statements = []
        return recorder

    def _ask(self, query: str) -> object:
        with self._guarded():
            connection = self.connection()
            try:
                answer = connection.execute(query)
            except psycopg.OperationalError:
                if not connection.closed:
                    raise
                answer = self.connection().execute(query)  # It may have gone stale while idle.
            return answer.fetchall()[0]["answer"]

    def _require(self) -> None:
        if not self.exists():
            raise Unavailable(
                f"no ledger at {self.label}. `loopledger import` or `loopledger start` creates one"
            )

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """One thread at a time on the connection, and its errors as one line."""
        with self._in_use:
            try:
                yield
            except psycopg.errors.LockNotAvailable as error:
                raise self._unavailable(lock_timed_out(self._wait_seconds)) from error
            except (psycopg.Error, PersistenceError) as error:
                cause = _first_line(error)
                # Even a read may fail after the commit, so this goes for all under the lock.
                if self.holds_lock and self._connection is not None and self._connection.closed:
                    cause += (
                        ". The batch is either whole or absent: send it again with the same "
                        "--key, or look in `loopledger log`"
                    )
                raise self._unavailable(cause) from error


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


def _parse(address: str) -> dict[str, Any]:
    """No message here quotes the address: a mistyped one could show its password anywhere."""
    credentials, _, _ = address.partition("://")[2].rpartition("@")
    if "@" in credentials or "/" in credentials:
        raise BadInput("in a PostgreSQL address, write @ as %40 and / in a password as %2F")
    with suppress(psycopg.Error, UnicodeError):
        parameters = dict(conninfo_to_dict(address))
        # Without its @, `user:password` reads as a host and a port.
        if not str(parameters.get("port", "")).strip("0123456789,"):
            return parameters
    raise BadInput(
        "the PostgreSQL address cannot be read. Its form is postgresql://user:password@host:port"
        "/database, with special characters percent-encoded"
    )
