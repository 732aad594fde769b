"""One finding while its run is read: what is told of it, and what becomes of it."""

from dataclasses import dataclass, field
from typing import get_args

from msgspec.structs import astuple

from loopledger.reducers.findings import Change, Finding, Severity, Standing, Transition, digest
from loopledger.reducers.review.reading import vocabulary as parts
from loopledger.reducers.review.reading.bodies import joined
from loopledger.reducers.review.reading.mention import Mention, Outcome, Strength
from loopledger.reducers.review.reading.places import Nearness, nearness
from loopledger.reducers.review.withdrawals import withdrawn
from loopledger.reducers.sources import Source

TITLES_MAX = 8
_TOLD = ("title", "place", "gist", "description", "recommendation", "dimension", "off_scale")
_LEAVES: dict[Change, Standing] = {"resolved": "resolved", "dismissed": "dismissed"}
# From one shared word up to the very same title.
ANY, HINTED, ALIKE, CLOSE, CERTAIN, SAME = 0.01, 0.2, 0.35, 0.5, 0.8, 1.5


@dataclass(slots=True, eq=False)
class Tracked:
    """A finding while its run is read. `same_as` is set once it proves to be another entry.

    `raised_in` is the step that raised it. `mentions` are those of the step being read, and `told`
    has the best of all their fields.
    """

    first: Mention
    severity: Severity
    raised_in: int
    id: str = ""
    told: Mention = field(init=False)
    status: Standing = "active"
    same_as: "Tracked | None" = None
    titles: list[str] = field(default_factory=list)
    aliases: dict[str, None] = field(default_factory=dict)
    mentions: list[Mention] = field(default_factory=list)
    sources: dict[Source, None] = field(default_factory=dict)
    transitions: list[Transition] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.told = Mention(source=self.first.source, snippet=self.first.snippet)

    def survivor(self) -> "Tracked":
        entry = self
        while entry.same_as:
            entry.same_as = entry.same_as.same_as or entry.same_as  # Keeps long chains short.
            entry = entry.same_as
        return entry

    def likeness(self, wording: str) -> float:
        if wording and parts.title_key(wording) in map(parts.title_key, self.titles):
            return SAME
        return max((parts.similarity(wording, title) for title in self.titles), default=0.0)

    def fit(self, mention: Mention) -> tuple[int, float]:
        """Among findings of one title, the place decides, and then what is said of each."""
        at = get_args(Nearness).index(nearness(mention.place, self.told.place))
        return at, parts.similarity(mention.description, self.first.description)

    def apply_mention(self, mention: Mention, number: int | None, may_reopen: bool) -> None:
        """Raise, restate or refine the finding. Only a refinement can lower its severity."""
        self.told.adjudicated |= mention.adjudicated
        source, severity = mention.source, mention.severity or "P2"
        recurs = self.status != "active" and self._is_reopened_by(mention)
        details = mention.marked and not (mention.severity or may_reopen)
        if not self.transitions:
            self.record("raised", source, number)
        elif mention.weak and not (mention.refines or recurs or details):
            if (mention.reopens or mention.fate == "recurs") and self.status == "active":
                self.sources[source] = None  # It undoes a person's `resolve`.
            return
        self.sources[source] = None
        if may_reopen and self.status != "active":
            self.record("reopened", source, number)
        if mention.refines and may_reopen:
            if mention.place not in (None, self.told.place):
                self.told.snippet = mention.snippet
            for name in _TOLD[:4]:
                setattr(self.told, name, getattr(mention, name) or getattr(self.told, name))
            self.record("refined", source, number)
            if mention.rated and not mention.off_scale:
                self.rerate(severity, source, number, f"refines {mention.refines}")
        # The severity in an old id is out of date, but that in a new one is not.
        elif severity < self.severity and (mention.rated or severity not in self.severities):
            self.rerate(severity, source, number, "stated again, as worse")
            self.told.description = joined(mention.description, self.told.description)
        elif may_reopen and mention is self.mentions[0] and _rewords(mention, self.first):
            self.record("refined", source, number)
        self._add_fields(mention)

    def _add_fields(self, mention: Mention) -> None:
        """The first value stands, but each account adds to what is told."""
        told = self.told
        if mention.title and mention is not self.first:
            self._add_texts(mention.description, mention.recommendation)
        for name in _TOLD:
            setattr(told, name, getattr(told, name) or getattr(mention, name))
        if mention.place and mention.place.line and told.place and not told.place.line:
            told.place = mention.place

    def _add_texts(self, description: str, recommendation: str) -> None:
        self.told.description = joined(self.told.description, description)
        self.told.recommendation = joined(self.told.recommendation, recommendation)

    def _is_reopened_by(self, mention: Mention) -> bool:
        """Even in passing, `F2 regressed` undoes a resolution, as does a row's status of `open`."""
        said = mention.outcome.reason.lower() if mention.outcome and not mention.narrated else ""
        is_resolved = self.status == "resolved"
        is_open = mention.reopens or (is_resolved and said in ("open", "active"))
        is_open = is_open and not any(one.closes for one in self.mentions)
        return is_open or (is_resolved and mention.fate == "recurs")

    @property
    def severities(self) -> set[Severity]:
        return {step.severity for step in self.transitions}

    def apply_outcome(self, mention: Mention, outcome: Outcome, number: int | None) -> None:
        severity = outcome.severity or mention.severity or self.severity
        if outcome.kind == "rerated" or (outcome.kind == "worsened" and severity < self.severity):
            self.rerate(severity, mention.source, number, outcome.reason)
        elif outcome.kind in ("resolved", "dismissed") and self.status == "active":
            self.record(outcome.kind, mention.source, number, outcome.reason)

    def rerate(self, severity: Severity, source: Source, number: int | None, why: str) -> None:
        if severity != self.severity:
            self.severity = severity
            self.record("rerated", source, number, why)

    def absorb(self, other: "Tracked", source: Source, number: int | None, why: str) -> None:
        """Take over a finding that the run calls a duplicate of this one."""
        other.same_as, self.titles = self, (self.titles + other.titles)[:TITLES_MAX]
        at, told = other.told.place, other.told
        where = f" (`{at.file}{f':{at.line}' if at.line else ''}`)" if at else ""
        self._add_texts(
            f"Also: {told.wording}{where}\n{told.description}".strip(), told.recommendation
        )
        if other.status == "active":
            if self.status != "active":
                self.record("reopened", source, number, why)
            self.severity = min(self.severity, other.severity)
        step = withdrawn(other.transitions)
        if step and step.severity < self.severity and self.status != "resolved":
            # A blocker that the run withdrew must not drop out of the record as a duplicate.
            self.transitions.append(Transition("reopened", step.severity, source, number, why))
            change: Change = "rerated" if self.status == "active" else "dismissed"
            self.record(change, step.source, number, step.reason)
        self.record("merged", source, number, why)

    def record(self, change: Change, source: Source, number: int | None, why: str = "") -> None:
        self.status = "active" if change == "reopened" else _LEAVES.get(change, self.status)
        self.transitions.append(Transition(change, self.severity, source, number, why))

    def finding(self) -> Finding:
        title = self.told.title or parts.shortened(self.told.gist.partition(". ")[0])
        file, line, end = astuple(self.told.place) if self.told.place else (None, None, None)
        return Finding(
            id=self.id,
            severity=self.severity,
            title=title or self.first.alias or "Untitled finding",
            file=file,
            line=line,
            end_line=end,
            status=self.status,
            sources=tuple(self.sources),
            aliases=tuple(self.aliases),
            description=self.told.description,
            recommendation=self.told.recommendation,
            dimension=self.told.dimension,
            rule=self.first.rule,
            security_severity=self.first.score,
            snippet=self.told.snippet,
            original_severity=self.told.off_scale,
            content_hash=digest(file, line, parts.title_key(title)),
            adjudicated=self.told.adjudicated,
            transitions=tuple(self.transitions),
        )


def _rewords(mention: Mention, first: Mention) -> bool:
    alike = mention.strength is Strength.STRONG and mention.narrated == first.narrated
    return alike and parts.title_key(mention.wording) != parts.title_key(first.wording)
