"""Hands the viewer a ledger at any event, and remembers what later events cannot change."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice

from msgspec.structs import replace

from ledger.codec import NO_HASH
from ledger.errors import BadInput, Damaged
from ledger.events import Event
from ledger.verification import Verification
from loopledger._ledger import Ledger
from loopledger._views import Reading, Replay
from projections.site.catalogue import Catalogue
from projections.site.model import Row, Seal, row_of
from reducers.findings import FindingsView

_READINGS_KEPT = 8
_SMALL_THINGS_KEPT = 50_000
_CUT_SHORT = "the chain is damaged, and what was recorded after the damage is not shown"


class Shelf:
    """The events up to `head`, by run. If the chain is damaged, only those before the damage.

    A run is remembered under the last `seq` that bears on it, so nothing here goes stale.
    """

    def __init__(self, ledger: Ledger, checked: Verification) -> None:
        if not checked.ok and not checked.events:
            raise Damaged(f"event 1 is damaged, so there is nothing to show: {checked.problem}")
        self.ledger, self.checked = ledger, checked
        self.head, self.hash = 0, NO_HASH
        self.seqs: dict[str, list[int]] = {}
        self.reading = lru_cache(_READINGS_KEPT)(self._reading)
        self.row = lru_cache(_SMALL_THINGS_KEPT)(self._row)
        self.outline = lru_cache(_SMALL_THINGS_KEPT)(self._outline)
        self._shelve(islice(ledger._chain.events(), checked.events))

    def catch_up(self) -> bool:
        """Take in new events. False if the chain is no longer the one that was shelved."""
        if not self.checked.ok:
            return True
        head, hash = self.ledger._chain.head()
        if (head, hash) == (self.head, self.hash):
            return True
        if head <= self.head or (self.head and self.event(self.head).hash != self.hash):
            return False
        self._shelve(map(self.event, range(self.head + 1, head + 1)))
        return True

    def event(self, seq: int) -> Event:
        event = self.ledger._chain.event_at(seq)
        if event is None:
            raise Damaged(f"event {seq} is missing; run `loopledger verify`")
        return event

    def replay(self, at: int) -> Replay:
        return _Bounded(self, at)

    def _shelve(self, events: Iterable[Event]) -> None:
        for event in events:
            if event.run:
                self.seqs.setdefault(event.run, []).append(event.seq)
            self.head, self.hash = event.seq, event.hash

    def _reading(self, run: str, at: int) -> Reading:
        reading = self.replay(at).read(run)
        view = reading.view
        if not self.checked.ok and isinstance(view, FindingsView):
            return replace(reading, view=replace(view, doubts=(_CUT_SHORT, *view.doubts)))
        return reading

    def _row(self, run: str, at: int) -> Row:
        return row_of(self.reading(run, at))

    def _outline(self, run: str, at: int) -> tuple[Catalogue, list[str]]:
        """The run's catalogue, and the lineages that it merges."""
        history = self.replay(at).history(run)
        return Catalogue(history), [p.run for p in history.merge.lineages] if history.merge else []


class _Bounded(Replay):
    """Never reads an event past `at`, which could be the damaged one."""

    def __init__(self, shelf: Shelf, at: int) -> None:
        self._chain, self._seqs, self.at = shelf.ledger._chain, shelf.seqs, at

    def names(self) -> list[str]:
        return sorted(run for run, seqs in self._seqs.items() if seqs[0] <= self.at)

    def recorded(self, run: str, after: int = 0, upto: int | None = None) -> Iterator[Event]:
        last = bisect_right(self._seqs.get(run, ()), self.at)
        last = last if upto is None else min(last, upto)
        return self._chain.run_events(run, after, last) if after < last else iter(())


class Edition:
    """A `projections.site.model.Library`: all runs, or those given and their lineages."""

    def __init__(self, shelf: Shelf, at: int | None = None, runs: Sequence[str] = ()) -> None:
        if at is not None and not 1 <= at <= shelf.head:
            raise BadInput(f"there is no event {at}; the ledger has events 1 to {shelf.head}")
        self._shelf, self._at = shelf, at or shelf.head
        self.replay = shelf.replay(self._at)
        hash = shelf.event(at).hash if at else shelf.hash
        self.seal = Seal(self._at, hash, min(shelf.checked.events, self._at), shelf.checked.problem)
        self.whole = not runs
        chosen = list(map(self.replay.resolve, runs))
        chosen += [lineage for run in chosen for lineage in self._outline(run)[1]]
        self._names = dict.fromkeys(sorted(chosen) or self.replay.names())

    def names(self) -> list[str]:
        return list(self._names)

    def __contains__(self, run: str) -> bool:
        return run in self._names

    def reading(self, run: str) -> Reading:
        return self._shelf.reading(run, self._stamp(run))

    def row(self, run: str) -> Row:
        return self._shelf.row(run, self._stamp(run))

    def catalogue(self, run: str) -> Catalogue:
        return self._outline(run)[0]

    def events(self, seqs: Iterable[int]) -> list[Event]:
        return list(map(self._shelf.event, seqs))

    def timeline(self, run: str) -> Sequence[int]:
        return self._shelf.seqs[run]

    def _outline(self, run: str) -> tuple[Catalogue, list[str]]:
        return self._shelf.outline(run, self._last(run))

    def _stamp(self, run: str) -> int:
        return max(map(self._last, (run, *self._outline(run)[1])))

    def _last(self, run: str) -> int:
        seqs = self._shelf.seqs.get(run, ())
        count = bisect_right(seqs, self._at)
        return seqs[count - 1] if count else 0
