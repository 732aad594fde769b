"""Draws a run's pages from its history alone, so that a worker can, without the ledger."""

from collections.abc import Iterable, Sequence
from typing import Any

from loopledger.ledger.events import Event
from loopledger.projections.site.model import ChainStatus, OverviewRow, overview_row
from loopledger.projections.site.page_index import PageIndex
from loopledger.projections.site.pages import Site
from loopledger.reading.replay import Reading, read_leaf
from loopledger.reducers.history import History

Drawn = tuple[OverviewRow, Iterable[tuple[str, bytes]]]


def draw_alone(
    history: History, chain_status: ChainStatus, whole: bool, timeline: Sequence[int]
) -> Drawn:
    """For a run that is no merge and came in no bundle, whose pages link to no other run's."""
    data = _LoneRun(read_leaf(history), chain_status, whole, timeline)
    return data.row(history.run), list(Site(data).run_files(history.run))


class _LoneRun:
    """A `SiteData` of one run."""

    pairs: Sequence[tuple[str, str]] = ()

    def __init__(
        self, reading: Reading, chain_status: ChainStatus, whole: bool, timeline: Sequence[int]
    ) -> None:
        self.chain_status, self.whole = chain_status, whole
        self._reading, self._timeline = reading, timeline
        self._row, self._page_index = overview_row(reading), PageIndex(reading.history)

    def names(self) -> list[str]:
        return [self._row.run]

    def __contains__(self, run: str) -> bool:
        return run == self._row.run

    def reading(self, run: str) -> Reading:
        return self._reading

    def row(self, run: str) -> OverviewRow:
        return self._row

    def rows(self) -> list[OverviewRow]:
        return [self._row]

    def page_index(self, run: str) -> PageIndex:
        return self._page_index

    def events(self, seqs: Iterable[int]) -> list[Event]:
        wanted = set(seqs)
        return [event for event in self._reading.history.events if event.seq in wanted]

    def timeline(self, run: str) -> Sequence[int]:
        return self._timeline

    def changes(self, before: str, after: str) -> dict[str, Any]:
        raise LookupError("a comparison takes two runs")
