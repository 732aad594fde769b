"""A run's ties and observations, read back from its events."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from loopledger.ledger import events
from loopledger.ledger.events import Event
from loopledger.reducers.code.model import Details, Observation, Snapshot, Tie

T = TypeVar("T")


class Look(NamedTuple):
    """An OBSERVATION event, decoded."""

    event: Event
    observation: Observation
    details: Details


class Recorded:
    """`looks` were taken with records, and `checks` on request. Each list is in order."""

    def __init__(self, recorded: Iterable[Event]) -> None:
        self.tie: Tie | None = None
        self.looks: list[Look] = []
        self.checks: list[Look] = []
        self._by_record: dict[int, Look] = {}
        for event in recorded:
            if event.type == events.TIE:
                self.tie = _decoded(event.data, Tie) or self.tie
            elif event.type == events.RESTART:
                self.looks, self.checks = [], []
            elif event.type == events.OBSERVATION:
                look = _look(event)
                (self.checks if look.observation.check else self.looks).append(look)
            # The events of one batch share their time.
            elif self.looks and self.looks[-1].event.recorded_at == event.recorded_at:
                self._by_record[event.seq] = self.looks[-1]
        self._seeing = [look for look in self.looks if look.observation.snapshot]

    def look_at(self, seq: int) -> Look | None:
        """The look that was taken with this record."""
        return self._by_record.get(seq)

    def snapshot_at(self, seq: float) -> Snapshot | None:
        """The code as it was last seen at this event."""
        count = bisect_right(self._seeing, seq, key=lambda look: look.event.seq)
        if count:
            return self._seeing[count - 1].observation.snapshot
        return self.tie.snapshot if self.tie else None

    def reviewed(self, seq: int, written: str) -> Iterator[str]:
        """The names of the file that a `filesReviewed` entry covers. None, if it is not there."""
        look = self.look_at(seq)
        path = look.details.reviewed.get(written, "") if look else ""
        if path is not None:
            yield written
        if path and self.tie:
            yield from (path, path.removeprefix(f"{self.tie.folder}/"), f"{self.tie.root}/{path}")


def _look(event: Event) -> Look:
    observation = _decoded(event.data, Observation) or Observation(problem="it cannot be read")
    details = _decoded(event.body or b"{}", Details)
    if details is None:
        observation = replace(observation, problem="its citations cannot be read")
    return Look(event, observation, details or Details())


def _decoded(data: bytes, type: type[T]) -> T | None:
    """A bundle's events are another ledger's word, and may be of any shape."""
    try:
        return msgspec.json.decode(data, type=type)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None
