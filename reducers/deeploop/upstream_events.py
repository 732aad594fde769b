"""Reads an event for spec-driven-loops' gateway, in any of its four shapes, as a log row."""

import msgspec

from loopledger.ledger.errors import BadInput
from loopledger.reducers.deeploop.fields import as_dict, pick, text_of
from loopledger.reducers.deeploop.recognition import Kind
from loopledger.reducers.deeploop.rows import row_of
from loopledger.reducers.deeploop.upstream_stems import STEMS, Fields
from loopledger.reducers.sources import SourceFile

_PREPARED = {"canonicalDigest", "canonicalBytes", "identity", "envelope"}
_NOWHERE = SourceFile.unrecorded("", b"").source()


class Translation(msgspec.Struct, frozen=True, kw_only=True):
    """`content` is what must be equal in a retry. A plain row is the very object that was given."""

    row: Fields
    stem: str
    content: object
    is_iteration: bool
    key: str = ""
    event_id: str = ""

    @property
    def event_type(self) -> str:
        return self.stem.replace(".", ".ledger.", 1).replace("_", "-")


def translate(kind: Kind, given: Fields, now: str) -> Translation:
    """`now` times an event that brings no time of its own."""
    envelope = as_dict(given["envelope"]) if given.keys() >= _PREPARED else given
    if "stem" in envelope and ("type" not in envelope or envelope.keys() >= {"scope", "data"}):
        return _from_stem(kind, envelope, envelope, now)
    if (event_type := text_of(envelope, "eventType")) and "payload" in envelope:
        stem = event_type.replace(".ledger.", ".").replace("-", "_")
        return _from_stem(kind, envelope, {"stem": stem} | as_dict(envelope["payload"]), now)
    row = row_of(given, _NOWHERE)
    if envelope is not given or (not row.name and row.role == "other" and row.number is None):
        raise BadInput(
            "the event has no known shape: give {stem, scope, data}, an envelope with event_type "
            "and payload, or a state-log row with a type"
        )
    is_iteration = row.role == "iteration"
    name = "iteration_completed" if is_iteration else row.name or row.role
    stem = f"deep_{kind}.{'iteration_recorded' if kind == 'review' else name}"
    return Translation(row=given, stem=stem, content=given, is_iteration=is_iteration)


def _from_stem(kind: Kind, envelope: Fields, payload: Fields, now: str) -> Translation:
    stem = text_of(payload, "stem")
    prefix, _, name = stem.partition(".")
    known = STEMS[kind].get(name) if prefix == f"deep_{kind}" else None
    if known is None:
        raise BadInput(f"{stem[:80]!r} is not deep_{kind}. and one of: {', '.join(STEMS[kind])}")
    scope, data = as_dict(payload.get("scope")), as_dict(payload.get("data"))
    missing = [f"scope.{key}" for key in known.scope.split() if key not in scope]
    missing += [f"data.{key}" for key in known.data.split() if key not in data]
    if missing:
        raise BadInput(f"{stem} lacks {', '.join(missing)}")
    time = text_of(envelope, "occurredAt") or now
    if name == "iteration_recorded":
        if not (record := as_dict(data["record"])):
            raise BadInput(f"{stem} needs a state-log row as data.record")
        row = record | {"timestamp": pick(record, "timestamp") or time}
    else:
        row = {"type": "event", "event": name, "stem": stem, "mode": kind} | scope | data
        row |= {"type": "event", "event": name, "timestamp": time} | known.shape(scope | data)
        if row["event"] != name:  # Only a generic row names its stem.
            del row["stem"]
        if row["event"] is None:
            del row["event"]
    return Translation(
        row=row,
        stem=stem,
        content=[stem, scope, data],
        is_iteration=row_of(row, _NOWHERE).role == "iteration",
        key=text_of(envelope, "idempotencyKey"),
        event_id=text_of(envelope, "eventId"),
    )
