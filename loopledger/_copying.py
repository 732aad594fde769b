"""Copying a ledger to another store."""

import os
from collections.abc import Callable
from typing import Any

from ledger import verification
from ledger.errors import BadInput, Damaged
from loopledger._ledger import Ledger


def copy(
    ledger: Ledger,
    to: str | os.PathLike[str],
    *,
    progress: Callable[[int, int], None] | None = None,
) -> dict[str, Any]:
    """Copy every event, with identical hashes, to a new ledger or to an earlier copy.

    Writers may go on meanwhile. Of a damaged ledger, the whole batches before the damage are
    copied, and `problem` says what stopped it.
    """
    if not os.fspath(to):
        raise BadInput("name the ledger to copy to")
    next(ledger._store.scan(), None)  # A missing source must not leave an empty copy behind.
    with Ledger(to) as target, target._gateway.locked(create=True):
        before, problem = target._chain.head()[0], None
        try:
            sound = verification.sound_events(ledger._store)
            target._gateway.replicate(sound, lambda done: progress(done, 0) if progress else None)
        except Damaged as error:
            problem = str(error)
        events, head = target._chain.head()
    return {
        "ok": problem is None,
        "copied": events - before,
        "events": events,
        "head": head if events else None,
        "problem": problem,
    }
