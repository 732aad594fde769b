"""Every page of the site, by its path."""

import re
from collections.abc import Iterator
from functools import cached_property
from importlib.resources import files

from loopledger.projections import reviewers
from loopledger.projections.output import folder_name
from loopledger.projections.site.comparison import changes_script
from loopledger.projections.site.frame import TRAIL_FOLDER, Frame, Renderers, rendered
from loopledger.projections.site.model import SiteData
from loopledger.projections.site.page_index import EVENTS_PER_PAGE, run_folder, trail_path
from loopledger.projections.site.run_pages import RunPages
from loopledger.reducers.review.reviewers import by_executor

_ASSETS = ("site.css", "theme.js", "site.js", "compare.js", "contest.js", "live.js", "icon.svg")
_TRAIL_PAGE = re.compile(rf"{TRAIL_FOLDER}/events-([1-9][0-9]{{0,15}})\.html")
_CHANGES = re.compile(r"runs/[^/]+/versus-([^/]+)\.js")


class Site:
    def __init__(self, data: SiteData, served: bool = False, pinned: bool = False) -> None:
        self._data = data
        self._frame = Frame(data.chain_status, data.whole, data, data.page_index, served, pinned)
        self.trail_pages = range(1, self._frame.trail_pages + 1)

    def run_files(self, run: str) -> Iterator[tuple[str, bytes]]:
        """The path and content of each of a run's own pages."""
        return self._run_pages(run).files()

    def trail_file(self, page: int) -> tuple[str, bytes]:
        """The path and content of a page of the whole ledger's audit trail."""
        path, last = trail_path(TRAIL_FOLDER, page), page * EVENTS_PER_PAGE
        seqs = range(last - EVENTS_PER_PAGE + 1, min(last, self._data.chain_status.seq) + 1)
        html = self._frame.trail(path, None, self._data.events(seqs), page, len(self.trail_pages))
        return path, html.encode()

    def other_files(self) -> Iterator[tuple[str, bytes]]:
        """The comparisons and the assets, and last the overview."""
        for before, after in self._data.pairs:
            path = f"{run_folder(before)}/versus-{folder_name(after)}.js"
            yield path, self._changes(before, after).encode()
        yield from rendered(self._top_pages())

    def page(self, path: str) -> bytes | None:
        if (paged := _TRAIL_PAGE.fullmatch(path)) and int(paged[1]) in self.trail_pages:
            return self.trail_file(int(paged[1]))[1]
        run = self.run_at(path)
        if run and (pair := _CHANGES.fullmatch(path)):
            after = self.run_at(f"runs/{pair[1]}/")
            return self._changes(run, after).encode() if after else None
        renderers = self._top_pages() if run is None else self._run_pages(run).renderers()
        return renderers[path](path).encode() if path in renderers else None

    def run_at(self, path: str) -> str | None:
        return self._runs_by_folder.get(path.rpartition("/")[0])

    def notice(self, path: str, title: str, message: str) -> bytes:
        return self._frame.render(path, "notice.html", title=title, message=message).encode()

    @cached_property
    def _runs_by_folder(self) -> dict[str, str]:
        return {run_folder(run): run for run in self._data.names()}

    def _top_pages(self) -> Renderers:
        assets: Renderers = {f"assets/{name}": _asset for name in _ASSETS}
        return assets | {"compare.html": self._compare, "index.html": self._overview}

    def _overview(self, path: str) -> str:
        rows = self._data.rows()
        found = reviewers.table(by_executor(row.credits for row in rows if not row.retracted))
        whole = self._data.whole
        return self._frame.render(
            path, "overview.html", all_rows=rows, whole=whole, reviewers=found
        )

    def _compare(self, path: str) -> str:
        pairs = ["/".join(map(folder_name, pair)) for pair in self._data.pairs]
        return self._frame.render(path, "compare.html", names=self._data.names(), pairs=pairs)

    def _changes(self, before: str, after: str) -> str:
        data = self._data
        rated = data.row(before).verdict and data.row(after).verdict
        # A finding that is lost in damage would read as fixed.
        changes = data.changes(before, after) if rated and not data.chain_status.problem else None
        html = self._frame.render("compare.html", "changes.html", changes=changes) if rated else ""
        return changes_script(html)

    def _run_pages(self, run: str) -> RunPages:
        data = self._data
        return RunPages(
            self._frame, data.reading(run), data.row(run), data.timeline(run), data.events
        )


def _asset(path: str) -> str:
    return files("loopledger.projections.site").joinpath(path).read_text("utf-8")
