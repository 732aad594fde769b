"""The files that make a live run a packet: its config, state log and narratives.

An imported run has its own, which `restore` returns.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from loopledger.projections.layouts.deeploop import lineage, session_id
from loopledger.projections.text import json_text
from loopledger.reducers.deeploop.files import narrative_path
from loopledger.reducers.deeploop.log import Log
from loopledger.reducers.deeploop.refreshing import SEQ_KEY
from loopledger.reducers.deeploop.rows import LogRow
from loopledger.reducers.sources import SourceFile

if TYPE_CHECKING:
    from loopledger.projections.layouts.deeploop import LoopView

# The hash of the run's first event. It says whose packet a folder holds.
OWNER_KEY = "ledgerStart"
Fields = dict[str, Any]
_EVENT_NAMES = {
    "user_paused": "userPaused",
    "recovery": "stuckRecovery",
    "adjudication": "claim_adjudication",
    "closed": "synthesis_complete",
}


def packet_files(
    view: "LoopView",
    config: Fields,
    computed: Mapping[int, Fields],
    added: Iterable[tuple[int, Fields]] = (),
) -> dict[str, str]:
    """`computed` is what the ledger adds to the row of an event, and `added` rows of its own.

    Both go by `seq`.
    """
    log = view.log
    if not log.live or log.config_source is None:
        return {}
    config = _config(view) | config | {OWNER_KEY: log.config_source.event}
    rows = [(log.config_source.seq, {"type": "config"} | config), *added]
    rows += [(row.source.seq, _row(view, row, computed)) for row in log.rows]
    stamped = (row | {SEQ_KEY: seq} for seq, row in sorted(rows, key=lambda pair: pair[0]))
    now = {"maxIterations": log.budget, "status": "complete" if log.closing else "initialized"}
    return {
        f"deep-{log.kind}-config.json": json_text(config | now),
        f"deep-{log.kind}-state.jsonl": "".join(json_text(row, indent=-1) for row in stamped),
    } | {path: file.text for path, file in narrative_files(log)}


def narrative_files(log: Log) -> Iterator[tuple[str, SourceFile]]:
    """The last attempt at an iteration has the plain name."""
    for number, attempts in log.narratives.items():
        path = narrative_path(number)
        for attempt, file in enumerate(attempts[:-1], 1):
            yield f"{path.removesuffix('.md')}-attempt-{attempt}.md", file
        yield path, attempts[-1]


def _config(view: "LoopView") -> Fields:
    settings, policy, log = view.settings, view.policy, view.log
    return {
        "mode": log.kind,
        "ledgerRun": view.run,
        "maxIterations": settings.get("max_iterations"),
        "convergenceThreshold": policy.threshold,
        "stuckThreshold": policy.stuck_threshold,
        "stopPolicy": settings.get("stop_policy"),
        "antiConvergence": {"minIterations": policy.min_iterations},
        "maxDurationMinutes": settings.get("max_minutes"),
        "specFolder": settings.get("spec_folder"),
        "executionMode": settings.get("execution_mode"),
        "executor": {
            "kind": settings.get("executor"),
            "model": settings.get("executor_model"),
            "reasoningEffort": settings.get("executor_reasoning"),
            "serviceTier": settings.get("executor_service_tier"),
            "timeoutSeconds": settings.get("executor_timeout"),
        },
        "createdAt": next(iter(log.recorded_at.values()), None),
    } | (lineage(view) if log.kind == "review" else {"lineage": lineage(view)})


def _row(view: "LoopView", row: LogRow, computed: Mapping[int, Fields]) -> Fields:
    """The ledger's clock times a row. The time that the record gave is kept as a claim."""
    event = {"type": "event", "event": _EVENT_NAMES.get(row.name, row.name)}
    own = {"type": "iteration"} if row.role == "iteration" else event
    claimed = {"claimedTimestamp": row.fields["timestamp"]} if "timestamp" in row.fields else {}
    stamp = {
        "mode": view.log.kind,
        "sessionId": session_id(view),
        "generation": view.generation,
        "timestamp": view.log.recorded_at[row.source.seq],
    }
    return own | row.fields | own | computed.get(row.source.seq, {}) | claimed | stamp
