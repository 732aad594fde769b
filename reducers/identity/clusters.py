"""Groups the findings of several lineages into defects."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, product

import msgspec

from loopledger.reducers.findings import Finding
from loopledger.reducers.identity.candidates import candidate_pairs
from loopledger.reducers.identity.features import Features, features_of
from loopledger.reducers.identity.similarity import Similarity, compare, explain, lines_between

_RELATED_MAX = 5


class Pair(msgspec.Struct, frozen=True, gc=False):
    """Two findings by position, and why they were joined or left apart."""

    first: int
    second: int
    why: str


class Constraint(msgspec.Struct, frozen=True):
    """A person's ruling that these sets of findings are one defect, or are each another."""

    together: bool
    sets: Sequence[Sequence[int]]
    why: str


class Clustering(msgspec.Struct, frozen=True):
    """`related` has, for two groups that look alike and were left apart, their closest pair."""

    groups: list[list[int]]
    joined: list[Pair]
    related: list[Pair]


def cluster(
    findings: Sequence[Finding], owners: Sequence[str], constraints: Sequence[Constraint] = ()
) -> Clustering:
    """`owners` names each finding's lineage. Of two constraints that clash, the later wins."""
    features = features_of(findings, owners)
    groups = _Groups(features, owners)
    for constraint in reversed(constraints):
        groups.apply(constraint)
    alike = _alike_pairs(features, owners)
    for first, second, similarity in alike:
        if similarity.same:
            groups.try_join(first, second, similarity)
    return Clustering(groups.members(), groups.joined, list(groups.related(alike)))


def _alike_pairs(
    features: Sequence[Features], owners: Sequence[str]
) -> list[tuple[int, int, Similarity]]:
    """Surest first."""
    ranked = []
    for first, second in candidate_pairs(features, owners):
        a, b = features[first], features[second]
        if similarity := compare(a, b):
            rank = (
                -similarity.score,
                -similarity.place,
                lines_between(a, b),
                a.path != b.path,
                a.vocabulary != b.vocabulary,
            )
            ranked.append((*rank, first, second, similarity))
    return [entry[-3:] for entry in sorted(ranked)]


class _Groups:
    def __init__(self, features: Sequence[Features], owners: Sequence[str]) -> None:
        self._features, self._owners = features, owners
        self._group_of = list(range(len(features)))
        self._members = {index: [index] for index in range(len(features))}
        self._linked: set[int] = set()
        self._apart: dict[int, set[int]] = defaultdict(set)
        self.joined: list[Pair] = []

    def members(self) -> list[list[int]]:
        return sorted(map(sorted, self._members.values()))

    def apply(self, constraint: Constraint) -> None:
        """Constraints come newest first, so whatever stands in the way was said later."""
        if not constraint.together:
            for these, those in combinations(constraint.sets, 2):
                for first, second in product(these, those):
                    self._apart[first].add(second)
                    self._apart[second].add(first)
            return
        for first, second in combinations([i for each in constraint.sets for i in each], 2):
            if not self._is_settled(first, second):
                self._linked |= {first, second}
                self._join(Pair(first, second, constraint.why))

    def try_join(self, first: int, second: int, similarity: Similarity) -> None:
        if not self._is_settled(first, second) and not self._why_not_joined(first, second):
            why = explain(self._features[first], self._features[second], similarity)
            self._join(Pair(first, second, why))

    def related(self, alike: Sequence[tuple[int, int, Similarity]]) -> Iterator[Pair]:
        shown: dict[int, set[int]] = defaultdict(set)
        for first, second, similarity in alike:
            one, other = self._group_of[first], self._group_of[second]
            if one == other or other in shown[one]:
                continue
            full = max(len(shown[one]), len(shown[other])) >= _RELATED_MAX
            if not full and not self._is_settled(first, second):
                shown[one].add(other)
                shown[other].add(one)
                why = explain(self._features[first], self._features[second], similarity)
                but = f"; but {self._why_not_joined(first, second)}" if similarity.same else ""
                yield Pair(first, second, why + but)

    def _is_settled(self, first: int, second: int) -> bool:
        """Whether they are together already, or a person has kept their groups apart."""
        one, other = self._group_of[first], self._group_of[second]
        if one == other or not self._apart:
            return one == other
        banned = (i for member in self._members[one] for i in self._apart.get(member, ()))
        return any(self._group_of[index] == other for index in banned)

    def _why_not_joined(self, first: int, second: int) -> str:
        these, those = (self._members[self._group_of[index]] for index in (first, second))
        if not {self._owners[i] for i in these}.isdisjoint(self._owners[i] for i in those):
            return "one lineage reports them as two"
        # Every pair must agree, or a vague finding could unite two defects. A person has already
        # confirmed those that are linked.
        these = [i for i in these if i == first or i not in self._linked]
        those = [i for i in those if i == second or i not in self._linked]
        pairs = (compare(self._features[a], self._features[b]) for a, b in product(these, those))
        agreed = all(similarity and similarity.same for similarity in pairs)
        return "" if agreed else "other reports of the two do not agree"

    def _join(self, pair: Pair) -> None:
        one, other = self._group_of[pair.first], self._group_of[pair.second]
        moved = self._members.pop(other)
        for index in moved:
            self._group_of[index] = one
        self._members[one] += moved
        self.joined.append(pair)
