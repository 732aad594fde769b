"""Audit entries that any run can have, whatever its loop."""

from collections.abc import Iterator, Sequence
from itertools import chain, pairwise

from loopledger.ledger import events
from loopledger.ledger.events import Event, Redaction
from loopledger.reducers.deeploop.refreshing import was_refreshed
from loopledger.reducers.history import History
from loopledger.reducers.redaction import fits
from loopledger.reducers.sources import Source, SourceFile
from loopledger.reducers.view import Flag, Level, View


def common_flags(history: History, view: View) -> Iterator[Flag]:
    if history.life.retracted:
        event = next(e for e in reversed(history.events) if e.type == events.RETRACT)
        message = f"{event.actor} retracted the run: {event.fields().get('reason')}"
        yield Flag("run_retracted", "warning", message, (Source.of(event),))
    redactions = [event for event in history.events if event.type == events.REDACTION]
    yield from (_redaction_flag(history, event) for event in redactions)
    for before, after in chain.from_iterable(map(pairwise, view.growing_logs(history))):
        if before.log in before.replaced:
            old, new = before.files[before.log], after.files.get(before.log)
            if new and _extends(new, old):
                continue
            if new and _was_cleaned(old, new, redactions):
                continue
            pairs = zip(old.lines, new.lines if new else (), strict=False)
            same = next((n for n, (a, b) in enumerate(pairs) if a != b), None)
            line = 1 + (min(len(old.lines), len(new.lines) if new else 0) if same is None else same)
            message = (
                f"{before.log} should only grow, but a later import found it changed from line "
                f"{line} on. Both versions are kept"
            )
            sources = (old.source(line), *([new.source(line)] if new else []))
            is_whole = new and (was_refreshed(old, new) or view.lost_nothing(old, new))
            level: Level = "warning" if is_whole else "critical"
            yield Flag("source_rewritten", level, message, sources)


def _extends(new: SourceFile, old: SourceFile) -> bool:
    """As after a stale import that lay between them, or a checkout with other line endings."""
    if new.content.startswith(old.content):
        return True
    now, before = (file.content.replace(b"\r\n", b"\n") for file in (new, old))
    return now.startswith(before)


def _redaction_flag(history: History, event: Event) -> Flag:
    redaction = Redaction.of(event)
    message = (
        f"{event.actor} took a text out of {len(redaction.changes)} of the run's events: "
        f"{redaction.reason}"
    )
    named = {change.hash for change in redaction.changes}
    if history.origin and any(e.hash in named and not e.redacted for e in history.events):
        message += ". They came here before that, and still hold it: redact it here too"
    return Flag("redacted", "warning", message, (Source.of(event),))


def _was_cleaned(old: SourceFile, new: SourceFile, redactions: Sequence[Event]) -> bool:
    """Whether the file differs only where the ledger had taken text out of it by then."""
    since = any(old.events[0].seq < event.seq < new.events[0].seq for event in redactions)
    return since and len(old.lines) <= len(new.lines) and all(map(fits, old.lines, new.lines))
