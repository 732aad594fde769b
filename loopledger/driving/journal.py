"""The driver's own events, and the lease on a run under which it writes them.

All that a driver knows is read back from these, so another can go on wherever it was cut off.
"""

import threading
import time
from collections.abc import Container
from typing import Any, Final, Literal

import msgspec

from loopledger.access.handle import Ledger, backend
from loopledger.ledger import events
from loopledger.ledger.errors import BadInput, Refused
from loopledger.ledger.events import ATTEMPT, Entry
from loopledger.ledger.masking import mask
from loopledger.ledger.protocol import Expectation
from loopledger.processes.commands import OUTPUT_BYTES_MAX, Capture, Finished
from loopledger.reading.replay import Reading, Replay
from loopledger.recording.live import entry_of, write
from loopledger.reducers.history import History

DRIVE: Final = "drive"
DRIVEN: Final = "driven"

FAILURES_MAX = 3
WATCH_SECONDS = 0.25
# The rules that say a run is no longer the driver's, and not that its records are wrong.
LOST = ("stale_fence", "run_paused", "run_closed")
_TAKEOVER = "taken over by a driver"
_STREAM_BYTES_MAX = 128 << 10

Outcome = Literal["accepted", "scanned", "rejected", "error", "timeout", "interrupted"]


class Attempt(msgspec.Struct, frozen=True):
    """Data of an ATTEMPT event. `failure` is false for a rejection that gets another try.

    `result` says what became of a step that was accepted, where its loop judges steps.
    """

    outcome: Outcome
    problem: str = ""
    failure: bool = False
    exit_code: int | None = None
    seconds: float | None = None
    result: str = ""


class Tally(msgspec.Struct):
    """The failures in a row, and the last attempt that ran to its end, with what it printed."""

    failures: int = 0
    last: Attempt | None = None
    printed: bytes = b""

    @property
    def is_retry(self) -> bool:
        return self.last is not None and self.last.outcome == "rejected" and not self.last.failure


def tally(history: History) -> Tally:
    """A person's `resume` begins afresh. A driver's does not."""
    counted = Tally()
    for event in history.current:
        if event.type == events.RESUME and event.fields().get("reason") != _TAKEOVER:
            counted = Tally()
        elif event.type == ATTEMPT:
            attempt = msgspec.json.decode(event.data, type=Attempt)
            if attempt.outcome != "interrupted":
                went_well = attempt.outcome in ("accepted", "scanned")
                failures = 0 if went_well else counted.failures + attempt.failure
                counted = Tally(failures, attempt, event.body)
    return counted


def fault_of(done: Finished, timeout: int | None, exits: Container[int] = (0,)) -> Attempt | None:
    """Why the process's output does not count, whatever it holds."""
    if done.ending == "stopped":
        return Attempt("interrupted")
    if done.ending == "timed_out":
        return Attempt("timeout", f"timed out after {timeout} s", True)
    if "stdout" in done.clipped:
        return Attempt("error", f"printed more than {OUTPUT_BYTES_MAX >> 20} MiB", True)
    if done.exit_code in exits:
        return None
    return Attempt("error", done.exit_summary(bytes_max=300), True)


def attempt_entry(attempt: Attempt, done: Finished | None) -> Entry:
    if done is None:
        return entry_of(ATTEMPT, attempt)
    # Masked before it is clipped, since half a key would not be known for one.
    body = b"".join(
        b"--- %s\n%s\n" % (name, Capture(_STREAM_BYTES_MAX, mask(stream)[0]).content())
        for name, stream in ((b"stdout", done.stdout), (b"stderr", done.stderr))
        if stream
    )
    timed = msgspec.structs.replace(
        attempt, exit_code=done.exit_code, seconds=round(done.seconds, 3)
    )
    return entry_of(ATTEMPT, timed, body)


def read(ledger: Ledger, run: str) -> Reading:
    with backend(ledger).gateway.locked():
        return Replay(ledger).read(run)


def read_live(ledger: Ledger, run: str) -> Reading:
    """Only a run that was started in this ledger is driven, never an import or a bundle's."""
    reading = read(ledger, run)
    history = reading.history
    if not history.events:
        raise BadInput(f"there is no run {run!r}. Give its whole name, or `loopledger start` it")
    if history.origin or history.life.kind is None:
        what = "a merge" if history.merge else "imported"
        raise BadInput(f"{run!r} is {what}; only a run that was started here can be driven")
    if history.life.retracted:
        raise BadInput(f"{run!r} is retracted; put it back with `loopledger retract --undo`")
    return reading


class Lease(threading.Event):
    """A run that was taken over. It reads as set once `stop` is, or once the run is lost."""

    def __init__(
        self, ledger: Ledger, run: str, facts: dict[str, Any], stop: threading.Event
    ) -> None:
        super().__init__()
        self.ledger, self.run, self._stop = ledger, run, stop
        entries = [entry_of(events.RESUME, {"reason": _TAKEOVER}), entry_of(DRIVE, facts)]
        self.fence: int = write(ledger, run, entries)["fence"]
        self._looked = time.monotonic()

    def is_set(self) -> bool:
        if time.monotonic() - self._looked >= WATCH_SECONDS:
            self._looked = time.monotonic()
            if self.lost():
                self.set()
        return super().is_set() or self._stop.is_set()

    def lost(self) -> Refused | None:
        """Why the run is no longer ours to write to."""
        with backend(self.ledger).gateway.locked():
            life = backend(self.ledger).state(self.run).life
        if life.fence != self.fence:
            return Refused("stale_fence", f"another writer has taken {self.run!r} over")
        if life.state != "running":
            return Refused(f"run_{life.state}", f"{self.run!r} was {life.state}")
        return None

    def is_fenced_out(self) -> bool:
        lost = self.lost()
        return lost is not None and lost.rule == "stale_fence"

    def write(self, entries: list[Entry], key: str | None = None) -> None:
        write(self.ledger, self.run, entries, key=key, expected=Expectation(fence=self.fence))
