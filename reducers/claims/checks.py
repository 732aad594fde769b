"""The rules that both refuse a live record and flag an imported row."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from itertools import islice

import msgspec

_POINTER = re.compile(r"(?:\./)?([^#]+)#L([0-9]{1,12})(?:[-–]L?([0-9]{1,12}))?", re.IGNORECASE)
_PLAIN_QUOTES = str.maketrans("‘’“”", "''\"\"")


class Pointer(msgspec.Struct, frozen=True):
    """Lines `first` to `last` of a stored source, counted from 1, both included."""

    name: str
    first: int
    last: int

    def __str__(self) -> str:
        return f"{self.name}#L{self.first}-{self.last}"


class Breach(msgspec.Struct, frozen=True):
    """`rule` names the refusal and the audit entry alike."""

    rule: str
    message: str


def parse_pointer(text: str) -> Pointer | None:
    match = _POINTER.fullmatch(text.strip())
    return Pointer(match[1], int(match[2]), int(match[3] or match[2])) if match else None


def check_citation(
    sources: Mapping[str, Sequence[str]], written: str, quote: str | None = None
) -> Breach | None:
    """The lines must exist in a stored source, and the quote must occur in them."""
    pointer = parse_pointer(written)
    if pointer is None:
        problem = f"{written!r} is not a pointer" if written else "no pointer is given"
        return Breach("pointer_dangling", f"{problem}. Write one as raw/NAME#L12-19")
    lines = sources.get(pointer.name)
    if lines is None:
        problem = f"{pointer} points at a source that is not stored. Store it first"
        return Breach("pointer_dangling", problem)
    if not 1 <= pointer.first <= pointer.last <= len(lines):
        has = f"lines 1 to {len(lines)}" if lines else "no lines of text"
        problem = f"{pointer} points at lines that are not there: the source has {has}"
        return Breach("pointer_dangling", problem)
    if quote and not _occurs(quote, "\n".join(lines[pointer.first - 1 : pointer.last])):
        problem = f"the quote does not occur in {pointer}. Copy it from the stored text"
        return Breach("quote_not_found", f"{problem}, or point at the lines that hold it")
    return None


def quote_start(quote: str, text: str) -> int | None:
    """Where the quote begins, to within a few characters if it is typeset otherwise."""
    if quote in text:
        return text.index(quote)
    before, found, _ = _plain(text).partition(_plain(quote) or quote)
    word = next(islice(re.finditer(r"\S+", text), before.count(" "), None), None)
    return word.start() + len(before.rpartition(" ")[2]) if found and word else None


def _occurs(quote: str, text: str) -> bool:
    return quote in text or _plain(quote) in _plain(text)


def _plain(text: str) -> str:
    """Without the differences that wrapping and typesetting make. Letter case counts."""
    return " ".join(unicodedata.normalize("NFC", text).translate(_PLAIN_QUOTES).split())


def check_round(number: int, loop_cap: int) -> Breach | None:
    """Round 1 is the first pass. The cap counts the follow-up rounds after it."""
    if number - 1 <= loop_cap:
        return None
    return Breach(
        "over_budget", f"round {number} is follow-up {number - 1}, past the loop cap of {loop_cap}"
    )
