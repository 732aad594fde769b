"""What a merge says of its lineages as runs, whatever their kind."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from loopledger.ledger import events
from loopledger.reducers.deeploop.fields import as_dict, as_strings, text_of
from loopledger.reducers.deeploop.log import Log
from loopledger.reducers.deeploop.rows import read_document
from loopledger.reducers.history import History
from loopledger.reducers.sources import Source
from loopledger.reducers.view import Flag, Lineage, Next, View

MISSING = "is missing or unfinished"
# Stands for the results in a fan-out's own folder that no lineage accounts for.
UNNAMED = "(unnamed)"
# Ends the name of the merge of a run that a driver fanned out.
MERGED = "/merged"


class Contributor(msgspec.Struct, frozen=True):
    """A lineage as a merge lists it. Each kind of merge adds what the lineage brought."""

    label: str
    run: str
    version: int
    executor: str | None
    iterations: int


def has_results(view: View) -> bool:
    """A run that was fanned out is a lineage of its own merge if it has."""
    return bool(view.iterations or getattr(view, "refused", ()))


def next_of(lineages: Sequence[Lineage]) -> Next:
    """A merge does no work of its own: it waits for the lineages that have not stopped."""
    unfinished = [one for one in lineages if one.view.next.action != "stop"]
    if not unfinished:
        return Next("stop", "lineages_stopped")
    gates = tuple(sorted({gate for one in unfinished for gate in one.view.next.blocked_by}))
    advice = f"Not finished: {', '.join(one.label for one in unfinished)}. Merge again afterwards."
    if all(one.view.next.action == "blocked" for one in unfinished):
        return Next("blocked", "lineages_blocked", gates, advice)
    return Next("continue", "lineages_unfinished", gates, advice)


def executors(history: History, lineages: Sequence[Lineage]) -> dict[str, str | None]:
    """Who ran each lineage: by its invocation, else its config, else the fan-out's registry."""
    listed = as_dict(_own_registry(history).get("lineageExecutors"))
    return {one.label: executor_of(one.view, listed.get(one.label)) for one in lineages}


def executor_of(view: View, listed: object = None) -> str | None:
    log = getattr(view, "log", None)
    config = log.config if isinstance(log, Log) else {}
    invoked = (read_document(log.invocation) if isinstance(log, Log) else None) or {}
    own = as_dict(config.get("executor")) or {
        "kind": text_of(config, "executor") or getattr(view, "executor", None),
        "model": text_of(config, "executorModel"),
    }
    nested = (as_dict(invoked.get(key)) for key in ("executor", "effectiveConfig"))
    accounts = (*nested, invoked, own, as_dict(listed))
    kind, model, effort = (
        next(filter(None, (text_of(account, key) for account in accounts)), "")
        for key in ("kind", "model", "reasoningEffort")
    )
    return " ".join(filter(None, (kind, model, effort and f"({effort})"))) or None


def missing_of(history: History) -> tuple[str, ...]:
    """Those recorded as missing, and those that a fan-out once merged and whose folder is gone."""
    if history.merge is None:
        return ()
    missing = history.merge.missing
    pins = [pin for pin in history.merge.lineages if history.run != f"{pin.run}/lineages"]
    merged = set(as_strings(_own_registry(history).get("mergedFrom")))
    gone = merged - {name for pin in pins for name in (pin.run, *pin.run.split("/"))} - set(missing)
    # A lineage that was imported under another name is there all the same.
    renamed = [pin for pin in pins if "lineages" not in pin.run.split("/")]
    return (*missing, *(sorted(gone) if len(gone) > len(renamed) else ()))


def _own_registry(history: History) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, file in history.packet.files.items() if history.packet else ():
        if name.endswith("findings-registry.json") and "/" not in name:
            fields |= read_document(file) or {}
    return fields


def missing_flags(history: History, names: Sequence[str] = ()) -> Iterator[Flag]:
    for name in names or missing_of(history):
        event = next(e for e in reversed(history.events) if e.type == events.MERGE)
        message = f"the lineage {name} {MISSING}; fix or finish it, then import or drive again"
        yield Flag("lineage_missing", "critical", message, (Source.of(event),))
