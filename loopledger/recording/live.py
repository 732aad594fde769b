"""Writing to a run: start, append, and the steps of its life."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import msgspec

from loopledger.access.handle import Ledger, backend
from loopledger.kinds.kind import Observed, Observer
from loopledger.kinds.registry import kind_named, rules_of
from loopledger.ledger import events
from loopledger.ledger.admission import BadEntry, admit
from loopledger.ledger.errors import BadInput, Refused
from loopledger.ledger.events import Entry, Start
from loopledger.ledger.gateway import Sign
from loopledger.ledger.limits import check_run_name
from loopledger.ledger.protocol import Expectation
from loopledger.reducers.run import RunState

Receipt = dict[str, Any]
KeyFile = str | os.PathLike[str]
_NOTHING = Observed()


def start(
    ledger: Ledger,
    kind: str,
    run: str,
    settings: Mapping[str, Any],
    *,
    origins: Mapping[str, str] | None = None,
    key: str | None = None,
    keep_secrets: bool = False,
) -> Receipt:
    """Open a live run with these settings. `origins` says where each came from."""
    check_run_name(run)
    opening = opening_of(kind, settings, origins)
    observer = kind_named(kind).observer
    try:
        observed = observer().at_start(ledger, opening.settings) if observer else _NOTHING
    except BadInput:
        if not (backend(ledger).exists() and backend(ledger).chain.last_event(run)):
            raise
        observed = _NOTHING  # A retry or a name in use, whatever has become of the code.
    is_newer = kind_named(kind).needs_format_2(opening.settings)
    entry = entry_of(events.START, opening).needing_format_2(is_newer)
    with backend(ledger).gateway.locked(create=True):
        return write(ledger, run, [entry], key=key, keep_secrets=keep_secrets, observed=observed)


def opening_of(kind: str, settings: Mapping[str, Any], origins: Mapping[str, str] | None) -> Start:
    """A START event's data: the settings checked, with their defaults."""
    given = dict.fromkeys(settings, "argument") | dict(origins or {})
    if names := kind_named(kind).setup:
        settings = {**names.implied(settings), **settings}
    known = rules_of(kind).Settings
    if unknown := settings.keys() - set(known.__struct_encode_fields__):
        raise BadInput(f"bad settings for a {kind} run: unknown field `{min(unknown, key=str)}`")
    try:
        checked = msgspec.convert(dict(settings), known)
    except msgspec.ValidationError as error:
        raise BadInput(f"bad settings for a {kind} run: {error}") from None
    whole = msgspec.to_builtins(checked)
    # Later writers may stand in another folder.
    if kind_named(kind).after_write and whole.get("spec_folder"):
        whole["spec_folder"] = str(Path(whole["spec_folder"]).expanduser().absolute())
    return Start(kind, whole, {name: given.get(name, "default") for name in whole})


def append(
    ledger: Ledger,
    run: str,
    *records: Mapping[str, Any] | bytes,
    key: str | None = None,
    expect: int | None = None,
    fence: int | None = None,
    narrative: str | bytes | None = None,
    keep_secrets: bool = False,
) -> Receipt:
    """Record one or more records, all or none. JSON given as bytes is stored as it is."""
    labels = (f"record {number}" for number in range(1, len(records) + 1))
    return append_labelled(
        ledger, run, records, labels, key, Expectation(expect, fence), narrative, keep_secrets
    )


def append_labelled(
    ledger: Ledger,
    run: str,
    records: Iterable[Mapping[str, Any] | bytes],
    labels: Iterable[str],
    key: str | None,
    expected: Expectation,
    narrative: str | bytes | None,
    keep_secrets: bool,
) -> Receipt:
    """`append`, where an error names the bad record by its label."""
    entries = [
        Entry(events.RECORD, r) if isinstance(r, bytes) else entry_of(events.RECORD, r)
        for r in records
    ]
    if narrative is not None:
        if len(entries) != 1:
            raise BadInput(f"a narrative goes with one record, and {len(entries)} were given")
        body = narrative.encode(errors="replace") if isinstance(narrative, str) else narrative
        entries = [Entry(events.RECORD, entries[0].data, body)]
    try:
        return write(ledger, run, entries, key=key, expected=expected, keep_secrets=keep_secrets)
    except BadEntry as error:
        raise BadInput(f"{list(labels)[error.index]}: {error}") from None


def pause(ledger: Ledger, run: str, *, reason: str = "", fence: int | None = None) -> Receipt:
    """Refuse records until the run is resumed."""
    return _step(ledger, run, events.PAUSE, {"reason": reason}, fence)


def resume(ledger: Ledger, run: str, *, extend: int = 0, reason: str = "") -> Receipt:
    """Take over a paused or running run, raising its fence. `extend` grants more iterations."""
    if type(extend) is not int or extend < 0:
        raise BadInput("a run is extended by a whole number of iterations, 0 or more")
    return _step(ledger, run, events.RESUME, {"extend": extend, "reason": reason})


def restart(ledger: Ledger, run: str, *, reason: str = "", sign: KeyFile | None = None) -> Receipt:
    """Begin a new generation under the same settings. The old one stays readable."""
    return _step(ledger, run, events.RESTART, {"reason": reason}, sign=sign)


def close(ledger: Ledger, run: str, *, reason: str = "", fence: int | None = None) -> Receipt:
    """End a run. The receipt also holds what its loop has to say of the ending."""
    from loopledger.reading.replay import Replay

    receipt = _step(ledger, run, events.CLOSE, {"reason": reason}, fence)
    view = Replay(ledger, receipt["seq"]).read(run).view
    return dict(msgspec.to_builtins(view.closing())) | receipt


def retract(ledger: Ledger, run: str, *, reason: str, undo: bool = False) -> Receipt:
    """Take a run out of listings, or with `undo` put it back. Its events stay."""
    if not reason.strip():
        raise BadInput("a retraction needs a reason")
    return _step(ledger, run, events.REINSTATE if undo else events.RETRACT, {"reason": reason})


def schema(kind: str) -> dict[str, Any]:
    """JSON Schema of the records that a kind of run accepts."""
    return rules_of(kind).schema()


def entry_of(type: str, fields: object, body: bytes = b"") -> Entry:
    """An entry from a caller's values, which need not be JSON."""
    try:
        entry = Entry.of(type, fields, body)
        if b"null" in entry.data:  # Which is how msgspec writes NaN and infinity.
            import json

            json.dumps(msgspec.to_builtins(fields), allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise BadInput(f"cannot be recorded as JSON: {error}") from None
    return entry


def write(
    ledger: Ledger,
    run: str,
    entries: list[Entry],
    *,
    key: str | None = None,
    expected: Expectation | None = None,
    keep_secrets: bool = False,
    observed: Observed | None = None,
    sign: KeyFile | None = None,
) -> Receipt:
    """Every write to a live run passes here. `sign` signs the entries that have no body."""
    signing = None if sign is None else _signing(sign)
    gateway, admitted = backend(ledger).gateway, admit(entries, keep_secrets)
    with ExitStack() as lock:
        lock.enter_context(gateway.locked(once=True))
        if observed is None and (observer := _observer_of(ledger, run, entries)):
            lock.close()  # Other writers need not wait for git.
            observed = observer().at_append(ledger, run, entries)
            lock.enter_context(gateway.locked(once=True))
        observed = observed or _NOTHING
        try:
            receipt = gateway.append(
                run,
                admitted,
                key=key,
                expected=expected or Expectation(),
                observed=observed.entries,
                sign=signing,
            )
        except Refused as refusal:
            state = backend(ledger).state(run)
            lock.close()
            # A refused blocker changes the verdict.
            for warning in after_write(ledger, run, state):
                refusal.message += f". Also: {warning}"
            raise
        state = backend(ledger).state(run, None if receipt.replayed else receipt.hash)
        fence = state.life.fence
    result = msgspec.structs.asdict(receipt) | {"fence": fence} | observed.facts
    # A retry is not held against code that may have moved on since.
    warnings = ([] if receipt.replayed else observed.warnings()) + after_write(ledger, run, state)
    return result | {"warnings": warnings} if warnings else result


def _signing(key: KeyFile) -> Sign:
    from loopledger.ledger.proofs import acts, files  # An append needs no cryptography.

    return acts.signing_with(files.read_key(Path(key)))


def _observer_of(ledger: Ledger, run: str, entries: list[Entry]) -> Callable[[], Observer] | None:
    kind = backend(ledger).tied_kind(run)
    has_records = kind and any(e.type == events.RECORD for e in entries)
    return kind_named(kind).observer if kind and has_records else None


def after_write(ledger: Ledger, run: str, state: RunState) -> list[str]:
    life = state.life
    refresh = kind_named(life.kind).after_write if life.kind and not state.problem else None
    try:
        return refresh(ledger, run, life.settings) if refresh else []
    except Exception as error:  # noqa: BLE001 (the event is committed, and the caller must know)
        return [f"the ledger is up to date, but the packet was not refreshed: {error}"]


def _step(
    ledger: Ledger,
    run: str,
    type: str,
    fields: dict[str, Any],
    fence: int | None = None,
    sign: KeyFile | None = None,
) -> Receipt:
    given = {name: value for name, value in fields.items() if value}
    return write(ledger, run, [entry_of(type, given)], expected=Expectation(fence=fence), sign=sign)
