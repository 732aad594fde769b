"""What a merge says of its lineages as runs, whatever their kind."""

from collections.abc import Iterator, Sequence
from typing import Any

from ledger import events
from reducers.deeploop.fields import as_dict, text_of
from reducers.deeploop.log import Log
from reducers.deeploop.rows import read_document
from reducers.history import History
from reducers.sources import Source
from reducers.view import Flag, Lineage, Next, View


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
    """Who ran each lineage: by its own config, or else by the registry of the fan-out."""
    listed: dict[str, Any] = {}
    for name, file in history.packet.files.items() if history.packet else ():
        if name.endswith("findings-registry.json"):
            listed |= as_dict((read_document(file) or {}).get("lineageExecutors"))
    return {one.label: _executor(one.view, listed.get(one.label)) for one in lineages}


def _executor(view: View, listed: object) -> str | None:
    log = getattr(view, "log", None)
    config = log.config if isinstance(log, Log) else {}
    own = as_dict(config.get("executor")) or {
        "kind": text_of(config, "executor") or getattr(view, "executor", None),
        "model": text_of(config, "executorModel"),
    }
    parts = (text_of(own, key) or text_of(as_dict(listed), key) for key in ("kind", "model"))
    return " ".join(filter(None, parts)) or None


def missing_flags(history: History) -> Iterator[Flag]:
    for name in history.merge.missing if history.merge else ():
        event = next(e for e in reversed(history.events) if e.type == events.MERGE)
        message = f"the lineage {name} exists but could not be recorded; mend it and import again"
        yield Flag("lineage_missing", "critical", message, (Source.of(event),))
