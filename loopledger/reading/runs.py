"""Reading runs: status, audit, the trail, and verification."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import replace

from loopledger.access.handle import Ledger, backend
from loopledger.ledger.errors import BadInput, Damaged
from loopledger.ledger.events import FOREIGN, Event
from loopledger.ledger.proofs.foreign import layers
from loopledger.projections import markdown, trail
from loopledger.projections.document import Document
from loopledger.projections.layouts import layout_of
from loopledger.reading.replay import Progress as Progress
from loopledger.reading.replay import Reading, Replay
from loopledger.reducers.findings import SEVERITIES, FindingsView

if TYPE_CHECKING:
    from rich.console import RenderableType


class Run:
    """A run as it stood when it was read. `str(run)` is its summary in Markdown."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self.name = reading.view.run

    def status(self) -> dict[str, Any]:
        """What `status --json` prints."""
        history, view = self._reading.history, self._reading.view
        status = view.status() | {"version": history.events[-1].version}
        if history.origin:
            status["origin"] = history.origin
        elif history.life.kind:
            status |= {"fence": history.life.fence, "generation": history.life.generation}
        if history.life.retracted:
            status["retracted"] = True
        if history.merge:
            status["moved_on"] = self._reading.moved_on
        return plain(status)

    def fails_on(self, severity: str) -> bool:
        """Whether a finding is this bad or worse, the verdict is FAIL, or a blocker could hide."""
        view = self._reading.view
        if severity not in SEVERITIES:
            raise BadInput(f"the severities are P0, P1 and P2, not {severity!r}")
        if not isinstance(view, FindingsView):
            raise BadInput(f"{self.name!r} has no verdict to fail on; only reviews have one")
        return view.fails_on(severity)

    def _summary(self) -> Document:
        view = self._reading.view
        summary = layout_of(view).summary(view)
        notes = ["This run is retracted."] if self._reading.history.life.retracted else []
        if origin := self._reading.history.origin:
            signers = ", ".join("+".join(key.split("+")[:2]) for key in origin.signers)
            notes.append(
                f"From a bundle: run {origin.run} of ledger {origin.ledger} at version "
                f"{origin.version}, signed by {signers}. It takes no records here."
            )
        if moved_on := self._reading.moved_on:
            notes.append(
                f"Moved on since this merge: {', '.join(moved_on)}. Catch up with "
                f"`loopledger merge {self.name} --into {self.name} --catch-up`."
            )
        return replace(summary, blocks=[*notes, *summary.blocks])

    def __str__(self) -> str:
        return markdown.render(self._summary())

    def __repr__(self) -> str:
        return f"<Run {self.name!r}>"

    def __rich__(self) -> "RenderableType":
        from loopledger.projections.terminal import renderable

        return renderable(self._summary())


def plain(document: dict[str, Any]) -> dict[str, Any]:
    """Dicts, lists and scalars only, exactly as a JSON reader would get them."""
    return msgspec.json.decode(msgspec.json.encode(document), type=dict[str, Any])


def read(ledger: Ledger, run: str, *, at: int | None = None) -> Run:
    """One run, now or as it stood at event `at`."""
    replay = Replay(ledger, at)
    return Run(replay.read(replay.resolve(run)))


def runs(ledger: Ledger, *, at: int | None = None, retracted: bool = False) -> Iterator[Run]:
    """Every run by name, with the retracted ones only if asked."""
    return map(Run, Replay(ledger, at).read_all(retracted=retracted))


def audit(ledger: Ledger, *runs: str, progress: Progress | None = None) -> list[dict[str, Any]]:
    """What does not add up in these runs, or in all. A retracted run is then only named."""
    replay = Replay(ledger)
    histories = replay.histories(runs, retracted=True, progress=progress)
    by_run = replay.project(partial(_audit_entries, asked_for=bool(runs)), histories)
    return [entry for entries in by_run for entry in entries]


def _audit_entries(reading: Reading, asked_for: bool) -> list[dict[str, Any]]:
    named_only = reading.history.life.retracted and not asked_for
    return [
        plain({"run": reading.view.run} | msgspec.structs.asdict(flag))
        for flag in reading.view.flags
        if flag.code == "run_retracted" or not named_only
    ]


def log(ledger: Ledger, run: str | None = None) -> Iterator[dict[str, Any]]:
    """The events of one run or of the whole ledger, oldest first."""
    try:
        replay = Replay(ledger)
    except Damaged as damage:
        return map(_logged, _before(damage, ledger, run))
    return map(
        _logged,
        backend(ledger).chain.events() if run is None else replay.recorded(replay.resolve(run)),
    )


def _before(damage: Damaged, ledger: Ledger, run: str | None) -> Iterator[Event]:
    """What can be read of a ledger whose end cannot. A run goes by its whole name here."""
    yield from (event for event in backend(ledger).chain.events() if run in (None, event.run))
    raise damage


def _logged(event: Event) -> dict[str, Any]:
    if event.type != FOREIGN:
        return trail.entry(event)
    *_, original = layers(event)
    return trail.entry(event) | {"original": trail.entry(original)}
