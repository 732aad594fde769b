"""Turns the files of a run into entries: exactly their bytes, and only what is new."""

from collections.abc import Iterable, Iterator, Mapping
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


def check_sizes(candidate: Candidate) -> None:
    """Refuse a run that is past a limit, before any of it is read."""
    total = sum(size_of(candidate.folder / name) for name in sorted(candidate.files))
    if total > PACKET_BYTES_MAX:
        raise BadInput(
            f"{candidate.source}: the files of one run are at most 256 MiB in all, and these are "
            f"{total / (1 << 20):,.1f} MiB. Move what is not part of the run out of its folder"
        )


def read_files(candidate: Candidate) -> Iterator[tuple[str, bytes]]:
    for name in sorted(candidate.files):
        path = candidate.folder / name
        if (whole := str(path)) != whole.encode(errors="replace").decode():
            raise BadInput(f"{whole!a}: the name is not UTF-8; rename the file")
        yield name, read_file(path)


def recorded_files(recorded: Iterable[Event]) -> dict[str, FilePart]:
    """The size and digest of each file that a run holds now."""
    files: dict[str, FilePart] = {}
    for event in recorded:
        if event.type == events.IMPORT:
            for path in msgspec.json.decode(event.data, type=Import).removed:
                files.pop(path, None)
        elif event.type == events.FILE:
            part = msgspec.json.decode(event.data, type=FilePart)
            files[part.path] = part
    return files


def changes(
    source: Path,
    log: str,
    contents: Iterable[tuple[str, bytes]],
    known: Mapping[str, FilePart] | None,
    keep_secrets: bool,
) -> tuple[list[Entry], int]:
    """The batch that brings `known` up to `contents`, and how many credentials it masks.

    `known` is None for a new run. The entries are masked already, file by file, since a
    credential could straddle the old and the new part of a file.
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
        grew = earlier and blake3(content[: earlier.size]).hexdigest() == earlier.digest
        offset = earlier.size if earlier and grew else 0
        part = FilePart(path, offset, len(content), digest)
        parts.append(Entry.of(events.FILE, part, content[offset:]))
        masked += hidden
    if known is not None and not parts and not unseen:
        return [], 0
    return [Entry.of(events.IMPORT, Import(str(source), log, sorted(unseen))), *parts], masked
