"""The settings and records of a live run. `docs/claims.md` specifies them."""

from typing import Annotated, Any, Literal

import msgspec

from loopledger.ledger.events import Entry
from loopledger.reducers.records import Record, Text

# `$` alone would let a trailing newline through.
Id = Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$(?!\n)", max_length=64)]
Depth = Literal["quick", "standard", "exhaustive"]
Precision = Literal["day", "week", "month", "year"]
Tag = Literal[
    "single-source",
    "low-confidence",
    "contested-on-its-face",
    "primary",
    "secondary",
    "load-bearing",
    "surprising",
]
Verdict = Literal["Supported", "Partially supported", "Uncertain", "Unsupported"]
Difference = Literal["date", "scope", "method", "definition", "interest"]

LOOP_CAPS: dict[Depth, int] = {"quick": 0, "standard": 1, "exhaustive": 3}


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    question: Text
    depth: Depth = "standard"
    precision: Precision = "month"
    dimensions: list[Text] = []


class SourceRecord(Record, frozen=True, kw_only=True, tag="source"):
    """A fetched text, stored unchanged: in `text`, or as the record's narrative."""

    name: str
    url: str = ""
    text: str | None = None
    title: str = ""
    published: str = ""
    kind: Literal["primary", "secondary"] | None = None
    origin: str = ""


class ClaimRecord(Record, frozen=True, kw_only=True, tag="claim"):
    """A statement, and the lines that it rests on. `also` points at other sources that agree."""

    id: Id
    claim: Text
    pointer: str
    quote: Text | None = None
    also: tuple[str, ...] = ()
    dimension: Text | None = None
    tags: tuple[Tag, ...] = ()
    load_bearing: bool = False
    surprising: bool = False


class MarkRecord(Record, frozen=True, kw_only=True, tag="mark"):
    """Adds to an earlier claim. Nothing can be taken away."""

    claim: Id
    also: tuple[str, ...] = ()
    tags: tuple[Tag, ...] = ()
    load_bearing: bool = False
    surprising: bool = False


class VerdictRecord(Record, frozen=True, kw_only=True, tag="verdict"):
    """A sceptic's reading of the stored text. A later verdict on the claim supersedes it."""

    claim: Id
    verdict: Verdict | Literal["Partial"]
    pointer: str
    quote: Text | None = None
    confidence: str | int | float = ""
    basis: Literal["measured", "asserted"] | None = None
    reason: str = ""


class ConflictRecord(Record, frozen=True, kw_only=True, tag="conflict"):
    """Claims that cannot all hold as they stand."""

    id: Id
    claims: Annotated[list[Id], msgspec.Meta(min_length=2)]
    difference: Difference | None = None
    reason: str = ""


class ResolutionRecord(Record, frozen=True, kw_only=True, tag="resolution"):
    """Settles a conflict. Without `stronger`, all sides hold, each in its own scope."""

    conflict: Id
    reason: Text
    stronger: Id | None = None
    difference: Difference | None = None


class DimensionRecord(Record, frozen=True, kw_only=True, tag="dimension"):
    """Adds a dimension to the topic map, or gives one up."""

    name: Text
    dead_end: bool = False


class RoundRecord(Record, frozen=True, kw_only=True, tag="round"):
    """Ends a round. The first pass is round 1."""

    round: Annotated[int, msgspec.Meta(ge=1)]
    open_questions: tuple[Text, ...] = ()


AnyRecord = (
    SourceRecord
    | ClaimRecord
    | MarkRecord
    | VerdictRecord
    | ConflictRecord
    | ResolutionRecord
    | DimensionRecord
    | RoundRecord
)
DECODER: msgspec.json.Decoder[AnyRecord] = msgspec.json.Decoder(AnyRecord)


def text_of(record: SourceRecord, entry: Entry) -> str:
    return entry.body.decode(errors="replace") if record.text is None else record.text


def loop_cap(settings: dict[str, Any], extended: int) -> int:
    return LOOP_CAPS[settings["depth"]] + extended
