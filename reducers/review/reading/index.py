"""The findings read so far, and which of them a mention is about."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from loopledger.reducers.findings import Severity, digest
from loopledger.reducers.review.reading.mention import Mention, Place, Strength
from loopledger.reducers.review.reading.similarity import (
    other_file,
    other_line,
    same_file,
    title_key,
    words_of,
)
from loopledger.reducers.review.reading.tracked import TrackedFinding
from loopledger.reducers.review.reading.vocabulary import id_key

# A lookup weighs at most this many entries under one key, which keeps reading linear.
_CANDIDATES_MAX = 24
_SAME_WITH_ID, _SAME_WITHOUT_ID, _CERTAIN = 0.4, 0.5, 0.8
_SAME_ON_LINE = 0.6
_DISTINCTIVE_TITLE_WORDS = 7


class FindingIndex:
    """With `exact`, as for live records, a reused id is no sign that two findings are one."""

    def __init__(self, exact: bool) -> None:
        self.exact = exact
        self.entries: list[TrackedFinding] = []
        self._by_alias: dict[str, list[TrackedFinding]] = defaultdict(list)
        self._by_title: dict[object, list[TrackedFinding]] = defaultdict(list)
        self._by_word: dict[str, list[TrackedFinding]] = defaultdict(list)
        self._by_line: dict[Place | None, list[TrackedFinding]] = defaultdict(list)
        self._ids: Counter[str] = Counter()

    def add(self, mention: Mention, severity: Severity, step: int) -> TrackedFinding:
        return self._enter(TrackedFinding(mention, severity, step, ""))

    def adopt(self, entry: TrackedFinding) -> TrackedFinding:
        """Take in a finding from an earlier revision of the run's files."""
        self.register(self._enter(entry), entry.first)
        return entry

    def _enter(self, entry: TrackedFinding) -> TrackedFinding:
        """The id depends only on the words and place with which the finding was raised."""
        place = entry.first.place
        content = (title_key(entry.first.wording), place and place.file, place and place.line)
        stem = "L-" + digest(*content)[:8]
        self._ids[stem] += 1
        entry.id = stem if self._ids[stem] == 1 else f"{stem}-{self._ids[stem]}"
        self.entries.append(entry)
        self._by_alias[id_key(entry.id)].append(entry)
        return entry

    def register(self, entry: TrackedFinding, mention: Mention) -> None:
        lists = [self._by_alias[id_key(mention.alias)]] if mention.alias else []
        if mention.wording and (mention.strength is not Strength.WEAK or mention is entry.first):
            key = title_key(mention.wording)
            lists += [self._by_title[key], self._by_title[key, mention.place]]
            lists += [self._by_word[word] for word in words_of(mention.wording)]
            if mention.place and mention.place.line:
                lists.append(self._by_line[mention.place])
        for entries in lists:
            if entry not in entries[-_CANDIDATES_MAX:]:
                entries.append(entry)

    def distinct(self) -> list[TrackedFinding]:
        return [entry for entry in self.entries if not entry.same_as]

    def holders(self, alias: str | None) -> list[TrackedFinding]:
        return _survivors(self._by_alias.get(id_key(alias or ""), ()))

    def shared_aliases(self) -> Iterator[tuple[str, list[TrackedFinding]]]:
        """Each id that different findings hold, as it was first written."""
        for key, entries in self._by_alias.items():
            holders = list(dict.fromkeys(entry.survivor() for entry in entries))
            if len(holders) > 1:
                yield next((a for a in entries[0].aliases if id_key(a) == key), key), holders

    def candidates(self, mention: Mention) -> list[TrackedFinding]:
        """The entries that share an id or some words with a mention."""
        shared: Counter[TrackedFinding] = Counter()
        for word in sorted(words_of(mention.wording))[:_CANDIDATES_MAX]:
            shared.update(self._by_word.get(word, [])[-_CANDIDATES_MAX:])
        closest = [entry for entry, _ in shared.most_common(_CANDIDATES_MAX // 2)]
        return _survivors([*closest, *self.holders(mention.alias)])

    def match(self, mention: Mention, step: int) -> TrackedFinding | None:
        """The entry that a mention is surely about."""
        refined = self.named(mention.refines, mention, step) if mention.refines else None
        if refined and (self.exact or not _is_only_related(mention, refined)):
            return refined
        key = title_key(mention.wording)
        for entries in (self._by_title.get((key, mention.place)), self._by_title.get(key)):
            titled = [e for e in _survivors(entries or ()) if self._repeats(mention, e, step)]
            if titled:
                return max(titled, key=lambda entry: entry.holds(mention.alias))
        if mention.carried and not self.exact and (entry := self._carried(mention, step)):
            return entry
        if mention.strength is Strength.STRONG and not mention.closes:
            for entry in _survivors(self._by_line.get(mention.place, ())) if not self.exact else ():
                if entry.raised_in < step and entry.similarity(mention.wording) >= _SAME_ON_LINE:
                    return entry
            held = [e for e in self.holders(mention.alias) if self._restates(mention, e, step)]
            return max(reversed(held), key=lambda e: e.similarity(mention.wording), default=None)
        return self._referred_to(mention, step)

    def named(
        self, alias: str, mention: Mention, step: int, number: int | None = None
    ) -> TrackedFinding | None:
        """The one entry that an id stands for. Where several hold it, the words decide."""
        holders = self.holders(alias)
        if number is not None:
            holders = [
                entry for entry in holders if entry.used_in.get(id_key(alias)) == number
            ] or holders
        holders = [entry for entry in holders if entry.severity == mention.severity] or holders
        if len(holders) < 2:
            return holders[0] if holders else None
        best = max(reversed(holders), key=lambda entry: entry.similarity(mention.wording))
        if best.similarity(mention.wording) >= _SAME_WITH_ID:
            return best
        rating = mention.outcome and mention.outcome.severity
        if not (mention.closes or (rating and rating > holders[-1].severity)):
            return holders[-1]
        # An id means its latest use, but a guess must never withdraw the worse of two findings.
        *others, latest = [entry for entry in holders if entry.raised_in < step] or holders
        risky = any(e.status == "active" and e.severity > latest.severity for e in others)
        return None if risky else latest

    def _carried(self, mention: Mention, step: int) -> TrackedFinding | None:
        """What says that it was raised before needs only that finding's id, or else its line."""
        known = self.holders(mention.alias) or _survivors(self._by_line.get(mention.place, ()))
        earlier = [e for e in known if e.raised_in < step and e.severity == mention.severity]
        earlier = [e for e in earlier if not other_file(mention.place, e.place)]
        return max(reversed(earlier), key=lambda e: e.similarity(mention.wording), default=None)

    def _repeats(self, mention: Mention, entry: TrackedFinding, step: int) -> bool:
        """Whether a mention with an entry's very title is that finding."""
        if _other_rule(mention, entry):
            return False
        same_id = entry.holds(mention.alias)
        distinctive = len(words_of(mention.wording)) >= _DISTINCTIVE_TITLE_WORDS
        if mention.strength is Strength.WEAK:
            return not mention.closes or not other_file(mention.place, entry.place)
        if mention.narrated and not same_id and _listed_separately(mention, entry):
            return False
        # A narrative's location is only the first that it cites, so it may differ.
        in_row = any(not other.narrated for other in entry.mentions[:1])
        if mention.narrated and (distinctive or in_row):
            return True
        specific = len(words_of(mention.wording)) > 3 and not self.exact
        if other_file(mention.place, entry.place):
            return same_id and specific and (mention.narrated or entry.raised_in < step)
        later = entry.raised_in < step
        moved = later or mention.narrated if same_id else later and mention.narrated and specific
        return moved or not other_line(mention.place, entry.place)

    def _restates(self, mention: Mention, entry: TrackedFinding, step: int) -> bool:
        """Whether a strong mention under an entry's id is that finding in other words."""
        if _other_rule(mention, entry):
            return False
        alike = entry.similarity(mention.wording)
        if entry.mentions and all(other.narrated != mention.narrated for other in entry.mentions):
            return alike > 0 or not other_file(mention.place, entry.place)
        untitled = mention.narrated and not mention.title
        if untitled or not (mention.wording and entry.first.wording):
            return True
        if mention.narrated and entry.mentions and alike >= _SAME_WITH_ID / 2:
            return True
        if self.exact or (entry.raised_in == step and not mention.narrated):
            apart = other_file(mention.place, entry.place) or other_line(mention.place, entry.place)
            return alike >= _CERTAIN and not apart and entry.raised_in < step
        elsewhere = other_file(mention.place, entry.place) and not mention.narrated
        return alike >= _SAME_WITH_ID and not elsewhere

    def _referred_to(self, mention: Mention, step: int) -> TrackedFinding | None:
        entry = self.named(mention.alias, mention, step) if mention.alias else None
        if entry and _fits(mention, entry):
            return entry
        if len(words_of(mention.title)) < 3:
            return None
        near = [e for e in self.candidates(mention) if not _listed_separately(mention, e)]
        if mention.strength is Strength.WEAK or mention.closes:
            # Without its id, only a title that restates an earlier finding can rule on it.
            near = [e for e in near if e.raised_in < step and e.severity == mention.severity]
        best = max(near, key=lambda entry: _restatement_score(mention.title, entry), default=None)
        if best is None or (alike := _restatement_score(mention.title, best)) < _SAME_WITHOUT_ID:
            return None
        if mention.strength is Strength.WEAK or alike >= _CERTAIN:
            return best
        known_here = best.mentions or mention.outcome
        return best if known_here and not other_file(mention.place, best.place) else None


def _restatement_score(title: str, entry: TrackedFinding) -> float:
    """How well a title restates an entry. A short one may draw on the entry's description."""
    words, titled = words_of(title), words_of(entry.first.wording)
    known = len(words & (titled | words_of(entry.first.description))) / len(words)
    described = len(words & titled) >= 3 and known >= _CERTAIN
    return max(entry.similarity(title), _SAME_WITHOUT_ID if described else 0)


def _other_rule(mention: Mention, entry: TrackedFinding) -> bool:
    """Two rules of a scanner may report one line in the same words."""
    return bool(mention.rule and entry.first.rule and mention.rule != entry.first.rule)


def _is_only_related(mention: Mention, refined: TrackedFinding) -> bool:
    """Imported runs also write `refines` on a minor finding that is merely related to a blocker."""
    lower = mention.severity is not None and mention.severity > refined.severity
    return lower and refined.similarity(mention.wording) < _SAME_WITH_ID


def _survivors(entries: Iterable[TrackedFinding]) -> list[TrackedFinding]:
    recent = entries[-_CANDIDATES_MAX:] if isinstance(entries, list) else entries
    return list(dict.fromkeys(entry.survivor() for entry in recent))


def _fits(mention: Mention, entry: TrackedFinding) -> bool:
    """Another run's id may equal one of this run's. Its title then shares no word with ours."""
    words = words_of(mention.title)
    if len(words) < 3 or not (mention.closes or mention.strength is not Strength.WEAK):
        return True
    if mention.outcome is None:
        return entry.similarity(mention.title) >= _SAME_WITH_ID / 2
    known = [*entry.titles, entry.description or entry.first.description]
    return same_file(mention.place, entry.place) or any(words & words_of(text) for text in known)


def _text(mention: Mention) -> tuple[str | None, str, str]:
    return mention.alias, title_key(mention.title), mention.description


def _listed_separately(mention: Mention, entry: TrackedFinding) -> bool:
    """Whether the same list has just named the entry as another item."""
    return any(
        other.narrated
        and other.source.path == mention.source.path
        and other.strength is mention.strength is not Strength.WEAK
        and _text(other) != _text(mention)
        for other in entry.mentions[-_CANDIDATES_MAX:]
    )
