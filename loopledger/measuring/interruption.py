"""Records that a measurement was cut off. Replay alone could not tell it from one under way."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from loopledger.access.handle import Ledger, backend
from loopledger.ledger.errors import LedgerError
from loopledger.recording.live import entry_of, write
from loopledger.reducers.experiment.records import INTERRUPTED, Interrupted

# Its input closes when we die, however that happens, and it then runs this module.
_WATCHDOG = 'read -r _; exec "$@"'


@contextmanager
def watching(ledger: Ledger, run: str, started: int) -> Iterator[None]:
    """Around the work of the MEASURING event of version `started`, up to its result."""
    place = backend(ledger).label
    if not Path(place).is_absolute():  # The label of a database lacks its password.
        place = os.environ.get("LOOPLEDGER") or place
    start = backend(ledger).chain.event(run, started)
    recorder = [sys.executable, "-P", "-m", __name__, run, str(started), start.hash]
    with subprocess.Popen(
        ["/bin/sh", "-c", _WATCHDOG, "sh", *recorder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"LOOPLEDGER": place},
        start_new_session=True,
    ) as watchdog:
        try:
            yield
        except BaseException:
            _record(ledger, run, started, start.hash)
            raise
        finally:
            watchdog.kill()


def _record(ledger: Ledger, run: str, started: int, hash: str) -> None:
    """Only if that very measurement is still pending. A failure must not hide the first cause."""
    with suppress(LedgerError), backend(ledger).gateway.locked():
        pending = getattr(backend(ledger).state(run).loop, "pending", None)
        if (
            pending
            and pending.version == started
            and backend(ledger).chain.event(run, started).hash == hash
        ):
            write(ledger, run, [entry_of(INTERRUPTED, Interrupted(started))])


if __name__ == "__main__":
    with Ledger() as opened:
        _record(opened, sys.argv[1], int(sys.argv[2]), sys.argv[3])
