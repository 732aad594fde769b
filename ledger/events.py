"""Events as reducers see them. `ledger.codec` defines their stored bytes."""

from typing import Any, Final

import msgspec

from loopledger.ledger.errors import Damaged

# Event types. The set is open: a loop may record types of its own, such as a measurement.
# `append` only ever writes RECORD, so an agent cannot pass its word off as the ledger's.
LEDGER: Final = "ledger"
START: Final = "start"
RECORD: Final = "record"
REFUSAL: Final = "refusal"
PAUSE: Final = "pause"
RESUME: Final = "resume"
RESTART: Final = "restart"
CLOSE: Final = "close"
RETRACT: Final = "retract"
REINSTATE: Final = "reinstate"
IMPORT: Final = "import"
FILE: Final = "file"
SETTLE: Final = "settle"
MERGE: Final = "merge"
RULING: Final = "ruling"
PAIR_ANSWER: Final = "pair_answer"
PASSAGE_ANSWER: Final = "passage_answer"
ATTEMPT: Final = "attempt"
JUDGING: Final = "judging"
FOREIGN: Final = "foreign"
REDACTION: Final = "redaction"
APPROVAL: Final = "approval"
TIE: Final = "tie"
OBSERVATION: Final = "observation"

# What stands in the place of each line of a text that was redacted.
REDACTED_TEXT: Final = "[redacted]"

_decode_object = msgspec.json.Decoder(dict[str, Any]).decode


class Entry(msgspec.Struct, frozen=True, gc=False):
    """What is offered to the gateway: a JSON object, and any bytes that go with it."""

    type: str
    data: bytes
    body: bytes = b""

    @classmethod
    def of(cls, type: str, fields: object, body: bytes = b"") -> "Entry":
        return cls(type, msgspec.json.encode(fields), body)

    def fields(self) -> dict[str, Any]:
        return _decode_object(self.data)

    def needing_format_2(self, is_needed: bool) -> "Entry":
        return Format2Entry(self.type, self.data, self.body) if is_needed else self


class Format2Entry(Entry, frozen=True, gc=False):
    """One that a reader of format 1 would misread. Its writer knows that; the ledger does not."""


class Event(Entry, frozen=True, kw_only=True, gc=False):
    """An entry with its place in the chain. If `redacted`, its payload is not the first one.

    `rest` counts the events that follow it in its batch.
    """

    seq: int
    run: str
    version: int
    recorded_at: str
    actor: str
    hash: str
    role: str | None = None
    prev: str = ""
    redacted: bool = False
    rest: int = 0


class Start(msgspec.Struct, frozen=True):
    """Data of a START event. `origins` says where each setting came from."""

    kind: str
    settings: dict[str, Any]
    origins: dict[str, str] = {}


class RepositoryId(msgspec.Struct, frozen=True):
    """`origin` is a digest of that remote's host and path. A shallow clone has no first commit."""

    origin: str | None
    first_commit: str | None


class Import(msgspec.Struct, frozen=True):
    """Data of an IMPORT event, which opens each batch of FILE events.

    `skipped` names the links and special files, which are not read, where that list has changed.
    """

    source: str
    log: str
    removed: list[str] = []
    repository: RepositoryId | msgspec.UnsetType = msgspec.UNSET
    skipped: list[str] | msgspec.UnsetType = msgspec.UNSET


class FilePart(msgspec.Struct, frozen=True):
    """Data of a FILE event, whose body is the file from `offset` on.

    `size` and `digest` describe the whole file.
    """

    path: str
    offset: int
    size: int
    digest: str


class Pin(msgspec.Struct, frozen=True, order=True):
    """A run as it stood at one event."""

    run: str
    version: int
    hash: str


class Within(msgspec.Struct, frozen=True):
    """A merge that was merged, with the gates that had failed in it and in no lineage of it."""

    run: str
    version: int
    gates: list[str] = []


class Merge(msgspec.Struct, frozen=True):
    """Data of a MERGE event. `missing` names lineages that are missing or unfinished."""

    lineages: list[Pin]
    missing: list[str] = []
    within: list[Within] | msgspec.UnsetType = msgspec.UNSET


class Change(msgspec.Struct, frozen=True, omit_defaults=True):
    """An event that a redaction changed, and the digest of its new payload.

    `signer` is the key whose signature held for the event until then.
    """

    version: int
    hash: str
    digest: str
    signer: str | None = None


class Redaction(msgspec.Struct, frozen=True):
    """Data of a REDACTION event, which is in the run whose events it changed."""

    reason: str
    changes: list[Change]

    @classmethod
    def of(cls, entry: Entry) -> "Redaction":
        try:
            return msgspec.json.decode(entry.data, type=cls)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            raise Damaged("a redaction cannot be read") from None


class Approval(msgspec.Struct, frozen=True):
    """Data of an APPROVAL event: its signer stands behind these redactions, given by hash."""

    reason: str
    redactions: list[str]


class Offered(msgspec.Struct, frozen=True):
    type: str
    data: msgspec.Raw
    body: bytes = b""


class Refusal(msgspec.Struct, frozen=True):
    """Data of a REFUSAL event: the rule, and the whole batch that it turned away."""

    rule: str
    message: str
    offered: list[Offered]

    def entries(self) -> list[Entry]:
        return [Entry(item.type, bytes(item.data), item.body) for item in self.offered]
