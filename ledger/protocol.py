"""What the gateway needs from the loops, which they never import."""

from typing import Protocol, TypeVar

import msgspec

from loopledger.ledger.events import Entry, Event

State = TypeVar("State")


class Expectation(msgspec.Struct, frozen=True):
    """What a writer believes about a run. A wrong belief is refused."""

    version: int | None = None
    fence: int | None = None


class Rules(Protocol[State]):
    """Pure functions that decide what a run accepts."""

    def validate(self, state: State, entry: Entry) -> None:
        """Raise BadInput for a malformed entry. Runs on a whole batch before any rule does."""

    def repeats(self, state: State, entry: Entry) -> int | None:
        """The version of the event that this entry would be a retry of."""

    def decide(self, state: State, entry: Entry, expected: Expectation) -> None:
        """Raise Refused if a rule forbids the entry."""

    def evolve(self, state: State, event: Event) -> State:
        """Apply a recorded fact. May reuse `state`, which the caller gives up."""
