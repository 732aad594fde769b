"""What every kind says about a run. Each extends `View` with its own facts."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import msgspec

from loopledger.reducers.history import History
from loopledger.reducers.sources import Packet, Source, SourceFile

Action = Literal["continue", "stop", "blocked", "recover", "pivot", "deep_pivot"]
Level = Literal["critical", "warning", "note"]
LEVELS: tuple[Level, ...] = ("critical", "warning", "note")


class Next(msgspec.Struct, frozen=True):
    """`reason` is a stable name for programs; `advice` is a sentence for whoever acts next."""

    action: Action
    reason: str
    blocked_by: tuple[str, ...] = ()
    advice: str = ""


class Flag(msgspec.Struct, frozen=True):
    """An audit entry. The message says what was claimed and what was found.

    Critical: the result is misstated or may be hidden. Warning: the record is broken or a rule
    was breached. Note: the record is untidy.
    """

    code: str
    level: Level
    message: str
    sources: tuple[Source, ...] = ()


class View(msgspec.Struct, frozen=True, kw_only=True):
    """A run, recomputed from its history."""

    run: str
    kind: str
    state: str
    iterations: int
    next: Next
    flags: tuple[Flag, ...] = ()

    def status(self) -> dict[str, Any]:
        """The `status --json` document. Subclasses add keys; structs may stand as values."""
        return {
            "run": self.run,
            "kind": self.kind,
            "state": self.state,
            "iterations": self.iterations,
            "next": self.next,
        }

    def headline(self) -> str:
        """The outcome in a few words, for a list of runs."""
        return self.next.reason

    def closing(self) -> dict[str, Any]:
        """What `close` reports beside its receipt."""
        return {}

    def in_doubt(self, reasons: tuple[str, ...]) -> Self:
        """This view, no longer reading as finished and whole, since its history is in question."""
        return self

    def compared_with(self, caught_up: "View", moved: Sequence["Lineage"], advice: str) -> Self:
        """This merge, knowing what it would be with the `moved` lineages as they stand now.

        `advice` says how to take them in.
        """
        return self

    def growing_logs(self, history: History) -> list[list[Packet]]:
        """Each series of imports in which the log should only grow."""
        return [history.packets]

    def lost_nothing(self, old: SourceFile, new: SourceFile) -> bool:
        """Whether a rewritten log has all the results that it had, as when it is saved anew."""
        return False


class Lineage(msgspec.Struct, frozen=True):
    """A leaf of a merge at its pinned version. `label` is short, and unique in the merge."""

    label: str
    view: View
    version: int
