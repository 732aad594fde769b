"""What the listings print of each run, kept so that only runs that changed are replayed.

A row is used while the code is the same, and so is every run and outside kind that went into it.
Nothing that gates, audits or exports may come here.
"""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from types import GenericAlias
from typing import Generic, Self, TypeVar

import msgspec

from loopledger.access.handle import Ledger, backend
from loopledger.kinds import registry
from loopledger.ledger.errors import LedgerError
from loopledger.ledger.events import Event
from loopledger.ledger.heads import Heads
from loopledger.ledger.past import KeptHeads
from loopledger.processes.workers import LocalJob, run_jobs
from loopledger.projections.cache_file import CacheFile
from loopledger.reading.replay import Progress, Reading, Replay, kind_name
from loopledger.reducers.history import History

T = TypeVar("T")

_HEADS = "heads"


class Listing(msgspec.Struct, Generic[T], frozen=True):
    """`take` makes a run's row, or None, and must pickle. A run that it `skips` is not folded."""

    name: str
    row: type[T]
    take: Callable[[Reading], T | None]
    skips: Callable[[History], bool] = lambda history: history.life.retracted

    def replayed(self, replay: Replay, progress: Progress | None = None) -> Iterator[T]:
        """The rows, without the read model."""
        histories = replay.histories(retracted=True, progress=progress)
        rows = replay.project(self.take, (one for one in histories if not self.skips(one)))
        return (row for row in rows if row is not None)


class _Inputs(msgspec.Struct, array_like=True):
    """What a row was made from: the digest of each run's head, and the code of each kind."""

    runs: dict[str, bytes | None] = {}
    kinds: dict[str, str] = {}


class _Traced(Replay):
    """Notes the runs and kinds that it reads."""

    def __init__(self, ledger: Ledger, at: int | None, heads: KeptHeads) -> None:
        super().__init__(ledger, at, heads)
        self.runs: set[str] = set()
        self.kinds: set[str] = set()

    def recorded(self, run: str, after: int = 0, upto: int | None = None) -> Iterator[Event]:
        self.runs.add(run)
        return super().recorded(run, after, upto)

    def _gather(self, run: str, stored: list[Event]) -> History:
        history = super()._gather(run, stored)
        if kind := kind_name(history):
            self.kinds.add(kind)
        return history


class ReadModel:
    """The ledger at one event. `replay` reads single runs, and takes only heads from the file."""

    def __init__(self, ledger: Ledger, at: int | None = None) -> None:
        self._backend = backend(ledger)
        self._file: CacheFile | None = None
        self.replay = _Traced(ledger, at, lambda: self._heads)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._file:
            self._file.close()

    @property
    def is_kept(self) -> bool:
        """If not, `rows` replays every run each time."""
        return self._heads is not None

    def rows(self, listing: Listing[T], progress: Progress | None = None) -> Iterator[T]:
        """By the name of the run."""
        # The file is opened before a payload is read, so a redaction removes all that predates it.
        if self._heads is None or self._file is None:
            yield from listing.replayed(self.replay, progress)
            return
        file, names = self._file, self.replay.names()
        shape = GenericAlias(tuple, (_Inputs, listing.row | None))
        decode: Callable[[bytes], tuple[_Inputs, T | None]] = msgspec.msgpack.Decoder(shape).decode
        fresh: deque[_Inputs | None] = deque()

        def job(run: str) -> Callable[[], T | None]:
            if kept := file.get(f"{listing.name} {run}"):
                inputs, row = decode(kept)
                if self._still_hold(inputs):
                    fresh.append(None)
                    return LocalJob(lambda: row)
            work, inputs = self._replaying(listing, run)
            fresh.append(inputs if self._still_hold(inputs) else None)
            return work

        rows = run_jobs(self._backend.workers, map(job, names))
        for done, (run, row) in enumerate(zip(names, rows, strict=True), 1):
            if inputs := fresh.popleft():
                with suppress(msgspec.MsgspecError, ValueError, OverflowError):
                    encoded = msgspec.msgpack.encode((inputs, row))
                    if decode(encoded)[1] == row:  # One that encoding would change is not kept.
                        file.put(f"{listing.name} {run}", encoded)
            if progress:
                progress(done, len(names))
            if row is not None:
                yield row

    def _replaying(self, listing: Listing[T], run: str) -> tuple[Callable[[], T | None], _Inputs]:
        replay = self.replay
        replay.runs, replay.kinds = set(), set()
        history = replay.history(run)
        skipped = listing.skips(history)
        work = LocalJob(lambda: None) if skipped else replay.job(listing.take, history)
        if isinstance(work, LocalJob):  # It may read other runs, so it is done while they count.
            row = work()
            work = LocalJob(lambda: row)
        runs = {name: self._digest(name) for name in replay.runs}
        return work, _Inputs(runs, {name: registry.version_of(name) for name in replay.kinds})

    def _still_hold(self, inputs: _Inputs) -> bool:
        return all(
            digest and digest == self._digest(run) for run, digest in inputs.runs.items()
        ) and all(code == registry.version_of(kind) for kind, code in inputs.kinds.items())

    def _digest(self, run: str) -> bytes | None:
        """None for a run that has gone on since the event that is shown."""
        head = self._heads and self._heads.runs.get(run)
        return head.digest if head and head.last <= self.replay.at else None

    @cached_property
    def _heads(self) -> Heads | None:
        """None where they cannot be kept, or the chain is damaged: a replay then says how."""
        chain = self._backend.chain
        with suppress(LedgerError, OSError):
            chain.checked_head()
            file = self._file = CacheFile(self._backend.cache_folder)
            if kept := file.get(_HEADS):
                heads = msgspec.msgpack.decode(kept, type=Heads)
                with suppress(LedgerError):
                    if not heads.catch_up(chain):
                        return self._keep(file, heads, kept)
                    self._backend.drop_caches()
            if file.start_anew():
                heads = Heads()
                heads.catch_up(chain)
                return self._keep(file, heads)
        return None

    def _keep(self, file: CacheFile, heads: Heads, kept: bytes = b"") -> Heads | None:
        if (encoded := msgspec.msgpack.encode(heads)) != kept:
            file.put(_HEADS, encoded)
            file.flush()
        return heads if heads.seq >= self.replay.at else None
