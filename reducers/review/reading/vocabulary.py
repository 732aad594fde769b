"""The small parts that rows and narratives share: severities, ids, places and titles."""

import re
from functools import lru_cache
from math import sqrt
from unicodedata import normalize

import msgspec

from loopledger.reducers.findings import SEVERITIES, Severity
from loopledger.reducers.review.reading.terms import CJK, rating_in, terms_of
from loopledger.reducers.review.reading.words import COMMON

# Only the start of a line is searched, so no pattern's cost depends on the size of a file.
TEXT_MAX = 1500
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

_TOKEN = re.compile(r"[^\s`'\"()\[\]<>|*;,（）：，。、]+")
_PATH = re.compile(
    r"(?:[\w-]{2,20}:)?((?:[A-Za-z]:)?[\w.~@+/\\-]{1,400})"
    r"(?:(?::|#)L?(\d{1,8})(?:[-–]L?(\d{1,8}))?)?(?![A-Za-z0-9_/])"
)
_EXTENSION = re.compile(r"[\w.-]{2}\.[A-Za-z][A-Za-z0-9]{0,6}$|\w\.[a-z]{2,4}$")
_COMMON_FILE = re.compile(
    r"\.(?:md|[cm]?[jt]sx?|py|jsonl?|ya?ml|toml|sh|go|rs|rb|java|c|h|cpp|sql|css|html|txt"
    r"|kt|cs|php|swift|vue)$"
)
# As in a forge's address, or in words.
_LINE_SUFFIX = re.compile(r"(?:#L| \(lines? )(\d{1,8}(?:[-–]L?\d{1,8})?)\)?$")
_LINES = re.compile(r"(?<![\w.-])L?(\d{1,8})(?:\s?[-–]\s?L?(\d{1,8}))?\b")
_WORD = re.compile(rf"[^\W_{CJK}]+|[{CJK}]{{1,2}}")
_COMMON = frozenset(_WORD.findall(COMMON))
_STEM_LENGTH = 5


class Place(msgspec.Struct, frozen=True):
    file: str
    line: int | None = None
    end_line: int | None = None


def severity_in(text: str) -> tuple[Severity, str | None] | None:
    """The first severity in `text`, with its spelling if that is off the scale."""
    rating = rating_in(terms_of(text[:80]))
    return (rating.severity, rating.off_scale) if rating and rating.severity else None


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


def names_iteration(alias: str) -> bool:
    """Whether an id such as R2-P1-003 holds a second number, and so does not restart."""
    return len(re.findall(r"\d+", _IN_ID.sub("-", alias))) > 1


def place_in(*texts: str) -> Place | None:
    """The first `path:line` in any of the texts, else the first path."""
    bare = None
    for text in texts:
        for token in _TOKEN.findall(text[:TEXT_MAX]):
            match = _PATH.match(token) if "." in token or "/" in token else None
            if not match:
                continue
            path = match[1].rstrip(".")
            if match[2] and (_EXTENSION.search(path) or "/" in path):
                return _place(path, match[2], match[3])
            if bare is None and _COMMON_FILE.search(path):
                bare = Place(path)
    return bare


def named_place(file: str, lines: str = "") -> Place | None:
    """The value of a field that is meant to hold a path, so `Makefile` or `my file.py` is one."""
    file = _LINE_SUFFIX.sub(r":\1", file[:TEXT_MAX].strip("` "))
    whole = re.fullmatch(r"([^`:;,()]{1,400})(?::L?(\d{1,8})(?:[-–:]L?(\d{1,8}))?)?", file)
    if whole and (" " not in file or (file.count(" ") < 3 and _EXTENSION.search(whole[1]))):
        place: Place | None = _place(whole[1], whole[2], whole[3])
    else:
        place = place_in(file)
    if place and place.line is None and (match := _LINES.search(lines[:200])):
        return _place(place.file, match[1], match[2])
    return place


def shortened(text: str, limit: int = TITLE_MAX) -> str:
    """Cut between words, where there are any."""
    if len(text) <= limit:
        return text
    return (text[: limit - 1].rpartition(" ")[0] or text[: limit - 1]).rstrip(",;:") + "…"


def _place(file: str, line: str | None, end: str | None) -> Place:
    first = int(line or 0) or None
    return Place(file, first, int(end) if first and end and int(end) > first else None)


def same_file(first: Place | None, second: Place | None) -> bool:
    """One path may be absolute, or cut short."""
    if first is None or second is None:
        return False
    a, b = "/" + first.file.removeprefix("./"), "/" + second.file.removeprefix("./")
    return a.endswith(b) or b.endswith(a)


def same_line(a: Place | None, b: Place | None) -> bool:
    return bool(a and b and a.line and a.line == b.line and same_file(a, b))


def other_file(a: Place | None, b: Place | None) -> bool:
    return a is not None and b is not None and not same_file(a, b)


def other_line(a: Place | None, b: Place | None) -> bool:
    return bool(a and b and a.line and b.line and a.line != b.line)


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
    return len(a & b) / sqrt(len(a) * len(b)) if a and b else 0.0
