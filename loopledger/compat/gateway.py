"""`append-mode-event`: a row goes into the chain, and then into the state log."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from loopledger.access.handle import Ledger, backend
from loopledger.compat import packet as packets
from loopledger.compat.annotations import CompatImport, GatewayAppend, annotations_of
from loopledger.compat.packet import Imported
from loopledger.importing import contents
from loopledger.importing.importer import Importer
from loopledger.ledger import codec, events, limits
from loopledger.ledger.errors import BadInput, LedgerError, Refused
from loopledger.ledger.events import Entry, Event
from loopledger.ledger.masking import mask
from loopledger.ledger.reading import read_file
from loopledger.projections import upstream
from loopledger.projections.text import json_text
from loopledger.reducers.deeploop.recognition import Kind
from loopledger.reducers.deeploop.upstream_events import Translation, translate
from loopledger.reducers.findings import digest
from loopledger.reducers.jsonlines import read_rows
from loopledger.reducers.sources import SourceFile, is_binary

Answer = dict[str, Any]
_EXIT_CODES = {"INPUT_ERROR": 1, "RUNTIME_ERROR": 1, "INPUT_VALIDATION": 3}


def failure(phase: str, code: str, reason: object) -> Answer:
    return {"ok": False, "phase": phase, "reason": str(reason), "code": code}


def exit_code(answer: Answer) -> int:
    return 0 if answer["ok"] else _EXIT_CODES.get(answer["code"], 2)


def append_mode_event(
    ledger: Ledger, kind: Kind, directory: Path, event_file: Path, keep_secrets: bool = False
) -> Answer:
    """The success or failure, in the format of spec-driven-loops."""
    try:
        data, masked = _read_event(event_file, keep_secrets)
    except BadInput as error:
        return failure("input", "INPUT_ERROR", error)
    given = msgspec.json.decode(data)
    try:
        event = translate(kind, given, _now())
    except BadInput as error:
        return failure("runtime", "RUNTIME_ERROR", f"{event_file}: {error}")
    line = _one_line(data) if event.row is given else msgspec.json.encode(event.row)
    try:
        log = packets.log_for(directory, kind)
        with backend(ledger).gateway.locked(create=True):
            if imported := _closed_fanout(ledger, log, event, keep_secrets):
                answer = _close_fanout(ledger, kind, log, event, line, keep_secrets)
            else:
                imported = packets.import_packet(ledger, log, keep_secrets, create=True)
                answer = _Append(ledger, imported, kind, event, keep_secrets).run(given, line)
    except Refused as refusal:
        return failure("append", "IDEMPOTENCY_CONFLICT", refusal)
    except (LedgerError, OSError) as error:
        return failure("append", "APPEND_FAILED", error)
    warnings = [*imported.warnings, *packets.masking_warnings(masked)]
    if event.is_iteration and (sentinel := packets.pause_sentinel(log, kind)):
        warnings.append(f"the iteration is recorded, though {sentinel} pauses the run")
    return answer | ({"warnings": warnings} if warnings else {})


def append_row(ledger: Ledger, imported: Imported, kind: Kind, fields: Answer) -> None:
    """A row of the ledger's own making. Call it under the lock, and import again afterwards."""
    row = fields | {"timestamp": _now()}
    append = _Append(ledger, imported, kind, translate(kind, row, _now()), keep_secrets=False)
    answer = append.run(row, msgspec.json.encode(row))
    if not answer["ok"]:
        raise BadInput(answer["reason"])


def _closed_fanout(
    ledger: Ledger, log: Path, event: Translation, keep_secrets: bool
) -> Imported | None:
    """The merge that this event closes, if the log is at a fan-out's root and is no run."""
    if not str(event.row.get("event")).startswith("synthesis_"):
        return None
    merge = packets.import_fanout(ledger, log.parent, keep_secrets)
    return None if merge is None or Importer(ledger).run_of(log.resolve()) else merge


def _close_fanout(
    ledger: Ledger, kind: Kind, log: Path, event: Translation, line: bytes, keep_secrets: bool
) -> Answer:
    """The row is a claim about the merge, so it is written and then imported with the root."""

    def line_in(file: SourceFile) -> int | None:
        wanted = event.row | {"timestamp": None}
        rows = [row for row in read_rows(file) if row.fields]
        rows = rows if event.event_id else rows[-1:]  # A verdict may come round again.
        return next(
            (r.line for r in rows if (r.fields or {}) | {"timestamp": None} == wanted), None
        )

    found = read_file(log) if log.exists() else b""
    is_retry = line_in(SourceFile.unrecorded(log.name, found)) is not None
    if not is_retry:
        packets.write_row(log, len(found), _next_row(found, line))
    merge = packets.import_fanout(ledger, log.parent, keep_secrets)
    assert merge is not None
    file = merge.packet.files[log.name]
    recorded = _holder(file, line_in(file) or 1)
    answer = _success(kind, recorded, event.event_id or f"event-{recorded.hash[:32]}", event)
    return answer | ({"idempotentReplay": True} if is_retry else {})


def _holder(file: SourceFile, line: int) -> Event:
    seq = file.source(line).seq
    return next(event for event in file.events if event.seq == seq)


def _next_row(found: bytes, line: bytes) -> bytes:
    return (b"\n" if found and not found.endswith(b"\n") else b"") + line + b"\n"


def _success(kind: Kind, recorded: Event, event_id: str, event: Translation) -> Answer:
    receipt = upstream.receipt(kind, recorded, event_id, event.event_type)
    return {"ok": True, "receipt": receipt, "projectionRefreshed": True, "projectionError": None}


def _read_event(path: Path, keep_secrets: bool) -> tuple[bytes, int]:
    data = read_file(path).removeprefix(b"\xef\xbb\xbf").strip()
    try:
        if is_binary(data):
            raise BadInput("not UTF-8 text; save it as UTF-8")
        limits.check_entry(Entry(events.RECORD, data))
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None
    return (data, 0) if keep_secrets else mask(data)


def _one_line(data: bytes) -> bytes:
    return msgspec.json.format(data, indent=-1) if b"\n" in data or b"\r" in data else data


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _fingerprint(value: object) -> str:
    return digest(msgspec.Raw(msgspec.json.encode(value, order="sorted")))


class _Append:
    def __init__(
        self, ledger: Ledger, imported: Imported, kind: Kind, event: Translation, keep_secrets: bool
    ) -> None:
        self._ledger, self._imported, self._kind, self._event = ledger, imported, kind, event
        self._keep_secrets = keep_secrets
        self._log = imported.folder / imported.packet.log
        # A key holds until the log is replaced: after a restart the same row is no retry.
        rewrites = sum(packet.log in packet.replaced for packet in imported.history.packets)
        self._scope = f"{imported.run}\n{rewrites}"

    def run(self, given: object, line: bytes) -> Answer:
        event, content = self._event, _fingerprint(self._event.content)
        key = f"given:{event.key}" if event.key else f"input:{_fingerprint(given)}"
        event_id = event.event_id or f"event-{digest(self._scope, key)[:32]}"
        if keyed := backend(self._ledger).chain.keyed(codec.key_digest(self._scope, key)):
            earlier = annotations_of(self._imported.history.events[keyed[1].version - 2]).gateway
            if earlier and earlier.content == content:
                return self._answer(keyed[1], earlier.event_id) | {"idempotentReplay": True}
        elif not event.key and (recorded := self._event_with_row()):
            return self._answer(recorded, event_id) | {"idempotentReplay": True}
        found = read_file(self._log)
        if is_binary(found):
            raise BadInput(f"{self._log} is not UTF-8 text; save it as UTF-8")
        row = _next_row(found, line)
        if len(found) + len(row) > limits.FILE_BYTES_MAX:
            raise BadInput(f"{self._log}: a source file is at most 64 MiB; restart the run")
        append = GatewayAppend(len(found), len(row), content, event_id, event.event_type)
        answer = self._answer(self._record(key, append, found + row), event_id)
        try:
            packets.write_row(self._log, append.at, row)
        except OSError as error:
            return answer | self._unprojected(f"{self._log}: {error.strerror}")
        return answer

    def _event_with_row(self) -> Event | None:
        """The event that brought in this very row, if it was also written straight to the log."""
        file = self._imported.packet.files.get(self._log.name)
        for row in read_rows(file) if file else ():
            if file and row.fields == self._event.row:
                return _holder(file, row.line)
        return None

    def _record(self, key: str, append: GatewayAppend, grown: bytes) -> Event:
        """Under a key that is taken, the gateway refuses the row and records that."""
        imported, name = self._imported, self._log.name
        known = contents.recorded_files(imported.history, [(name, grown)], self._keep_secrets)
        before = {name: known[name]} if name in known else {}
        (_, part), _ = contents.changes(
            imported.folder, name, [(name, grown)], before, self._keep_secrets
        )
        note = CompatImport(imported.packet.source, name, gateway=append)
        entries = [Entry.of(events.IMPORT, note), part]
        receipt = backend(self._ledger).gateway.append(
            imported.run, entries, key=key, key_scope=self._scope, keep_secrets=True
        )
        return backend(self._ledger).chain.event(imported.run, receipt.version)

    def _answer(self, recorded: Event, event_id: str) -> Answer:
        return _success(self._kind, recorded, event_id, self._event)

    def _unprojected(self, cause: str) -> Answer:
        reason = f"{cause}. The row is in the ledger, and the next call writes it to the log"
        failed = failure("projection", "PROJECTION_FAILED", reason)
        entry = {"at": _now(), "mode": self._kind, "stem": self._event.stem} | failed
        del entry["ok"]
        with suppress(OSError), (self._log.parent / "gateway-refusals.jsonl").open("ab") as file:
            file.write(json_text(entry, indent=-1).encode())
        return failed | {"projectionRefreshed": False, "projectionError": cause}
