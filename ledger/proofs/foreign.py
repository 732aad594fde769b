"""An event of another ledger, kept whole inside one of ours.

    type = "foreign"
    data = {"ledger":…,"run":…,"version":…,"head":…,"type":…,"signers":[…],"proof":…}
    body = the original's stored bytes

A run that is exported again is wrapped again: each ledger vouches only for its own layer.
"""

from collections.abc import Iterator

import msgspec
from blake3 import blake3
from msgspec.structs import replace

from loopledger.ledger import codec
from loopledger.ledger.errors import Damaged
from loopledger.ledger.events import FOREIGN, MERGE, Event, Merge, Pin
from loopledger.ledger.limits import RUN_NAME_BYTES_MAX

LAYERS_MAX = 16
_ID_CHARS = 12


class Foreign(msgspec.Struct, frozen=True):
    """`signers` are the verifier keys that accepted `proof`, the original's `.tlog-proof`.

    `head` is the version that the bundle brought the run up to.
    """

    ledger: str
    run: str
    version: int
    head: int
    type: str
    signers: tuple[str, ...]
    proof: str


decode = msgspec.json.Decoder(Foreign).decode


def qualified(ledger_id: str, run: str) -> str:
    """A run's name in other ledgers. One that would be too long keeps a digest and its end."""
    prefix, encoded = f"@{ledger_id[:_ID_CHARS]}", run.encode()
    if len(prefix) + 1 + len(encoded) <= RUN_NAME_BYTES_MAX:
        return f"{prefix}/{run}"
    prefix += f"~{blake3(encoded).hexdigest(16)}/"
    return prefix + encoded[len(prefix) - RUN_NAME_BYTES_MAX :].decode(errors="ignore")


def layers(event: Event) -> Iterator[Event]:
    """The event, then each one inside it, as its own ledger has it."""
    for _ in range(LAYERS_MAX + 1):
        yield event
        if event.type != FOREIGN:
            return
        event = codec.event_of(*codec.unseal_wrapped(event.body))
    raise Damaged(f"an event has passed through more than {LAYERS_MAX} ledgers")


def unwrap(event: Event) -> Event:
    """The original, with its hash, time and actor, at the place that it has in this ledger."""
    if event.type != FOREIGN:
        return event
    *_, original = layers(event)
    return replace(original, seq=event.seq, run=event.run, version=event.version)


def has_hash(event: Event, hash: str) -> bool:
    """Whether this is the event's hash here, or in a ledger that it came through."""
    return any(layer.hash == hash for layer in layers(event))


def local_name(event: Event, run: str) -> str:
    """The name here of a run that the original inside `event` speaks of."""
    *wrappers, _ = layers(event)
    for wrapper in reversed(wrappers):
        run = qualified(decode(wrapper.data).ledger, run)
    return run


def pins_in(event: Event) -> list[Pin]:
    """What the event pins, if it is or holds a merge, under the names that the runs have here."""
    original = unwrap(event)
    if original.type != MERGE:
        return []
    pins = msgspec.json.decode(original.data, type=Merge).lineages
    return [replace(pin, run=local_name(event, pin.run)) for pin in pins]
