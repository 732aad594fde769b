"""Steps folded into findings. Where the words leave a doubt, the run's own counts settle it."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from loopledger.reducers.findings import SEVERITIES, Counts, Severity, no_counts
from loopledger.reducers.review.reading.index import FindingIndex
from loopledger.reducers.review.reading.mention import Mention, Strength
from loopledger.reducers.review.reading.similarity import (
    other_file,
    other_line,
    same_file,
    same_line,
    similarity,
)
from loopledger.reducers.review.reading.steps import Step
from loopledger.reducers.review.reading.tracked import TrackedFinding
from loopledger.reducers.review.reading.vocabulary import id_key, names_iteration, severity_of_id
from loopledger.reducers.sources import Source

_RESEMBLES = 0.35
# Enough in an iteration that counts nothing as new and yet lists several findings.
_RESEMBLES_IN_RECAP = 0.25
_PAIRED_MAX = 200


@dataclass(slots=True)
class Folded:
    """`missing` is what iterations counted and did not list; `counted_at` is where.

    `ever` counts the findings that have had each severity, duplicates included. `unrated` holds
    the steps that count findings without any severity, and `placed` the mentions of findings.
    """

    index: FindingIndex
    missing: Counts = field(default_factory=no_counts)
    ever: Counts = field(default_factory=no_counts)
    active: Counts = field(default_factory=no_counts)
    counted_at: list[Source] = field(default_factory=list)
    unrated: list[Step] = field(default_factory=list)
    placed: set[Source] = field(default_factory=set)


def fold(steps: Iterable[Step], exact: bool) -> Folded:
    folded = Folded(FindingIndex(exact))
    for position, step in enumerate(steps):
        _StepReader(folded, step, position).read()
    return folded


class _StepReader:
    def __init__(self, folded: Folded, step: Step, position: int) -> None:
        self.folded, self.index, self.step, self.position = folded, folded.index, step, position
        # The most new findings that the step's counts allow, or None if it gives none.
        self.new_max = step.stated.new or step.stated.either
        self.before: dict[TrackedFinding, tuple[Severity, bool, int] | None] = {}
        self.listed, self.raised = no_counts(), no_counts()

    def read(self) -> None:
        by_strength = sorted(self.step.mentions, key=lambda m: (m.strength, _is_bare(m)))
        for mention in (m for m in by_strength if m.strength is Strength.STRONG):
            self._place(mention)
        self._pair_rows_with_narrative()
        self._name_unnamed()
        if not self.index.exact:
            self._fold_reworded()
            self._fold_surplus()
        for mention in (m for m in by_strength if m.strength is not Strength.STRONG):
            self._place(mention)
        self._pair_rows_with_narrative()
        mentioned = [entry for entry in self.before if not entry.same_as]
        for entry in mentioned:
            self._apply_mentions(entry)
        for entry in mentioned:
            self._apply_outcomes(entry)
        self._count(mentioned)
        for entry in self.before:
            entry.mentions = []

    def _place(self, mention: Mention) -> None:
        entry = self.index.match(mention, self.position)
        if entry and self._only_shares_id(mention, entry):
            entry = None
        if entry is None and (severity := self._raises(mention)):
            entry = self.index.add(mention, severity, self.position)
            self.raised[severity] += 1
        if entry:
            self._attach(entry, mention)

    def _only_shares_id(self, mention: Mention, entry: TrackedFinding) -> bool:
        """A loose match with an earlier finding gives way when the counts ask for a new one."""
        loose = Strength.STRONG < mention.strength < Strength.WEAK
        if not loose or mention.outcome or entry.raised_in == self.position:
            return False
        wanted = mention.severity is not None and self._still_to_list(mention.severity) > 0
        return wanted and entry.similarity(mention.wording) < 2 * _RESEMBLES

    def _attach(self, entry: TrackedFinding, mention: Mention) -> None:
        self._touch(entry)
        stated = any(other.strength is not Strength.WEAK for other in entry.mentions[:1])
        if not stated and (mention.strength is not Strength.WEAK or mention is entry.first):
            self.listed[mention.severity or entry.severity] += 1
        entry.attach(mention, self.step.number)
        self.folded.placed.add(mention.source)
        recurs = mention.outcome is not None and mention.outcome.kind == "recurs"
        if recurs or mention.strength is not Strength.WEAK or mention is entry.first:
            entry.stated_in = self.position
        self.index.register(entry, mention)

    def _touch(self, entry: TrackedFinding) -> None:
        if entry not in self.before:
            known = (entry.severity, entry.status == "active", len(entry.used_in))
            self.before[entry] = known if entry.transitions else None

    def _raises(self, mention: Mention) -> Severity | None:
        """The severity at which a mention that matches nothing raises a finding, if it does."""
        if mention.strength is Strength.STRONG:
            return mention.severity
        said, severity = mention.outcome and mention.outcome.kind, mention.severity
        if said == "recurs" and severity and mention.alias:
            # Carried over from another run, and in this one's totals.
            had = self.folded.ever[severity] + self.folded.missing[severity] + self.raised[severity]
            if self.step.floor[severity] > had:
                return severity
        if mention.closes or not (mention.wording or (mention.marked and not mention.narrated)):
            return None
        wanted = [s for s in SEVERITIES if self._still_to_list(s) > 0]
        if severity is None:
            return wanted[0] if len(wanted) == 1 and mention.alias and mention.place else None
        worse = [s for s in SEVERITIES if s <= severity]
        if mention.strength is Strength.WEAK:
            alone = not any(self.folded.ever[s] or self.raised[s] for s in worse)
            alone &= bool(mention.wording) or not self.folded.missing[severity]
            in_row = mention.rated and not mention.narrated
            last_resort = mention.marked and alone and (self.new_max is None or in_row)
            fills = severity in wanted and (in_row or mention.wording)
            return severity if fills or last_resort else None
        if self.new_max is None or self.raised[severity] < self.new_max[severity]:
            return severity
        if mention.strength is Strength.POSSIBLE or severity == "P2":
            return None
        return None if any(self.folded.active[s] or self.raised[s] for s in worse) else severity

    def _still_to_list(self, severity: Severity) -> int:
        """How many more findings the step must list to meet its counts."""
        stated, folded = self.step.stated, self.folded
        if stated.new:
            return stated.new[severity] - self.listed[severity]
        if not stated.either:
            return 0
        known = folded.active[severity] + folded.missing[severity] + self.raised[severity]
        return stated.either[severity] - (known if self.step.running else self.listed[severity])

    def _new(self) -> list[TrackedFinding]:
        return [
            entry for entry, known in self.before.items() if known is None and not entry.same_as
        ]

    def _pair_rows_with_narrative(self) -> None:
        """Join what a row and the narrative say of one finding, under different ids or none."""
        in_rows = [e for e in self.before if not any(m.narrated for m in e.mentions)][:_PAIRED_MAX]
        narrated = [e for e in self._new() if all(m.narrated for m in e.mentions)][:_PAIRED_MAX]
        pairs = [(_resemblance(a.first, b.mentions[0]), a, b) for a in narrated for b in in_rows]
        paired: set[TrackedFinding] = set()
        for score, entry, other in sorted(pairs, key=lambda pair: -pair[0]):
            is_free = other not in paired and not entry.same_as
            if is_free and score >= self._pair_threshold(entry, other):
                paired.add(other)
                self._join(entry, other)

    def _pair_threshold(self, entry: TrackedFinding, other: TrackedFinding) -> float:
        if entry.severity != (other.mentions[0].severity or other.severity):
            return 2 * _RESEMBLES
        over = self._still_to_list(entry.severity) < 0
        if over and other.raised_in == self.position and not self.index.exact:
            return 0
        return _RESEMBLES if over or self.new_max is None else 2 * _RESEMBLES

    def _name_unnamed(self) -> None:
        """A row may hold the ids of findings that its narrative only numbers."""
        ids = [m.alias for m in self.step.mentions if not (m.narrated or m.wording or m.outcome)]
        unknown = [i for i in dict.fromkeys(ids) if i and not self.index.holders(i)]
        for severity in SEVERITIES:
            named = [alias for alias in unknown if severity_of_id(alias) == severity]
            unnamed = [e for e in self._new() if e.severity == severity and not e.aliases]
            if len(named) != len(unnamed):
                continue
            for alias, entry in zip(named, unnamed, strict=True):
                source = entry.first.source
                self._attach(entry, Mention(source=source, strength=Strength.WEAK, alias=alias))

    def _fold_reworded(self) -> None:
        """With no count of what is new, trust an id that cannot restart or keeps its place."""
        for entry in self._new() if not self.step.stated.new else ():
            said = entry.first
            for earlier in self.index.holders(said.alias):
                if entry.same_as or earlier.raised_in == self.position:
                    continue
                signs = (
                    earlier.similarity(said.wording) > 0 or said.wording.startswith("Still "),
                    names_iteration(said.alias or "") or same_line(said.place, earlier.place),
                )
                if all(signs):
                    self._join(entry, earlier)

    def _fold_surplus(self) -> None:
        """More new findings than the step counts: those most like earlier ones restate them."""
        new_max = self.new_max
        if new_max is None:
            return
        new = []
        for entry in self._new():
            said = _called_duplicate(entry)
            if said and self._original(entry, said):
                self.raised[entry.severity] -= 1
            else:
                new.append(entry)
        pairs = [
            (_restating(e, earlier), e, earlier)
            for e in new
            if self.raised[e.severity] > new_max[e.severity]
            for earlier in self.index.candidates(e.first)
            if earlier.raised_in < self.position
        ]
        pairs.sort(key=lambda pair: (not _called_duplicate(pair[1]), -pair[0]))
        recap = len(new) > 1 and not any(new_max.values())
        for score, entry, earlier in pairs:
            over = self.raised[entry.severity] > new_max[entry.severity]
            hinted = earlier.holds(entry.first.alias) or (recap and score >= _RESEMBLES_IN_RECAP)
            alike = score >= _RESEMBLES or (hinted and entry.severity == earlier.severity)
            elsewhere = other_file(entry.place, earlier.place) and score < 2 * _RESEMBLES
            alike = alike and (not elsewhere or earlier.holds(entry.first.alias))
            if over and alike and not (entry.same_as or earlier.mentions):
                self._join(entry, earlier)

    def _join(self, entry: TrackedFinding, other: TrackedFinding) -> None:
        entry.same_as = other
        self.raised[entry.severity] -= 1
        self.listed[entry.severity] -= 1
        for mention in entry.mentions:
            self._attach(other, mention)

    def _apply_mentions(self, entry: TrackedFinding) -> None:
        closed_here = any(m.closes and m.strength is not Strength.WEAK for m in entry.mentions)
        may_reopen = entry.raised_in < self.position and not closed_here
        for mention in entry.mentions:
            entry.apply_mention(mention, self.step.number, may_reopen)
        entry.dimension = entry.dimension or self.step.dimension

    def _apply_outcomes(self, entry: TrackedFinding) -> None:
        known = self.before[entry]
        # A row may repeat every id ever resolved, while it raises one of them again.
        reopened = known is not None and not known[1] and entry.status == "active"
        for mention in entry.mentions:
            outcome, number = mention.outcome, self.step.number
            if outcome is None or (reopened and outcome.closes):
                continue
            if not outcome.same_as:
                entry.survivor().apply_outcome(mention, outcome, number)
                continue
            kept = self._original(entry.survivor(), mention)
            if kept and not entry.same_as:
                self._touch(kept)
                kept.absorb(entry, mention.source, number, outcome.reason)

    def _original(self, entry: TrackedFinding, mention: Mention) -> TrackedFinding | None:
        """The finding of which a mention calls `entry` a duplicate."""
        assert mention.outcome is not None
        alias, number = mention.outcome.same_as or "", mention.outcome.same_as_in
        others = [holder for holder in self.index.holders(alias) if holder is not entry]
        if number is not None:
            others = [other for other in others if other.used_in.get(id_key(alias)) == number]
        elif entry.holds(alias) and alias != mention.alias:
            return None
        return max(reversed(others), key=lambda e: e.similarity(mention.wording), default=None)

    def _count(self, mentioned: list[TrackedFinding]) -> None:
        folded, stated = self.folded, self.step.stated
        touched, fresh = no_counts(), no_counts()
        for entry in mentioned:
            known = self.before[entry]
            had = {entry.severity, *(m.severity for m in entry.mentions if m.rated and m.severity)}
            had |= {entry.transitions[0].severity} if known is None else set()
            unnamed = any(not m.alias and m.strength is not Strength.WEAK for m in entry.mentions)
            now = (entry.severity, entry.status == "active", len(entry.used_in))
            for severity in had:
                touched[severity] += 1
                fresh[severity] += known != now or unnamed
                folded.ever[severity] += known is None or severity == now[0] != known[0]
        for entry, known in self.before.items():
            if known and known[1]:
                folded.active[known[0]] -= 1
            if entry.status == "active" and not entry.same_as:
                folded.active[entry.severity] += 1
        # What the run counts as new and we read as said before is in its totals all the same.
        as_new = stated.new or (stated.either if stated.total else None) or no_counts()
        for severity in SEVERITIES:
            repeated = min(self.listed[severity], as_new[severity]) - self.raised[severity]
            folded.ever[severity] += max(0, repeated)
        short = {s: self._shortfall(s, touched[s], fresh[s]) for s in SEVERITIES}
        for severity in SEVERITIES:
            least = self.step.floor[severity] - folded.ever[severity] - folded.missing[severity]
            short[severity] = max(short[severity], least)
            folded.missing[severity] = max(0, folded.missing[severity] + short[severity])
        if self.step.source and any(count > 0 for count in short.values()):
            folded.counted_at.append(self.step.source)
        rated = stated.new or stated.either or stated.total
        unlisted = not mentioned and stated.unrated not in (0, sum(folded.active.values()))
        if unlisted and not rated:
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
            # A total that is listed late covers what was missing. A smaller one does not.
            return max(unlisted - missing, -self.raised[severity])
        return max(0, count - touched)


def _is_bare(mention: Mention) -> bool:
    """A mere id is placed last, when whatever describes its finding has been."""
    return not (mention.wording or mention.outcome)


def _called_duplicate(entry: TrackedFinding) -> Mention | None:
    return next((m for m in entry.mentions if m.outcome and m.outcome.same_as), None)


def _restating(entry: TrackedFinding, earlier: TrackedFinding) -> float:
    return max(_resemblance(entry.first, earlier.first), earlier.similarity(entry.first.wording))


def _resemblance(first: Mention, second: Mention) -> float:
    """Shared words, raised by each other sign that two mentions are of one finding."""
    wholes = (f"{mention.wording} {mention.description}" for mention in (first, second))
    words = max(similarity(first.wording, second.wording), similarity(*wholes))
    in_file = same_file(first.place, second.place)
    on_line = in_file and not other_line(first.place, second.place)
    return words + (0.1 * in_file + 0.15 * on_line) * (words >= _RESEMBLES / 2)
