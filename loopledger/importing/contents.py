"""Turns the files of a run into entries: exactly their bytes, and only what is new."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from itertools import takewhile
from pathlib import Path

import msgspec
from blake3 import blake3

from loopledger.importing.discovery import Candidate
from loopledger.ledger import events
from loopledger.ledger.errors import BadInput
from loopledger.ledger.events import Entry, Event, FilePart, Import
from loopledger.ledger.limits import PACKET_BYTES_MAX
from loopledger.ledger.masking import mask
from loopledger.ledger.reading import read_file, size_of
from loopledger.reducers.history import History
from loopledger.reducers.redaction import may_hold_again
from loopledger.reducers.sources import SourceFile

_LARGE_BYTES = 1 << 20


def checked_size(candidate: Candidate) -> int:
    """Refuses a run that is past a limit, before any of it is read."""
    total = sum(size_of(candidate.folder / name) for name in sorted(candidate.files))
    if total > PACKET_BYTES_MAX:
        raise BadInput(
            f"{candidate.source}: the files of one run are at most 256 MiB in all, and these are "
            f"{total / (1 << 20):,.1f} MiB. Move what is not part of the run out of its folder"
        )
    return total


def lightened(recorded: Iterable[Event]) -> Iterator[Event]:
    """Without the bodies of large files, which are compared by digest, unless they are the log."""
    log = ""
    for event in recorded:
        if event.type == events.IMPORT:
            log = event.fields()["log"]
        is_large = event.type == events.FILE and len(event.body) > _LARGE_BYTES
        if is_large and event.fields()["path"] != log:
            event = msgspec.structs.replace(event, body=b"")
        yield event


def read_files(candidate: Candidate) -> Iterator[tuple[str, bytes]]:
    for name in sorted(candidate.files):
        path = candidate.folder / name
        if (whole := str(path)) != whole.encode(errors="replace").decode():
            raise BadInput(f"{whole!a}: the name is not UTF-8; rename the file")
        yield name, read_file(path)


def recorded_files(
    history: History, contents: Iterable[tuple[str, bytes]], keep_secrets: bool
) -> dict[str, FilePart]:
    """The size and digest of each file that a run holds now, to compare these contents with."""
    files: dict[str, FilePart] = {}
    for event in history.events:
        if event.type == events.IMPORT:
            for path in msgspec.json.decode(event.data, type=Import).removed:
                files.pop(path, None)
        elif event.type == events.FILE:
            part = msgspec.json.decode(event.data, type=FilePart)
            files[part.path] = part
    held = history.packet.files if history.packet else {}
    for path, content in contents:
        if path in held and any(event.redacted for event in held[path].events):
            files[path] = _redacted_base(held[path], files[path], content, keep_secrets)
        elif path in held and not keep_secrets and _has_changed(held[path], files[path], content):
            # What today's masks hide and an earlier import kept is no rewrite.
            masked, hidden = mask(held[path].content)
            if hidden:
                files[path] = FilePart(path, 0, len(masked), blake3(masked).hexdigest())
    return files


def _has_changed(held: SourceFile, read: FilePart, content: bytes) -> bool:
    """And is all at hand, which a `lightened` one is not."""
    is_whole = sum(len(event.body) for event in held.events) == read.size
    return is_whole and read.digest != blake3(content).hexdigest()


def _redacted_base(
    held: SourceFile, read: FilePart, content: bytes, keep_secrets: bool
) -> FilePart:
    """A redacted file goes on from what was read, or from what the redaction left of that.

    Any other would be recorded whole, and could bring the text back.
    """
    forms = content, mask(content)[0]
    as_read = [blake3(form[: read.size]).hexdigest() == read.digest for form in forms]
    if as_read[1] or (as_read[0] and keep_secrets):
        return read
    # The earlier import kept what today's masks hide.
    if as_read[0] and forms[1].startswith(masked := mask(content[: read.size])[0]):
        return FilePart(held.path, 0, len(masked), blake3(masked).hexdigest())
    if any(form.startswith(held.content) for form in forms):
        return FilePart(held.path, 0, len(held.content), blake3(held.content).hexdigest())
    line = may_hold_again(held.lines, SourceFile.unrecorded(held.path, forms[1]).lines)
    if line and not keep_secrets:
        raise BadInput(
            f"{held.path}:{line} may hold a text that was redacted. Write {events.REDACTED_TEXT} "
            "in its place, or pass --keep-secrets to record the file as it is"
        )
    return read


def redaction_warnings(history: History) -> list[str]:
    """For an import that adds to a run. The text is not kept, so it cannot be looked for."""
    if not any(event.redacted for event in history.events):
        return []
    return [
        f"a text was redacted from {history.run!r}, and what is new in its files may hold it "
        "again; `loopledger redact --dry-run` tells"
    ]


def rescan_warnings(history: History, log: Path) -> list[str]:
    """For a scanner's log that has not changed. Some tools write no time, so it may be new."""
    since = takewhile(lambda event: event.type != events.FILE, reversed(history.events))
    ruled = (e for e in since if e.type == events.RULING and e.fields()["action"] == "resolve")
    last = next(ruled, None)
    if not last or datetime.fromisoformat(last.recorded_at).timestamp() > log.stat().st_mtime:
        return []
    return [
        f"{history.run!r} was written again after a `resolve`, with the very same results. If it "
        "is a new scan, they are not fixed: take that back with `loopledger resolve --undo`"
    ]


def changes(
    source: Path,
    log: str,
    contents: Iterable[tuple[str, bytes]],
    known: Mapping[str, FilePart] | None,
    keep_secrets: bool,
    skipped: list[str] | None = None,
) -> tuple[list[Entry], int]:
    """The batch that brings `known` up to `contents`, and how many credentials it masks.

    `known` is None for a new run. The entries are masked already, file by file, since a
    credential could straddle the old and the new part of a file. `skipped` is given if it changed.
    """
    parts, masked, unseen = [], 0, set(known or ())
    for path, content in contents:
        unseen.discard(path)
        earlier, hidden = (known or {}).get(path), 0
        digest = blake3(content).hexdigest()
        if not keep_secrets and not (earlier and earlier.digest == digest):
            content, hidden = mask(content)
            digest = blake3(content).hexdigest() if hidden else digest
        if earlier and earlier.digest == digest:
            continue
        grew = earlier and blake3(memoryview(content)[: earlier.size]).hexdigest() == earlier.digest
        offset = earlier.size if earlier and grew else 0
        part = FilePart(path, offset, len(content), digest)
        parts.append(Entry.of(events.FILE, part, content[offset:]))
        masked += hidden
    if known is not None and not parts and not unseen and skipped is None:
        return [], 0
    opening = Import(
        str(source), log, sorted(unseen), skipped=msgspec.UNSET if skipped is None else skipped
    )
    return [Entry.of(events.IMPORT, opening), *parts], masked
