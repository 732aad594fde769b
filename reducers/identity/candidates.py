"""Picks the pairs worth comparing, so that the work grows with the findings and not their square.

Findings meet in buckets: by title and place, by the lines they cite, and by their rarest words.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence

from loopledger.reducers.identity.likeness import NEAR_LINES
from loopledger.reducers.identity.traits import Traits

_RARE_WORDS = 3
# A bucket that holds more findings of one lineage says little about any of them.
_CROWD = 6


def candidate_pairs(traits: Sequence[Traits], owners: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Each pair of positions once, the lower first, whose findings have different owners."""
    met_in: dict[int, list[tuple[int, ...]]] = defaultdict(list)
    for members in dict.fromkeys(map(tuple, _buckets(traits, owners))):
        if len(members) > 1 and max(Counter(owners[i] for i in members).values()) <= _CROWD:
            for index in members:
                met_in[index].append(members)
    # Neighbours are taken together, while their words are still in the processor's cache.
    for first, buckets in met_in.items():
        for second in sorted(set[int]().union(*buckets)):
            if first < second and owners[first] != owners[second]:
                yield first, second


def _buckets(traits: Sequence[Traits], owners: Sequence[str]) -> Iterable[list[int]]:
    buckets: dict[Hashable, list[int]] = defaultdict(list)
    frequency = Counter(word for one in traits for word in one.words)
    shared = _shared_words(traits, owners)
    copies: Counter[Hashable] = Counter()
    for index, (one, owner) in enumerate(zip(traits, owners, strict=True)):
        # Numbering an owner's copies keeps exact duplicates out of any crowd.
        exact = one.wording, one.path, one.line
        copies[owner, exact] += 1
        buckets[exact, copies[owner, exact]].append(index)
        rare = sorted(one.words & shared, key=lambda word: (frequency[word], word))
        for key in dict.fromkeys(_keys(one, rare[:_RARE_WORDS])):
            buckets[key].append(index)
    return buckets.values()


def _shared_words(traits: Sequence[Traits], owners: Sequence[str]) -> set[str]:
    """The words that more than one owner uses: no other can bring a pair together."""
    used = {(word, owner) for one, owner in zip(traits, owners, strict=True) for word in one.words}
    return {word for word, users in Counter(word for word, _ in used).items() if users > 1}


def _keys(one: Traits, rare: Sequence[str]) -> Iterator[Hashable]:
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
        # Stretches overlap, so that two lines on either side of a boundary still meet.
        stretch = span.first // NEAR_LINES
        yield "stretch", span.file, stretch
        yield "stretch", span.file, stretch + 1
