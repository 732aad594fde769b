"""What a research run asked, found and ruled out."""

import re

import msgspec

from loopledger.reducers.sources import Source

_WORD = re.compile(r"\w+")
_SLUG_CHARS_MAX = 80


class Question(msgspec.Struct, frozen=True):
    """`added_at` is 0 for a question that was there from the start.

    One that was only ticked off is `answered` with no `resolved_at`. `citations` are those of the
    iterations that answered it.
    """

    id: str
    text: str
    added_at: int
    resolved_at: int | None
    answered: bool
    citations: tuple[str, ...]
    source: Source | None


class KeyFinding(msgspec.Struct, frozen=True):
    """`citations` are what the run gives as evidence; `source` is where the run says it."""

    id: str
    text: str
    iteration: int | None
    citations: tuple[str, ...]
    source: Source


class RuledOut(msgspec.Struct, frozen=True):
    direction: str
    reason: str
    iteration: int | None
    source: Source


def wording(text: str) -> str:
    """What is left of a text without case, spacing and punctuation."""
    return " ".join(_WORD.findall(text.casefold())) or text


def slug(text: str) -> str:
    return wording(text[: 2 * _SLUG_CHARS_MAX]).replace(" ", "-")[:_SLUG_CHARS_MAX].rstrip("-")
