"""Hands the viewer a ledger at any event, and remembers what later events cannot change."""

from bisect import bisect_left, bisect_right
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import chain, islice, pairwise
from typing import Any, Generic, TypeVar

from msgspec.structs import replace

from loopledger.access.handle import Ledger, backend
from loopledger.ledger.codec import NO_HASH
from loopledger.ledger.errors import BadInput, Damaged
from loopledger.ledger.events import REDACTION, Event
from loopledger.ledger.verification import Verification
from loopledger.processes.workers import LocalJob, run_jobs
from loopledger.projections.site.frame import Frame
from loopledger.projections.site.model import ChainStatus, OverviewRow, overview_row
from loopledger.projections.site.page_index import PageIndex
from loopledger.projections.site.pages import Site
from loopledger.projections.site.run_pages import RunPages
from loopledger.reading.changes import diff
from loopledger.reading.read_model import Listing, ReadModel
from loopledger.reading.replay import Progress, Reading, Replay, is_light, read_leaf
from loopledger.reducers.findings import FindingsView
from loopledger.reducers.history import History

T = TypeVar("T")
Drawn = tuple[OverviewRow | None, Iterable[tuple[str, bytes]]]

_READINGS_KEPT = 8
_SUMMARIES_KEPT = 20_000
_DAMAGE_DOUBT = "the chain is damaged, and what was recorded after the damage is not shown"
_OVERVIEW = Listing("overview", OverviewRow, overview_row, lambda history: False)


class _LruCache(Generic[T]):
    """By run and the last `seq` that bears on it, so that nothing here goes stale."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._kept: OrderedDict[tuple[str, int], T] = OrderedDict()

    def get(self, run: str, seq: int, make: Callable[[str], T]) -> T:
        if (run, seq) not in self._kept:
            self.put(run, seq, make(run))
        self._kept.move_to_end((run, seq))
        return self._kept[run, seq]

    def put(self, run: str, seq: int, value: T) -> None:
        self._kept[run, seq] = value
        if len(self._kept) > self._size:
            self._kept.popitem(last=False)

    def clear(self) -> None:
        self._kept.clear()


class EventIndex:
    """The events up to `head`, by run. If the chain is damaged, only whole batches before that.

    `ends` has the last event of each batch, and `steps` the same by run.
    """

    def __init__(self, ledger: Ledger, checked: Verification) -> None:
        if not checked.ok and not checked.events:
            raise Damaged(f"event 1 is damaged, so there is nothing to show: {checked.problem}")
        self.ledger, self.checked = ledger, checked
        self.head, self.hash = 0, NO_HASH
        self.ends: list[int] = []
        self.steps: dict[str, list[int]] = {}
        self.readings: _LruCache[Reading] = _LruCache(_READINGS_KEPT)
        self.rows: _LruCache[OverviewRow] = _LruCache(_SUMMARIES_KEPT)
        self.page_indexes: _LruCache[PageIndex] = _LruCache(_SUMMARIES_KEPT)
        self._origin = NO_HASH
        self._lost: tuple[int, str] | None = None
        self._add(islice(backend(ledger).chain.events(), checked.events))

    def reindexed(self, checked: Verification) -> "EventIndex":
        """Indexed afresh. A cut or rewritten chain verifies, so it must still hold our head."""
        index = EventIndex(self.ledger, checked)
        seq, hash = self._lost or (self.head, self.hash)
        if index._origin == self._origin and (seq > index.head or index.event(seq).hash != hash):
            index._lost = seq, hash
        return index

    @property
    def problem(self) -> str | None:
        seq, problem = self.checked.first_bad, self.checked.problem
        if self._lost and not problem:
            return (
                f"the chain was cut or rewritten: it has lost event {self._lost[0]}, shown before"
            )
        return f"event {seq} is damaged: {problem}" if seq else problem

    def catch_up(self) -> None:
        """Take in new events. Raises Damaged if the chain is not the one that was indexed."""
        if not self.checked.ok:
            return
        head, hash = backend(self.ledger).chain.head()
        if (head, hash) == (self.head, self.hash):
            return
        if head <= self.head or (self.head and self.event(self.head).hash != self.hash):
            raise Damaged("the chain was cut or replaced while it was being shown")
        self._add(map(self.event, range(self.head + 1, head + 1)))

    def event(self, seq: int) -> Event:
        event = backend(self.ledger).chain.event_at(seq)
        if event is None:
            raise Damaged(f"event {seq} is missing; run `loopledger verify`")
        return event

    def _add(self, events: Iterable[Event]) -> None:
        for event in events:
            if event.seq == 1:
                self._origin = event.hash
            if event.type == REDACTION:  # The one event that changes what came before it.
                for cache in (self.readings, self.rows, self.page_indexes):
                    cache.clear()
            if event.rest:
                continue
            self.ends.append(event.seq)
            if event.run:
                self.steps.setdefault(event.run, []).append(event.seq)
            self.head, self.hash = event.seq, event.hash


class LedgerAtEvent:
    """A `projections.site.model.SiteData`: all runs, or those given and their lineages."""

    def __init__(self, index: EventIndex, at: int | None = None, runs: Sequence[str] = ()) -> None:
        if at is not None and not 1 <= at <= max(index.head, index.checked.events):
            raise BadInput(f"there is no event {at}; the ledger has events 1 to {index.head}")
        self._index, self._at, hash = index, index.head, index.hash
        if at is not None and at < index.head:
            self._at = index.ends[bisect_left(index.ends, at)]
            hash = index.event(self._at).hash
        verified = min(index.checked.events, self._at)
        self.chain_status = ChainStatus(self._at, hash, verified, index.problem)
        self.whole = not runs
        chosen = [self._replay.resolve(run) for run in runs]
        self.pairs = [
            pair
            for one, other in pairwise(dict.fromkeys(chosen))
            for pair in ((one, other), (other, one))
        ]
        chosen += [lineage for run in chosen for lineage in self.page_index(run).lineages]
        self._names = dict.fromkeys(sorted(chosen or filter(self._last, index.steps)))

    def names(self) -> list[str]:
        return list(self._names)

    def __contains__(self, run: object) -> bool:
        return run in self._names

    def history(self, run: str) -> History:
        return self._replay.history(run)

    def reading(self, run: str) -> Reading:
        return self._index.readings.get(run, self._last_relevant(run), self._read)

    def row(self, run: str) -> OverviewRow:
        seq = self._last_relevant(run)
        return self._index.rows.get(run, seq, lambda run: overview_row(self.reading(run)))

    def rows(self) -> list[OverviewRow]:
        return list(map(self.row, self._names))

    def page_index(self, run: str) -> PageIndex:
        return self._index.page_indexes.get(run, self._last(run), self._index_pages)

    def events(self, seqs: Iterable[int]) -> list[Event]:
        return list(map(self._index.event, seqs))

    def timeline(self, run: str) -> Sequence[int]:
        return self._index.steps[run]

    def changes(self, before: str, after: str) -> dict[str, Any]:
        return diff(self._index.ledger, before, after, at=self._at)

    @cached_property
    def _replay(self) -> Replay:
        return Replay(self._index.ledger, self._at)

    def drawn(self, progress: Progress | None) -> Iterator[tuple[str, bytes]]:
        """The path and content of every page, with the help of the ledger's workers."""
        site = Site(self)
        # This process draws the trail while the workers finish the last runs.
        trail = (LocalJob(_draw_trail, site, page) for page in site.trail_pages)
        jobs: Iterator[Callable[[], Drawn]] = chain(map(self._drawing, self._names), trail)
        done = 0
        for row, pages in run_jobs(backend(self._index.ledger).workers, jobs):
            yield from pages
            if row:
                self._index.rows.put(row.run, self._last_relevant(row.run), row)
                done += 1
                if progress:
                    progress(done, len(self._names))
        yield from site.other_files()

    def _drawing(self, run: str) -> Callable[[], Drawn]:
        history = self.history(run)
        self._index.page_indexes.put(run, self._last(run), PageIndex(history))
        if history.merge or history.origin or self._index.problem or not is_light(history):
            return LocalJob(lambda: (self.row(run), Site(self).run_files(run)))
        return partial(_draw_alone, history, self.chain_status, self.whole)

    def _index_pages(self, run: str) -> PageIndex:
        return PageIndex(self.history(run))

    def _read(self, run: str) -> Reading:
        reading = self._replay.read(run)
        view = reading.view
        if self._index.problem and isinstance(view, FindingsView):
            return replace(reading, view=view.in_doubt((_DAMAGE_DOUBT,)))
        return reading

    def _last_relevant(self, run: str) -> int:
        """A merge also changes when a lineage does, or a merge in it."""
        index = self.page_index(run)
        return max(map(self._last, (run, *index.lineages, *index.within)))

    def _last(self, run: str) -> int:
        seqs = self._index.steps.get(run, ())
        count = bisect_right(seqs, self._at)
        return seqs[count - 1] if count else 0


def _draw_alone(history: History, chain_status: ChainStatus, whole: bool) -> Drawn:
    """A worker's job, for a run whose pages link to no other run's."""
    only = {history.run: PageIndex(history)}
    reading, frame = read_leaf(history), Frame(chain_status, whole, only, only.__getitem__)
    row = overview_row(reading)
    return row, list(RunPages(frame, reading, row).files())


def _draw_trail(site: Site, page: int) -> Drawn:
    return None, [site.trail_file(page)]


class ServedLedger(LedgerAtEvent):
    """Its overview comes from the read model, unless damage puts every run in doubt."""

    def rows(self) -> list[OverviewRow]:
        if not self._index.problem and self._at:
            with ReadModel(self._index.ledger, self._at) as model:
                if model.is_kept:
                    return list(model.rows(_OVERVIEW))
        return super().rows()
