"""What every page of a site shares: its header, and the ways to other pages."""

from collections.abc import Callable, Container, Iterator
from typing import Any

import msgspec
from markupsafe import Markup

from loopledger.ledger.events import Event
from loopledger.ledger.proofs.foreign import unwrap
from loopledger.projections import trail
from loopledger.projections.site import markup
from loopledger.projections.site.model import ChainStatus
from loopledger.projections.site.page_index import (
    EVENTS_PER_PAGE,
    PageIndex,
    page_of,
    run_folder,
    trail_path,
)
from loopledger.reducers.sources import Source

Renderers = dict[str, Callable[[str], str]]

TRAIL_FOLDER = "trail"


class Frame(msgspec.Struct, frozen=True):
    """With `served`, pages offer what needs a server. If `pinned`, they are of an earlier event."""

    chain_status: ChainStatus
    whole: bool
    runs: Container[str]
    page_index: Callable[[str], PageIndex]
    served: bool = False
    pinned: bool = False

    @property
    def trail_pages(self) -> int:
        return page_of(self.chain_status.seq, EVENTS_PER_PAGE) if self.whole else 0

    def render(self, path: str, template: str, **context: Any) -> str:
        return markup.render(
            template,
            path=path,
            link=Links(self, path),
            chain_status=self.chain_status,
            served=self.served,
            pinned=self.pinned,
            **context,
        )

    def trail(self, path: str, run: str | None, shown: list[Event], page: int, pages: int) -> str:
        """An event from a bundle is shown as its original, under the hash that it has here."""
        entries = [
            (stored, event, trail.summarise(event.type, event.fields()))
            for stored, event in zip(shown, map(unwrap, shown), strict=True)
        ]
        return self.render(path, "trail.html", run=run, entries=entries, page=page, pages=pages)


class Links:
    """Addresses as seen from one page, or None for what the site does not hold.

    All are relative, so the site works from any folder.
    """

    def __init__(self, frame: Frame, page: str) -> None:
        self._frame = frame
        self.root = "../" * page.count("/")

    def run(self, run: str) -> str | None:
        return f"{self.root}{run_folder(run)}/index.html" if run in self._frame.runs else None

    def trail(self) -> str | None:
        """The newest page of the whole ledger's trail."""
        last = self._frame.trail_pages
        return self.root + trail_path(TRAIL_FOLDER, last) if last else None

    def cite(self, source: Source | None) -> Markup:
        if source is None:
            return Markup()
        return markup.citation(source, self.line(source), self.event(source))

    def line(self, source: Source) -> str | None:
        index = self._index(source.run) if source.path else None
        return self._from_here(index.line(source) if index else None)

    def event(self, source: Source) -> str | None:
        index = self._index(source.run)
        return self._from_here(index.event(source) if index else None)

    def text(self, event: Event) -> str | None:
        index = self._index(event.run)
        return self._from_here(index.text(event) if index else None)

    def time(self, source: Source) -> str | None:
        """When the event that `event` leads to was recorded."""
        index = self._index(source.run)
        return index.time(source) if index else None

    def _index(self, run: str) -> PageIndex | None:
        return self._frame.page_index(run) if run in self._frame.runs else None

    def _from_here(self, path: str | None) -> str | None:
        return None if path is None else self.root + path


def rendered(renderers: Renderers) -> Iterator[tuple[str, bytes]]:
    return ((path, draw(path).encode()) for path, draw in renderers.items())
