"""A ledger in a PostgreSQL schema, guarded by an advisory lock.

An append is two round trips: the lock with what the gateway will read, and the insert with its
commit.
"""

import os
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path

import psycopg
from blake3 import blake3

from loopledger.ledger.codec import CHAIN_STREAM, RUN_PREFIX, StoredRow, event_zero
from loopledger.ledger.errors import Unavailable, Unreadable
from loopledger.ledger.stores import postgres_locking as locking
from loopledger.ledger.stores.base import (
    PAGE_ROWS_FIRST,
    NewState,
    NumberedRow,
    Store,
    lock_timed_out,
)
from loopledger.ledger.stores.postgres_connection import (
    Connection,
    Rows,
    Silent,
    Statement,
    is_disconnection,
    parse_address,
)
from loopledger.ledger.work_trees import top_of

# The arguments of `select`.
_Range = tuple[str, int | None, int | None, int, bool]
_HEAD: _Range = (CHAIN_STREAM, None, None, 1, True)

_COLUMNS = "originator_id, originator_version, topic, state"
_BIGINT_MAX = 2**63 - 1
_INSERT_ROWS_MAX = 256
_INSERT_BYTES_MAX = 4 << 20
_CORRUPT = (psycopg.errors.DataCorrupted, psycopg.errors.IndexCorrupted)
# How another program's `stored_events` fails: by its columns, or by UUIDs for names.
_FOREIGN = (psycopg.errors.UndefinedColumn, psycopg.errors.UndefinedFunction)

_SESSION = f"""
    SELECT current_schema(), quote_ident(current_schema()), session_user, EXISTS (
        SELECT FROM pg_class WHERE relname = 'stored_events'
        AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = current_schema())
    ), {locking.ALL_CAN_SYNC}, {locking.HAS_NO_STANDBY}
"""
# As eventsourcing's recorder lays it out. Release 0.1 writes through that, and needs the type.
_FIELDS = "originator_id text{0}, originator_version bigint{0}, topic text, state bytea"
_CREATE = (
    f"CREATE TABLE {{schema}}.stored_events ({_FIELDS.format(' NOT NULL')}, "
    "notification_id bigserial, PRIMARY KEY (originator_id, originator_version))",
    "CREATE UNIQUE INDEX stored_events_notification_id_idx "
    "ON {schema}.stored_events (notification_id)",
    "DROP TYPE IF EXISTS {schema}.stored_event_text CASCADE",
    f"CREATE TYPE {{schema}}.stored_event_text AS ({_FIELDS.format('')})",
)


class PostgresStore(Store):
    def __init__(self, address: str, wait_seconds: float) -> None:
        self._address, self._parameters = address, parse_address(address)
        user, port = self._parameters.get("user"), self._parameters.get("port")
        self.label = (
            f"postgresql://{f'{user}@' if user else ''}{self._parameters.get('host', '')}"
            f"{f':{port}' if port else ''}/{self._parameters.get('dbname', '')}"
        )
        self._wait_seconds = wait_seconds
        self._connection: Connection | None = None
        self._in_use = threading.RLock()
        self._schema = self._quoted_schema = ""
        self._exists = self._can_sync = self._may_sync_late = False
        # Of the lock: whether it is held, has seen a commit, and would commit without a sync.
        self._holds_lock = self._has_committed = self._is_unsynced = False
        self._lock_lost_by: Unavailable | None = None
        self._expected = [_HEAD]
        # The last link that this writer made, when, and whether another had written before that.
        self._own_seq, self._wrote_at, self._has_company = 0, 0.0, False
        self._read_ahead: dict[_Range, Rows] = {}

    @property
    def root(self) -> Path:
        return top_of(Path.cwd()) or Path.cwd()

    @property
    def cache_folder(self) -> Path:
        caches = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
        place = f"{self.label} {self._parameters.get('options')}"
        return Path(caches, "loopledger", blake3(place.encode()).hexdigest(8))

    def __reduce__(self) -> tuple[type[Store], tuple[object, float]]:
        return PostgresStore, (self._address, self._wait_seconds)

    def exists(self) -> bool:
        if not self._exists:
            [[(schema, quoted, role, exists, can_sync, no_standby)]] = self._run([(_SESSION, ())])
            if not schema:
                raise self._unavailable(
                    f"its search path has no schema that the role {role} may use. Create one, or "
                    "GRANT USAGE ON SCHEMA"
                )
            self._schema, self._quoted_schema, self.role = schema, quoted, role
            self._can_sync, self._may_sync_late = can_sync, can_sync and no_standby
            self._exists = exists
        return self._exists

    @contextmanager
    def lock(self, create: bool) -> Iterator[None]:
        if not create:
            self._require()
        expected = self._expected if self.exists() else []
        with self._in_use:
            query = self._way_to_lock()
            taking = [(locking.BEGIN, ()), self._waiting(query)]
            answers = self._run([*taking, *map(self._selection, expected)])
            self._holds_lock, self._has_committed = True, False
            self._is_unsynced = query is locking.SIT_AND_LOCK_UNSYNCED
            self._read_ahead = dict(zip(expected, answers[len(taking) :], strict=True))
            heads = self._read_ahead.get(_HEAD, ())
            self._has_company = any(0 < self._own_seq < row[1] for row in heads)
        try:
            if not self.exists():
                self._commit((sql.format(schema=self._quoted_schema), ()) for sql in _CREATE)
                self._exists = True
            yield
            self._end_unwritten()
        finally:
            with self._in_use:
                if self._holds_lock:
                    with suppress(Unavailable):  # A connection that failed has lost its lock.
                        self._run([("ROLLBACK", ())])
                self._holds_lock, self._lock_lost_by, self._read_ahead = False, None, {}

    def select(
        self,
        stream: str,
        after: int | None = None,
        upto: int | None = None,
        limit: int = 1,
        newest_first: bool = False,
    ) -> Sequence[StoredRow]:
        self._require()
        wanted = stream, after, upto, limit, newest_first
        rows = self._read_ahead.get(wanted)
        if rows is None:
            [rows] = self._run([self._selection(wanted)])
        return self._whole(rows)

    def numbered(self, first: int | None, final: int | None, limit: int) -> Sequence[NumberedRow]:
        """What is scanned may go on to be signed, copied or gated on, so it is synced."""
        within = "WHERE notification_id BETWEEN $1 AND $2 ORDER BY notification_id"
        self._require()
        with self._in_use:
            sync: list[Statement] = [(locking.SYNC_READ, ())] if self._can_sync else []
            if self._holds_lock:  # Nothing later can come, so one sync serves the whole scan.
                if sync and not self._has_committed:
                    self._commit(sync)
                sync = []
            return self._numbered(f"{within} LIMIT {limit:d}", _bounds(first, final), *sync)

    def last_row(self) -> NumberedRow | None:
        self._require()
        return next(iter(self._numbered("ORDER BY notification_id DESC LIMIT 1", ())), None)

    def insert(self, rows: Iterable[StoredRow], unlock: bool = False) -> None:
        self._commit(map(self._insertion, _portions(map(self._expect_more, rows))), unlock)
        self._wrote_at = time.monotonic()

    def structural_fault(self) -> str | None:
        return None  # Checking an index takes `amcheck`, and rights that a writer should not have.

    def rewrite(self, rows: Sequence[StoredRow], redacted: Sequence[NewState]) -> None:
        [[(may,)]] = self._run([("SELECT has_table_privilege($1::text, 'UPDATE')", [self._table])])
        if not may:
            raise self._unavailable(
                f"a redaction changes rows, which the role {self.role} may not. Connect as the "
                "table's owner"
            )
        zero = (
            f"INSERT INTO {self._table} ({_COLUMNS}, notification_id) "
            "VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING"
        )
        update = (
            f"UPDATE {self._table} SET state = $3 "
            "WHERE originator_id = $1::text AND originator_version = $2"
        )
        self._commit(
            [
                *((zero, (*row, id)) for id, row in enumerate(event_zero(), -1)),
                *map(self._insertion, _portions(rows)),
                *((update, new) for new in redacted),
            ]
        )

    def scrub(self) -> list[str]:
        return [
            f"dead rows and column statistics: run VACUUM (FULL, ANALYZE) {self._table}",
            "PostgreSQL's WAL, its archive, the server's logs, replicas and backups",
            "other users' ~/.cache/loopledger, until it is next used",
        ]

    def close(self) -> None:
        with self._in_use:
            if self._connection is not None:
                self._connection.close()
            self._exists = False

    @property
    def _table(self) -> str:
        return f"{self._quoted_schema}.stored_events"

    def _expect_more(self, row: StoredRow) -> StoredRow:
        """A writer mostly goes on with its run, and then asks what others have added to that."""
        if row[0].startswith(RUN_PREFIX):
            self._expected = [_HEAD, (row[0], row[1], None, PAGE_ROWS_FIRST, False)]
        elif row[0] == CHAIN_STREAM:
            self._own_seq = row[1]
        return row

    def _way_to_lock(self) -> str:
        is_racing = self._has_company and time.monotonic() - self._wrote_at < locking.PAUSE_SECONDS
        if not is_racing or self._wait_seconds < locking.LINE_SECONDS_MAX:
            return locking.LOCK
        return locking.SIT_AND_LOCK_UNSYNCED if self._may_sync_late else locking.SIT_AND_LOCK

    def _waiting(self, query: str) -> Statement:
        return query, (self._schema, round(self._wait_seconds * 1000))

    def _selection(self, wanted: _Range) -> Statement:
        stream, after, upto, limit, newest_first = wanted
        return (
            f"SELECT {_COLUMNS} FROM {self._table} WHERE originator_id = $1::text "
            "AND originator_version > $2 AND originator_version <= $3 "
            # With the limit as a value, the server would plan it anew each time.
            f"ORDER BY originator_version {'DESC' if newest_first else 'ASC'} LIMIT {limit:d}",
            (stream, *_bounds(after, upto)),
        )

    def _numbered(self, clauses: str, values: Sequence[int], *then: Statement) -> list[NumberedRow]:
        query = f"SELECT {_COLUMNS}, notification_id FROM {self._table} {clauses}"
        return self._whole(self._run([(query, values), *then])[0])

    def _whole(self, rows: Rows) -> Rows:
        if any(row[3] is None for row in rows):
            raise Unreadable(self.label, "a row has no content")
        return rows

    def _insertion(self, rows: Sequence[StoredRow]) -> Statement:
        places = (f"(${n + 1}, ${n + 2}, ${n + 3}, ${n + 4})" for n in range(0, 4 * len(rows), 4))
        query = f"INSERT INTO {self._table} ({_COLUMNS}) VALUES {', '.join(places)}"
        return query, [value for row in rows for value in row]

    def _commit(self, changes: Iterable[Statement], unlock: bool = False) -> None:
        """Under the lock. To keep it, the session holds it from one transaction to the next.

        A pooler never sees the connection idle meanwhile, so it cannot hand that hold to another.
        """
        ending: list[Statement] = [("COMMIT", ())]
        if not unlock:
            ending = [
                (locking.HOLD, [self._schema]),
                ("COMMIT AND CHAIN", ()),
                self._waiting(locking.LOCK),
                (locking.LET_GO, [self._schema]),
            ]
        elif self._is_unsynced:
            ending.append((locking.SYNC_WRITTEN, ()))
        with self._in_use:
            assert self._holds_lock
            self._read_ahead = {}
            self._run(chain(changes, ending))
            self._holds_lock, self._has_committed = not unlock, True

    def _end_unwritten(self) -> None:
        """What was read under the lock may be answered, as to a retry, so it must be on disk."""
        with self._in_use:
            if self._can_sync and not self._has_committed:
                self._run([("ROLLBACK", ()), (locking.SYNC_READ, ())])
                self._holds_lock = False

    def _run(self, statements: Iterable[Statement]) -> list[Rows]:
        """One thread at a time on the connection, and its errors as one line."""
        with self._in_use:
            if self._lock_lost_by:
                raise self._lock_lost_by
            try:
                return self._run_connected(statements)
            except psycopg.Error as error:
                failure = self._explain(error)
                self._lock_lost_by = failure if self._holds_lock else None
                self._exists = False  # To ask anew what the session may do.
                raise failure from error

    def _run_connected(self, statements: Iterable[Statement]) -> list[Rows]:
        """Connects again after a break, but never under the lock, which the break released."""
        if self._connection and (self._holds_lock or not self._connection.closed):
            try:
                return self._connection.run(statements)
            except psycopg.Error as error:
                if self._holds_lock or not is_disconnection(error):
                    raise
        self._connection = Connection(self._parameters, self._wait_seconds)
        return self._connection.run(statements)

    def _explain(self, error: psycopg.Error) -> Unavailable:
        cause = str(error).strip().partition("\n")[0]
        if isinstance(error, _CORRUPT):
            return Unreadable(self.label, cause)
        if isinstance(error, _FOREIGN):
            cause = "its table stored_events is not a ledger's"
        elif isinstance(error, psycopg.errors.LockNotAvailable):
            cause = lock_timed_out(self._wait_seconds)
        # Even a read may fail after the commit, so this goes for all under the lock.
        elif self._holds_lock and (
            self._is_unsynced or isinstance(error, Silent) or is_disconnection(error)
        ):
            cause += (
                ". The batch is either whole or absent: send it again with the same --key, or "
                "look in `loopledger log`"
            )
        return self._unavailable(cause)

    def _require(self) -> None:
        if not self.exists():
            raise Unavailable(
                f"no ledger at {self.label}. `loopledger import` or `loopledger start` creates one"
            )


def _bounds(low: int | None, high: int | None) -> tuple[int, int]:
    return -_BIGINT_MAX - 1 if low is None else low, _BIGINT_MAX if high is None else high


def _portions(rows: Iterable[StoredRow]) -> Iterator[list[StoredRow]]:
    """A statement is copied whole on its way, and has room for only so many values."""
    portion, weight = [], 0
    for row in rows:
        portion.append(row)
        weight += len(row[3])
        if len(portion) == _INSERT_ROWS_MAX or weight >= _INSERT_BYTES_MAX:
            yield portion
            portion, weight = [], 0
    if portion:
        yield portion
