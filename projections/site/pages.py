"""Every page of the site, by its path."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from importlib.resources import files
from typing import Any

from loopledger.ledger import events
from loopledger.ledger.events import Event
from loopledger.ledger.proofs.foreign import unwrap
from loopledger.projections import reviewers, trail
from loopledger.projections.catching_up import catch_up_advice
from loopledger.projections.layouts import Reading
from loopledger.projections.output import folder_name
from loopledger.projections.site import markup
from loopledger.projections.site.comparison import changes_script, side_script
from loopledger.projections.site.links import TRAIL_FOLDER, Links
from loopledger.projections.site.model import SiteData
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
from loopledger.reducers.review.reviewers import by_executor, by_lineage
from loopledger.reducers.sources import SourceFile

Renderers = dict[str, Callable[[str], str]]

_ASSETS = ("site.css", "theme.js", "site.js", "compare.js", "live.js", "icon.svg")
_TRAIL_PAGE = re.compile(rf"{TRAIL_FOLDER}/events-([1-9][0-9]{{0,15}})\.html")
_CHANGES = re.compile(r"runs/[^/]+/versus-([^/]+)\.js")


class Site:
    """With `served`, pages offer what needs a server. `pinned` keeps them from following it."""

    def __init__(self, data: SiteData, served: bool = False, pinned: bool = False) -> None:
        self._data, self._served, self._pinned = data, served, pinned

    def run_files(self, run: str) -> Iterator[tuple[str, bytes]]:
        """The path and content of each of a run's own pages."""
        return _rendered(self._run_pages(run))

    def other_files(self) -> Iterator[tuple[str, bytes]]:
        """All that is no one run's. The overview comes last."""
        for page in range(1, self._trail_pages + 1):
            path = trail_path(TRAIL_FOLDER, page)
            yield path, self._ledger_trail(page, path).encode()
        for before, after in self._data.pairs:
            path = f"{run_folder(before)}/versus-{folder_name(after)}.js"
            yield path, self._changes(before, after).encode()
        yield from _rendered(self._top_pages())

    def page(self, path: str) -> bytes | None:
        if (paged := _TRAIL_PAGE.fullmatch(path)) and int(paged[1]) <= self._trail_pages:
            return self._ledger_trail(int(paged[1]), path).encode()
        run = self.run_at(path)
        if run and (pair := _CHANGES.fullmatch(path)):
            after = self.run_at(f"runs/{pair[1]}/")
            return self._changes(run, after).encode() if after else None
        renderers = self._top_pages() if run is None else self._run_pages(run)
        return renderers[path](path).encode() if path in renderers else None

    def run_at(self, path: str) -> str | None:
        return self._runs_by_folder.get(path.rpartition("/")[0])

    def notice(self, path: str, title: str, message: str) -> bytes:
        return self._render(path, "notice.html", title=title, message=message).encode()

    @cached_property
    def _runs_by_folder(self) -> dict[str, str]:
        return {run_folder(run): run for run in self._data.names()}

    @property
    def _trail_pages(self) -> int:
        return page_of(self._data.chain_status.seq, EVENTS_PER_PAGE) if self._data.whole else 0

    def _render(self, path: str, template: str, **context: Any) -> str:
        return markup.render(
            template,
            path=path,
            link=Links(self._data, path),
            chain_status=self._data.chain_status,
            served=self._served,
            pinned=self._pinned,
            **context,
        )

    def _top_pages(self) -> Renderers:
        assets: Renderers = {f"assets/{name}": _asset for name in _ASSETS}
        return assets | {"compare.html": self._compare, "index.html": self._overview}

    def _overview(self, path: str) -> str:
        rows = self._data.rows()
        found = reviewers.table(by_executor(row.credits for row in rows if not row.retracted))
        whole = self._data.whole
        return self._render(path, "overview.html", all_rows=rows, whole=whole, reviewers=found)

    def _compare(self, path: str) -> str:
        pairs = ["/".join(map(folder_name, pair)) for pair in self._data.pairs]
        return self._render(path, "compare.html", names=self._data.names(), pairs=pairs)

    def _changes(self, before: str, after: str) -> str:
        data = self._data
        rated = data.row(before).verdict and data.row(after).verdict
        # A finding that is lost in damage would read as fixed.
        changes = data.changes(before, after) if rated and not data.chain_status.problem else None
        html = self._render("compare.html", "changes.html", changes=changes) if rated else ""
        return changes_script(html)

    def _run_pages(self, run: str) -> Renderers:
        reading, folder = self._data.reading(run), run_folder(run)
        texts = texts_of(reading.history)
        renderers: Renderers = {
            f"{folder}/index.html": partial(self._run, reading, texts),
            f"{folder}/side.js": partial(self._side, reading),
        }
        for page in range(1, page_of(len(reading.history.events), EVENTS_PER_PAGE) + 1):
            renderers[trail_path(folder, page)] = partial(self._run_trail, reading, page)
        for version, text in texts.items():
            pages: list[int | str] = ["formatted"] if self._is_formatted(text) else []
            pages += range(1, page_of(len(text.lines), LINES_PER_PAGE) + 1)
            for name in pages:
                renderers[text_path(run, version, name)] = partial(self._text, reading, text, name)
        return renderers

    def _is_formatted(self, text: SourceFile) -> bool:
        """Formatting every narrative as well would double a report, so there only the top files."""
        fits = text.is_text and len(text.content) <= markup.MARKDOWN_CHARS_MAX
        return fits and text.path.endswith(".md") and (self._served or "/" not in text.path)

    def _run(self, reading: Reading, texts: dict[int, SourceFile], path: str) -> str:
        view = reading.view
        return self._render(
            path,
            f"kinds/{reading.layout().template}",
            view=view,
            history=reading.history,
            moved_on=reading.moved_on,
            catch_up=catch_up_advice(reading.history, reading.retracted),
            row=self._data.row(view.run),
            plots=_plots(reading),
            reviewers=lambda: reviewers.table(by_lineage(reviewers.credits_of(reading))),
            summary=lambda: reading.layout().summary(view),
            texts=sorted(texts.values(), key=lambda text: text.path),
            timeline=self._data.timeline(view.run),
        )

    def _side(self, reading: Reading, _: str) -> str:
        view, row = reading.view, self._data.row(reading.view.run)
        html = self._render("compare.html", "side.html", view=view, row=row, plots=_plots(reading))
        return side_script(reading, html)

    def _text(self, reading: Reading, text: SourceFile, page: int | str, path: str) -> str:
        skipped = (page - 1) * LINES_PER_PAGE if isinstance(page, int) else 0
        packet = reading.history.packet
        return self._render(
            path,
            "text.html",
            run=reading.view.run,
            text=text,
            page=page,
            pages=page_of(len(text.lines), LINES_PER_PAGE),
            skipped=skipped,
            lines=text.lines[skipped : skipped + LINES_PER_PAGE],
            formatted=self._is_formatted(text),
            replaced=packet is not None and packet.files.get(text.path) is not text,
        )

    def _run_trail(self, reading: Reading, page: int, path: str) -> str:
        history, run = reading.history, reading.view.run
        last = page * EVENTS_PER_PAGE
        shown = history.events[last - EVENTS_PER_PAGE : last]
        if history.origin:
            shown = self._data.events(event.seq for event in shown)
        return self._trail(path, run, shown, page, page_of(len(history.events), EVENTS_PER_PAGE))

    def _ledger_trail(self, page: int, path: str) -> str:
        last = min(page * EVENTS_PER_PAGE, self._data.chain_status.seq)
        shown = self._data.events(range((page - 1) * EVENTS_PER_PAGE + 1, last + 1))
        return self._trail(path, None, shown, page, self._trail_pages)

    def _trail(self, path: str, run: str | None, shown: list[Event], page: int, pages: int) -> str:
        """An event from a bundle is shown as its original, under the hash that it has here."""
        originals = [unwrap(e) if e.type == events.FOREIGN else e for e in shown]
        entries = [
            (stored, event, trail.summarise(event.type, event.fields()))
            for stored, event in zip(shown, originals, strict=True)
        ]
        return self._render(path, "trail.html", run=run, entries=entries, page=page, pages=pages)


def _rendered(renderers: Renderers) -> Iterator[tuple[str, bytes]]:
    return ((path, draw(path).encode()) for path, draw in renderers.items())


def _plots(reading: Reading) -> list[Plot]:
    plots = reading.layout().plots
    return [plot for plot in plots(reading.view) if plot.drawn] if plots else []


def _asset(path: str) -> str:
    return files("loopledger.projections.site").joinpath(path).read_text("utf-8")
