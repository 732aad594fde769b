"""Checking a ledger's rows, alone or against a checkpoint; and checking a bundle."""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from loopledger.access.handle import Ledger, backend
from loopledger.ledger.errors import BadInput, CheckFailed, Damaged, Unavailable
from loopledger.ledger.events import APPROVAL, REDACTION, Event
from loopledger.ledger.verification import Verification, structural_problem
from loopledger.processes.workers import run_in_pool


def verify(
    ledger: Ledger,
    *,
    checkpoint: str | os.PathLike[str] | None = None,
    verifiers: str | Iterable[str] = (),
    progress: Callable[[int, int], None] | None = None,
) -> dict[str, Any]:
    """Check every row. Damage is a result, not an error: `ok` is false, and `problem` says why.

    With a checkpoint signed by one of `verifiers`, also find a cut tail or a rewritten chain.
    With `verifiers`, one of them must have signed or approved every redaction.
    """
    if checkpoint is not None or verifiers or verifiers == "":
        return _verify_against(ledger, checkpoint, verifiers)
    result = backend(ledger).verify(
        _counting(ledger, progress) if progress else None,
        partial(run_in_pool, backend(ledger).workers) if backend(ledger).workers > 1 else None,
    )
    return msgspec.structs.asdict(result)


def _counting(ledger: Ledger, progress: Callable[[int, int], None]) -> Callable[[int], None]:
    try:
        total = backend(ledger).chain.head()[0]
    except Unavailable:  # Verifying says what is wrong, and more exactly.
        total = 0
    return lambda done: progress(done, total)


def _verify_against(
    ledger: Ledger, checkpoint: str | os.PathLike[str] | None, verifiers: str | Iterable[str]
) -> dict[str, Any]:
    # Plain `verify` should not pay for loading the cryptography.
    from loopledger.ledger.proofs.merkle import Tree
    from loopledger.sharing.proofs import parse_verifiers, read_checkpoint, require_extension

    tree, head, signed, first_bad, problem = Tree(), None, None, None, None
    keys, met = list(map(str, parse_verifiers(verifiers))), backend(ledger).redactions()
    try:
        signed = None if checkpoint is None else read_checkpoint(checkpoint, keys)
        for _, head, _ in backend(ledger).sound_events(met):
            tree.append(bytes.fromhex(head))
        problem = structural_problem(backend(ledger).structural_fault())
        if signed and problem is None:
            require_extension(ledger, tree, signed)
        problem = problem or _unsigned(met.found, keys)
    except Damaged as error:
        first_bad, problem = tree.size + 1, str(error)
    except CheckFailed as error:
        # A root says that events differ, but not which; only a missing one can be named.
        same_ledger = signed and (
            not tree.size or signed.ledger_id == backend(ledger).chain.ledger_id()
        )
        cut = signed and same_ledger and tree.size < signed.size
        first_bad, problem = tree.size + 1 if cut else None, str(error)
    result = Verification(problem is None, tree.size, head, first_bad, problem, met.changed)
    return msgspec.structs.asdict(result) | {"checkpoint": signed and signed.describe()}


def _unsigned(recorded: Sequence[Event], keys: Sequence[str]) -> str | None:
    """Whoever can write could else change a payload under an old checkpoint."""
    from loopledger.ledger.proofs.acts import unsigned_redactions

    if not (unsigned := unsigned_redactions(recorded, keys)):
        return None
    first, seqs = unsigned[0], ",".join(map(str, sorted(event.seq for event in unsigned)))
    return (
        f"event {first.seq} redacted run {first.run!r}, and none of the verifier keys given signed "
        f"it. Whoever knows what was taken out can sign with `loopledger redact --approve {seqs}`"
    )


def verify_bundle(path: str | os.PathLike[str], verifiers: str | Iterable[str]) -> dict[str, Any]:
    """Check a bundle, with no ledger. `events` and `head` describe the part that was sound."""
    from loopledger.ledger.proofs import bundles, files
    from loopledger.sharing.proofs import parse_verifiers

    keys = parse_verifiers(verifiers)
    count, newest, signed, runs, problem = 0, (0, ""), None, [], None
    redacted, redactions = 0, []
    try:
        with files.naming(Path(path)), Path(path).open("rb") as file:
            reader = bundles.Reader(file, keys)
            signed, runs = reader.checkpoint.describe(), list(reader.heads.values())
            for proved in reader.events():
                count, newest = count + 1, max(newest, (proved.event.seq, proved.event.hash))
                redacted += proved.event.redacted
                redactions += [proved.event] if proved.event.type in (REDACTION, APPROVAL) else []
        problem = _unsigned(redactions, list(map(str, keys)))
    except CheckFailed as error:
        problem = str(error)
    result = Verification(problem is None, count, newest[1] or None, None, problem, redacted)
    return msgspec.structs.asdict(result) | {
        "checkpoint": signed,
        "runs": list(map(msgspec.structs.asdict, runs)),
    }


def verify_proof(
    path: str | os.PathLike[str],
    verifiers: str | Iterable[str],
    *,
    event_hash: str | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> dict[str, Any]:
    """Check, with no ledger, that a proof shows this event, or extends this earlier checkpoint."""
    from loopledger.sharing.proofs import check_consistency, check_inclusion

    try:
        if event_hash is not None and checkpoint is None:
            shown = check_inclusion(path, event_hash, verifiers)
        elif checkpoint is not None and event_hash is None:
            shown = check_consistency(path, checkpoint, verifiers)
        else:
            raise BadInput(
                "an inclusion proof is checked against an event's --hash, and a consistency proof "
                "against the earlier --checkpoint; give one of them"
            )
    except CheckFailed as error:
        return {"ok": False, "problem": str(error)}
    return {"ok": True, "problem": None} | shown
