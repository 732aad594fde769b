"""The texts that a run holds, and the page on which each of its lines and events stands."""

from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from loopledger.ledger import events
from loopledger.ledger.events import Event
from loopledger.projections.output import folder_name
from loopledger.reducers.deeploop.files import narrative_path
from loopledger.reducers.history import History
from loopledger.reducers.identity.nesting import merges_in
from loopledger.reducers.sources import Source, SourceFile

EVENTS_PER_PAGE = 100
LINES_PER_PAGE = 5000


def page_of(position: int, per_page: int) -> int:
    """Both count from 1. Even an empty list has a page."""
    return max(position - 1, 0) // per_page + 1


def run_folder(run: str) -> str:
    return f"runs/{folder_name(run)}"


def trail_path(folder: str, page: int) -> str:
    return f"{folder}/events-{page}.html"


def text_path(run: str, version: int, page: int | str = 1) -> str:
    return f"{run_folder(run)}/file-{version}-{page}.html"


class PageIndex:
    """A text goes by the version of the event that began it, so its address outlasts growth."""

    def __init__(self, history: History) -> None:
        self._run = history.run
        self.lineages = [pin.run for pin in history.merge.lineages] if history.merge else []
        self.within = [one.run for one in merges_in(history)]
        self._places = {e.hash: (n, e.seq, e.recorded_at) for n, e in enumerate(history.events, 1)}
        self._texts = {
            event.hash: (version, text.path)
            for version, text in texts_of(history).items()
            for event in text.events
        }

    def event(self, source: Source) -> str | None:
        if source.event not in self._places:
            return None
        position, seq, _ = self._places[source.event]
        return f"{trail_path(run_folder(self._run), page_of(position, EVENTS_PER_PAGE))}#e{seq}"

    def time(self, source: Source) -> str | None:
        return self._places[source.event][2] if source.event in self._places else None

    def line(self, source: Source) -> str | None:
        version, path = self._texts.get(source.event, (0, None))
        if path is None or path != source.path:
            return None
        page = text_path(self._run, version, page_of(source.line or 1, LINES_PER_PAGE))
        return f"{page}#L{source.line}" if source.line else page

    def text(self, event: Event) -> str | None:
        """The text that this event began or added to."""
        found = self._texts.get(event.hash)
        return text_path(self._run, found[0]) if found else None


def texts_of(history: History) -> dict[int, SourceFile]:
    """Every version of every imported file, and the texts that came with live records."""
    imported = (file for packet in history.packets for file in packet.files.values())
    live = (text for event in history.events for text in _texts_in(event))
    return {text.events[0].version: text for text in (*imported, *live)}


def _texts_in(event: Event) -> Iterator[SourceFile]:
    if event.type == events.REFUSAL:
        offered = msgspec.json.decode(event.data, type=events.Refusal).entries()
        for entry in [entry for entry in offered if entry.body][:1]:
            yield from _texts_in(replace(event, type=entry.type, data=entry.data, body=entry.body))
    elif event.type == events.RECORD:
        match event.fields():
            case {"type": "source", "name": str(name), "text": str(text)}:
                yield SourceFile(name, replace(event, body=text.encode()))
            case {"iteration": int(number)} if event.body:
                yield SourceFile(narrative_path(number), event)
            case _ if event.body:
                yield SourceFile("narrative.md", event)
