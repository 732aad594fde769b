"""How likely two findings of different lineages are to be one defect.

    likeness = cosine of their weighted terms × closeness of their places
    score    = likeness − a share of the best rival's likeness

A rival is another finding of either's lineage that the other one resembles.
"""

from collections.abc import Iterator, Sequence
from math import fsum

from loopledger.reducers.identity.candidates import candidate_pairs
from loopledger.reducers.identity.features import (
    Features,
    Weights,
    are_described,
    have_one_title,
    shared_words,
)
from loopledger.reducers.identity.objections import cite_each_other, have_one_rule
from loopledger.reducers.identity.places import NEAR_LINES, in_one_file, lines_apart

# From these scores on, a pair is put to a judge, shown as related, joined, and joined for sure.
ASK_FROM, RELATED_FROM, JOIN_FROM, SURE_FROM = 0.06, 0.12, 0.2, 0.4
# Two groups join by one pair that would by itself, if all their pairs score this on average.
MEAN_FROM = 0.18
_RIVAL_SHARE = 0.2
# Closeness is 1 on one line, and halfway to `_FAR` at `_HALFWAY_LINES` apart.
_FAR, _UNKNOWN, _HALFWAY_LINES = 0.8, 0.85, 5
_WORDS_SHOWN = 4
_NO_MATCH = (0.0, 0.0)


class Scores:
    """Findings go by position. `ranked` has the pairs worth a look with their scores, best first.

    Those are each finding's best match in each other lineage, the pairs that score enough to join,
    and the pairs on adjacent lines.
    """

    def __init__(self, features: Sequence[Features], owners: Sequence[str]) -> None:
        self._features, self._owners = features, owners
        self._likeness: dict[tuple[int, int], float] = {}
        # For each finding and other lineage, the likeness of its second best and best matches.
        self._best: list[dict[str, tuple[float, float]]] = [{} for _ in features]
        adjacent = set()
        for pair in candidate_pairs(features, owners):
            first, second = pair
            a, b = features[first], features[second]
            gap = lines_apart(a.place, b.place)
            likeness = self._likeness[pair] = _likeness(a, b, gap)
            for own, other in (pair, (second, first)):
                bests, owner = self._best[own], owners[other]
                runner_up, best = bests.get(owner, _NO_MATCH)
                if likeness > runner_up:
                    bests[owner] = (best, likeness) if likeness > best else (likeness, best)
            if gap in (0, 1):
                adjacent.add(pair)
        self.ranked = sorted(self._worth_a_look(adjacent), key=self._rank)

    def of(self, first: int, second: int) -> float:
        likeness = self._likeness.get((first, second) if first < second else (second, first))
        if likeness is None:
            a, b = self._features[first], self._features[second]
            likeness = _likeness(a, b, lines_apart(a.place, b.place))
        return self._score(first, second, likeness)[0]

    def _score(self, first: int, second: int, likeness: float) -> tuple[float, bool]:
        """Also whether either finding has no better match in the other's lineage."""
        one = self._best[first].get(self._owners[second], _NO_MATCH)
        other = self._best[second].get(self._owners[first], _NO_MATCH)
        # The best match is the rival, unless that is this very pair.
        rival = max(one[likeness != one[1]], other[likeness != other[1]])
        return likeness - _RIVAL_SHARE * rival, likeness in (one[1], other[1])

    def _worth_a_look(self, adjacent: set[tuple[int, int]]) -> Iterator[tuple[int, int, float]]:
        for pair, likeness in self._likeness.items():
            is_adjacent = pair in adjacent
            if likeness < ASK_FROM and not is_adjacent:
                continue
            first, second = pair
            score, is_best = self._score(first, second, likeness)
            if is_adjacent and not is_best:
                # One rule on a run of lines has its match on each, and the neighbours add nothing.
                a, b = self._features[first], self._features[second]
                is_adjacent = lines_apart(a.place, b.place) == 0 or not have_one_rule(a, b)
            if is_adjacent or score >= (ASK_FROM if is_best else JOIN_FROM):
                yield first, second, score

    def _rank(self, pair: tuple[int, int, float]) -> tuple[float, bool, int, int, int]:
        first, second, score = pair
        a, b = self._features[first].place, self._features[second].place
        return -score, a.path != b.path, abs(a.line - b.line), first, second


def are_adjacent(a: Features, b: Features) -> bool:
    return lines_apart(a.place, b.place) in (0, 1)


def explain(a: Features, b: Features) -> str:
    if have_one_title(a, b):
        return f"{_places(a, b)}; same title"
    words = shared_words(a, b)[:_WORDS_SHOWN]
    reasons = [_places(a, b), f"both say {', '.join(words)}" if words else "the titles differ"]
    if are_described(a, b):
        reasons.append(f"the descriptions share {len(a.body & b.body)} words")
    if have_one_rule(a, b) and a.rule != b.rule:
        reasons.append(f"rules {a.rule} and {b.rule} are one rule")
    return "; ".join(reasons)


def _places(a: Features, b: Features) -> str:
    if (gap := lines_apart(a.place, b.place)) is not None:
        return "same line" if gap == 0 else "nearby lines" if gap <= NEAR_LINES else "same file"
    if not (a.place.path and b.place.path):
        return "no location to compare"
    if in_one_file(a.place, b.place):
        return "same file"
    return "one cites the other's file" if cite_each_other(a, b) else "different files"


def _likeness(a: Features, b: Features, gap: int | None) -> float:
    if gap is None:
        is_unknown = not (a.place.path and b.place.path) or in_one_file(a.place, b.place)
        closeness = _UNKNOWN if is_unknown else _FAR
    else:
        is_unknown = False
        closeness = _FAR + (1 - _FAR) * _HALFWAY_LINES / (_HALFWAY_LINES + gap)
    if a.rule and b.rule:
        if gap != 0 and not is_unknown:
            return 0.0  # A scanner says the same words wherever its rule fires.
        if gap == 0 and a.rule != b.rule and have_one_rule(a, b):
            return (1 + _cosine(a.title, b.title)) / 2
    is_described = are_described(a, b)
    if have_one_title(a, b) and (gap == 0 or not is_described):
        return closeness * ((1 + _cosine(a.text, b.text)) / 2 if a.body or b.body else 1)
    return closeness * (_cosine(a.text, b.text) if is_described else _cosine(a.title, b.title))


def _cosine(a: Weights, b: Weights) -> float:
    # An exact sum, since a set's order differs from one process to the next.
    return fsum([a[term] * b[term] for term in a.keys() & b.keys()])
