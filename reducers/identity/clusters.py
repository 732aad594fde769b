"""Groups the findings of several lineages into defects: by people, then judges, then the score."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, product
from math import fsum
from typing import Literal

import msgspec

from loopledger.reducers.findings import Finding
from loopledger.reducers.identity import scores
from loopledger.reducers.identity.features import Features, features_of
from loopledger.reducers.identity.objections import objection
from loopledger.reducers.identity.scores import Scores, are_adjacent, explain

_RELATED_MAX = 5
_ONE_LINEAGE = "one lineage reports them as two"
_TOO_LITTLE = "that is too little to be sure"

Decider = Literal["rule", "judge", "person"]
Objection = Callable[[Features, Features], str]


class Pair(msgspec.Struct, frozen=True, gc=False):
    """Two findings by position, why they were joined or left apart, and on whose word.

    `score` is 0 where the score played no part.
    """

    first: int
    second: int
    why: str
    by: Decider = "rule"
    score: float = 0.0


class Constraint(msgspec.Struct, frozen=True):
    """Someone's word that these sets of findings are one defect, or are each another."""

    together: bool
    sets: Sequence[Sequence[int]]
    why: str
    by: Decider


class Clustering(msgspec.Struct, frozen=True):
    """`related` has, for two groups that look alike and were left apart, their closest pair.

    `unsettled` has the pairs to put to a judge, each with its score, likeliest first.
    """

    groups: list[list[int]]
    joined: list[Pair]
    related: list[Pair]
    unsettled: list[tuple[int, int, float]]


def cluster(
    findings: Sequence[Finding],
    owners: Sequence[str],
    constraints: Sequence[Constraint] = (),
    objection: Objection = objection,
) -> Clustering:
    """`owners` names each finding's lineage. Of two constraints that clash, the earlier wins."""
    groups = _Groups(features_of(findings), owners, objection)
    for constraint in constraints:
        groups.apply(constraint)
    groups.join_by_score()
    return Clustering(groups.members(), groups.joined, [*groups.related()], groups.unsettled())


class _Groups:
    def __init__(
        self, features: Sequence[Features], owners: Sequence[str], objection: Objection
    ) -> None:
        self._features, self._owners, self._objection = features, owners, objection
        self._scores = Scores(features, owners)
        self._group_of = list(range(len(features)))
        self._members = {index: [index] for index in range(len(features))}
        self._lineages = {index: {owner} for index, owner in enumerate(owners)}
        self._confirmed: set[int] = set()
        self._apart: dict[int, set[int]] = defaultdict(set)
        self._overruled: list[Pair] = []
        self.joined: list[Pair] = []

    def members(self) -> list[list[int]]:
        return sorted(map(sorted, self._members.values()))

    def apply(self, constraint: Constraint) -> None:
        if not constraint.together:
            for these, those in combinations(constraint.sets, 2):
                for first, second in product(these, those):
                    self._apart[first].add(second)
                    self._apart[second].add(first)
            return
        for first, second in combinations([i for each in constraint.sets for i in each], 2):
            if self._is_settled(first, second):
                continue
            if constraint.by == "judge" and self._share_a_lineage(first, second):
                why = f"the judge {constraint.why}; but {_ONE_LINEAGE}"
                self._overruled.append(Pair(first, second, why, "judge"))
            else:
                self._confirmed.update((first, second) if constraint.by != "rule" else ())
                self._join(Pair(first, second, constraint.why, constraint.by))

    def join_by_score(self) -> None:
        for first, second, score in self._scores.ranked:
            if score < scores.JOIN_FROM:
                break
            if not self._is_settled(first, second) and not self._why_not_joined(first, second):
                why = explain(self._features[first], self._features[second])
                self._join(Pair(first, second, why, score=score))

    def related(self) -> Iterator[Pair]:
        shown: dict[int, set[int]] = defaultdict(set)

        def show(first: int, second: int, always: bool) -> bool:
            one, other = self._group_of[first], self._group_of[second]
            if one == other or other in shown[one] or self._is_settled(first, second):
                return False
            if not always and max(len(shown[one]), len(shown[other])) >= _RELATED_MAX:
                return False
            shown[one].add(other)
            shown[other].add(one)
            return True

        yield from (pair for pair in self._overruled if show(pair.first, pair.second, True))
        for first, second, score in self._left_apart():
            a, b = self._features[first], self._features[second]
            adjacent = are_adjacent(a, b)
            if (adjacent or score >= scores.RELATED_FROM) and show(first, second, adjacent):
                but = self._why_not_joined(first, second) or _TOO_LITTLE
                yield Pair(first, second, f"{explain(a, b)}; but {but}", score=score)

    def unsettled(self) -> list[tuple[int, int, float]]:
        """Joins that the score is not sure of, and one pair for two groups that could be one."""
        between: dict[frozenset[int], tuple[int, int, float]] = {}
        for first, second, score in self._left_apart():
            if not self._share_a_lineage(first, second) and not self._is_settled(first, second):
                groups = frozenset((self._group_of[first], self._group_of[second]))
                between.setdefault(groups, (first, second, score))
        unsure = [
            (j.first, j.second, j.score) for j in self.joined if 0 < j.score < scores.SURE_FROM
        ]
        return sorted((*unsure, *between.values()), key=lambda pair: -pair[2])

    def _left_apart(self) -> list[tuple[int, int, float]]:
        group_of = self._group_of
        return [pair for pair in self._scores.ranked if group_of[pair[0]] != group_of[pair[1]]]

    def _is_settled(self, first: int, second: int) -> bool:
        """Whether they are together already, or someone has kept their groups apart."""
        one, other = self._group_of[first], self._group_of[second]
        if one == other or not self._apart:
            return one == other
        banned = (i for member in self._members[one] for i in self._apart.get(member, ()))
        return any(self._group_of[index] == other for index in banned)

    def _share_a_lineage(self, first: int, second: int) -> bool:
        these = self._lineages[self._group_of[first]]
        return not these.isdisjoint(self._lineages[self._group_of[second]])

    def _why_not_joined(self, first: int, second: int) -> str:
        features = self._features
        if self._share_a_lineage(first, second):
            return _ONE_LINEAGE
        if why := self._objection(features[first], features[second]):
            return why
        # The whole groups must agree, or a vague finding could unite two defects. A report that a
        # person or judge has placed may be worded quite otherwise, and has no say.
        these, those = (
            [i for i in self._members[self._group_of[at]] if i == at or i not in self._confirmed]
            for at in (first, second)
        )
        pairs = [*product(these, those)]
        if fsum([self._scores.of(a, b) for a, b in pairs]) < scores.MEAN_FROM * len(pairs):
            return _TOO_LITTLE
        pairs.remove((first, second))
        objected = any(self._objection(features[a], features[b]) for a, b in pairs)
        return "other reports of the two do not agree" if objected else ""

    def _join(self, pair: Pair) -> None:
        one, other = self._group_of[pair.first], self._group_of[pair.second]
        moved = self._members.pop(other)
        for index in moved:
            self._group_of[index] = one
        self._members[one] += moved
        self._lineages[one] |= self._lineages.pop(other)
        self.joined.append(pair)
