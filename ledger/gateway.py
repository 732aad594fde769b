"""The only writer. Under one lock it reads, folds, decides and appends."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import UTC, datetime
from typing import Generic, Protocol

import msgspec
from blake3 import blake3
from msgspec.structs import replace

from loopledger.ledger import codec, events, limits
from loopledger.ledger.admission import Admitted, admit, blame
from loopledger.ledger.chain import Chain, End
from loopledger.ledger.codec import Header, StoredRow
from loopledger.ledger.errors import BadInput, Refused
from loopledger.ledger.events import Change, Entry, Event, Offered, Redaction, Refusal
from loopledger.ledger.protocol import Expectation, Rules, State
from loopledger.ledger.stores.base import NewState, Store

_ANYTHING = Expectation()
_HELD = nullcontext()
_REPLICA_BYTES = 4 << 20
# So that the data of a redaction stays within the limit on a record.
_CHANGES_MAX = 1500

# The body that signs an event which has none. The event's hash is not known yet.
Sign = Callable[[Event], bytes]


class StateLoader(Protocol[State]):
    def take(self, run: str, head: str) -> tuple[State, int]:
        """The run's state, now the caller's own, and its version. `head` is the chain's hash."""

    def give_back(self, state: State, last: Event) -> None:
        """Offer the state after `last`, which is committed, to spare the next `take` a replay."""

    def forget(self) -> None:
        """Drop all that is kept, on disk too."""


class Receipt(msgspec.Struct, frozen=True):
    """Of the last event of a batch. `masked` counts the credentials masked in the batch."""

    run: str
    seq: int
    version: int
    hash: str
    replayed: bool
    masked: int


class Edit(msgspec.Struct, frozen=True):
    """An event, what a redaction makes of it, and the key whose signature held for it."""

    event: Event
    entry: Entry
    signer: str | None


class _Batch:
    """Events of one run, sealed onto the chain's head and not yet stored."""

    def __init__(
        self,
        run: str,
        version: int,
        head: End,
        actor: str,
        role: str | None,
        now: str,
        sign: Sign | None,
    ) -> None:
        self.run, self.version, self.head = run, version, head
        self._actor, self._role, self._now = actor, role, now
        self._sign = sign
        self._sealed: list[tuple[Header, str, bytes, bytes]] = []

    def add(
        self, entry: Entry, rest: int = 0, key: str | None = None, offer: str | None = None
    ) -> Event:
        self.version += 1
        head = self.head
        header = Header(
            max(head.format, codec.format_for(entry)),
            head.seq + 1,
            head.hash,
            self.run,
            self.version,
            entry.type,
            self._now,
            self._actor,
            codec.digest_of(entry),
            rest,
            key,
            offer,
            self._role,
        )
        if self._sign and not entry.body:
            signature = self._sign(codec.event_of(header, "", entry.data))
            entry = Entry(entry.type, entry.data, signature)
            header = replace(header, digest=codec.digest_of(entry))
        hash, opening = codec.seal(header, entry.data)
        self.head = End(header.seq, hash, header.format)
        self._sealed.append((header, hash, opening, entry.body))
        event = codec.event_of(header, hash, entry.data)
        return replace(event, body=entry.body) if entry.body else event

    def rows(self) -> Iterator[StoredRow]:
        """Each body is copied only as its turn comes, or a packet would be in memory twice."""
        for header, hash, opening, body in self._sealed:
            yield from codec.rows_of(header, hash, b"\0".join((opening, body)) if body else opening)


class Gateway(Generic[State]):
    def __init__(
        self,
        store: Store,
        rules: Rules[State],
        loader: StateLoader[State],
        actor: str,
        clock: Callable[[], datetime] = lambda: datetime.now(UTC),
    ) -> None:
        self._store, self._chain = store, Chain(store)
        self._rules, self._loader = rules, loader
        self._actor, self._clock = actor, clock
        self._threads = threading.RLock()
        self._holder: int | None = None
        self._once = False

    def locked(self, create: bool = False, once: bool = False) -> AbstractContextManager[None]:
        """Keep other writers out, so that what is read inside still holds at an append.

        `once` promises a single append, after which other processes need not be kept waiting.
        """
        return _HELD if self._holder == threading.get_ident() else self._locking(create, once)

    @contextmanager
    def _locking(self, create: bool, once: bool) -> Iterator[None]:
        with self._threads, self._store.lock(create):
            self._holder, self._once = threading.get_ident(), once
            try:
                yield
            finally:
                self._holder = None

    def append(
        self,
        run: str,
        entries: Sequence[Entry] | Admitted,
        *,
        key: str | None = None,
        key_scope: str | None = None,
        expected: Expectation = _ANYTHING,
        keep_secrets: bool = False,
        observed: Sequence[Entry] = (),
        sign: Sign | None = None,
    ) -> Receipt:
        """Record the entries, all or none. A key holds within `key_scope`, by default the run.

        `observed` is what the ledger itself saw meanwhile. It is stored ahead of the entries, or
        behind those that open a run, and has no part in whether they are a retry.

        Raises BadInput having recorded nothing, or Refused having recorded the refusal.
        """
        limits.check_run_name(run)
        admitted = entries if isinstance(entries, Admitted) else admit(entries, keep_secrets)
        entries = admitted.entries
        for entry in observed:
            limits.check_entry(entry)
        if key is not None:
            key = codec.key_digest(run if key_scope is None else key_scope, key)
        with self.locked(once=True):
            try:
                last, replayed = self._append(run, entries, observed, key, expected, sign)
            except Refused as refusal:
                self.record_refusal(run, entries, refusal)
                raise
        return Receipt(run, last.seq, last.version, last.hash, replayed, admitted.masked)

    def redact(self, edits: Mapping[str, Sequence[Edit]], reason: str, sign: Sign | None) -> None:
        """Make the edits, and record in each run a redaction that names them. All or nothing.

        The caller has held the lock since it read the events, and then calls `scrub`.
        """
        head = self._chain.end()
        rows: list[StoredRow] = []
        redacted: list[NewState] = []
        for run, own in edits.items():
            last = self._chain.last_event(run)
            batch = self._batch(run, last.version if last else 0, head, sign)
            for first in range(0, len(own), _CHANGES_MAX):
                changes = []
                for edit in own[first : first + _CHANGES_MAX]:
                    event, payload = (
                        edit.event,
                        codec.redacted_payload(edit.entry, batch.version + 1),
                    )
                    stored = codec.with_payload(self._chain.stored(run, event.version), payload)
                    redacted.append((codec.RUN_PREFIX + run, event.version, stored))
                    digest = blake3(payload).hexdigest()
                    changes.append(Change(event.version, event.hash, digest, edit.signer))
                entry = Entry.of(events.REDACTION, Redaction(reason, changes))
                limits.check_entry(entry)
                batch.add(entry)
            head = batch.head
            rows += batch.rows()
        self._store.rewrite(rows, redacted)

    def scrub(self) -> list[str]:
        """Wipe redacted text from the caches and from beneath the rows. Returns what is left."""
        with self.locked():
            self._loader.forget()
            return self._store.scrub()

    def replicate(
        self,
        source: Chain,
        sound: Iterable[tuple[Header, str, bytes]],
        progress: Callable[[int], None],
    ) -> None:
        """Take over another store's verified chain, of which this one must be a beginning.

        Only whole batches are written, so the copy is sound wherever it is cut short, unless that
        is between a redacted event and its redaction.
        """
        with self.locked():
            size, head = self._chain.head()
            rows: list[StoredRow] = []
            seq = whole = weight = 0
            try:
                for header, hash, stored in sound:
                    seq = header.seq
                    if seq == size and hash != head:
                        break
                    if seq > size:
                        rows += codec.rows_of(header, hash, stored)
                        weight += len(stored)
                        whole = whole if header.rest else len(rows)
                    if weight >= _REPLICA_BYTES and not header.rest:
                        ready, rows, whole, weight = rows, [], 0, 0
                        self._insert_copied(source, ready)
                        progress(seq)
                else:
                    if seq >= size:
                        return
            finally:
                if whole:
                    self._insert_copied(source, rows[:whole])
        raise BadInput(
            f"{self._store.label} holds events that this ledger does not; copy elsewhere"
        )

    def _insert_copied(self, source: Chain, rows: Sequence[StoredRow]) -> None:
        """A redaction among the rows also changes the events that were copied before it."""
        redactions = [
            codec.event_of(*codec.unseal(stored, source.vouch))
            for _, _, topic, stored in rows
            if topic == events.REDACTION
        ]
        if not redactions:
            self._store.insert(rows)
            return
        named = {(e.run, change.version) for e in redactions for change in Redaction.of(e).changes}
        redacted = [(codec.RUN_PREFIX + run, at, source.stored(run, at)) for run, at in named]
        self._store.rewrite(rows, redacted)
        self.scrub()

    def _append(
        self,
        run: str,
        entries: Sequence[Entry],
        observed: Sequence[Entry],
        key: str | None,
        expected: Expectation,
        sign: Sign | None,
    ) -> tuple[Event, bool]:
        head = self._head()
        state, version = self._loader.take(run, head.hash)
        for index, entry in enumerate(entries):
            try:
                self._rules.validate(state, entry)
            except BadInput as error:
                raise blame(index, error) from None
        offer = codec.offer_digest(entries) if key else None
        if key and (earlier := self._chain.keyed(key)):
            if earlier[0].offer != offer and not self._now_holds(earlier[1], entries):
                raise _conflict("this key", earlier[1])
            return earlier[1], True

        fresh, retried = self._without_retries(run, state, entries)
        if retried and not fresh:
            return retried, True
        if observed:
            seen = [(0, entry) for entry in observed]
            fresh = seen + fresh if version else fresh + seen
        batch = self._batch(run, version, head, sign)
        for rest, (index, entry) in zip(range(len(fresh) - 1, -1, -1), fresh, strict=True):
            if batch.version > version and self._rules.repeats(state, entry) is not None:
                raise blame(index, BadInput("it repeats an earlier record of the same batch"))
            try:
                self._rules.decide(state, entry, expected)
            except BadInput as error:
                raise blame(index, error) from None
            last = batch.add(entry, rest) if rest else batch.add(entry, 0, key, offer)
            state = self._rules.evolve(state, last)
            expected = _ANYTHING
        self._store.insert(batch.rows(), unlock=self._once)
        self._loader.give_back(state, last)
        return last, False

    def _without_retries(
        self, run: str, state: State, entries: Sequence[Entry]
    ) -> tuple[list[tuple[int, Entry]], Event | None]:
        """The entries that are new, by index, and the event behind the last one that is not."""
        fresh, earlier = [], None
        for index, entry in enumerate(entries):
            version = self._rules.repeats(state, entry)
            if version is None:
                fresh.append((index, entry))
                continue
            earlier = self._chain.event(run, version)
            same = codec.offer_digest([entry]) == codec.offer_digest([earlier])
            if not same and not self._first_held(earlier, entry):
                raise _conflict("this number or id", earlier)
        return fresh, earlier

    def _now_holds(self, last: Event, entries: Sequence[Entry]) -> bool:
        """Whether the entries are the batch that ends in `last`, as a redaction left it."""
        after = max(last.version - len(entries), 0)
        held = list(self._chain.run_events(last.run, after, last.version))
        same = codec.offer_digest(held) == codec.offer_digest(entries)
        return same and any(event.redacted for event in held)

    def _first_held(self, event: Event, entry: Entry) -> bool:
        """Whether the entry is the event before its redaction. A refusal would store it again."""
        header = codec.unseal(self._chain.stored(event.run, event.version), self._chain.vouch)[0]
        return header.digest == codec.digest_of(entry)

    def record_refusal(self, run: str, entries: Sequence[Entry], refusal: Refused) -> None:
        """Also for a rule that is checked outside `append`. The entries are stored as given."""
        offered = [Offered(entry.type, msgspec.Raw(entry.data), entry.body) for entry in entries]
        with self.locked():
            last = self._chain.last_event(run)
            if last is None:  # A refusal must not bring a run into being.
                return
            batch = self._batch(run, last.version, self._head())
            batch.add(Entry.of(events.REFUSAL, Refusal(refusal.rule, refusal.message, offered)))
            self._store.insert(batch.rows())

    def _head(self) -> End:
        """The chain's head, after giving an empty store its first event."""
        head = self._chain.end()
        if head.seq:
            return head
        batch = self._batch(codec.LEDGER_RUN, 0, head)
        batch.add(Entry.of(events.LEDGER, {"id": os.urandom(16).hex()}))
        self._store.insert(batch.rows())
        return batch.head

    def _batch(self, run: str, version: int, head: End, sign: Sign | None = None) -> _Batch:
        now = self._clock().isoformat(timespec="microseconds").replace("+00:00", "Z")
        return _Batch(run, version, head, self._actor, self._store.role, now, sign)


def _conflict(what: str, earlier: Event) -> Refused:
    return Refused(
        "conflicting_retry",
        f"{what} was recorded at event {earlier.seq} with other content. Send that content "
        "again unchanged, or record the change under a new one",
    )
