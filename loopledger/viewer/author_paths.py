"""Shortens the paths of an author's machine in a report that is made to be sent."""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import PurePosixPath

import msgspec
from markupsafe import escape

from loopledger.ledger import events
from loopledger.ledger.events import Event

# Where the ledger's own events name a place on the machine.
_PLACE_KEYS = frozenset({"source", "spec_folder", "target", "root", "folder", "cwd"})
_NOT_THE_LEDGERS = (events.RECORD, events.REFUSAL, events.FILE)


def shortener(recorded: Iterable[Event]) -> Callable[[bytes], bytes]:
    """Cuts from any path the folders that it shares with a place that these events name."""
    fields = (event.fields() for event in recorded if event.type not in _NOT_THE_LEDGERS)
    folders = {
        f"{folder}/"
        for place in set(_places(list(fields)))
        for folder in PurePosixPath(place).parents
        if len(folder.parts) > 2  # One segment alone, such as /home, names nobody.
    }
    in_html = {str(escape(folder)) for folder in folders}
    in_json = {msgspec.json.encode(folder)[1:-1] for folder in folders | in_html}
    forms = sorted(in_json | {folder.encode() for folder in in_html}, key=len, reverse=True)
    start = rb"(?:(?<![\w.~/-])|(?<=file://)|(?<=\\[nt]))"
    pattern = re.compile(b"(?=/)%b(?:%b)" % (start, b"|".join(map(re.escape, forms))))
    return lambda page: pattern.sub("…/".encode(), page) if forms else page


def _places(value: object, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _places(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from _places(item, key)
    elif isinstance(value, str) and key in _PLACE_KEYS and value.startswith("/"):
        yield value
