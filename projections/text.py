"""Recorded text made safe to print, and JSON as every projection writes it."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

import msgspec

if TYPE_CHECKING:
    from loopledger.reducers.sources import Source
    from loopledger.reducers.view import Next

# Controls could move a terminal's cursor; bidirectional overrides could reorder what is read.
# It is slow to compile, and most short texts have no need of it.
_UNPRINTABLE = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
_PLAIN = b"\t\n" + bytes(range(0x20, 0x7F))


def printable(text: str) -> str:
    """Spell out what a terminal would obey. Tabs and newlines stay."""
    return _spell_out(text, lambda match: ascii(match[0])[1:-1])


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def json_text(value: object, indent: int = 2) -> str:
    """JSON and a newline. With `indent` -1 it is one line."""
    text = msgspec.json.format(msgspec.json.encode(value), indent=indent).decode()
    return _spell_out(text, lambda match: f"\\u{ord(match[0]):04x}") + "\n"


def json_list_text(encoded: Sequence[bytes]) -> Iterator[str]:
    """What `json_text` makes of a list, a piece at a time, from its items in JSON."""
    for index, item in enumerate(encoded):
        yield ("," if index else "[") + json_text([msgspec.Raw(item)])[1:-3]
    yield "\n]\n" if encoded else "[]\n"


def _spell_out(text: str, spelling: Callable[[re.Match[str]], str]) -> str:
    rest = text.encode(errors="surrogatepass").translate(None, _PLAIN)
    is_safe = rest.decode(errors="surrogatepass").isprintable()
    return text if is_safe else re.sub(_UNPRINTABLE, spelling, text)


def location(file: str | None, line: int | None) -> str | None:
    return f"{file}:{line}" if file and line else file


def cite(source: "Source") -> str:
    place = location(source.path, source.line)
    return f"{place} (event {source.seq})" if place else f"event {source.seq}"


def next_text(step: "Next") -> str:
    return f"{step.action} ({step.reason}). {step.advice}"


def is_web(address: str) -> bool:
    return address.lower().startswith(("http://", "https://"))
