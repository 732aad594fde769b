"""The handle that every function of the API takes."""

import os
import pwd
from typing import Self

from loopledger.access.backend import Backend
from loopledger.ledger.errors import BadInput
from loopledger.ledger.limits import LOCK_WAIT_SECONDS
from loopledger.ledger.stores import open_store
from loopledger.projections.text import printable


class Ledger:
    """A ledger folder or a `postgresql://` address. Nothing is opened or created until it is used.

    `location` defaults to $LOOPLEDGER, else the nearest `.loopledger/`; `actor`, the name
    recorded with each event, to $LOOPLEDGER_ACTOR, else the user's; `wait`, the seconds to wait
    for another writer, to $LOOPLEDGER_WAIT, else 30.

    With `workers` above 1, long listings, audits, reports and the like start that many processes.
    As with `multiprocessing`, the main script then needs an `if __name__ == "__main__"` guard.
    """

    def __init__(
        self,
        location: str | os.PathLike[str] | None = None,
        *,
        actor: str | None = None,
        wait: float | None = None,
        workers: int = 1,
    ) -> None:
        if type(workers) is not int or workers < 1:
            raise BadInput(f"the number of workers is a whole number, 1 or more, not {workers!r}")
        store = open_store(location, _default_wait() if wait is None else wait)
        actor = printable(actor or os.environ.get("LOOPLEDGER_ACTOR") or _user())
        self._backend = Backend(store, actor, workers)

    def close(self) -> None:
        """Release the connection. A later call opens it again."""
        self._backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Ledger({self._backend.label!r})"


def backend(ledger: Ledger) -> Backend:
    """The one way in for the rest of the package. It is a function, so that it is not API."""
    return ledger._backend  # noqa: SLF001


def _default_wait() -> float:
    given = os.environ.get("LOOPLEDGER_WAIT")
    if given and not given.replace(".", "", 1).isdecimal():
        raise BadInput(f"LOOPLEDGER_WAIT must be a number of seconds, not {given!r}")
    return float(given or LOCK_WAIT_SECONDS)


def _user() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # Containers often run under an id that has no name.
        return str(os.getuid())
