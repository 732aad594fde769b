"""What a merge says of its lineages as runs, whatever their kind."""

from collections.abc import Iterator, Sequence

from ledger import events
from reducers.history import History
from reducers.sources import Source
from reducers.view import Flag, Lineage, Next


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


def missing_flags(history: History) -> Iterator[Flag]:
    for name in history.merge.missing if history.merge else ():
        event = next(e for e in reversed(history.events) if e.type == events.MERGE)
        message = f"the lineage {name} exists but could not be recorded; mend it and import again"
        yield Flag("lineage_missing", "critical", message, (Source.of(event),))
