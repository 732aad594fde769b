"""Typed live records: the note that every loop takes, and the checks that they all share."""

from typing import Annotated, Any, TypeVar

import msgspec

from loopledger.ledger.errors import BadInput
from loopledger.ledger.events import RECORD, Entry

Text = Annotated[str, msgspec.Meta(pattern=r"\S")]
T = TypeVar("T")


class Record(msgspec.Struct, frozen=True, kw_only=True, tag_field="type"):
    """Base of a loop's records. Keys that a record does not declare are kept in the chain."""


class Note(Record, frozen=True, kw_only=True, tag="note"):
    """Free text. It changes no state."""

    text: str


class _Typed(msgspec.Struct, gc=False):
    type: Any = None


_decode_typed = msgspec.json.Decoder(_Typed).decode


def is_note(entry: Entry) -> bool:
    return entry.type == RECORD and _decode_typed(entry.data).type == "note"


def parse(entry: Entry, decoder: msgspec.json.Decoder[T]) -> T:
    try:
        return decoder.decode(entry.data)
    except msgspec.ValidationError as error:
        raise BadInput(f"{error}. `loopledger schema KIND` lists the records") from None


def record_of(entry: Entry, decoder: msgspec.json.Decoder[T]) -> T | None:
    """None for a note, and for whatever else is not one of the decoder's records."""
    try:
        return decoder.decode(entry.data) if entry.type == RECORD else None
    except msgspec.DecodeError:
        return None


def schema_of(records: Any) -> dict[str, Any]:
    """JSON Schema of a union of record types, and of notes."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return dialect | msgspec.json.schema(records | Note)
