"""Picks the pairs worth comparing, so that the work grows with the findings and not their square.

Findings meet in buckets: as copies, on adjacent or equal lines, and by their terms and files.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence

from loopledger.reducers.identity.features import Features

# A finding meets one other for each lineage, this many more, and its share of the spare ones.
_MET_MORE = 3
_SPARE_MEETINGS = 50_000
# With more findings of one lineage, as in a minified file, a line says nothing of any of them.
_ON_A_LINE_MAX = 8


def candidate_pairs(
    features: Sequence[Features], owners: Sequence[str]
) -> Iterator[tuple[int, int]]:
    """Each pair of positions once, the lower first, whose findings have different owners."""
    met_max = len(set(owners)) + _MET_MORE + _SPARE_MEETINGS // (len(features) or 1)
    offered: list[list[Sequence[int]]] = [[] for _ in features]
    shared = (b for b in _buckets(map(_subjects, features), owners) if len(b) <= met_max)
    for bucket in sorted(shared, key=len):  # The fewer share a term, the more it tells.
        for index in bucket:
            offered[index].append(bucket)
    met = [_within(met_max, buckets) for buckets in offered]
    for bucket in _buckets(_spots(features, owners), owners):
        if len(bucket) <= _ON_A_LINE_MAX or _most_of_one(bucket, owners) <= _ON_A_LINE_MAX:
            for index in bucket:
                met[index].update(bucket)
    for first, others in enumerate(met):
        for second in others:
            if owners[first] != owners[second]:
                if first < second:
                    yield first, second
                elif first not in met[second]:
                    yield second, first


def _most_of_one(bucket: Sequence[int], owners: Sequence[str]) -> int:
    return max(Counter(map(owners.__getitem__, bucket)).values())


def _within(size_max: int, buckets: Iterable[Sequence[int]]) -> set[int]:
    met: set[int] = set()
    for bucket in buckets:
        if len(more := met.union(bucket)) > size_max:
            break
        met = more
    return met


def _buckets(keys: Iterable[Iterable[Hashable]], owners: Sequence[str]) -> list[tuple[int, ...]]:
    """The positions that share each key, where they have more than one owner."""
    buckets: dict[Hashable, list[int]] = defaultdict(list)
    for index, own in enumerate(keys):
        for key in own:
            buckets[key].append(index)
    distinct = dict.fromkeys(map(tuple, buckets.values()))
    return [b for b in distinct if any(owners[index] != owners[b[0]] for index in b)]


def _subjects(one: Features) -> list[Hashable]:
    file = one.place.path[-1:]
    return [*one.text, *([(term, file) for term in one.title] if file else ())]


def _spots(features: Sequence[Features], owners: Sequence[str]) -> Iterator[list[Hashable]]:
    copies: Counter[Hashable] = Counter()
    for one, owner in zip(features, owners, strict=True):
        path, line, end_line, _, text, _ = one.place
        # Numbering an owner's copies pairs them off, however many there are.
        exact = one.wording, path, line
        copies[owner, exact] += 1
        lines = [*(range(line, end_line + 2) if line else ()), *([text] if text else ())]
        yield [(exact, copies[owner, exact]), *((path[-1:], at) for at in lines)]
