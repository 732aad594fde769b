"""Steps folded into findings. Where the words leave a doubt, the run's own counts settle it."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from reducers.findings import SEVERITIES, Counts, Severity, no_counts
from reducers.review.reading.entry import Entry
from reducers.review.reading.likeness import likeness, other_line, same_file
from reducers.review.reading.mention import Mention, Strength
from reducers.review.reading.registry import Registry
from reducers.review.reading.steps import Step
from reducers.sources import Source

_RESEMBLES = 0.35
_TWINS_MAX = 200


@dataclass(slots=True)
class Folded:
    """`missing` is what iterations counted and did not list; `counted_at` is where.

    `ever` counts the findings that have had each severity, duplicates included. `unrated` holds
    the rows that count findings without any severity, and list none.
    """

    registry: Registry
    missing: Counts = field(default_factory=no_counts)
    ever: Counts = field(default_factory=no_counts)
    active: Counts = field(default_factory=no_counts)
    counted_at: list[Source] = field(default_factory=list)
    unrated: list[Step] = field(default_factory=list)


def fold(steps: Iterable[Step], exact: bool) -> Folded:
    folded = Folded(Registry(exact))
    for index, step in enumerate(steps):
        _StepReader(folded, step, index).read()
    return folded


class _StepReader:
    def __init__(self, folded: Folded, step: Step, index: int) -> None:
        self.folded, self.registry, self.step, self.index = folded, folded.registry, step, index
        # The most new findings that the step's counts allow, or None if it gives none.
        self.most = step.stated.new or step.stated.either
        self.before: dict[Entry, tuple[Severity, bool, int] | None] = {}
        self.listed, self.raised = no_counts(), no_counts()

    def read(self) -> None:
        by_strength = sorted(self.step.mentions, key=lambda mention: mention.strength)
        for mention in (m for m in by_strength if m.strength is Strength.FIRM):
            self._place(mention)
        self._pair_twins()
        self._fold_surplus()
        for mention in (m for m in by_strength if m.strength is not Strength.FIRM):
            self._place(mention)
        heard = [entry for entry in self.before if not entry.into]
        for entry in heard:
            self._state(entry)
        for entry in heard:
            self._rule(entry)
        self._count(heard)
        for entry in self.before:
            entry.heard = []

    def _place(self, mention: Mention) -> None:
        entry = self.registry.match(mention, self.index)
        if entry is None and (severity := self._raises(mention)):
            entry = self.registry.add(mention, severity, self.index)
            self.raised[severity] += 1
        if entry:
            self._hear(entry, mention)

    def _hear(self, entry: Entry, mention: Mention) -> None:
        self._touch(entry)
        stated = any(other.strength is not Strength.FAINT for other in entry.heard[:1])
        if not stated and (mention.strength is not Strength.FAINT or mention is entry.first):
            self.listed[mention.severity or entry.severity] += 1
        entry.hear(mention, self.step.number)
        self.registry.file_under(entry, mention)

    def _touch(self, entry: Entry) -> None:
        if entry not in self.before:
            known = (entry.severity, entry.status == "active", len(entry.aliases))
            self.before[entry] = known if entry.transitions else None

    def _raises(self, mention: Mention) -> Severity | None:
        """The severity at which a mention that matches nothing raises a finding, if it does."""
        if mention.strength is Strength.FIRM:
            return mention.severity
        if mention.closes or not mention.wording:
            return None
        wanted = [s for s in SEVERITIES if self._wanted(s) > 0]
        severity = mention.severity
        if severity is None:
            return wanted[0] if len(wanted) == 1 and mention.alias and mention.place else None
        if mention.strength is Strength.FAINT:
            return severity if severity in wanted else None
        if self.most is None or self.raised[severity] < self.most[severity]:
            return severity
        worse = (s for s in SEVERITIES if s <= severity)
        return None if any(self.folded.active[s] or self.raised[s] for s in worse) else severity

    def _wanted(self, severity: Severity) -> int:
        """How many more findings the step must list to meet its counts."""
        stated, folded = self.step.stated, self.folded
        if stated.new:
            return stated.new[severity] - self.listed[severity]
        if not stated.either:
            return 0
        known = folded.active[severity] + folded.missing[severity] + self.raised[severity]
        return stated.either[severity] - (known if self.step.running else self.listed[severity])

    def _new(self) -> list[Entry]:
        return [entry for entry, known in self.before.items() if known is None and not entry.into]

    def _pair_twins(self) -> None:
        """Join what a row and the narrative say of one finding, under different ids or none."""
        in_rows = [e for e in self.before if not any(m.told for m in e.heard)][:_TWINS_MAX]
        told = [e for e in self._new() if all(m.told for m in e.heard)][:_TWINS_MAX]
        pairs = [(_resemblance(a.first, b), a, b) for a in told for b in in_rows]
        paired: set[Entry] = set()
        for score, entry, twin in sorted(pairs, key=lambda pair: -pair[0]):
            severity = entry.severity
            if twin in paired or entry.into or (severity != twin.severity and score < 0.8):
                continue
            over = self.most is not None and self.raised[severity] > self.most[severity]
            if score >= 2 * _RESEMBLES or over or (score >= _RESEMBLES and self.most is None):
                paired.add(twin)
                self._join(entry, twin)

    def _fold_surplus(self) -> None:
        """More new findings than the step counts: those most like earlier ones restate them."""
        most = self.most
        if most is None or self.registry.exact:
            return
        pairs = [
            (_resemblance(entry.first, earlier), entry, earlier)
            for entry in self._new()
            if self.raised[entry.severity] > most[entry.severity]
            for earlier in self.registry.neighbours(entry.first)
            if earlier.born < self.index
        ]
        for score, entry, earlier in sorted(pairs, key=lambda pair: -pair[0]):
            over = self.raised[entry.severity] > most[entry.severity]
            said = entry.first.outcome and entry.first.outcome.kind == "merged"
            if over and score >= _RESEMBLES and not (entry.into or earlier.heard or said):
                self._join(entry, earlier)

    def _join(self, entry: Entry, other: Entry) -> None:
        entry.into = other
        self.raised[entry.severity] -= 1
        self.listed[entry.severity] -= 1
        for mention in entry.heard:
            self._hear(other, mention)

    def _state(self, entry: Entry) -> None:
        closed_here = any(mention.closes for mention in entry.heard)
        may_reopen = entry.born < self.index and not closed_here
        for mention in entry.heard:
            entry.state(mention, self.step.number, may_reopen)
        entry.dimension = entry.dimension or self.step.dimension

    def _rule(self, entry: Entry) -> None:
        for mention in entry.heard:
            outcome, number = mention.outcome, self.step.number
            if outcome is None:
                continue
            if not outcome.into:
                entry.survivor().rule(outcome, mention.source, number)
                continue
            kept = self._original(entry.survivor(), mention)
            if kept and not entry.into:
                self._touch(kept)
                kept.absorb(entry, mention.source, number, outcome.reason)

    def _original(self, entry: Entry, mention: Mention) -> Entry | None:
        """The finding of which a mention calls `entry` a duplicate."""
        assert mention.outcome is not None
        alias, number = mention.outcome.into or "", mention.outcome.into_number
        others = [holder for holder in self.registry.holders(alias) if holder is not entry]
        if number is not None:
            others = [other for other in others if other.aliases.get(alias) == number]
        elif alias in entry.aliases and alias != mention.alias:
            return None
        return max(reversed(others), key=lambda e: e.likeness(mention.wording), default=None)

    def _count(self, heard: list[Entry]) -> None:
        folded, stated = self.folded, self.step.stated
        touched, fresh = no_counts(), no_counts()
        for entry in heard:
            known = self.before[entry]
            had = {entry.severity, *(m.severity for m in entry.heard if m.rated and m.severity)}
            had |= {entry.transitions[0].severity} if known is None else set()
            unnamed = any(not m.alias and m.strength is not Strength.FAINT for m in entry.heard)
            now = (entry.severity, entry.status == "active", len(entry.aliases))
            for severity in had:
                touched[severity] += 1
                fresh[severity] += known != now or unnamed
                folded.ever[severity] += known is None or severity == now[0] != known[0]
        for entry, known in self.before.items():
            if known and known[1]:
                folded.active[known[0]] -= 1
            if entry.status == "active" and not entry.into:
                folded.active[entry.severity] += 1
        short = {s: self._shortfall(s, touched[s], fresh[s]) for s in SEVERITIES}
        for severity in SEVERITIES:
            folded.missing[severity] = max(0, folded.missing[severity] + short[severity])
        if self.step.source and any(count > 0 for count in short.values()):
            folded.counted_at.append(self.step.source)
        rated = stated.new or stated.either or stated.total
        if not rated and not heard and stated.unrated not in (0, sum(folded.active.values())):
            folded.unrated.append(self.step)

    def _shortfall(self, severity: Severity, touched: int, fresh: int) -> int:
        """What the step counts and does not list; below zero if it lists what was missing."""
        stated, folded = self.step.stated, self.folded
        missing, active = folded.missing[severity], folded.active[severity]
        if stated.new:
            count = stated.new[severity]
            if self.raised[severity] > count:
                return count - self.raised[severity]
            return 0 if touched == count else max(0, count - fresh)
        if not stated.either:
            return 0
        count = stated.either[severity]
        if self.step.running or stated.either == folded.active:
            unlisted = max(0, count - max(active, touched))
            # A total that is listed late makes good what was missing. A smaller one does not.
            return max(unlisted - missing, -self.raised[severity])
        return max(0, count - touched)


def _resemblance(mention: Mention, entry: Entry) -> float:
    """Shared words, raised by each other sign that the two are one finding."""
    whole = f"{entry.first.wording} {entry.first.description}"
    words = max(
        entry.likeness(mention.wording), likeness(f"{mention.wording} {mention.description}", whole)
    )
    in_file = same_file(mention.place, entry.place)
    on_line = in_file and not other_line(mention.place, entry.place)
    same_id = mention.alias in entry.aliases
    return words + 0.1 * in_file + 0.15 * on_line + 0.25 * same_id
