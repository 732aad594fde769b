"""Which files are SARIF logs."""

import re

from loopledger.reducers.formats import Found, Probe
from loopledger.reducers.sources import Packet

# The setting that holds the worst severity that a scan's results may have.
MAX_SEVERITY = "max_severity"
_HEAD_BYTES = 64 << 10
# A tool may write `$schema` and `tool` after its results, and so past the head.
_OWN_KEY = re.compile(rb'"driver"|"physicalLocation"|"\$schema"\s*:\s*"[^"]{0,200}sarif')


def recognise(probe: Probe) -> Found | None:
    name = probe.name.lower()
    worth_opening = probe.named or name.endswith(".json")
    if _has_sarif_name(name) or (worth_opening and _looks_like_sarif(probe.head())):
        return Found(whole_folder=False)
    return None


def reads(packet: Packet) -> bool:
    log = packet.files.get(packet.log)
    if log is None or len(packet.files) > 1:
        return False
    return _has_sarif_name(packet.log.lower()) or _looks_like_sarif(log.content[:_HEAD_BYTES])


def _has_sarif_name(name: str) -> bool:
    return name.endswith((".sarif", ".sarif.json"))


def _looks_like_sarif(head: bytes) -> bool:
    head = head.replace(b"\0", b"")  # One in UTF-16 is a doubt, and must not be passed over.
    return bool(_OWN_KEY.search(head) and re.search(rb'"runs"\s*:\s*\[', head))
