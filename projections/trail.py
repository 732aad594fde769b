"""The audit trail: events as people read them."""

from collections.abc import Iterable
from typing import Any

from ledger import events
from ledger.events import Event
from projections.document import Document, Section, Table
from projections.text import cite, one_line
from reducers.view import View

_SUMMARY_CHARS_MAX = 160


def entry(event: Event) -> dict[str, Any]:
    """A line of `log --json`. A body, such as a file's content, is given by its size."""
    return {
        "seq": event.seq,
        "run": event.run or None,
        "version": event.version,
        "type": event.type,
        "recorded_at": event.recorded_at,
        "actor": event.actor,
        "hash": event.hash,
        "payload": event.fields(),
        "body_bytes": len(event.body),
    }


def summarise(type: str, payload: dict[str, Any]) -> str:
    match type, payload:
        case events.FILE, {"path": path, "offset": int(offset), "size": int(size)}:
            text = f"{path} grew by {size - offset} bytes" if offset else f"{path}, {size} bytes"
        case events.IMPORT, {"source": source, "removed": list(removed)}:
            text = f"from {source}" + (f"; files removed: {len(removed)}" if removed else "")
        case events.REFUSAL, {"rule": rule, "message": message}:
            text = f"{rule}: {message}"
        case events.MERGE, {"lineages": list(pins)}:
            text = ", ".join(f"{pin['run']}@{pin['version']}" for pin in pins)
        case _:
            plain = (
                (k, v)
                for k, v in payload.items()
                if v is not None and not isinstance(v, dict | list)
            )
            text = " ".join(f"{key}={value}" for key, value in plain)
    text = one_line(text[: _SUMMARY_CHARS_MAX * 2])
    return text if len(text) <= _SUMMARY_CHARS_MAX else text[: _SUMMARY_CHARS_MAX - 1] + "…"


def audit_trail(view: View, recorded: Iterable[Event]) -> Document:
    flags = [(f.code, f.level, f.message, "; ".join(map(cite, f.sources))) for f in view.flags]
    rows = [
        (e.seq, e.version, e.recorded_at, e.actor, e.type, summarise(e.type, e.fields()), e.hash)
        for e in recorded
    ]
    headers = ("Seq", "Version", "Recorded", "Actor", "Type", "Summary", "Hash")
    return Document(
        f"Audit trail: {view.run}",
        [
            Section("What does not add up", [Table(("Code", "Level", "What", "Where"), flags)]),
            Section("Events", [Table(headers, rows)]),
        ],
    )
