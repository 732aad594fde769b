"""Signed acts: a ruling, a restart or a redaction that a key stands behind.

    body = signed note of: "loopledger/act@v1\\n" verifier key "\\n" digest "\\n"
    digest = BLAKE3 of the JSON array [prev, run, type, recorded_at, actor, BLAKE3(data)]

`prev` ties the signature to one place in one ledger, and the data to its findings or its changed
events. So it cannot be moved, or used twice.
"""

from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial

import msgspec
from blake3 import blake3

from loopledger.ledger.errors import BadInput, CheckFailed
from loopledger.ledger.events import APPROVAL, REDACTION, Approval, Event, Redaction
from loopledger.ledger.gateway import Sign
from loopledger.ledger.proofs import ACT_MAGIC, foreign
from loopledger.ledger.proofs.notes import Signer, Verifier, open_note


def signing_with(signer: Signer) -> Sign:
    return partial(_signature, signer)


def _signature(signer: Signer, event: Event) -> bytes:
    return signer.sign(_statement(event, signer.verifier)).encode()


def _statement(event: Event, verifier: Verifier) -> str:
    place = event.prev, event.run, event.type, event.recorded_at, event.actor
    digest = blake3(msgspec.json.encode([*place, blake3(event.data).hexdigest()])).hexdigest()
    return f"{ACT_MAGIC.decode()}{verifier}\n{digest}\n"


def signer_of(event: Event) -> str | None:
    """The verifier key whose signature holds for an event, as its own ledger has it."""
    with suppress(BadInput, CheckFailed, UnicodeDecodeError):
        if event.body.startswith(ACT_MAGIC):
            note = event.body.decode()
            verifier = Verifier.parse(note.split("\n", 2)[1])
            if open_note(note, [verifier]).text == _statement(event, verifier):
                return str(verifier)
    return None


def signers(recorded: Sequence[Event], trusted: Collection[str]) -> dict[str, str]:
    """The key behind each signed event of a run, by the event's hash in its own ledger.

    A redaction breaks the signature of an event that it changes, and says whose it was. That is
    believed if the same key, or a trusted one, signed the redaction.
    """
    found: dict[str, str] = {}
    reported: dict[str, str] = {}
    for event in reversed(recorded):
        *_, original = layers = list(foreign.layers(event))
        earlier = (reported[layer.hash] for layer in layers if layer.hash in reported)
        if key := signer_of(original) or next(earlier, None):
            found[original.hash] = key
            for change in Redaction.of(original).changes if original.type == REDACTION else ():
                if change.signer and (key in trusted or key == change.signer):
                    reported[change.hash] = change.signer
    return found


def unsigned_redactions(recorded: Sequence[Event], trusted: Collection[str]) -> list[Event]:
    """Those that no trusted key signed, or approved later.

    An approval makes nothing else signed: who had signed an event is the redaction's own word.
    """
    signed = {hash for hash, key in signers(recorded, trusted).items() if key in trusted}
    originals, approved = list(map(foreign.unwrap, recorded)), set()
    for event in originals:
        if event.type == APPROVAL and event.hash in signed:
            with suppress(msgspec.DecodeError):
                approved.update(msgspec.json.decode(event.data, type=Approval).redactions)
    signed |= approved
    return [event for event in originals if event.type == REDACTION and event.hash not in signed]
