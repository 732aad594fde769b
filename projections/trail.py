"""The audit trail: events as people read them."""

from collections.abc import Iterable, Iterator
from typing import Any

from loopledger.ledger import events
from loopledger.ledger.events import Event
from loopledger.projections.document import Document, Section, Table
from loopledger.projections.text import cite, one_line
from loopledger.reducers.deeploop.fields import as_dict, as_list, as_strings, text_of
from loopledger.reducers.deeploop.wording import counted
from loopledger.reducers.view import View

_SUMMARY_CHARS_MAX = 160
# An experiment has a `target` too, so its metric comes first.
_SUBJECTS = ("metric", "target", "topic", "question", "requirement")
_COUNTED = {
    "findingDetails": "found",
    "resolvedFindings": "resolved",
    "answeredQuestions": "answered",
}


def entry(event: Event) -> dict[str, Any]:
    """A line of `log --json`. A body, such as a file's content, is given by its size."""
    return {
        "seq": event.seq,
        "run": event.run or None,
        "version": event.version,
        "type": event.type,
        "recorded_at": event.recorded_at,
        "actor": event.actor,
        **({"role": event.role} if event.role else {}),
        "hash": event.hash,
        "payload": event.fields(),
        "body_bytes": len(event.body),
    } | ({"redacted": True} if event.redacted else {})


def summarise(type: str, payload: dict[str, Any]) -> str:
    """One line. An event of an unknown type or shape shows its plain values."""
    summaries = (summary(type, payload) for summary in (_of_live_run, _of_sources, _of_tools))
    whole = next(filter(None, summaries), None) or _pairs(payload)
    text = one_line(whole[: _SUMMARY_CHARS_MAX * 2])
    return text if len(text) <= _SUMMARY_CHARS_MAX else text[: _SUMMARY_CHARS_MAX - 1] + "…"


def _of_live_run(type: str, payload: dict[str, Any]) -> str:
    match type, payload:
        case events.START, {"kind": kind, "settings": dict(settings)}:
            subject = next((settings[key] for key in _SUBJECTS if settings.get(key)), None)
            return _joined(": ", kind, subject)
        case events.RECORD, {"type": "iteration", "iteration": number, "status": status}:
            return f"iteration {number}, {status}: {_joined('; ', *_work(payload))}".rstrip(": ")
        case events.RECORD, {"type": "note", "text": text}:
            return f"note: {text}"
        case events.RECORD, {"type": kind}:
            return _joined(": ", kind, _pairs(payload | {"type": None}))
        case events.RESUME, {"extend": more}:
            return _joined(": ", f"extended by {more}", payload.get("reason"))
        case events.REFUSAL, {"rule": rule, "message": message}:
            return f"{rule}: {message}"
    return text_of(payload, "reason") if len(payload) == 1 else ""


def _of_sources(type: str, payload: dict[str, Any]) -> str:
    match type, payload:
        case events.FILE, {"path": path, "offset": int(offset), "size": int(size)}:
            return f"{path} grew by {size - offset} bytes" if offset else f"{path}, {size} bytes"
        case events.IMPORT, {"gateway": {"event_type": sent}, "log": log}:
            return f"{sent} sent to {log}"
        case events.IMPORT, {"written": dict(written)} if written:
            return f"wrote {', '.join(written)}"
        case events.IMPORT, {"source": source}:
            removed = as_list(payload.get("removed"))
            return f"from {source}" + (f"; files removed: {len(removed)}" if removed else "")
        case events.MERGE, {"lineages": list(pins)}:
            pinned = ", ".join(
                f"{pin.get('run')}@{pin.get('version')}" for pin in map(as_dict, pins)
            )
            missing = ", ".join(as_strings(payload.get("missing")))
            return _joined("; missing: ", pinned, missing)
        case events.RULING, {"action": action, "findings": list(named)}:
            cited = (as_dict(citation) for one in named for citation in as_list(one)[:1])
            both = (*cited, *map(as_dict, as_list(payload.get("doubts"))))
            titles = ", ".join(repr(text_of(one, "title", "message")[:60]) for one in both)
            ruled = _joined(" to ", f"{action} {titles}", payload.get("severity"))
            return _joined(": ", ruled, payload.get("reason"))
        case events.PAIR_ANSWER, {"executor": executor, "same": same, "reports": list(pair)}:
            titles = " and ".join(repr(text_of(as_dict(one), "title")[:60]) for one in pair)
            judged = f"{executor} takes {titles} for {'one' if same else 'two'}"
            return _joined(": ", judged, payload.get("reason"))
        case events.REDACTION, {"reason": reason, "changes": list(changes)}:
            versions = ", ".join(str(as_dict(change).get("version")) for change in changes)
            return f"{reason}; changed versions {versions}"
        case events.APPROVAL, {"reason": reason, "redactions": list(hashes)}:
            return f"{reason}; of {', '.join(str(hash)[:8] for hash in hashes)}"
        case events.PASSAGE_ANSWER, {"said": dict(said), "doubt": dict(at), "findings": list(read)}:
            who = _joined(" ", "the", said.get("by"), said.get("name"))
            where = _joined(":", at.get("path") or "a record", at.get("line"))
            found = f"{who} reads {counted(len(read), 'finding')} in {where}"
            unsettled = "" if payload.get("settles") else ", which stays in doubt"
            return _joined(": ", found + unsettled, said.get("reason"))
        case events.FOREIGN, {"ledger": ledger, "run": run, "version": version, "type": was}:
            return f"{was} of {run}@{version}, from ledger {ledger}"
    return ""


def _of_tools(type: str, payload: dict[str, Any]) -> str:
    """The events of `measure`, `drive` and git."""
    match type, payload:
        case "measuring", _:
            return text_of(payload, "description", "hypothesis") or "no description"
        case "measured", {"status": status}:
            return _joined(
                ": ", _joined(" at ", status, payload.get("metric")), payload.get("reason")
            )
        case events.TIE, {"root": root, "snapshot": dict(snapshot)}:
            return _joined(" at ", root, _commit(snapshot))
        case events.OBSERVATION, {"snapshot": dict(snapshot)}:
            return f"{'checked against' if payload.get('check') else 'saw'} {_commit(snapshot)}"
        case "drive", {"executor": dict(executor)}:
            named = _joined(" ", "executor", executor.get("label"))
            return _joined(", ", named, executor.get("model"))
        case "drive", {"lineages": lineages}:
            return f"lineages {', '.join(as_strings(lineages))}"
        case events.ATTEMPT | events.JUDGING, {"outcome": outcome}:
            seconds = payload.get("seconds")
            took = f"{outcome} after {seconds:.1f} s" if isinstance(seconds, float) else outcome
            return _joined(": ", took, payload.get("problem"))
        case "driven", {"ending": ending}:
            return _joined(": ", ending, payload.get("reason"))
    return ""


def _commit(snapshot: dict[str, Any]) -> str:
    commit = text_of(snapshot, "commit")[:12] or "no commit"
    return commit + " with uncommitted changes" * bool(snapshot.get("dirty"))


def _work(iteration: dict[str, Any]) -> Iterator[str]:
    for key, word in _COUNTED.items():
        if found := as_list(iteration.get(key)):
            yield f"{len(found)} {word}"
    yield text_of(iteration, "focus") or ", ".join(as_strings(iteration.get("dimensions")))


def _pairs(payload: dict[str, Any]) -> str:
    plain = ((k, v) for k, v in payload.items() if v is not None and not isinstance(v, dict | list))
    return " ".join(f"{key}={value}" for key, value in plain)


def _joined(separator: str, *parts: object) -> str:
    return separator.join(str(part) for part in parts if part not in (None, ""))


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
