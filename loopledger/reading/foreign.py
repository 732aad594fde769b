"""Turns a run that came in a bundle back into the history that its own ledger had.

Each event keeps its hash, time and actor, and takes the `seq`, run and version of its place here.
Merges and rulings also speak of other runs and events, so those references are translated.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache

import msgspec
from msgspec.structs import replace

from loopledger.ledger import events
from loopledger.ledger.errors import Damaged
from loopledger.ledger.events import Event, Pin
from loopledger.ledger.proofs import foreign
from loopledger.reducers import rulings
from loopledger.reducers.history import History, Origin, gather
from loopledger.reducers.passages import PassageAnswer
from loopledger.reducers.sources import Source
from loopledger.reducers.view import LEVELS, Flag, Lineage, Next, View

Recorded = Callable[[str], Iterator[Event]]
# When a ruling counts as made: a `seq` for each ledger, from this one back to its own.
Moment = tuple[int, ...]


def foreign_history(run: str, own: Sequence[Event], recorded: Recorded) -> History:
    """`own` is the run's events as they are stored, and `recorded` gives any other run's."""
    places = _Places(recorded)
    lineages = sorted({pin.run for event in own for pin in foreign.pins_in(event)})
    related = [run, *lineages] if lineages else []
    ruled = [event for event in own if foreign.unwrap(event).type == events.RULING]
    moments = {event.seq: places.moment(event, related) for event in ruled}
    history = gather(run, (_translated(event, places, moments) for event in own))
    life = replace(history.life, retracted=_is_retracted(own))
    current = _rulings_in_order(history.current, moments)
    return replace(history, origin=_origin(own), life=life, current=current)


def _rulings_in_order(current: Sequence[Event], moments: Mapping[int, Moment]) -> list[Event]:
    """Rulings that share a `seq` here apply as they are listed, so list them as they were made."""
    ruled = iter(sorted((e for e in current if e.seq in moments), key=lambda e: moments[e.seq]))
    return [next(ruled) if event.seq in moments else event for event in current]


def _origin(own: Sequence[Event]) -> Origin:
    by_depth: dict[int, list[foreign.Foreign]] = defaultdict(list)
    for event in own:
        *wrappers, _ = foreign.layers(event)
        for depth, wrapper in enumerate(wrappers):
            by_depth[depth].append(replace(foreign.decode(wrapper.data), proof=""))
    # Neither an older bundle nor forwarding makes up for the events that an import left out.
    whole = all(ones[-1].version >= max(one.head for one in ones) for ones in by_depth.values())
    signers = dict.fromkeys(signer for one in by_depth[0] for signer in one.signers)
    last = by_depth[0][-1]
    return Origin(last.ledger, last.run, last.version, tuple(signers), whole)


def _is_retracted(own: Sequence[Event]) -> bool:
    """What a ledger decided outranks what its later bundles say, also once it is forwarded."""
    nearest, retracted = foreign.LAYERS_MAX, False
    for event in own:
        *wrappers, original = foreign.layers(event)
        if original.type in (events.RETRACT, events.REINSTATE) and len(wrappers) <= nearest:
            nearest, retracted = len(wrappers), original.type == events.RETRACT
    return retracted


def with_origin_flags(view: View, history: History, lineages: Sequence[Lineage] = ()) -> View:
    """Add what could mean that the run, or a lineage of it, is not at home as it is here."""
    flags = [*_origin_flags(history)] + [
        replace(flag, message=f"{one.label}: {flag.message}")
        for one in lineages
        for flag in one.view.flags
        if flag.code in ("origin_forked", "import_unfinished")
    ]
    if critical := [flag for flag in flags if flag.level == "critical"]:
        advice = f"Do not rely on this copy: {critical[0].message}."
        view = view.in_doubt(tuple(flag.message for flag in critical))
        view = replace(view, next=Next("blocked", critical[0].code, advice=advice))
    ordered = sorted((*flags, *view.flags), key=lambda flag: LEVELS.index(flag.level))
    return replace(view, flags=tuple(ordered)) if flags else view


def _origin_flags(history: History) -> Iterator[Flag]:
    if history.origin is None:
        return
    refusals = (event for event in history.events if event.type == events.REFUSAL)
    if forks := tuple(Source.of(e) for e in refusals if e.fields()["rule"] == "origin_forked"):
        message = "a signed bundle with another history of this run was offered, and refused"
        yield Flag("origin_forked", "critical", message, forks)
    if not history.origin.whole:
        message = "the import of its bundle did not finish, here or on its way; import it again"
        yield Flag("import_unfinished", "critical", message)
    if len(history.origin.signers) > 1:
        first, *others = history.origin.signers
        message = (
            f"it came signed by {first}, and then by {', '.join(others)}. Check that the sender "
            "replaced its key"
        )
        yield Flag("signer_changed", "warning", message)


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
        raise Damaged(f"{pin.run!r} has changed since the merge; run `loopledger verify`")

    def moment(self, ruling: Event, related: Sequence[str]) -> Moment:
        """A ruling yields to what came after it, and must still if that reached a ledger first."""
        *wrappers, original = foreign.layers(ruling)
        seqs = [_made(original).seq]
        for depth, wrapper in reversed(list(enumerate(wrappers))):
            later = self._after(related, depth, seqs[0])
            seqs.insert(0, min([wrapper.seq, *(seq - 1 for seq in later)]))
        return tuple(seqs)

    def _after(self, runs: Sequence[str], depth: int, seq: int) -> Iterator[int]:
        """The `seq`, `depth` ledgers back, of each run's first event after its sender's `seq`."""
        for run in runs:
            for layers in self._layers(run):
                if len(layers) > depth + 1 and layers[depth + 1].seq > seq:
                    yield layers[depth].seq
                    break


def _translated(stored: Event, places: _Places, moments: Mapping[int, Moment]) -> Event:
    event = foreign.unwrap(stored)
    if stored.type != events.FOREIGN:
        return event
    if event.type == events.MERGE:
        merge = msgspec.json.decode(event.data, type=events.Merge)
        pins = list(map(places.pin, foreign.pins_in(stored)))
        return replace(event, data=msgspec.json.encode(replace(merge, lineages=pins)))
    if event.type == events.RULING:
        return replace(event, data=msgspec.json.encode(_ruling(stored, moments[stored.seq][0])))
    if event.type == events.PASSAGE_ANSWER:
        with suppress(msgspec.ValidationError):  # Then it is not read later either.
            answer = msgspec.json.decode(event.data, type=PassageAnswer)
            doubt = replace(answer.doubt, run=foreign.local_name(stored, answer.doubt.run))
            return replace(event, data=msgspec.json.encode(replace(answer, doubt=doubt)))
    return event


def _ruling(stored: Event, seq: int) -> rulings.Ruling:
    *_, original = foreign.layers(stored)
    ruling, made = msgspec.json.decode(original.data, type=rulings.Ruling), _made(original)
    cited = tuple(
        tuple(replace(one, run=foreign.local_name(stored, one.run)) for one in reports)
        for reports in ruling.findings
    )
    origin = replace(made, run=foreign.local_name(stored, made.run), seq=seq)
    doubts = tuple(replace(one, run=foreign.local_name(stored, one.run)) for one in ruling.doubts)
    return replace(ruling, findings=cited, origin=origin, doubts=doubts)


def _made(ruling: Event) -> rulings.Origin:
    taken_over = msgspec.json.decode(ruling.data, type=rulings.Ruling).origin
    return taken_over or rulings.Origin(ruling.run, ruling.seq, ruling.hash, ruling.actor)
