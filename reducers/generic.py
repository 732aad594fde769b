"""The views that any kind gets: its state as it stands, or why that cannot be shown."""

from collections.abc import Callable
from typing import Any, TypeVar

import msgspec

from loopledger.ledger.errors import BadInput
from loopledger.ledger.events import RECORD
from loopledger.reducers.history import History
from loopledger.reducers.records import is_note
from loopledger.reducers.rules import EventRules, KindFailed, KindUnknown, outside_code
from loopledger.reducers.sources import Source
from loopledger.reducers.view import Flag, Next, View

S = TypeVar("S")

_HEADLINE_FACTS_MAX = 4
_SPECS = {int: "d", float: ".10g"}
# Keys of `status` that the ledger sets, or reads a meaning into.
_TAKEN = {"run", "kind", "state", "iterations", "next", "settings", "version", "fence"}
_TAKEN |= {"generation", "origin", "retracted", "unitemised", "claimed_verdict", "disputed_claim"}


class StateView(View, frozen=True, kw_only=True):
    """`facts` are the fields of a kind's state, less those whose names start with `_`."""

    facts: dict[str, Any]
    settings: dict[str, Any]

    def status(self) -> dict[str, Any]:
        return super().status() | {"settings": self.settings} | self.facts

    def headline(self) -> str:
        numbers = [f"{k} {v:{_SPECS[type(v)]}}" for k, v in self.facts.items() if type(v) in _SPECS]
        return ", ".join(numbers[:_HEADLINE_FACTS_MAX]) or super().headline()


class UnreadView(StateView, frozen=True, kw_only=True):
    """A run whose kind is missing or failed. It passes no gate."""


def of_records(kind: str, rules: EventRules[S], history: History) -> StateView:
    state = rules.initial_state(history.life.settings)
    for event in history.current:
        if event.type == RECORD and not is_note(event):
            state = rules.evolve(state, event)
    return StateView(facts=_facts(state), **_basics(kind, history))


def of_file(kind: str, read: Callable[[str], object], history: History) -> StateView:
    packet = history.packets[-1]
    with outside_code(f"reading {packet.log}"):
        state = read(packet.files[packet.log].content.decode("utf-8-sig"))
    return StateView(facts=_facts(state), **_basics(kind, history))


def unread(kind: str, history: History, problem: KindUnknown) -> UnreadView:
    flag = Flag("kind_unknown", "warning", str(problem), (Source.of(history.events[0]),))
    if isinstance(problem, KindFailed):
        flag = Flag("kind_failed", "warning", flag.message, flag.sources)
    blocked = Next("blocked", flag.code, advice=f"This run cannot be read: {problem}")
    basics: dict[str, Any] = _basics(kind, history) | {"next": blocked}
    return UnreadView(facts={}, flags=(flag,), **basics)


def _basics(kind: str, history: History) -> dict[str, Any]:
    life = history.life
    steps = {"running": Next("continue", "running"), "paused": Next("blocked", "paused")}
    return {
        "run": history.run,
        "kind": kind,
        "state": life.state,
        "iterations": sum(e.type == RECORD and not is_note(e) for e in history.current),
        "next": steps.get(life.state, Next("stop", life.state)),
        "settings": life.settings if life.kind else {},
    }


def _facts(state: object) -> dict[str, Any]:
    with outside_code("showing the state"):
        # Sorted sets, so that the same events give the same bytes.
        fields = msgspec.to_builtins(state, str_keys=True, order="deterministic")
        msgspec.json.decode(msgspec.json.encode(fields))  # Fail here, and not in a listing.
        if taken := sorted(_TAKEN.intersection(fields)):
            raise BadInput(f"the ledger uses the name {taken[0]!r} itself; rename that field")
        return {name: value for name, value in fields.items() if not name.startswith("_")}
