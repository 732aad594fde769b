"""Checking a ledger's rows, alone or against a checkpoint; and checking a bundle."""

import os
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from loopledger.access.handle import Ledger, backend
from loopledger.ledger.errors import BadInput, CheckFailed, Damaged, Unavailable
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
    """
    if checkpoint is not None:
        return _verify_against(ledger, checkpoint, verifiers)
    if verifiers:
        raise BadInput("a verifier key needs something signed: a checkpoint, bundle or proof")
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
    ledger: Ledger, checkpoint: str | os.PathLike[str], verifiers: str | Iterable[str]
) -> dict[str, Any]:
    # Plain `verify` should not pay for loading the cryptography.
    from loopledger.ledger.proofs.merkle import Tree
    from loopledger.sharing.proofs import read_checkpoint, require_extension

    tree, head, signed, first_bad, problem = Tree(), None, None, None, None
    try:
        signed = read_checkpoint(checkpoint, verifiers)
        for _, head, _ in backend(ledger).sound_events():
            tree.append(bytes.fromhex(head))
        problem = structural_problem(backend(ledger).structural_fault())
        if problem is None:
            require_extension(ledger, tree, signed)
    except Damaged as error:
        first_bad, problem = tree.size + 1, str(error)
    except CheckFailed as error:
        # A root says that events differ, but not which; only a missing one can be named.
        same_ledger = signed and (
            not tree.size or signed.ledger_id == backend(ledger).chain.ledger_id()
        )
        cut = signed and same_ledger and tree.size < signed.size
        first_bad, problem = tree.size + 1 if cut else None, str(error)
    result = Verification(problem is None, tree.size, head, first_bad, problem)
    return msgspec.structs.asdict(result) | {"checkpoint": signed and signed.describe()}


def verify_bundle(path: str | os.PathLike[str], verifiers: str | Iterable[str]) -> dict[str, Any]:
    """Check a bundle, with no ledger. `events` and `head` describe the part that was sound."""
    from loopledger.ledger.proofs import bundles, files
    from loopledger.sharing.proofs import parse_verifiers

    keys = parse_verifiers(verifiers)
    count, newest, signed, runs, problem = 0, (0, ""), None, [], None
    try:
        with files.naming(Path(path)), Path(path).open("rb") as file:
            reader = bundles.Reader(file, keys)
            signed, runs = reader.checkpoint.describe(), list(reader.heads.values())
            for proved in reader.events():
                count, newest = count + 1, max(newest, (proved.event.seq, proved.event.hash))
    except CheckFailed as error:
        problem = str(error)
    result = Verification(problem is None, count, newest[1] or None, None, problem)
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
