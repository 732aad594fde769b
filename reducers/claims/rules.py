"""What a live run accepts: evidence that is there, and rounds within the loop cap."""

import re
from typing import Any

import msgspec

from loopledger.ledger.errors import BadInput, Refused
from loopledger.ledger.events import Entry, Event
from loopledger.reducers.claims import records as r
from loopledger.reducers.claims.checks import check_citation, check_round, parse_pointer
from loopledger.reducers.lifecycle import Life
from loopledger.reducers.records import parse, record_of, schema_of
from loopledger.reducers.sources import is_binary, split_lines

Settings = r.Settings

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
    return schema_of(r.AnyRecord)


def validate(entry: Entry) -> None:
    record = parse(entry, r.DECODER)
    if isinstance(record, r.SourceRecord):
        _validate_source(record, entry.body)
    if isinstance(record, r.ConflictRecord) and len(set(record.claims)) < len(record.claims):
        raise BadInput("a conflict names each of its claims once")
    for pointer, _ in _citations(record):
        if parse_pointer(pointer) is None:
            raise BadInput(f"{pointer!r} is not a pointer. Write one as raw/NAME#L12-19")


def _validate_source(record: r.SourceRecord, body: bytes) -> None:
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
    identity = _identity(record_of(entry, r.DECODER))
    return state.versions.get(identity) if identity else None


def decide(state: State, life: Life, entry: Entry) -> None:
    record = record_of(entry, r.DECODER)
    if record is None:
        return
    if _extends_research(record):
        cap = r.loop_cap(life.settings, life.extended)
        if breach := check_round(state.rounds + 1, cap):
            remedy = "Finish the review and close the run, or `loopledger resume --extend N`"
            raise Refused(breach.rule, f"{breach.message}. {remedy}")
    if isinstance(record, r.RoundRecord) and record.round != state.rounds + 1:
        raise BadInput(f"the round in progress is {state.rounds + 1}, not {record.round}")
    _check_references(state, record)
    for pointer, quote in _citations(record):
        if breach := check_citation(state.sources, pointer, quote):
            raise Refused(breach.rule, breach.message)


def _extends_research(record: r.AnyRecord) -> bool:
    """The cap ends fetching. What is already stored can always be reviewed."""
    if isinstance(record, r.DimensionRecord):
        return not record.dead_end
    return isinstance(record, r.SourceRecord | r.ClaimRecord | r.RoundRecord)


def _check_references(state: State, record: r.AnyRecord) -> None:
    claims: list[str] = []
    match record:
        case r.MarkRecord() | r.VerdictRecord():
            claims = [record.claim]
        case r.ConflictRecord():
            claims = record.claims
        case r.ResolutionRecord(conflict=conflict, stronger=stronger):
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
    record = record_of(event, r.DECODER)
    if identity := _identity(record):
        state.versions[identity] = event.version
    match record:
        case r.SourceRecord():
            state.sources[record.name] = split_lines(r.text_of(record, event))
        case r.ConflictRecord():
            state.sides[record.id] = record.claims
        case r.RoundRecord():
            state.rounds += 1
    return state


def _identity(record: r.AnyRecord | None) -> str | None:
    match record:
        case r.SourceRecord():
            # Names that differ only in case would be one file on some systems.
            return f"source {record.name.casefold()}"
        case r.ClaimRecord():
            return f"claim {record.id}"
        case r.ConflictRecord():
            return f"conflict {record.id}"
        case r.RoundRecord():
            return f"round {record.round}"
    return None


def _citations(record: r.AnyRecord) -> list[tuple[str, str | None]]:
    cited: list[tuple[str, str | None]] = []
    if isinstance(record, r.ClaimRecord | r.VerdictRecord):
        cited.append((record.pointer, record.quote))
    if isinstance(record, r.ClaimRecord | r.MarkRecord):
        cited += [(pointer, None) for pointer in record.also]
    return cited
