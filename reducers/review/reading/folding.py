"""Steps folded into findings. Where the words leave a doubt, the run's own counts settle it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from math import inf

from loopledger.reducers.findings import SEVERITIES, Counts, Severity, no_counts
from loopledger.reducers.review.reading.index import FindingIndex
from loopledger.reducers.review.reading.mention import Mention, Outcome, Strength
from loopledger.reducers.review.reading.places import nearness
from loopledger.reducers.review.reading.steps import Step
from loopledger.reducers.review.reading.tracked import ALIKE, ANY, Tracked
from loopledger.reducers.review.reading.vocabulary import is_finding_id, similarity
from loopledger.reducers.sources import Source

_PAIRED_MAX = 200


@dataclass(slots=True)
class Folded:
    """`missing` is what iterations counted and did not list; `counted_at` is where.

    `ever` counts the findings that have had each severity, duplicates included. `unrated` holds
    the steps that count findings without any severity, and `placed` the mentions of findings.
    `ruled_off` counts the `active` findings that a person has since closed or lowered.
    """

    index: FindingIndex
    missing: Counts = field(default_factory=no_counts)
    ever: Counts = field(default_factory=no_counts)
    active: Counts = field(default_factory=no_counts)
    ruled_off: Counts = field(default_factory=no_counts)
    counted_at: list[Source] = field(default_factory=list)
    unrated: list[Step] = field(default_factory=list)
    placed: set[Source] = field(default_factory=set)

    def has_read(self, mention: Mention) -> bool:
        return mention.source in self.placed or mention.closes

    def count_missing(self, severity: Severity, count: int, at: Source) -> None:
        self.missing[severity] = count
        if count and at not in self.counted_at:
            self.counted_at.insert(0, at)

    def close(self, entries: Iterable[Tracked], at: Source, number: int | None, why: str) -> None:
        for entry in (entry for entry in entries if entry.status == "active"):
            entry.record("resolved", at, number, why[:200])
            self.active[entry.severity] -= 1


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
        # The severity and status with which each entry came into this step, unless it is new.
        self.before: dict[Tracked, tuple[Severity, str] | None] = {}
        self.raised = no_counts()
        self.overviews = Counter((m.section.line, m.severity) for m in step.mentions if _sums_up(m))

    def read(self) -> None:
        # A summary or a mere id is placed last, when whatever describes its finding has been.
        ordered = sorted(self.step.mentions, key=lambda m: (m.strength, _vagueness(m)))
        for sure in (True, False):
            for mention in (m for m in ordered if sure == (m.strength is Strength.STRONG)):
                self._place(mention)
            self._join_alike()
        mentioned = [entry for entry in self.before if not entry.same_as]
        for entry in mentioned:
            closed_here = any(m.closes and not m.weak for m in entry.mentions)
            may_reopen = entry.raised_in < self.position and not closed_here
            for mention in entry.mentions:
                entry.apply_mention(mention, self.step.number, may_reopen)
            entry.told.dimension = entry.told.dimension or self.step.dimension
        for entry in mentioned:
            self._apply_outcomes(entry)
        self._count(mentioned)

    def _place(self, mention: Mention) -> None:
        entry = self.index.match(mention, self.position)
        if entry is None and (severity := self._raises(mention)):
            entry = self.index.add(Tracked(mention, severity, self.position))
            self.raised[severity] += 1
        if entry:
            self._attach(entry, mention)

    def _attach(self, entry: Tracked, mention: Mention) -> None:
        self._touch(entry)
        entry.mentions.append(mention)
        self.folded.placed.add(mention.source)
        self.index.register(entry, mention)

    def _touch(self, entry: Tracked) -> None:
        self.before.setdefault(entry, (entry.severity, entry.status) if entry.transitions else None)

    def _raises(self, mention: Mention) -> Severity | None:
        """The severity at which a mention that matches nothing raises a finding, if it does."""
        folded, severity = self.folded, mention.severity
        if self.step.is_report and mention.closes and not mention.weak:
            return severity or "P2"
        if severity is None or mention.strength is Strength.STRONG:
            return severity
        if mention.fate == "recurs" and mention.alias:
            # Carried over from another run, and in this one's totals.
            had = folded.ever[severity] + folded.missing[severity] + self.raised[severity]
            if self.step.floor[severity] > had:
                return severity
        if mention.closes or not (mention.wording or (mention.marked and not mention.narrated)):
            return None
        worse = [s for s in SEVERITIES if s <= severity]
        if mention.weak:
            alone = not any(folded.ever[s] or self.raised[s] for s in worse)
            alone &= bool(mention.wording) or not folded.missing[severity]
            uncounted = self.new_max is None or (mention.rated and not mention.narrated)
            return severity if mention.marked and alone and uncounted else None
        # Without counts, a table or a summary adds only as many as it lists beyond the details.
        most = self.overviews[mention.section.line, severity] if _sums_up(mention) else inf
        if self.raised[severity] < (self.new_max[severity] if self.new_max else most):
            return severity
        if not self.new_max and self._stands_apart(mention):
            return severity
        if mention.strength is Strength.POSSIBLE or severity == "P2":
            return None
        return None if any(folded.active[s] or self.raised[s] for s in worse) else severity

    def _stands_apart(self, row: Mention) -> bool:
        """Whether it is unlike all that are as severe. In a summary it needs an id of its own."""
        peers = (e for e in islice(self.before, _PAIRED_MAX) if e.severity == row.severity)
        is_listed = row.section.zone in ("findings", "neutral") or is_finding_id(row.alias or "")
        return row.form == "row" and is_listed and all(_differs(row, entry) for entry in peers)

    def _join_alike(self) -> None:
        """A new entry may be a row's finding as the narrative tells it, or an earlier one."""
        in_rows = [e for e in self.before if not any(m.narrated for m in e.mentions)][:_PAIRED_MAX]
        new = [e for e, known in self.before.items() if known is None and not e.same_as]
        narrated = [e for e in new if all(m.narrated for m in e.mentions)][:_PAIRED_MAX]
        pairs = [(entry, other) for entry in narrated for other in in_rows]
        for entry in new if self.position and not self.index.exact else ():
            near = self.index.sharing_words(entry.first.wording) if self._is_surplus(entry) else []
            near += self.index.holders(entry.first.alias)
            pairs += [(entry, earlier) for earlier in near if not earlier.mentions]
        scored = [(bool(other.mentions), _resemblance(e, other), e, other) for e, other in pairs]
        for _, score, entry, other in sorted(scored, key=lambda pair: pair[:2], reverse=True):
            if not (entry.same_as or other.same_as) and score >= self._needed(entry, other):
                entry.same_as = other
                self.raised[entry.severity] -= 1
                for mention in entry.mentions:
                    self._attach(other, mention)

    def _is_surplus(self, entry: Tracked) -> bool:
        return bool(self.new_max and self.raised[entry.severity] > self.new_max[entry.severity])

    def _needed(self, entry: Tracked, other: Tracked) -> float:
        """Less is needed where the counts say that there are too many, but never nothing."""
        if {m.narrated for m in entry.mentions} & {m.narrated for m in other.mentions}:
            return inf  # One list has them both.
        at, surplus = nearness(entry.told.place, other.told.place), self._is_surplus(entry)
        apart = entry.severity != other.severity
        if other.mentions:
            if (surplus or at == "same line") and not apart:
                return ANY if other.raised_in == self.position and not self.index.exact else ALIKE
            return ALIKE if self.new_max is None and not apart else 2 * ALIKE
        # With no count of what is new, trust an id that keeps its place.
        lasts = (surplus and not apart) or (at == "same line" and not self.step.stated.new)
        if lasts and other in self.index.holders(entry.first.alias):
            return ANY
        return (2 if apart or at == "other file" else 1) * ALIKE if surplus else inf

    def _apply_outcomes(self, entry: Tracked) -> None:
        known, number = self.before[entry], self.step.number
        # A row may repeat every id ever resolved, while it raises one of them again.
        is_open = known is not None and known[1] != "active" == entry.status
        for mention in entry.mentions:
            if (outcome := mention.outcome) is None or (is_open and outcome.closes):
                continue
            if not outcome.same_as:
                entry.survivor().apply_outcome(mention, outcome, number)
            elif not entry.same_as and (kept := self._original(entry, mention, outcome)):
                self._touch(kept)
                kept.absorb(entry, mention.source, number, outcome.reason)

    def _original(self, entry: Tracked, mention: Mention, said: Outcome) -> Tracked | None:
        """The finding of which a mention calls `entry` a duplicate."""
        holders = (e for e in reversed(self.index.holders(said.same_as)) if e is not entry)
        others = (e for e in holders if said.same_as_in in (None, e.transitions[0].iteration))
        return max(others, key=lambda other: other.likeness(mention.wording), default=None)

    def _count(self, mentioned: list[Tracked]) -> None:
        folded, stated, touched = self.folded, self.step.stated, no_counts()
        for entry in mentioned:
            known = self.before[entry]
            had = {entry.severity, *(m.severity for m in entry.mentions if m.rated and m.severity)}
            for severity in had | ({entry.transitions[0].severity} if known is None else set()):
                # An earlier finding that is closed here is none of those counted as new.
                touched[severity] += not (known and stated.new and entry.status != "active")
                folded.ever[severity] += known is None or severity == entry.severity != known[0]
        for entry, known in self.before.items():
            if known:
                folded.active[known[0]] -= known[1] == "active"
            folded.active[entry.severity] += entry.status == "active" and not entry.same_as
            entry.mentions = []
        short = {severity: self._shortfall(severity, touched[severity]) for severity in SEVERITIES}
        for s in SEVERITIES:
            # What the run counts as new and we read as said before is in its totals all the same.
            as_new = stated.new or (stated.total and stated.either)
            folded.ever[s] += max(0, min(touched[s], as_new[s]) - self.raised[s]) if as_new else 0
            short[s] = max(short[s], self.step.floor[s] - folded.ever[s] - folded.missing[s])
            folded.missing[s] = max(0, folded.missing[s] + short[s])
        if self.step.source and max(short.values()) > 0:
            folded.counted_at.append(self.step.source)
        unlisted = not mentioned and stated.unrated not in (0, sum(folded.active.values()))
        if unlisted and not (self.new_max or stated.total):
            folded.unrated.append(self.step)

    def _shortfall(self, severity: Severity, touched: int) -> int:
        """What the step counts and does not list; below zero if it lists what was missing."""
        folded, stated, raised = self.folded, self.step.stated, self.raised[severity]
        if self.new_max is None:
            return 0
        count = self.new_max[severity]
        if stated.new and raised > count:
            return count - raised
        if not stated.new and (self.step.running or stated.either == folded.active):
            # A total that is listed late covers what was missing. A smaller one does not.
            unlisted = max(0, count - max(folded.active[severity], touched))
            return max(unlisted - folded.missing[severity], -raised)
        return max(0, count - touched)


def _vagueness(mention: Mention) -> int:
    """A detail that leaves its severity to a summary must not be placed before that."""
    is_second = _sums_up(mention) or not (mention.weak or mention.severity)
    return is_second if mention.wording or mention.fate else 2


def _sums_up(mention: Mention) -> bool:
    zone = mention.section.zone
    return not mention.weak and (mention.form == "row" or zone in ("recap", "recheck"))


def _differs(row: Mention, entry: Tracked) -> bool:
    """A summary and a detailed item may tell a row's finding in other words."""
    if entry.first.form == "row" and row.alias and entry.aliases:
        return True
    alike, at = entry.likeness(row.wording), nearness(row.place, entry.told.place)
    if entry.first.section.zone != "recap" and (entry.first.form == "row" or entry.first.closes):
        return at.startswith("other") or (alike < ALIKE and at != "same line")
    return alike < ALIKE and at.startswith("other")


def _resemblance(entry: Tracked, other: Tracked) -> float:
    """Shared words, raised by each other sign that two entries are one finding."""
    a, b = entry.first, other.mentions[0] if other.mentions else other.first
    wholes = (f"{mention.wording} {mention.gist}" for mention in (a, b))
    words = max(other.likeness(a.wording), similarity(*wholes))
    near = {"same file": 0.25, "same line": 0.25, "other line": 0.1}
    return words + near.get(nearness(a.place, b.place), 0) * (words >= ALIKE / 2)
