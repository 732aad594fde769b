"""The JSON that spec-driven-loops's scripts print, filled from the ledger."""

from typing import Any

from loopledger.ledger.events import Event
from loopledger.reducers.findings import FindingsView


def receipt(kind: str, event: Event, event_id: str, event_type: str) -> dict[str, Any]:
    """`sequence` is the event's `seq`, and `stream_sequence` its version in the run."""
    snake_case = {
        "ledger_id": f"deep-{kind}-ledger",
        "event_id": event_id,
        "event_type": event_type,
        "event_version": 1,
        "stream_id": f"deep-{kind}-ledger",
        "stream_sequence": event.version,
        "committed_at": event.recorded_at,
    }
    hashes = {"canonicalEventHash": event.hash, "recordHash": event.hash}
    camel_case = {_camel(name): value for name, value in snake_case.items()}
    return {"sequence": event.seq} | snake_case | camel_case | hashes | {"run": event.run}


def _camel(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.title() for word in rest)


def verdict(view: FindingsView) -> dict[str, Any]:
    counts = view.outstanding
    return {
        "status": "ok",
        "verdict": view.verdict,
        "has_advisories": view.verdict == "PASS" and counts["P2"] > 0,
        **{f"active_{severity.lower()}": count for severity, count in counts.items()},
        "search_debt": len(view.search_debt),
        "failed_required_gate_ids": view.failed_gates,
        "complete": view.complete,
        "doubts": view.status()["doubts"],
        "run": view.run,
    }
