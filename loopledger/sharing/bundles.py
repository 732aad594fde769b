"""Sending runs to another ledger: `export`, and the part of `import` that reads bundles."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from loopledger.access.handle import Ledger, backend
from loopledger.ledger import codec, events, limits
from loopledger.ledger.errors import BadInput, CheckFailed, Damaged
from loopledger.ledger.events import Entry, Event, Pin
from loopledger.ledger.proofs import bundles, checkpoints, files, foreign, merkle, opens_bundle
from loopledger.ledger.proofs.checkpoints import Checkpoint
from loopledger.ledger.proofs.notes import Verifier
from loopledger.reading.replay import Replay
from loopledger.reducers.lifecycle import fork_refusal
from loopledger.sharing.proofs import File, sign


def export(ledger: Ledger, *runs: str, key: File, out: File) -> dict[str, Any]:
    """Write a bundle of these runs, whole. A merge takes its lineages along, under `lineages`."""
    if not runs:
        raise BadInput("name the runs to export")
    signer, path = files.read_key(Path(key)), Path(out)
    _require_replaceable(path)
    tree, signed = sign(ledger, signer)
    replay = Replay(ledger, tree.size)
    chosen = list(dict.fromkeys(map(replay.resolve, runs)))
    heads = _heads(replay, chosen)
    proved = (one for head in heads for one in _proved(ledger, tree, signed, head))
    # Formats only rise along a chain, so the heads have the newest.
    chain = backend(ledger).chain
    format = max(codec.unseal(chain.stored(h.run, h.version), chain.vouch)[0].format for h in heads)
    _write(path, bundles.encode(signed, heads, signer, proved, format))
    return {
        "path": str(path),
        "events": sum(head.version for head in heads),
        "runs": list(map(msgspec.structs.asdict, heads)),
        "lineages": sorted({head.run for head in heads}.difference(chosen)),
        "checkpoint": signed.describe(),
    }


def _heads(replay: Replay, chosen: Sequence[str]) -> list[Pin]:
    """Of the chosen runs, and of every run that one of their merges ever pinned."""
    heads: dict[str, Pin] = {}
    waiting = set(chosen)
    while waiting:
        run = waiting.pop()
        for event in replay.recorded(run):
            heads[run] = Pin(run, event.version, event.hash)
            waiting |= {pin.run for pin in foreign.pins_in(event)} - heads.keys()
    return sorted(heads.values())


def _proved(
    ledger: Ledger, tree: merkle.Tree, signed: Checkpoint, head: Pin
) -> Iterator[tuple[bytes, list[bytes]]]:
    for sealed in backend(ledger).sealed_events(head.run, head.version):
        header, hash, payload = codec.unseal(sealed, backend(ledger).chain.vouch)
        index = header.seq - 1
        path = tree.prove_inclusion(index) if 0 <= index < tree.size else []
        proved = merkle.check_inclusion(bytes.fromhex(hash), index, signed.size, signed.root, path)
        if not proved or (codec.redacted_by(payload) or 0) > head.version:
            raise Damaged(f"run {head.run!r} changed while it was read; run `loopledger verify`")
        yield sealed, path


def _require_replaceable(path: Path) -> None:
    """A slip in `--out` must not cost a key or a ledger."""
    with files.naming(path):
        if path.is_file():
            with path.open("rb") as file:
                beginning = file.read(len(bundles.MAGIC))
            if not beginning or opens_bundle(beginning):
                return
        if os.path.lexists(path):
            raise BadInput("it exists and is not a bundle; choose another --out")


def _write(path: Path, pieces: Iterable[bytes]) -> None:
    draft = path.with_name(f".loopledger-{os.urandom(6).hex()}.tmp")
    with files.naming(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as file:
                file.writelines(pieces)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def import_bundle(
    ledger: Ledger, path: Path, verifiers: Sequence[Verifier], dry_run: bool
) -> list[dict[str, Any]]:
    """Record what is new in a bundle's runs. Nothing goes in until all of it has been checked."""
    with files.naming(path), path.open("rb") as file:
        arrival = _Arrival(bundles.Reader(file, verifiers))
        kinds = {run: arrival.try_reading(run) for run in arrival.runs}
        with nullcontext() if dry_run else backend(ledger).gateway.locked(create=True):
            is_home = arrival.is_held_by(ledger)
            held = {} if is_home else _held(ledger, arrival, dry_run)
            for run, entries in () if dry_run else arrival.batches(held):
                # Masking would break the hashes, and was the first ledger's to do.
                backend(ledger).gateway.append(run, entries, keep_secrets=True)
    return [
        {
            "run": head.run if is_home else run,
            "kind": kinds[run],
            "source": str(path),
            "appended": 0 if is_home else max(head.version - held[run], 0),
            "origin": {"ledger": arrival.checkpoint.ledger_id, "run": head.run},
        }
        for run, head in arrival.runs.items()
    ]


class _Arrival(Replay):
    """A verified bundle, read as it would be once recorded. `runs` has lineages before merges."""

    def __init__(self, reader: bundles.Reader) -> None:
        self._reader, self.checkpoint = reader, reader.checkpoint
        self.trusted = frozenset(map(str, reader.verifiers))
        self._signers = tuple(map(str, self.checkpoint.signers))
        merges, batch_ends = set(), defaultdict(list)
        for proved in reader.events():
            if foreign.unwrap(proved.event).type == events.MERGE:
                merges.add(proved.event.run)
            if proved.ends_batch:
                batch_ends[proved.event.run].append(proved.event.seq)
        self._merge_seqs = sorted(seq for run in merges for seq in batch_ends[run])
        heads = sorted(reader.heads.values(), key=lambda head: head.run in merges)
        self.runs = {foreign.qualified(self.checkpoint.ledger_id, h.run): h for h in heads}

    def originals(self, run: str, after: int = 0) -> Iterator[bundles.Proved]:
        return islice(self._reader.run_events(self.runs[run].run), after, None)

    def batches(self, held: Mapping[str, int]) -> Iterator[tuple[str, list[Entry]]]:
        """What is new, in one batch a run, but cut wherever a merge has an event.

        A merge's rulings depend on what its lineages had recorded by then, so that order is kept.
        """
        streams = {run: self.originals(run, count) for run, count in held.items()}
        waiting: dict[str, bundles.Proved | None] = {}
        for upto in (*self._merge_seqs, self.checkpoint.size):
            for run, stream in streams.items():
                entries, proved = [], waiting.get(run) or next(stream, None)
                while proved and proved.event.seq <= upto:
                    entries.append(self.wrap(proved))
                    proved = next(stream, None)
                waiting[run] = proved
                if entries:
                    yield run, entries

    def wrap(self, proved: bundles.Proved) -> Entry:
        event, signed = proved.event, self.checkpoint
        fields = foreign.Foreign(
            ledger=signed.ledger_id,
            run=event.run,
            version=event.version,
            head=self._reader.heads[event.run].version,
            type=event.type,
            signers=self._signers,
            proof=checkpoints.inclusion_text(event.seq - 1, proved.path, signed),
        )
        return Entry.of(events.FOREIGN, fields, proved.stored)

    def has_run(self, run: str) -> bool:
        return run in self.runs

    def recorded(self, run: str, after: int = 0, upto: int | None = None) -> Iterator[Event]:
        if run not in self.runs:
            raise Damaged(f"its lineage {run!r} is not in the bundle")
        for proved in islice(self.originals(run), after, upto):
            entry = self.wrap(proved)
            limits.check_entry(entry)
            yield replace(proved.event, run=run, type=entry.type, data=entry.data, body=entry.body)

    def try_reading(self, run: str) -> str:
        """The run's kind. No event leaves a chain, so what would break its readers stays out."""
        try:
            view = self.read(run).view
            view.status()
        except (CheckFailed, OSError):
            raise
        except Exception as error:  # noqa: BLE001
            raise BadInput(
                f"run {self.runs[run].run!r} is signed, but cannot be read, so nothing was "
                f"imported. If a later release wrote it, upgrade. The cause: {error}"
            ) from None
        return view.kind

    def is_held_by(self, ledger: Ledger) -> bool:
        """Whether this is the ledger that the bundle came from, with all of it still there."""
        chain = backend(ledger).chain
        return backend(ledger).exists() and all(
            [event.hash for event in chain.run_events(head.run, head.version - 1, head.version)]
            == [head.hash]
            for head in self.runs.values()
        )


def _held(ledger: Ledger, arrival: _Arrival, dry_run: bool) -> dict[str, int]:
    """How many events of each run the ledger has. Refuses a bundle that contradicts them."""
    compared = {run: _compare(ledger, arrival, run) for run in arrival.runs}
    forks = {run: evidence for run, (_, evidence) in compared.items() if evidence}
    for run, evidence in () if dry_run else forks.items():
        backend(ledger).gateway.record_refusal(run, [evidence], fork_refusal(evidence))
    if forks:
        raise fork_refusal(next(iter(forks.values())))
    return {run: count for run, (count, _) in compared.items()}


def _compare(ledger: Ledger, arrival: _Arrival, run: str) -> tuple[int, Entry | None]:
    """How many of the origin's events the ledger has, and the signed evidence of any fork."""
    recorded = backend(ledger).chain.run_events(run) if backend(ledger).exists() else ()
    originals, held, last = arrival.originals(run), 0, None
    signers: set[str] = set()
    evidence = None
    for event in recorded:
        if event.version == 1 and not _is_from(event, arrival, run):
            raise BadInput(f"another run is named {run!r} already")
        if event.type != events.FOREIGN:
            continue
        signers.update(foreign.decode(event.data).signers)
        held, offered = held + 1, next(originals, None)
        last = offered or last
        if offered:  # By hash, since either side may have redacted the payload.
            forked = offered.event.hash != codec.hash_of(event.body)
        else:  # An older bundle lacks later events, but never one that its checkpoint covers.
            forked = codec.unseal_wrapped(event.body)[0].seq <= arrival.checkpoint.size
        if forked and last:
            evidence = evidence or arrival.wrap(last)
    if (evidence or held < arrival.runs[run].version) and held and not signers & arrival.trusted:
        raise CheckFailed(
            f"run {run!r} came signed by {min(signers)}, and this bundle is by another key. "
            "If the key was replaced, give both with --verifier"
        )
    return held, evidence


def _is_from(event: Event, arrival: _Arrival, run: str) -> bool:
    if event.type != events.FOREIGN:
        return False
    fields = foreign.decode(event.data)
    return (fields.ledger, fields.run) == (arrival.checkpoint.ledger_id, arrival.runs[run].run)
