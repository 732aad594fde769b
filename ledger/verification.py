"""Checks every stored row against the chain, in one pass and constant memory.

A long chain can be cut into stretches that other processes check, and whose ends must then meet.
That can only ever say yes: at any doubt the one pass is made, and it names the damage.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import chain, islice
from operator import itemgetter
from typing import Any

import msgspec

from loopledger.ledger import codec
from loopledger.ledger.chain import Chain
from loopledger.ledger.codec import Header, StoredRow
from loopledger.ledger.errors import Damaged, Unavailable, Unreadable
from loopledger.ledger.events import APPROVAL, REDACTION, Event, Redaction
from loopledger.ledger.stores.base import Store

STRETCH_ROWS = 20_000
# Below this many stretches, starting processes costs more than it saves.
_STRETCHES_MIN = 4
_ROWS_AN_EVENT_MAX = 4
_PROGRESS_EVERY = 1024
_columns = itemgetter(slice(4))

# Runs jobs elsewhere, and gives their results in order.
Spread = Callable[[Iterable[Callable[[], Any]]], Iterator[Any]]


class Verification(msgspec.Struct, frozen=True):
    """`events` and `head` describe the sound part: all that comes before `first_bad`.

    Damage beneath the rows, as to the database's index, has no `first_bad`. `redacted` counts
    the events that a redaction changed.
    """

    ok: bool
    events: int
    head: str | None
    first_bad: int | None = None
    problem: str | None = None
    redacted: int = 0


class Redactions:
    """Holds redacted events and their redactions against each other. `found` has the approvals too.

    Each is looked up from the other, so a stretch needs nothing from the rest, and a redaction
    that is made meanwhile is not taken for damage.
    """

    def __init__(self, store: Store) -> None:
        self._chain = Chain(store)
        self.changed = 0
        self.found: list[Event] = []

    def vouch(self, header: Header, hash: str, payload: bytes) -> None:
        self._chain.vouch(header, hash, payload)
        self.changed += 1

    def check(self, redaction: Event) -> None:
        self.found.append(redaction)
        for change in Redaction.of(redaction).changes:
            known = 0 < change.version < redaction.version
            stored = self._chain.stored(redaction.run, change.version) if known else b""
            by = codec.redacted_by(stored.partition(b"\n")[2]) or 0
            if codec.hash_of(stored) != change.hash or by < redaction.version:
                raise Damaged(f"what it took out of version {change.version} of its run is back")


class _Stretch(msgspec.Struct):
    """Sound events, provided that they follow the event `after` and the `versions_before`."""

    after: tuple[int, str]
    versions_before: dict[str, int]
    last: Header
    head: str
    versions: dict[str, int]
    redacted: int


def verify(
    store: Store, progress: Callable[[int], None] | None = None, spread: Spread | None = None
) -> Verification:
    if spread and (verified := _verify_in_stretches(store, progress, spread)):
        return verified
    count, head, redactions = 0, None, Redactions(store)
    try:
        for header, hash, _ in sound_events(store, redactions):
            count, head = header.seq, hash
            if progress and count % _PROGRESS_EVERY == 0:
                progress(count)
    except Damaged as error:
        return Verification(False, count, head, count + 1, str(error), redactions.changed)
    problem = structural_problem(store.structural_fault())
    return Verification(problem is None, count, head, None, problem, redactions.changed)


def structural_problem(fault: str | None) -> str | None:
    """Readers find rows through an index, so sound rows alone do not make a sound ledger."""
    return fault and (
        f"the events are sound, but the database that holds them is not ({fault}). "
        "`loopledger copy` moves them to a new one"
    )


def sound_events(
    store: Store, redactions: Redactions | None = None
) -> Iterator[tuple[Header, str, bytes]]:
    """Each event's header, hash and stored bytes. Raises Damaged at the first that is bad."""
    rest, redactions = 0, redactions or Redactions(store)
    try:
        for event in _linked(_rows(store), (0, codec.NO_HASH), {}, lambda _: 0, redactions):
            yield event
            rest = event[0].rest
    except Unreadable as error:
        raise Damaged(f"it cannot be read: {error.cause}") from None
    if rest:
        raise Damaged("it is missing: the chain ends in the middle of a batch")


def _rows(store: Store, first: int | None = None, final: int | None = None) -> Iterator[StoredRow]:
    """Without those of event zero."""
    rows: Iterator[StoredRow] = map(_columns, store.scan(first, final))
    for zero in codec.event_zero() if first is None else ():
        if (row := next(rows, None)) != zero:
            return chain([row] if row else [], rows)
    return rows


def _linked(
    rows: Iterator[StoredRow],
    after: tuple[int, str],
    versions: dict[str, int],
    version_before: Callable[[Header], int],
    redactions: Redactions,
) -> Iterator[tuple[Header, str, bytes]]:
    """The events that follow `after`. `version_before` is asked at each run's first of them."""
    seq, prev = after
    vouch = redactions.vouch
    for row in rows:
        header, hash, payload = _unseal(row, rows, vouch)
        if header.seq != seq + 1:
            raise Damaged(f"it is missing: event {header.seq} stands in its place")
        if header.prev != prev:
            raise Damaged("it does not follow from the event before it")
        version = versions.get(header.run)
        if header.version != (version_before(header) if version is None else version) + 1:
            raise Damaged("its version is out of step with its run")
        expected = codec.rows_of(header, hash, row[3])
        if row != expected[0]:
            raise Damaged("its header does not match its row")
        for index_row in expected[1:]:
            if next(rows, None) != index_row:
                raise Damaged(f"it does not match its {index_row[0].partition(':')[0]} row")
        if header.type == REDACTION:
            redactions.check(codec.event_of(header, hash, payload))
        elif header.type == APPROVAL:
            redactions.found.append(codec.event_of(header, hash, payload))
        yield header, hash, row[3]
        seq, prev, versions[header.run] = header.seq, hash, header.version


def _unseal(
    row: StoredRow, following: Iterator[StoredRow], vouch: codec.Vouch
) -> tuple[Header, str, bytes]:
    if not str(row[0]).startswith(codec.RUN_PREFIX) or not isinstance(row[3], bytes):
        raise Damaged("it is missing: another row stands in its place")
    try:
        return codec.unseal(row[3], vouch)
    except codec.NewerFormat:
        # A header that the chain vouches for is from a later release; any other was altered.
        chain_row = next(following, None)
        if chain_row and codec.read_pointer(chain_row[3])[0] == codec.hash_of(row[3]):
            raise
        raise Damaged("it does not match its chain row") from None


def _verify_in_stretches(
    store: Store, progress: Callable[[int], None] | None, spread: Spread
) -> Verification | None:
    """The result for a long and sound ledger, and None for any other."""
    end, rest, redacted = (0, codec.NO_HASH), 0, 0
    versions: dict[str, int] = {}
    try:
        if len(cuts := _cuts(store)) + 1 < _STRETCHES_MIN:
            return None
        spans = zip([None, *cuts], [*(cut - 1 for cut in cuts), None], strict=True)
        checks = (partial(_stretch, store, *span) for span in spans)
        results = spread([partial(_structure, store), *checks])
        if next(results):
            return None
        for stretch in results:
            before = stretch.versions_before.items()
            if stretch.after != end or any(versions.get(run, 0) != was for run, was in before):
                return None
            end, rest = (stretch.last.seq, stretch.head), stretch.last.rest
            versions |= stretch.versions
            redacted += stretch.redacted
            if progress:
                progress(end[0])
    except Unavailable:
        return None
    return None if rest else Verification(True, *end, redacted=redacted)


def _cuts(store: Store) -> list[int]:
    """The ids of event rows, evenly spaced, at which all stretches but the first begin."""
    last, cuts = store.last_row(), [0]
    while last and cuts[-1] + STRETCH_ROWS < last[4]:
        near = islice(store.scan(cuts[-1] + STRETCH_ROWS), _ROWS_AN_EVENT_MAX)
        ids = [row[4] for row in near if str(row[0]).startswith(codec.RUN_PREFIX)]
        if not ids:
            break
        cuts.append(ids[0])
    return cuts[1:]


def _structure(store: Store) -> str | None:
    with closing(store):
        return store.structural_fault()


def _stretch(store: Store, first: int | None, final: int | None) -> _Stretch:
    versions: dict[str, int] = {}
    versions_before: dict[str, int] = {}

    def assume(header: Header) -> int:
        return versions_before.setdefault(header.run, header.version - 1)

    with closing(store):
        rows, redactions = _rows(store, first, final), Redactions(store)
        if (row := next(rows, None)) is None:
            raise Damaged("its row is gone")
        opening = _unseal(row, rows, Chain(store).vouch)[0]
        after = opening.seq - 1, opening.prev
        linked = _linked(chain([row], rows), after, versions, assume, redactions)
        [(last, head, _)] = deque(linked, maxlen=1)
    return _Stretch(after, versions_before, last, head, versions, redactions.changed)
