"""A run's own pages. They need no ledger, so a worker can draw them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial

from loopledger.ledger.events import Event
from loopledger.projections import reviewers
from loopledger.projections.catching_up import catch_up_advice
from loopledger.projections.layouts import Reading
from loopledger.projections.site import markup
from loopledger.projections.site.comparison import side_script
from loopledger.projections.site.frame import Frame, Renderers, rendered
from loopledger.projections.site.model import OverviewRow
from loopledger.projections.site.page_index import (
    EVENTS_PER_PAGE,
    LINES_PER_PAGE,
    page_of,
    run_folder,
    text_path,
    texts_of,
    trail_path,
)
from loopledger.projections.site.plots import Plot
from loopledger.reducers.review.reviewers import by_lineage
from loopledger.reducers.sources import SourceFile


class RunPages:
    """`timeline` is for the slider, and `stored` gives this ledger's events for a bundle's run."""

    def __init__(
        self,
        frame: Frame,
        reading: Reading,
        row: OverviewRow,
        timeline: Sequence[int] = (),
        stored: Callable[[Iterable[int]], list[Event]] | None = None,
    ) -> None:
        self._frame, self._reading, self._row = frame, reading, row
        self._timeline, self._stored = timeline, stored
        self._texts = texts_of(reading.history)
        self._trail_pages = page_of(len(reading.history.events), EVENTS_PER_PAGE)

    def files(self) -> Iterator[tuple[str, bytes]]:
        return rendered(self.renderers())

    def renderers(self) -> Renderers:
        run, folder = self._row.run, run_folder(self._row.run)
        renderers: Renderers = {f"{folder}/index.html": self._run, f"{folder}/side.js": self._side}
        for page in range(1, self._trail_pages + 1):
            renderers[trail_path(folder, page)] = partial(self._trail, page)
        for version, text in self._texts.items():
            pages: list[int | str] = ["formatted"] if self._is_formatted(text) else []
            pages += range(1, page_of(len(text.lines), LINES_PER_PAGE) + 1)
            for name in pages:
                renderers[text_path(run, version, name)] = partial(self._text, text, name)
        return renderers

    @cached_property
    def _plots(self) -> list[Plot]:
        plots = self._reading.layout().plots
        return [plot for plot in plots(self._reading.view) if plot.drawn] if plots else []

    def _is_formatted(self, text: SourceFile) -> bool:
        """Formatting every narrative as well would double a report, so there only the top files."""
        fits = text.is_text and len(text.content) <= markup.MARKDOWN_CHARS_MAX
        return fits and text.path.endswith(".md") and (self._frame.served or "/" not in text.path)

    def _run(self, path: str) -> str:
        reading, view = self._reading, self._reading.view
        return self._frame.render(
            path,
            f"kinds/{reading.layout().template}",
            view=view,
            history=reading.history,
            moved_on=reading.moved_on,
            catch_up=catch_up_advice(reading.history, reading.retracted),
            row=self._row,
            plots=self._plots,
            reviewers=lambda: reviewers.table(by_lineage(reviewers.credits_of(reading))),
            summary=lambda: reading.layout().summary(view),
            texts=sorted(self._texts.values(), key=lambda text: text.path),
            timeline=self._timeline,
        )

    def _side(self, _: str) -> str:
        reading, view, row = self._reading, self._reading.view, self._row
        html = self._frame.render(
            "compare.html", "side.html", view=view, row=row, plots=self._plots
        )
        return side_script(reading, html)

    def _text(self, text: SourceFile, page: int | str, path: str) -> str:
        skipped = (page - 1) * LINES_PER_PAGE if isinstance(page, int) else 0
        packet = self._reading.history.packet
        return self._frame.render(
            path,
            "text.html",
            run=self._row.run,
            text=text,
            page=page,
            pages=page_of(len(text.lines), LINES_PER_PAGE),
            skipped=skipped,
            lines=text.lines[skipped : skipped + LINES_PER_PAGE],
            formatted=self._is_formatted(text),
            replaced=packet is not None and packet.files.get(text.path) is not text,
        )

    def _trail(self, page: int, path: str) -> str:
        history, last = self._reading.history, page * EVENTS_PER_PAGE
        shown = history.events[last - EVENTS_PER_PAGE : last]
        if history.origin and self._stored:
            shown = self._stored(event.seq for event in shown)
        return self._frame.trail(path, history.run, shown, page, self._trail_pages)
