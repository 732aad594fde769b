"""What a kind's rules are, and the short way to write them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, Protocol, TypeVar

import msgspec
from msgspec.inspect import StructType, type_info
from typing_extensions import TypeForm

from loopledger.ledger.errors import BadInput, LedgerError, Refused
from loopledger.ledger.events import RECORD, Entry, Event
from loopledger.reducers.lifecycle import Life
from loopledger.reducers.records import parse, schema_of

S = TypeVar("S")
R = TypeVar("R", bound=msgspec.Struct)
C = TypeVar("C", bound=msgspec.Struct)


class KindUnknown(BadInput):
    """The code of a kind is not installed, or does not load."""


class KindFailed(KindUnknown):
    """The code of an outside kind raised."""


class EventRules(Protocol[S]):
    """Met by each `rules.py`, and by `Rules`.

    Notes, fences, pausing and closing are handled before these are called, and neither notes
    nor refusals reach them. A restart begins again from `initial_state`.
    """

    @property
    def Settings(self) -> type[msgspec.Struct]:
        """Checks `start`'s settings and fills in their defaults."""

    @property
    def State(self) -> type[S]:
        """What the rules must remember. It is snapshotted, so it is a msgspec type, and small."""

    def initial_state(self, settings: dict[str, Any]) -> S: ...

    def schema(self) -> dict[str, Any]:
        """JSON Schema of the records that `append` takes, notes included."""

    def validate(self, entry: Entry) -> None:
        """Raise BadInput, saying how to correct it, for a malformed record."""

    def repeats(self, state: S, entry: Entry) -> int | None:
        """The version of the event that this entry would be a retry of."""

    def decide(self, state: S, life: Life, entry: Entry) -> None:
        """Raise Refused if a rule forbids the entry, which may be of any event type."""

    def evolve(self, state: S, event: Event) -> S:
        """Apply a recorded fact. May update `state` in place and return it."""


class _NoSettings(msgspec.Struct):
    pass


class Rules(Generic[S]):
    """The rules of a kind, as pure functions of its records.

    `records` is a tagged `msgspec.Struct`, or a union of them. `state` is a struct too. A run
    begins as `state()`, or as `initial(settings)`. `decide` raises Refused to turn a record away,
    and `evolve` returns the state after one that was taken.
    """

    def __init__(
        self,
        *,
        records: TypeForm[R],
        state: type[S],
        evolve: Callable[[S, R], S],
        decide: Callable[[S, R], None] | None = None,
        settings: type[C] | None = None,
        initial: Callable[[C], S] | None = None,
    ) -> None:
        self.Settings: type[msgspec.Struct] = settings or _NoSettings
        self.State, self._evolve, self._decide = state, evolve, decide
        self._decoder: msgspec.json.Decoder[R] = msgspec.json.Decoder(records)
        self._initial: Callable[[dict[str, Any]], S] = lambda given: (
            initial(msgspec.convert(given, settings)) if initial and settings else state()
        )
        if not isinstance(type_info(self.Settings), StructType):
            raise TypeError("`settings` must be a msgspec.Struct")
        if initial and not settings:
            raise TypeError("`initial` needs the type of its `settings`")
        try:
            self._schema = schema_of(records)
        except TypeError as error:
            advice = 'each record is a msgspec.Struct with a `tag` of its own, other than "note"'
            raise TypeError(f"{advice}: {error}") from None

    def initial_state(self, settings: dict[str, Any]) -> S:
        with outside_code("making the first state"):
            return self._initial(settings)

    def schema(self) -> dict[str, Any]:
        return self._schema

    def validate(self, entry: Entry) -> None:
        if "type" not in entry.fields():  # msgspec would let a lone struct do without.
            raise BadInput("a record needs a `type`. `loopledger schema KIND` lists the records")
        with outside_code("checking the record", BadInput):
            parse(entry, self._decoder)

    def repeats(self, state: S, entry: Entry) -> int | None:
        return None

    def decide(self, state: S, life: Life, entry: Entry) -> None:
        if self._decide and entry.type == RECORD:
            with outside_code("`decide`", Refused, BadInput):
                self._decide(state, self._decoder.decode(entry.data))

    def evolve(self, state: S, event: Event) -> S:
        if event.type != RECORD:
            return state
        with outside_code(f"`evolve` at version {event.version}"):
            after = self._evolve(state, self._decoder.decode(event.data))
            if not isinstance(after, self.State):
                raise TypeError(f"it returned {after!r:.60}, and not the state")
            return after


@contextmanager
def outside_code(doing: str, *allowed: type[LedgerError]) -> Iterator[None]:
    """A fault in one kind must not stop a listing of all runs."""
    try:
        yield
    except allowed:
        raise
    except (Exception, SystemExit) as error:
        raise KindFailed(f"the kind failed in {doing}: {type(error).__name__}: {error}") from error
