"""The life of a run, the same for every loop: start, pause, resume, restart, close, retract."""

from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from loopledger.ledger import events
from loopledger.ledger.errors import Refused
from loopledger.ledger.events import Entry, Event, Start


class Life(msgspec.Struct, frozen=True):
    """`kind` is set only for a live run: the kind of an imported run is read from its files.

    The `settings` of an imported run are what its importer declared, such as a metric's direction.
    `extended` is the number of iterations granted to this generation beyond its settings.
    `foreign` counts the events of another ledger that the run holds; they never make it live.
    A `tied` run has something outside the ledger observed with each of its records.
    """

    state: Literal["absent", "running", "paused", "closed", "imported", "merged"] = "absent"
    kind: str | None = None
    settings: dict[str, Any] = {}
    origins: dict[str, str] = {}
    fence: int = 0
    generation: int = 1
    extended: int = 0
    retracted: bool = False
    foreign: int = 0
    tied: bool = False


def evolve(life: Life, event: Event) -> Life:
    match event.type:
        case events.START:
            start = msgspec.json.decode(event.data, type=Start)
            return Life("running", start.kind, start.settings, start.origins, fence=1)
        case events.PAUSE:
            return replace(life, state="paused")
        case events.RESUME:
            extended = life.extended + event.fields().get("extend", 0)
            return replace(life, state="running", fence=life.fence + 1, extended=extended)
        case events.RESTART:
            generation = life.generation + 1
            return replace(
                life, state="running", fence=life.fence + 1, generation=generation, extended=0
            )
        case events.CLOSE:
            return replace(life, state="closed")
        case events.RETRACT | events.REINSTATE:
            return replace(life, retracted=event.type == events.RETRACT)
        case events.IMPORT if life.state == "absent":
            return replace(life, state="imported")
        case events.SETTLE:
            return replace(life, settings=life.settings | event.fields())
        case events.MERGE:
            return replace(life, state="merged")
        case events.TIE:
            return replace(life, tied=True)
        case events.FOREIGN:
            return replace(life, state="imported", foreign=life.foreign + 1)
    return life


def decide(life: Life, entry: Entry, fence: int | None) -> None:
    """Refuse what the run's stage of life forbids."""
    if fence is not None and fence != life.fence:
        raise Refused(
            "stale_fence",
            f"fence {fence} is stale: the run is at fence {life.fence}, so another writer has "
            "taken over. Stop, or take the run back with `loopledger resume`",
        )
    if entry.type == events.START and life.state != "absent":
        raise Refused(
            "run_exists",
            f"a run of this name exists and is {life.state}. Choose another name, or go on "
            "with `loopledger resume` or `loopledger restart`",
        )
    if entry.type == events.FOREIGN and entry.fields().get("version") != life.foreign + 1:
        raise fork_refusal(entry)
    if life.state == "paused" and entry.type == events.RECORD:
        raise Refused("run_paused", "the run is paused. Go on with `loopledger resume`")
    if life.state == "closed" and _needs_open_run(entry):
        raise Refused(
            "run_closed",
            "the run is closed. Reopen it with `loopledger resume --extend N`, or begin a new "
            "generation with `loopledger restart`",
        )


def fork_refusal(entry: Entry) -> Refused:
    fields = entry.fields()
    return Refused(
        "origin_forked",
        f"the bundle and an earlier one disagree about run {fields.get('run')!r} at or after "
        f"version {fields.get('version')}: ledger {fields.get('ledger')} was rewritten, rolled "
        "back or copied. Ask its keeper why; a new ledger can take this bundle for comparison",
    )


def _needs_open_run(entry: Entry) -> bool:
    if entry.type == events.RESUME:
        return not entry.fields().get("extend")
    return entry.type in (events.RECORD, events.PAUSE, events.CLOSE)
