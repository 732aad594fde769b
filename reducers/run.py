"""The rules that the gateway applies: the shared life of a run, then its loop's own."""

from collections.abc import Callable
from typing import Any

import msgspec

from loopledger.ledger import events
from loopledger.ledger.errors import BadInput, Refused
from loopledger.ledger.events import Entry, Event
from loopledger.ledger.protocol import Expectation
from loopledger.reducers import lifecycle
from loopledger.reducers.lifecycle import Life
from loopledger.reducers.records import Note, is_note, parse
from loopledger.reducers.rules import EventRules, KindUnknown

_NOTE = msgspec.json.Decoder(Note)
_FILES = frozenset({events.IMPORT, events.FILE, events.SETTLE})
_REMARKS = frozenset(
    {events.START, events.RULING, events.RETRACT, events.REINSTATE, events.OBSERVATION}
) | {events.APPROVAL}
_JUDGED = frozenset({events.PAIR_ANSWER, events.PASSAGE_ANSWER, events.JUDGING})
_ACCEPTED = {
    "absent": _FILES | _JUDGED | {events.START, events.MERGE, events.RULING, events.FOREIGN},
    "imported": _FILES | _REMARKS | _JUDGED,
    "merged": _FILES | _REMARKS | _JUDGED | {events.MERGE},
    "foreign": _REMARKS | _JUDGED | {events.FOREIGN},
}


class RunState(msgspec.Struct):
    """`changed` is the version of the last event that was not a refusal or a redaction.

    `problem` says why the kind could not replay the run, which leaves `loop` unknown.
    """

    run: str
    life: Life = Life()
    loop: Any = None
    version: int = 0
    changed: int = 0
    problem: str | None = None


class RunRules:
    def __init__(self, rules_of: Callable[[str], EventRules[Any]]) -> None:
        self._rules_of = rules_of

    def validate(self, state: RunState, entry: Entry) -> None:
        life = state.life
        if life.state != "absent" and is_note(entry):
            parse(entry, _NOTE)
        elif life.kind is None:
            if entry.type not in _ACCEPTED["foreign" if life.foreign else life.state]:
                raise BadInput(_not_live(state))
        elif entry.type in _FILES or entry.type in (events.MERGE, events.FOREIGN):
            raise BadInput(f"{state.run!r} is a live run already; choose another name")
        elif state.problem and entry.type not in (*_REMARKS, events.RESTART):
            raise BadInput(f"{state.run!r} takes only notes here, since {state.problem}")
        elif entry.type == events.RECORD:
            self._rules_of(life.kind).validate(entry)

    def repeats(self, state: RunState, entry: Entry) -> int | None:
        if state.life.kind is None or state.problem or is_note(entry):
            return None
        return self._rules_of(state.life.kind).repeats(state.loop, entry)

    def decide(self, state: RunState, entry: Entry, expected: Expectation) -> None:
        lifecycle.decide(state.life, entry, expected.fence)
        # Refusals change no state, so they do not outdate what a writer has read.
        if expected.version is not None and not state.changed <= expected.version <= state.version:
            raise Refused(
                "stale_version",
                f"version {expected.version} was expected, but the run is at version "
                f"{state.version}. Read its status again, then retry",
            )
        if state.life.kind is not None and not state.problem and not is_note(entry):
            self._rules_of(state.life.kind).decide(state.loop, state.life, entry)

    def evolve(self, state: RunState, event: Event) -> RunState:
        state.version = event.version
        if event.type in (events.REFUSAL, events.REDACTION):
            return state
        state.changed = event.version
        state.life = life = lifecycle.evolve(state.life, event)
        if life.kind is None or is_note(event):
            return state
        if event.type in (events.START, events.RESTART):
            state.loop, state.problem = self._rules_of(life.kind).initial_state(life.settings), None
        elif not state.problem:
            state.loop = self._rules_of(life.kind).evolve(state.loop, event)
        return state

    def replay(self, state: RunState, event: Event) -> RunState:
        """`evolve` for an event that is stored already, whatever its kind makes of it now."""
        try:
            return self.evolve(state, event)
        except KindUnknown as error:
            state.problem = str(error)
            return state


def _not_live(state: RunState) -> str:
    if state.life.state == "absent":
        return f"there is no run {state.run!r}. Give its whole name, or `loopledger start` it"
    what = "a merge" if state.life.state == "merged" else "an imported run"
    return f"{state.run!r} is {what}, which takes notes and rulings but is not live"
