"""Copying a ledger to another store."""

import os
from collections.abc import Callable
from itertools import chain, islice
from typing import Any

from loopledger.access.handle import Ledger, backend
from loopledger.ledger.errors import BadInput, Damaged, Unreadable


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
    sound = backend(ledger).sound_events()
    try:
        first = list(islice(sound, 1))  # A missing source must not leave an empty copy behind.
    except Damaged as error:
        return _result(0, 0, "", str(error))
    with Ledger(to) as target, backend(target).gateway.locked(create=True):
        before = backend(target).chain.head()[0]
        try:
            backend(target).gateway.replicate(
                backend(ledger).chain,
                chain(first, sound),
                lambda done: progress(done, 0) if progress else None,
            )
            problem = backend(ledger).structural_fault()
        except Unreadable:  # The target's: `sound` reports the source's as plain damage.
            raise
        except Damaged as error:
            problem = str(error)
        return _result(before, *backend(target).chain.head(), problem)


def _result(before: int, events: int, head: str, problem: str | None) -> dict[str, Any]:
    return {
        "ok": problem is None,
        "copied": events - before,
        "events": events,
        "head": head if events else None,
        "problem": problem,
    }
