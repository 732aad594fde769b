"""Keeps the gateway's states, so that an append does not replay its run.

A snapshot is a cache outside the chain. It is used only if these very reducers made it, its
checksum holds, and the event that it ends on is still in the chain.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from blake3 import blake3

from loopledger import reducers
from loopledger.ledger.chain import Chain
from loopledger.ledger.events import Event
from loopledger.reducers.run import RunRules, RunState

if TYPE_CHECKING:
    from loopledger.reducers.loop import LoopRules

# Replaying fewer events than this is quicker than keeping a file up to date.
SNAPSHOT_EVERY = 64


@cache
def reducer_version() -> bytes:
    """Changes whenever a reducer's source does, so nobody has to remember to raise it."""
    return blake3("\n".join(sorted(_stamps(reducers.__path__[0]))).encode()).digest()


def _stamps(folder: str) -> Iterator[str]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if not entry.is_dir():
                yield f"{entry.name} {entry.stat().st_size} {entry.stat().st_mtime_ns}"
            elif entry.name != "__pycache__":
                yield from _stamps(entry.path)


class _Saved(RunState):
    """The loop's part stays undecoded until `life` has said what kind it is."""

    loop: msgspec.Raw = msgspec.Raw()


class States:
    """The gateway's state loader."""

    def __init__(self, chain: Chain, folder: Path, rules_of: "Callable[[str], LoopRules]") -> None:
        self._chain, self._folder = chain, folder
        self._rules_of, self._rules = rules_of, RunRules(rules_of)
        self._kept: dict[str, RunState] = {}
        self._saved: dict[str, int] = {}
        self._newest: tuple[str, str] | None = None

    def take(self, run: str, head: str | None) -> tuple[RunState, int]:
        state = self._kept.pop(run, None)
        if state and self._newest == (run, head):  # Nobody has written since it was given back.
            return state, state.version
        state = state or self._load(run) or RunState(run)
        for event in self._chain.run_events(run, after=state.version):
            state = self._rules.evolve(state, event)
        return state, state.version

    def peek(self, run: str, head: str | None = None) -> RunState:
        """The present state, to be read at once and under the gateway's lock.

        The chain's `head`, where the caller knows it, can spare a query.
        """
        self._kept[run] = self.take(run, head)[0]
        return self._kept[run]

    def give_back(self, state: RunState, last: Event) -> None:
        self._kept[state.run], self._newest = state, (state.run, last.hash)
        if state.version - self._saved.get(state.run, 0) >= SNAPSHOT_EVERY:
            self._save(state, last.hash)

    def _path(self, run: str) -> Path:
        return self._folder / f"{blake3(run.encode()).hexdigest(16)}.state"

    def _save(self, state: RunState, head: str) -> None:
        encoded = msgspec.json.encode((head, state))
        # The event is committed already: a cache that cannot be written must not say otherwise.
        with suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            path = self._path(state.run)
            path.unlink(missing_ok=True)  # Writing over a file makes ext4 flush it at once.
            path.write_bytes(_checksum(encoded) + encoded)
        self._saved[state.run] = state.version

    def _load(self, run: str) -> RunState | None:
        try:
            content = self._path(run).read_bytes()
        except OSError:
            return None
        if content[:32] != _checksum(content[32:]):
            return None
        head, saved = msgspec.json.decode(content[32:], type=tuple[str, _Saved])
        state = RunState(saved.run, saved.life, None, saved.version, saved.changed)
        ends_on = self._chain.run_events(run, after=state.version - 1, upto=state.version)
        if [event.hash for event in ends_on] != [head]:
            return None
        if state.life.kind is not None:
            state_type = self._rules_of(state.life.kind).State
            state.loop = msgspec.json.decode(saved.loop, type=state_type)
        self._saved[run] = state.version
        return state


def _checksum(encoded: bytes) -> bytes:
    return blake3(encoded, key=reducer_version()).digest()
