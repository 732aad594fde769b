"""Judges one pair of findings. A false join hides a defect, so any doubt keeps a pair apart."""

import re
from enum import IntEnum
from itertools import groupby

import msgspec
from rapidfuzz.distance import Hamming, Postfix, Prefix

from loopledger.reducers.identity.features import Features

NEAR_LINES = 10


class Proximity(IntEnum):
    APART = 0
    UNKNOWN = 1
    CITED = 2
    FILE = 3
    NEAR = 4
    LINE = 5


_PROXIMITIES = {
    Proximity.APART: "different files",
    Proximity.UNKNOWN: "no location to compare",
    Proximity.CITED: "one cites the other's file",
    Proximity.FILE: "same file",
    Proximity.NEAR: "nearby lines",
    Proximity.LINE: "same line",
}
# The less two locations agree, the more the texts must.
_SAME_FROM = {
    Proximity.LINE: 0.45,
    Proximity.NEAR: 0.45,
    Proximity.FILE: 0.5,
    Proximity.CITED: 0.5,
    Proximity.UNKNOWN: 0.8,
    Proximity.APART: 0.8,
}
# Descriptions that agree are more evidence than titles that do.
_SAME_ON_ONE_LINE_IF_DESCRIBED = 0.35
_RELATED_FROM = {key: same - 0.15 for key, same in _SAME_FROM.items()} | {Proximity.UNKNOWN: 0.55}
_SHARED_WORDS_MIN = 2
_SHARED_BY_WEIGHT_MIN = 0.28
_SHARED_BY_COUNT_MIN = 0.36
_BODY_WORDS_MIN = 10
_CLAIM_WORDS_MIN = 2
_LONG_TITLE_WORDS = 8
_VAGUE_TITLE_WORDS = 3
_SPAN_SLACK_LINES = 3
_SWAPPED_WORDS_MAX = 2
_NAMES_SHOWN = 3
# Small words that carry no weight, and yet reverse a statement.
_OPPOSITES = ({"before", "after"}, {"over", "under"}, {"all", "some"}, {"to", "from"})
_RUFF_PORT_OF_BANDIT = re.compile(r"^S(?=\d{3}$)")
_NOT_A_LETTER = re.compile(r"[\W\d_]")


class Similarity(msgspec.Struct, frozen=True, gc=False):
    """A pair that is one defect, or else only related. `doubt` says what keeps it apart."""

    place: Proximity
    score: float
    doubt: str = ""

    @property
    def same(self) -> bool:
        return not self.doubt


def compare(a: Features, b: Features) -> Similarity | None:
    """None for findings that have too little in common to show side by side."""
    place = _proximity(a, b)
    if place == Proximity.LINE and _have_one_title(a, b) and not _could_share_a_title(a, b):
        return Similarity(place, 1.0)
    score = _text_score(a, b)
    if place == Proximity.LINE and _is_ported_rule(a, b):
        score = max(score, _SAME_FROM[place])
    if score < _RELATED_FROM[place]:
        return None
    if place == Proximity.APART and a.rule and b.rule:
        return None  # A scanner says the same words wherever its rule fires.
    return Similarity(place, score, _doubt(a, b, place, score))


def explain(a: Features, b: Features, similarity: Similarity) -> str:
    reasons = [_PROXIMITIES[similarity.place]]
    if _have_one_title(a, b):
        reasons.append("same title")
    else:
        reasons.append(f"texts {_text_score(a, b):.0%} alike")
        if names := sorted(a.all_names & b.all_names)[:_NAMES_SHOWN]:
            reasons.append(f"both name {', '.join(names)}")
        if _is_ported_rule(a, b):
            reasons.append(f"rules {a.rule} and {b.rule} are one rule")
    return "; ".join(reasons) + (f"; but {similarity.doubt}" if similarity.doubt else "")


def contradiction(a: Features, b: Features) -> str:
    """For two statements on one subject, the sign that both cannot hold, if there is one."""
    if a.is_negative != b.is_negative:
        return "one denies what the other says"
    if any(map(str.isdecimal, a.words - b.words)) and any(map(str.isdecimal, b.words - a.words)):
        return "the figures differ"
    if _is_reversed(a, b):
        return "one says the reverse of the other"
    return "alike but for a word or two" if _swapped_words(a, b) else ""


def lines_between(a: Features, b: Features) -> int:
    return abs((a.line or 0) - (b.line or 0))


def _proximity(a: Features, b: Features) -> Proximity:
    if not a.path or not b.path:
        return Proximity.UNKNOWN
    depth = min(len(a.path), len(b.path))
    if a.path[-depth:] != b.path[-depth:]:
        cited = a.path[-1] != b.path[-1] and (a.path[-1] in b.cited or b.path[-1] in a.cited)
        return Proximity.CITED if cited else Proximity.APART
    if not (a.line and a.end_line and b.line and b.end_line):
        return Proximity.FILE
    if a.line == b.line:
        return Proximity.LINE
    gap = max(a.line, b.line) - min(a.end_line, b.end_line)
    return Proximity.NEAR if gap <= NEAR_LINES else Proximity.FILE


def _text_score(a: Features, b: Features) -> float:
    """The titles' shared words. Where both are described, also all words and the lines cited."""
    shared = (a.share(a.words, b.words) + b.share(b.words, a.words)) / 2
    titles = 1.0 if _have_one_title(a, b) else shared
    if not _are_described(a, b):
        return titles
    title_in_text = (a.share(a.words, b.vocabulary) + b.share(b.words, a.vocabulary)) / 2
    evidence = (
        (_share_of_spans(a, b) + _share_of_spans(b, a)) / 2 if a.spans and b.spans else titles
    )
    return (titles + title_in_text + 2 * _shared_vocabulary(a, b) + evidence) / 5


def _shared_vocabulary(a: Features, b: Features) -> float:
    return (a.share(a.vocabulary, b.vocabulary) + b.share(b.vocabulary, a.vocabulary)) / 2


def _descriptions_diverge(a: Features, b: Features) -> bool:
    """Words are counted too, since weights tell nothing in a lineage of few findings."""
    shared = len(a.vocabulary & b.vocabulary)
    by_count = (shared / len(a.vocabulary) + shared / len(b.vocabulary)) / 2
    return by_count < _SHARED_BY_COUNT_MIN or _shared_vocabulary(a, b) < _SHARED_BY_WEIGHT_MIN


def _share_of_spans(a: Features, b: Features) -> float:
    met = (
        any(
            one.file == other.file
            and max(one.first, other.first) - min(one.last, other.last) <= _SPAN_SLACK_LINES
            for other in b.spans
        )
        for one in a.spans
    )
    return sum(met) / (len(a.spans) or 1)


def _doubt(a: Features, b: Features, place: Proximity, score: float) -> str:
    if _are_distinct_rules(a, b):
        return f"the rules {' and '.join(sorted(map(str, (a.rule, b.rule))))} differ"
    if a.names - b.all_names - b.cited and b.names - a.all_names - a.cited:
        return "each names something that the other does not"
    if place == Proximity.LINE and _is_ported_rule(a, b):
        return ""
    if _is_reversed(a, b):
        return "one says the reverse of the other"
    if _differ_in_a_key_word(a, b):
        return "the titles differ in just the words that could tell two defects apart"
    if not _are_described(a, b) and _has_own_claim(a, b) and _has_own_claim(b, a):
        return "the titles share one phrase, and say different things of it"
    one_word_apart = len(a.words ^ b.words) == 1
    if a.is_negative != b.is_negative and (place == Proximity.UNKNOWN or one_word_apart):
        return "one says not"
    if _could_be_two_places(a, b, place):
        return "it could be one mistake made in two places"
    if not _have_one_title(a, b) and len(a.vocabulary & b.vocabulary) < _SHARED_WORDS_MIN:
        return "the texts share too few words"
    if _are_described(a, b) and _descriptions_diverge(a, b):
        return "the descriptions go different ways"
    is_backed = place == Proximity.LINE and _are_described(a, b)
    needed = _SAME_ON_ONE_LINE_IF_DESCRIBED if is_backed else _SAME_FROM[place]
    return "" if score >= needed else "that is too little to be sure"


def _have_one_title(a: Features, b: Features) -> bool:
    return bool(a.wording) and a.wording == b.wording


def _could_share_a_title(a: Features, b: Features) -> bool:
    """As two advisories under "Package: lodash" do, or two cases of "Missing validation"."""
    is_vague = len(a.words) <= _VAGUE_TITLE_WORDS
    return _are_distinct_rules(a, b) or (is_vague and _are_described(a, b))


def _is_reversed(a: Features, b: Features) -> bool:
    """As in "A is faster than B" and "B is faster than A", or "before" put for "after"."""
    if a.words != b.words or a.wording == b.wording:
        return False
    these, those = a.wording.split(), b.wording.split()
    if sorted(these) == sorted(those):
        return "than" in these or Hamming.distance(these, those) == 2
    changed = set(these) ^ set(those)
    return a.phrase == b.phrase and any(pair <= changed for pair in _OPPOSITES)


def _could_be_two_places(a: Features, b: Features, place: Proximity) -> bool:
    lacks_line = place == Proximity.FILE and not (a.line and b.line)
    if lacks_line or place in (Proximity.LINE, Proximity.UNKNOWN):
        return False
    if place == Proximity.APART or (a.rule and b.rule):  # A scanner's line is exact.
        return True
    if place == Proximity.NEAR or _are_described(a, b):
        return False
    return _have_one_title(a, b) or not a.names & b.names


def _swapped_words(a: Features, b: Features) -> tuple[set[str], set[str]] | None:
    """As in "cookie lacks the Secure flag" and "cookie lacks the HttpOnly flag"."""
    start = Prefix.similarity(a.phrase, b.phrase)
    end = Postfix.similarity(a.phrase[start:], b.phrase[start:])
    own_a, own_b = (set(one.phrase[start : len(one.phrase) - end]) for one in (a, b))
    if own_a <= own_b or own_b <= own_a or max(len(own_a), len(own_b)) > _SWAPPED_WORDS_MAX:
        return None
    return own_a - own_b, own_b - own_a


def _differ_in_a_key_word(a: Features, b: Features) -> bool:
    """In a long title, a word that its own description never takes up is only a turn of phrase."""
    swapped = _swapped_words(a, b)
    if swapped is None:
        return False
    is_long = min(len(a.phrase), len(b.phrase)) >= _LONG_TITLE_WORDS
    if not (is_long and _are_described(a, b)) or a.body == b.body:
        return True
    return bool(swapped[0] & a.body or swapped[1] & b.body)


def _has_own_claim(a: Features, b: Features) -> bool:
    """As in "SQL injection in the search form" beside "the search form has no limit"."""
    stretches = [shared for shared, _ in groupby(a.phrase, key=b.words.__contains__)]
    return stretches.count(True) == 1 and len(a.words - b.words) >= _CLAIM_WORDS_MIN


def _is_ported_rule(a: Features, b: Features) -> bool:
    return a.rule != b.rule and _original_rule(a) == _original_rule(b) != ""


def _are_distinct_rules(a: Features, b: Features) -> bool:
    """Two rules of one catalogue, such as two CVEs, are two defects."""
    one, other = _original_rule(a), _original_rule(b)
    if not one or not other or one == other:
        return False
    return _NOT_A_LETTER.split(one)[0] == _NOT_A_LETTER.split(other)[0]


def _original_rule(one: Features) -> str:
    """Ruff's S602 is Bandit's B602. Other rules that share a number have nothing in common."""
    return _RUFF_PORT_OF_BANDIT.sub("B", one.rule) if one.rule else ""


def _are_described(a: Features, b: Features) -> bool:
    if a.rule or b.rule:  # A scanner describes its rule, and not this defect.
        return False
    return min(len(a.body), len(b.body)) >= _BODY_WORDS_MIN
