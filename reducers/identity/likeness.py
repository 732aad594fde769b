"""Judges one pair of findings. A false join hides a defect, so any doubt keeps a pair apart."""

from enum import IntEnum

import msgspec
from rapidfuzz.distance import Postfix, Prefix

from reducers.identity.traits import Traits

NEAR_LINES = 10


class Place(IntEnum):
    APART = 0
    UNKNOWN = 1
    CITED = 2
    FILE = 3
    NEAR = 4
    LINE = 5


_PLACES = {
    Place.APART: "different files",
    Place.UNKNOWN: "no location to compare",
    Place.CITED: "one cites the other's file",
    Place.FILE: "same file",
    Place.NEAR: "nearby lines",
    Place.LINE: "same line",
}
# The less two locations agree, the more the texts must.
_SAME_FROM = {
    Place.LINE: 0.45,
    Place.NEAR: 0.5,
    Place.FILE: 0.55,
    Place.CITED: 0.6,
    Place.UNKNOWN: 0.8,
    Place.APART: 0.8,
}
_RELATED_BELOW_SAME = 0.2
_SHARED_WORDS_MIN = 2
_BODY_WORDS_MIN = 12
_SWAPPED_WORDS_MAX = 2
_NAMES_SHOWN = 3


class Likeness(msgspec.Struct, frozen=True, gc=False):
    """A pair that is one defect, or else only related. `doubt` says what keeps it apart."""

    place: Place
    score: float
    doubt: str = ""

    @property
    def same(self) -> bool:
        return not self.doubt


def compare(a: Traits, b: Traits) -> Likeness | None:
    """None for findings that have too little in common to show side by side."""
    place = _place(a, b)
    if a.wording == b.wording and place == Place.LINE:
        return Likeness(place, 1.0)
    score = _text_score(a, b)
    if place == Place.LINE and _is_ported_rule(a, b):
        score = max(score, _SAME_FROM[place])
    if score < _SAME_FROM[place] - _RELATED_BELOW_SAME:
        return None
    if place == Place.APART and a.rule and b.rule:
        return None  # A scanner says the same words wherever its rule fires.
    return Likeness(place, score, _doubt(a, b, place, score))


def explain(a: Traits, b: Traits, likeness: Likeness) -> str:
    reasons = [_PLACES[likeness.place]]
    if a.wording == b.wording:
        reasons.append("same title")
    else:
        reasons.append(f"texts {_text_score(a, b):.0%} alike")
        if names := sorted(a.all_names & b.all_names)[:_NAMES_SHOWN]:
            reasons.append(f"both name {', '.join(names)}")
        if _is_ported_rule(a, b):
            reasons.append(f"rules {a.rule} and {b.rule} share a number")
    return "; ".join(reasons) + (f"; but {likeness.doubt}" if likeness.doubt else "")


def contradiction(a: Traits, b: Traits) -> str:
    """For two statements on one subject, the sign that both cannot hold, if there is one."""
    if a.is_negative != b.is_negative:
        return "one denies what the other says"
    if any(map(str.isdecimal, a.words - b.words)) and any(map(str.isdecimal, b.words - a.words)):
        return "the figures differ"
    return "alike but for a word or two" if _is_one_swap(a.phrase, b.phrase) else ""


def lines_between(a: Traits, b: Traits) -> int:
    return abs((a.line or 0) - (b.line or 0))


def _place(a: Traits, b: Traits) -> Place:
    if not a.path or not b.path:
        return Place.UNKNOWN
    depth = min(len(a.path), len(b.path))
    if a.path[-depth:] != b.path[-depth:]:
        cited = a.path[-1] != b.path[-1] and (a.path[-1] in b.cited or b.path[-1] in a.cited)
        return Place.CITED if cited else Place.APART
    if not (a.line and a.end_line and b.line and b.end_line):
        return Place.FILE
    if a.line == b.line:
        return Place.LINE
    gap = max(a.line, b.line) - min(a.end_line, b.end_line)
    return Place.NEAR if gap <= NEAR_LINES else Place.FILE


def _text_score(a: Traits, b: Traits) -> float:
    """The titles' shared words, weighed with the descriptions' where both findings have one."""
    titles = 1.0 if a.wording == b.wording else _dice(a.words, b.words)
    if not _are_described(a, b):
        return titles
    echoed = (_share(a.words, b.vocabulary) + _share(b.words, a.vocabulary)) / 2
    return (titles + echoed + _dice(a.vocabulary, b.vocabulary)) / 3


def _doubt(a: Traits, b: Traits, place: Place, score: float) -> str:
    if (a.names - b.all_names) and (b.names - a.all_names) and not _are_described(a, b):
        return "each names something that the other does not"
    if _is_one_swap(a.phrase, b.phrase):
        return "the titles differ in just the words that could tell two defects apart"
    if a.is_negative != b.is_negative and (place == Place.UNKNOWN or len(a.words ^ b.words) == 1):
        return "one says not"
    if _could_be_two_places(a, b, place):
        return "it could be one mistake made in two places"
    if a.wording != b.wording and len(a.vocabulary & b.vocabulary) < _SHARED_WORDS_MIN:
        return "the texts share too few words"
    return "" if score >= _SAME_FROM[place] else "that is too little to be sure"


def _could_be_two_places(a: Traits, b: Traits, place: Place) -> bool:
    if place in (Place.LINE, Place.UNKNOWN) or (place == Place.FILE and not (a.line and b.line)):
        return False
    if place == Place.APART or (a.rule and b.rule):  # A scanner's line is exact.
        return True
    return place != Place.NEAR and not (_are_described(a, b) or a.names & b.names)


def _is_one_swap(a: tuple[str, ...], b: tuple[str, ...]) -> bool:
    """As in "cookie lacks the Secure flag" and "cookie lacks the HttpOnly flag"."""
    start = Prefix.similarity(a, b)
    end = Postfix.similarity(a[start:], b[start:])
    own_a, own_b = set(a[start : len(a) - end]), set(b[start : len(b) - end])
    swapped = own_a - own_b and own_b - own_a
    return bool(swapped) and max(len(own_a), len(own_b)) <= _SWAPPED_WORDS_MAX


def _is_ported_rule(a: Traits, b: Traits) -> bool:
    """A scanner that takes over another's rule keeps its number, as Ruff's S602 does Bandit's."""
    if not a.rule or not b.rule or a.rule == b.rule:
        return False
    return a.rule[1:].isdecimal() and a.rule[1:] == b.rule[1:]


def _are_described(a: Traits, b: Traits) -> bool:
    if a.rule or b.rule:  # A scanner describes its rule, and not this defect.
        return False
    return min(len(a.vocabulary), len(b.vocabulary)) >= _BODY_WORDS_MIN


def _dice(a: frozenset[str], b: frozenset[str]) -> float:
    return 2 * len(a & b) / (len(a) + len(b) or 1)


def _share(words: frozenset[str], within: frozenset[str]) -> float:
    return len(words & within) / (len(words) or 1)
