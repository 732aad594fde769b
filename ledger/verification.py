"""Checks every stored row against the chain, in one pass and constant memory."""

from collections.abc import Callable, Iterator

import msgspec

from ledger import codec
from ledger.codec import Header, Row
from ledger.errors import Damaged, Unreadable
from ledger.stores.base import Store


class Verification(msgspec.Struct, frozen=True):
    """`events` and `head` describe the sound part: all that comes before `first_bad`.

    Damage beneath the rows, as to the database's index, has no `first_bad`.
    """

    ok: bool
    events: int
    head: str | None
    first_bad: int | None = None
    problem: str | None = None


def verify(store: Store, progress: Callable[[int], None] | None = None) -> Verification:
    count, head = 0, None
    try:
        for header, hash, _ in sound_events(store):
            count, head = header.seq, hash
            if progress and count % 1024 == 0:
                progress(count)
    except Damaged as error:
        return Verification(False, count, head, count + 1, str(error))
    problem = structural_problem(store)
    return Verification(problem is None, count, head, None, problem)


def structural_problem(store: Store) -> str | None:
    """Readers find rows through an index, so sound rows alone do not make a sound ledger."""
    fault = store.structural_fault()
    return fault and (
        f"the events are sound, but the database that holds them is not ({fault}). "
        "`loopledger copy` moves them to a new one"
    )


def sound_events(store: Store) -> Iterator[tuple[Header, str, bytes]]:
    """Each event's header, hash and stored bytes. Raises Damaged at the first that is bad."""
    rows = _rows(store)
    seq, prev, rest = 1, codec.NO_HASH, 0
    versions: dict[str, int] = {}
    for row in rows:
        header, hash = _unseal(row, rows)
        if header.seq != seq:
            raise Damaged(f"it is missing: event {header.seq} stands in its place")
        if header.prev != prev:
            raise Damaged("it does not follow from the event before it")
        if header.version != versions.get(header.run, 0) + 1:
            raise Damaged("its version is out of step with its run")
        event_row, *index_rows = codec.rows_of(header, hash, row[3])
        if row != event_row:
            raise Damaged("its header does not match its row")
        for expected in index_rows:
            if next(rows, None) != expected:
                raise Damaged(f"it does not match its {expected[0].partition(':')[0]} row")
        yield header, hash, row[3]
        versions[header.run] = header.version
        seq, prev, rest = seq + 1, hash, header.rest
    if rest:
        raise Damaged("it is missing: the chain ends in the middle of a batch")


def _unseal(row: Row, following: Iterator[Row]) -> tuple[Header, str]:
    if not row[0].startswith(codec.RUN_PREFIX) or not isinstance(row[3], bytes):
        raise Damaged("it is missing: another row stands in its place")
    try:
        return codec.unseal(row[3])[:2]
    except codec.NewerFormat:
        # A header that the chain vouches for is from a later release; any other was altered.
        chain_row = next(following, None)
        if chain_row and codec.read_pointer(chain_row[3])[0] == codec.hash_of(row[3]):
            raise
        raise Damaged("it does not match its chain row") from None


def _rows(store: Store) -> Iterator[Row]:
    try:
        for row in store.scan():
            yield str(row.originator_id), row.originator_version, row.topic, row.state
    except Unreadable as error:
        raise Damaged(f"it cannot be read: {error.cause}") from None
