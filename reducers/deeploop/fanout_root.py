"""The state log in a fan-out's own folder. One that only closes the run is no lineage."""

from collections.abc import Iterable

from msgspec.structs import replace

from loopledger.reducers.deeploop import files
from loopledger.reducers.deeploop.log import Log, read_packet
from loopledger.reducers.deeploop.recognition import LOGS
from loopledger.reducers.history import History
from loopledger.reducers.sources import Packet

_INCOMPLETE = "synthesis_incomplete"


def only_closes(packet: Packet) -> bool:
    """Whether the log has a closing row, and neither it nor its folder any result of its own."""
    return _as_closing_log(packet) is not None


def closing_log(root: Packet) -> Log | None:
    """What a fan-out's root says of the merge."""
    logs = (replace(root, log=name) for name in root.files if name.lower() in LOGS)
    return next(filter(None, map(_as_closing_log, logs)), None)


def is_root_of(run: History, others: Iterable[History]) -> bool:
    """Whether this run, pinned in a merge, was never more than the closing log over the others."""
    if run.packet is None:
        return False
    # A project may have moved between the imports of its root and of its lineages.
    folder, name = f"{run.packet.source}/lineages/", f"{run.run}/lineages/"
    is_above = any(
        one.packet and (one.packet.source.startswith(folder) or one.run.startswith(name))
        for one in others
    )
    return is_above and only_closes(run.packet) and all(map(_without_results, run.packets[:-1]))


def _as_closing_log(packet: Packet) -> Log | None:
    if packet.log.lower() not in LOGS or packet.log not in packet.files:
        return None
    log = _without_results(packet)
    return log if log and log.closing else None


def _without_results(packet: Packet) -> Log | None:
    """Its log, unless that or its folder holds a result."""
    if files.narratives_in(packet) or files.deltas_in(packet):
        return None
    log = read_packet(packet)
    # A row may rate its own failure, or itself as `info`.
    ending = (row for row in log.rows if row.role == "closing" or row.name == _INCOMPLETE)
    own = sum(row.fields.get("severity") in ("info", "warning", "error") for row in ending)
    lists_findings = log.file and log.file.content.lower().count(b'"severity"') > own
    return None if log.iterations or log.unreadable or lists_findings else log
