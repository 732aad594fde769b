"""A mention: one place where a run speaks of a finding, in a row or in a narrative."""

from enum import IntEnum
from typing import Literal

import msgspec
from msgspec.structs import replace

from loopledger.reducers.findings import Severity
from loopledger.reducers.review.reading.places import Place
from loopledger.reducers.review.reading.terms import Term
from loopledger.reducers.sources import Source

# `worsened` is a re-rating that counts only upward. `passed` is said of a check, which may be of a
# fix or of the finding's proof, so it withdraws nothing.
Fate = Literal[
    "dismissed", "resolved", "merged", "rerated", "worsened", "recurs", "upheld", "passed"
]


class Strength(IntEnum):
    """How surely a mention raises a finding, when it matches none that is known."""

    STRONG = 0  # Always.
    LIKELY = 1  # Unless the run's counts are met without it, and it would not change the verdict.
    POSSIBLE = 2  # Unless the run's counts are met without it.
    WEAK = 3  # Only to meet the run's counts.


class Outcome(msgspec.Struct, frozen=True):
    """`same_as` is the id of the finding that this one duplicates, from iteration `same_as_in`."""

    kind: Fate
    reason: str = ""
    severity: Severity | None = None
    same_as: str | None = None
    same_as_in: int | None = None

    @property
    def closes(self) -> bool:
        return self.kind in ("resolved", "dismissed")


class Section(msgspec.Struct, frozen=True):
    """`outcome` is what a heading such as `Resolved findings` says of each item below it.

    A section is `emptied` by "None.", and then only plainly marked items inherit its severity.
    `topics` are what its headings speak of: a `plan`, which closes nothing, the `past`, what was
    `carried` over, is `new` or may `remain`, or something `quiet`. `line` tells lists apart.
    `file` is that of the items that cite none.
    """

    zone: Literal["findings", "recheck", "recap", "neutral"] = "neutral"
    rating: Term | None = None
    outcome: Outcome | None = None
    emptied: bool = False
    topics: frozenset[str] = frozenset()
    line: int = 0
    file: str | None = None


class Mention(msgspec.Struct, kw_only=True):
    """`rated` is false when only the id shows a severity, and `off_scale` keeps one in words.

    `refines` is the id of the finding that this one rewrites. A weak mention that is `marked` as a
    finding raises one if the run would otherwise have none as severe; unrated, it is a doubt.
    One that `reopens` a closed finding does so even if it is weak.
    Mentions are matched by their `gist`, which is the `description` without labels or code.
    In a narrative it has the `form` and the `end` line of its block.
    """

    source: Source
    strength: Strength = Strength.WEAK
    number: str | None = None
    alias: str | None = None
    severity: Severity | None = None
    rated: bool = False
    marked: bool = False
    off_scale: str | None = None
    title: str = ""
    place: Place | None = None
    gist: str = ""
    description: str = ""
    recommendation: str = ""
    dimension: str | None = None
    rule: str | None = None
    score: float | None = None
    snippet: str | None = None
    refines: str | None = None
    adjudicated: bool = False
    reopens: bool = False
    outcome: Outcome | None = None
    form: str = ""
    end: int = 0
    section: Section = Section()

    @property
    def fate(self) -> Fate | None:
        return self.outcome.kind if self.outcome else None

    @property
    def closes(self) -> bool:
        return self.outcome is not None and self.outcome.closes

    @property
    def narrated(self) -> bool:
        return bool(self.form)

    @property
    def weak(self) -> bool:
        return self.strength is Strength.WEAK

    @property
    def wording(self) -> str:
        """The title or, where a row has only a claim, how that begins."""
        return self.title or self.gist[:200]

    def withdrawing_nothing(self) -> "Mention":
        """For a failed iteration or a plan, which can raise a finding but clear none."""
        outcome = self.outcome if self.fate == "recurs" else None
        if rating := (self.outcome and self.outcome.severity) or (self.refines and self.severity):
            outcome = Outcome("worsened", "rated worse", rating)
        strength = Strength.WEAK if self.closes else self.strength
        rated = self.rated and not (self.refines or self.fate == "rerated")
        return replace(self, outcome=outcome, strength=strength, rated=rated, adjudicated=False)
