"""What the gateway and the importer need from the loops, which they never import."""

from collections.abc import Callable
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


class Probe(msgspec.Struct, frozen=True):
    """A file met during an import. `named` says that the user pointed at this very file."""

    name: str
    folder: str
    named: bool
    head: Callable[[], bytes]


class Found(msgspec.Struct, frozen=True):
    """A loop's answer to a probe: this file is the log of a run.

    With `whole_folder` the run is every file in and below the log's folder. `beside` names
    more files, relative to that folder, that belong to the run where they exist.
    """

    whole_folder: bool
    beside: tuple[str, ...] = ()


Recogniser = Callable[[Probe], Found | None]
