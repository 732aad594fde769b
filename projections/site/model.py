"""What the pages are drawn from."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Protocol

import msgspec

from loopledger.ledger.events import Event
from loopledger.projections.finding_tables import set_aside
from loopledger.projections.layouts import Reading
from loopledger.projections.reviewers import credits_of
from loopledger.projections.site.page_index import PageIndex
from loopledger.reducers.findings import Counts, FindingsView, Verdict
from loopledger.reducers.review.merge import ReviewMerge
from loopledger.reducers.review.reviewers import Credits
from loopledger.reducers.sarif.view import ScanView
from loopledger.reducers.view import LEVELS, Level


class ChainStatus(msgspec.Struct, frozen=True):
    """The last event shown, and how far the chain was verified."""

    seq: int
    hash: str
    verified: int
    problem: str | None = None


class OverviewRow(msgspec.Struct, frozen=True, kw_only=True):
    """A run in the overview. `open` includes the `unlisted` findings, which are only counted.

    `cautions` says, in a few words each, why the result cannot be taken as it stands, and
    `rests_on` what was set aside, without which the verdict would be worse.
    """

    run: str
    kind: str
    state: str
    subject: str
    iterations: int
    headline: str
    verdict: Verdict | None
    claimed: Verdict | None
    cautions: tuple[str, ...]
    rests_on: tuple[str, ...]
    open: Counts | None
    unlisted: Counts | None
    flags: dict[Level, int]
    codes: tuple[str, ...]
    recorded_at: str
    retracted: bool
    credits: Credits


class SiteData(Protocol):
    """A ledger as it stood at one event."""

    @property
    def chain_status(self) -> ChainStatus: ...

    @property
    def whole(self) -> bool:
        """False if only some runs are shown, so that the trail of all events must not be."""

    @property
    def pairs(self) -> Sequence[tuple[str, str]]:
        """The runs whose `changes` a report holds. All pairs would be too many."""

    def names(self) -> Sequence[str]: ...

    def __contains__(self, run: object, /) -> bool: ...

    def reading(self, run: str) -> Reading: ...

    def row(self, run: str) -> OverviewRow: ...

    def rows(self) -> Sequence[OverviewRow]:
        """Of every run, by name."""

    def page_index(self, run: str) -> PageIndex: ...

    def events(self, seqs: Iterable[int]) -> list[Event]:
        """As they are stored."""

    def timeline(self, run: str) -> Sequence[int]:
        """The last `seq` of each of the run's batches, later ones included."""

    def changes(self, before: str, after: str) -> dict[str, Any]:
        """What `diff` says of two runs that have verdicts."""


def overview_row(reading: Reading) -> OverviewRow:
    view, history = reading.view, reading.history
    verdict = claimed = counts = unlisted = None
    if isinstance(view, FindingsView) and not view.fanned_out:
        verdict, counts, unlisted = view.verdict, view.outstanding, view.unitemised
        claimed = view.disputed_claim
    levels = Counter(flag.level for flag in view.flags)
    subjects = (getattr(view, name, "") for name in ("target", "topic", "question", "requirement"))
    return OverviewRow(
        run=view.run,
        kind="scan" if isinstance(view, ScanView) else view.kind,
        state=view.state,
        subject=next(filter(None, subjects), ""),
        iterations=view.iterations,
        headline=view.headline(),
        verdict=verdict,
        claimed=claimed,
        cautions=tuple(_cautions(reading)),
        rests_on=tuple(set_aside(view)) if isinstance(view, FindingsView) else (),
        open=counts,
        unlisted=unlisted,
        flags={level: levels[level] for level in LEVELS},
        codes=tuple(dict.fromkeys(flag.code for flag in view.flags)),
        recorded_at=history.events[-1].recorded_at,
        retracted=history.life.retracted,
        credits=credits_of(reading),
    )


def _cautions(reading: Reading) -> Iterator[str]:
    view = reading.view
    if isinstance(view, FindingsView):
        if view.doubts or not (view.complete or view.fanned_out):
            yield "may hide a blocker"
    elif (status := view.status()).get("doubts") or status.get("complete") is False:
        yield "incomplete"
    if reading.moved_on:
        is_worse = isinstance(view, ReviewMerge) and view.worsened
        yield f"{'stale: a lineage got worse' if is_worse else 'a lineage changed'} since the merge"
    if reading.history.life.retracted:
        yield "retracted"
