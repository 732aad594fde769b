"""Picks the pairs worth comparing, so that the work grows with the findings and not their square.

Findings meet in buckets: by title and place, by the lines they cite, and by their rarest words.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence

from loopledger.reducers.identity.features import Features
from loopledger.reducers.identity.similarity import NEAR_LINES

_RARE_WORDS = 3
# A bucket that holds more findings of one lineage says little about any of them.
_BUCKET_MAX = 6


def candidate_pairs(
    features: Sequence[Features], owners: Sequence[str]
) -> Iterator[tuple[int, int]]:
    """Each pair of positions once, the lower first, whose findings have different owners."""
    buckets_of: dict[int, list[tuple[int, ...]]] = defaultdict(list)
    for members in dict.fromkeys(map(tuple, _buckets(features, owners))):
        if len(members) > 1 and max(Counter(owners[i] for i in members).values()) <= _BUCKET_MAX:
            for index in members:
                buckets_of[index].append(members)
    # Neighbours are taken together, while their words are still in the processor's cache.
    for first, buckets in buckets_of.items():
        for second in sorted(set[int]().union(*buckets)):
            if first < second and owners[first] != owners[second]:
                yield first, second


def _buckets(features: Sequence[Features], owners: Sequence[str]) -> Iterable[list[int]]:
    buckets: dict[Hashable, list[int]] = defaultdict(list)
    frequency = Counter(word for one in features for word in one.words)
    shared = _shared_words(features, owners)
    copies: Counter[Hashable] = Counter()
    for index, (one, owner) in enumerate(zip(features, owners, strict=True)):
        # Numbering an owner's copies keeps exact duplicates out of overfull buckets.
        exact = one.wording, one.path, one.line
        copies[owner, exact] += 1
        buckets[exact, copies[owner, exact]].append(index)
        rare = sorted(one.words & shared, key=lambda word: (frequency[word], word))
        for key in dict.fromkeys(_keys(one, rare[:_RARE_WORDS])):
            buckets[key].append(index)
    return buckets.values()


def _shared_words(features: Sequence[Features], owners: Sequence[str]) -> set[str]:
    """The words that more than one owner uses: no other can bring a pair together."""
    used = {(word, by) for one, by in zip(features, owners, strict=True) for word in one.words}
    return {word for word, users in Counter(word for word, _ in used).items() if users > 1}


def _keys(one: Features, rare: Sequence[str]) -> Iterator[Hashable]:
    file = one.path[-1:]
    yield "title", one.wording, file, one.line
    for word in rare:
        yield "word", word
        yield "word", word, file
    if file:
        yield "file", file
    if file and one.line:
        yield "line", file, one.line
    for span in one.spans:
        # Windows overlap, so that two lines on either side of a boundary still meet.
        window = span.first // NEAR_LINES
        yield "window", span.file, window
        yield "window", span.file, window + 1
