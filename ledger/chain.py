"""Reading the chain. Every event is checked against its digest and its row as it is read."""

from collections.abc import Iterator

from eventsourcing.persistence import StoredEvent

from ledger import codec
from ledger.codec import Header
from ledger.errors import Damaged
from ledger.events import Event
from ledger.stores.base import Store


class Chain:
    def __init__(self, store: Store) -> None:
        self._store = store

    def head(self) -> tuple[int, str]:
        """The last `seq` and its hash."""
        for row in self._store.select(codec.CHAIN_STREAM, limit=1, newest_first=True):
            if row.topic != codec.INDEX_TOPIC:
                raise codec.NewerFormat(row.topic.removeprefix(codec.FORMAT_PREFIX))
            return row.originator_version, codec.read_pointer(row.state)[0]
        return 0, codec.NO_HASH

    def ledger_id(self) -> str:
        return str(self.event(codec.LEDGER_RUN, 1).fields()["id"])

    def runs(self, upto_seq: int | None = None) -> list[str]:
        """Names, oldest first."""
        rows = self._store.stream(codec.RUNS_STREAM, upto=upto_seq)
        return [codec.read_pointer(row.state)[2] for row in rows]

    def last_event(self, run: str) -> Event | None:
        rows = self._store.select(codec.RUN_PREFIX + run, limit=1, newest_first=True)
        return _read(rows[0])[1] if rows else None

    def run_events(self, run: str, after: int = 0, upto: int | None = None) -> Iterator[Event]:
        """Events of one run by version."""
        rows = self._store.stream(codec.RUN_PREFIX + run, after, upto)
        for version, row in enumerate(rows, after + 1):
            if row.originator_version != version:
                raise _damaged(run, version, "it is missing")
            yield _read(row)[1]

    def event(self, run: str, version: int) -> Event:
        return self._sealed(run, version)[1]

    def event_at(self, seq: int) -> Event | None:
        rows = self._store.select(codec.CHAIN_STREAM, seq - 1, seq)
        return self._follow(rows[0])[1] if rows else None

    def keyed(self, key_digest: str) -> tuple[Header, Event] | None:
        """The last event of the batch that was recorded under a key."""
        rows = self._store.select(codec.KEY_PREFIX + key_digest, limit=1)
        return self._follow(rows[0]) if rows else None

    def events(self) -> Iterator[Event]:
        """Every event by `seq`."""
        seq = 0
        for row in self._store.scan():
            if str(row.originator_id).startswith(codec.RUN_PREFIX):
                event, seq = _read(row)[1], seq + 1
                if event.seq != seq:
                    raise Damaged(
                        f"event {seq} is missing or out of place; run `loopledger verify`"
                    )
                yield event

    def _follow(self, index_row: StoredEvent) -> tuple[Header, Event]:
        hash, version, run = codec.read_pointer(index_row.state)
        header, event = self._sealed(run, version)
        if event.hash != hash:
            raise _damaged(run, version, "its hash is not the one in the chain")
        return header, event

    def _sealed(self, run: str, version: int) -> tuple[Header, Event]:
        rows = self._store.select(codec.RUN_PREFIX + run, version - 1, version)
        if not rows:
            raise _damaged(run, version, "it is missing")
        return _read(rows[0])


def _read(row: StoredEvent) -> tuple[Header, Event]:
    run, version = str(row.originator_id).removeprefix(codec.RUN_PREFIX), row.originator_version
    try:
        if not isinstance(row.state, bytes):
            raise Damaged("it is not stored as bytes")
        header, hash, payload = codec.unseal(row.state)
    except Damaged as error:
        raise _damaged(run, version, error) from None
    if (header.run, header.version, header.type) != (run, version, row.topic):
        raise _damaged(run, version, "its header does not match its row")
    return header, codec.event_of(header, hash, payload)


def _damaged(run: str, version: int, cause: object) -> Damaged:
    return Damaged(
        f"version {version} of run {run!r} is damaged: {cause}. `loopledger verify` names the "
        "first bad event"
    )
