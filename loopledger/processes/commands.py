"""Runs a command in a process group of its own, and leaves nothing of that group behind."""

import os
import selectors
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Literal

import msgspec

from loopledger.access.handle import Ledger, backend
from loopledger.ledger.errors import BadInput
from loopledger.ledger.masking import mask

OUTPUT_BYTES_MAX = 16 << 20
TIMED_OUT = 124
_DATABASE_SECRETS = ("PGPASSWORD", "PGPASSFILE", "PGSERVICEFILE", "PGSSLKEY")
_GRACE_SECONDS = 2.0
_POLL_SECONDS = 0.02
_CHUNK_BYTES = 1 << 16
# Its input closes when we die, however that happens, and it then ends the group.
_WATCHDOG = 'read -r _; kill -s KILL -- "-$0"'
# A shell line waits here until its watchdog stands, and never runs if we die before that.
_GATED = 'read -r _ <"/dev/fd/$1" && exec /bin/sh -c "$0"'

Ending = Literal["exited", "timed_out", "stopped"]


class Finished(msgspec.Struct, frozen=True):
    """`exit_code` is as a shell gives it: 128 + N after signal N, and 124 after a time-out.

    A stream that was too long keeps its start and its end, and is named in `clipped`.
    """

    ending: Ending
    exit_code: int
    seconds: float
    stdout: bytes
    stderr: bytes
    clipped: tuple[str, ...] = ()

    def exit_summary(self, bytes_max: int) -> str:
        """The exit code, and the last line of standard error."""
        tail = mask(self.stderr)[0][-bytes_max:]
        last = tail.decode(errors="replace").strip().rpartition("\n")[2]
        return f"exited with {self.exit_code}" + (f": {last}" if last else "")


class Capture:
    """The first and last bytes of a stream, at most `bytes_max` together."""

    def __init__(self, bytes_max: int, content: bytes = b"") -> None:
        self.dropped = 0
        self._half = bytes_max // 2
        self._head, self._tail = bytearray(), bytearray()
        self.add(content)

    def add(self, chunk: bytes) -> None:
        room = self._half - len(self._head)
        self._head += chunk[:room]
        self._tail += chunk[room:]
        excess = max(len(self._tail) - self._half, 0)
        del self._tail[:excess]
        self.dropped += excess

    def content(self) -> bytes:
        gap = f"\n[{self.dropped} bytes left out]\n".encode() if self.dropped else b""
        return bytes(self._head + gap + self._tail)


def secrets_of(ledger: Ledger) -> tuple[str, ...]:
    """The variables that would let a command into the ledger's database.

    With a ledger in a folder, libpq's variables can only be for a database of the project's.
    """
    is_folder = Path(backend(ledger).label).is_absolute()
    return () if is_folder else _DATABASE_SECRETS


def run(
    command: str | Sequence[str],
    *,
    timeout_seconds: float | None,
    cwd: str | Path | None = None,
    env: Mapping[str, str] | None = None,
    withheld: Collection[str] = (),
    stdin: bytes = b"",
    stop: threading.Event | None = None,
    output_bytes_max: int = OUTPUT_BYTES_MAX,
) -> Finished:
    """Run a line of `sh`, or a list of arguments. `env` adds to this process's environment.

    The command does not inherit the variables in `withheld`, nor $LOOPLEDGER, which may hold a
    password.

    The group is ended when the command exits, at the time-out, when `stop` is set, on an
    exception such as Ctrl-C, and when this process is killed. A child that starts a session of
    its own has left the group.
    """
    began = time.monotonic()
    deadline = float("inf") if timeout_seconds is None else began + timeout_seconds
    out, err = Capture(output_bytes_max), Capture(output_bytes_max)
    inherited = {k: v for k, v in os.environ.items() if k != "LOOPLEDGER" and k not in withheld}
    env = inherited | dict(env or {})
    with (
        _gate() as (gate, opener),
        _spawn(command, cwd, env, stdin, gate) as process,
        selectors.DefaultSelector() as streams,
    ):
        for stream, capture in ((process.stdout, out), (process.stderr, err)):
            assert stream is not None
            streams.register(stream, selectors.EVENT_READ, capture)
        with _ending_group(process):
            os.write(opener, b"\n")
            ending = _wait(process, streams, deadline, stop)
            seconds = time.monotonic() - began
            if ending != "exited":
                _signal(process, signal.SIGTERM)
                _wait(process, streams, time.monotonic() + _GRACE_SECONDS, None)
        # Bounded, since a process that left the group may hold the pipes open.
        until = time.monotonic() + _GRACE_SECONDS
        while streams.get_map() and time.monotonic() < until:
            _read(streams)
    code = process.returncode if process.returncode >= 0 else 128 - process.returncode
    clipped = tuple(name for name, kept in (("stdout", out), ("stderr", err)) if kept.dropped)
    code = TIMED_OUT if ending == "timed_out" else code
    return Finished(ending, code, seconds, out.content(), err.content(), clipped)


def _spawn(
    command: str | Sequence[str],
    cwd: str | Path | None,
    env: Mapping[str, str],
    stdin: bytes,
    gate: int,
) -> "subprocess.Popen[bytes]":
    is_line = isinstance(command, str)
    arguments = ["/bin/sh", "-c", _GATED, str(command), str(gate)] if is_line else list(command)
    with _as_file(stdin) as source:
        try:
            return subprocess.Popen(
                arguments,
                stdin=source,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=cwd,
                env=env,
                pass_fds=[gate],
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise BadInput(f"cannot run {command!r}: {error}") from None


@contextmanager
def _gate() -> Iterator[tuple[int, int]]:
    ends = os.pipe()
    try:
        yield ends
    finally:
        for end in ends:
            os.close(end)


@contextmanager
def _as_file(content: bytes) -> Iterator[IO[bytes]]:
    """Input from a file cannot block us, whether or not the command reads it."""
    with tempfile.TemporaryFile() as file:
        file.write(content)
        file.seek(0)
        yield file


@contextmanager
def _ending_group(process: "subprocess.Popen[bytes]") -> Iterator[None]:
    watchdog = None
    try:
        watchdog = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG, str(process.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        yield
    finally:
        _signal(process, signal.SIGKILL)
        if watchdog:
            watchdog.kill()
            watchdog.communicate()
        process.wait()


def _wait(
    process: "subprocess.Popen[bytes]",
    streams: selectors.BaseSelector,
    deadline: float,
    stop: threading.Event | None,
) -> Ending:
    while process.poll() is None:
        if stop is not None and stop.is_set():
            return "stopped"
        if time.monotonic() >= deadline:
            return "timed_out"
        if streams.get_map():
            _read(streams)
        else:
            with suppress(subprocess.TimeoutExpired):
                process.wait(_POLL_SECONDS)
    return "exited"


def _read(streams: selectors.BaseSelector) -> None:
    for key, _ in streams.select(_POLL_SECONDS):
        if chunk := os.read(key.fd, _CHUNK_BYTES):
            key.data.add(chunk)
        else:
            streams.unregister(key.fileobj)


def _signal(process: "subprocess.Popen[bytes]", number: int) -> None:
    for group in _groups(process.pid):
        # macOS answers EPERM for a group of which only zombies are left.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(group, number)


def _groups(session: int) -> set[int]:
    """`timeout` and shells with job control make groups of their own. Linux lets us find them."""
    groups = {session}
    with suppress(OSError):
        for name in os.listdir("/proc"):  # noqa: PTH208
            with suppress(OSError):
                if name.isdecimal() and os.getsid(int(name)) == session:
                    groups.add(os.getpgid(int(name)))
    return groups
