"""The events themselves, for people and for anyone's own reducer."""

import threading
from collections.abc import Iterator
from typing import Any

from loopledger.access.handle import Ledger, backend
from loopledger.ledger.chain import Chain
from loopledger.ledger.errors import BadInput, Damaged
from loopledger.ledger.events import FOREIGN, Event
from loopledger.ledger.proofs.foreign import layers
from loopledger.projections import trail
from loopledger.reading.replay import Replay

_POLL_SECONDS = 0.2


def log(
    ledger: Ledger,
    run: str | None = None,
    *,
    after: int = 0,
    follow: bool = False,
    stop: threading.Event | None = None,
) -> Iterator[dict[str, Any]]:
    """The events of one run or of the whole ledger, oldest first, from the `seq` after `after`.

    With `follow`, wait for new ones until `stop` is set. None is skipped or given twice.
    """
    chain = backend(ledger).chain
    if type(after) is not int or after < 0:
        raise BadInput(f"an event is given by its number, 0 or more, not {after!r}")
    try:
        replay = Replay(ledger)
    except Damaged as damage:
        return (_logged(event) for event in _before(damage, chain, run) if event.seq > after)
    if after > replay.at:
        raise BadInput(f"there is no event {after}; the ledger has events 1 to {replay.at}")
    name = None if run is None else replay.resolve(run)
    return map(_logged, _events(replay, chain, name, after, follow, stop or threading.Event()))


def _events(
    replay: Replay, chain: Chain, run: str | None, after: int, follow: bool, stop: threading.Event
) -> Iterator[Event]:
    if run is not None:
        yield from (event for event in replay.recorded(run) if event.seq > after)
        after = replay.at
    last = chain.event_at(after) if after else None
    if not after:
        for last in chain.events():
            yield last
    while True:
        for event in chain.events_after(last):
            last = event
            if run in (None, event.run):
                yield event
        if not follow or stop.wait(_POLL_SECONDS):
            return


def _before(damage: Damaged, chain: Chain, run: str | None) -> Iterator[Event]:
    """What can be read of a ledger whose end cannot. A run goes by its whole name here."""
    yield from (event for event in chain.events() if run in (None, event.run))
    raise damage


def _logged(event: Event) -> dict[str, Any]:
    if event.type != FOREIGN:
        return trail.entry(event)
    *_, original = layers(event)
    return trail.entry(event) | {"original": trail.entry(original)}
