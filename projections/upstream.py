"""The JSON that spec-driven-loops's scripts print, filled from the ledger."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from loopledger.ledger.events import Event
from loopledger.reducers.findings import Counts, FindingsView
from loopledger.reducers.view import Next

# Stands among a merge's failed gates when its counts would read as a PASS that it has not earned.
DOUBT_GATE = "ledger-doubt"
NO_RUN = FindingsView(run="", kind="merge", state="imported", iterations=0, next=Next("stop", ""))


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


def merged_counts(view: FindingsView) -> dict[str, Any]:
    """What a workflow carries from a merge to `review-verdict`, which sees nothing else."""
    said = verdict(view)
    shown = ("active_p0", "active_p1", "active_p2", "search_debt", "complete", "doubts")
    gates = [*view.failed_gates, *([DOUBT_GATE] if view.verdict == "UNKNOWN" else [])]
    outcome = {"merged_verdict": view.verdict, "failed_required_gate_ids": gates}
    return outcome | {key: said[key] for key in shown}


def verdict_of_counts(counts: Counts, search_debt: int, gates: Sequence[str]) -> dict[str, Any]:
    failed = tuple(sorted(set(gates) - {DOUBT_GATE, ""}))
    view = replace(NO_RUN, unitemised=counts, failed_gates=failed, has_evidence=True)
    view = replace(view, search_debt=("unnamed",) if search_debt else ())
    if DOUBT_GATE in gates:
        view = view.in_doubt(("the merge is in doubt; `fanout-merge` gave the reasons",))
    return verdict(view) | {"search_debt": search_debt, "run": None}
