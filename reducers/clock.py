"""Whether the ledger's clock only went forward. That can take the events of several runs to see."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import pairwise

from loopledger.reducers.history import History
from loopledger.reducers.sources import Source
from loopledger.reducers.view import Flag

# The clocks of a team's machines never quite agree.
_SKEW_MAX = timedelta(seconds=2)


class Clock:
    def __init__(self) -> None:
        self._batches: list[tuple[int, str, str, str]] = []

    def note(self, history: History) -> History:
        """Take in a run's times, unless they are another ledger's, and pass it on."""
        last = None
        for event in () if history.origin else history.events:
            if event.recorded_at != last:
                last = event.recorded_at
                self._batches.append((event.seq, last, event.run, event.hash))
        return history

    def flags(self) -> Iterator[tuple[str, Flag]]:
        """At most one for each run: its first event that is dated before the one before it."""
        flagged = set()
        for (before, then, *_), (seq, now, run, hash) in pairwise(sorted(self._batches)):
            if now < then and run not in flagged and not _is_skew(then, now):
                flagged.add(run)
                message = (
                    f"event {seq} is dated {now}, before event {before} at {then}: a writer's "
                    "clock was wrong or was set back. The order of events still holds"
                )
                source = Source(seq, None, None, run, hash)
                yield run, Flag("clock_went_back", "warning", message, (source,))


def _is_skew(then: str, now: str) -> bool:
    try:
        return datetime.fromisoformat(then) - datetime.fromisoformat(now) <= _SKEW_MAX
    except (ValueError, TypeError):
        return False
