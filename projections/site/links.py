"""Addresses as seen from one page. All are relative, so the site works from any folder."""

from loopledger.ledger.events import Event
from loopledger.projections.site.model import SiteData
from loopledger.projections.site.page_index import EVENTS_PER_PAGE, page_of, run_folder, trail_path
from loopledger.reducers.sources import Source

TRAIL_FOLDER = "trail"


class Links:
    """A method gives None for what the site does not hold."""

    def __init__(self, data: SiteData, page: str) -> None:
        self._data = data
        self.root = "../" * page.count("/")

    def run(self, run: str) -> str | None:
        return f"{self.root}{run_folder(run)}/index.html" if run in self._data else None

    def trail(self) -> str | None:
        """The newest page of the whole ledger's trail."""
        last = page_of(self._data.chain_status.seq, EVENTS_PER_PAGE)
        return self.root + trail_path(TRAIL_FOLDER, last) if self._data.whole else None

    def line(self, source: Source) -> str | None:
        if source.path is None or source.run not in self._data:
            return None
        return self._from_here(self._data.page_index(source.run).line(source))

    def event(self, source: Source) -> str | None:
        if source.run not in self._data:
            return None
        return self._from_here(self._data.page_index(source.run).event(source))

    def text(self, event: Event) -> str | None:
        if event.run not in self._data:
            return None
        return self._from_here(self._data.page_index(event.run).text(event))

    def _from_here(self, path: str | None) -> str | None:
        return None if path is None else self.root + path
