"""A connection to PostgreSQL on which several statements make one round trip.

It uses libpq's pipeline through `psycopg.pq`, since psycopg's cursors wait for ever on a silent
server. It leaves nothing in a session that may be a pooler's, and so another client's next.
"""

import select
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import compress
from typing import Any

import psycopg
from psycopg.adapt import Transformer
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import DiagnosticField, ExecStatus, Format
from psycopg.pq.abc import PGresult

from loopledger.ledger.errors import BadInput

# SQL, and the values of its $1, $2 and so on.
Statement = tuple[str, Sequence[str | int | bytes]]
Rows = list[tuple[Any, ...]]

_GRACE_SECONDS = 10
_DEFAULTS: dict[str, Any] = {
    "application_name": "loopledger",
    "client_encoding": "utf8",
    "connect_timeout": _GRACE_SECONDS,
    "keepalives_idle": 30,
    "keepalives_interval": 10,
    "keepalives_count": 3,
    "tcp_user_timeout": 60_000,
}
# Once the table has statistics, the server would plan a range anew each time, under the lock.
# Every read follows an index, so one plan serves for all values provided that it does not sort.
_KEEP_PLANS = """
    SELECT set_config('plan_cache_mode', 'force_generic_plan', false),
    set_config('enable_sort', 'off', false)
"""
_TEXT, _BINARY = Format.TEXT, Format.BINARY
_UNSENT_BYTES_MAX = 1 << 20
_PREPARED_MAX = 64
_POLL_MILLISECONDS_MAX = 2**31 - 1


class Silent(psycopg.Error):
    """The server has neither answered nor hung up."""


class Connection:
    """Any failure closes it, which ends its transaction and frees its locks.

    The server may be silent for `wait_seconds`, as behind a lock, and `connect_timeout` more.
    """

    def __init__(self, parameters: dict[str, Any], wait_seconds: float) -> None:
        parameters = _DEFAULTS | parameters
        self._owner = psycopg.connect(**parameters)
        self._pgconn = self._owner.pgconn
        self._pgconn.enter_pipeline_mode()
        self._loader = Transformer(self._owner)
        grace = max(0.0, float(parameters["connect_timeout"])) or _GRACE_SECONDS
        self._silence_seconds = wait_seconds + grace
        self._prepared: dict[str, bytes] = {}
        self._is_direct = False
        # A pooler greets its client with a process id of its own making.
        [[(process,)]] = self.run([("SELECT pg_backend_pid()", ())])
        if process == self._pgconn.backend_pid:
            self.run([(_KEEP_PLANS, ())])
            self._is_direct = True

    @property
    def closed(self) -> bool:
        return self._owner.closed

    def close(self) -> None:
        self._owner.close()

    def run(self, statements: Iterable[Statement]) -> list[Rows]:
        """The rows of each statement. After one that fails, the server runs no other."""
        try:
            wanted = []
            for query, values in statements:
                wanted += [False, True] if self._prepare(query) else [True]
                self._send(query, values)
                del values  # They may hold a file, and so may the next.
            self._pgconn.pipeline_sync()
            self._flush()
            return list(compress([*map(self._rows, iter(self._next_result, None))], wanted))
        except BaseException:
            self.close()
            raise

    def _prepare(self, query: str) -> bool:
        """Whether it was prepared just now, which has a result of its own."""
        if not self._is_direct or query in self._prepared or len(self._prepared) == _PREPARED_MAX:
            return False
        self._prepared[query] = name = b"s%d" % len(self._prepared)
        self._pgconn.send_prepare(name, query.encode())
        return True

    def _send(self, query: str, values: Sequence[str | int | bytes]) -> None:
        # As text, a recorded file would travel in hex, at twice its size.
        formats = [_TEXT if isinstance(value, int) else _BINARY for value in values]
        encoded = [v if isinstance(v, bytes) else str(v).encode() for v in values]
        if name := self._prepared.get(query):
            self._pgconn.send_query_prepared(name, encoded, formats, _BINARY)
        else:
            self._pgconn.send_query_params(query.encode(), encoded, None, formats, _BINARY)
        if sum(map(len, encoded)) > _UNSENT_BYTES_MAX:
            self._flush()

    def _flush(self) -> None:
        while self._pgconn.flush():
            self._wait(select.POLLIN | select.POLLOUT)

    def _next_result(self) -> PGresult | None:
        while True:
            while self._pgconn.is_busy():
                self._wait(select.POLLIN)
            if result := self._pgconn.get_result():
                return None if result.status == ExecStatus.PIPELINE_SYNC else result

    def _wait(self, events: int) -> None:
        poll = select.poll()
        poll.register(self._pgconn.socket, events)
        if not poll.poll(min(self._silence_seconds * 1000, _POLL_MILLISECONDS_MAX)):
            raise Silent(f"the server has not answered for {self._silence_seconds:g} seconds")
        self._pgconn.consume_input()

    def _rows(self, result: PGresult) -> Rows:
        if result.status == ExecStatus.FATAL_ERROR:
            raise _error(result)
        if not result.ntuples:
            return []
        self._loader.set_pgresult(result)
        rows = self._loader.load_rows(0, result.ntuples, tuple)
        self._loader.set_pgresult(None)
        return rows


def _error(result: PGresult) -> psycopg.Error:
    said = result.error_field(DiagnosticField.MESSAGE_PRIMARY) or result.error_message
    code = result.error_field(DiagnosticField.SQLSTATE) or b""
    with suppress(KeyError):
        return psycopg.errors.lookup(code.decode())(said.decode(errors="replace"))
    return psycopg.OperationalError(said.decode(errors="replace"))


def is_disconnection(error: psycopg.Error) -> bool:
    """By its SQLSTATE: none, a connection exception, or an operator's intervention."""
    code = error.sqlstate
    return isinstance(error, psycopg.OperationalError) and (code or "08").startswith(("08", "57P"))


def parse_address(address: str) -> dict[str, Any]:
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
