"""The small parts that rows and narratives share: severities, ids and titles."""

import re
from functools import lru_cache
from math import sqrt
from unicodedata import normalize

from loopledger.reducers.deeploop.fields import snake
from loopledger.reducers.findings import SEVERITIES, Severity
from loopledger.reducers.review.reading.terms import CJK, END, rating_in, terms_of
from loopledger.reducers.review.reading.words import COMMON, NAMES

TITLE_MAX = 240

# Capitals and digits in hyphenated parts, such as F007, R2-P1-003, P1-A or iter3-F1.
ID = (
    r"(?!P\d(?![\w-]))(?=[\w-]{0,24}\d)"
    r"(?:[A-Z][A-Z0-9]{0,11}[a-z]?|[a-z]{1,6}\d{1,3}(?=-[A-Z]))(?:[-_][A-Za-z0-9]{1,20}){0,14}"
    r"(?![\w-]|[./]\w|:[\w.~-]*/)"
)
ANY_ID = re.compile(rf"(?<![\w-]){ID}")
_IN_ID = re.compile(r"(?:^|[-_])P(\d)(?:[-_]|$)")
_FINDING_ID = re.compile(r"F-?\d")

_WORD = re.compile(rf"[^\W_{CJK}]+|[{CJK}]{{1,2}}")
_COMMON = frozenset(_WORD.findall(COMMON))
_STEM_LENGTH = 5


def severity_in(text: str) -> Severity | None:
    return (rating_in(terms_of(text[:80])) or END).severity


def severity_of_id(alias: str | None) -> Severity | None:
    """As in R2-P1-003 or HIGH-2."""
    if match := _IN_ID.search(alias or ""):
        return SEVERITIES[min(int(match[1]), 2)]
    word = terms_of(alias.partition("-")[0][:12]) if alias and "-" in alias else ()
    return word[0].severity if len(word) == 1 and word[0].rank == 1 else None


def is_finding_id(alias: str) -> bool:
    """Whether an id names a finding by its very shape, unlike REQ-4 or V12."""
    return bool(severity_of_id(alias) or _FINDING_ID.match(alias))


def id_key(alias: str) -> str:
    """`F-001` and `f001` are one id."""
    return re.sub(r"(?<=[a-z])-(?=\d)", "", alias.casefold())


@lru_cache(maxsize=4096)  # Every row of a run has much the same keys.
def is_named(name: str, meaning: str) -> bool:
    return any(part in name for part in NAMES[meaning].split())


def spaced(key: str) -> str:
    """`fixVerification` as `fix verification`."""
    return snake(key[:80]).replace("_", " ")


def is_logged(line: str) -> bool:
    """Whether it opens with a level of logging."""
    return re.split(r"[\]:]", line[:12].lstrip("[ "))[0].lower() in NAMES["logged"].split()


def shortened(text: str, limit: int = TITLE_MAX) -> str:
    """Cut between words, where there are any."""
    if len(text) <= limit:
        return text
    return (text[: limit - 1].rpartition(" ")[0] or text[: limit - 1]).rstrip(",;:") + "…"


@lru_cache(maxsize=4096)
def title_key(title: str) -> str:
    """A title without its case, spacing and markup, or the `still` of a repetition."""
    folded = normalize("NFC", title).casefold()
    return " ".join(re.sub(r"[`*]|\bstill\b", "", folded).split()).rstrip(".")


@lru_cache(maxsize=4096)
def words_of(text: str) -> frozenset[str]:
    words = _WORD.findall(normalize("NFC", text[:600]).casefold())
    return frozenset(word.rstrip("s")[:_STEM_LENGTH] for word in words if word not in _COMMON)


def similarity(first: str, second: str) -> float:
    """The cosine of two texts' sets of words, from 0 to 1."""
    a, b = words_of(first), words_of(second)
    if "no" in a and "no" in b:  # Many titles open so.
        a, b = a - {"no"}, b - {"no"}
    return len(a & b) / sqrt(len(a) * len(b)) if a and b else 0.0


def exchanges_a_word(first: str, second: str) -> bool:
    """As `in the login query` and `in the search query` do. `Auth` only shortens its word."""
    a, b = words_of(first), words_of(second)
    short, long, *_ = (*sorted(a ^ b, key=len), "", "")
    return len(a - b) == len(b - a) == 1 and not long.startswith(short)
