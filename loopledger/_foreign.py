"""Turns a run that came in a bundle back into the history that its own ledger had.

Each event keeps its hash, time and actor, and takes the `seq`, run and version of its place here.
Merges and rulings also speak of other runs and events, so those references are translated.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

import msgspec
from msgspec.structs import replace

from ledger import events
from ledger.errors import Damaged
from ledger.events import Event, Pin
from ledger.proofs import foreign
from reducers import rulings
from reducers.findings import FindingsView
from reducers.history import History, Origin, gather
from reducers.sources import Source
from reducers.view import Flag, View

Recorded = Callable[[str], Iterator[Event]]


def foreign_history(run: str, own: Sequence[Event], recorded: Recorded) -> History:
    """`own` is the run's events as they are stored, and `recorded` gives any other run's."""
    places = _Places(recorded)
    lineages = sorted({pin.run for event in own for pin in foreign.pins_in(event)})
    related = [run, *lineages] if lineages else []
    history = gather(run, (_translated(event, places, related) for event in own))
    last = foreign.decode(next(e for e in reversed(own) if e.type == events.FOREIGN).data)
    origin = Origin(last.ledger, last.run, last.version, last.signers, last.version == last.head)
    # What was decided here outranks what a later bundle says.
    ours = [event.type for event in own if event.type in (events.RETRACT, events.REINSTATE)]
    retracted = ours[-1] == events.RETRACT if ours else history.life.retracted
    return replace(history, origin=origin, life=replace(history.life, retracted=retracted))


def with_origin_flags(view: View, history: History, is_head: bool = True) -> View:
    """Add what could mean that the origin's run has more in it than this copy has.

    A merge may pin a version in the middle of a bundle, which is no sign of a broken import.
    """
    if history.origin is None:
        return view
    flags = []
    refusals = (event for event in history.events if event.type == events.REFUSAL)
    if forks := tuple(Source.of(e) for e in refusals if e.fields()["rule"] == "origin_forked"):
        message = "a signed bundle with another history of this run was offered, and refused"
        flags.append(Flag("origin_forked", "critical", message, forks))
    if is_head and not history.origin.whole:
        message = "the import of its bundle did not finish; import it again"
        flags.append(Flag("import_unfinished", "critical", message))
    if isinstance(view, FindingsView):
        view = replace(view, doubts=(*view.doubts, *(flag.message for flag in flags)))
    return replace(view, flags=(*flags, *view.flags))


class _Places:
    """Where the events of other runs stand, here and in each ledger that they came through."""

    def __init__(self, recorded: Recorded) -> None:
        self._recorded = recorded
        self._layers = cache(self._read_layers)

    def _read_layers(self, run: str) -> list[list[Event]]:
        return [
            [replace(layer, data=b"", body=b"") for layer in foreign.layers(event)]
            for event in self._recorded(run)
        ]

    def pin(self, pin: Pin) -> Pin:
        # Events added on the way only ever push a version up.
        layers = self._layers(pin.run)
        for index in range(max(pin.version - 1, 0), len(layers)):
            if any(layer.hash == pin.hash for layer in layers[index]):
                return Pin(pin.run, layers[index][0].version, layers[index][-1].hash)
        raise Damaged(f"{pin.run!r} is not as a merge pinned it; run `loopledger verify`")

    def after(self, runs: Sequence[str], depth: int, seq: int) -> Iterator[int]:
        """The `seq` here of each run's first event that came after `seq`, `depth` ledgers back."""
        for run in runs:
            for layers in self._layers(run):
                if len(layers) > depth and layers[depth].seq > seq:
                    yield layers[0].seq
                    break


def _translated(stored: Event, places: _Places, related: Sequence[str]) -> Event:
    event = foreign.unwrap(stored)
    if stored.type != events.FOREIGN:
        return event
    if event.type == events.MERGE:
        merge = msgspec.json.decode(event.data, type=events.Merge)
        pins = list(map(places.pin, foreign.pins_in(stored)))
        return replace(event, data=msgspec.json.encode(replace(merge, lineages=pins)))
    if event.type == events.RULING:
        return replace(event, data=msgspec.json.encode(_ruling(stored, places, related)))
    return event


def _ruling(stored: Event, places: _Places, related: Sequence[str]) -> rulings.Ruling:
    """A ruling yields to what came after it, and must still if that reached this ledger first."""
    *wrappers, original = foreign.layers(stored)
    ruling = msgspec.json.decode(original.data, type=rulings.Ruling)
    made = ruling.origin or rulings.Origin(
        original.run, original.seq, original.hash, original.actor
    )
    seq = min([stored.seq, *(n - 1 for n in places.after(related, len(wrappers), made.seq))])
    cited = tuple(
        tuple(replace(one, run=foreign.local_name(stored, one.run)) for one in reports)
        for reports in ruling.findings
    )
    origin = replace(made, run=foreign.local_name(stored, made.run), seq=seq)
    return replace(ruling, findings=cited, origin=origin)
