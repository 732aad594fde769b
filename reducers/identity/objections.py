"""Signs that two findings are two defects, however alike they read. Any one keeps them apart."""

import re
from itertools import groupby

from rapidfuzz.distance import Hamming, Postfix, Prefix

from loopledger.reducers.identity.features import Features, are_described, have_one_title
from loopledger.reducers.identity.places import NEAR_LINES, in_one_file, lines_apart

_SHARED_WORDS_MIN = 2
_SHARED_BODY_MIN = 0.15
_CLAIM_WORDS_MIN = 2
_LONG_TITLE_WORDS = 8
_VAGUE_TITLE_WORDS = 3
_SWAPPED_WORDS_MAX = 2
# Small words that carry no weight, and yet reverse a statement.
_OPPOSITES = ({"before", "after"}, {"over", "under"}, {"all", "some"}, {"to", "from"})
_RUFF_PORT_OF_BANDIT = re.compile(r"^S(?=\d{3}$)")
_NOT_A_LETTER = re.compile(r"[\W\d_]")


def objection(a: Features, b: Features) -> str:
    """In plain words, or empty."""
    if _are_distinct_rules(a, b):
        return f"the rules {' and '.join(sorted(map(str, (a.rule, b.rule))))} differ"
    if _could_be_two_places(a, b):
        return "it could be one mistake made in two places"
    if have_one_title(a, b):
        is_plain = len(a.words) > _VAGUE_TITLE_WORDS and lines_apart(a.place, b.place) == 0
        return "" if is_plain else _descriptions_objection(a, b)
    if _name_different_things(a, b):
        return "each names something that the other does not"
    if have_one_rule(a, b) and a.rule != b.rule:
        return ""
    return _titles_objection(a, b) or _descriptions_objection(a, b)


def contradiction(a: Features, b: Features) -> str:
    """For two statements on one subject, the sign that both cannot hold, if there is one."""
    if a.is_negative != b.is_negative:
        return "one denies what the other says"
    if any(map(str.isdecimal, a.words - b.words)) and any(map(str.isdecimal, b.words - a.words)):
        return "the figures differ"
    if _is_reversed(a, b):
        return "one says the reverse of the other"
    return "alike but for a word or two" if _swapped_words(a, b) else ""


def have_one_rule(a: Features, b: Features) -> bool:
    return bool(a.rule and b.rule) and _original_rule(a) == _original_rule(b)


def cite_each_other(a: Features, b: Features) -> bool:
    """Two files of one name are told apart only by their folders, which citations lose."""
    one, other = a.place.path[-1], b.place.path[-1]
    return one != other and (one in b.cited or other in a.cited)


def _titles_objection(a: Features, b: Features) -> str:
    if a.words == b.words and len(a.words) >= _SHARED_WORDS_MIN:
        return "one says the reverse of the other" if _is_reversed(a, b) else ""
    if len(a.words ^ b.words) == 1 and a.is_negative != b.is_negative:
        return "one says not"
    if _differ_in_a_key_word(a, b):
        return "the titles differ in just the words that could tell two defects apart"
    if len(a.text.keys() & b.text.keys()) < _SHARED_WORDS_MIN:
        return "the texts share too few words"
    if not are_described(a, b) and _has_own_claim(a, b) and _has_own_claim(b, a):
        return "the titles share one phrase, and say different things of it"
    return ""


def _descriptions_objection(a: Features, b: Features) -> str:
    if not are_described(a, b):
        return ""
    shared = len(a.body & b.body) / min(len(a.body), len(b.body))
    return "the descriptions have next to nothing in common" if shared < _SHARED_BODY_MIN else ""


def _could_be_two_places(a: Features, b: Features) -> bool:
    if not (a.place.path and b.place.path):
        return False
    is_relative = not (a.place.is_absolute or b.place.is_absolute)
    if a.rule and a.rule == b.rule and is_relative and a.place.path != b.place.path:
        return True  # One scanner spells one path in one way.
    if (gap := lines_apart(a.place, b.place)) == 0:
        return False
    if in_one_file(a.place, b.place):
        if gap is None:
            return False
    elif not cite_each_other(a, b):
        return True
    if a.rule and b.rule:  # A scanner's line is exact.
        return True
    if (gap is not None and gap <= NEAR_LINES) or are_described(a, b):
        return False
    return have_one_title(a, b) or not a.names & b.names


def _name_different_things(a: Features, b: Features) -> bool:
    """Reviewers of one defect name different code around it, so the rest must be the same."""
    if a.names - b.words <= b.body or b.names - a.words <= a.body:
        return False
    own = (one.words - other.words - one.code for one, other in ((a, b), (b, a)))
    return bool(a.rule and b.rule) or max(map(len, own)) <= _SWAPPED_WORDS_MAX


def _is_reversed(a: Features, b: Features) -> bool:
    """As in "A is faster than B" and "B is faster than A", or "before" put for "after"."""
    if a.words != b.words or a.wording == b.wording:
        return False
    these, those = a.wording.split(), b.wording.split()
    if sorted(these) == sorted(those):
        return "than" in these or Hamming.distance(these, those) == 2
    changed = set(these) ^ set(those)
    return a.phrase == b.phrase and any(pair <= changed for pair in _OPPOSITES)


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
    if not (is_long and are_described(a, b)) or a.body == b.body:
        return True
    return bool(swapped[0] & a.body or swapped[1] & b.body)


def _has_own_claim(a: Features, b: Features) -> bool:
    """As in "SQL injection in the search form" beside "the search form has no limit"."""
    if len(a.words - b.words) < _CLAIM_WORDS_MIN:
        return False
    return sum(shared for shared, _ in groupby(a.phrase, key=b.words.__contains__)) == 1


def _are_distinct_rules(a: Features, b: Features) -> bool:
    """Two rules of one catalogue, such as two CVEs, are two defects."""
    if not (a.rule and b.rule) or have_one_rule(a, b):
        return False
    return len({_NOT_A_LETTER.split(_original_rule(one))[0] for one in (a, b)}) == 1


def _original_rule(one: Features) -> str:
    """Ruff's S602 is Bandit's B602. Other rules that share a number have nothing in common."""
    return _RUFF_PORT_OF_BANDIT.sub("B", one.rule) if one.rule else ""
