"""What the events of a run become when a text is taken out of them. Nothing here writes."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

import msgspec

from loopledger.ledger import codec, events, limits
from loopledger.ledger.errors import BadInput
from loopledger.ledger.events import Entry, Event, FilePart, Offered, Redaction, Refusal
from loopledger.ledger.gateway import Edit
from loopledger.ledger.proofs import acts, foreign
from loopledger.ledger.spellings import Spellings

_HASH = re.compile(rb'("[0-9a-f]{64}")')


def edits_of(recorded: Sequence[Event], text: Spellings) -> Iterator[Edit]:
    """Raises BadInput, naming the event and the cause, where the text cannot be taken out."""
    bodies = _file_bodies(recorded, text)
    for event in recorded:
        try:
            entry = _without(event, text, bodies.get(event.version))
        except BadInput as error:
            where = f"event {event.seq} (version {event.version} of {event.run!r})"
            raise BadInput(f"{where} cannot be redacted: {error}") from None
        if entry is not event:
            *_, original = foreign.layers(event)
            signer = acts.signer_of(original)
            yield Edit(event, entry, None if signer and text.is_in(signer.encode()) else signer)


def _file_bodies(recorded: Sequence[Event], text: Spellings) -> dict[int, bytes]:
    """By version. A file that grew was recorded in parts, and the text may lie across two."""
    files: list[list[Event]] = []
    latest: dict[str, list[Event]] = {}
    for event in map(foreign.unwrap, recorded):
        if event.type == events.FILE:
            part = msgspec.json.decode(event.data, type=FilePart)
            if not part.offset or part.path not in latest:
                latest[part.path] = []
                files.append(latest[part.path])
            latest[part.path].append(event)
    return {
        event.version: body
        for parts in files
        for event, body in zip(parts, text.replace_across([e.body for e in parts]), strict=True)
        if body != event.body
    }


def _without(entry: Entry, text: Spellings, body: bytes | None = None) -> Entry:
    """The entry itself if the text is not in it. `body` is a file's part, replaced already."""
    if isinstance(entry, Event):
        _require_absent(text, "its run's name", entry.run)
        _require_absent(text, "its actor's name", entry.actor)
        _require_absent(text, "its database role's name", entry.role or "")
    if entry.type == events.FOREIGN:
        changed = _foreign_without(entry, text, body)
    elif entry.type == events.REFUSAL:
        changed = _refusal_without(entry, text)
    else:
        body = text.replace(entry.body) if body is None else body
        changed = Entry(entry.type, _data_without(entry, text), body)
    if (changed.data, changed.body) == (entry.data, entry.body):
        return entry
    if entry.type not in (events.FOREIGN, events.REFUSAL):
        _require_sound(entry, changed, text)
    return changed


def _require_absent(text: Spellings, what: str, name: str) -> None:
    if text.is_in(name.encode()):
        raise BadInput(
            f"the text is in {what}, which its hash or its proof covers. Redact a longer text "
            "that is not, or start a new ledger"
        )


def _foreign_without(entry: Entry, text: Spellings, body: bytes | None) -> Entry:
    """The proof in its data is of the original's header, which stays."""
    for signer in foreign.decode(entry.data).signers:
        _require_absent(text, "the name of the key that signed it", signer.partition("+")[0])
    original = codec.event_of(*codec.unseal_wrapped(entry.body))
    changed = _without(original, text, body)
    if changed is original:
        return entry
    payload = codec.redacted_payload(changed, codec.BY_WRAPPER)
    return Entry(entry.type, entry.data, codec.with_payload(entry.body, payload))


def _refusal_without(entry: Entry, text: Spellings) -> Entry:
    """The bodies that were offered are in base64, where the text has other spellings."""
    refusal = msgspec.json.decode(entry.data, type=Refusal)
    offered = [_without(one, text) for one in refusal.entries()]
    message = text.replace(refusal.message.encode()).decode()
    if (message, offered) == (refusal.message, refusal.entries()):
        return entry
    kept = [Offered(one.type, msgspec.Raw(one.data), one.body) for one in offered]
    return Entry.of(entry.type, Refusal(refusal.rule, message, kept))


def _data_without(entry: Entry, text: Spellings) -> bytes:
    """Where the ledger wrote a hash, a short text is in it by chance."""
    if entry.type == events.RECORD or not text.is_in(entry.data):
        return text.replace(entry.data)
    pieces = _HASH.split(entry.data)
    return b"".join(
        piece if index % 2 and (0, 64) not in text.spans(piece[1:-1]) else text.replace(piece)
        for index, piece in enumerate(pieces)
    )


def _require_sound(before: Entry, after: Entry, text: Spellings) -> None:
    lines = zip(before.body.split(b"\n"), after.body.split(b"\n"), strict=False)
    pairs = [(before.data, after.data), (before.body, after.body), *lines]
    if any(old != new and _is_json(old) and not _is_json(new) for old, new in pairs):
        raise BadInput(
            "the text is not inside one JSON string there, so replacing it would break the JSON. "
            "Redact only what stands between the quotes"
        )
    limits.check_entry(after)
    if before.fields().keys() != after.fields().keys() or (
        before.type == events.REDACTION and _changes_in(before) != _changes_in(after)
    ):
        raise BadInput("the text is part of the event's structure, and not of what it says")
    if text.is_in(after.body) or _data_without(after, text) != after.data:
        raise BadInput("the text would form again from what replaces it; redact more or less")


def _changes_in(entry: Entry) -> list[events.Change] | None:
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(entry.data, type=Redaction).changes
    return None


def _is_json(content: bytes) -> bool:
    """An object or an array. A line of prose may be a number by chance."""
    try:
        msgspec.json.decode(content, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError):
        return False
    return content.lstrip().startswith((b"{", b"["))
