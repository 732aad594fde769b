"""Replays runs from the chain into views. No snapshot is read here."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

from msgspec.structs import replace

from loopledger.access.handle import Ledger, backend
from loopledger.kinds import registry
from loopledger.kinds.kind import Merger, generic_layout
from loopledger.ledger import events
from loopledger.ledger.errors import BadInput, Damaged
from loopledger.ledger.events import Event, Pin
from loopledger.ledger.past import KeptHeads, Past
from loopledger.ledger.proofs import ACT_MAGIC
from loopledger.ledger.proofs.foreign import has_hash
from loopledger.processes.workers import LocalJob, run_in_pool, run_jobs
from loopledger.projections.catching_up import catch_up_advice
from loopledger.projections.layouts import Layout
from loopledger.projections.layouts import Reading as Reading
from loopledger.reading.foreign import foreign_history, with_origin_flags
from loopledger.reducers.common_audit import common_flags
from loopledger.reducers.deeploop.fanout_root import is_root_of, only_closes
from loopledger.reducers.findings import FindingsView
from loopledger.reducers.generic import unread
from loopledger.reducers.history import History, gather
from loopledger.reducers.identity.lineages import MERGED, has_results
from loopledger.reducers.identity.nesting import Inner, caught_up, merges_in
from loopledger.reducers.rules import KindUnknown
from loopledger.reducers.view import LEVELS, Lineage, View

T = TypeVar("T")
Progress = Callable[[int, int], None]

_NAMES_SHOWN = 5
# A run past either of these is not sent to a worker: it would cost more than it saves.
_SENT_EVENTS_MAX, _SENT_BYTES_MAX = 2000, 8 << 20


class Replay:
    """The ledger as it stood at one event, by default its head, whatever is written meanwhile."""

    def __init__(
        self, ledger: Ledger, at: int | None = None, heads: KeptHeads | None = None
    ) -> None:
        self._past = Past(backend(ledger).chain, at, heads)
        self.at, self._workers = self._past.at, backend(ledger).workers
        self._ledger, self._is_checked = ledger, False
        self._at_head = at is None or self.at < at  # Or as near to it as damage allows.

    def check_chain(self) -> None:
        """Raise Damaged unless the chain verifies this far. Whatever gates on a run does this.

        Reading holds a run against the chain's rows, but not those against one another.
        """
        if self._is_checked:
            return
        spread = partial(run_in_pool, self._workers) if self._workers > 1 else None
        checked = backend(self._ledger).verify(None, spread)
        if checked.events < self.at or (self._at_head and not checked.ok):
            where = f"event {checked.first_bad}" if checked.first_bad else "the ledger"
            problem = checked.problem or "its tail was cut off"
            raise Damaged(f"{where} is damaged, so nothing rests on this ledger: {problem}")
        self._is_checked = True

    def names(self) -> list[str]:
        return sorted(self._past.runs(all_of_them=True))

    def has_run(self, run: str) -> bool:
        return self._past.has_run(run)

    def resolve(self, given: str) -> str:
        """The run with this name, or the only one whose name ends in these path segments."""
        if self.has_run(given):  # The whole name spares a listing of every run.
            return given
        names = sorted(self._past.runs())
        wanted = given if given in names else given.removeprefix("./").rstrip("/")
        matches = [wanted] if wanted in names else [n for n in names if n.endswith(f"/{wanted}")]
        if len(matches) == 1:
            return matches[0]
        if matches:
            shown = ", ".join(matches[:_NAMES_SHOWN]) + ", …" * (len(matches) > _NAMES_SHOWN)
            raise BadInput(f"{given!r} fits {len(matches)} runs: {shown}. Give more of the name")
        near = [name for name in names if wanted.removeprefix("../") in name][:_NAMES_SHOWN]
        advice = f"did you mean {' or '.join(near)}?" if near else "`loopledger runs` lists them"
        when = "" if self._at_head else f" at event {self.at}"
        raise BadInput(f"there is no run {given!r}{when}; {advice}")

    def recorded(self, run: str, after: int = 0, upto: int | None = None) -> Iterator[Event]:
        """A run's events as they are stored, those from a bundle still wrapped."""
        return self._past.run_events(run, after, upto)

    def history(self, run: str, version: int | None = None) -> History:
        return self._gather(run, list(self.recorded(run))[:version])

    def _gather(self, run: str, stored: list[Event]) -> History:
        if stored and stored[0].type == events.FOREIGN:
            history = foreign_history(run, stored, self.recorded)
        else:
            history = gather(run, stored)
        if not any(event.body.startswith(ACT_MAGIC) for event in history.events):
            return history
        from loopledger.ledger.proofs.acts import signers  # Most runs need no cryptography.

        return replace(history, signers=signers(stored, ()))

    def counted(self, view: View, history: History, draw: Callable[[History], View]) -> View:
        """What counts of the view that `draw` made of a history. Here, all of it."""
        return view

    def as_baseline(self) -> "Replay":
        """For the run that another is compared with, where a worse reading would excuse more."""
        return self

    def read(self, run: str) -> Reading:
        return self._read(self.history(run))

    def read_named(self, given: str) -> Reading:
        """The run that a person means. A fan-out's folder means its merge.

        Where the folder's closing log was imported as a run, the merge is `FOLDER/lineages`.
        """
        history = self.history(self.resolve(given))
        if history.packet and self.has_run(name := f"{history.run}/lineages"):
            merged = self.history(name)
            if merged.merge and only_closes(history.packet):
                return self._read(merged)
        return self._read(history)

    def histories(
        self, given: Sequence[str] = (), retracted: bool = False, progress: Progress | None = None
    ) -> Iterator[History]:
        """The runs given, or else all that are not retracted, one in memory at a time."""
        names = dict.fromkeys(map(self.resolve, given)) if given else self.names()
        for done, run in enumerate(names, 1):
            history = self.history(run)
            if given or retracted or not history.life.retracted:
                yield history
            if progress:
                progress(done, len(names))

    def merges_written_after(self, seq: int) -> list[History]:
        """At least those, less any that are retracted."""
        histories = map(self.history, self._past.runs_written_after(seq))
        return [one for one in histories if one.merge and not one.life.retracted]

    def read_all(self, retracted: bool = False) -> Iterator[Reading]:
        return map(self._read, self.histories(retracted=retracted))

    def project(self, take: Callable[[Reading], T], histories: Iterator[History]) -> Iterator[T]:
        """What `take` makes of each run, in order, with the help of the ledger's workers.

        `take` is pure, and it and its results must pickle.
        """
        return run_jobs(self._workers, (self.job(take, history) for history in histories))

    def job(self, take: Callable[[Reading], T], history: History) -> Callable[[], T]:
        if history.merge is None and is_light(history):
            return partial(_take_leaf, take, history)
        return LocalJob(lambda: take(self._read(history)))

    def lineages(self, pins: Sequence[Pin]) -> list[Lineage]:
        labels = {pin.run: _label(pin.run) for pin in pins}
        taken = Counter(labels.values())
        pinned = [self._pinned(pin) for pin in pins]
        lineages = []
        for pin, history in zip(pins, pinned, strict=True):
            if is_root_of(history, pinned):
                continue
            label = labels[pin.run] if taken[labels[pin.run]] == 1 else pin.run
            view = self.counted(view_of(history), history, view_of)
            if history.origin:  # A fork that shows later puts the pinned part in doubt too.
                moved_on = self._goes_on(pin.run, pin.version)
                view = with_origin_flags(view, self.history(pin.run) if moved_on else history)
            lineages.append(Lineage(label, view, pin.version))
        return sorted(lineages, key=lambda lineage: lineage.label)

    def _pinned(self, pin: Pin) -> History:
        stored = list(self.recorded(pin.run))[: pin.version]
        if not stored or not has_hash(stored[-1], pin.hash):
            raise Damaged(f"{pin.run!r} has changed since the merge; run `loopledger verify`")
        return self._gather(pin.run, stored)

    def _read(self, history: History) -> Reading:
        if history.merge is None:
            reading = read_leaf(history)
            return replace(reading, view=self.counted(reading.view, history, view_of))
        lineages = self.lineages(history.merge.lineages)
        moved_on = tuple(one.label for one in lineages if self._goes_on(one.view.run, one.version))
        view, within = self._merged(history, lineages), self.changed_within(history)
        gained = [self._as_it_stands(run, run) for run in self.gained(history)]
        changed = [one.view.run for one in lineages if one.label in moved_on]
        changed += (one.view.run for one in gained)
        retracted = tuple(run for run in changed if self.history(run).life.retracted)
        if (moved_on or within or gained) and isinstance(view, FindingsView):
            now = [
                self._as_it_stands(one.view.run, one.label) if one.label in moved_on else one
                for one in lineages
            ]
            whole = self._merged(caught_up(history, self.inner(within)), [*now, *gained])
            moved = [*(one for one in now if one.label in moved_on), *gained]
            # With this view, an inner merge is blamed only if no lineage is.
            moved += (Lineage(one.run, view, len(one.events)) for one in within)
            advice = catch_up_advice(history, retracted).removesuffix(".")
            view = view.compared_with(whole, moved, advice)
        view = with_origin_flags(_flagged(view, history), history, lineages)
        moved_on += tuple(one.run for one in within) or tuple(one.label for one in gained)
        return Reading(history, view, _merger(lineages).layout, moved_on, retracted)

    def inner(self, merges: Iterable[History]) -> list[Inner]:
        """What another merge needs of these, whatever has become of their lineages since."""
        return [
            (one, self._merged(one, self.lineages(one.merge.lineages)) if one.packet else None)
            for one in merges
            if one.merge
        ]

    def _merged(self, history: History, lineages: Sequence[Lineage]) -> View:
        merger = _merger(lineages)
        return self.counted(
            merger.merge(history, lineages), history, lambda other: merger.merge(other, lineages)
        )

    def changed_within(self, history: History) -> list[History]:
        """The merges in this one that have gone on since."""
        within = () if history.origin else merges_in(history)
        return [self.history(one.run) for one in within if self._goes_on(one.run, one.version)]

    def gained(self, history: History) -> list[str]:
        """The runs that a merge would take in by catching up.

        They are new lineages of the merges in it, and fanned-out runs that have results by now.
        """
        if not history.merge:
            return []
        inner = (one.merge for one in self.changed_within(history) if one.merge)
        runs = {pin.run for merge in inner for pin in merge.lineages}
        pinned = {pin.run for pin in history.merge.lineages}
        within = () if history.origin else merges_in(history)
        merges = (history.run, *(one.run for one in within))
        parents = {name.removesuffix(MERGED) for name in merges if name.endswith(MERGED)}
        return sorted((runs - pinned) | set(filter(self._has_own_results, parents - pinned)))

    def _has_own_results(self, run: str) -> bool:
        """Whether it was fanned out, and has results besides its lineages'."""
        if not self.has_run(run):
            return False
        own = self.history(run)
        return own.has_lineages and not own.life.retracted and has_results(view_of(own))

    def _as_it_stands(self, run: str, label: str) -> Lineage:
        reading = self.read(run)
        return Lineage(label, reading.view, len(reading.history.events))

    def _goes_on(self, run: str, version: int) -> bool:
        return next(self.recorded(run, version, version + 1), None) is not None


def is_light(history: History) -> bool:
    sizes = (len(event.data) + len(event.body) for event in history.events)
    return len(history.events) <= _SENT_EVENTS_MAX and sum(sizes) <= _SENT_BYTES_MAX


def _take_leaf(take: Callable[[Reading], T], history: History) -> T:
    return take(read_leaf(history))


def read_leaf(history: History) -> Reading:
    view, layout = _drawn(history)
    return Reading(history, with_origin_flags(_flagged(view, history), history), layout)


def view_of(history: History) -> View:
    """The view of a run that is not a merge."""
    return _flagged(_drawn(history)[0], history)


def kind_name(history: History) -> str | None:
    """None for files whose format is left to the built-in kinds."""
    return history.life.kind or history.life.settings.get(registry.DECLARED_KIND)


def _drawn(history: History) -> tuple[View, Callable[[], Layout[Any]]]:
    name = kind_name(history)
    try:
        if history.packet:
            reader = registry.reader_of(history.packet, name)[1]
            return reader.view(history), reader.layout
        kind = registry.kind_named(name) if name else registry.FALLBACK
        registry.rules_of(kind.name)
        return kind.view(history), kind.layout
    except KindUnknown as problem:
        return unread(str(name), history, problem), generic_layout


def merger_of(kind: str) -> Merger[Any] | None:
    try:
        return registry.kind_named(kind).merger
    except KindUnknown:
        return None


def _merger(lineages: Sequence[Lineage]) -> Merger[Any]:
    merger = merger_of(merged_kind(lineages)) or registry.FALLBACK.merger
    assert merger is not None
    return merger


def _flagged(view: View, history: History) -> View:
    flags = sorted((*view.flags, *common_flags(history, view)), key=lambda f: LEVELS.index(f.level))
    return replace(view, flags=tuple(flags))


def merged_kind(lineages: Sequence[Lineage]) -> str:
    """Only an imported fan-out can mix kinds. A review decides, so that no blocker is dropped."""
    kinds = {one.view.kind for one in lineages if one.view.iterations}
    kinds = kinds or {one.view.kind for one in lineages}
    return registry.FALLBACK.name if len(kinds) != 1 else kinds.pop()


def _label(run: str) -> str:
    labels = re.findall(r"(?:^|/)lineages/([^/]+)", run)
    return labels[-1] if labels else run


def replay_for(ledger: Ledger, at: int | None, verifiers: str | Iterable[str]) -> Replay:
    """With `verifiers`, only what they signed softens a result."""
    if not verifiers and verifiers != "":  # An unset variable must not switch the check off.
        return Replay(ledger, at)
    from loopledger.reading.signed import SignedReplay

    return SignedReplay(ledger, at, verifiers)
