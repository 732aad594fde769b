"""What counts at a gate that asks for signatures.

The run is read as usual, and again without the acts that no trusted key signed. The worse of the
two stands, finding by finding. So an unsigned act of any type can harden a result, and none can
soften it.
"""

from collections.abc import Callable, Collection, Iterator
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from loopledger.ledger import events
from loopledger.ledger.events import Event
from loopledger.reducers.findings import SEVERITIES, FindingsView
from loopledger.reducers.history import History, gather
from loopledger.reducers.view import View

V = TypeVar("V", bound=FindingsView)

UNSIGNED = "unsigned"
# The run's own work, and what the ledger saw. Every other type, also one added later, is an act.
_WORK = {
    *(events.START, events.RECORD, events.REFUSAL, events.PAUSE, events.RESUME, events.CLOSE),
    *(events.IMPORT, events.FILE, events.MERGE, events.TIE, events.OBSERVATION),
}


def signed_only(history: History, signed: Collection[str], judged: bool = False) -> History:
    """Unsigned acts keep their places, under a type that no reader knows. Restarts stay.

    What an importer declares counts with the first import, when there is nothing to soften.
    With `judged`, an unsigned answer keeps its findings, so no unsigned ruling can remove them.
    """
    began = history.events[0].recorded_at

    def kept(event: Event) -> Event:
        declared = event.type == events.SETTLE and event.recorded_at == began
        counts = (
            declared or event.type in _WORK or event.type == events.RESTART or event.hash in signed
        )
        if judged and not counts and event.type == events.PASSAGE_ANSWER:
            return replace(event, data=msgspec.json.encode(event.fields() | {"settles": False}))
        return event if counts else replace(event, type=UNSIGNED)

    counted = list(map(kept, history.events))
    life = gather(history.run, counted).life
    return replace(history, life=life, events=counted, current=list(map(kept, history.current)))


def under_signatures(
    view: V, history: History, signed: Collection[str], draw: Callable[[History], View]
) -> V:
    """`view` is what `draw` makes of the history. `signed` has the hashes of the trusted acts."""
    strict = signed_only(history, signed, judged=True)
    present = view if strict == history else draw(strict)
    view = _with_worse(view, view, "its own word that a blocker is wrong or fixed")
    view = _with_worse(view, present, "a ruling, an answer or a later setting")
    for earlier in _generations_left(strict, signed, present):
        view = _with_worse(view, draw(earlier), "a restart", is_earlier=True)
    return view


def _generations_left(history: History, signed: Collection[str], view: View) -> Iterator[History]:
    """Those that ended without a signature. A later ruling may still be on their findings."""
    for index in reversed(range(len(history.events))):
        event = history.events[index]
        if event.type == events.RESTART:
            if event.hash in signed:
                break
            acts = [later for later in history.events[index:] if later.hash in signed]
            yield gather(history.run, [*history.events[:index], *acts])
    for packets in view.growing_logs(history)[:-1]:
        yield replace(history, packets=packets)


def _with_worse(view: V, other: View, why: str, is_earlier: bool = False) -> V:
    if not isinstance(other, FindingsView):
        return view.in_doubt((f"without {why}, which is not signed, the run cannot be read",))
    findings = {finding.id: finding for finding in view.findings}
    for finding in (one for one in other.upheld() if one.status == "active"):
        held = findings.get(finding.id)
        raised_again = is_earlier and held and held.worst_ever <= finding.severity
        if not (held and held.status == "active" and held.severity <= finding.severity):
            findings[finding.id] = held if held and raised_again else finding
    doubts = {d.id: d for d in (*view.doubts, *(other.all_doubts if is_earlier else other.doubts))}
    worse = replace(
        view,
        findings=tuple(findings.values()),
        unitemised={s: max(view.unitemised[s], other.unitemised[s]) for s in SEVERITIES},
        doubts=tuple(doubts.values()),
        dismissed_doubts=tuple(doubt for doubt in view.dismissed_doubts if doubt.id not in doubts),
        search_debt=tuple(dict.fromkeys((*view.search_debt, *other.search_debt))),
        failed_gates=tuple(dict.fromkeys((*view.failed_gates, *other.failed_gates))),
    )
    if worse == view:
        return view
    return replace(
        worse, not_counted=tuple(dict.fromkeys((*view.not_counted, f"in {view.run}, {why}")))
    )
