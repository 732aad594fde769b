"""For an agent that runs the loop itself: what to do next, and what it may set."""

from collections.abc import Mapping
from typing import Any

import msgspec

from loopledger.access.handle import Ledger
from loopledger.kinds.registry import kind_named, rules_of
from loopledger.ledger.errors import BadInput
from loopledger.projections.briefs import completed
from loopledger.reading.read_model import Listing, ReadModel
from loopledger.reading.replay import Reading
from loopledger.reading.runs import Run, reading_of
from loopledger.recording import live
from loopledger.reducers.generic import StateView, UnreadView

# Those that name no command, no executor, and no place to read or write.
_PLAIN_SETTINGS = frozenset(
    """target topic question questions requirement metric direction dimensions scope_files stride
    checklist resource_map security_sensitive max_iterations min_iterations max_minutes convergence
    stuck_threshold stop_policy min_delta depth precision retry budget auto base""".split()  # noqa: SIM905
)
_OUTLINE = (
    *("run", "kind", "state", "iterations", "next", "version", "fence"),
    *("verdict", "complete", "active", "doubts", "baseline", "best"),
)


def start_plain(
    ledger: Ledger, kind: str, run: str, settings: Mapping[str, Any], key: str | None
) -> dict[str, Any]:
    """`start` for a caller who may not choose what the ledger runs or where it writes."""
    names = [field.encode_name for field in msgspec.structs.fields(rules_of(kind).Settings)]
    is_inert = not (kind_named(kind).driver or kind_named(kind).after_write)
    allowed = [name for name in names if is_inert or name in _PLAIN_SETTINGS]
    if barred := [name for name in settings if name not in allowed]:
        why = "can only be set with `loopledger start`" if barred[0] in names else "is no setting"
        raise BadInput(f"{barred[0]!r} {why}. A {kind} run takes: {', '.join(allowed)}")
    return live.start(ledger, kind, run, settings, key=key)


def outline(run: Run) -> dict[str, Any]:
    status, view = run.status(), reading_of(run).view
    facts = view.facts if isinstance(view, StateView) else {}
    return {key: status[key] for key in _OUTLINE if key in status} | facts


def outlines(ledger: Ledger) -> list[dict[str, Any]]:
    with ReadModel(ledger) as model:
        return [msgspec.json.decode(row) for row in model.rows(_OUTLINES)]


def _encoded_outline(reading: Reading) -> bytes:
    return msgspec.json.encode(outline(Run(reading)))


_OUTLINES = Listing("outlines", bytes, _encoded_outline)


def advice(run: Run) -> dict[str, Any]:
    """The outline, and for a live run that has not stopped, its brief."""
    view, history = reading_of(run).view, reading_of(run).history
    if history.origin or history.life.state != "running" or view.next.action == "stop":
        return outline(run)
    driver = None if isinstance(view, UnreadView) else kind_named(view.kind).driver
    if driver is None:
        return outline(run)
    brief = completed(driver.brief(view), view)
    facts = {key: value for key, value in brief.facts.items() if key not in ("run", "next")}
    return outline(run) | {"work": brief.work, "answer": brief.answer, "facts": facts}


def dashboard(run: Run) -> str:
    reading = reading_of(run)
    files = reading.layout().files(reading.view)
    return next((files[name] for name in sorted(files) if name.endswith("dashboard.md")), str(run))
