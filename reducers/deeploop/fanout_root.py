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
    if packet.log.lower() not in LOGS or packet.log not in packet.files:
        return False
    return not _has_results(packet) and bool(read_packet(packet).closing)


def closing_log(root: Packet) -> Log | None:
    """What a fan-out's root says of the merge."""
    logs = (replace(root, log=name) for name in root.files if name.lower() in LOGS)
    return next(map(read_packet, filter(only_closes, logs)), None)


def is_root_of(run: History, others: Iterable[History]) -> bool:
    """Whether this run, pinned in a merge, was never more than the closing log over the others."""
    if run.packet is None:
        return False
    # A project may have moved between the imports of its root and of its lineages.
    below = f"{run.packet.source}/lineages/", f"{run.run}/lineages/"
    is_above = any(
        one.packet and (one.packet.source.startswith(below[0]) or one.run.startswith(below[1]))
        for one in others
    )
    return is_above and only_closes(run.packet) and not any(map(_has_results, run.packets[:-1]))


def _has_results(packet: Packet) -> bool:
    if files.narratives_in(packet) or files.deltas_in(packet):
        return True
    log = read_packet(packet)
    # A row may rate its own failure, or itself as `info`.
    rated = (
        row.fields.get("severity")
        for row in log.rows
        if row.role == "closing" or row.name == _INCOMPLETE
    )
    own = sum(severity in ("info", "warning", "error") for severity in rated)
    lists_findings = log.file and log.file.content.lower().count(b'"severity"') > own
    return bool(log.iterations or log.unreadable or lists_findings)
