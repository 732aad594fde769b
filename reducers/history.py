"""Everything recorded about one run, sorted out for a loop to read."""

from collections.abc import Iterable

import msgspec

from loopledger.ledger import events
from loopledger.ledger.events import Event, FilePart, Import, Merge
from loopledger.reducers import lifecycle
from loopledger.reducers.lifecycle import Life
from loopledger.reducers.sources import Packet, Source, SourceFile


class Origin(msgspec.Struct, frozen=True):
    """Where a run that came in a bundle is at home, and every key that signed a part of it.

    `whole` is false while the bundle's import has not finished.
    """

    ledger: str
    run: str
    version: int
    signers: tuple[str, ...]
    whole: bool


class History(msgspec.Struct, frozen=True):
    """`events` is the whole run; `current` is the part from the last start or restart on.

    `packets` is empty for a live run. Otherwise the last is the files as they stand, and each
    earlier one is the files as they stood just before an import replaced some of them.

    With an `origin`, `life` and the events are those of another ledger. They are there to be
    read: no command may be run, and no file written, on their word.

    `signers` has the key that signed an event, by its hash. Anyone can make a key.
    """

    run: str
    life: Life
    events: list[Event]
    current: list[Event]
    packets: list[Packet]
    merge: Merge | None
    origin: Origin | None = None
    signers: dict[str, str] = {}

    @property
    def packet(self) -> Packet | None:
        return self.packets[-1] if self.packets else None

    @property
    def has_lineages(self) -> bool:
        """Whether a driver fanned this run out."""
        own = self.events if self.life.kind else ()
        return any(event.type == "drive" and "lineages" in event.fields() for event in own)


def gather(run: str, recorded: Iterable[Event]) -> History:
    everything = list(recorded)
    life, opened, merge = Life(), 0, None
    for index, event in enumerate(everything):
        life = lifecycle.evolve(life, event)
        if event.type == events.RESTART:
            opened = index
        elif event.type == events.MERGE:
            merge = msgspec.json.decode(event.data, type=Merge)
    return History(run, life, everything, everything[opened:], _packets(everything), merge)


def _packets(recorded: list[Event]) -> list[Packet]:
    imports: list[tuple[Import, list[tuple[FilePart, Event]]]] = []
    skipped: tuple[Source, ...] = ()
    for event in recorded:
        if event.type == events.IMPORT:
            imports.append((opening := msgspec.json.decode(event.data, type=Import), []))
            if opening.skipped is not msgspec.UNSET:
                skipped = tuple(Source.of(event, path) for path in opening.skipped)
        elif event.type == events.FILE and imports:
            imports[-1][1].append((msgspec.json.decode(event.data, type=FilePart), event))

    packets: list[Packet] = []
    files: dict[str, SourceFile] = {}
    source = log = ""
    for opening, parts in imports:
        rewritten = [part.path for part, _ in parts if part.offset == 0]
        replaced = [p for p in (*opening.removed, *rewritten) if p in files and files[p].content]
        if replaced:
            packets.append(Packet(source, log, dict(sorted(files.items())), tuple(replaced)))
        source, log = opening.source, opening.log
        for path in opening.removed:
            files.pop(path, None)
        for part, event in parts:
            before = files[part.path].events if part.offset and part.path in files else ()
            files[part.path] = SourceFile(part.path, *before, event)
    if imports:
        packets.append(Packet(source, log, dict(sorted(files.items())), skipped=skipped))
    return packets
