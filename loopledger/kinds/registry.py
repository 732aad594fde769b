"""The kinds that exist here: those built in, and entry points in the group `loopledger.kinds`.

Listing the installed packages is slow, so it is done only for a name that is not built in.
"""

import sys
from collections.abc import Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

from loopledger.kinds import claims, experiment, research, review, task
from loopledger.kinds.kind import Kind, Reader
from loopledger.projections.snapshots import code_version
from loopledger.reducers.rules import EventRules, KindUnknown

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

    from loopledger.reducers.formats import Found, Probe
    from loopledger.reducers.sources import Packet

AnyKind = Kind[Any, Any]

# Formats are tried in this order, and those of outside kinds last.
_KINDS: tuple[AnyKind, ...] = (claims.KIND, experiment.KIND, research.KIND, review.KIND, task.KIND)
BUILT_IN = {kind.name: kind for kind in _KINDS}
# Files that no format knows, such as a lineage that left no log, read as a review: it is UNKNOWN.
FALLBACK: AnyKind = review.KIND
# The setting under which an import names an outside kind, for whoever lacks its package.
DECLARED_KIND = "kind"


def kind_named(name: str) -> AnyKind:
    """Raises KindUnknown, which names the package if that failed to load."""
    kind = BUILT_IN.get(name) or _outside(name)
    if isinstance(kind, str):
        raise KindUnknown(kind)
    return kind


def rules_of(name: str) -> EventRules[Any]:
    rules = kind_named(name).rules
    if rules is None:
        raise KindUnknown(f"runs of the kind {name!r} are imported, and cannot be started")
    return rules


def names() -> list[str]:
    return sorted({*BUILT_IN, *_entry_points()})


def installed() -> Iterator[AnyKind]:
    """Those that load. Outside ones are loaded only if the caller reads on past the built-in."""
    yield from _KINDS
    outside = (_outside(name) for name in _entry_points() if name not in BUILT_IN)
    yield from (kind for kind in outside if not isinstance(kind, str))


def load_failures() -> list[str]:
    return [failure for failure in map(_outside, _entry_points()) if isinstance(failure, str)]


def version_of(name: str) -> str:
    """For keying a cache: stands for an outside kind's package, or for why it cannot be had."""
    if name in BUILT_IN:
        return ""
    kind = _outside(name)
    return kind if isinstance(kind, str) else _package_version(_entry_points()[name][0])


def _package_version(point: "EntryPoint") -> str:
    package = sys.modules[point.module.partition(".")[0]]
    paths = getattr(package, "__path__", ()) or [package.__file__ or ""]
    return code_version(*paths).hex()


def recognise(probe: "Probe") -> "Found | None":
    answers = (one.recognition.recognise(probe) for _, one in _readers(installed()))
    return next(filter(None, answers), None)


def reader_of(
    packet: "Packet", declared: str | None = None, among: Iterable[AnyKind] = _KINDS
) -> tuple[AnyKind, Reader[Any]]:
    """The format of recorded files, among those of the `declared` kind or else of `among`."""
    for kind, reader in _readers([kind_named(declared)] if declared else among):
        if reader.recognition.reads(packet):
            return kind, reader
    if declared:
        raise KindUnknown(f"the kind {declared!r} has no format for {packet.log} now")
    return FALLBACK, FALLBACK.readers[0]


def _readers(kinds: Iterable[AnyKind]) -> Iterator[tuple[AnyKind, Reader[Any]]]:
    last = []
    for kind in kinds:
        yield from ((kind, reader) for reader in kind.readers if not reader.last_resort)
        last += [(kind, reader) for reader in kind.readers if reader.last_resort]
    yield from last


@cache
def _entry_points() -> "dict[str, list[EntryPoint]]":
    from importlib.metadata import entry_points

    found = entry_points(group="loopledger.kinds")
    return {name: list(found.select(name=name)) for name in sorted(found.names)}


@cache
def _outside(name: str) -> AnyKind | str:
    """The kind, or why it cannot be had."""
    points = _entry_points().get(name)
    if not points:
        return f"there is no kind {name!r} installed; the kinds are {', '.join(names())}"
    packages = " and ".join(point.dist.name if point.dist else point.value for point in points)
    try:
        if name in BUILT_IN or len(points) > 1:
            raise ValueError("another kind has that name")
        kind = points[0].load()
        if not isinstance(kind, Kind) or kind.name != name:
            raise TypeError(f"{points[0].value} is not a loopledger.Kind of that name")
        _ = kind.rules, kind.readers
        _package_version(points[0])  # Taken now, since the files may change under a server.
    except (Exception, SystemExit) as error:  # noqa: BLE001 (the other kinds must go on working)
        return f"the kind {name!r} of {packages} failed to load: {type(error).__name__}: {error}"
    return kind
