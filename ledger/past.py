"""The ledger as it stood at one event, whatever is written meanwhile.

A run's own rows cannot show that the last of them is gone, or that one was sealed anew. So a run
that is read whole is compared with the chain's rows, which name every event. Heads that were kept
can spare that walk by agreeing. Where they differ, the walk decides.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice

from loopledger.ledger import codec
from loopledger.ledger.chain import Chain
from loopledger.ledger.errors import BadInput, Damaged
from loopledger.ledger.events import Event
from loopledger.ledger.heads import Heads, digest_of

KeptHeads = Callable[[], Heads | None]
# Walking fewer of the chain's rows than this is quicker than loading heads.
SHORT_WALK = 1000


class Past:
    """By default at the head. At a given event, damage that lies after it is no obstacle.

    The ledger never stood inside a batch, so `at` is the end of the given event's batch or, if
    the rest of that is damaged, of the batch before.
    """

    def __init__(self, chain: Chain, at: int | None = None, heads: KeptHeads | None = None) -> None:
        self._chain, self._given, self._heads = chain, at is not None, heads
        self._salvaged: dict[str, list[Event]] | None = None
        try:
            head = chain.checked_head()
        except Damaged:
            if at is None or at < 1:
                raise
            self.at = self._end_of_batch(at)
            self._salvage()
        else:
            if at is not None and not 1 <= at <= head:
                raise BadInput(f"there is no event {at}; the ledger has events 1 to {head}")
            self.at = head if at is None else self._end_of_batch(at)
        self._tallied_after = self.at
        # By run, the sum of its pointers' hashes: one number, however long the run.
        self._tallies: Counter[str] = Counter()

    def runs(self, all_of_them: bool = False) -> list[str]:
        """Names, oldest first. `all_of_them` makes sure that none has dropped off the list."""
        if self._salvaged is None:
            try:
                names = self._chain.runs(self.at)
                if all_of_them:
                    self._check_listed({codec.LEDGER_RUN, *names})
                return names
            except Damaged:
                if not self._given:
                    raise
        return [run for run in self._salvage() if run != codec.LEDGER_RUN]

    def runs_written_after(self, seq: int) -> list[str]:
        """At least those that have an event after this one, by name."""
        runs = self._tally(seq) if self._salvaged is None else self._salvaged
        return sorted(run for run in runs if run != codec.LEDGER_RUN)

    def has_run(self, run: str) -> bool:
        """Whether its first event is to be had. False settles nothing: `runs` does."""
        try:
            first = next(self._chain.run_events(run, upto=1), None) if run.isprintable() else None
        except Damaged:
            return False
        return first is not None and first.seq <= self.at and run != codec.LEDGER_RUN

    def run_events(self, run: str, after: int = 0, upto: int | None = None) -> Iterator[Event]:
        if self._salvaged is None:
            try:
                for event in self._indexed(run, after, upto):
                    yield event
                    after = event.version
                return
            except Damaged:
                if not self._given:
                    raise
        yield from self._salvage().get(run, [])[after:upto]

    def _end_of_batch(self, at: int) -> int:
        event = None
        with suppress(Damaged):
            event = self._chain.event_at(at)
            if event and all(map(self._chain.event_at, range(at + 1, at + event.rest + 1))):
                return at + event.rest
        seq = whole = 0
        try:
            for sound in self._chain.events():
                seq, whole = sound.seq, whole if sound.rest else sound.seq
                if whole >= at:
                    break
        except Damaged:
            if seq < at and event:
                raise
        return whole if seq >= at else at  # An event that cannot be read stops its own run only.

    def _indexed(self, run: str, after: int, upto: int | None) -> Iterator[Event]:
        first = total = 0
        digest = b""
        for event in self._chain.run_events(run, after, upto):
            if event.seq > self.at:
                break
            first = first or event.seq
            total += hash(codec.pointer(event.hash, event.version, run))
            if self._heads:
                digest = digest_of([event.hash], digest)
            yield event
        if after or upto is not None:
            return
        start = max(first - 1, 0)
        heads = self._sparing_a_walk(start)
        head = heads and heads.runs.get(run)
        if not (head and head.digest == digest) and self._tally(start)[run] != total:
            raise _differs(run)

    def _check_listed(self, names: set[str]) -> None:
        heads = self._sparing_a_walk(0)
        if heads and names == {run for run, head in heads.runs.items() if head.first <= self.at}:
            return
        if lost := self._tally(0).keys() - names:
            raise _differs(min(lost))

    def _sparing_a_walk(self, after: int) -> Heads | None:
        heads = self._heads() if self._heads and self._tallied_after - after > SHORT_WALK else None
        return heads if heads and heads.seq >= self.at else None

    def _tally(self, after: int) -> Counter[str]:
        """Covers at least the events after this one. No chain row is read twice."""
        if after < self._tallied_after:
            more: dict[str, int] = defaultdict(int)
            for pointer in self._chain.pointers(after, self._tallied_after):
                more[codec.read_pointer(pointer)[2]] += hash(pointer)
            self._tallies.update(more)
            self._tallied_after = after
        return self._tallies

    def _salvage(self) -> dict[str, list[Event]]:
        """Every event up to `at`, verified, in memory, and read without the database's index."""
        if self._salvaged is None:
            runs: dict[str, list[Event]] = {}
            for event in islice(self._chain.events(), self.at):
                runs.setdefault(event.run, []).append(event)
            if sum(map(len, runs.values())) < self.at:
                raise Damaged(f"event {self.at} is not there; run `loopledger verify`")
            self._salvaged = runs
        return self._salvaged


def _differs(run: str) -> Damaged:
    return Damaged(
        f"run {run!r} is damaged: its events are not those that the chain names. "
        "`loopledger verify` names the first bad event"
    )
