"""The stored bytes of an event, and the rows that hold it. `docs/format.md` is the specification.

    stored  = header "\\n" payload          payload = data [NUL body]
    header  = {"format":1,"seq":2,"prev":"…","run":"r","version":1,"type":"start",…}
    hash    = BLAKE3(header)               header.digest = BLAKE3(payload)

JSON holds no raw NUL, and the header no newline, so both splits are unambiguous. Hashes are
always taken over stored bytes, never over a re-encoding.

A redacted event keeps its header, and so its hash. Its payload then opens with a mark, which names
the later event of its run that holds the payload's new digest:

    payload = "redacted " version "\\n" data [NUL body]
"""

import re
from collections.abc import Callable, Sequence

import msgspec
from blake3 import blake3

from loopledger.ledger.errors import Damaged, Unavailable
from loopledger.ledger.events import FOREIGN, LEDGER, REDACTION, Entry, Event, Format2Entry

FORMAT = 1
# Of every event from the first that is, or brings in, a redaction or a `Format2Entry`.
FORMAT_NEWEST = 2
NO_HASH = "0" * 64
LEDGER_RUN = ""
CHAIN_STREAM = "chain"
RUNS_STREAM = "runs"
RUN_PREFIX = "run:"
KEY_PREFIX = "key:"
FORMAT_PREFIX = "format-"
INDEX_TOPICS = {format: f"{FORMAT_PREFIX}{format}" for format in (FORMAT, FORMAT_NEWEST)}
# The version in the mark of an event that was changed inside a `foreign` one.
BY_WRAPPER = 0
_MARK_WORD = b"redacted "
_MARK = _MARK_WORD + rb"(0|[1-9][0-9]{0,17})\n"

# Stream, version, topic, state: the columns of `stored_events`.
StoredRow = tuple[str, int, str, bytes]


class Header(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """`rest` counts the events that follow in the same batch.

    `key` and `offer`, on the last event of a keyed batch, are digests of the key and the batch.
    `role` is the database's name for the writer, where `actor` is the writer's own.
    """

    format: int
    seq: int
    prev: str
    run: str
    version: int
    type: str
    recorded_at: str
    actor: str
    digest: str
    rest: int = 0
    key: str | None = None
    offer: str | None = None
    role: str | None = None


# Given a redacted event's header, hash and payload, raises Damaged unless a redaction made it so.
Vouch = Callable[[Header, str, bytes], None]


class NewerFormat(Unavailable):
    def __init__(self, version: object) -> None:
        super().__init__(
            f"the ledger has format version {version}, and this loopledger reads up to "
            f"{FORMAT_NEWEST}. Upgrade loopledger"
        )


_encode = msgspec.json.Encoder().encode
_decode_header = msgspec.json.Decoder(Header).decode


def payload_of(entry: Entry) -> bytes:
    return b"%b\0%b" % (entry.data, entry.body) if entry.body else entry.data


def digest_of(entry: Entry) -> str:
    """That of its payload, without a copy of the body."""
    hasher = blake3(entry.data)
    return (hasher.update(b"\0").update(entry.body) if entry.body else hasher).hexdigest()


def seal(header: Header, payload: bytes) -> tuple[str, bytes]:
    """The event's hash and its stored bytes."""
    encoded = _encode(header)
    return blake3(encoded).hexdigest(), b"%b\n%b" % (encoded, payload)


def hash_of(stored: bytes) -> str:
    return blake3(stored[: stored.find(b"\n")]).hexdigest()


def unseal(stored: bytes, vouch: Vouch | None = None) -> tuple[Header, str, bytes]:
    """The header, hash and payload of stored bytes whose payload matches its digest.

    A redacted payload does not, and passes only if `vouch` lets it.
    """
    encoded, newline, payload = stored.partition(b"\n")
    try:
        header = _decode_header(encoded)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise Damaged("its header cannot be read") from None
    if header.format not in INDEX_TOPICS:
        raise NewerFormat(header.format)
    hash = blake3(encoded).hexdigest()
    if not newline or blake3(payload).hexdigest() != header.digest:
        if vouch is None or redacted_by(payload) is None:
            raise Damaged("its payload does not match its digest")
        vouch(header, hash, payload)
    return header, hash, payload


def unseal_wrapped(stored: bytes) -> tuple[Header, str, bytes]:
    """For the body of a `foreign` event, whose own digest vouches for all of it."""
    return unseal(stored, lambda *_: None)


def redacted_by(payload: bytes) -> int | None:
    """The version in a payload's mark."""
    mark = re.match(_MARK, payload)
    return int(mark[1]) if mark else None


def redacted_payload(entry: Entry, by: int) -> bytes:
    return b"%b%d\n%b" % (_MARK_WORD, by, payload_of(entry))


def with_payload(stored: bytes, payload: bytes) -> bytes:
    return stored[: stored.index(b"\n") + 1] + payload


def format_for(entry: Entry) -> int:
    """The oldest format whose readers read this entry rightly."""
    if isinstance(entry, Format2Entry):
        return FORMAT_NEWEST
    if entry.type != FOREIGN:
        return FORMAT_NEWEST if entry.type == REDACTION else FORMAT
    header, _, payload = unseal_wrapped(entry.body)
    return header.format if redacted_by(payload) is None else FORMAT_NEWEST


def event_zero() -> list[StoredRow]:
    """Rows that a redaction puts before all others, and that are no part of the chain.

    An older release checks rows in order. It would call the first redacted event damaged, had it
    not met a newer format first.
    """
    header = Header(FORMAT_NEWEST, 0, NO_HASH, LEDGER_RUN, 0, LEDGER, "", "", NO_HASH)
    return rows_of(header, *seal(header, b""))


def event_of(header: Header, hash: str, payload: bytes) -> Event:
    data, _, body = payload.partition(b"\0")
    redacted = data.startswith(_MARK_WORD)
    return Event(
        header.type,
        data.partition(b"\n")[2] if redacted else data,
        body,
        seq=header.seq,
        run=header.run,
        version=header.version,
        recorded_at=header.recorded_at,
        actor=header.actor,
        hash=hash,
        role=header.role,
        prev=header.prev,
        redacted=redacted,
        rest=header.rest,
    )


def rows_of(header: Header, hash: str, stored: bytes) -> list[StoredRow]:
    """The event row, then the index rows that follow from its header."""
    state, topic = pointer(hash, header.version, header.run), INDEX_TOPICS[header.format]
    rows = [
        (RUN_PREFIX + header.run, header.version, header.type, stored),
        (CHAIN_STREAM, header.seq, topic, state),
    ]
    if header.key:
        rows.append((KEY_PREFIX + header.key, 1, topic, state))
    if header.version == 1 and header.run != LEDGER_RUN:
        rows.append((RUNS_STREAM, header.seq, topic, state))
    return rows


def pointer(hash: str, version: int, run: str) -> bytes:
    return f"{hash} {version} {run}".encode()


def read_pointer(state: bytes) -> tuple[str, int, str]:
    """The hash, version and run in an index row."""
    try:
        hash, version, run = state.decode().split(" ", 2)
        return hash, int(version), run
    except (ValueError, AttributeError):
        raise Damaged("an index row cannot be read; `loopledger verify` names it") from None


def key_digest(scope: str, key: str) -> str:
    """Keys are stored as digests: they may be long, or hold what a text column cannot."""
    return blake3(f"{scope}\0{key}".encode(errors="surrogatepass")).hexdigest()


def offer_digest(entries: Sequence[Entry]) -> str:
    """Equal for batches of the same content, whatever their spacing and key order."""
    hasher = blake3()
    for entry in entries:
        content = [entry.type, entry.fields(), blake3(entry.body).hexdigest()]
        hasher.update(msgspec.json.encode(content, order="sorted"))
    return hasher.hexdigest()
