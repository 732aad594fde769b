"""What a live run accepts: evidence that is there, and rounds within the loop cap."""

import re
from typing import Any

import msgspec

from loopledger.ledger.errors import BadInput, Refused
from loopledger.ledger.events import Entry, Event
from loopledger.reducers.claims import records
from loopledger.reducers.claims.checks import check_citation, check_round, parse_pointer
from loopledger.reducers.claims.records import (
    AnyRecord,
    ClaimRecord,
    ConflictRecord,
    DimensionRecord,
    MarkRecord,
    ResolutionRecord,
    RoundRecord,
    SourceRecord,
    VerdictRecord,
)
from loopledger.reducers.lifecycle import Life
from loopledger.reducers.records import parse, schema_of
from loopledger.reducers.sources import is_binary, split_lines

Settings = records.Settings

SOURCE_NAME_BYTES_MAX = 200
_SOURCE_NAME = re.compile(r"raw/\w[\w.-]*")


class State(msgspec.Struct):
    """`sources` holds every line, since a quote can be checked against nothing less.

    `versions` is keyed by `_identity`. `sides` holds the claims of each conflict.
    """

    sources: dict[str, list[str]] = {}
    versions: dict[str, int] = {}
    sides: dict[str, list[str]] = {}
    rounds: int = 0


def initial_state(settings: dict[str, Any]) -> State:
    return State()


def schema() -> dict[str, Any]:
    return schema_of(AnyRecord)


def validate(entry: Entry) -> None:
    record = parse(entry, records.DECODER)
    if isinstance(record, SourceRecord):
        _validate_source(record, entry.body)
    if isinstance(record, ConflictRecord) and len(set(record.claims)) < len(record.claims):
        raise BadInput("a conflict names each of its claims once")
    for pointer, _ in _citations(record):
        if parse_pointer(pointer) is None:
            raise BadInput(f"{pointer!r} is not a pointer. Write one as raw/NAME#L12-19")


def _validate_source(record: SourceRecord, body: bytes) -> None:
    if not _SOURCE_NAME.fullmatch(record.name) or len(record.name.encode()) > SOURCE_NAME_BYTES_MAX:
        raise BadInput(
            f"{record.name!r} cannot name a source. Write raw/DIMENSION-N.md with letters, digits, "
            f"dots and dashes, in at most {SOURCE_NAME_BYTES_MAX} bytes"
        )
    if (record.text is not None and body) or not (record.text or body):
        raise BadInput("a source needs its text once: either in `text` or with --narrative FILE")
    try:
        is_text = not is_binary((record.text or body.decode()).encode())
    except UnicodeDecodeError:
        is_text = False
    if not is_text:
        raise BadInput(f"{record.name} is not UTF-8 text. Extract its text, and store that")


def repeats(state: State, entry: Entry) -> int | None:
    identity = _identity(records.record_of(entry))
    return state.versions.get(identity) if identity else None


def decide(state: State, life: Life, entry: Entry) -> None:
    record = records.record_of(entry)
    if record is None:
        return
    if _extends_research(record):
        cap = records.loop_cap(life.settings, life.extended)
        if breach := check_round(state.rounds + 1, cap):
            remedy = "Finish the review and close the run, or `loopledger resume --extend N`"
            raise Refused(breach.rule, f"{breach.message}. {remedy}")
    if isinstance(record, RoundRecord) and record.round != state.rounds + 1:
        raise BadInput(f"the round in progress is {state.rounds + 1}, not {record.round}")
    _check_references(state, record)
    for pointer, quote in _citations(record):
        if breach := check_citation(state.sources, pointer, quote):
            raise Refused(breach.rule, breach.message)


def _extends_research(record: AnyRecord) -> bool:
    """The cap ends fetching. What is already stored can always be reviewed."""
    if isinstance(record, DimensionRecord):
        return not record.dead_end
    return isinstance(record, SourceRecord | ClaimRecord | RoundRecord)


def _check_references(state: State, record: AnyRecord) -> None:
    claims: list[str] = []
    match record:
        case MarkRecord() | VerdictRecord():
            claims = [record.claim]
        case ConflictRecord():
            claims = record.claims
        case ResolutionRecord(conflict=conflict, stronger=stronger):
            if conflict not in state.sides:
                message = f"there is no conflict {conflict}. Record it first"
                raise Refused("unknown_conflict", message)
            if stronger and stronger not in state.sides[conflict]:
                sides = ", ".join(state.sides[conflict])
                raise Refused("unknown_claim", f"{stronger} is no side of {conflict}: {sides} are")
    for claim in claims:
        if f"claim {claim}" not in state.versions:
            raise Refused("unknown_claim", f"there is no claim {claim}. Record it first")


def evolve(state: State, event: Event) -> State:
    record = records.record_of(event)
    if identity := _identity(record):
        state.versions[identity] = event.version
    match record:
        case SourceRecord():
            state.sources[record.name] = split_lines(records.text_of(record, event))
        case ConflictRecord():
            state.sides[record.id] = record.claims
        case RoundRecord():
            state.rounds += 1
    return state


def _identity(record: AnyRecord | None) -> str | None:
    match record:
        case SourceRecord():
            # Names that differ only in case would be one file on some systems.
            return f"source {record.name.casefold()}"
        case ClaimRecord():
            return f"claim {record.id}"
        case ConflictRecord():
            return f"conflict {record.id}"
        case RoundRecord():
            return f"round {record.round}"
    return None


def _citations(record: AnyRecord) -> list[tuple[str, str | None]]:
    cited: list[tuple[str, str | None]] = []
    if isinstance(record, ClaimRecord | VerdictRecord):
        cited.append((record.pointer, record.quote))
    if isinstance(record, ClaimRecord | MarkRecord):
        cited += [(pointer, None) for pointer in record.also]
    return cited
