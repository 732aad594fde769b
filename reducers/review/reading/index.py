"""The findings read so far, and which of them a mention is about.

Two mentions are of one finding if their words are alike enough. How alike they must be depends
on the other signs: an id, a place, and whether one list names both.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from math import inf

from loopledger.reducers.findings import Finding, digest
from loopledger.reducers.review.reading import vocabulary as parts
from loopledger.reducers.review.reading.mention import Mention, Strength
from loopledger.reducers.review.reading.places import Nearness, are_apart, nearness
from loopledger.reducers.review.reading.tracked import (
    ALIKE,
    ANY,
    CERTAIN,
    CLOSE,
    HINTED,
    SAME,
    TITLES_MAX,
    Tracked,
)

# A lookup weighs at most this many entries under one key, which keeps reading linear.
_CANDIDATES_MAX = 24


class FindingIndex:
    """With `exact`, as for live records, a reused id is no sign that two findings are one."""

    def __init__(self, exact: bool) -> None:
        self.exact = exact
        self.entries: list[Tracked] = []
        self._by_alias: dict[str, list[Tracked]] = defaultdict(list)
        self._by_sign: dict[object, list[Tracked]] = defaultdict(list)
        self._ids: Counter[str] = Counter()

    def add(self, entry: Tracked) -> Tracked:
        """The id depends only on the words and place with which the finding was raised."""
        first, place = entry.first, entry.first.place
        content = (parts.title_key(first.wording), place and place.file, place and place.line)
        stem = "L-" + digest(*content)[:8]
        self._ids[stem] += 1
        entry.id = stem if self._ids[stem] == 1 else f"{stem}-{self._ids[stem]}"
        self.entries.append(entry)
        self._by_alias[parts.id_key(entry.id)].append(entry)
        self.register(entry, first)
        return entry

    def register(self, entry: Tracked, mention: Mention) -> None:
        """Let later mentions find the entry through this one."""
        lists = []
        if mention.alias:
            entry.aliases[mention.alias] = None
            lists.append(self._by_alias[parts.id_key(mention.alias)])
        if not mention.weak or mention is entry.first:
            entry.told.place = entry.told.place or mention.place
            entry.titles = list(dict.fromkeys((*entry.titles, mention.wording)))[:TITLES_MAX]
            signs = (*_signs(mention), *parts.words_of(mention.wording))
            lists += [self._by_sign[sign] for sign in signs]
        for entries in lists:
            if entry not in entries[-_CANDIDATES_MAX:]:
                entries.append(entry)

    def distinct(self) -> list[Tracked]:
        return [entry for entry in self.entries if not entry.same_as]

    def findings(self) -> list[Finding]:
        for entry in (entry for entry in self.entries if entry.same_as):
            entry.survivor().sources |= entry.sources
            entry.survivor().aliases |= entry.aliases
        return [entry.finding() for entry in self.distinct()]

    def holders(self, alias: str | None) -> list[Tracked]:
        return _survivors(self._by_alias.get(parts.id_key(alias or ""), [])[-_CANDIDATES_MAX:])

    def named_in(self, text: str) -> list[Tracked]:
        ids = dict.fromkeys(parts.ANY_ID.findall(text))
        return [entry for alias in ids for entry in self.holders(alias)]

    def shared_aliases(self) -> Iterator[tuple[str, list[Tracked]]]:
        """Each id that different findings hold, as it was first written."""
        for key, entries in self._by_alias.items():
            if len(holders := _survivors(entries)) > 1:
                yield next((a for a in entries[0].aliases if parts.id_key(a) == key), key), holders

    def sharing_words(self, wording: str) -> list[Tracked]:
        shared: Counter[Tracked] = Counter()
        for word in sorted(parts.words_of(wording))[:_CANDIDATES_MAX]:
            shared.update(self._by_sign.get(word, [])[-_CANDIDATES_MAX:])
        return _survivors(entry for entry, _ in shared.most_common(_CANDIDATES_MAX // 2))

    def alike(self, wording: str) -> list[Tracked]:
        return [entry for entry in self.sharing_words(wording) if entry.likeness(wording) >= ALIKE]

    def match(self, mention: Mention, step: int) -> Tracked | None:
        """The entry that a mention is surely about."""
        refined = self._named(mention.refines, mention)
        if refined and self._is_refinement(mention, refined):
            return refined
        near = [e for s in _signs(mention) for e in self._by_sign.get(s, [])[-_CANDIDATES_MAX:]]
        held = self.holders(mention.alias)
        if _refers(mention):
            held = list(filter(None, [self._named(mention.alias, mention)]))
            near += [] if held else self.sharing_words(mention.title)
        scores = {
            entry: alike + (entry in held) / 4
            for entry in _survivors((*near, *held))
            if (alike := entry.likeness(mention.wording))
            >= self._needed(mention, entry, entry.raised_in < step, entry in held)
        }
        if len(scores) < 2:
            return next(iter(scores), None)
        return max(reversed(scores), key=lambda entry: (scores[entry], *entry.fit(mention)))

    def _is_refinement(self, mention: Mention, entry: Tracked) -> bool:
        """Runs also write `refines` on a minor finding that is only related, or on several."""
        if any(m.refines and not (m.narrated or mention.narrated) for m in entry.mentions):
            return False
        lower = (mention.severity or "P0") > entry.severity
        elsewhere = nearness(mention.place, entry.told.place) == "other file"
        if self.exact and (mention.alias in entry.aliases or not (lower and elsewhere)):
            return True
        needed = CERTAIN if lower and elsewhere else ALIKE if lower or elsewhere else 0
        return entry.likeness(mention.wording) >= needed

    def _named(self, alias: str | None, mention: Mention) -> Tracked | None:
        """The one entry that an id stands for: that whose words fit, or else its latest use."""
        holders = self.holders(alias)
        is_reused = not (mention.narrated or all(entry.transitions for entry in holders))
        if is_reused and mention.closes and not mention.wording:
            # A row that uses an id again means the earlier finding, and not its own, unless the
            # run is one that fixes each finding where it raises it.
            least = 1 if self.exact else 2
            holders.sort(key=lambda entry: len({s.iteration for s in entry.transitions}) >= least)
        holders = [entry for entry in holders if entry.severity == mention.severity] or holders
        best = max(reversed(holders), key=lambda e: e.likeness(mention.wording), default=None)
        if best is None or best.likeness(mention.wording) >= ALIKE:
            return best
        # A guess must never withdraw the worse of two findings.
        risky = any(e.status == "active" and e.severity > holders[-1].severity for e in holders)
        return None if risky and (mention.closes or mention.fate == "rerated") else holders[-1]

    def _needed(self, mention: Mention, entry: Tracked, later: bool, same_id: bool) -> float:
        """How alike their words must be for a mention to be of an entry."""
        if mention.rule and entry.first.rule not in (None, mention.rule):
            return inf  # Two rules of a scanner may report one line in the same words.
        others = entry.mentions[-TITLES_MAX:] if mention.alias != entry.id else ()
        if any(_are_two(mention, other, later or self.exact) for other in others):
            return inf
        at = nearness(mention.place, entry.told.place)
        elsewhere, moved = at == "other file", at.startswith("other")
        if _refers(mention):
            return _needed_to_refer(mention, entry, later, same_id, at)
        if entry.mentions and all(other.narrated != mention.narrated for other in entry.mentions):
            # A row and its narrative, whose location is only the first that it cites.
            return ANY * elsewhere if same_id else SAME
        if same_id and not (mention.title if mention.narrated else mention.wording):
            return 0
        if self.exact and not mention.narrated and _differ(mention, entry.first, later, moved):
            return inf
        size = len(parts.words_of(mention.wording))
        # Rows name their file, where a narrative may only cite one.
        are_rows = not (mention.narrated or entry.first.narrated)
        gists = mention.gist, entry.first.gist
        if elsewhere and are_rows and (not same_id or (size <= 3 and _are_unlike(*gists))):
            return inf
        is_new = mention.alias and entry.aliases and not same_id and not _is_repeated(mention)
        if is_new and are_apart(mention.place, entry.told.place, are_rows):
            return inf  # Else the fix of either would close both.
        if self.exact or not (later or mention.narrated):
            is_restated = same_id and later and not elsewhere
            return (SAME if moved else CERTAIN) if is_restated else inf if moved else SAME
        on_line = later and at == "same line"
        if "carried" in mention.section.topics and not elsewhere and (same_id or on_line):
            return 0
        if same_id:
            return (SAME if elsewhere and later else ALIKE) * bool(entry.titles[0])
        specific = later and size > (6 if elsewhere else 3)
        unplaced = entry.mentions and not entry.told.place
        return CLOSE if on_line else SAME if specific or not (moved or unplaced) else inf


def _are_two(one: Mention, other: Mention, by_id: bool) -> bool:
    """Whether a step tells two of its mentions apart, whatever their titles."""
    ids = [parts.id_key(mention.alias) for mention in (one, other) if mention.alias]
    if len({*ids}) < len(ids) or one.narrated != other.narrated:
        return False
    at = nearness(one.place, other.place)
    listed, fixed = (other, one) if one.closes else (one, other)
    if fixed.closes and not (listed.closes or listed.weak):
        # What is listed as open is not what was fixed under another id, elsewhere or before.
        is_new = "new" in listed.section.topics and fixed.end < listed.end
        is_apart = "quiet" in fixed.section.topics and (is_new or at.startswith("other"))
        if is_apart or (by_id and ids[1:]):
            return True
    kinds = {(m.source.path, m.form, m.section.zone, m.section.outcome) for m in (one, other)}
    if len(kinds) > 1 or any(m.weak and not m.marked for m in (one, other)):
        return False
    in_one = _list_of(one) == _list_of(other) if one.narrated else one.source == other.source
    is_other = at != "same line" and one.description != other.description
    is_other |= are_apart(one.place, other.place, in_full=True)
    return at.startswith("other") or (in_one and is_other)


def _is_repeated(mention: Mention) -> bool:
    return mention.fate in ("recurs", "upheld") or "carried" in mention.section.topics


def _differ(mention: Mention, first: Mention, later: bool, moved: bool) -> bool:
    """Under one title, typed findings are two if a record tells them apart, or their code does."""
    if later:
        return moved and _are_unlike(mention.snippet or "", first.snippet or "")
    return (mention.place, mention.description) != (first.place, first.description)


def _are_unlike(*texts: str) -> bool:
    return all(map(parts.words_of, texts)) and parts.similarity(*texts) < ALIKE


def _refers(mention: Mention) -> bool:
    return mention.strength is not Strength.STRONG or mention.closes


def _needed_to_refer(
    mention: Mention, entry: Tracked, later: bool, same_id: bool, at: Nearness
) -> float:
    """To close a finding takes more than to restate it."""
    size = len(parts.words_of(mention.title))
    if mention.closes and "past" in mention.section.topics and not later:
        return CERTAIN  # An earlier review's ids may be used again.
    is_lesser = mention.rated and mention.severity == "P2" and mention.closes and size > 1
    if same_id and is_lesser and entry.severity != "P2" and "P2" not in entry.severities:
        return CERTAIN  # A blocker's id may be used again for a minor finding.
    if same_id:
        # It may be another run's id. Its title then shares no word with ours.
        known = mention.outcome and parts.similarity(mention.title, entry.first.gist)
        is_left = "remain" in mention.section.topics and at not in ("other file", "unknown")
        is_left = is_left and mention.severity == entry.severity
        harmless = not mention.closes and (mention.weak or is_left or not later)
        return 0 if size < 3 or harmless or known else ANY if mention.fate else HINTED
    listed = (m for m in entry.mentions[-TITLES_MAX:] if not (m.weak or mention.weak))
    if any(_list_of(other) == _list_of(mention) for other in listed):
        return inf if mention.closes else SAME  # One list has them as two items.
    if at == "other file" or (mention.alias and entry.aliases and not later):
        is_new = later and mention.section.zone == "findings" and not mention.weak
        return inf if mention.closes or is_new else CERTAIN
    is_other = mention.severity not in (None, entry.severity)
    is_beside = at == "same line" and not (is_other and mention.closes)
    if not later and (is_beside or (mention.number or "") == entry.first.number):
        return HINTED if size else 0
    if size < 3 or is_other or parts.exchanges_a_word(mention.title, entry.first.title):
        return SAME
    is_safe = (later and mention.severity) if mention.closes else (mention.weak or not later)
    return CLOSE if is_safe else CERTAIN


def _list_of(mention: Mention) -> tuple[str | None, int, str]:
    return mention.source.path, mention.section.line, mention.form


def _signs(mention: Mention) -> list[object]:
    """The keys by which it finds its like: its title, with and without its place, and its line."""
    title, place = parts.title_key(mention.wording), mention.place
    signs: list[object] = [(title,), (title, place)] if title else []
    signs += [(place.file, place.line)] if place and place.line else []
    return [*signs, (mention.source.path, mention.number)] if mention.number else signs


def _survivors(entries: Iterable[Tracked]) -> list[Tracked]:
    return list(dict.fromkeys(entry.survivor() for entry in entries))
