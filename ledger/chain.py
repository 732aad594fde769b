"""Reading the chain. Every event is checked against its digest and its row as it is read."""

from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
from blake3 import blake3

from loopledger.ledger import codec
from loopledger.ledger.codec import Header, StoredRow
from loopledger.ledger.errors import Damaged
from loopledger.ledger.events import REDACTION, Event, Redaction
from loopledger.ledger.stores.base import Store

_FORMATS = {topic: format for format, topic in codec.INDEX_TOPICS.items()}


class End(msgspec.Struct, frozen=True, gc=False):
    """The chain's last event."""

    seq: int
    hash: str
    format: int


class Chain:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._redacted_digests: dict[str, str] = {}
        self._one_by_one = False

    @contextmanager
    def one_by_one(self) -> Iterator[None]:
        """Fetch a run's events singly, where a page of them might not fit in memory."""
        self._one_by_one = True
        try:
            yield
        finally:
            self._one_by_one = False

    def head(self) -> tuple[int, str]:
        """The last `seq` and its hash."""
        end = self.end()
        return end.seq, end.hash

    def end(self) -> End:
        row = self._newest_link()
        if row is None:
            # The first event may have landed since.
            if self._store.last_row() and not self._newest_link():
                raise Damaged(f"{self._store.label} holds rows but no chain, so it is not a ledger")
            return End(0, codec.NO_HASH, codec.FORMAT)
        _, seq, topic, pointer = row
        if topic not in _FORMATS:
            version = str(topic).removeprefix(codec.FORMAT_PREFIX)
            raise codec.NewerFormat(version) if version.isdecimal() else _broken("its last row")
        if not isinstance(seq, int):
            raise _broken("its last row")
        return End(seq, codec.read_pointer(pointer)[0], _FORMATS[topic])

    def checked_head(self) -> int:
        """The last `seq`, having made sure that the table does not go on beyond it."""
        last = self._store.last_row()
        seq, hash = self.head()
        if last is None:
            return seq
        if str(last[0]).startswith(codec.RUN_PREFIX):
            raise _broken("its last row")
        if codec.read_pointer(last[3])[0] != hash and self._follow(last[3])[0].seq > seq:
            raise _broken("its last row")
        return seq

    def pointers(self, after: int, upto: int) -> Iterator[bytes]:
        """What the chain's rows hold, for every `seq` in this range."""
        rows = self._store.stream(codec.CHAIN_STREAM, after, upto)
        for seq in range(after + 1, upto + 1):
            row = next(rows, None)
            if row is None or row[1] != seq:
                raise _broken(f"event {seq}")
            yield row[3]

    def ledger_id(self) -> str:
        return str(self.event(codec.LEDGER_RUN, 1).fields()["id"])

    def runs(self, upto_seq: int | None = None) -> list[str]:
        """Names, oldest first."""
        rows = self._store.stream(codec.RUNS_STREAM, upto=upto_seq)
        return [codec.read_pointer(row[3])[2] for row in rows]

    def last_event(self, run: str) -> Event | None:
        rows = self._store.select(codec.RUN_PREFIX + run, limit=1, newest_first=True)
        return self._read(run, rows[0])[1] if rows else None

    def run_events(self, run: str, after: int = 0, upto: int | None = None) -> Iterator[Event]:
        """Events of one run by version."""
        if self._one_by_one:
            end = getattr(self.last_event(run), "version", 0)
            versions = range(after + 1, (end if upto is None else min(upto, end)) + 1)
            yield from (self.event(run, version) for version in versions)
            return
        rows = self._store.stream(codec.RUN_PREFIX + run, after, upto)
        for version, row in enumerate(rows, after + 1):
            if row[1] != version:
                raise _damaged(run, version, "it is missing")
            yield self._read(run, row)[1]

    def event(self, run: str, version: int) -> Event:
        return self._sealed(run, version)[1]

    def stored(self, run: str, version: int) -> bytes:
        """An event's stored bytes, checked."""
        row = self._row(run, version)
        self._read(run, row)
        return row[3]

    def vouch(self, header: Header, hash: str, payload: bytes) -> None:
        """A `codec.Vouch`: the redaction that the payload names is in the chain, and names it."""
        digest, by = blake3(payload).hexdigest(), codec.redacted_by(payload) or 0
        if self._redacted_digests.get(hash) != digest and by > header.version:
            try:
                event = self.event(header.run, by)
                if event.type == REDACTION and self.event_at(event.seq) == event:
                    changes = Redaction.of(event).changes
                    self._redacted_digests |= {change.hash: change.digest for change in changes}
            except Damaged:
                raise Damaged(f"its redaction, version {by}, is missing or damaged") from None
        if self._redacted_digests.get(hash) != digest:
            raise Damaged("its payload is not the one that a redaction left")

    def event_at(self, seq: int) -> Event | None:
        rows = self._store.select(codec.CHAIN_STREAM, seq - 1, seq)
        return self._follow(rows[0][3])[1] if rows else None

    def keyed(self, key_digest: str) -> tuple[Header, Event] | None:
        """The last event of the batch that was recorded under a key."""
        rows = self._store.select(codec.KEY_PREFIX + key_digest, limit=1)
        return self._follow(rows[0][3]) if rows else None

    def events(self) -> Iterator[Event]:
        """Every event by `seq`, verified, as far as the first that is damaged."""
        from loopledger.ledger.verification import sound_events  # An append has no use for it.

        seq = 1
        try:
            for header, hash, stored in sound_events(self._store):
                yield codec.event_of(header, hash, stored.partition(b"\n")[2])
                seq += 1
        except Damaged as error:
            advice = f". --at {seq - 1} reads what comes before it" if seq > 1 else ""
            raise Damaged(f"event {seq} is damaged: {error}{advice}") from None

    def events_after(self, last: Event | None) -> Iterator[Event]:
        """Those recorded since `last`, each checked to follow the one before."""
        seq, hash = (last.seq, last.hash) if last else (0, codec.NO_HASH)
        rows = self._store.stream(codec.CHAIN_STREAM, max(seq - 1, 0))
        if last and ((row := next(rows, None)) is None or codec.read_pointer(row[3])[0] != hash):
            raise Damaged(f"the chain was cut or rewritten: it has lost event {seq}")
        for row in rows:
            header, event = self._follow(row[3])
            if (header.seq, header.prev) != (seq + 1, hash):
                raise _broken(f"event {seq + 1}")
            seq, hash = event.seq, event.hash
            yield event

    def _newest_link(self) -> StoredRow | None:
        return next(iter(self._store.select(codec.CHAIN_STREAM, newest_first=True)), None)

    def _follow(self, pointer: bytes) -> tuple[Header, Event]:
        hash, version, run = codec.read_pointer(pointer)
        header, event = self._sealed(run, version)
        if event.hash != hash:
            raise _damaged(run, version, "its hash is not the one in the chain")
        return header, event

    def _sealed(self, run: str, version: int) -> tuple[Header, Event]:
        return self._read(run, self._row(run, version))

    def _row(self, run: str, version: int) -> StoredRow:
        rows = self._store.select(codec.RUN_PREFIX + run, version - 1, version)
        if not rows:
            raise _damaged(run, version, "it is missing")
        return rows[0]

    def _read(self, run: str, row: StoredRow) -> tuple[Header, Event]:
        _, version, topic, stored = row
        try:
            if not isinstance(stored, bytes):
                raise Damaged("it is not stored as bytes")
            header, hash, payload = codec.unseal(stored, self.vouch)
        except Damaged as error:
            raise _damaged(run, version, error) from None
        if header.run != run or header.version != version or header.type != topic:
            raise _damaged(run, version, "its header does not match its row")
        return header, codec.event_of(header, hash, payload)


def _broken(place: str) -> Damaged:
    return Damaged(
        f"the chain is damaged at {place}. `loopledger verify` names the first bad event"
    )


def _damaged(run: str, version: int, cause: object) -> Damaged:
    return Damaged(
        f"version {version} of run {run!r} is damaged: {cause}. `loopledger verify` names the "
        "first bad event"
    )
