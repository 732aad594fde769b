"""The modules that make a subpackage of `reducers` a loop. Each protocol is met by a module.

They are apart so that each command loads only what it needs: an append loads `rules` alone.
"""

from collections.abc import Sequence
from typing import Any, Protocol

from loopledger.ledger.events import Entry, Event
from loopledger.ledger.protocol import Found, Probe
from loopledger.reducers.history import History
from loopledger.reducers.lifecycle import Life
from loopledger.reducers.sources import Packet
from loopledger.reducers.view import Lineage, View


class Recognition(Protocol):
    """`reducers/<loop>/recognise.py`, for a loop whose files can be imported."""

    # The `kind` of the views that the loop makes.
    KIND: str

    def recognise(self, probe: Probe) -> Found | None:
        """Whether this file on disk is the log of one of the loop's runs."""

    def reads(self, packet: Packet) -> bool:
        """Whether these recorded files are the loop's. At most one loop may say yes."""


class LoopRules(Protocol):
    """`reducers/<loop>/rules.py`, for a loop that can be started.

    Notes, fences, pausing and closing are handled before these are called, and neither notes
    nor refusals reach them. A restart begins again from `initial_state`.
    """

    # A msgspec type that checks `start`'s settings and fills in their defaults.
    Settings: type
    # What the rules must remember. It is snapshotted, so it is a msgspec type, and small.
    State: type

    def initial_state(self, settings: dict[str, Any]) -> Any: ...

    def schema(self) -> dict[str, Any]:
        """JSON Schema of the records that `append` takes, notes included."""

    def validate(self, entry: Entry) -> None:
        """Raise BadInput, saying how to mend it, for a malformed record."""

    def repeats(self, state: Any, entry: Entry) -> int | None:
        """The version of the event that this entry would be a retry of."""

    def decide(self, state: Any, life: Life, entry: Entry) -> None:
        """Raise Refused if a rule forbids the entry, which may be of any event type."""

    def evolve(self, state: Any, event: Event) -> Any:
        """Apply a recorded fact, and never raise. May update `state` in place and return it."""


class Reader(Protocol):
    """`reducers/<loop>/view.py`."""

    def view(self, history: History) -> View:
        """Recompute a live or imported run. No content may make this raise."""


class Merger(Protocol):
    """`reducers/<kind>/merge`, for a kind whose runs can be merged."""

    def check(self, lineages: Sequence[Lineage]) -> None:
        """Raise Refused if these runs must not be merged."""

    def merge(self, history: History, lineages: Sequence[Lineage]) -> View:
        """The merged view, of kind `merge`. `history` is the merge's own, with its rulings."""
