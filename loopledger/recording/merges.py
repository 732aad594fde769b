"""Recording a merge: a flat set of runs, each pinned at one version."""

from collections.abc import Sequence
from typing import Any

from msgspec import UNSET
from msgspec.structs import replace

from loopledger.access.handle import Ledger, backend
from loopledger.importing.discovery import LINEAGES
from loopledger.kinds import registry
from loopledger.kinds.kind import Merger
from loopledger.ledger import events
from loopledger.ledger.errors import BadInput, Refused
from loopledger.ledger.events import Entry, Merge, Pin, Within
from loopledger.ledger.limits import check_run_name
from loopledger.reading.replay import Replay, merged_kind, merger_of
from loopledger.reading.runs import Run
from loopledger.reducers.history import History
from loopledger.reducers.identity.answers import recorded_answers
from loopledger.reducers.identity.lineages import UNNAMED
from loopledger.reducers.identity.nesting import Inner, as_within, merges_in, missing_in
from loopledger.reducers.passages import passage_answers
from loopledger.reducers.rulings import recorded_rulings
from loopledger.reducers.view import Lineage


class _JustMerged(Replay):
    """Spares the new merge's view a second reading of the lineages that were checked."""

    def __init__(self, ledger: Ledger, pins: Sequence[Pin], checked: list[Lineage]) -> None:
        super().__init__(ledger)
        self._pins, self._checked = pins, checked

    def lineages(self, pins: Sequence[Pin]) -> list[Lineage]:
        return self._checked if pins == self._pins else super().lineages(pins)


def merge(ledger: Ledger, *runs: str, into: str, catch_up: bool = False) -> Run:
    """Merge runs as they stand. A merge among them gives its lineages as it pinned them.

    With `catch_up` those, and the merges in it, are taken as they stand too. Merging again under
    one name may add lineages or newer versions, and records nothing if there are neither.
    """
    check_run_name(into)
    if not runs:
        raise BadInput("name at least one run to merge")
    with backend(ledger).gateway.locked():
        replay = Replay(ledger)
        given = [replay.history(run) for run in sorted(set(map(replay.resolve, runs)))]
        target = replay.history(into)
        _check_target(target)
        for history in given:
            _check_not_retracted(history)
        given = _with_inner_merges(replay, given) if catch_up else given
        pins = _pins(replay, given, target, catch_up)
        lineages = replay.lineages(pins)
        inner = replay.inner(one for one in given if one.run != target.run)
        missing, within = _missing(replay, inner, target, lineages), _within(inner, target)
        merged = Merge(pins, missing, within or UNSET)
        try:
            _merger(given, lineages).check(lineages)
        except Refused as refusal:
            backend(ledger).gateway.record_refusal(into, [Entry.of(events.MERGE, merged)], refusal)
            raise
        # A release that does not know of such gates would read a PASS.
        entry = Entry.of(events.MERGE, merged).needing_format_2(any(w.gates for w in within))
        entries = [entry] if merged != target.merge else []
        entries += _rulings_to_carry(given, target) + _answers_to_carry(given, target)
        if entries:
            backend(ledger).gateway.append(into, entries, keep_secrets=True)
        after = _JustMerged(ledger, pins, lineages)
    return Run(after.read(into), after)


def _check_target(target: History) -> None:
    if target.events and target.merge is None:
        raise BadInput(f"{target.run!r} is a run already, and not a merge; choose another name")
    _check_not_retracted(target)


def _check_not_retracted(history: History) -> None:
    if history.life.retracted:
        raise BadInput(
            f"{history.run!r} is retracted; leave it out, or put it back with "
            "`loopledger retract --undo`"
        )


def _with_inner_merges(replay: Replay, given: Sequence[History]) -> list[History]:
    found = {one.run: one for outer in given for one in (*replay.changed_within(outer), outer)}
    return [found[run] for run in sorted(found)]


def _within(inner: Sequence[Inner], target: History) -> list[Within]:
    """These merges, and those in them. Of one that is reached twice, the newer version."""
    found = [*merges_in(target), *(as_within(*one) for one in inner)]
    # What a merge from a bundle names is in another ledger.
    found += (one for history, _ in inner if not history.origin for one in merges_in(history))
    newest = {one.run: one for one in sorted(found, key=lambda one: (one.run, one.version))}
    return [one for one in newest.values() if one.run != target.run]


def _pins(replay: Replay, given: Sequence[History], target: History, catch_up: bool) -> list[Pin]:
    pins = [pin for history in given for pin in _leaves(history)]
    named = {pin.run for pin in pins}
    named.update(run for history in given if catch_up for run in replay.gained(history))
    for run in sorted(named - {history.run for history in given}):
        leaf = replay.history(run)
        _check_not_retracted(leaf)
        pins += _leaves(leaf) if catch_up else []
    before = target.merge.lineages if target.merge else []
    if dropped := [pin.run for pin in before if pin.run not in named]:
        raise BadInput(
            f"this would drop {', '.join(dropped)} from the merge {target.run!r}. Name "
            f"{target.run!r} among the runs to keep its lineages, or merge into a new name"
        )
    return list({pin.run: pin for pin in sorted((*pins, *before))}.values())


def _leaves(history: History) -> list[Pin]:
    head = history.events[-1]
    return history.merge.lineages if history.merge else [Pin(head.run, head.version, head.hash)]


def _merger(given: Sequence[History], lineages: Sequence[Lineage]) -> Merger[Any]:
    by_run = {lineage.view.run: lineage for lineage in lineages}
    kinds: dict[str, str] = {}
    for history in given:
        leaves = [by_run[pin.run] for pin in _leaves(history) if pin.run in by_run]
        # A lineage that died before it wrote a log has no kind to disagree with.
        if leaves and (history.merge or not history.packet or history.packet.log):
            kind = merged_kind(leaves)
            kinds.setdefault(kind, history.run)
    if len(kinds) > 1:
        which = ", ".join(f"{run!r} is of kind {kind}" for kind, run in kinds.items())
        raise BadInput(f"only runs of one kind can be merged: {which}")
    kind = next(iter(kinds), registry.FALLBACK.name)
    merger = merger_of(kind)
    if merger is None:
        raise BadInput(f"{kinds[kind]!r} is a {kind} run, and those cannot be merged")
    return merger


def _missing(
    replay: Replay, inner: Sequence[Inner], target: History, lineages: Sequence[Lineage]
) -> list[str]:
    """A missing lineage stays so until the merge takes a repaired version."""
    names = _whole_names(target, target.merge.missing if target.merge else ())
    pinned = {pin.run: pin.version for pin in target.merge.lineages} if target.merge else {}
    for one in lineages:
        run = one.view.run
        own = {name for name in names if f"{run}/".startswith(f"{name}/")}
        if own and _is_repaired(replay, one, pinned.get(run, 0)):
            names -= own
    for history, view in inner:
        names -= _whole_names(history, [UNNAMED])
        names |= _whole_names(history, missing_in(history, view))
    return sorted(name.removeprefix(_lineages_folder(target)) for name in names)


def _is_repaired(replay: Replay, lineage: Lineage, since: int) -> bool:
    """A note or a ruling moves a lineage on too, and brings in nothing that it lacked."""
    history = replay.history(lineage.view.run, lineage.version)
    if history.packet:
        return any(event.type == events.IMPORT for event in history.events[since:])
    return lineage.version > since and lineage.view.next.action == "stop"


def _whole_names(history: History, missing: Sequence[str]) -> set[str]:
    """A fan-out knows its missing lineages by label, which means nothing in another merge."""
    return {name if "/" in name else _lineages_folder(history) + name for name in missing}


def _lineages_folder(history: History) -> str:
    is_folder = f"/{history.run}".endswith(f"/{LINEAGES}")
    return f"{history.run}/" if is_folder else f"{history.run}/{LINEAGES}/"


def _rulings_to_carry(given: Sequence[History], target: History) -> list[Entry]:
    """Rulings on a leaf come with its pin. Those on a merge must be copied, as it is not pinned."""
    known = {recorded.origin for recorded in recorded_rulings(target)}
    offered = {r.origin: r.ruling for one in given if one.merge for r in recorded_rulings(one)}
    return [  # Rulings from a bundle can share a `seq`, and must then keep their order.
        Entry.of(events.RULING, replace(offered[origin], origin=origin))
        for origin in sorted(offered, key=lambda origin: origin.seq)
        if origin not in known
    ]


def _answers_to_carry(given: Sequence[History], target: History) -> list[Entry]:
    known, offered = recorded_answers(target), recorded_answers(*given)
    pairs = [Entry.of(events.PAIR_ANSWER, offered[at]) for at in offered if at not in known]
    held = passage_answers(target)
    read = dict.fromkeys(answer for one in given if one.merge for answer in passage_answers(one))
    return pairs + [
        Entry.of(events.PASSAGE_ANSWER, one).needing_format_2(bool(one.findings))
        for one in read
        if one not in held
    ]
