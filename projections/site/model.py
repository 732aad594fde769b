"""What the pages are drawn from."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Protocol

import msgspec

from ledger.events import Event
from projections.site.catalogue import Catalogue
from reducers.findings import SEVERITIES, Counts, FindingsView, Verdict
from reducers.history import History
from reducers.view import LEVELS, Level, View


class Seal(msgspec.Struct, frozen=True):
    """The last event shown, and how far the chain was verified."""

    seq: int
    hash: str
    verified: int
    problem: str | None = None


class Row(msgspec.Struct, frozen=True, kw_only=True):
    """A run in the overview. `open` includes the findings that are counted but not listed."""

    run: str
    kind: str
    state: str
    subject: str
    iterations: int
    headline: str
    verdict: Verdict | None
    claimed: Verdict | None
    open: Counts | None
    flags: dict[Level, int]
    codes: tuple[str, ...]
    recorded_at: str
    retracted: bool


class Reading(Protocol):
    @property
    def history(self) -> History: ...

    @property
    def view(self) -> View: ...

    @property
    def moved_on(self) -> tuple[str, ...]: ...


class Library(Protocol):
    """A ledger as it stood at one event."""

    @property
    def seal(self) -> Seal: ...

    @property
    def whole(self) -> bool:
        """False if only some runs are shown, so that the trail of all events must not be."""

    def names(self) -> Sequence[str]: ...

    def __contains__(self, run: str) -> bool: ...

    def reading(self, run: str) -> Reading: ...

    def row(self, run: str) -> Row: ...

    def catalogue(self, run: str) -> Catalogue: ...

    def events(self, seqs: Iterable[int]) -> list[Event]:
        """As they are stored."""

    def timeline(self, run: str) -> Sequence[int]:
        """The `seq` of each of the run's events, later ones included."""


def row_of(reading: Reading) -> Row:
    view, history = reading.view, reading.history
    verdict = claimed = counts = None
    if isinstance(view, FindingsView):
        verdict, active = view.verdict, view.active
        claimed = view.claimed_verdict if view.claimed_verdict != verdict else None
        counts = {level: active[level] + view.unitemised[level] for level in SEVERITIES}
    levels = Counter(flag.level for flag in view.flags)
    subjects = (getattr(view, name, "") for name in ("target", "topic", "question", "requirement"))
    return Row(
        run=view.run,
        kind=view.kind,
        state=view.state,
        subject=next(filter(None, subjects), ""),
        iterations=view.iterations,
        headline=view.headline(),
        verdict=verdict,
        claimed=claimed,
        open=counts,
        flags={level: levels[level] for level in LEVELS},
        codes=tuple(dict.fromkeys(flag.code for flag in view.flags)),
        recorded_at=history.events[-1].recorded_at,
        retracted=history.life.retracted,
    )
