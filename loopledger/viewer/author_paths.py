"""Shortens the paths of an author's machine in a report that is made to be sent."""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import PurePosixPath

import msgspec
from markupsafe import escape

from loopledger.ledger import events
from loopledger.ledger.events import Event
from loopledger.projections.output import folder_name

# Where the ledger's own events name a place on the machine.
_PLACE_KEYS = frozenset({"source", "spec_folder", "target", "root", "folder", "cwd"})
_NOT_THE_LEDGERS = (events.RECORD, events.REFUSAL, events.FILE)
# A page may set the segments of a run's name apart.
_TAG = rb"</?[a-z]+>"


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
    spelt = (re.escape(form).replace(b"/", b"/(?:%b)*" % _TAG) for form in forms)
    start = rb"(?:(?<![\w.~/-])|(?<=file://)|(?<=\\[nt]))"
    pattern = re.compile(b"(?=/)%b(?:%b)" % (start, b"|".join(spelt)))
    return lambda page: pattern.sub(_cut, page) if forms else page


def _cut(path: re.Match[bytes]) -> bytes:
    return "…/".encode() + b"".join(re.findall(_TAG, path[0]))


def readdressed(
    pages: Iterable[tuple[str, bytes]], runs: Iterable[str]
) -> Iterator[tuple[str, bytes]]:
    """A run that is named by an absolute path keeps only its last segment in its address."""
    names = {}
    for run in (run for run in runs if run.startswith("/") or "//" in run):
        old, last = folder_name(run), folder_name(run.rpartition("/")[2]).partition("~")[0]
        names[old.encode()] = f"{last}~{old.rpartition('~')[2]}".encode()
    pattern = re.compile(b"|".join(map(re.escape, sorted(names, key=len, reverse=True))))

    def renamed(text: bytes) -> bytes:
        return pattern.sub(lambda old: names[old[0]], text) if names else text

    return ((renamed(path.encode()).decode(), renamed(content)) for path, content in pages)


def _places(value: object, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _places(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from _places(item, key)
    elif isinstance(value, str) and key in _PLACE_KEYS and value.startswith("/"):
        yield value
