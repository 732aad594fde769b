"""A store: rows as eventsourcing lays them out, and a lock between processes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import chain
from pathlib import Path
from typing import TypeVar

from loopledger.ledger.codec import StoredRow
from loopledger.ledger.errors import Unavailable, Unreadable

PAGE_ROWS_FIRST = 32
_PAGE_ROWS_MAX = 1024
_PAGE_BYTES = 4 << 20
# A stored row, and then its id.
NumberedRow = tuple[str, int, str, bytes, int]
R = TypeVar("R", StoredRow, NumberedRow)
# Stream, version, state.
NewState = tuple[str, int, bytes]


class Store(ABC):
    """`label` names the store in messages, without a password.

    Under the lock, `role` is whom the database has let in, if it knows of roles.
    """

    label: str
    role: str | None = None

    @property
    @abstractmethod
    def root(self) -> Path:
        """The folder that the names of imported runs are relative to."""

    @property
    @abstractmethod
    def cache_folder(self) -> Path:
        """Where snapshots and the read model may go."""

    @abstractmethod
    def __reduce__(self) -> tuple[type["Store"], tuple[object, float]]:
        """A store is sent to another process as its location, and connects anew there."""

    @abstractmethod
    def exists(self) -> bool: ...

    @abstractmethod
    def lock(self, create: bool) -> AbstractContextManager[None]:
        """Keep other writers out, with a bounded wait. With `create`, make an empty store."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def structural_fault(self) -> str | None:
        """What is wrong with the database beneath its rows, such as an index that omits some."""

    @abstractmethod
    def rewrite(self, rows: Sequence[StoredRow], redacted: Sequence[NewState]) -> None:
        """`insert` the rows, then give the `redacted` ones their new state, in one transaction.

        Also puts the rows of `codec.event_zero` before all others, if they are not there.
        """

    @abstractmethod
    def scrub(self) -> list[str]:
        """Wipe what `rewrite` left of the old states, and return what only an operator can."""

    @abstractmethod
    def select(
        self,
        stream: str,
        after: int | None = None,
        upto: int | None = None,
        limit: int = 1,
        newest_first: bool = False,
    ) -> Sequence[StoredRow]:
        """Rows of one stream, by version."""

    @abstractmethod
    def numbered(self, first: int | None, final: int | None, limit: int) -> Sequence[NumberedRow]:
        """Rows from one id to another, in the order of insertion."""

    @abstractmethod
    def last_row(self) -> NumberedRow | None:
        """The row inserted last, found without the index that `select` uses."""

    @abstractmethod
    def insert(self, rows: Iterable[StoredRow], unlock: bool = False) -> None:
        """All or nothing, and durable on return. Only the gateway calls this, under the lock.

        With `unlock`, a store may give up the lock with the commit.
        """

    def stream(self, stream: str, after: int = 0, upto: int | None = None) -> Iterator[StoredRow]:
        def page(last: StoredRow | None, limit: int) -> Sequence[StoredRow]:
            return self.select(stream, last[1] if last else after, upto, limit)

        return chain.from_iterable(_pages(page))

    def scan(self, first: int | None = None, final: int | None = None) -> Iterator[NumberedRow]:
        """The rows in the order of insertion: all, or those from one id to another."""

        def page(last: NumberedRow | None, limit: int) -> Sequence[NumberedRow]:
            return self.numbered(last[4] + 1 if last else first, final, limit)

        return chain.from_iterable(_pages(page))

    def _unavailable(self, cause: object) -> Unavailable:
        return Unavailable(f"cannot use the ledger at {self.label}: {cause}")


def lock_timed_out(wait_seconds: float) -> str:
    return (
        f"another writer has held its lock for {wait_seconds:g} seconds. Try again, wait longer "
        "with $LOOPLEDGER_WAIT, or end that writer if it hangs"
    )


def _pages(fetch: Callable[[R | None, int], Sequence[R]]) -> Iterator[Sequence[R]]:
    """Ends on a short page, which one transaction read, so never in the middle of a batch.

    A store limits a page by rows alone, so each page is sized by the weight of the last.
    A page that cannot be had is halved, down to the one row at fault.
    """
    last, limit = None, PAGE_ROWS_FIRST
    while True:
        try:
            page = fetch(last, limit)
        except (Unreadable, MemoryError):
            if limit == 1:
                raise
            limit //= 2
            continue
        yield page
        if len(page) < limit:
            return
        weight = 1 + sum([len(row[3]) for row in page if type(row[3]) is bytes])
        last = page[-1]
        limit = max(1, min(limit * 2, limit * _PAGE_BYTES // weight, _PAGE_ROWS_MAX))
        del page
