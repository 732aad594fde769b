"""Taking a text out of a ledger."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from loopledger.access.handle import Ledger, backend
from loopledger.kinds.registry import rules_of
from loopledger.ledger import events
from loopledger.ledger.errors import BadInput, Unavailable
from loopledger.ledger.events import Approval, Event
from loopledger.ledger.gateway import Edit
from loopledger.ledger.masking import mask
from loopledger.ledger.proofs import acts, files, foreign
from loopledger.ledger.redaction import edits_of
from loopledger.ledger.spellings import Spellings
from loopledger.projections import trail
from loopledger.reading.replay import Progress, Replay
from loopledger.recording.live import after_write, entry_of, write
from loopledger.reducers.findings import FindingsView
from loopledger.reducers.generic import UnreadView
from loopledger.reducers.redaction import objections
from loopledger.reducers.run import RunRules, RunState
from loopledger.reducers.view import View

Edits = Mapping[str, Sequence[Edit]]

_ELSEWHERE = "source files, archived packets, reports, bundles, copies and backups made before now"


def redact(
    ledger: Ledger,
    text: str,
    *,
    reason: str,
    dry_run: bool = False,
    sign: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Replace a text in every stored payload and cache. Hashes, checkpoints and pins stay.

    All or nothing. Raises BadInput where that would break an event or make a result better. After
    an interruption, call it again. `left` lists where the text may still be.
    """
    spellings = Spellings(text)
    signer = None if sign is None else files.read_key(Path(sign))
    if not reason.strip():
        raise BadInput("a redaction needs a reason")
    said = mask(reason.encode(errors="replace"))[0]
    names = f"{backend(ledger).actor}\n{signer.verifier.name if signer else ''}".encode()
    if spellings.is_in(said) or spellings.is_in(names):
        raise BadInput("the text is in the reason, the actor or the key's name, which are recorded")
    gateway = backend(ledger).gateway
    with nullcontext() if dry_run else gateway.locked():
        replay = Replay(ledger)
        replay.check_chain()
        edits, merges = _search(replay, spellings, progress)
        worsened = _compare(
            _Edited(ledger, replay.at, {}), _Edited(ledger, replay.at, edits), merges
        )
        if edits and not dry_run:
            gateway.redact(edits, said.decode(), acts.signing_with(signer) if signer else None)
        left = [] if dry_run else [*_scrub(ledger), _ELSEWHERE]
    warnings = [] if dry_run else list(_refresh_packets(ledger, replay.names()))
    return {
        "redacted": sum(map(len, edits.values())),
        "runs": [{"run": run, "events": [e.event.seq for e in own]} for run, own in edits.items()],
        "worsened": worsened,
        "left": left,
        "warnings": warnings,
    }


def approve_redactions(
    ledger: Ledger,
    *seqs: int,
    reason: str,
    sign: str | os.PathLike[str],
    dry_run: bool = False,
) -> dict[str, Any]:
    """Sign the redactions at these events afterwards, so that checks with this key accept them.

    Nothing can show what a redaction replaced, so this vouches for its events as they now stand.
    """
    files.read_key(Path(sign))
    if not reason.strip() or not seqs:
        raise BadInput("an approval needs a reason, and the event of at least one redaction")
    with nullcontext() if dry_run else backend(ledger).gateway.locked():
        replay = Replay(ledger)
        replay.check_chain()
        named = [_redaction_at(ledger, seq, replay.at) for seq in sorted(set(seqs))]
        for run in () if dry_run else dict.fromkeys(event.run for event in named):
            approval = Approval(reason, [event.hash for event in named if event.run == run])
            write(ledger, run, [entry_of(events.APPROVAL, approval)], sign=sign)
    return {"approved": list(map(trail.entry, named))}


def _redaction_at(ledger: Ledger, seq: int, head: int) -> Event:
    stored = backend(ledger).chain.event_at(seq) if 0 < seq <= head else None
    if stored is None or (event := foreign.unwrap(stored)).type != events.REDACTION:
        raise BadInput(f"event {seq} is no redaction; `loopledger audit` lists them")
    return event


def _search(replay: Replay, text: Spellings, progress: Progress | None) -> tuple[Edits, list[str]]:
    """The edits by run, and the merges that those runs are part of."""
    edits, pinned, names = {}, {}, replay.names()
    for done, run in enumerate(names, 1):
        recorded = list(replay.recorded(run))
        pinned[run] = {pin.run for event in recorded for pin in foreign.pins_in(event)}
        if own := list(edits_of(recorded, text)):
            edits[run] = own
        if progress:
            progress(done, len(names))
    return edits, [run for run, lineages in pinned.items() if lineages & edits.keys()]


class _Edited(Replay):
    """The ledger as it would be after the edits."""

    def __init__(self, ledger: Ledger, at: int, edits: Edits) -> None:
        super().__init__(ledger, at)
        self.runs = list(edits)
        self._entries = {edit.event.seq: edit.entry for own in edits.values() for edit in own}

    def recorded(self, run: str, after: int = 0, upto: int | None = None) -> Iterator[Event]:
        for event in super().recorded(run, after, upto):
            new = self._entries.get(event.seq)
            yield replace(event, data=new.data, body=new.body, redacted=True) if new else event

    def stages(self, run: str) -> list[View]:
        """The run before each restart, before each import that replaced a file, and now."""
        history = self.history(run)
        ends = [event.version - 1 for event in history.events if event.type == events.RESTART]
        earlier = [self.history(run, version) for version in ends] + [
            replace(history, packets=history.packets[:count])
            for count in range(1, len(history.packets))
        ]
        return [self._read(one).view for one in (*earlier, history)]

    def replay_rules(self, run: str) -> None:
        """As the gateway will, at the run's next record."""
        state, rules = RunState(run), RunRules(rules_of)
        for event in self.recorded(run):
            if event.seq in self._entries and event.type == events.RECORD and not state.problem:
                rules.validate(state, event)
            state = rules.replay(state, event)


def _compare(before: _Edited, after: _Edited, merges: Sequence[str]) -> list[dict[str, str]]:
    """The verdicts that get worse. Refuses any other change to a result."""
    worsened = []
    for run in dict.fromkeys((*after.runs, *merges)):
        was = before.stages(run)
        if isinstance(was[-1], UnreadView):
            raise _refusal(run, "its kind is not installed, so the effect cannot be checked")
        try:
            after.replay_rules(run)
            stages = list(zip(was, after.stages(run), strict=True))
        except (Unavailable, MemoryError):
            raise
        except Exception as error:  # noqa: BLE001 (the text may be a word that any reader needs)
            raise _refusal(run, f"the run could no longer be read ({error})") from None
        for old, new in stages:
            if objection := next(objections(old, new), None):
                raise _refusal(run, objection)
        if isinstance(new, FindingsView) and old.headline() != new.verdict:
            worsened.append({"run": run, "was": old.headline(), "verdict": new.verdict})
    return worsened


def _refusal(run: str, cause: str) -> BadInput:
    return BadInput(
        f"the text cannot be taken out of {run!r}: {cause}. Nothing was changed. Redact only the "
        "secret itself"
    )


def _refresh_packets(ledger: Ledger, runs: Sequence[str]) -> Iterator[str]:
    """Also those that an interrupted redaction left, since a closed run is not written again."""
    for run in runs:
        last = backend(ledger).chain.last_event(run)
        if last and last.type == events.REDACTION:
            yield from after_write(ledger, run, backend(ledger).state(run))


def _scrub(ledger: Ledger) -> list[str]:
    try:
        return backend(ledger).gateway.scrub()
    except (Unavailable, OSError) as error:
        raise Unavailable(
            f"no event holds the text now, but a cache or the database's files may: {error}. "
            "Run the same command again to finish"
        ) from None
