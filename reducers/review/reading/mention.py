"""A mention: one place where a run speaks of a finding, in a row or in a narrative."""

from enum import IntEnum
from typing import Literal

import msgspec
from msgspec.structs import replace

from loopledger.reducers.findings import Severity
from loopledger.reducers.sources import Source


class Strength(IntEnum):
    """How surely a mention raises a finding, when it matches none that is known."""

    STRONG = 0  # Always.
    LIKELY = 1  # Unless the run's counts are met without it, and it would not change the verdict.
    POSSIBLE = 2  # Unless the run's counts are met without it.
    WEAK = 3  # Only to meet the run's counts.


class Place(msgspec.Struct, frozen=True):
    file: str
    line: int | None = None
    end_line: int | None = None


Zone = Literal["findings", "recheck", "recap", "neutral"]


class Setting(msgspec.Struct, frozen=True):
    """Where a mention stands: the `form` of its block, its section, its last line."""

    form: str
    zone: Zone
    topics: frozenset[str]
    section: int
    end: int


NOWHERE = Setting("json", "neutral", frozenset(), 0, 0)


class Outcome(msgspec.Struct, frozen=True):
    """What a mention says became of its finding.

    `same_as` is the id of the finding that it duplicates, as used in iteration `same_as_in`.
    `worsened` is a re-rating that counts only upward. `passed` is said of a check, which may be
    of a fix or of the finding's proof, so it withdraws nothing.
    """

    kind: Literal[
        "resolved", "dismissed", "rerated", "worsened", "merged", "recurs", "upheld", "passed"
    ]
    reason: str = ""
    severity: Severity | None = None
    same_as: str | None = None
    same_as_in: int | None = None

    @property
    def closes(self) -> bool:
        return self.kind in ("resolved", "dismissed")


class Mention(msgspec.Struct, frozen=True, kw_only=True):
    """Only one in a narrative has a `setting`. `rated` is false when only the id shows a severity.

    `off_scale` keeps a severity that was not written as P0, P1 or P2. `refines` is the id of
    the finding that this one rewrites, and a `carried` one says that it was raised before. A weak
    mention that is `marked` as a finding also raises one if the run gives no counts and would
    otherwise have none as severe; without a severity, it is a doubt. One that `remains` is in a
    list of what is still open.
    """

    source: Source
    strength: Strength
    setting: Setting | None = None
    number: str | None = None
    alias: str | None = None
    severity: Severity | None = None
    rated: bool = False
    marked: bool = False
    carried: bool = False
    remains: bool = False
    off_scale: str | None = None
    title: str = ""
    place: Place | None = None
    description: str = ""
    recommendation: str = ""
    dimension: str | None = None
    rule: str | None = None
    snippet: str | None = None
    refines: str | None = None
    adjudicated: bool = False
    outcome: Outcome | None = None

    @property
    def closes(self) -> bool:
        return self.outcome is not None and self.outcome.closes

    @property
    def narrated(self) -> bool:
        return self.setting is not None

    @property
    def wording(self) -> str:
        """The title or, where a row has only a claim, how that begins."""
        return self.title or self.description[:200]

    def withdrawing_nothing(self) -> "Mention":
        """For a failed iteration or a plan, which can raise a finding but clear none."""
        outcome = self.outcome
        rating = (outcome and outcome.severity) or (self.severity if self.refines else None)
        if rating:
            outcome = Outcome("worsened", "rated worse", rating)
        elif outcome and outcome.kind != "recurs":
            outcome = None
        strength = Strength.WEAK if self.closes else self.strength
        rated = self.rated and not self.refines
        return replace(self, outcome=outcome, strength=strength, rated=rated, adjudicated=False)
