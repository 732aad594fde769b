"""Runs a user's commands, and keeps what they printed for the body of an event."""

import threading
from collections.abc import Mapping

from loopledger.access.handle import Ledger
from loopledger.ledger.masking import mask
from loopledger.processes import commands

RECORDED_OUTPUT_BYTES_MAX = 128 << 10


class Transcript:
    def __init__(
        self, ledger: Ledger, folder: str | None, seconds: float, stop: threading.Event | None
    ) -> None:
        self.content = b""
        self.masked = 0
        self._folder, self._seconds, self._stop = folder, seconds, stop
        self._withheld = commands.secrets_of(ledger)

    def run(
        self, command: str, title: str, env: Mapping[str, str] | None = None
    ) -> commands.Finished:
        done = commands.run(
            command,
            timeout_seconds=self._seconds,
            cwd=self._folder,
            # Python would run stale bytecode after an edit of equal size in the same second.
            env={"PYTHONDONTWRITEBYTECODE": "1", **(env or {})},
            withheld=self._withheld,
            stop=self._stop,
        )
        for name, stream in (("stdout", done.stdout), ("stderr", done.stderr)):
            # Masked first: half a credential at the cut would no longer have its shape.
            whole, masked = mask(stream)
            self.masked += masked
            if content := commands.Capture(RECORDED_OUTPUT_BYTES_MAX, whole).content():
                heading = f"--- {title}, {name}\n".encode()
                self.content += heading + content.removesuffix(b"\n") + b"\n"
        return done

    def problem(self, done: commands.Finished) -> str | None:
        """Why a command failed, as the rest of a sentence about it."""
        if done.ending == "timed_out":
            return f"timed out after {self._seconds:g} s"
        return done.exit_summary(bytes_max=200) if done.exit_code else None
