"""One finding while a run is being read: what is known of it, and how that changes."""

from dataclasses import dataclass, field

from msgspec.structs import astuple

from loopledger.reducers.findings import Change, Finding, Severity, Standing, Transition, digest
from loopledger.reducers.review.reading.mention import Mention, Outcome, Place, Strength
from loopledger.reducers.review.reading.similarity import same_file, similarity, title_key
from loopledger.reducers.review.reading.vocabulary import id_key, shortened
from loopledger.reducers.review.withdrawals import withdrawn
from loopledger.reducers.sources import Source

_TITLES_MAX = 8


@dataclass(slots=True, eq=False)
class TrackedFinding:
    """`raised_in` is the step that raised it, and `mentions` its mentions in the step being read.

    `stated_in` is the last step that listed it or called it open.
    `same_as` is set once it proves to be another entry. `used_in` gives the iteration in which
    each of its ids was first used, by `id_key`.
    """

    first: Mention
    severity: Severity
    raised_in: int
    id: str
    stated_in: int = 0
    title: str = ""
    place: Place | None = None
    description: str = ""
    recommendation: str = ""
    dimension: str | None = None
    off_scale: str | None = None
    adjudicated: bool = False
    status: Standing = "active"
    same_as: "TrackedFinding | None" = None
    titles: list[str] = field(default_factory=list)
    aliases: dict[str, None] = field(default_factory=dict)
    used_in: dict[str, int | None] = field(default_factory=dict)
    absorbed: list["TrackedFinding"] = field(default_factory=list)
    mentions: list[Mention] = field(default_factory=list)
    sources: dict[Source, None] = field(default_factory=dict)
    transitions: list[Transition] = field(default_factory=list)

    def survivor(self) -> "TrackedFinding":
        entry = self
        while entry.same_as:
            entry.same_as = entry.same_as.same_as or entry.same_as  # Keeps long chains short.
            entry = entry.same_as
        return entry

    def holds(self, alias: str | None) -> bool:
        return alias is not None and id_key(alias) in self.used_in

    def similarity(self, wording: str) -> float:
        return max((similarity(wording, title) for title in self.titles), default=0.0)

    def attach(self, mention: Mention, number: int | None) -> None:
        """Take a mention as one of this finding, so that later ones can match through it."""
        self.mentions.append(mention)
        if mention.alias:
            self.aliases[mention.alias] = None
            self.used_in.setdefault(id_key(mention.alias), number)
        if mention.strength is not Strength.WEAK or mention is self.first:
            self.place = self.place or mention.place
            if mention.wording not in self.titles and len(self.titles) < _TITLES_MAX:
                self.titles.append(mention.wording)

    def apply_mention(self, mention: Mention, number: int | None, may_reopen: bool) -> None:
        """Raise, restate or refine the finding. Only a refinement can lower its severity."""
        self.adjudicated |= mention.adjudicated
        source = mention.source
        if not self.transitions:
            self.record("raised", source, number)
        elif mention.strength is Strength.WEAK and not (mention.refines or self._recurs(mention)):
            return
        self.sources[source] = None
        if may_reopen and self.status != "active" and not mention.closes:
            self.status = "active"
            self.record("reopened", source, number)
        if mention.refines and may_reopen:
            self._refine(mention, number)
        elif mention.severity and mention.severity < self.severity and self._rates(mention, number):
            self.rerate(mention.severity, source, number, "stated again, as worse")
        elif may_reopen and self._is_reworded(mention):
            self.record("refined", source, number)
        self._fill(mention)

    def apply_outcome(self, mention: Mention, outcome: Outcome, number: int | None) -> None:
        source, severity = mention.source, outcome.severity or mention.severity
        worse = outcome.kind == "worsened" and severity is not None and severity < self.severity
        if severity and (worse or outcome.kind == "rerated"):
            self.rerate(severity, source, number, outcome.reason)
        elif outcome.closes and self.status == "active":
            self.status = "resolved" if outcome.kind == "resolved" else "dismissed"
            self.record(self.status, source, number, outcome.reason)

    def rerate(self, severity: Severity, source: Source, number: int | None, why: str) -> None:
        if severity != self.severity:
            self.severity = severity
            self.record("rerated", source, number, why)

    def absorb(self, other: "TrackedFinding", source: Source, number: int | None, why: str) -> None:
        """Take over a finding that the run calls a duplicate of this one."""
        other.same_as = self
        self.titles += other.titles[: max(0, _TITLES_MAX - len(self.titles))]
        self.absorbed.append(other)
        # Copying only the smaller side keeps a long chain of merges linear.
        if len(other.used_in) > len(self.used_in):
            other.used_in.update(self.used_in)
            self.used_in = other.used_in
        else:
            self.used_in.update({k: n for k, n in other.used_in.items() if k not in self.used_in})
        if other.status == "active" and self.status != "active":
            self.status = "active"
            self.record("reopened", source, number, why)
        if other.status == "active":
            self.severity = min(self.severity, other.severity)
        step = withdrawn(other.transitions)
        if step and step.severity < self.severity and self.status != "resolved":
            # A blocker that the run withdrew must not drop out of the record as a duplicate.
            self.transitions.append(Transition("reopened", step.severity, source, number, why))
            change: Change = "rerated" if self.status == "active" else "dismissed"
            self.record(change, step.source, number, step.reason)
        self.record("merged", source, number, why)

    def record(self, change: Change, source: Source, number: int | None, why: str = "") -> None:
        self.transitions.append(Transition(change, self.severity, source, number, why))

    def _refine(self, mention: Mention, number: int | None) -> None:
        self.title = mention.title or self.title
        self.description = mention.description or self.description
        self.place = mention.place or self.place
        self.record("refined", mention.source, number)
        if mention.rated and mention.severity and not mention.off_scale:
            self.rerate(mention.severity, mention.source, number, f"refines {mention.refines}")

    def _rates(self, mention: Mention, number: int | None) -> bool:
        """The severity in an old id is out of date, but that in a new one is not."""
        return mention.rated or self.used_in.get(id_key(mention.alias or "")) == number

    def _recurs(self, mention: Mention) -> bool:
        """Even in passing, `F2 regressed` or `F2 is still open` undoes a resolution."""
        recurs = mention.outcome is not None and mention.outcome.kind == "recurs"
        return recurs and self.status == "resolved"

    def _is_reworded(self, mention: Mention) -> bool:
        if mention.narrated != self.first.narrated or mention.strength is not Strength.STRONG:
            return False
        said_before = mention is not self.mentions[0]
        return not said_before and title_key(mention.wording) != title_key(self.first.wording)

    def _fill(self, mention: Mention) -> None:
        self.title = self.title or mention.title
        self.description = self.description or mention.description
        self.recommendation = self.recommendation or mention.recommendation
        self.dimension = self.dimension or mention.dimension
        self.off_scale = self.off_scale or mention.off_scale
        known, given = self.place, mention.place
        if known and not known.line and given and given.line:
            is_better = mention.narrated != self.first.narrated or same_file(given, known)
            self.place = given if is_better else known

    def finding(self) -> Finding:
        title = self.title or shortened(self.description.partition(". ")[0])
        file, line, end = astuple(self.place) if self.place else (None, None, None)
        family = [self]
        for entry in family:
            family.extend(entry.absorbed)  # Grows until every duplicate is in it.
        return Finding(
            id=self.id,
            severity=self.severity,
            title=title or self.first.alias or "Untitled finding",
            file=file,
            line=line,
            end_line=end,
            status=self.status,
            sources=tuple(dict.fromkeys(source for e in family for source in e.sources)),
            aliases=tuple(dict.fromkeys(alias for e in family for alias in e.aliases)),
            description=self.description,
            recommendation=self.recommendation,
            dimension=self.dimension,
            rule=self.first.rule,
            snippet=self.first.snippet,
            original_severity=self.off_scale,
            content_hash=digest(file, line, title_key(title)),
            adjudicated=self.adjudicated,
            transitions=tuple(self.transitions),
        )
