"""What is known of a research run, live or imported."""

from collections import Counter
from typing import Any, Literal, Self

import msgspec
from msgspec.structs import replace

from loopledger.reducers.claims.records import Verdict
from loopledger.reducers.history import History
from loopledger.reducers.sources import Packet, Source
from loopledger.reducers.view import View

VERDICTS: tuple[Verdict, ...] = ("Supported", "Partially supported", "Uncertain", "Unsupported")
UPHELD = VERDICTS[:2]
LOAD_BEARING, SURPRISING, CONTESTED = "load-bearing", "surprising", "contested-on-its-face"
SINGLE_SOURCE = "single-source"

Corroboration = Literal["corroborated", "single-origin", "single-source", "unstated"]
Grade = Literal["established", "active debate", "speculation"]
DimensionState = Literal["new", "open", "saturated", "dead-end"]


class RawSource(msgspec.Struct, frozen=True, kw_only=True):
    """A stored text. `origin` is the author, organisation or study, where one was declared."""

    name: str
    text: str
    source: Source
    url: str = ""
    title: str = ""
    published: str = ""
    kind: str | None = None
    origin: str = ""


class Citation(msgspec.Struct, frozen=True, kw_only=True):
    """A pointer and the stored lines behind it, numbered from `first`.

    Of a long passage, `lines` has a part that holds the quote, and `truncated` is set. With a
    `problem` the citation is no evidence.
    """

    pointer: str
    quote: str | None = None
    name: str | None = None
    first: int | None = None
    lines: tuple[str, ...] = ()
    truncated: bool = False
    source: Source | None = None
    problem: str | None = None


class Review(msgspec.Struct, frozen=True, kw_only=True):
    """A verdict as it was given."""

    verdict: Verdict
    citation: Citation
    source: Source
    confidence: str = ""
    basis: str | None = None
    reason: str = ""


class Claim(msgspec.Struct, frozen=True, kw_only=True):
    """`citations[0]` is what the claim rests on; the others corroborate it.

    `verdict` is recomputed: the last review's, unless missing evidence or an open conflict
    leaves it Uncertain. `review_for` says why the claim needs a review, had or not.
    """

    id: str
    text: str
    citations: tuple[Citation, ...]
    source: Source
    url: str = ""
    dimension: str = ""
    tags: tuple[str, ...] = ()
    round: int | None = None
    confidence: str = ""
    reviews: tuple[Review, ...] = ()
    verdict: Verdict | None = None
    kind: str | None = None
    corroboration: Corroboration = "unstated"
    grade: Grade = "speculation"
    review_for: tuple[str, ...] = ()
    in_dispute: bool = False

    @property
    def load_bearing(self) -> bool:
        return LOAD_BEARING in self.tags

    @property
    def queued(self) -> bool:
        return bool(self.review_for) and not self.reviews


class Conflict(msgspec.Struct, frozen=True, kw_only=True):
    """It stays `open` until a resolution is recorded and review upholds the side that it names."""

    id: str
    claims: tuple[str, ...]
    source: Source
    difference: str | None = None
    reason: str = ""
    stronger: str | None = None
    resolution: str = ""
    resolved_at: Source | None = None
    open: bool = True


class Dimension(msgspec.Struct, frozen=True):
    name: str
    state: DimensionState
    claims: int = 0


class Round(msgspec.Struct, frozen=True, kw_only=True):
    """What changed in a round, as it stood when the round ended. Claims are given by id."""

    number: int
    source: Source
    new_sources: int
    new_claims: tuple[str, ...]
    new_load_bearing: tuple[str, ...]
    new_dimensions: tuple[str, ...]
    verdicts: dict[str, Verdict]
    resolved: tuple[str, ...]
    contested: tuple[str, ...]


class ClaimsView(View, frozen=True, kw_only=True):
    """`iterations` counts finished rounds. `complete` is false when a row could not be read."""

    question: str
    date: str | None
    precision: str | None
    loop_cap: int | None
    stop_reason: Literal["saturation", "loop_cap"] | None
    complete: bool
    sources: tuple[RawSource, ...]
    claims: tuple[Claim, ...]
    conflicts: tuple[Conflict, ...]
    dimensions: tuple[Dimension, ...]
    rounds: tuple[Round, ...]
    open_questions: tuple[str, ...]

    @property
    def queue(self) -> list[Claim]:
        return review_queue(self.claims)

    @property
    def verdicts(self) -> dict[str, int]:
        counts: Counter[str] = Counter(claim.verdict or "Unreviewed" for claim in self.claims)
        return {verdict: counts[verdict] for verdict in (*VERDICTS, "Unreviewed")}

    def status(self) -> dict[str, Any]:
        return super().status() | {
            "question": self.question,
            "loop": max(self.iterations - 1, 0),
            "loop_cap": self.loop_cap,
            "stop_reason": self.stop_reason,
            "complete": self.complete,
            "sources": len(self.sources),
            "claims": len(self.claims),
            "verdicts": self.verdicts,
            "review_queue": [
                {"id": c.id, "claim": c.text, "pointer": c.citations[0].pointer}
                | {"reasons": c.review_for}
                for c in self.queue
            ],
            "contested": [claim.id for claim in self.claims if claim.in_dispute],
            "single_origin": [c.id for c in self.claims if c.corroboration == "single-origin"],
            "dangling": [c.id for c in self.claims if any(one.problem for one in c.citations)],
            "open_conflicts": [conflict.id for conflict in self.conflicts if conflict.open],
            "dimensions": self.dimensions,
            "open_questions": self.open_questions,
            "last_round": self.rounds[-1] if self.rounds else None,
        }

    def in_doubt(self, reasons: tuple[str, ...]) -> Self:
        return replace(self, complete=False)

    def growing_logs(self, history: History) -> list[list[Packet]]:
        """Review fills in a row's verdict, so the reader itself tells an edit from a rewrite."""
        return []

    def headline(self) -> str:
        return f"{self.verdicts['Supported']} of {len(self.claims)} supported"

    def closing(self) -> dict[str, Any]:
        return {"stop_reason": self.stop_reason, "unreviewed": [claim.id for claim in self.queue]}


def review_queue(claims: tuple[Claim, ...]) -> list[Claim]:
    """Load-bearing claims first, then in the order recorded."""
    return sorted((claim for claim in claims if claim.queued), key=lambda c: not c.load_bearing)


def tagged_kind(tags: tuple[str, ...]) -> str | None:
    return next((tag for tag in ("secondary", "primary") if tag in tags), None)
