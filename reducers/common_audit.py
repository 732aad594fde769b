"""Audit entries that any run can have, whatever its loop."""

from collections.abc import Iterator
from itertools import chain, pairwise

from loopledger.ledger import events
from loopledger.reducers.history import History
from loopledger.reducers.sources import Source
from loopledger.reducers.view import Flag, View


def common_flags(history: History, view: View) -> Iterator[Flag]:
    if history.life.retracted:
        event = next(e for e in reversed(history.events) if e.type == events.RETRACT)
        message = f"{event.actor} retracted the run: {event.fields().get('reason')}"
        yield Flag("run_retracted", "warning", message, (Source.of(event),))
    for before, after in chain.from_iterable(map(pairwise, view.growing_logs(history))):
        if before.log in before.replaced:
            old, new = before.files[before.log], after.files.get(before.log)
            if new and new.content.startswith(old.content):  # A stale import lay between them.
                continue
            pairs = zip(old.lines, new.lines if new else (), strict=False)
            same = next((n for n, (a, b) in enumerate(pairs) if a != b), None)
            line = 1 + (min(len(old.lines), len(new.lines) if new else 0) if same is None else same)
            message = (
                f"{before.log} should only grow, but a later import found it changed from line "
                f"{line} on. Both versions are kept"
            )
            sources = (old.source(line), *([new.source(line)] if new else []))
            yield Flag("source_rewritten", "critical", message, sources)
