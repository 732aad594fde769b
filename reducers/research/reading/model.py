"""What a research run asked, found and ruled out."""

import re
from typing import Literal

import msgspec

from loopledger.reducers.sources import Source

_WORD = re.compile(r"\w+")
# `C++` is not `C`, nor `n < 2` the same as `n > 2`.
_WORD_OR_SIGN = re.compile(r"\w++(?:(?:\+\+|#)(?!\w))?|(?<= )(?:(?:[<>]=?|[≤≥≠])(?= |\d)|-(?=\d))")
_TERM = re.compile(r"\b(?!(?:which|where|[cw]ould|the(?:re|ir|se)|about)\b)\w{5,}|\br?q-?\d+")
_SLUG_CHARS_MAX = 80


class Answer(msgspec.Struct, frozen=True):
    """`text` stands at `source`; without one, `source` is where the run calls it answered.

    `basis` is what first calls it so. With `is_finding`, the run gives the answer no words of its
    own, and the closest finding of the iteration stands in.
    """

    text: str
    source: Source
    iteration: int | None
    basis: Literal["row", "focus", "prose", "strategy", "registry", "closing"]
    is_finding: bool = False

    @property
    def lead(self) -> str:
        """What a reader must be told before `text`."""
        if self.is_finding:
            return "No answer is stated. A guess from its findings:"
        if self.basis == "closing" and not self.text:
            return "Only the closing row counts it as answered."
        return "" if self.text else "Marked as answered, with no text."


class Tally(msgspec.Struct, frozen=True):
    """A closing row's count of answers."""

    answered: int | None
    total: int | None
    source: Source

    def __str__(self) -> str:
        if self.answered is None:
            return "all"
        return f"{self.answered} of {self.total}" if self.total else str(self.answered)


class Question(msgspec.Struct, frozen=True):
    """`added_at` is 0 for a question that was there from the start.

    One that was only ticked off has an `answer` but no `resolved_at`. `citations` are those of the
    iterations that answered it.
    """

    id: str
    text: str
    added_at: int
    resolved_at: int | None
    citations: tuple[str, ...]
    source: Source | None
    answer: Answer | None

    @property
    def answered(self) -> bool:
        return self.answer is not None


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
    return " ".join(_WORD_OR_SIGN.findall(text.casefold())) or text


def terms(text: str) -> set[str]:
    """The words that say what a text is about."""
    return set(_TERM.findall(text.casefold()))


def slug(text: str) -> str:
    start = text[: 2 * _SLUG_CHARS_MAX]
    words = "-".join(_WORD.findall(start.casefold())) or start.replace(" ", "-")
    return words[:_SLUG_CHARS_MAX].rstrip("-")
