"""The state log in a fan-out's own folder. One that only closes the run is no lineage."""

from collections.abc import Iterable

from msgspec.structs import replace

from loopledger.reducers.deeploop import files
from loopledger.reducers.deeploop.log import Log, read_packet
from loopledger.reducers.deeploop.recognition import LOGS
from loopledger.reducers.sources import Packet

_INCOMPLETE = "synthesis_incomplete"


def only_closes(packet: Packet) -> bool:
    """Whether the log has a closing row, and neither it nor its folder any result of its own."""
    if packet.log.lower() not in LOGS or packet.log not in packet.files:
        return False
    if files.narratives_in(packet) or files.deltas_in(packet):
        return False
    log = read_packet(packet)
    # A failed closeout rates its own failure, as a warning or an error.
    own = sum(r.fields.get("severity") in ("warning", "error") for r in log.named(_INCOMPLETE))
    lists_findings = packet.files[packet.log].content.lower().count(b'"severity"') > own
    return bool(log.closing) and not (log.iterations or log.unreadable or lists_findings)


def closing_log(root: Packet) -> Log | None:
    """What a fan-out's root says of the merge."""
    logs = (replace(root, log=name) for name in root.files if name.lower() in LOGS)
    return next(map(read_packet, filter(only_closes, logs)), None)


def is_root_of(packet: Packet | None, others: Iterable[Packet | None]) -> bool:
    """Whether this run, pinned in a merge, is just the closing log over the others."""
    if packet is None:
        return False
    below = f"{packet.source}/lineages/"
    return any(one and one.source.startswith(below) for one in others) and only_closes(packet)
