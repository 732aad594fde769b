"""A kind of run, and the types of its parts.

An agent starts a process for every append, which needs the rules alone. So a part is either a
function that imports what it needs when called, or a `Lazy` value.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeAlias

import msgspec
from typing_extensions import TypeVar

from loopledger.reducers.rules import EventRules

if TYPE_CHECKING:
    from loopledger.access.handle import Ledger
    from loopledger.driving.loops import Loop
    from loopledger.ledger.events import Entry
    from loopledger.projections.briefs import Brief
    from loopledger.projections.layouts import Layout
    from loopledger.reading.replay import Reading
    from loopledger.recording.setup import SetupNames
    from loopledger.reducers.formats import Found, Probe, Recognition
    from loopledger.reducers.generic import StateView
    from loopledger.reducers.history import History
    from loopledger.reducers.sources import Packet
    from loopledger.reducers.view import Lineage, View

T = TypeVar("T")
S = TypeVar("S", default=Any)
V = TypeVar("V", bound="View", default="StateView")
# A value, or a function that loads it.
Lazy: TypeAlias = T | Callable[[], T]


class Format(Generic[S]):
    """A file that `import` reads as a run: `files` is a glob for its name, in any case.

    `read` is a pure function from the file's text to a state, which `status` shows.
    """

    def __init__(self, files: str, read: Callable[[str], S]) -> None:
        self._files, self._read = files.casefold(), read

    def recognise(self, probe: Probe) -> Found | None:
        from loopledger.reducers.formats import Found

        return Found(False) if fnmatchcase(probe.name.casefold(), self._files) else None

    def reads(self, packet: Packet) -> bool:
        return fnmatchcase(packet.log.casefold(), self._files)

    def reader(self, kind: str) -> Reader[StateView]:
        from loopledger.reducers.generic import of_file

        return Reader(self, partial(of_file, kind, self._read), generic_layout)


class Reader(msgspec.Struct, Generic[V], frozen=True):
    """An input format in full. It may have a view and a layout other than its kind's.

    One of `last_resort` gets only the files that no other format of any kind takes.
    """

    recognition: Recognition
    view: Callable[[History], V]
    layout: Callable[[], Layout[V]]
    last_resort: bool = False


class Merger(msgspec.Struct, Generic[V], frozen=True):
    """`merge` takes the merge's own history, with its rulings. `check` may raise Refused."""

    merge: Callable[[History, Sequence[Lineage]], V]
    layout: Callable[[], Layout[V]]
    check: Callable[[Sequence[Lineage]], None] = lambda lineages: None


class Driver(msgspec.Struct, Generic[V], frozen=True):
    """What an agent is told before a step, and how `drive` takes its answer."""

    brief: Callable[[V], Brief]
    loop: Callable[[Ledger, Reading], Loop[V]]


class Observed(msgspec.Struct, frozen=True):
    """Events to store with a batch, and what its receipt gains once they are stored."""

    entries: Sequence[Entry] = ()
    facts: dict[str, Any] = {}
    warnings: Callable[[], list[str]] = list


class Observer(Protocol):
    """Looks at the world outside the ledger, while the writers' lock is free.

    `at_append` is called only for a run to which `at_start` gave a TIE event.
    """

    def at_start(self, ledger: Ledger, settings: Mapping[str, Any]) -> Observed: ...

    def at_append(self, ledger: Ledger, run: str, entries: Sequence[Entry]) -> Observed: ...


class Kind(Generic[S, V]):
    """A kind of run. It needs `rules`, to be started, or `formats`, to be imported.

    Without `view` and `layout`, a run is shown by the fields of its state. `setup` names the
    settings in answers and config files. `after_write` keeps files outside the ledger up to date,
    given a run's name and settings, and returns warnings. `needs_format_2` says whether a reader
    of format 1 would misread a run with these settings.
    """

    def __init__(
        self,
        name: str,
        *,
        rules: Lazy[EventRules[S]] | None = None,
        formats: Lazy[Sequence[Format[S] | Reader[Any]]] = (),
        view: Callable[[History], V] | None = None,
        layout: Lazy[Layout[V]] | None = None,
        driver: Lazy[Driver[V]] | None = None,
        merger: Lazy[Merger[Any]] | None = None,
        setup: Lazy[SetupNames] | None = None,
        observer: Callable[[], Observer] | None = None,
        after_write: Callable[[Ledger, str, dict[str, Any]], list[str]] | None = None,
        needs_format_2: Callable[[dict[str, Any]], bool] = lambda _: False,
    ) -> None:
        if not re.fullmatch("[a-z][a-z0-9-]*", name) or name == "merge":
            raise ValueError(f"{name!r} cannot name a kind; use a-z, 0-9 and dashes")
        if not (rules or formats):
            raise ValueError(f"the kind {name!r} needs rules or a format")
        if (view is None) != (layout is None):
            raise ValueError(f"the kind {name!r} needs both a view and its layout, or neither")
        self.name, self.observer, self.after_write = name, observer, after_write
        self._rules, self._formats, self._view, self._layout = rules, formats, view, layout
        self._driver, self._merger, self._setup = driver, merger, setup
        self.needs_format_2 = needs_format_2

    @cached_property
    def rules(self) -> EventRules[S] | None:
        return _loaded(self._rules)

    @cached_property
    def readers(self) -> list[Reader[Any]]:
        formats = _loaded(self._formats) or ()
        return [one.reader(self.name) if isinstance(one, Format) else one for one in formats]

    def view(self, history: History) -> V | StateView:
        """Of a live run."""
        from loopledger.reducers.generic import of_records

        if self._view:
            return self._view(history)
        assert self.rules is not None
        return of_records(self.name, self.rules, history)

    def layout(self) -> Layout[V] | Layout[StateView]:
        return _loaded(self._layout) or generic_layout()

    @cached_property
    def driver(self) -> Driver[V] | None:
        return _loaded(self._driver)

    @cached_property
    def merger(self) -> Merger[Any] | None:
        return _loaded(self._merger)

    @cached_property
    def setup(self) -> SetupNames | None:
        return _loaded(self._setup)


def generic_layout() -> Layout[StateView]:
    from loopledger.projections.layouts.generic import LAYOUT

    return LAYOUT


def _loaded(part: Lazy[T] | None) -> T | None:
    return part() if callable(part) else part
