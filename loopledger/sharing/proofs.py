"""Keys, signed checkpoints and proofs. The two checkers need no ledger."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from loopledger.access.handle import Ledger, backend
from loopledger.ledger import events
from loopledger.ledger.errors import BadInput, CheckFailed, Damaged
from loopledger.ledger.proofs import checkpoints, files, foreign
from loopledger.ledger.proofs.checkpoints import Checkpoint
from loopledger.ledger.proofs.merkle import Tree
from loopledger.ledger.proofs.notes import Signer, Verifier

File = str | os.PathLike[str]
Verifiers = str | Iterable[str]


def keygen(name: str, *, out: File) -> str:
    """Write a new signing key, and return the verifier key that goes with it."""
    signer = Signer.generate(name)
    files.write_key(Path(out), signer)
    return str(signer.verifier)


def checkpoint(ledger: Ledger, *, key: File) -> str:
    """A signed note of the ledger's size and root. A damaged ledger is never signed."""
    return sign(ledger, files.read_key(Path(key)))[1].note


def prove(ledger: Ledger, seq: int, *, key: File) -> str:
    """A `.tlog-proof` that the event is in the ledger."""
    signer = files.read_key(Path(key))
    _require_event(ledger, seq)
    tree, signed = sign(ledger, signer)
    return checkpoints.inclusion_text(seq - 1, tree.prove_inclusion(seq - 1), signed)


def prove_consistency(ledger: Ledger, since: File, *, key: File, verifiers: Verifiers = ()) -> str:
    """A proof that the ledger still begins with all that an earlier checkpoint covers.

    That checkpoint is signed by `key`, or by one of `verifiers`.
    """
    signer = files.read_key(Path(key))
    old = read_checkpoint(since, [str(signer.verifier), *_listed(verifiers)])
    tree = sound_tree(ledger)
    require_extension(ledger, tree, old)
    signed = Checkpoint.sign(old.ledger_id, tree, signer)
    return checkpoints.consistency_text(old.size, tree.prove_consistency(old.size), signed)


def origin_proof(ledger: Ledger, seq: int) -> str:
    """The `.tlog-proof` that an event from a bundle came with, signed by its own ledger."""
    _require_event(ledger, seq)
    event = backend(ledger).chain.event_at(seq)
    if event is None or event.type != events.FOREIGN:
        raise BadInput(f"event {seq} did not come from a bundle; prove it with --key")
    return foreign.decode(event.data).proof


def check_inclusion(proof: File, event_hash: str, verifiers: Verifiers) -> dict[str, Any]:
    """The event's `seq`, and the checkpoint that a `.tlog-proof` puts it under. Or CheckFailed."""
    keys = parse_verifiers(verifiers)
    if not re.fullmatch("[0-9a-fA-F]{64}", event_hash):
        raise BadInput("an event's hash is 64 hex digits, as `loopledger log --json` shows it")
    with files.naming(Path(proof)):
        text = files.read_text(Path(proof))
        index, signed = checkpoints.open_inclusion(text, bytes.fromhex(event_hash), keys)
    return {"seq": index + 1, "checkpoint": signed.describe()}


def check_consistency(proof: File, since: File, verifiers: Verifiers) -> dict[str, Any]:
    """The checkpoint `since`, and the one that the proof shows to extend it. Or CheckFailed."""
    given = _listed(verifiers)
    old = read_checkpoint(since, given)
    with files.naming(Path(proof)):
        text = files.read_text(Path(proof))
        new = checkpoints.open_consistency(text, old, parse_verifiers(given))
    return {"since": old.describe(), "checkpoint": new.describe()}


def parse_verifiers(verifiers: Verifiers) -> list[Verifier]:
    if given := _listed(verifiers):
        return list(map(Verifier.parse, given))
    raise BadInput("say whose signature to trust with --verifier VKEY, as `keygen` printed it")


def read_checkpoint(path: File, verifiers: Verifiers) -> Checkpoint:
    keys = parse_verifiers(verifiers)
    with files.naming(Path(path)):
        signed = Checkpoint.open(checkpoints.note_in(files.read_text(Path(path))), keys)
        if not signed.size:
            raise BadInput("the checkpoint covers no event, so it shows nothing")
    return signed


def sign(ledger: Ledger, signer: Signer) -> tuple[Tree, Checkpoint]:
    tree = sound_tree(ledger)
    if not tree.size:
        raise BadInput("the ledger has no events yet, so there is nothing to sign")
    return tree, Checkpoint.sign(backend(ledger).chain.ledger_id(), tree, signer)


def sound_tree(ledger: Ledger) -> Tree:
    tree = Tree()
    try:
        for _, hash, _ in backend(ledger).sound_events():
            tree.append(bytes.fromhex(hash))
    except Damaged as error:
        raise CheckFailed(
            f"nothing was signed: event {tree.size + 1} is damaged: {error}"
        ) from None
    return tree


def require_extension(ledger: Ledger, tree: Tree, old: Checkpoint) -> None:
    """Raise CheckFailed unless the ledger begins with what the checkpoint covers."""
    if tree.size and (ours := backend(ledger).chain.ledger_id()) != old.ledger_id:
        raise CheckFailed(f"the checkpoint is of ledger {old.ledger_id}, and this one is {ours}")
    if tree.size < old.size:
        raise CheckFailed(
            f"the checkpoint covers {old.size} events and the ledger has {tree.size}: its tail "
            "was cut off, or this is an older copy"
        )
    if tree.root(old.size) != old.root:
        raise CheckFailed(
            f"the first {old.size} events are not those that the checkpoint covers: the ledger "
            "was rewritten, or is a fork"
        )


def _require_event(ledger: Ledger, seq: int) -> None:
    head = backend(ledger).chain.head()[0]
    if not 1 <= seq <= head:
        raise BadInput(f"there is no event {seq}; the ledger has events 1 to {head}")


def _listed(verifiers: Verifiers) -> list[str]:
    return [verifiers] if isinstance(verifiers, str) else list(verifiers)
