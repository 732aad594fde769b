"""How alike two titles or two locations are."""

import re
from functools import lru_cache
from math import sqrt
from unicodedata import normalize

from loopledger.reducers.review.reading.mention import Place
from loopledger.reducers.review.reading.terms import CJK

_WORD = re.compile(rf"[^\W_{CJK}]+|[{CJK}]{{1,2}}")
_COMMON = frozenset(
    re.split(
        " ",
        "a an the in on at to of for and or with is are was were be so that this it its as by from "
        "into after before when where which has have still now does do can but",
    )
)
_STEM_LENGTH = 5


@lru_cache(maxsize=4096)
def title_key(title: str) -> str:
    """A title without its case, spacing and markup, or the `still` of a repetition."""
    return " ".join(re.sub(r"[`*]|\bstill\b", "", _folded(title)).split()).rstrip(".")


@lru_cache(maxsize=4096)
def words_of(text: str) -> frozenset[str]:
    words = _WORD.findall(_folded(text[:600]))
    return frozenset(word.rstrip("s")[:_STEM_LENGTH] for word in words if word not in _COMMON)


def _folded(text: str) -> str:
    return normalize("NFC", text).casefold()


def similarity(first: str, second: str) -> float:
    """The cosine of two texts' sets of words, from 0 to 1."""
    a, b = words_of(first), words_of(second)
    return len(a & b) / sqrt(len(a) * len(b)) if a and b else 0.0


def same_file(first: Place | None, second: Place | None) -> bool:
    """One path may be absolute, or cut short."""
    if first is None or second is None:
        return False
    a, b = "/" + first.file.removeprefix("./"), "/" + second.file.removeprefix("./")
    return a.endswith(b) or b.endswith(a)


def same_line(first: Place | None, second: Place | None) -> bool:
    both = first and second and first.line and first.line == second.line
    return bool(both) and same_file(first, second)


def other_file(first: Place | None, second: Place | None) -> bool:
    return first is not None and second is not None and not same_file(first, second)


def other_line(first: Place | None, second: Place | None) -> bool:
    return bool(first and second and first.line and second.line and first.line != second.line)
