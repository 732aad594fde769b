"""The viewer: a report as files, and the same pages on request."""

import os
import threading
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import msgspec

from loopledger.access.handle import Ledger, backend
from loopledger.ledger.errors import BadInput, Damaged, LedgerError
from loopledger.projections.site.markup import POLICY
from loopledger.projections.site.pages import Site
from loopledger.reading.runs import Progress
from loopledger.viewer.author_paths import readdressed, shortener
from loopledger.viewer.index import EventIndex, LedgerAtEvent, ServedLedger
from loopledger.viewer.report_folder import replace_pages

__all__ = ["POLICY", "Answer", "Viewer", "report"]

_VERIFY_PAUSE_SECONDS_MIN = 1.0
_VERIFY_PAUSE_PER_SECOND_SPENT = 20
_VERIFY_OVERDUE_SECONDS_MAX = 5
_DIGITS_MAX = 18


def report(
    ledger: Ledger,
    *runs: str,
    out: str | os.PathLike[str],
    at: int | None = None,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Write a static site of these runs and their lineages, or of the whole ledger.

    A damaged chain is a result, not an error: `ok` is false, and the site ends before the damage.
    Each run that is named is compared, finding by finding, with the next.
    Pages that an earlier report left in `out`, and this one lacks, are removed.
    A report of named runs shortens the paths of the machine that recorded them.
    """
    root, shown = Path(out), LedgerAtEvent(EventIndex(ledger, backend(ledger).verify()), at, runs)
    pages: Iterable[tuple[str, bytes]] = shown.drawn(progress)
    if runs:
        shorten = shortener(e for run in shown.names() for e in shown.history(run).events)
        pages = readdressed(((path, shorten(page)) for path, page in pages), shown.names())
    sizes = replace_pages(root, pages)
    chain_status = shown.chain_status
    return {
        "index": str(root.resolve() / "index.html"),
        "runs": len(shown.names()),
        "files": len(sizes),
        "bytes": sum(sizes.values()),
        "events": chain_status.seq,
        "head": chain_status.hash,
        "ok": chain_status.problem is None,
        "problem": chain_status.problem,
    }


class Answer(msgspec.Struct, frozen=True):
    """With `location`, a redirection."""

    status: int
    content: bytes = b""
    media_type: str = "text/html"
    location: str | None = None


_MEDIA_TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


class Viewer:
    """Answers requests for pages, from any thread. It only ever reads.

    While pages are open the chain is verified again and again, in a twentieth of the time.
    """

    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._lock = ledger, threading.Lock()
        self._verify()
        self._index = EventIndex(ledger, self._checked)
        self._verifier: threading.Thread | None = None

    def close(self) -> None:
        if self._verifier:
            self._verifier.join()

    def answer(self, path: str, query: Mapping[str, str]) -> Answer:
        """`path` is that of a report's file, under `at/SEQ/` for an earlier event; or `head`."""
        try:
            with self._lock:
                try:
                    return self._answer(path, query)
                except Damaged:  # Found before the next verification would have.
                    self._verify_now()
                    self._index = self._index.reindexed(self._checked)
                    return self._answer(path, query)
        except LedgerError as error:
            return Answer(503, f"{error}\n".encode(), "text/plain")

    def _answer(self, path: str, query: Mapping[str, str]) -> Answer:
        self._follow()
        index = self._index
        if path == "head":
            state = f"{index.head}:{index.hash}:{index.checked.events}:{bool(index.problem)}"
            return Answer(200, state.encode(), "text/plain")
        try:
            return self._page(path, query)
        except BadInput as error:
            notice = Site(LedgerAtEvent(index), served=True).notice(path, "Not found", str(error))
            return Answer(404, notice)

    def _page(self, path: str, query: Mapping[str, str]) -> Answer:
        at = None
        if path.startswith("at/"):
            seq, slash, path = path.removeprefix("at/").partition("/")
            at = _whole_number(seq)
            if not slash:
                return Answer(303, location=f"/at/{at}/")
        path += "index.html" if not path or path.endswith("/") else ""
        shown = ServedLedger(self._index, at)
        site = Site(shown, served=True, pinned=at is not None)
        if path == "index.html" and "at" in query:
            return _moved(_whole_number(query["at"]), path, query)
        for unit in ("step", "version"):
            if unit in query and (run := site.run_at(path)):
                seqs, number = shown.timeline(run), _whole_number(query[unit])
                if unit == "version":
                    seqs = [event.seq for event in LedgerAtEvent(self._index).history(run).events]
                if not 1 <= number <= len(seqs):
                    raise BadInput(f"{run} has {unit}s 1 to {len(seqs)}")
                return _moved(seqs[number - 1], path, query)
        content = site.page(path)
        if content is None:
            raise BadInput(f"there is no page {path} at event {shown.chain_status.seq}")
        return Answer(200, content, _MEDIA_TYPES.get(path.rpartition(".")[2], "text/html"))

    def _follow(self) -> None:
        if time.monotonic() > self._due + _VERIFY_OVERDUE_SECONDS_MAX and not self._is_verifying:
            self._verify_now()  # Nobody was watching, and an old result vouches for nothing.
        checked, index = self._checked, self._index
        if checked != index.checked and not (checked.ok and index.checked.ok):
            index = self._index = index.reindexed(checked)
        index.checked = checked
        index.catch_up()
        if not self._is_verifying and time.monotonic() >= self._due:
            self._ledger.close()  # An open database would hide that its file was replaced.
            self._verifier = threading.Thread(target=self._verify_if_there, daemon=True)
            self._verifier.start()

    @property
    def _is_verifying(self) -> bool:
        return self._verifier is not None and self._verifier.is_alive()

    def _verify_now(self) -> None:
        self.close()  # Or the result of one that began earlier could replace this one's.
        self._ledger.close()
        self._verify()

    def _verify_if_there(self) -> None:
        with suppress(LedgerError):  # The next request meets the same error, and reports it.
            self._verify()

    def _verify(self) -> None:
        began = time.monotonic()
        self._checked = backend(self._ledger).verify()
        pause = (time.monotonic() - began) * _VERIFY_PAUSE_PER_SECOND_SPENT
        self._due = time.monotonic() + max(pause, _VERIFY_PAUSE_SECONDS_MIN)


def _moved(seq: int, path: str, query: Mapping[str, str]) -> Answer:
    """The same page at another event, with the reader's search, filter and sort."""
    kept = urlencode({k: v for k, v in query.items() if k not in ("at", "step", "version")})
    return Answer(303, location=f"/at/{seq}/{quote(path)}{'?' if kept else ''}{kept}")


def _whole_number(text: str) -> int:
    if not (text.isascii() and text.isdecimal() and len(text) <= _DIGITS_MAX):
        raise BadInput(f"an event is given by its number, not {text!r}")
    return int(text)
