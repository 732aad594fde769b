"""What the compat commands note in an IMPORT event, and how every import then reads the folder.

`gateway` says that the FILE event after it ends in a row which was recorded before it was written
to the log. `written` gives the digests of projections, which the ledger wrote, and not the run.
"""

from collections.abc import Iterator

import msgspec
from blake3 import blake3

from loopledger.ledger import events
from loopledger.ledger.events import Event, FilePart, Import
from loopledger.ledger.masking import mask
from loopledger.reducers.deeploop.rows import row_of
from loopledger.reducers.history import History
from loopledger.reducers.jsonlines import parse_objects
from loopledger.reducers.sources import Source


class GatewayAppend(msgspec.Struct, frozen=True):
    """The row is `size` bytes, due at offset `at` of the file. `content` tells a retry apart."""

    at: int
    size: int
    content: str
    event_id: str
    event_type: str


class CompatImport(Import, frozen=True, omit_defaults=True):
    gateway: GatewayAppend | None = None
    written: dict[str, str] = msgspec.field(default_factory=dict)


def annotations_of(event: Event) -> CompatImport:
    return msgspec.json.decode(event.data, type=CompatImport)


def gateway_appends(history: History) -> Iterator[tuple[GatewayAppend, Event]]:
    """Each row that came through the gateway, newest first, with the event that holds it."""
    for index in range(len(history.events) - 2, -1, -1):
        event = history.events[index]
        if event.type == events.IMPORT and (append := annotations_of(event).gateway):
            yield append, history.events[index + 1]


def projections_of(history: History) -> set[tuple[str, str]]:
    """The path and digest of each projection ever written into the run's folder."""
    openings = (event for event in history.events if event.type == events.IMPORT)
    return {pair for event in openings for pair in annotations_of(event).written.items()}


def unwritten_row(history: History, found: bytes) -> tuple[int, bytes] | None:
    """The last row recorded and its offset, if the log on disk has all before it but not it."""
    packet, last = history.packet, next(gateway_appends(history), None)
    file = packet.files.get(packet.log) if packet else None
    if last is None or file is None or last[1].redacted:  # Its size is no longer the row's.
        return None
    append, event = last
    row = event.body[-append.size :]
    if found.startswith(row, append.at) or event.seq < file.events[0].seq:
        return None
    recorded = b"".join(part.body for part in file.events if part.seq <= event.seq)[: -append.size]
    before = found[: append.at]
    if recorded not in (before, mask(before)[0]) or _is_edit(found[append.at :], row, event):
        return None
    return append.at, row


def _is_edit(rest: bytes, row: bytes, event: Event) -> bool:
    """Another version of the row in its very place is a rewrite, and must be seen as one."""
    if row in rest:
        return False
    first = (next(parse_objects(text.decode(errors="replace")), None) for text in (rest, row))
    rows = [row_of(one.fields, Source.of(event)) for one in first if one and one.fields]
    return len(rows) == 2 and (rows[0].name, rows[0].number) == (rows[1].name, rows[1].number)


def with_row(found: bytes, at: int, row: bytes) -> bytes:
    """The log with the row once, in its place, and whatever others wrote after it."""
    rest = found[at:]
    return found[:at] + row + (b"" if row.startswith(rest) else rest.replace(row, b"", 1))


def reconcile(
    history: History, contents: list[tuple[str, bytes]], known: dict[str, FilePart] | None
) -> tuple[list[tuple[str, bytes]], dict[str, FilePart] | None]:
    """Files to compare with those recorded: no projections, and no row lost to a crash."""
    if history.packet is None or known is None:
        return contents, known
    written, kept, known = projections_of(history), [], dict(known)
    paths = {path for path, _ in written}
    for path, content in contents:
        if path in paths and (path, blake3(content).hexdigest()) in written:
            known.pop(path, None)
        elif path == history.packet.log and (due := unwritten_row(history, content)):
            kept.append((path, with_row(content, *due)))
        else:
            kept.append((path, content))
    return kept, known
