"""The programs that do the work. A command comes from the caller, and never from the ledger."""

import re
import tempfile
import threading
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import Any

from loopledger.access.handle import Ledger
from loopledger.ledger.errors import BadInput
from loopledger.processes import commands

LABEL = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}"
SETTINGS = ("model", "reasoning", "service_tier", "timeout")
TIMEOUT_SECONDS = 900
_TIMEOUT_SECONDS_MAX = 1_000_000
# What starts a program says little of it.
_LAUNCHER = re.compile(r"\w+=.*|-.*|env|uvx?|npx|pipx|run|(?:\S*/)?(?:(?:ba)?sh|node|python[\d.]*)")


@dataclass(frozen=True)
class Executor:
    """`command` is a line of `sh`. With a `label`, it runs a lineage of its own.

    A setting that is None is the run's, and `timeout` is in seconds.
    """

    command: str
    label: str | None = None
    _: KW_ONLY
    model: str | None = None
    reasoning: str | None = None
    service_tier: str | None = None
    timeout: int | None = None

    def __post_init__(self) -> None:
        if not self.command.strip():
            raise BadInput("an executor needs a command")
        if self.label is not None and not re.fullmatch(LABEL, self.label):
            raise BadInput(f"a label is up to 64 letters, digits, _, . and -, not {self.label!r}")
        if self.timeout is not None and not 1 <= self.timeout <= _TIMEOUT_SECONDS_MAX:
            raise BadInput(f"a time-out is 1 to {_TIMEOUT_SECONDS_MAX:,} seconds")


def program_of(executor: Executor) -> str:
    """A name that can serve as a label, also with a number after it."""
    words = (
        word.strip("\"'") for word in executor.command.split() if not _LAUNCHER.fullmatch(word)
    )
    program = Path(next(words, "")).stem
    return program if re.fullmatch(LABEL, f"{program}-99") else "agent"


def with_defaults(executor: Executor, run_settings: Mapping[str, Any]) -> Executor:
    """With the run's settings wherever the executor has none."""
    chosen: dict[str, Any] = {
        n: getattr(executor, n) or run_settings.get(f"executor_{n}") for n in SETTINGS
    }
    chosen["timeout"] = chosen["timeout"] or TIMEOUT_SECONDS
    return replace(executor, **chosen)


def settings_of(executor: Executor) -> dict[str, Any]:
    """What is recorded. The command is not: it may hold a secret, which would stay forever."""
    return {name: getattr(executor, name) for name in ("label", *SETTINGS)}


def execute(
    ledger: Ledger,
    executor: Executor,
    brief: str,
    about: Mapping[str, object],
    folder: str | None,
    stop: threading.Event,
) -> commands.Finished:
    with tempfile.TemporaryDirectory(prefix="loopledger-") as scratch:
        file = Path(scratch, "brief.md")
        file.write_bytes(brief.encode())
        values = settings_of(executor) | dict(about) | {"brief": file}
        return commands.run(
            executor.command,
            timeout_seconds=executor.timeout,
            cwd=folder,
            env={f"LOOPLEDGER_{name.upper()}": str(value or "") for name, value in values.items()},
            withheld=commands.secrets_of(ledger),
            stdin=brief.encode(),
            stop=stop,
        )
