"""Reading runs: their status, and their audit."""

from collections.abc import Iterable, Iterator
from functools import partial
from shlex import quote
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import replace

from loopledger.access.handle import Ledger
from loopledger.ledger.errors import BadInput
from loopledger.projections import markdown
from loopledger.projections.catching_up import catch_up_advice
from loopledger.projections.document import Document, without_details
from loopledger.reading.replay import Progress as Progress
from loopledger.reading.replay import Reading, Replay, replay_for
from loopledger.reducers.clock import Clock
from loopledger.reducers.code.model import RunCode
from loopledger.reducers.findings import SEVERITIES, FindingsView
from loopledger.reducers.generic import UnreadView
from loopledger.reducers.identity.lineages import MERGED
from loopledger.reducers.view import LEVELS, Flag

if TYPE_CHECKING:
    from rich.console import RenderableType


class Run:
    """A run as it stood when it was read. `str(run)` is its summary in Markdown."""

    def __init__(self, reading: Reading, replay: Replay | None = None) -> None:
        self._reading, self._replay = reading, replay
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
        """Whether a finding is this bad or worse, the verdict is FAIL, or a blocker could hide.

        It first verifies the chain, and raises Unavailable if that is damaged.
        """
        view = self._reading.view
        if severity not in SEVERITIES:
            raise BadInput(f"the severities are P0, P1 and P2, not {severity!r}")
        if self._replay:
            self._replay.check_chain()
        if isinstance(view, UnreadView):
            return True
        if not isinstance(view, FindingsView):
            raise BadInput(f"{self.name!r} has no verdict to fail on; only reviews have one")
        return view.fails_on(severity)

    def differs_from(self, commit: str) -> list[str]:
        """Why the run does not speak for this git revision. Empty if it saw just that code."""
        from loopledger.reading.commits import differences

        view = self._reading.view
        code = view.code if isinstance(view, FindingsView) else RunCode()
        return differences(self.name, code, commit)

    def __str__(self) -> str:
        return markdown.render(summary_of(self))

    def __repr__(self) -> str:
        return f"<Run {self.name!r}>"

    def __rich__(self) -> "RenderableType":
        from loopledger.projections.terminal import renderable

        return renderable(summary_of(self))


def reading_of(run: Run) -> Reading:
    """The one way in for the rest of the package. It is a function, so that it is not API."""
    return run._reading  # noqa: SLF001


def summary_of(run: Run, details: bool = True) -> Document:
    reading = reading_of(run)
    summary = reading.layout().summary(reading.view)
    notes = ["This run is retracted."] if reading.history.life.retracted else []
    if isinstance(reading.view, FindingsView) and (not_counted := reading.view.not_counted):
        notes.append(
            f"The verdict and findings leave out what the verifier keys did not sign: "
            f"{'; '.join(not_counted)}."
        )
    if reading.history.has_lineages:
        notes.append(f"This run was fanned out. Once merged, its result is {run.name}{MERGED}.")
    if origin := reading.history.origin:
        signers = ", ".join("+".join(key.split("+")[:2]) for key in origin.signers)
        notes.append(
            f"From a bundle: run {origin.run} of ledger {origin.ledger} at version "
            f"{origin.version}, signed by {signers}. It takes no records here."
        )
    if worsened := [flag for flag in reading.view.flags if flag.code == "lineage_worsened"]:
        notes.append(f"This verdict is stale: {worsened[0].message}.")
    if reading.moved_on and not worsened:
        advice = catch_up_advice(reading.history, reading.retracted)
        notes.append(f"Changed since the merge: {', '.join(reading.moved_on)}. {advice}")
    whole = replace(summary, blocks=[*notes, *summary.blocks, *_code_notes(reading)])
    advice = f"More: loopledger status {quote(run.name)} --details"
    return whole if details else without_details(whole, advice)


def _code_notes(reading: Reading) -> Iterator[str]:
    if not isinstance(view := reading.view, FindingsView):
        return
    if view.code.reviewed:
        yield f"Tied to git: it saw {view.code.reviewed}."
    elif reading.history.life.kind:
        yield "Not tied to git, so citations and fixes are not checked as they are recorded."
    if view.code.checked:
        yield f"Last checked against {view.code.checked}."


def plain(document: dict[str, Any]) -> dict[str, Any]:
    """Dicts, lists and scalars only, exactly as a JSON reader would get them."""
    return msgspec.json.decode(msgspec.json.encode(document), type=dict[str, Any])


def read(
    ledger: Ledger, run: str, *, at: int | None = None, verifiers: str | Iterable[str] = ()
) -> Run:
    """One run, now or as it stood at event `at`.

    With `verifiers`, a ruling, restart or redaction that none of them signed softens nothing.
    """
    replay = replay_for(ledger, at, verifiers)
    return Run(replay.read_named(run), replay)


def runs(ledger: Ledger, *, at: int | None = None, retracted: bool = False) -> Iterator[Run]:
    """Every run by name, with the retracted ones only if asked."""
    replay = Replay(ledger, at)
    return (Run(reading, replay) for reading in replay.read_all(retracted=retracted))


def audit(ledger: Ledger, *runs: str, progress: Progress | None = None) -> list[dict[str, Any]]:
    """What does not add up in these runs, or in all. A retracted run is then only named."""
    replay = Replay(ledger)
    clock = Clock()
    histories = map(clock.note, replay.histories(runs, retracted=True, progress=progress))
    by_run = dict(replay.project(partial(_audit_flags, asked_for=bool(runs)), histories))
    for run, flag in clock.flags():
        by_run[run] = sorted((*by_run[run], flag), key=lambda one: LEVELS.index(one.level))
    return [
        plain({"run": run} | msgspec.structs.asdict(flag))
        for run, flags in by_run.items()
        for flag in flags
    ]


def _audit_flags(reading: Reading, asked_for: bool) -> tuple[str, list[Flag]]:
    named_only = reading.history.life.retracted and not asked_for
    flags = reading.view.flags
    return reading.view.run, [f for f in flags if f.code == "run_retracted" or not named_only]
