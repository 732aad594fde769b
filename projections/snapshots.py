"""Keeps the gateway's states, so that an append does not replay its run.

A snapshot is a cache outside the chain. It is used only if these very reducers made it, its
checksum holds, and the event that it ends on is still in the chain.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from stat import S_ISDIR
from typing import Any

import msgspec
from blake3 import blake3
from msgspec.structs import replace

from loopledger import reducers
from loopledger.ledger.chain import Chain
from loopledger.ledger.events import REDACTION, Event
from loopledger.reducers.lifecycle import Life
from loopledger.reducers.rules import EventRules, KindUnknown
from loopledger.reducers.run import RunRules, RunState

# Replaying fewer events than this is quicker than keeping a file up to date.
SNAPSHOT_EVERY = 64


@cache
def code_version(*paths: str) -> bytes:
    """Changes whenever one of these sources does, so nobody has to remember to raise it."""
    return blake3(
        repr(sorted(stamp for path in paths for stamp in _stamps(path))).encode()
    ).digest()


def _stamps(path: str) -> Iterator[tuple[str, int, int]]:
    try:
        stat = os.stat(path)  # noqa: PTH116 (an append may come here, and Path is slower)
    except OSError:  # An editor's dangling link, or a package in an archive.
        yield path, 0, 0
        return
    if not S_ISDIR(stat.st_mode):
        yield path.rpartition("/")[2], stat.st_size, stat.st_mtime_ns
    elif not path.endswith("/__pycache__"):
        for name in os.listdir(path):  # noqa: PTH208
            yield from _stamps(f"{path}/{name}")


class _Saved(RunState):
    """The loop's part stays undecoded until `life` has said what kind it is."""

    loop: msgspec.Raw = msgspec.Raw()


class States:
    """The gateway's state loader. `version_of` stands for the code of an outside kind."""

    def __init__(
        self,
        chain: Chain,
        folder: Path,
        rules_of: Callable[[str], EventRules[Any]],
        version_of: Callable[[str], str],
    ) -> None:
        self._chain, self._folder = chain, folder
        self._rules_of, self._version_of, self._rules = rules_of, version_of, RunRules(rules_of)
        self._kept: dict[str, RunState] = {}
        self._saved: dict[str, int] = {}
        self._newest: Event | None = None
        # The hash that a kept state ends on, if another wrote it. A server's crash may yet take it.
        self._only_read: dict[str, str] = {}

    def take(self, run: str, head: str | None) -> tuple[RunState, int]:
        state, only_read = self._kept.pop(run, None), self._only_read.get(run)
        if state is None or (only_read and not self._ends_on(state, only_read)):
            self._only_read.pop(run, None)
            state = self._load(run)
        elif (own := self._newest) and own.run == run:
            return (state, state.version) if own.hash == head else self._caught_up(state, own.seq)
        return self._replayed(state or RunState(run), state is not None)

    def _caught_up(self, state: RunState, own_seq: int) -> tuple[RunState, int]:
        """Of several writers of a run, the one that reaches a round number saves it for all."""
        run = state.run
        if self._chain.end().seq > own_seq + SNAPSHOT_EVERY:
            state = self._load(run, after=state.version) or state
        state, version = self._replayed(state, True)
        self._saved[run] = max(self._saved.get(run, 0), version - version % SNAPSHOT_EVERY)
        return state, version

    def _replayed(self, state: RunState, kept: bool) -> tuple[RunState, int]:
        run = state.run
        for event in self._chain.run_events(run, after=state.version):
            if event.type == REDACTION and kept:  # What was kept may hold the text.
                with suppress(OSError):
                    self.drop_files()
                self._saved.pop(run, None)
                return self._replayed(RunState(run), False)
            state, self._only_read[run] = self._rules.replay(state, event), event.hash
        return state, state.version

    def peek(self, run: str, head: str | None = None) -> RunState:
        """The present state, to be read at once and under the gateway's lock.

        The chain's `head`, where the caller knows it, can spare a query.
        """
        self._kept[run] = self.take(run, head)[0]
        return self._kept[run]

    def as_started(self, run: str) -> Life:
        """For what was settled when the run started, which the last known state also tells."""
        known = self._kept.get(run)
        return (known if known and known.version else self.peek(run)).life

    def give_back(self, state: RunState, last: Event) -> None:
        self._kept[state.run], self._newest = state, replace(last, data=b"", body=b"")
        self._only_read.pop(state.run, None)
        if state.version - self._saved.get(state.run, 0) >= SNAPSHOT_EVERY and not state.problem:
            # The event is committed already: a cache that cannot be written must not say otherwise.
            with suppress(Exception):
                self._save(state, last.hash)
            self._saved[state.run] = state.version

    def forget(self) -> None:
        self._kept, self._saved = {}, {}
        self.drop_files()

    def drop_files(self) -> None:
        """The whole folder, and so the read model too."""
        import shutil  # An append has no use for it.

        if self._folder.exists():
            shutil.rmtree(self._folder)

    def _path(self, run: str) -> Path:
        return self._folder / f"{blake3(run.encode()).hexdigest(16)}.state"

    def _save(self, state: RunState, head: str) -> None:
        code = self._outside_version(state.life)
        encoded = msgspec.json.encode((head, code, state))
        # An outside kind's state may not survive JSON, as with a tuple in an untyped field.
        if code and self._decode(encoded) != (head, state):
            return
        self._folder.mkdir(parents=True, exist_ok=True)
        path = self._path(state.run)
        path.unlink(missing_ok=True)  # Writing over a file makes ext4 flush it at once.
        path.write_bytes(_checksum(encoded) + encoded)

    def _load(self, run: str, after: int = 0) -> RunState | None:
        try:
            content = self._path(run).read_bytes()
            found = content[:32] == _checksum(content[32:]) and self._decode(content[32:])
        except (OSError, KindUnknown):
            return None
        if not found:
            return None
        head, state = found
        if state.version <= after or not self._ends_on(state, head):
            return None
        self._only_read.pop(run, None)
        self._saved[run] = state.version
        return state

    def _ends_on(self, state: RunState, hash: str) -> bool:
        last = self._chain.run_events(state.run, after=state.version - 1, upto=state.version)
        return [event.hash for event in last] == [hash]

    def _decode(self, encoded: bytes) -> tuple[str, RunState] | None:
        head, code, saved = msgspec.json.decode(encoded, type=tuple[str, str, _Saved])
        if code != self._outside_version(saved.life):
            return None
        state = RunState(saved.run, saved.life, None, saved.version, saved.changed)
        if state.life.kind is not None:
            state.loop = msgspec.json.decode(saved.loop, type=self._rules_of(state.life.kind).State)
        return head, state

    def _outside_version(self, life: Life) -> str:
        return self._version_of(life.kind) if life.kind else ""


def _checksum(encoded: bytes) -> bytes:
    return blake3(encoded, key=code_version(*reducers.__path__)).digest()
